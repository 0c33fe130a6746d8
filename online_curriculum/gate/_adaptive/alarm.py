"""Finds where a run of classification errors starts and ends, with two CUSUM tests."""

from __future__ import annotations

import math

from online_curriculum.gate._adaptive.record import TOSS_UP
from online_curriculum.gate._records import Event

# In a run, the model is taken to be right this share as often as usual.
_RUN_ACCURACY = 0.25
# Without a floor, a near-perfect model would take two slips for a run.
_LEAST_ERROR_RATE = 0.1
# The log-likelihood ratio that starts a quarantine. A false alarm only delays a few events.
_ALARM_EVIDENCE = 6.0
# The ratio the other way that ends one. It is higher, so that a run is not cut in two.
_CALM_EVIDENCE = 8.0


def run_evidence(loss: float, error_rate: float) -> float:
    """The log-likelihood ratio of one outcome: in a run, against business as usual."""
    if loss < TOSS_UP:
        return math.log(_RUN_ACCURACY)
    usual = max(error_rate, _LEAST_ERROR_RATE)
    return math.log((1 - _RUN_ACCURACY * (1 - usual)) / usual)


class Alarm:
    def __init__(self) -> None:
        self._total = 0.0

    def fires(self, evidence: float) -> bool:
        self._total = max(0.0, self._total + evidence)
        if self._total <= _ALARM_EVIDENCE:
            return False
        self._total = 0.0
        return True


class Quarantine:
    """A held run. The events after its first `length` look ordinary again."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.length = 0
        self._calm = 0.0

    @property
    def has_ended(self) -> bool:
        return self._calm > _CALM_EVIDENCE

    def add(self, event: Event, evidence: float) -> None:
        self.events.append(event)
        self._calm = max(0.0, self._calm - evidence)
        if not self._calm:
            self.length = len(self.events)
