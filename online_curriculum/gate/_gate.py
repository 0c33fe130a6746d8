"""The public `Gate`, which checks its arguments and leaves the work to a `GateCore`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from river.time_series.base import Forecaster

from online_curriculum import _store
from online_curriculum._store import stored_in
from online_curriculum.difficulty import Loss
from online_curriculum.gate._core import GateCore
from online_curriculum.gate._records import Event, OnChange, OnDrop, Policy, Stats
from online_curriculum.gate._settings import Range, checked_settings
from online_curriculum.pacing import Adaptive, Pacing


@stored_in("online_curriculum")
class Gate:
    """Holds events that look like faults, and releases those that turn out to be real.

    The gate does no I/O, reads no clock and knows no model. Learn the events that a call returns
    before the next call, so that later scores see them.

    Parameters
    ----------
    difficulty
        Takes `(x, y)` and returns a finite score, higher for a harder event: usually
        `difficulty.Loss(model)`.
    pacing
        When to release an event. The default, `pacing.Adaptive()`, holds only suspected faults. A
        fixed pacing holds whatever is too difficult, by a schedule. It may also be given in the
        words of `--pacing`, such as "competence:initial=0.3".
    scale
        How a fixed pacing maps scores to [0, 1]. By "surprise", an ordinary error of the model is 0
        and the scale spreads over the larger ones; a score other than `Loss` is then ranked. By
        "rank" among recent scores, competence 0.3 admits about 30%. There is also "minmax", and
        `None` for scores that are in [0, 1] already. `Adaptive` has no use for it.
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
    valid_target, valid_features
        The possible values, as `(low, high)` and `{name: (low, high)}`, with None for an open end.
        An event with a value outside is dropped at once. A value inside is never suspect.
    check_releases
        As for the learners, where it is on by default. A bare gate makes no check unless you ask,
        since it does not teach the model. It then tries a release on the model in its `Loss`.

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
        pacing: Pacing | Adaptive | str | None = None,
        *,
        scale: Literal["surprise", "rank", "minmax"] | None = "surprise",
        window: int | None = 100,
        capacity: int = 1000,
        max_hold: int | None = None,
        when_full: Policy | None = None,
        when_overdue: Policy | None = None,
        warmup: int | None = None,
        budget: int = 1000,
        on_drop: OnDrop | None = None,
        on_change: OnChange | None = None,
        valid_target: Range | None = None,
        valid_features: Mapping[Any, Range] | None = None,
        check_releases: bool = False,
    ) -> None:
        if check_releases and not (
            isinstance(difficulty, Loss) and not isinstance(difficulty.model, Forecaster)
        ):
            raise ValueError(
                "check_releases needs difficulty.Loss(model), for a regressor or classifier"
            )
        self._core = GateCore(checked_settings(locals()))
        self.on_drop = on_drop
        self.on_change = on_change

    @property
    def stats(self) -> Stats:
        """A snapshot of the counts, the competence and the state."""
        return self._core.stats()

    @property
    def held(self) -> tuple[Event, ...]:
        """The events that wait for a verdict, oldest first. Each has an `explanation`."""
        return tuple(self._core.ledger.waiting.values())

    @property
    def on_drop(self) -> OnDrop | None:
        return self._core.callbacks.on_drop

    @on_drop.setter
    def on_drop(self, callback: OnDrop | None) -> None:
        self._core.callbacks.on_drop = callback

    @property
    def on_change(self) -> OnChange | None:
        return self._core.callbacks.on_change

    @on_change.setter
    def on_change(self, callback: OnChange | None) -> None:
        self._core.callbacks.on_change = callback

    def offer(self, x: Any, y: Any, *, tag: Any = None, **kwargs: Any) -> list[Event]:
        """Take one event, and return those to learn now. `tag` and `kwargs` stay with the event.

        If the score fails, the event is not taken. Nor is one with a NaN, infinite or overflowing
        value, under `Adaptive` or `Loss`: that raises a `ValueError`.
        """
        core = self._core
        core.check(x, y)
        core.offer(Event(x, y, kwargs, tag))
        return core.hand_over()

    def close_window(self) -> list[Event]:
        """Close the window now, however few events it has, and return the events to learn."""
        self._core.close_window()
        return self._core.hand_over()

    def flush(self) -> list[Event]:
        """Settle every held event, and return those to learn. The gate stays usable.

        A fixed pacing releases them all, easiest first. `Adaptive` releases those that are now
        within reach, and treats the others as overdue. An open run is not reported as a burst,
        since nobody knows yet what it is.
        """
        self._core.flush()
        return self._core.hand_over()

    def release(self, indices: Iterable[int] | None = None) -> list[Event]:
        """Release the held events with these indices, or all, and return the events to learn.

        Releasing most of a run says that the change is real, so the gate goes on from its level.
        An index that is not held raises a `ValueError`, and nothing changes.
        """
        self._core.overrule(self._core.ledger.chosen(indices), None)
        return self._core.hand_over()

    def drop(self, indices: Iterable[int] | None = None) -> None:
        """Drop the held events with these indices, or all, with the reason "manual"."""
        self._core.overrule(self._core.ledger.chosen(indices), "manual")
        self._core.callbacks.report()

    def __getstate__(self) -> dict[str, Any]:
        of_subclass = {name: value for name, value in vars(self).items() if name != "_core"}
        return self._core.to_state() | {"attributes": of_subclass}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_core" not in state:  # Or else a subclass has stored its attributes as they are.
            state = _store.upgraded("gate", state)
            state = state["attributes"] | {"_core": GateCore.from_state(state)}
        vars(self).update(state)


def core_of(gate: Gate) -> GateCore:
    """The core behind a gate, for the rest of this package."""
    return gate._core  # noqa: SLF001  # This module's own.
