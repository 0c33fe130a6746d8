"""Reads the columns that have a role: the target, truth, time, key and id."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from online_curriculum._soundness import is_negative_code

from .._options import ReadOptions
from .._rows import InputError, Record, as_text, quoted
from .cells import Notation, as_id, is_missing, is_number
from .columns import Column
from .gaps import Gaps
from .plans import Plan
from .targets import REGRESSION, Classes, TargetReader
from .times import StackedSeries, TimeReader

# The most spellings of classes that are remembered.
_MOST_SPELLINGS = 256


@dataclass(slots=True)
class Observation:
    """A row's values: its features `x`, its target `y`, and those of any other roles."""

    x: dict[str, Any]
    y: Any
    truth: Any = None
    time: float | None = None
    key: str | None = None
    id: str | None = None
    # The seconds by which the clock that wrote the time is ahead of UTC.
    utc_offset: float = 0.0


@dataclass(eq=False)
class RoleReader:
    """Reads a row's roles, and adds any new class to the `target` once the whole row is good."""

    options: ReadOptions
    by_name: Mapping[str, Column]
    target: TargetReader
    notation: Notation
    gaps: Gaps
    times: TimeReader
    # Reads the target's cell of a row, and puts any new class in its last argument.
    read_target: Callable[[Any, Record, Classes], Any]
    # The model's value for each cell that a class has been spelled as.
    spellings: dict[Any, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._stack = None if self.options.key or self.options.id else StackedSeries()

    def read(
        self, x: dict[str, Any], plan: Plan, row: Record, missing_truth: float | None, is_bare: bool
    ) -> Observation:
        """The row's observation. It `is_bare` if no feature has a value."""
        cells = {name: row.values[index] for name, index in plan.roles.items()}
        options, target = self.options, cells.get(self.options.target)
        new: Classes = {}
        event = Observation(x, self.read_target(self.label_cell(target, options.target), row, new))
        if options.truth is not None:
            event.truth = self.truth(cells.get(options.truth), options.truth, new, missing_truth)
        if options.id is not None and not is_missing(cells.get(options.id)):
            event.id = as_id(cells[options.id])
        # A label's own row leaves the time and the key to the row that it joins.
        is_label = is_bare and event.id is not None and event.y is not None
        if options.time is not None:
            time = cells[options.time] if options.time in cells else self.times.cell(cells)
            if not (is_label and is_missing(time)):
                event.time, event.utc_offset = self.times.read(time, options.time)
                if self._stack and not self._stack.watch(row, event.time):
                    self._stack = None
        if options.key is not None:
            event.key = as_key(cells.get(options.key))
            if event.key is None and not is_label:
                cause = f"the key in column {quoted(options.key)} is missing"
                raise InputError(cause, advice="fill it in")
        self.target.classes.update(new)
        if self.target.task != REGRESSION and len(self.spellings) < _MOST_SPELLINGS:
            self.spellings[target] = event.y
        return event

    def label_cell(self, cell: Any, name: str) -> Any:
        """A cell of the target or the truth without its unit, or None if it means no value."""
        column = self.by_name[name]
        return None if self.gaps.is_gap(cell, column) else column.without_unit(cell)

    def label(self, cell: Any, name: str, new: Classes) -> Any:
        """The model's value for a target's cell. A class not seen before goes in `new`."""
        return self.target.read(self.label_cell(cell, name), name, self.notation, new)

    def truth(self, cell: Any, name: str, new: Classes, missing: float | None) -> Any:
        """As `label`, but None for the number `missing` and for a negative code such as -9999.

        A column of corrected targets has such a code where nobody could correct one.
        """
        if is_number(plain := self.label_cell(cell, name)):
            number = self.notation.read(plain, name)
            if number is not None and (number == missing or is_negative_code(number)):
                return None
        return self.target.read(plain, name, self.notation, new)


def as_key(cell: Any) -> str | None:
    """A key's text. "NA" may well be a region, so only a cell with nothing in it is no key."""
    return None if cell is None or cell != cell else as_text(cell) or None
