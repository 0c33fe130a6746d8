"""Moves a run's clock with its rows, and says what has timed out by it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from online_curriculum._engine._clock import IdleKeys
from online_curriculum._engine._delay import NEVER, Delay
from online_curriculum._engine._state import RunState
from online_curriculum._reading import Observation


class Timeouts:
    """The clock under `--label-timeout`, `--retire-after` and `--silence`.

    With no `label` timeout given, the one in the state stays.
    """

    def __init__(
        self,
        state: RunState,
        label: Delay | None = None,
        retire_after: Delay = NEVER,
        silence: Delay = NEVER,
    ) -> None:
        assert state.schema
        options, self._clock, self._join = state.schema.options, state.clock, state.join
        state.timeout = label[:] if label else state.timeout
        self._label, self._retire_after = Delay(*state.timeout or NEVER), retire_after
        self._limits = self._label, retire_after, silence
        units = {limit.is_duration for limit in self._limits if limit != NEVER}
        if len(units) > 1 and options.time is None:
            raise ValueError(
                "without --time, give --label-timeout, --retire-after and --silence one unit"
            )
        self.needs_clock = bool(units) or options.id is not None
        self._counts_seconds = options.time is None and True in units
        self._counts_rows = options.time is None and True not in units
        if retire_after == NEVER:
            state.last_seen.clear()
        elif not state.last_seen:
            state.last_seen.update({key: state.clock.now for key in state.learners if key})
        latest = max(state.last_seen.values(), default=state.clock.now)
        self._idle = IdleKeys(state.last_seen, min(latest, state.clock.now))

    @property
    def label_span(self) -> float:
        """How long a row waits for its label, in the clock's unit."""
        return self._label.span(self._clock.time)

    def moment_of(self, event: Observation) -> float:
        """When a row starts to wait, by the clock."""
        return self._clock.moment_of(event.time, self._far)

    def tick(self, event: Observation, place: tuple[str, int]) -> None:
        """Move the clock on for a row, which is at a `place` in a file."""
        clock = self._clock
        if event.time is None:
            clock.now += self._counts_rows
            return
        if clock.time is None:
            self._label.check_unit(event.time, "--label-timeout")
            clock.time = event.time
        self._move(clock.follow, event.time, self._far, place)

    def let_time_pass(self, seconds: float) -> None:
        """Move the clock on by wall time, if it counts seconds."""
        self._clock.now += seconds * self._counts_seconds

    def end(self) -> None:
        """Move the clock for the last time, since no more rows will come."""
        self._move(self._clock.end)

    def idle_keys(self, key: str | None) -> list[str]:
        """Note that `key` has a row, and return the keys that have had none for too long."""
        if key is None or self._retire_after == NEVER:
            return []
        return self._idle.after(key, self._clock.now, self._retire_after.span(self._clock.time))

    @property
    def _far(self) -> float:
        """The distance from the clock beyond which a row's time is doubted."""
        return min(limit.span(self._clock.time) for limit in self._limits)

    def _move(self, move: Callable[..., None], *arguments: Any) -> None:
        """Call `move`. If the clock leaps, the rows that led to that wait from their own times."""
        clock, before = self._clock, self._clock.time
        move(*arguments)
        if before is not None and clock.time is not None and abs(clock.time - before) > self._far:
            self._join.restamp(before, self._far, clock)
