"""The values that the user says are possible."""

from __future__ import annotations

import math
import numbers
from collections.abc import Hashable, Mapping
from typing import Any

from online_curriculum.gate._records import Event, number
from online_curriculum.gate._rule import TARGET, Finding

Range = tuple[float | None, float | None]


def checked(name: str, given: Any) -> Range:
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if not (is_pair and all(end is None or _is_number(end) for end in given)):
        raise ValueError(f"{name} must be (low, high), each a number or None, not {given!r}")
    low, high = (None if end is None else float(end) for end in given)
    if (low is not None and high is not None and low > high) or math.inf in (low, -(high or 0)):
        raise ValueError(f"{name} is {given!r}, which leaves no value; give the low end first")
    return None if low == -math.inf else low, None if high == math.inf else high


def outside(x: Any, ranges: Mapping[Hashable, Range]) -> list[Hashable]:
    if not isinstance(x, Mapping):
        return []
    return [name for name, valid in ranges.items() if _is_outside(x.get(name), valid)]


def breach(
    event: Event, target: Range | None, features: Mapping[Hashable, Range]
) -> Finding | None:
    if target and _is_outside(event.y, target):
        return TARGET, event.y, *target
    for name in outside(event.x, features):
        return name, event.x[name], *features[name]
    return None


def _is_outside(raw: Any, valid: Range) -> bool:
    value, (low, high) = number(raw), valid
    if value is None:
        return False
    return (low is not None and value < low) or (high is not None and value > high)


def _is_number(end: Any) -> bool:
    return isinstance(end, numbers.Real) and not isinstance(end, bool) and not math.isnan(end)
