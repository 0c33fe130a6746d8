"""A learner's latest errors, and the margins around a prediction that follow from them.

An event only appends its error. The margins are worked out when they are asked for, by `_margins`.

A *peak* is an extreme target that the gate keeps from the model, but that may be real. Intervals
must allow for peaks, so their errors are kept beside the others.
"""

from __future__ import annotations

import array
import functools
import importlib
import itertools
import math
import statistics
from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from online_curriculum._soundness import LARGEST
from online_curriculum._store import Part
from online_curriculum.gate import Event, usual_error
from online_curriculum.teachers import Array

# A quantile is steady with so many errors beyond it. The memory has as many for a 99% interval.
BEYOND, MEMORY = 5, 1000
# The quantiles are found again after so many errors.
STEP = 20
# The usual size of an error is that of so many.
RECENT = 100
# The oldest `_TRIMMED` errors are forgotten at once, whenever there are `_LONGEST`.
_TRIMMED = 10 * STEP
_LONGEST = MEMORY + STEP + _TRIMMED
# A standard deviation in mean errors. It is 1.25 for normal errors, and real tails are longer.
_DEVIATION = 1.5
# Outliers in a longer run than this are a burst of faults, and no peaks.
_LONGEST_PEAK = 7

# What to add to a prediction for the low end, and for the high end.
Margins = tuple[float, float]
# For each peak: how many errors came before it, its own error, and its event's index.
Peaks = tuple[tuple[int, float, int], ...]


class ErrorSnapshot(NamedTuple):
    """A snapshot of the errors: the first `end` of `values`, which are never changed in place."""

    values: array.array[float]
    end: int
    # The errors of the latest events, if those are held but the predictions follow them.
    held: Sequence[float] = ()
    peaks: Peaks = ()

    def latest(self, count: int) -> Array:
        known = np.frombuffer(self.values[max(0, self.end - count) : self.end])
        return np.concatenate([known, self.held])[-count:] if self.held else known


