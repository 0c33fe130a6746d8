"""The evidence against the guesses that were made on a sample, and how much refutes each."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
from collections.abc import Collection, Sequence
from dataclasses import field
from typing import Any, NamedTuple

from online_curriculum._store import Part

from .._limits import REPEAT_ROWS, SAMPLE_ROWS
from .._rows import InputError, as_text, listed, quoted
from . import kinds
from .cells import is_number, is_word
from .targets import BINARY, MULTICLASS, NUMBERED_CLASSES, REGRESSION, TASKS, ClassKey, TargetReader

# The task changes after this many targets that do not fit it, within as many rows as a sample has.
# The second number, at any distance, is for a target that was always 0 when the task was guessed.
_MISFITS, _MISFITS_AFTER_REST = 30, 5
# Evidence that is over within so many rows may be a burst of faults, as it may be for the gate.
_LONGEST_BURST = 180
# So many faults may well come on their own, before or after a burst.
_MOST_STRAY_ROWS = 5
# A column of categories is read as numbers if it has many different numbers, and few words.
_MANY_NUMBERS, _MOST_WORDS_AMONG_NUMBERS = 10, 2
# A few faults among numbered classes must not turn them into quantities.
_SPARE_CLASSES = 2


class Revision(NamedTuple):
    """A better reading of a column: a task for the target, or a kind for a feature."""

    column: str
    kind: str
    # The cells that show it.
    evidence: tuple[Any, ...]

    def __str__(self) -> str:
        if not self.evidence:
            return f"--task is {self.kind}"
        examples = list(dict.fromkeys(self.evidence))[-3:]
        shown = f"column {quoted(self.column)} has values such as {listed(examples)}"
        if self.kind in TASKS:
            return f"{shown}, so the task is {self.kind}"
        return (
            f"{shown}, so it is read as {'numbers' if self.kind == kinds.NUMBER else 'categories'}"
        )


class Refuted(Exception):
    """A row shows that a guess was wrong. It has not been read."""

    def __init__(self, revision: Revision) -> None:
        super().__init__(str(revision))
        self.revision = revision


class Misfit(InputError):
    """A cell does not fit a guess about its column. More like it would refute the guess."""


def _is_recent(earlier: int, row: int, at_any_distance: bool = False) -> bool:
    """Whether evidence from an `earlier` row still counts. That of an earlier pass does not."""
    return earlier < row and (at_any_distance or row - earlier < SAMPLE_ROWS)


def _outlast_a_burst(evidence: Sequence[tuple[int, ClassKey]]) -> bool:
    """Whether these rows are spread wider than a burst, without a few strays on either side."""
    (first, _), (last, _) = evidence[_MOST_STRAY_ROWS], evidence[-1 - _MOST_STRAY_ROWS]
    return last - first >= _LONGEST_BURST


def is_surplus_class(key: ClassKey, classes: Collection[ClassKey]) -> bool:
    """Whether a whole number is none of the first twelve classes of a target that started small.

    So many classes suggest that the target is a count.
    """
    likely = list(itertools.islice(classes, NUMBERED_CLASSES + _SPARE_CLASSES))
    if len(likely) < NUMBERED_CLASSES + _SPARE_CLASSES or key in likely:
        return False
    return min(abs(float(other)) for other in likely) <= NUMBERED_CLASSES


@dataclasses.dataclass
class Doubts(Part):
    """The evidence against the guesses so far.

    Each `note_` method takes more, and raises `Refuted` once there is enough.
    """

    stored_as = "doubts"

    # The row's number and the value of each recent target that did not fit.
    misfits: list[tuple[int, ClassKey]] = field(default_factory=list)
    # The same for each that was one whole number too many for classes.
    surplus: list[tuple[int, ClassKey]] = field(default_factory=list)
    # The different cells of each category that could yet be numbers, or None once it could not.
    cells: dict[str, list[str] | None] = field(default_factory=dict)
    # The latest rows in which such a category had a number, once it has had many different ones.
    number_rows: dict[str, list[int]] = field(default_factory=dict)
    # The first answer such as "5+" in each column of whole numbers.
    ranges: dict[str, str] = field(default_factory=dict)
    # The words that have come among numbers, and are not yet taken as missing.
    words: set[str] = field(default_factory=set)
    # Digests of the values of each column that is left out as identifiers.
    digests: dict[str, set[bytes]] = field(default_factory=dict)

    def have_recurred(self, words: Collection[str]) -> bool:
        """Note words among numbers, and say whether one of them has come before."""
        is_known = not self.words.isdisjoint(words)
        self.words.update(words)
        return is_known

    def note_misfit(
        self, column: str, key: ClassKey, row: int, target: TargetReader, may_regress: bool
    ) -> None:
        """Note a target that is none of the classes. Enough of them call for another task.

        A model that has classes to tell apart is not given up for a short burst of them.
        """
        classes = target.classes.keys()
        was_at_rest = 0 in classes and target.task == BINARY and classes.isdisjoint({1, -1})
        recent = [(n, k) for n, k in self.misfits if _is_recent(n, row, was_at_rest)]
        self.misfits = [*recent[-SAMPLE_ROWS:], (row, key)]
        alike = [(n, k) for n, k in self.misfits if target.style == "number" or k == key]
        if len(alike) < (_MISFITS_AFTER_REST if was_at_rest else _MISFITS):
            return
        if len(classes) > 1 and not was_at_rest and not _outlast_a_burst(alike):
            return
        keys = [k for _, k in alike]
        numbers = [k for k in keys if may_regress and not isinstance(k, str)]
        are_varied = 2 * len(set(numbers)) > len(keys) and max(map(abs, numbers)) > NUMBERED_CLASSES
        are_quantities = are_varied or any(isinstance(number, float) for number in numbers)
        if are_quantities or target.task == BINARY or isinstance(key, str):
            raise Refuted(Revision(column, REGRESSION if are_quantities else MULTICLASS, (*keys,)))

    def note_surplus_class(self, column: str, key: ClassKey, row: int) -> None:
        """Note a target that `is_surplus_class`, and call for regression if such keep coming."""
        recent = [(n, k) for n, k in self.surplus if _is_recent(n, row)]
        self.surplus = [*recent, (row, key)]
        if len(self.surplus) >= _MISFITS and _outlast_a_burst(self.surplus):
            raise Refuted(Revision(column, REGRESSION, tuple(k for _, k in self.surplus)))

    def is_new(self, column: str, cell: Any) -> bool:
        """Whether `note_category` would take note of this cell."""
        if (cells := self.cells.get(column, ())) is None:
            return False
        return as_text(cell) not in cells or (column in self.number_rows and is_number(cell))

    def note_category(self, column: str, cell: Any, row: int) -> None:
        """Note a cell that `is_new`, and call for numbers if it has many and only a few words.

        The words then mean that there was no reading. That loses nothing if there is one word. Two
        may be real categories, so they give way only to more numbers than a burst would bring.
        """
        cells, text = self.cells.setdefault(column, []), as_text(cell)
        assert cells is not None
        if not (column in self.number_rows and is_number(text)):
            cells.append(text)
        words = len({cell.casefold() for cell in cells if is_word(cell)})
        if not (is_number(text) or is_word(text)) or words > _MOST_WORDS_AMONG_NUMBERS:
            self._settle(column)
        elif is_number(text) and sum(map(is_number, cells)) > _MANY_NUMBERS:
            rows = [n for n in self.number_rows.get(column, ()) if _is_recent(n, row)]
            self.number_rows[column] = [*rows, row]
            if words <= 1 or len(rows) >= _LONGEST_BURST:
                self._settle(column)
                raise Refuted(Revision(column, kinds.NUMBER, (*cells,)))

    def _settle(self, column: str) -> None:
        """Collect no more evidence on a column of categories."""
        self.cells[column] = None
        self.number_rows.pop(column, None)

    def note_range(self, column: str, cell: str) -> None:
        """Note an answer such as "5+" among whole numbers. A second one calls for categories."""
        if first := self.ranges.get(column):
            raise Refuted(Revision(column, kinds.CATEGORY, (first, cell)))
        self.ranges[column] = cell

    def note_identifier(self, column: str, cell: Any, row: int, raw_categories: bool) -> None:
        """Note a value of a column of identifiers, and call for categories if its values repeat.

        One repeat will do for a model that takes `raw_categories`. Others need most values to be
        repeats, as in a replay's sample.
        """
        if row > (REPEAT_ROWS if raw_categories else SAMPLE_ROWS):
            self.digests.pop(column, None)
            return
        digest = hashlib.blake2b(ascii(as_text(cell)).encode(), digest_size=8).digest()
        digests = self.digests.setdefault(column, set())
        if digest in digests and (raw_categories or 2 * len(digests) <= row):
            del self.digests[column]
            raise Refuted(Revision(column, kinds.CATEGORY, (cell,)))
        digests.add(digest)
