"""Numbers that must never reach a model: one leaves a scaler NaN for good, without a word."""

from __future__ import annotations

import math
import numbers
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

# Scalers and gradients square and sum their inputs, which overflows not far above this.
LARGEST = 1e100


def plainly_valid(x: Any) -> bool:
    """Whether all features are numbers of a safe size: the usual case, settled in one call."""
    try:
        return math.hypot(*x.values()) <= LARGEST
    except (AttributeError, TypeError, ValueError, OverflowError):
        return False


def number(value: Any) -> float | None:
    """`value` if it is a quantity. A flag is not."""
    if type(value) is float:
        return value
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return float(value) if real else None


def number_problem(value: Any) -> str | None:
    """What is wrong with `value`, if it is a number."""
    if (type(value) is float and abs(value) <= LARGEST) or not isinstance(value, numbers.Number):
        return None
    try:
        size = abs(complex(value))  # type: ignore[call-overload]
    except OverflowError:
        size = 2 * LARGEST
    if size <= LARGEST:
        return None
    return f"is larger than {LARGEST:g}" if math.isfinite(size) else f"is {value}"


def quantity_problem(value: Any) -> str | None:
    if type(value) is float and -LARGEST <= value <= LARGEST:
        return None
    if not isinstance(value, (float, numbers.Real, np.bool_)):
        return f"is {reprlib.repr(value)}, not a number"
    return number_problem(value)


def usable_features(x: Any) -> Any:
    """`x` without its NaN, infinite and overflowing values."""
    if not isinstance(x, Mapping):
        return x
    return {name: value for name, value in x.items() if not number_problem(value)}


def feature_problem(x: Any) -> str | None:
    """Names the first NaN, infinite or overflowing feature."""
    for name, value in x.items() if isinstance(x, Mapping) and not plainly_valid(x) else ():
        if problem := number_problem(value):
            return f"feature {name!r} {problem}"
    return None
