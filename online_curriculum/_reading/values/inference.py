"""Infers a log's columns, its target and its spelling from a sample of records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from .._limits import MAX_COLUMNS
from .._names import find, fold, parts, unnamed
from .._options import KIND_FLAGS, ReadOptions
from .._rows import PREFIX, REASON, RESERVED, InputError, Record, as_text, listed, quoted
from . import kinds
from .cells import (
    Notation,
    as_truth,
    is_accounting,
    is_doubtful,
    is_missing,
    is_number,
    is_range,
    mostly,
)
from .columns import Column, are_answers, are_measurements, are_numbered, could_be_codes
from .gaps import MissingValues, find_words
from .kinds import NUMBER, ColumnFlags, Declared
from .targets import MULTICLASS, REGRESSION, TargetReader, style
from .times import hint_at_serials, infer_day_first, infer_digit_format, join_time

_Cells = dict[str, list[Any]]

# How the schema in a message from Debezium names a packed decimal.
_CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
# Enough for two classes to pass for classes.
_FEW_LABELS = 6
# What pandas leaves of its index after a file is read and saved again.
_SAVED_INDEX = ("Unnamed: 0", "__index_level_0__")


def infer(
    records: Sequence[Record], options: ReadOptions, declared: Declared, raw_categories: bool
) -> dict[str, Any]:
    """The fields of the schema that these records show."""
    table = _by_column(records, options)
    options = resolve(options, list(table))
    roles = options.role_columns(list(table))
    for _, name in roles:
        table.setdefault(name, [])
    # Words in dead letters are there because they were faults.
    may_guess = not any(REASON in record.names for record in records)
    words = _remove_missing(table, options, declared, may_guess)
    present = {name: [c for c in cells if not is_missing(c)] for name, cells in table.items()}
    opened = {name for record in records for name in record.opened}
    envelope = kinds.envelope_of(options.target, table, opened)
    columns = _columns(present, options, declared, raw_categories, envelope)
    has_label_rows = _mark_label_rows(records, columns.values(), options)
    times = [name for role, name in roles if role == "time"]
    numeric = {
        name: list(map(column.without_unit, present[name]))
        for name, column in columns.items()
        if column.kind == NUMBER or name in (options.target, options.truth, *times)
    }
    for name, column in columns.items():
        column.remark = f"; taken as missing: {listed(words[name])}" if words.get(name) else ""
        if example := next(filter(is_accounting, numeric.get(name, [])), None):
            column.remark += f"; {quoted(example.strip())} is negative"
        if column.kind == NUMBER and (example := next(filter(is_range, present[name]), None)):
            column.remark += (
                f"; a range such as {quoted(example.strip())} counts as its bound or middle"
            )

    notation = Notation.infer(chain(*numeric.values()), options.decimal)
    _refuse_ambiguous_numbers(records, numeric, notation)
    day_first = digit_format = None
    if options.time is not None and not options.date_format:
        rows = zip(*(table[name] for name in times), strict=False)
        day_first = infer_day_first((join_time(cells, None) for cells in rows), options.time)
        digit_format = infer_digit_format(present[times[0]]) if len(times) == 1 else None
        hint_at_serials(present[times[0]], times[0], notation)
    if isinstance(kind := declared.get(name := options.target), tuple):
        target = TargetReader.declared(name, kind, options.task, notation)
    else:
        task = options.task or {NUMBER: REGRESSION, kinds.CATEGORY: "classification"}.get(
            kind or ""
        )
        targets = list(map(columns[name].without_unit, table[name]))
        if (default := options.default_label) is not None:
            # It counts as a common label, and a lone word is a class even if it is "none".
            targets += [default] * max(_FEW_LABELS, len(present[name]))
            task = task or (None if present[name] or is_number(default) else "classification")
        target = TargetReader.infer(name, targets, task, notation)
    if options.default_label is not None:
        target.take_default(options.default_label, name, notation, options.task)
    return {
        "options": options,
        "by_name": columns,
        "target": target,
        "notation": notation,
        "day_first": day_first,
        "digit_format": digit_format,
        "sampled_columns": len(columns),
        "has_label_rows": has_label_rows,
        "raw_categories": raw_categories,
        "envelope": envelope,
        "missing_words": sorted({word.casefold() for word in chain(*words.values())}),
    }


def _remove_missing(
    table: _Cells, options: ReadOptions, declared: Declared, may_guess: bool
) -> _Cells:
    """Empty the cells that mean no value. Returns, by column, the words guessed to mean that."""
    given, choices = MissingValues(options.missing), ColumnFlags(options, table)
    roles = {name: role for role, name in options.role_columns(list(table))}
    candidates = {}
    for name, cells in table.items():
        if roles.get(name) in ("time", "key", "id"):
            continue
        if options.missing:
            cells[:] = [None if given.is_given(cell) else cell for cell in cells]
        is_free = not choices.kind(name) or (name in roles and choices.kind(name) != NUMBER)
        if may_guess and is_free and declared.get(name, NUMBER) == NUMBER:
            candidates[name] = [cell for cell in cells if not is_missing(cell)]
    task = options.task or (REGRESSION if declared.get(options.target) == NUMBER else None)
    if not _is_numeric_target(candidates.get(options.target, []), task):
        candidates = {name: cells for name, cells in candidates.items() if name not in roles}
    spellings = {}
    for name, words in find_words(candidates, declared).items():
        found = MissingValues((), words)
        seen = {c.strip().casefold(): c.strip() for c in reversed(table[name]) if found.is_found(c)}
        spellings[name] = [seen[word] for word in words]
        table[name] = [None if found.is_found(cell) else cell for cell in table[name]]
    return spellings


def _is_numeric_target(cells: Sequence[Any], task: str | None) -> bool:
    """Whether the target is numbers, so that a word in it means no value and is no class."""
    if task == REGRESSION or (task is None and are_measurements(cells)):
        return True
    return task != MULTICLASS and style(cells) == "number"


def _by_column(records: Sequence[Record], options: ReadOptions) -> _Cells:
    """Each column's cells, under its first spelling."""
    table: _Cells = {}
    spellings: dict[str, str] = {}
    kept, choices = 0, ColumnFlags(options, ())
    for record in records:
        for name, cell in zip(record.names, record.values, strict=True):
            if name not in table:
                if name.startswith(RESERVED):
                    continue
                first = spellings.setdefault(fold(name), name)
                if first == name or first in record.names:
                    kept += choices.kind(name, is_late=True) not in kinds.UNWANTED
                else:
                    name = first
            table.setdefault(name, []).append(cell)
        if kept > MAX_COLUMNS:
            raise InputError(
                f"the log starts with more than {MAX_COLUMNS:,} columns, which is the limit",
                advice="leave some out with --ignore",
            )
    return table


