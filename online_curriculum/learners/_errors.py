"""A learner's latest errors, and the margins around a prediction that follow from them.

Each error is divided by the usual size of those before it. A margin is a quantile of these
surprises, times the usual size now. So it has the shape of many errors and the size of the latest,
as in normalised conformal prediction (Papadopoulos, Gammerman and Vovk 2008).

An event only appends its error. The rest is worked out when it is asked for, from the errors alone.
"""

from __future__ import annotations

import array
import itertools
import math
import statistics
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from online_curriculum._soundness import LARGEST
from online_curriculum._store import Part
from online_curriculum.gate import Event, usual_error
from online_curriculum.teachers import Array

# A quantile is steady with so many errors beyond it. The memory has as many for a 99% interval.
_BEYOND, _MEMORY = 5, 1000
# The quantiles are found again after so many errors, as that is most of the work.
_STEP = 20
# In the usual size, later errors weigh more. Calm and rough spells may be of any length.
RECENT = 100
_WEIGHTS = 1 / (2 + np.arange(RECENT))
_TOTALS = np.cumsum(_WEIGHTS)
# After errors of nearly 0 a surprise has no bound, so a margin has: this times the largest error.
_WIDEST = 2.0
# A standard deviation in mean errors. It is 1.25 for normal errors, and real tails are longer.
_DEVIATION = 1.5
# Peaks count once so many have come. Outliers in a longer run than this are a burst of faults.
_FEWEST_PEAKS, _LONGEST_PEAK = 3, 7

# What to add to a prediction for the low end, and for the high end.
Margins = tuple[float, float]
# For each peak that the gate keeps out: the number of errors before its own, that, and its index.
Peaks = tuple[tuple[int, float, int], ...]


class Past(NamedTuple):
    """The errors as they once were. Their array is only ever appended to, or replaced."""

    values: array.array[float]
    end: int
    # Of the latest events, if they are held but the answers follow them.
    held: Sequence[float] = ()
    peaks: Peaks = ()

    def latest(self, count: int) -> Array:
        known = np.frombuffer(self.values[max(0, self.end - count) : self.end])
        return np.concatenate([known, self.held])[-count:] if self.held else known


