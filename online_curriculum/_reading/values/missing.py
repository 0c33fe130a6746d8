"""A log's own spellings of "no value": given by --missing, or shown by its sample."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from .._rows import InputError
from . import kinds
from .cells import Notation, as_text, as_truth, is_number, is_total, is_word, mostly

# A column with more kinds of words than this has notes or faults in it.
_FEW_WORDS = 5
# Up to this many whole numbers may be categories, like the words among them.
_FEW_CODES = 10
_FRACTION = re.compile(r"[.,]\d*[1-9]")
# For the time before a log's own notation is known.
_EITHER_MARK = Notation(".,")


class MissingValues:
    """Given texts and numbers are gaps in any column, and found words only among numbers."""

    def __init__(self, given: Iterable[str], found: Iterable[str] = ()) -> None:
        self._given = {text.casefold() for text in given}
        self._found = set(found)
        self.codes = {_number(text, _EITHER_MARK) for text in self._given} - {None}

    def is_found(self, cell: Any) -> bool:
        return isinstance(cell, str) and cell.strip().casefold() in self._found

    def is_given(self, cell: Any, notation: Notation = _EITHER_MARK) -> bool:
        if not self._given or cell is None:
            return False
        return as_text(cell).casefold() in self._given or (
            bool(self.codes) and _number(cell, notation) in self.codes
        )


def _number(cell: Any, notation: Notation) -> float | None:
    try:
        return notation.read(cell, "")
    except InputError:
        return None


def are_measurements(cells: Sequence[Any]) -> bool:
    """Whether the cells that are not words vary too much to be the names of categories."""
    texts = {as_text(cell) for cell in cells if not is_word(cell)}
    return len(texts) > (2 if any(map(_FRACTION.search, texts)) else _FEW_CODES)


def find_words(table: Mapping[str, Sequence[Any]], numeric: Container[str]) -> dict[str, list[str]]:
    """For each column of numbers with a few words, those that stand for no value.

    A word that comes up once may be damage, so some word of the column must come up again.
    `numeric` columns are known to be numbers, even if the sample has none.
    """
    words = {name: _words(name, cells) for name, cells in table.items()}
    among_numbers = [
        name for name in table if words[name] and (name in numeric or _has_numbers(table[name]))
    ]
    sure = {word for name in among_numbers for word, count in words[name].items() if count > 1}
    found = {name: list(words[name]) for name in among_numbers if not sure.isdisjoint(words[name])}
    # A sensor that was out for the whole sample has nothing but such words.
    for name, cells in table.items():
        if 0 < words[name].total() == len(cells) and sure.issuperset(words[name]):
            found[name] = list(words[name])
    return found


def _words(name: str, cells: Sequence[Any]) -> Counter[str]:
    words: Counter[str] = Counter()
    for cell, count in Counter(cell for cell in cells if isinstance(cell, str)).items():
        if is_word(cell) and not is_total(cell) and cell.strip() != name:
            words[cell.strip().casefold()] += count
    return words if len(words) <= _FEW_WORDS else Counter()


def _has_numbers(cells: Sequence[Any]) -> bool:
    rest = [cell for cell in cells if not is_word(cell)]
    if not rest or all(as_truth(cell) is not None for cell in cells):
        return False
    are_numbers = mostly(sum(map(is_number, rest)), rest) or bool(kinds.common_unit(rest))
    return are_numbers and (mostly(len(rest), cells) or are_measurements(rest))
