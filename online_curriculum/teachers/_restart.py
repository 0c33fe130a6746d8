"""Reaching the teachers and rates inside any River model."""

from __future__ import annotations

import collections
from typing import Any

from online_curriculum import _river

from ._annealing import Annealing
from ._base import Teacher
from ._cocob import Cocob


def restart_annealing(model: object) -> None:
    """Restart every teacher and `AnnealedRate` that `model` keeps in attributes and containers.

    This visits the whole model, so it is for rare occasions such as confirmed drift.
    """
    seen: set[int] = set()
    pending: list[Any] = [model]
    while pending:
        if id(part := pending.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, Teacher | Annealing):
            part.restart()
        elif isinstance(part, dict):
            pending += part.values()
        elif isinstance(part, list | tuple | collections.deque):
            pending += part
        elif not isinstance(part, type | type(collections)):  # These lead out of the model.
            pending += getattr(part, "__dict__", {}).values()


def current_rate(model: object) -> float | None:
    """The rate at which `model` will learn its next event, or None if it has no rate."""
    optimiser = _river.first_optimiser(model)
    rate = None if isinstance(optimiser, Cocob) else getattr(optimiser, "learning_rate", None)
    return float(rate) if rate else None  # AdaDelta has no rate, and reports 0.
