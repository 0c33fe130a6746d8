"""A teacher's rule on arrays, which the block path compiles. Each sits beside its Python twin.

The twins do the same arithmetic in the same order, so they give the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from river import optim

from ._annealing import Annealing

Array: TypeAlias = Any
Row: TypeAlias = Sequence[float]
# `lr`, `halve_after`, `floor`, and the event from which the rate falls.
Schedule: TypeAlias = tuple[float, float, float, float]


class Dense:
    """`w` and `state` have a row for each feature. An event has the features `slots`.

    A row that starts with NaN is a feature that the teacher has yet to meet, in Python.
    """

    def __init__(self, teacher: Any) -> None:
        self.teacher = teacher

    def schedule(self) -> Schedule | None:
        """None if only Python can tell the rate."""
        return schedule_of(self.teacher if isinstance(self.teacher, Annealing) else self.teacher.lr)

    def settings(self, names: Sequence[Any]) -> tuple[float, float] | None:
        """None if the next event must be Python's."""
        return 0.0, 0.0

    def load(self, names: Sequence[Any]) -> list[Row]:
        return [(0.0,)] * len(names)

    def store(self, names: Sequence[Any], state: Array, last: list[Any], events: int) -> None:
        """Take `state` back after so many `events`, the last of which had these features."""

    @staticmethod
    def look_ahead(w: Array, state: Array, settings: Row, slots: Array, event: float) -> None:
        pass

    @staticmethod
    def step(w: Array, state: Array, settings: Row, slots: Array, g: Array, rate: float) -> None:
        raise NotImplementedError


def constant(rate: Any) -> float | None:
    rate = rate.learning_rate if type(rate) is optim.schedulers.Constant else rate
    return float(rate) if type(rate) in (float, int) else None


def schedule_of(rate: Any) -> Schedule | None:
    if isinstance(rate, Annealing):
        start = vars(rate)["_started_at"]
        return None if start is None else (rate.lr, rate.halve_after, rate.floor, start)
    lr = constant(rate)
    return None if lr is None else (lr, math.inf, 0.0, 0.0)


def rate_at(schedule: Row, event: float) -> float:
    lr, halve_after, floor, start = schedule[0], schedule[1], schedule[2], schedule[3]
    rate = lr / (1.0 + (event - start) / halve_after) if event > start else lr
    return rate if rate > floor else floor
