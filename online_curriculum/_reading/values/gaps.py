"""Finds a log's own spellings of "no value": what --missing gives, and words among numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from .._options import ReadOptions
from .._rows import InputError, as_text
from . import kinds
from .cells import Notation, as_truth, is_number, is_range, is_total, is_word, mostly
from .columns import Column, are_answers, are_measurements
from .kinds import ColumnFlags

# A column with more kinds of words than this has notes or faults in it.
_FEW_WORDS = 5
# For the time before a log's own notation is known.
_EITHER_MARK = Notation(".,")


class MissingValues:
    """Recognises the texts and numbers that were `given`, and the words that were `found`."""

    def __init__(self, given: Iterable[str], found: Iterable[str] = ()) -> None:
        self._given = {text.casefold() for text in given}
        self._found = set(found)
        self.codes = {code for text in self._given if (code := _number(text)) is not None}

    def is_found(self, cell: Any) -> bool:
        return isinstance(cell, str) and cell.strip().casefold() in self._found

    def is_given(self, cell: Any, notation: Notation = _EITHER_MARK) -> bool:
        if not self._given or cell is None:
            return False
        return as_text(cell).casefold() in self._given or (
            bool(self.codes) and _number(cell, notation) in self.codes
        )


class Gaps:
    """Says whether a cell of a schema's column means no value.

    What --missing gives does so in any column. The found `words` do so only among numbers, and not
    in a column that --number names.
    """

    def __init__(
        self,
        options: ReadOptions,
        words: Sequence[str],
        choices: ColumnFlags,
        notation: Notation,
        has_numeric_target: bool,
    ) -> None:
        self._missing = MissingValues(options.missing, words)
        self._has_any = bool(options.missing or words)
        self._labels = options.target, options.truth
        self._choices, self._notation = choices, notation
        self._has_numeric_target = has_numeric_target
        # The numbers that mean no value.
        self.codes = self._missing.codes

    def is_gap(self, cell: Any, column: Column) -> bool:
        if not self._has_any:
            return False
        is_given = self._missing.is_given(column.without_unit(cell), self._notation)
        return is_given or self.is_found_word(cell, column)

    def is_found_word(self, cell: Any, column: Column) -> bool:
        if not self._missing.is_found(cell) or self._choices.kind(column.name) == kinds.NUMBER:
            return False
        if column.name in self._labels:
            return self._has_numeric_target
        return column.kind in (kinds.NUMBER, kinds.EMPTY)


def _number(cell: Any, notation: Notation = _EITHER_MARK) -> float | None:
    try:
        return notation.read(cell, "")
    except InputError:
        return None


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


def may_mean_missing(cell: Any, column: str) -> bool:
    """Whether a cell is a word, other than a label of totals or a repeated header."""
    return is_word(cell) and not is_total(cell) and cell.strip() != column


def _words(name: str, cells: Sequence[Any]) -> Counter[str]:
    """Count a column's words that may mean no value. None do if there are many."""
    words: Counter[str] = Counter()
    for cell, count in Counter(cell for cell in cells if isinstance(cell, str)).items():
        if may_mean_missing(cell, name):
            words[cell.strip().casefold()] += count
    return words if len(words) <= _FEW_WORDS else Counter()


def _has_numbers(cells: Sequence[Any]) -> bool:
    """Whether a column is numbers, once its words are set aside."""
    rest = [cell for cell in cells if not (is_word(cell) or is_range(cell))]
    if not rest or are_answers(cells) or all(as_truth(cell) is not None for cell in cells):
        return False
    are_numbers = mostly(sum(map(is_number, rest)), rest) or bool(kinds.common_unit(rest))
    return are_numbers and (mostly(len(rest), cells) or are_measurements(rest))
