"""The gate's rule under the adaptive pacing.

    warming_up -> open         once the first events can be judged against each other
    open       -> quarantine   when suspects come in a run
    quarantine -> open         when the run ends (a burst), or outlasts the wait (drift)

Each event passes the screen, which looks at its values, and then for a classifier the label guard.
A suspect is held and scored again as windows close. It is released if it stops being suspect, and
dropped once overdue. A run's events are not overdue while it lasts, and drift releases them.
"""

from __future__ import annotations

import bisect
from typing import Any

from online_curriculum.difficulty import Loss, _residual
from online_curriculum.gate._adaptive.express import Express
from online_curriculum.gate._adaptive.fence import Fence
from online_curriculum.gate._adaptive.labels import LabelGuard
from online_curriculum.gate._adaptive.lag import Lag
from online_curriculum.gate._adaptive.opening import Opening
from online_curriculum.gate._adaptive.run import Run
from online_curriculum.gate._adaptive.screen import Screen
from online_curriculum.gate._ledger import Ledger
from online_curriculum.gate._records import Event, Rescored, State, number


class AdaptiveRule:
    def __init__(self, ledger: Ledger, wait: int, warmup: int, difficulty: Any) -> None:
        is_loss = isinstance(difficulty, Loss)
        classifies = is_loss and difficulty._classifies
        self._ledger = ledger
        self._screen = Screen(None if classifies else Fence(fence_scores=not is_loss))
        self.features = self._screen.features
        self._labels = (
            LabelGuard(ledger, wait, not difficulty._counts_labels) if classifies else None
        )
        self._run = Run(wait)
        self._lag = Lag(wait) if is_loss and not classifies else None
        self.express = Express(ledger)
        self._last_target: float | None = None
        self._arrived = self._held_back = self._idle_windows = 0
        longest = min(max(warmup, wait), ledger.capacity)
        self.opening = Opening(warmup, longest) if warmup else None
        self.competence = 1.0

    @property
    def state(self) -> State:
        if self.opening:
            return "warming_up"
        return "open" if self._quarantine_onset() is None else "quarantine"

    def tamed(self, x: Any) -> Any:
        """`x` as a prediction should see it. Nothing changes."""
        return (self.opening or self.features).bands.tamed(x)

    def arrive(self, event: Event, score: float) -> None:
        screen, run = self._screen, self._run
        self._rate(event, score)
        target = None if self._labels else number(event.y)
        stuck, self._last_target = target is not None and target == self._last_target, target
        if self.opening:
            self._ledger.hold(event)
            self.opening.add(event, stuck, screen)
            if self.opening.is_over:
                self._open()
            return

        self._arrived += 1
        was_running = run.active
        excess = screen.excess(event, in_run=was_running)
        if excess <= 1:
            run.ordinary()
            self._admit(event)
        else:
            self._ledger.hold(event)
            screen.note_suspect(event, excess, alone=run.follows_ordinary)
            if screen.is_new:  # Nothing can be called wild on the strength of a few events.
                run.suspect(event.index, 1.0, stuck=False)
            else:
                run.suspect(event.index, excess, stuck and screen.targets_vary)
        self._held_back += event.index in self._ledger.held
        if run.active != was_running:
            self._ledger.note("quarantine" if run.active else "burst")
        if run.is_drift:
            run.end()
            self._ledger.note("drift")
            self._start_from(run.onset)
            if self._lag:
                self._lag.forget()

    def open_express(self, room: int) -> None:
        """Let up to `room` events take the short cut."""
        fence, express = self._screen.fence, self.express
        if fence and not (self.opening or self._run.active):
            express.low, express.high = fence.targets.band.sound_edges
            express.room = max(0, min(room, self._screen.room))

    def catch_up(self) -> int:
        """Close the short cut, and do what `arrive` would have done. Returns how many took it."""
        express = self.express
        taken, express.room, express.x = express.taken, 0, None
        if taken:
            express.taken = []
            xs, targets, predictions = zip(*taken, strict=True)
            self._screen.admit_ordinary(xs, targets, map(_residual, predictions, targets))
            self._run.ordinary(len(taken))
            self._last_target = targets[-1]
            self._arrived += len(taken)
        return len(taken)

    def close_window(self, rescored: Rescored) -> None:
        self._review(rescored)
        if self._arrived:
            self.competence = 1 - self._held_back / self._arrived
            admitted = self._arrived - self._held_back
            if self._lag and self._lag.is_drift(self._screen.upper_quartile, admitted):
                self._ledger.note("drift")
        # A run that the stream never finishes must not keep its events for ever.
        self._idle_windows = 0 if self._arrived else self._idle_windows + 1
        if self._idle_windows >= self._ledger.max_hold:
            self._end_runs()
        self._arrived = self._held_back = 0
        self._ledger.settle_overdue(before=self._quarantine_onset())

    def flush(self, rescored: Rescored) -> None:
        self._review(rescored)
        self._end_runs()
        for event in list(self._ledger.held.values()):
            self._ledger.settle(event, self._ledger.when_overdue, event._suspicion)

    def _rate(self, event: Event, score: float) -> None:
        scores = self._screen.sorted_scores
        event._score = score
        event.difficulty = bisect.bisect_left(scores, score) / len(scores)

    def _admit(self, event: Event) -> None:
        self._screen.admit(event)
        if self._labels is None:
            self._ledger.release(event)
        else:
            self._labels.arrive(event)

    def _open(self) -> None:
        if self._ledger.held:
            self.opening = None
            self._start_from(0)

    def _start_from(self, onset: int) -> None:
        suspects = [event for event in self._ledger.since(onset) if self._is_screened(event)]
        for event in self._screen.start_from(suspects):
            self._ledger.release(event)

    def _is_screened(self, event: Event) -> bool:
        """Whether it is the screen that holds `event`, rather than the label guard."""
        return self._labels is None or not self._labels.holds(event)

    def _review(self, rescored: Rescored) -> None:
        if self.opening:
            self._open()
            return
        self._screen.measure()
        if self._labels:
            self._labels.close_window()
        for event, score in rescored:
            self._rate(event, score)
        for event, _ in sorted(rescored, key=lambda pair: pair[1]):
            if self._labels and self._labels.holds(event):
                self._labels.review(event)
            elif self._screen.clears(event, self._ledger.seen):
                # Not admitted to the screen: in this order, junk would widen it step by step.
                self._ledger.release(event)

    def _quarantine_onset(self) -> int | None:
        onset = self._labels.onset if self._labels else None
        if not self._run.active:
            return onset
        return self._run.onset if onset is None else min(onset, self._run.onset)

    def _end_runs(self) -> None:
        if self._run.active:
            self._ledger.note("burst")
        self._run.pause()
        if self._labels:
            self._labels.end_run()
