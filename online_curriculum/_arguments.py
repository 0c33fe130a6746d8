"""Checks that make a bad argument fail at construction, by name."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection
from typing import Any


def number(name: str, value: Any, low: float, high: float = math.inf) -> float:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and math.isfinite(value) and low <= value <= high):
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number {span}, not {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    if number(name, value, 0) == 0:
        raise ValueError(f"{name} must be above 0")
    return float(value)


def count(name: str, value: Any, low: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < low:
        raise ValueError(f"{name} must be a whole number of at least {low}, not {value!r}")
    return int(value)


def choice(name: str, value: Any, options: Collection[Any]) -> None:
    if value not in list(options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")


def callback(name: str, value: Any) -> None:
    if value is not None and not callable(value):
        raise TypeError(f"{name} must be callable, not {value!r}")
