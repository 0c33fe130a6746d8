"""The gate's interface. It scores and counts windows; a rule judges, and a ledger keeps books."""

from __future__ import annotations

import logging
import math
import warnings
from collections.abc import Callable
from typing import Any, Literal

from online_curriculum import _arguments, _migration, _soundness, _storage
from online_curriculum._storage import stored_in
from online_curriculum.difficulty import Distance, Loss
from online_curriculum.gate._adaptive import AdaptiveRule
from online_curriculum.gate._ledger import Ledger
from online_curriculum.gate._records import (
    Change,
    Event,
    OnChange,
    OnDrop,
    Policy,
    Stats,
    number,
    own,
)
from online_curriculum.gate._rule import Rule, Trial, Verdict
from online_curriculum.gate._scales import SCALES
from online_curriculum.gate._scheduled import ScheduledRule
from online_curriculum.pacing import Adaptive, Pacing

_log = logging.getLogger("online_curriculum")

# A model's loss means little until it has learned something, and a median needs as many events.
_WARMUP = 30
# In windows. A fixed schedule reaches an event in the end; a fault that the model still
# disputes after a few looks will stay one.
_MAX_HOLD_FIXED = 1000
_MAX_HOLD_ADAPTIVE = 3
# A callback that offers a dropped event again may never run out of them. So for each report of its
# own a call delivers this many at most, and leaves the rest to the next call.
_REPORTS_PER_REPORT = 10


