"""Checks the guesses that were made on a sample against the cells that come after it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from online_curriculum._soundness import is_code

from .._options import ReadOptions
from .._rows import InputError
from . import kinds
from .cells import Notation, is_missing, is_range, is_word
from .columns import Column
from .doubts import Doubts, Misfit, is_surplus_class
from .gaps import Gaps
from .targets import MULTICLASS, REGRESSION, Classes, TargetReader


@dataclass(eq=False)
class GuessChecker:
    """Adds each cell that goes against a guess to the `doubts`, and raises `Refuted` at enough."""

    doubts: Doubts
    options: ReadOptions
    target: TargetReader
    notation: Notation
    gaps: Gaps

    def is_new_evidence(self, column: Column, cell: Any) -> bool:
        """Whether a cell would add to the evidence that a column of categories is numbers."""
        is_text = column.kind in (kinds.CATEGORY, kinds.BOOLEAN)
        return (
            column.is_guessed
            and not column.is_numbered  # It was known to have numbers when it became a category.
            and not kinds.names_an_id(column.name)
            and (is_text or (column.kind == kinds.EMPTY and is_word(cell)))
            and self.doubts.is_new(column.name, cell)
            and not (is_missing(cell) or self.gaps.is_gap(cell, column))
        )

    def check_feature(self, column: Column, cell: Any, row_number: int, is_early: bool) -> None:
        """Check a feature's kind. A row `is_early` if it is past this run's sample, but among the
        first `SAMPLE_ROWS`, as it can be in a consumer."""
        if column.kind == kinds.NUMBER:
            if is_early and column.has_codes and is_range(cell):
                self.doubts.note_range(column.name, cell)
        elif self.is_new_evidence(column, cell):
            self.doubts.note_category(column.name, cell, row_number)

    def read_target(self, column: Column, cell: Any, new: Classes, row_number: int) -> Any:
        """Read a target as `TargetReader.read` does, and check the task if that was a guess."""
        target, name, task = self.target, column.name, self.options.task
        is_guessed = task in (None, "classification") and column.is_guessed
        if target.task == REGRESSION or not is_guessed:
            return target.read(cell, name, self.notation, new)
        is_answer = target.style == "number" and is_range(cell)
        key = cell if is_answer else target.key(cell, name, self.notation)
        try:
            y = target.read(cell, name, self.notation, new)
        except InputError as error:
            if key is None or (not isinstance(key, str) and is_code(key)):
                raise
            self.doubts.note_misfit(name, key, row_number, target, self._may_regress(column))
            raise Misfit(error.cause, advice=error.advice) from None
        if self.is_doubtful_class(column, y):
            self.doubts.note_surplus_class(name, y, row_number)
        return y

    def is_doubtful_class(self, column: Column, y: Any) -> bool:
        """Whether each row with this target is evidence that the classes are quantities."""
        is_class = y is not None and self.target.task == MULTICLASS
        return is_class and self._may_regress(column) and is_surplus_class(y, self.target.classes)

    def _may_regress(self, column: Column) -> bool:
        """Whether the target's numbers were only guessed to be classes."""
        is_free = column.is_guessed and self.options.task is None
        return is_free and self.target.style == "number" and not kinds.names_an_id(column.name)
