"""The records that a gate hands out: its events, those that it gave up, and its counts."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from online_curriculum import _store
from online_curriculum._store import stored_in
from online_curriculum.gate._explanation import Explanation

GateState = Literal["warming_up", "open", "quarantine"]
Change = Literal["quarantine", "burst", "drift"]
Policy = Literal["release", "drop"]


@stored_in("online_curriculum")
@dataclasses.dataclass(slots=True, eq=False)
class Event:
    """An event on its way through a gate.

    Attributes that are not listed here are the gate's working notes, which any release may change.

    Attributes
    ----------
    x, y
        Its features and target.
    kwargs
        The keyword arguments that came with it, such as `w`.
    tag
        Whatever the source uses to recognise it, such as a line or an offset. No model sees it.
    index
        How many events the gate had seen before it.
    difficulty
        Its latest difficulty, in [0, 1].
    weight
        The pacing's weight, to be multiplied with the caller's `w`. Only `SelfPaced` lowers it.
    explanation
        Why it was held or dropped. It is None if it was admitted at once, or rejected.

    Examples
    --------
    >>> from online_curriculum import Gate
    >>> gate = Gate(lambda x, y: abs(y), warmup=0)
    >>> [event] = gate.offer({"size": 2.0}, 0.0, tag="line 7")
    >>> event.x, event.tag, event.index
    ({'size': 2.0}, 'line 7', 0)

    """

    x: Any
    y: Any
    kwargs: dict[str, Any] = dataclasses.field(default_factory=dict)
    tag: Any = None
    index: int = 0
    difficulty: float = 1.0
    weight: float = 1.0
    explanation: Explanation | None = dataclasses.field(default=None, init=False, repr=False)
    score: float = dataclasses.field(default=0.0, init=False, repr=False)
    # During the warm-up, a regressor's own answer.
    prediction: float | None = dataclasses.field(default=None, init=False, repr=False)
    # The reason to give if it is dropped as overdue.
    suspicion: str = dataclasses.field(default="overdue", init=False, repr=False)
    held_since: int = dataclasses.field(default=0, init=False, repr=False)
    # The wild cells of a wide row, as they came. In `x`, typical values stand in for them.
    replaced: dict[Any, Any] | None = dataclasses.field(default=None, init=False, repr=False)

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        """It says no format, so that the gate or learner around it is the one to refuse a newer."""
        return None, {key: getattr(self, key) for key in _store.KEYS["event"]}

    def __setstate__(self, stored: tuple[None, dict[str, Any]]) -> None:
        state = _store.upgraded("event", stored[1])
        for key in _store.KEYS["event"]:
            setattr(self, key, state[key])


class Unlearned(NamedTuple):
    """A dropped or rejected event, with the `kind` of reason, such as "target" or "invalid"."""

    event: Event
    kind: str
    # What was wrong with a rejected event, whose kind is "invalid", "late" or "error".
    problem: str | None = None

    @property
    def status(self) -> Literal["dropped", "rejected"]:
        return "dropped" if self.problem is None else "rejected"

    @property
    def reason(self) -> str:
        return self.kind if self.problem is None else f"{self.kind}: {self.problem}"


Report = Unlearned | Change


@stored_in("online_curriculum")
@dataclasses.dataclass(frozen=True, kw_only=True)
class Stats:
    """A snapshot of a gate. Always, `seen == learned + held + dropped + rejected`.

    Attributes
    ----------
    seen
        Events taken in.
    learned
        Events released to be learned.
    held
        Events that wait for a verdict.
    dropped
        Events judged to be faults, or pushed out by a limit.
    rejected
        Events that could not be judged or learned, such as those with a NaN.
    competence
        The highest difficulty now within reach, in [0, 1].
    state
        "warming_up", "open" or "quarantine".
    windows
        Windows closed so far.

    Examples
    --------
    >>> from online_curriculum import Gate
    >>> gate = Gate(lambda x, y: abs(y))
    >>> _ = gate.offer({}, 1.0)
    >>> gate.stats.seen, gate.stats.held, gate.stats.state
    (1, 1, 'warming_up')

    """

    seen: int
    learned: int
    held: int
    dropped: int
    rejected: int
    competence: float
    state: GateState
    windows: int


OnDrop = Callable[[Event, str], object]
OnChange = Callable[[Change, Stats], object]


def own(x: Any) -> Any:
    """A shallow copy of the features, which stays as it is when the caller reuses its mapping."""
    return x.copy() if isinstance(x, dict) else dict(x) if isinstance(x, Mapping) else x
