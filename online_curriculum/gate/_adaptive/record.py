"""How a classifier usually does on this stream."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Hashable

import numpy as np
import numpy.typing as npt

# The loss at which the label ties with another class. From here up, the model is wrong.
TOSS_UP = 0.5
# With fewer events behind its estimates, the ceiling flickers on and off.
_MEMORY = 800
# With fewer on record, there is no telling what is usual, and every label is learned.
_LEAST_EVIDENCE = 50
# A class is familiar if the model got it right this often among this many recent events. Only a
# familiar label is ever doubted, so that a new or rare class is always learned.
_FAMILIAR_HITS = 3
_FAMILIAR_SPAN = 200
# Errors are counted in blocks this long, to see whether they come together.
_BLOCK = 10


def clumping(errors: npt.ArrayLike) -> float:
    """The variance of a block's errors over what independent errors would give, but at least 1."""
    flags = np.asarray(errors, dtype=np.int64)
    rate = int(flags.sum()) / len(flags)
    if rate in (0, 1):
        return 1.0
    # The sums are of integers, so that every processor gives the same bits.
    counts = np.convolve(flags, np.ones(_BLOCK, dtype=np.int64), "valid")
    mean, square = int(counts.sum()) / len(counts), int(counts @ counts) / len(counts)
    variance = square - mean**2 + (mean - _BLOCK * rate) ** 2
    return max(1.0, variance / (_BLOCK * rate * (1 - rate)))


class Record:
    def __init__(self) -> None:
        self._recent: collections.deque[tuple[Hashable, float]] = collections.deque(maxlen=_MEMORY)
        self.familiar: frozenset[Hashable] = frozenset()
        self.losses: list[float] = []
        self.error_rate = 0.5
        self.clumping = 1.0

    def add(self, label: Hashable, loss: float) -> None:
        self._recent.append((label, loss))

    def sum_up(self) -> None:
        latest = itertools.islice(reversed(self._recent), _FAMILIAR_SPAN)
        hits = collections.Counter(label for label, loss in latest if loss < TOSS_UP)
        self.familiar = frozenset(label for label in hits if hits[label] >= _FAMILIAR_HITS)
        familiar = self.familiar
        self.losses = [loss for label, loss in self._recent if label in familiar]
        if len(self.losses) < _LEAST_EVIDENCE:
            self.familiar, self.losses = frozenset(), []
            return
        errors = np.array(self.losses) >= TOSS_UP
        self.error_rate, self.clumping = int(errors.sum()) / len(errors), clumping(errors)
