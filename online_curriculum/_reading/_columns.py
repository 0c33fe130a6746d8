"""What kind of thing a column holds, and the features that it gives."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any

from ._cells import NotANumber, Notation, as_name, as_text, as_truth, is_missing, is_number, is_word
from ._limits import MAX_CATEGORIES
from ._rows import InputError, listed, quoted
from ._times import is_part_of_a_time, is_timestamp
from ._units import NEARLY_ALL, unit_of

# Kinds are stored in checkpoints. A column that is EMPTY takes its kind from its first value.
NUMBER, TRUTH, CATEGORY, EMPTY = "number", "truth", "category", "empty"
IGNORED, TIMESTAMP, IDENTIFIER, COUNTER = "ignored", "timestamp", "identifier", "counter"
UNLISTED, OF_LABELS = "unlisted", "of labels"
UNWANTED = (IGNORED, UNLISTED)
FEATURE_KINDS = (NUMBER, TRUTH, CATEGORY, EMPTY)

_DESCRIPTIONS = {
    NUMBER: "number",
    TRUTH: "true or false, as 1 or 0",
    EMPTY: "empty so far",
    IGNORED: "left out (--ignore)",
    UNLISTED: "left out (not in --features)",
    OF_LABELS: "left out: only the labels' rows have it",
    TIMESTAMP: "left out: dates or times",
    IDENTIFIER: "left out: identifiers or free text (--category or --number keeps it)",
    COUNTER: "left out: a row counter (--number keeps it)",
}
_OTHER = "(other)"
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid))$|[a-z]I[dD]$")
_TIME_NAME = re.compile(r"(?:^|[\W_])(?:ts|time|timestamp|epoch|at|date)(?:_?[mun]?s)?$", re.I)
_HASH = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){2,}[0-9a-f]*", re.I)
# Unix time passed this in 2001; no duration in a log comes near it.
_UNIX_TIME = 1e9
# Fewer distinct values than this make cheap categories, whatever they are.
FEW = 20
# A shorter run of 1, 2, 3 may be hours, or days of the month.
_COUNTER_RUN = 32


@dataclass(slots=True)
class Column:
    name: str
    kind: str
    # The feature for each category, by its text without letter case.
    categories: dict[str, str] = field(default_factory=dict)
    unit: str = ""
    # What was guessed about its cells, for the description.
    remark: str = ""

    def to_state(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value or key != "remark"}

    def without_unit(self, cell: Any) -> Any:
        if self.unit and isinstance(cell, str):
            number = cell.replace(self.unit, "", 1).strip()
            return number if is_number(number) else cell
        return cell

    def read(self, cell: Any, notation: Notation) -> float | str | None:
        """A number, the text of a category, or None for a missing value."""
        if self.kind == NUMBER:
            try:
                return notation.read(self.without_unit(cell) if self.unit else cell, self.name)
            except NotANumber as error:
                flag = _argument(self.name)
                cure = f"fix it, or pass --ignore {flag} or --category {flag}"
                if self.unit and unit_of(cell):
                    cure = f"convert it to the column's unit, {quoted(self.unit)}"
                raise InputError(f"{error.reason}; {cure}{if_missing(cell)}") from None
        if is_missing(cell):
            return None
        if self.kind == TRUTH and (truth := as_truth(cell)) is not None:
            return float(truth)
        return as_name(cell)

    def is_new(self, text: str) -> bool:
        return len(self.categories) < MAX_CATEGORIES and text.casefold() not in self.categories

    def indicator(self, text: str) -> str:
        """The feature for a category, which is noted if it is new."""
        key = text.casefold()
        if key not in self.categories:
            if len(self.categories) >= MAX_CATEGORIES:
                key = text = _OTHER
                if key not in self.categories:
                    self._warn_if_numbers()
            self.categories.setdefault(key, f"{self.name}={text}")
        return self.categories[key]

    def _warn_if_numbers(self) -> None:
        """A sensor may have been out for the whole sample."""
        first, *rest = self.categories
        if is_word(first) and mostly(sum(map(is_number, rest)), rest):
            warnings.warn(
                f"column {quoted(self.name)} began with words, so its numbers are read as "
                f"categories; if those mean no value, pass --missing {quoted(first)}",
                stacklevel=2,
            )

    def reserve_commonest(self, cells: Sequence[Any]) -> None:
        """If there is no room for every category, give it to the commonest, not the first."""
        counts = Counter(as_name(cell).casefold() for cell in cells)
        if len(counts) > MAX_CATEGORIES:
            for text, _ in counts.most_common(MAX_CATEGORIES):
                self.indicator(text)

    def describe(self) -> str:
        if self.unit:
            return f"number, in {quoted(self.unit)}"
        if self.kind != CATEGORY:
            return _DESCRIPTIONS.get(self.kind, self.kind)
        values = [feature[len(self.name) + 1 :] for feature in self.categories.values()]
        return f"category, so far {listed(values, 5)}" if values else "category"


def _argument(name: str) -> str:
    return name if re.fullmatch(r"[\w.]+", name) else f'"{name}"'


def if_missing(cell: Any) -> str:
    """The end of the message for a word among numbers."""
    return f"; if it means no value, pass --missing {quoted(cell.strip())}" if is_word(cell) else ""


def mostly(count: int, cells: Sequence[Any]) -> bool:
    return 2 * count >= len(cells)


def infer_kind(name: str, cells: Sequence[Any]) -> str:
    """The kind of a column, from cells that are not missing. A few bad ones do not change it."""
    if not cells:
        return EMPTY
    if mostly(sum(map(is_number, cells)), cells):
        spelled = all(as_truth(cell) is not None for cell in cells)
        return TRUTH if spelled and not all(map(is_number, cells)) else NUMBER
    return text_kind(name, cells)


def text_kind(name: str, cells: Sequence[Any]) -> str:
    texts = [as_text(cell).casefold() for cell in cells]
    distinct = set(texts)
    truths = set(map(as_truth, distinct))
    # A lone "F" or "N" is as likely to be female or north.
    if None not in truths and (len(truths) == 2 or any(len(text) > 1 for text in distinct)):
        return TRUTH
    if mostly(sum(map(is_timestamp, texts)), texts):
        return TIMESTAMP
    if _TIME_NAME.search(name) and mostly(sum(map(is_part_of_a_time, texts)), texts):
        return TIMESTAMP
    if 2 * len(distinct) > len(texts) and (
        len(distinct) > FEW or _ID_NAME.search(name) or all(map(_HASH.fullmatch, distinct))
    ):
        return IDENTIFIER
    return CATEGORY


def bookkeeping_kind(name: str, cells: Sequence[Any], *, is_first: bool) -> str | None:
    """The kind of a number column that counts, names or dates its rows, and measures nothing."""
    texts = [as_text(cell) for cell in cells]
    if _TIME_NAME.search(name) and all(
        text.replace(".", "", 1).isdecimal() and float(text) > _UNIX_TIME for text in texts
    ):
        return TIMESTAMP
    if _ID_NAME.search(name) and 2 * len(set(texts)) > len(texts):
        return IDENTIFIER
    if is_first and len(texts) >= _COUNTER_RUN:
        numbers = [float(text) for text in texts if text.isdecimal()]
        steps = sum(after - before == 1 for before, after in pairwise(numbers))
        return COUNTER if steps >= NEARLY_ALL * (len(texts) - 1) else None
    return None
