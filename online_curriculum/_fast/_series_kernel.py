"""The compiled loop for our forecaster."""

from __future__ import annotations

import functools
import math
from typing import Any

from online_curriculum import models
from online_curriculum._compiling import compiled
from online_curriculum._fast import _kernels
from online_curriculum._fast._block import TEXT
from online_curriculum._fast._kernels import misses_of

_kernel = models.forecast_kernels()
_is_plain_step, _next_step = _kernel.is_plain_step, _kernel.next_step
_mixed, _learn_step, _LAST = _kernel.mixed, _kernel.learn_step, _kernel.LAST


@functools.partial(compiled, uses=(*_kernel.SOURCES, _kernels.__file__))
def learn_series(
    start: int, stop: int, limits: Any, cells: Any, model: Any, rows: Any, state: Any
) -> tuple[int, bool]:
    """Learn rows that are each one step after the last. It returns what `learn_blend` does."""
    starts, slots, kinds, values = cells
    bands, columns, clocks, utc_offset = model
    s, x, spare_misses = state.series[0], state.features[:, _LAST].copy(), limits[3]
    for row in range(start, stop):
        time, fits = clocks[0, row], starts[row + 1] - starts[row] == len(x)
        if math.isnan(time):
            time = s.latest + s.interval
        else:
            fits &= clocks[1, row] == utc_offset
        for cell in range(starts[row], starts[row + 1]):
            slot, value = slots[cell], values[cell]
            fits &= kinds[cell] != TEXT and columns[slot] >= 0
            fits &= bands[slot, 0] <= value <= bands[slot, 2]
            if fits:
                x[columns[slot]] = value
        if not (fits and _is_plain_step(s, time)):
            return row, False
        step = _next_step(state, time, x)
        misses = misses_of(row, _mixed(s, step.smoothed, step.by_changes), False, limits, rows)
        if misses != 0 and not spare_misses >= misses:
            return row, misses == 1
        spare_misses -= misses
        _learn_step(state, time, x, step, rows[0][row])
    return stop, False