class RecentErrors(Part):
    """The latest residuals, each a target less its prediction. A held event's waits in `held`."""

    stored_as = "latest errors"

    def __init__(self) -> None:
        self.values = array.array("d")
        self.held: dict[int, float] = {}
        self.peaks: Peaks = ()
        # The indices at which the latest run of peaks began and ended.
        self.first_peak = self.latest_peak = -2
        # How many other errors come in between a prediction and its own.
        self.lag = 0
        # The latest quantiles, and the array, peaks, level and lag that they were found for.
        self._quantiles = np.full(4, np.nan)
        self._basis: tuple[Any, ...] = (None, None)
        self._peak_table = np.empty((0, 2))

    def add(self, error: float) -> None:
        self.values.append(error)
        if len(self.values) >= _LONGEST:
            self._trim()

    def extend(self, errors: Array) -> None:
        self.values.frombytes(errors.tobytes())
        while len(self.values) >= _LONGEST:
            self._trim()

    def note(self, error: float, index: int, lag: int | None, *, waits: bool = False) -> None:
        """Add an error, cut to a finite size. If it `waits`, it counts only on release."""
        error = max(-LARGEST, min(LARGEST, error))
        if lag is not None and index % STEP == 0:
            self.lag = lag
        if waits:
            self.held[index] = error
        else:
            self.add(error)

    def note_peak(self, index: int) -> None:
        """Take a held event for a peak that may be real, unless it is in a long run of such."""
        if self.latest_peak != index - 1:
            self.first_peak = index
        self.latest_peak = index
        if index - self.first_peak < _LONGEST_PEAK:
            self.peaks = (*self.peaks[-MEMORY:], (len(self.values), self.held[index], index))
        elif index - self.first_peak == _LONGEST_PEAK:
            self.forget_peaks(range(self.first_peak, index))

    def forget_peaks(self, indices: Container[int]) -> None:
        if len(kept := [peak for peak in self.peaks if peak[2] not in indices]) < len(self.peaks):
            self.peaks = tuple(kept)

    def settle(self, released: Iterable[Event], lost: Iterable[Event], faults: set[int]) -> None:
        """Add the waiting errors of `released` events, and discard those of `lost` ones. Of those,
        the ones whose indices are in `faults` no longer count as peaks."""
        known = [event.index for event in released if event.index in self.held]
        for index in known:
            self.add(self.held.pop(index))
        for event in lost:
            self.held.pop(event.index, None)
        if self.peaks and (faults or min(known, default=math.inf) <= self.latest_peak):
            self.forget_peaks(faults.union(known))

    def streak(self, seen: int) -> list[float]:
        """The errors of the latest events that are all held, oldest first."""
        indices = itertools.takewhile(self.held.__contains__, range(seen - 1, -1, -1))
        return [self.held[index] for index in itertools.islice(indices, RECENT)][::-1]

    def margins(self, level: float, past: ErrorSnapshot) -> Margins:
        """The margins for a prediction that was made with the `past` errors known."""
        values = past.values[: past.end]
        values.extend(past.held)
        found = self._margins(level, past, values, len(values))
        return found.item(0), found.item(1)

    def margins_before(self, level: float, errors: Array) -> Array:
        """The margins that each of some further `errors` was predicted with, as lows and highs."""
        values = self.values[:]
        values.frombytes(errors[:-1].tobytes())
        past = ErrorSnapshot(self.values, len(self.values), (), self.peaks)
        return self._margins(level, past, values, past.end)

    def _margins(
        self, level: float, past: ErrorSnapshot, values: array.array[float], first: int
    ) -> Array:
        known, peaks, *settings = self._basis
        if peaks is not past.peaks:
            self._peak_table = np.array([peak[:2] for peak in past.peaks]).reshape(-1, 2)
        if known is not past.values or peaks is not past.peaks or settings != [level, self.lag]:
            self._basis = past.values, past.peaks, level, self.lag
            self._quantiles[0] = math.nan
        given = len(past.held), self._peak_table, level, self.lag, self._quantiles
        return _kernels().margins(np.frombuffer(values), first, *given)

    def margins_ahead(self, level: float, past: ErrorSnapshot, response: Array) -> list[Margins]:
        """The margins for each step of a forecast, given its `response` to the next value.

        An error many steps ahead is the sum of the one-step errors on the way, each times that
        response. Beyond the steps for which the memory holds enough such sums, they are taken to
        be independent. No step's margins are less than those of the step before.
        """
        errors, margins = past.latest(MEMORY), [self.margins(level, past)]
        spreads = np.sqrt(np.cumsum(response**2)).tolist()
        for step in range(1, len(response)):
            low, high = margins[-1]
            if step < len(errors) // STEP:
                sums = np.convolve(errors, response[: step + 1])[: len(errors)]
                own = _kernels().margins_of_sums(sums, errors, level, step)
                margins.append((min(low, own[0]), max(high, own[1])))
            else:
                growth = spreads[step] / spreads[step - 1]
                margins.append((low * growth, high * growth))
        return margins

    def margins_grown(
        self, level: float, past: ErrorSnapshot, growths: Iterable[tuple[int, float]]
    ) -> list[Margins]:
        """The margins for a forecast whose model says how its error grows with the number of steps.

        An error many steps ahead is a sum of many, so it is taken to be about normal. Its size
        goes by the latest third of the errors, since a young model's first ones are much larger.
        No margins are less than those of the next step, or of a nearer step before them.
        """
        first, errors = self.margins(level, past), np.abs(past.latest(MEMORY))
        if not len(errors):
            return [first for _ in growths]
        latest = errors[-min(max(len(errors) // 3, BEYOND), RECENT) :]
        z = statistics.NormalDist().inv_cdf((1 + level) / 2)
        # Student's t, roughly, with half as many degrees of freedom as errors.
        student = z + (z**3 + z) / (2 * len(latest))
        width = student * _DEVIATION * float(latest.mean())
        margins, before, (low, high) = [], 0, first
        for steps, growth in growths:
            low, high = (low, high) if steps > before else first
            if steps > 1:
                low, high = min(low, -width * growth), max(high, width * growth)
            margins.append((low, high))
            before = steps
        return margins

    def _trim(self) -> None:
        """Forget the oldest errors, and the peaks among them."""
        self.values = self.values[_TRIMMED:]
        self.peaks = tuple((n - _TRIMMED, error, i) for n, error, i in self.peaks if n > _TRIMMED)


def surprise(error: float, past: ErrorSnapshot, classifies: bool) -> float:
    """An error over the usual one among the `past` errors, for the verdicts of a fixed pacing."""
    sizes = np.sort(np.abs(past.latest(RECENT)))
    if not sizes.any():
        return 1.0
    return min(abs(error) / usual_error(sizes.tolist(), by_mean=classifies), LARGEST)


@functools.cache
def _kernels() -> Any:
    """The compiled functions, whose import loads numba."""
    return importlib.import_module("._margins", __package__)
