"""Numbers that must never reach a model: one leaves a scaler NaN for good, without a word."""

from __future__ import annotations

import datetime
import decimal
import fractions
import math
import numbers
import reprlib
import sys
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
    """`value` if it is a quantity. A flag is not, nor is NumPy's NaN, which marks a gap."""
    if type(value) is float:
        return value
    is_real = isinstance(value, numbers.Real | decimal.Decimal) and not isinstance(value, bool)
    return float(value) if is_real and value == value else None


def is_missing(value: Any) -> bool:
    """Whether it is None, or any library's NaN, NA or NaT."""
    if type(value) in (float, str, int):
        return bool(value != value)
    if isinstance(value, numbers.Number | np.generic | np.ndarray):
        return np.ndim(value) == 0 and bool(value != value)  # type: ignore[arg-type]
    pandas = sys.modules.get("pandas")
    return value is None or bool(pandas and (value is pandas.NA or value is pandas.NaT))


def is_code(value: float) -> bool:
    """Whether it is what loggers write for no reading: all nines, or a full or empty register."""
    size = abs(value)
    if not 2**8 - 1 <= size <= 2.0**64:
        return False
    bits = round(math.log2(size))  # A register has an even number, or whole bytes less a sign.
    if size == 2.0**bits - 1 and (bits % 2 == 0 or bits % 8 == 7):
        return True
    if value == -(2.0**bits) and bits % 16 == 15:
        return True
    gap = 10.0 ** math.ceil(math.log10(size)) - size
    return 0 < gap <= 1 and abs(gap / 10.0 ** round(math.log10(gap)) - 1) < 1e-3


def is_negative_code(value: float) -> bool:
    """Whether it is a code below 0. One above, such as 255 or 999, may well be a real value."""
    return value < 0 and is_code(value)


def plain(value: Any) -> Any:
    """A float for a kind of number that River's models cannot reckon with."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value.item()
    is_exact = isinstance(value, fractions.Fraction | decimal.Decimal)
    return float(value) if is_exact and not number_problem(value) else value


def number_problem(value: Any) -> str | None:
    """What is wrong with `value`, if it is a number."""
    if isinstance(value, np.ndarray):
        value = plain(value)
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
    if not isinstance(plain(value), (float, numbers.Real, np.bool_, decimal.Decimal)):
        return f"is {reprlib.repr(value)}, not a number"
    return number_problem(value)


def feature_problem(x: Any) -> str | None:
    """Names the first NaN, infinite or overflowing feature."""
    for name, value in x.items() if isinstance(x, Mapping) and not plainly_valid(x) else ():
        if problem := number_problem(value):
            return f"feature {name!r} {problem}"
    return None


def moment_in(x: Any) -> datetime.datetime | None:
    """The first date among an event's features. One without a time of day is at midnight."""
    for value in x.values() if isinstance(x, Mapping) else ():
        if isinstance(value, datetime.datetime):
            return value
        if isinstance(value, datetime.date):
            return datetime.datetime(value.year, value.month, value.day)
    return None