class Errors(Part):
    """Each is a target less the learner's answer. That of a held event waits for its release."""

    stored_as = "latest errors"

    def __init__(self) -> None:
        self.values = array.array("d")
        self.held: dict[int, float] = {}
        self.peaks: Peaks = ()
        # The indices at which the latest run of peaks began and ended.
        self.first_peak = self.latest_peak = -2
        # How many other errors come in between a prediction and its own.
        self.lag = 0
        self._quantiles: tuple[object, object, tuple[float, float, float]] = (None, None, (0, 0, 0))

    def add(self, error: float) -> None:
        self.values.append(error)
        if len(self.values) >= _MEMORY + 2 * _STEP:
            self._trim()

    def extend(self, errors: Array) -> None:
        self.values.frombytes(errors.tobytes())
        self._trim()

    def note(self, error: float, index: int, lag: int | None, *, waits: bool = False) -> None:
        """Take any event's error, which may be a diverged model's or have come late."""
        error = max(-LARGEST, min(LARGEST, error))
        if lag is not None and index % _STEP == 0:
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
            self.peaks = (*self.peaks[-_MEMORY:], (len(self.values), self.held[index], index))
        elif index - self.first_peak == _LONGEST_PEAK:
            self.forget_peaks(range(self.first_peak, index))

    def forget_peaks(self, indices: Container[int]) -> None:
        self.peaks = tuple(peak for peak in self.peaks if peak[2] not in indices)

    def settle(self, released: Iterable[Event], lost: Iterable[Event], faults: set[int]) -> None:
        """`faults` are the indices of those lost events that have turned out to be no peaks."""
        known = [event.index for event in released if event.index in self.held]
        for index in known:
            self.add(self.held.pop(index))
        for event in lost:
            self.held.pop(event.index, None)
        if self.peaks and (faults or min(known, default=math.inf) <= self.latest_peak):
            self.forget_peaks(faults.union(known))

    def streak(self, seen: int) -> list[float]:
        """Those of the held events that have come in a row, up to the latest."""
        indices = itertools.takewhile(self.held.__contains__, range(seen - 1, -1, -1))
        return [self.held[index] for index in itertools.islice(indices, RECENT)][::-1]

    def margins(self, level: float, past: Past) -> Margins:
        recent = np.abs(past.latest(RECENT))
        if not (count := len(recent)):
            return -math.inf, math.inf
        settled = past
        if past.end >= RECENT:
            settled = Past(past.values, past.end // _STEP * _STEP, peaks=past.peaks)
        values, key, found = self._quantiles
        if values is not past.values or key != (settled[1:], level, self.lag):
            errors = settled.latest(_MEMORY)
            places = ((place - settled.end, error) for place, error, _ in past.peaks)
            peaks = [(min(back, -1), error) for back, error in places if back > -len(errors)]
            found = _quantiles(errors, _usual_sizes(errors), level, self.lag, peaks)
            self._quantiles = past.values, (settled[1:], level, self.lag), found
        usual = float(recent[::-1] @ _WEIGHTS[:count] / _TOTALS[count - 1]) + 1 / LARGEST
        return _margins(*found[:2], max(found[2], float(recent.max())), usual)

    def margins_ahead(self, level: float, past: Past, response: Array) -> list[Margins]:
        """For each step of a forecast, given how far each moves with the next value.

        An error many steps ahead is the sum of the one-step errors on the way, each times that
        response. Beyond the steps for which the memory holds enough such sums, they are taken to
        be independent. No step's margins are less than those of the step before.
        """
        errors, margins = past.latest(_MEMORY), [self.margins(level, past)]
        sizes = _usual_sizes(errors) if len(errors) else errors
        spreads = np.sqrt(np.cumsum(response**2)).tolist()
        for step in range(1, len(response)):
            low, high = margins[-1]
            if step < len(errors) // _STEP:
                sums = np.convolve(errors, response[: step + 1])[: len(errors)]
                own = _margins(*_quantiles(sums, sizes, level, step), float(sizes[-1]))
                margins.append((min(low, own[0]), max(high, own[1])))
            else:
                growth = spreads[step] / spreads[step - 1]
                margins.append((low * growth, high * growth))
        return margins

    def margins_grown(
        self, level: float, past: Past, growths: Iterable[tuple[int, float]]
    ) -> list[Margins]:
        """For a model that says, for each number of steps, how much larger its error is there.

        An error many steps ahead is a sum of many, so it is taken to be about normal. Its size
        goes by the latest third of the errors, since a young model's first ones are much larger.
        No margins are less than those of the next step, or of a nearer step before them.
        """
        first, errors = self.margins(level, past), np.abs(past.latest(_MEMORY))
        if not len(errors):
            return [first for _ in growths]
        latest = errors[-min(max(len(errors) // 3, _BEYOND), RECENT) :]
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
        if (excess := (len(self.values) - _MEMORY) // _STEP * _STEP - _STEP) > 0:
            self.values = self.values[excess:]
            self.peaks = tuple((n - excess, error, i) for n, error, i in self.peaks if n > excess)


def surprise(error: float, past: Past, classifies: bool) -> float:
    """As the adaptive pacing measures it, for the pacings that do not."""
    sizes = np.sort(np.abs(past.latest(RECENT)))
    if not sizes.any():
        return 1.0
    return min(abs(error) / usual_error(sizes.tolist(), by_mean=classifies), LARGEST)


def _usual_sizes(errors: Array) -> Array:
    """After each error."""
    totals = _TOTALS[np.minimum(np.arange(len(errors)), RECENT - 1)]
    sizes: Array = np.convolve(np.abs(errors), _WEIGHTS)[: len(errors)] / totals
    return sizes + 1 / LARGEST


def _quantiles(
    errors: Array, sizes: Array, level: float, lag: int, peaks: Sequence[tuple[int, float]] = ()
) -> tuple[float, float, float]:
    """The low and the high surprise for a level, and the largest error.

    A model that improves fast has small surprises, which would leave the margins too narrow once
    it has settled. So they must hold for the latest errors too, as far as those are enough.
    `peaks` are further errors with their places from the end. They are no part of the usual size.
    """
    gap = 1 + min(lag, len(errors) // 4)
    surprises = errors[gap:] / sizes[:-gap] if len(errors) > gap else np.ones(1)
    if len(peaks) >= _FEWEST_PEAKS:
        back, of_peaks = np.transpose(peaks)
        places = np.maximum(back.astype(int), -len(surprises))
        surprises = np.insert(surprises, places, of_peaks / np.median(sizes))
        errors = np.append(errors, of_peaks)
    latest = max(2 * RECENT, round(2 * _BEYOND / (1 - level)))
    lows, highs = zip(_ends(surprises, level), _ends(surprises[-latest:], level), strict=True)
    return min(lows), max(highs), float(np.abs(errors).max())


def _ends(surprises: Array, level: float) -> Margins:
    ranked, count = np.sort(surprises), len(surprises)
    if (outside := int((1 - level) / 2 * (count + 1))) > 0:
        return float(ranked[outside - 1]), float(ranked[-outside])
    # There are too few for this level, so their tail is taken to fall off exponentially.
    stretch = max(1.0, -math.log(1 - level) / math.log(count + 1))
    farthest = stretch * max(1.0, float(np.abs(ranked).max()))
    return -farthest, farthest


def _margins(low: float, high: float, largest: float, usual: float) -> Margins:
    widest = _WIDEST * largest
    return max(-widest, min(0.0, low * usual)), min(widest, max(0.0, high * usual))
