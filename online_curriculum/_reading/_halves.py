"""Notices a log in which a row has either the features or the label, with an id to join them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ._cells import as_text, is_missing
from ._columns import FEATURE_KINDS, IDENTIFIER, OF_LABELS, Column, mostly
from ._names import fold
from ._options import Options
from ._rows import Record


def mark_halves(records: Sequence[Record], columns: list[Column], options: Options) -> bool:
    """If it is such a log, leave out its id and whatever only the labels' rows have."""
    labels: dict[str, list[str]] = defaultdict(list)
    others: dict[str, list[str]] = defaultdict(list)
    target, shapes = fold(options.target), {record.names for record in records}
    folded = {names: list(map(fold, names)) for names in shapes}
    rows = [folded[record.names] for record in records]
    has_label = [
        target in names and not is_missing(record.values[names.index(target)])
        for names, record in zip(rows, records, strict=True)
    ]
    if all(has_label) or not any(has_label):
        return False
    for names, record, is_label in zip(rows, records, has_label, strict=True):
        for name, cell in zip(names, record.values, strict=True):
            if not is_missing(cell):
                (labels if is_label else others)[name].append(as_text(cell))
    features = {fold(column.name): column for column in columns if column.kind in FEATURE_KINDS}
    shared = labels.keys() & others.keys()
    ids = [fold(options.id)] if options.id else [n for n in shared if _joins(labels[n], others[n])]
    if not (shared.intersection(ids) and features.keys() & others.keys() - labels.keys()):
        return False
    if features.keys() & shared - set(ids):  # These are whole rows, of which some lack a target.
        return False
    for name in features.keys() & labels.keys():
        features[name].kind = IDENTIFIER if name in ids else OF_LABELS
    return True


def _joins(of_labels: list[str], of_others: list[str]) -> bool:
    return mostly(len(set(of_labels).intersection(of_others)), of_labels)
