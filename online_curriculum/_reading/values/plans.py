"""Matches a record's names to a schema's columns, once for each shape of record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from .._limits import MAX_LATE_COLUMNS
from .._names import fold
from .._rows import RESERVED, InputError, quoted
from . import kinds
from .columns import Column
from .kinds import ColumnFlags

# JSON events with optional keys come in many shapes; remember how to read this many.
_MOST_PLANS = 256


@dataclass(slots=True)
class Plan:
    """Where the features and the other columns are, in records that have one tuple of names."""

    features: list[tuple[int, Column]] = field(default_factory=list)
    # The index of the target, truth, time, key and id, by the column's name.
    roles: dict[str, int] = field(default_factory=dict)
    # Columns that the schema gains if such a record turns out good.
    late: list[Column] = field(default_factory=list)
    # Whether the first column dates or counts the rows, so that "Total" there is no value.
    starts_with_stamp: bool = False
    # If every feature is a known column of numbers: their names, and a function that picks them.
    names: tuple[str, ...] = ()
    numbers: Callable[[Sequence[Any]], Sequence[Any]] | None = None


class Plans:
    """Makes and remembers the plans for a schema's columns, `by_name`, and adds late columns to it.

    `sampled` is the number of columns that the sample had.
    """

    def __init__(
        self, by_name: dict[str, Column], roles: set[str], choices: ColumnFlags, sampled: int
    ) -> None:
        self._by_name, self._roles, self._choices = by_name, roles, choices
        self._most_columns = sampled + MAX_LATE_COLUMNS
        self._folded = {fold(name): column for name, column in reversed(by_name.items())}
        self._plans: dict[tuple[str, ...], Plan] = {}
        self._last: tuple[tuple[str, ...] | None, Plan] = None, Plan()

    def column(self, name: str) -> Column | None:
        """The column with this name, whatever its letter case and spacing."""
        return self._by_name.get(name) or self._folded.get(fold(name))

    def of(self, names: tuple[str, ...]) -> Plan:
        if names is self._last[0]:
            return self._last[1]
        if (plan := self._plans.get(names)) is None:
            if len(self._plans) == _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[names] = self._new_plan(names)
        self._last = names, plan
        return plan

    def renew(self, late: Sequence[Column]) -> None:
        """Take in any `late` columns and forget the plans, since the columns have changed."""
        for column in late:
            self._by_name[column.name] = column
            self._folded.setdefault(fold(column.name), column)
        self._plans.clear()
        self._last = None, Plan()

    def _new_plan(self, names: tuple[str, ...]) -> Plan:
        plan, present = Plan(), set(names)
        for index, name in enumerate(names):
            if name.startswith(RESERVED):
                continue
            column = self.column(name)
            if column is None or (column.name != name and column.name in present):
                chosen = self._choices.kind(name, is_late=True)
                column = Column(name, chosen or kinds.EMPTY, is_guessed=not chosen)
                if column.kind in kinds.UNWANTED:
                    continue
                plan.late.append(column)
            present.add(column.name)
            if column.name in self._roles:
                plan.roles[column.name] = index
            plan.starts_with_stamp |= index == 0 and column.kind in (kinds.TIMESTAMP, kinds.COUNTER)
            if column.kind in kinds.FEATURE_KINDS:
                plan.features.append((index, column))
        if len(self._by_name) + len(plan.late) > self._most_columns:
            name = plan.late[-1].name
            raise InputError(
                f"{quoted(name)} is past the limit of {MAX_LATE_COLUMNS:,} columns that first "
                "appear later in the log",
                advice=f"pass --ignore {quoted(name.partition('.')[0])}",
            )
        if {column.kind for _, column in plan.features} == {kinds.NUMBER} and not plan.late:
            plan.names = tuple(column.name for _, column in plan.features)
            # The spare index makes a tuple of a single feature too; `zip` stops short of it.
            plan.numbers = itemgetter(*(index for index, _ in plan.features), 0)
        return plan