@stored_in("online_curriculum")
class Gate:
    """Hold events that are too hard, and release them as competence advances.

    The gate does no I/O, reads no clock and knows no model. Learn the events that a call returns
    before the next call, so that later scores see them.

    Parameters
    ----------
    difficulty
        Takes `(x, y)` and returns a finite score, higher for a harder event: usually
        `difficulty.Loss(model)`.
    pacing
        How competence grows. The default, `pacing.Adaptive()`, follows the data.
    scale
        How a fixed pacing maps scores to [0, 1]: by "rank" among recent scores, so that competence
        0.3 admits about 30%; by "minmax"; or `None`, for scores that are in [0, 1] already.
        `Adaptive` has no use for it.
    window
        How many events close a window. With `None`, only `close_window` does.
    capacity
        How many events can be held. One more pushes out the oldest.
    max_hold
        How many windows an event can be held: 3 under `Adaptive` (longer during a quarantine),
        1,000 under a fixed pacing.
    when_full, when_overdue
        Whether to "release" or "drop" an event pushed out by `capacity` or by `max_hold`. A fixed
        pacing releases it. `Adaptive`, which holds only suspected faults, drops it.
    warmup
        How many events come before the first window. A fixed pacing releases them unjudged.
        `Adaptive` holds them, so they must fit `capacity`, then judges them against each other.
        The default is 30, but 0 for a fixed pacing whose score is not `Loss`.
    budget
        How many held events are scored again when a window closes. They take turns.
    on_drop
        Called as `on_drop(event, reason)` for each dropped or rejected event.
    on_change
        Called as `on_change(change, stats)` when a "quarantine" starts, and when it ends as a
        "burst" or as "drift". A lasting rise in a regressor's error is reported as "drift" too.

    Examples
    --------
    >>> from online_curriculum import Gate, pacing
    >>> gate = Gate(lambda x, y: y, pacing=pacing.Competence(0.2, 0.3), scale=None, window=3)
    >>> [[event.y for event in gate.offer({}, y)] for y in (0.9, 0.4, 0.1)]
    [[], [], [0.1, 0.4]]
    >>> [event.y for event in gate.flush()]
    [0.9]

    """

    def __init__(
        self,
        difficulty: Callable[[Any, Any], float],
        pacing: Pacing | Adaptive | None = None,
        *,
        scale: Literal["rank", "minmax"] | None = "rank",
        window: int | None = 100,
        capacity: int = 1000,
        max_hold: int | None = None,
        when_full: Policy | None = None,
        when_overdue: Policy | None = None,
        warmup: int | None = None,
        budget: int = 1000,
        on_drop: OnDrop | None = None,
        on_change: OnChange | None = None,
    ) -> None:
        if not callable(difficulty):
            raise TypeError(f"difficulty must be callable as (x, y), not {difficulty!r}")
        pacing = Adaptive() if pacing is None else pacing
        if not isinstance(pacing, (Pacing, Adaptive)):
            raise TypeError(f"pacing must come from online_curriculum.pacing, not {pacing!r}")
        _arguments.choice("scale", scale, SCALES)
        _arguments.choice("when_full", when_full, ("release", "drop", None))
        _arguments.choice("when_overdue", when_overdue, ("release", "drop", None))
        _arguments.callback("on_drop", on_drop)
        _arguments.callback("on_change", on_change)

        adaptive = isinstance(pacing, Adaptive)
        policy: Policy = "drop" if adaptive else "release"
        if max_hold is None:
            max_hold = _MAX_HOLD_ADAPTIVE if adaptive else _MAX_HOLD_FIXED
        capacity = _arguments.count("capacity", capacity)
        max_hold = _arguments.count("max_hold", max_hold)
        if warmup is None:
            warmup = _WARMUP if adaptive or isinstance(difficulty, Loss) else 0
        elif _arguments.count("warmup", warmup, low=0) > capacity and adaptive:
            warnings.warn(
                f"the warm-up is held, so it ends at capacity={capacity} and not at "
                f"warmup={warmup}; raise capacity, or lower warmup",
                stacklevel=2,
            )

        self.on_drop = on_drop
        self.on_change = on_change
        self._difficulty = difficulty
        self._tracks_means = isinstance(difficulty, Distance)
        self._checks_values = adaptive or isinstance(difficulty, Loss)
        self._unscaled = scale is None and not adaptive
        self._window = math.inf if window is None else _arguments.count("window", window)
        self._budget = _arguments.count("budget", budget)
        self._arrivals = 0
        self._unscorable: Event | None = None
        self._ledger = Ledger(capacity, max_hold, when_full or policy, when_overdue or policy)
        warmup = min(int(warmup), capacity) if adaptive else int(warmup)
        self._rule: Rule = (
            AdaptiveRule(difficulty, pacing.wait, warmup, capacity, max_hold)
            if isinstance(pacing, Adaptive)
            else ScheduledRule(pacing, SCALES[scale](), warmup)
        )
        self._settings: dict[str, Any] = {
            "difficulty": difficulty,
            "pacing": pacing,
            "scale": scale,
            "window": window,
            "capacity": capacity,
            "max_hold": max_hold,
            "when_full": when_full,
            "when_overdue": when_overdue,
            "warmup": warmup,
            "budget": budget,
        }
        # While a callback runs: how many released events belong to the call that made it.
        self._reserved: int | None = None
        self._backlog = 0

    @property
    def stats(self) -> Stats:
        """A snapshot of the counts, the competence and the state."""
        ledger = self._ledger
        return Stats(
            seen=ledger.seen,
            learned=ledger.learned,
            held=len(ledger.held) + len(ledger.ready),
            dropped=ledger.dropped,
            rejected=ledger.rejected,
            competence=self._rule.competence,
            state=self._rule.state,
            windows=ledger.windows,
        )

    def offer(self, x: Any, y: Any, *, tag: Any = None, **kwargs: Any) -> list[Event]:
        """Take one event, and return those to learn now. `tag` and `kwargs` stay with the event.

        If the score fails, the event is not taken. Nor is one with a NaN, infinite or overflowing
        value, under `Adaptive` or `Loss`: that raises a `ValueError`.
        """
        self._check(x, y)
        return self._offer(Event(x, y, kwargs, tag), self._score(x, y))

    def close_window(self) -> list[Event]:
        """Close the window now, however few events it has, and return the events to learn."""
        self._close_window(self._rescore())
        return self._hand_over()

    def flush(self) -> list[Event]:
        """Settle every held event, and return those to learn. The gate stays usable.

        A fixed pacing releases them all, easiest first. `Adaptive` releases those that are now
        within reach, and treats the others as overdue. An open run is not reported as a burst,
        since nobody knows yet what it is.
        """
        ledger = self._ledger
        for event, score in self._rescore():
            event._score = score
        self._obey(self._rule.flush(list(ledger.held.values())))
        for event in list(ledger.held.values()):
            ledger.settle(event, ledger.when_overdue, event._suspicion)
        return self._hand_over()

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": _storage.FORMAT,
            "settings": self._settings,
            "attributes": {name: v for name, v in vars(self).items() if name not in _INTERNAL},
            "books": self._ledger.to_state(),
            "rule": self._rule.to_state(),
            "arrivals": self._arrivals,
            "unscorable": self._unscorable,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_format" in state:
            state = _migration.gate_state(state)
        elif "_ledger" in state:  # A subclass has stored its attributes as they are.
            vars(self).update(state)
            return
        else:
            _storage.check_format("the gate", state["format"])
        Gate.__init__(self, **state["settings"])
        for name, value in state["attributes"].items():
            setattr(self, name, value)
        self._ledger.restore(state["books"])
        self._rule.restore(state["rule"])
        self._arrivals, self._unscorable = state["arrivals"], state["unscorable"]

    def _offer(self, event: Event, score: float) -> list[Event]:
        self._take(event, score)
        return self._hand_over()

    def _passes(self, x: Any, y: float, score: float) -> bool:
        """Whether the rule's short cut takes an event, which the caller must then learn."""
        ledger = self._ledger
        if self._arrivals + 1 >= self._window or ledger.reports or ledger.ready:
            return False
        if not self._rule.passes(x, y, score):  # type: ignore[attr-defined]
            return False
        self._arrivals += 1
        ledger.seen += 1
        ledger.learned += 1
        return True

    def _take(self, event: Event, score: float) -> Trial | None:
        """Judge a new event. `_hand_over` must follow."""
        rule, ledger, rescored = self._rule, self._ledger, None
        # Every score is taken before anything changes, so that a failing one changes nothing.
        if rule.state != "warming_up":
            if self._arrivals + 1 >= self._window:
                rescored = self._rescore()
            self._arrivals += 1
        elif isinstance(self._difficulty, Loss) and isinstance(rule, AdaptiveRule):
            event._prediction = number(self._difficulty._answer(event.x))
        if type(event.x) is not dict:
            event.x = own(event.x)
        event.index, event._score = ledger.seen, score
        ledger.seen += 1
        if self._tracks_means:
            self._difficulty.update(event.x)  # type: ignore[attr-defined]
        verdict = rule.judge(event)
        if verdict.release == [event] and not (verdict.drop or verdict.changes):
            ledger.ready.append(event)
        else:
            ledger.hold(event)
            self._obey(verdict)
        if rescored is not None:
            self._close_window([*rescored, (event, score)])
        return verdict.trial

    def _obey(self, verdict: Verdict) -> None:
        ledger = self._ledger
        for change in verdict.changes:
            ledger.note(change)
        for event in verdict.release:
            if event.index in ledger.held:
                ledger.release(event)
        for event in verdict.drop:
            if event.index in ledger.held:
                ledger.drop(event, event._suspicion)
        ledger.make_room()

    def _reject(self, event: Event, reason: str) -> None:
        """Account for an event that cannot be offered."""
        event.x, event.index = own(event.x), self._ledger.seen
        self._ledger.seen += 1
        self._ledger.reject(event, reason)
        self._report()

    def _take_back(self, event: Event, reason: str) -> None:
        """Account for a released event that could not be learned. `_report` must follow."""
        self._ledger.learned -= 1
        self._ledger.reject(event, reason)

    def _check(self, x: Any, y: Any) -> None:
        if not self._checks_values:
            return
        if problem := _soundness.number_problem(y):
            raise ValueError(f"the target {problem}")
        if problem := _soundness.feature_problem(x):
            raise ValueError(problem)

    def _score(self, x: Any, y: Any) -> float:
        score = float(self._difficulty(x, y))
        if not math.isfinite(score):
            raise ValueError(f"difficulty must return a finite number, not {score}")
        if self._unscaled and not 0 <= score <= 1:
            raise ValueError(f"with scale=None, difficulty must be from 0 to 1, not {score}")
        return score

    def _rescore(self) -> list[tuple[Event, float]]:
        rescored = []
        for event in self._ledger.next_turns(self._budget):
            try:
                rescored.append((event, self._score(event.x, event.y)))
            except Exception as error:
                # Once may be a hiccup. Twice, and the event would block the gate for good.
                if event is not self._unscorable:
                    self._unscorable = event
                    raise
                self._ledger.reject(event, f"error: {error}")
        self._unscorable = None
        return rescored

    def _close_window(self, rescored: list[tuple[Event, float]]) -> None:
        ledger, events = self._ledger, []
        for event, score in rescored:
            if event.index in ledger.held:
                event._score = score
                ledger.end_turn(event)
                events.append(event)
        ledger.windows += 1
        self._arrivals = 0
        verdict = self._rule.close_window(events)
        self._obey(verdict)
        ledger.settle_overdue(before=verdict.keep_from)

    def _hand_over(self) -> list[Event]:
        ledger = self._ledger
        if ledger.reports:
            self._report()
        if self._reserved:
            released = ledger.ready[self._reserved :]
            del ledger.ready[self._reserved :]
        else:
            released, ledger.ready = ledger.ready, []
        ledger.learned += len(released)
        return released

    def _report(self) -> None:
        """Call the callbacks, one at a time: what they cause themselves waits its turn."""
        if self._reserved is not None:
            return
        reports = self._ledger.reports
        allowed = _REPORTS_PER_REPORT * max(1, len(reports) - self._backlog)
        self._reserved, self._backlog = len(self._ledger.ready), 0
        try:
            while reports and allowed:
                allowed -= 1
                self._deliver(reports.popleft())
            self._backlog = len(reports)
        finally:
            self._reserved = None

    def _deliver(self, report: tuple[Event, str] | Change) -> None:
        if isinstance(report, tuple):
            _log.debug("event %d was not learned: %s", report[0].index, report[1])
            if self.on_drop:
                self.on_drop(*report)
        else:
            _log.info("%s after %d events", report, self._ledger.seen)
            if self.on_change:
                self.on_change(report, self.stats)


# Any other attribute is a callback, or a subclass's own.
_INTERNAL = frozenset(name for name in vars(Gate(max)) if name.startswith("_"))
