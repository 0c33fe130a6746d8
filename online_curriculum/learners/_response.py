"""Measures a forecaster's impulse response, by which its intervals widen with each step ahead."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from online_curriculum.gate import copy_of
from online_curriculum.learners._errors import RECENT, ErrorSnapshot
from online_curriculum.teachers import Array

# A diverging model's response has no bound, and its margins must still be numbers.
_LARGEST = 1e6


def response(
    model: Any, forecasts: list[float], xs: list[Any] | None, past: ErrorSnapshot
) -> Array:
    """How far each forecast moves when the next value moves by 1.

    Two copies take a next value that is a usual error too high and too low, and forecast the rest.
    If that fails, the series is taken for a random walk, where every step moves as far.
    """
    moves, errors = np.ones(len(forecasts)), np.abs(past.latest(RECENT))
    if len(forecasts) > 1 and errors.any():
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            size, paths = float(errors.mean()), []
            for value in (forecasts[0] + size, forecasts[0] - size):
                twin = copy_of(model)
                twin.learn_one(y=value, x=xs[0] if xs else {})
                paths.append(twin.forecast(len(forecasts) - 1, xs and xs[1:]))
            moves[1:] = np.subtract(*paths) / (2 * size)
    return np.clip(np.nan_to_num(moves, nan=1.0), -_LARGEST, _LARGEST)
