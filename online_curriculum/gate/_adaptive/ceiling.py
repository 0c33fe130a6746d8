"""Holds a classifier's confident errors, but only where wrong labels are what explains them."""

from __future__ import annotations

import math

import numpy as np

from online_curriculum.gate._adaptive.record import TOSS_UP, Record

# The error rate in this most confident share of predictions estimates the share of wrong labels.
_SURE_SHARE = 0.5
# Good models make this many confident errors on clean data.
_LEAST_NOISE = 0.05
# Nearer a coin toss, the estimate of the model's own errors blows up.
_MOST_NOISE = 0.4
# A model that errs much, wrong labels aside, would confirm its own mistakes. Between these error
# rates the ceiling fades out.
_SMALL_OWN_ERROR = 0.08
_MOST_OWN_ERROR = 0.17
# Wrong labels are independent, which gives 1 ± 0.15. The errors of a model that lags are not.
_MOST_CLUMPING = 1.3
# Errors among this least confident share teach the boundary, and are never held.
_UNSURE_SHARE = 0.35
# The most that is held. The rest get through, so that a wrong model is still corrected.
_HOLD_SHARE = 0.75


def _blame(noise: float, record: Record) -> float:
    """How far wrong labels, rather than the model, are to blame for its errors: up to 1."""
    if not _LEAST_NOISE < noise < _MOST_NOISE or record.clumping > _MOST_CLUMPING:
        return 0.0
    # A wrong label can happen to match a wrong prediction.
    lucky = noise / max(1, len(record.familiar) - 1)
    own_error = (record.error_rate - noise) / (1 - noise - lucky)
    return min(1.0, (_MOST_OWN_ERROR - own_error) / (_MOST_OWN_ERROR - _SMALL_OWN_ERROR))


class Ceiling:
    def __init__(self) -> None:
        self._limit = math.inf
        self._share = self._owed = 0.0

    def adjust(self, record: Record) -> None:
        self._limit = math.inf
        if not record.losses:
            return
        margins = np.array(record.losses) - TOSS_UP
        ranked = margins[np.argsort(np.abs(margins), kind="stable")]
        surest = ranked[int(len(ranked) * (1 - _SURE_SHARE)) :]
        noise = int((surest >= 0).sum()) / len(surest)
        self._share = _HOLD_SHARE * _blame(noise, record)
        if self._share > 0:
            # A model without probabilities gets a limit of 1, which no loss exceeds.
            self._limit = TOSS_UP + abs(ranked.item(int(len(ranked) * _UNSURE_SHARE)))

    def holds(self, loss: float) -> bool:
        if loss <= self._limit:
            return False
        self._owed += self._share
        if self._owed < 1:
            return False
        self._owed -= 1
        return True