def resolve(options: ReadOptions, names: list[str]) -> ReadOptions:
    """The options, with each column spelled as the log spells it."""
    roles = {role: find(name, names) or name for role, name in options.roles.items()}
    if options.time is not None:
        roles["time"] = ",".join(find(name, names) or name for name in parts(options.time, names))
    for role, name in replace(options, **roles).role_columns(names):  # type: ignore[arg-type]
        if name == roles["target"] and role not in ("target", "truth"):
            raise InputError(f"--target and --{role} both name {quoted(name)}", advice="change one")
    changes: dict[str, Any] = dict(roles)
    for flag in KIND_FLAGS:
        changes[flag] = tuple(find(name, names) or name for name in getattr(options, flag))
    for flag, task in (("category", "classification"), ("number", "regression")):
        if roles["target"] in changes[flag]:
            changes["task"] = options.task or task
    return replace(options, **changes)


def _columns(
    table: _Cells, options: ReadOptions, declared: Declared, hashes: bool, envelope: str
) -> dict[str, Column]:
    """Give each column its kind and unit, by its role, the flags, the file's types or its cells."""
    roles = {name for _, name in options.role_columns(list(table))}
    choices = ColumnFlags(options, table, envelope)
    units = {name: "" if name in declared else _unit(name, cells) for name, cells in table.items()}
    shown = {
        name: NUMBER if units[name] else _kind(name, cells, declared.get(name))
        for name, cells in table.items()
    }
    # A table of numbers alone is taken as it stands, as a hand-written loop would take it.
    is_all_numeric = all(
        shown[n] in (NUMBER, kinds.EMPTY) or n in (options.target, options.id, PREFIX)
        for n in table
    )
    has_decimals = any(_CONNECT_DECIMAL in cells[:1] for cells in table.values())
    columns = {}
    for index, (name, cells) in enumerate(table.items()):
        kind = shown[name]
        if name in roles:
            kind = kinds.ROLE
        elif forced := choices.kind(name):
            kind = forced
        elif choices.naming(name):
            kind = kinds.CATEGORY if kind == kinds.IDENTIFIER else kind
        elif kind == NUMBER and _is_saved_index(name, index, table):
            kind = kinds.COUNTER
        elif kind == NUMBER and not is_all_numeric:
            kind = kinds.bookkeeping_kind(name, cells, is_first=index == 0, hashes=hashes) or NUMBER
        is_wanted = name == options.target and options.task in (None, REGRESSION)
        is_wanted |= name not in roles and choices.kind(name) in (None, NUMBER)
        if is_wanted and name not in declared and shown[name] in (kinds.CATEGORY, kinds.IDENTIFIER):
            kinds.refuse_mixed_units(name, cells)
            kinds.warn_of_packed_numbers(name, cells, has_decimals)
        measured = kind == NUMBER or name in (options.target, options.truth)
        # There may be no end to the keys under an ignored one.
        if kind not in kinds.UNWANTED or len(table) <= MAX_COLUMNS:
            column = columns[name] = Column(name, kind, unit=units[name] if measured else "")
            column.is_guessed = name not in declared and (name in roles or not choices.kind(name))
            column.is_numbered = kind in (kinds.CATEGORY, kinds.IDENTIFIER) and are_numbered(cells)
            column.has_codes = measured and could_be_codes(cells)
        if kind == kinds.CATEGORY and not hashes:
            columns[name].reserve_commonest(cells)
    return columns


