"""Defines a rule, which only judges events, and what it tells the gate, which moves them."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import operator
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from online_curriculum.gate._explanation import Explanation
from online_curriculum.gate._records import Change, Event, GateState

# The column of a finding that is about the target, whose name a rule does not know.
TARGET = object()
# The column, value, low and high of an `Explanation`.
Finding = tuple[Hashable, Any, float | None, float | None]


@dataclasses.dataclass(slots=True)
class Trial:
    """What a copy of the model should learn while the real one is kept from it."""

    events: list[Event]
    # Whether to start again from a new copy.
    is_new: bool
    # Whether the targets jump about as junk does.
    is_erratic: bool = False


class Window(NamedTuple):
    """A window of a fixed pacing that has just closed."""

    number: int
    competence: float
    # Its events, those of them that were admitted at once, and all that are held after its close.
    arrived: int
    admitted: int
    held: int = 0


@dataclasses.dataclass(slots=True)
class Decision:
    """The events that a rule wants released or dropped, and the changes that it reports.

    A new event that it does not name is held. One that has already left the gate is ignored.
    """

    release: list[Event]
    # Each is dropped with its `suspicion` as the reason.
    drop: list[Event] = dataclasses.field(default_factory=list)
    changes: Sequence[Change] = ()
    # When a window closes: the events from this index on are not overdue.
    keep_from: int | None = None
    window: Window | None = None
    # When an event arrives: what the trial copy should learn, or None if no copy is needed.
    trial: Trial | None = None
    # What the adaptive rule made of the new event.
    surprise: float = 1.0
    doubt: bool = False


class Assessment(NamedTuple):
    """What the gate makes of an event. Only a suspect has an explanation."""

    surprise: float
    is_suspect: bool
    explanation: Explanation | None


class OrdinaryBounds(NamedTuple):
    """The bounds inside which the rule is sure to admit the next events, without being asked.

    A loop may learn up to `events` such events in a row, and tell the gate afterwards.
    """

    events: float
    bands: Mapping[Hashable, tuple[float, float, float]]
    lowest_target: float
    highest_target: float
    highest_score: float
    # At most `spare_misses` of them may be misses, which score `miss_score` or more.
    spare_misses: float
    miss_score: float


class FeatureTable(Sequence[dict[Any, Any]]):
    """A table of measurements. A row's dictionary is made only when it is asked for, since that
    takes longer than the compiled loop takes to learn the row."""

    def __init__(self, names: Sequence[Any], values: np.ndarray[Any, Any]) -> None:
        self.names, self.values = names, values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is int:
            return dict(zip(self.names, self.values[index].tolist(), strict=True))
        return FeatureTable(self.names, self.values[index])

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        # Filling copies column by column takes half as long as building each row's own.
        xs = list(map(dict.copy, itertools.repeat(dict.fromkeys(self.names), len(self))))
        for name, column in zip(self.names, self.values.T.tolist(), strict=True):
            collections.deque(map(operator.setitem, xs, itertools.repeat(name), column), maxlen=0)
        return iter(xs)


class Rule(Protocol):
    """Judges events, which come with a fresh `score`. It may write on them, but moves none."""

    @property
    def state(self) -> GateState: ...

    @property
    def competence(self) -> float: ...

    def judge(self, event: Event) -> Decision:
        """Decide on a new event, and on any held ones that it clears or shows to be faults."""

    def close_window(self, rescored: list[Event]) -> Decision:
        """Decide, as a window closes, on the held events that have just been scored again."""

    def flush(self, held: list[Event]) -> Decision:
        """Decide on all held events, as the stream ends. Those not released count as overdue."""

    def assess(self, event: Event) -> tuple[float, bool]:
        """A new event's surprise, and whether it is suspect. This changes only the event."""

    def finding(self, event: Event, prediction: Any) -> Finding:
        """Why an event is suspect, by the limits as they are now and the model's prediction."""

    def overrule(self, events: list[Event], held: Iterable[Event], *, is_release: bool) -> Decision:
        """Take note that the user releases or drops `events`, and return the changes to report."""

    def tune(self, settings: Mapping[str, Any]) -> None:
        """Go on under these settings of the gate, whose pacing is of this rule's kind."""

    def to_state(self) -> dict[str, Any]: ...

    def restore(self, state: Mapping[str, Any]) -> None: ...
