"""Tells when suspects come in a run, and when a run has lasted long enough to be drift."""

from __future__ import annotations

import math

# A run is a stretch in which suspects outnumber other events. It starts at this lead, which
# scattered faults at a rate of 20% reach about once in 100,000 events.
_ALARM_LEAD = 8
# The lead is capped, so that the end of a long run shows after this many ordinary events.
_MAX_LEAD = 16
# The excess that has to last exactly `wait` events: 10 deviations of normal data.
_EXCESS_AT_WAIT = 3.0
# The wait grows a little faster than the excess, as wilder values are both less likely to be real
# and more harmful to learn, up to this many times `wait`.
_WAIT_POWER = 1.5
_LONGEST_WAIT = 8.0
# From here on (40 deviations) the wait is the longest, and a value is called wild.
WILD: float = _EXCESS_AT_WAIT * _LONGEST_WAIT ** (1 / _WAIT_POWER)
# A run is as wild as its last ten or so suspects, so that junk is not judged by its mildest.
_FADING = 0.1
# An ordinary event takes back this share of a suspect's wait. So runs that fill over a third of
# the stream, such as a machine's working hours, add up to drift and cannot lock the gate.
_RELIEF = 0.5


class Run:
    def __init__(self, wait: int) -> None:
        self._wait = wait
        self._lead = 0
        self._waited = self._relief = self._log_wildness = 0.0
        self.onset = 0
        self.active = False
        self.follows_ordinary = True

    @property
    def is_drift(self) -> bool:
        return self.active and self._waited >= self._wait

    def suspect(self, index: int, excess: float, stuck: bool) -> None:
        log_wildness = _WAIT_POWER * math.log(min(excess, WILD) / _EXCESS_AT_WAIT)
        if not self._lead:
            self.onset, self._log_wildness = index, log_wildness
        self.follows_ordinary = False
        self._lead = min(self._lead + 1, _MAX_LEAD)
        self.active = self.active or self._lead >= _ALARM_LEAD
        self._log_wildness += _FADING * (log_wildness - self._log_wildness)
        pace = math.exp(-self._log_wildness)
        # One value, repeated, is more likely a stuck sensor. If it is wild too, it is never drift.
        if stuck:
            pace = min(pace, 1.0) if excess < WILD else 0.0
        if self.active:
            self._waited += pace
            self._relief = _RELIEF * pace or self._relief

    def ordinary(self, count: int = 1) -> None:
        self.follows_ordinary = True
        for _ in range(count if self._waited else 0):
            self._waited = max(0.0, self._waited - self._relief)
        if self._lead:
            self._lead = max(0, self._lead - count)
            self.active = self.active and self._lead > 0

    def pause(self) -> None:
        """Let go of the run's events but keep its count, or a halting stream could never drift."""
        self.active = False

    def end(self) -> None:
        self._lead, self._waited, self.active = 0, 0.0, False