def _unit(name: str, cells: Sequence[Any]) -> str:
    """The unit that a column's numbers share, or "". The month in 14-May is no unit."""
    unit = kinds.common_unit(cells)
    return "" if unit and kinds.text_kind(name, cells) == kinds.TIMESTAMP else unit


def _kind(name: str, cells: Sequence[Any], declared: str | tuple[str, ...] | None) -> str:
    """A column's kind, by what the file declares or else by its cells."""
    if isinstance(declared, tuple):
        if kinds.are_exact(declared):
            return kinds.EXACT
        truths = [as_truth(value) for value in declared]
        return kinds.BOOLEAN if truths in ([True, False], [False, True]) else kinds.CATEGORY
    if declared == kinds.IDENTIFIER:
        return kinds.text_kind(name, cells) if cells else kinds.CATEGORY
    kind = declared or kinds.infer_kind(name, cells)
    if not declared and kind == NUMBER and are_answers(cells):
        return kinds.CATEGORY
    is_dated = not declared and kind == NUMBER and kinds.are_serial_dates(name, cells)
    return kinds.TIMESTAMP if is_dated else kind


def _is_saved_index(name: str, index: int, table: _Cells) -> bool:
    """Whether a column holds the row numbers of a data frame, perhaps filtered or shuffled."""
    if name in _SAVED_INDEX or (name == unnamed(0) and index == 0 and unnamed(1) not in table):
        return mostly(len(set(filter(str.isdecimal, map(as_text, table[name])))), table[name])
    return False


def _refuse_ambiguous_numbers(records: Sequence[Record], table: _Cells, notation: Notation) -> None:
    """Raise if the decimal mark of a sampled number cannot be told.

    The doubt is the whole log's, so it must not pass for a few bad rows.
    """
    for name, cells in table.items():
        for cell in filter(is_doubtful, cells):
            try:
                notation.plain(cell, name)
            except InputError as error:
                record = next(r for r in records if any(cell in str(v) for v in r.values))
                raise error.at(record.file, record.line) from None


def _mark_label_rows(
    records: Sequence[Record], columns: Iterable[Column], options: ReadOptions
) -> bool:
    """Find whether each row has either the features or the label, with an id to join them.

    If so, the id and any column that only the labels' rows have are left out.
    """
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
    features = {
        fold(column.name): column for column in columns if column.kind in kinds.FEATURE_KINDS
    }
    shared = labels.keys() & others.keys()
    ids = [fold(options.id)] if options.id else [n for n in shared if _joins(labels[n], others[n])]
    if not (shared.intersection(ids) and features.keys() & others.keys() - labels.keys()):
        return False
    if features.keys() & shared - set(ids):  # These are whole rows, of which some lack a target.
        return False
    for name in features.keys() & labels.keys():
        features[name].kind = kinds.IDENTIFIER if name in ids else kinds.OF_LABELS
    return True


def _joins(of_labels: list[str], of_others: list[str]) -> bool:
    """Whether most of a column's values in the labels' rows are in the other rows too."""
    return mostly(len(set(of_labels).intersection(of_others)), of_labels)
