"""`--id`: a row's features come first and its label later, or the other way round."""

from __future__ import annotations

import dataclasses
import heapq
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from online_curriculum._engine._delay import Delay
from online_curriculum._reading import Observation, Record, Schema, is_missing
from online_curriculum._store import Part

# Each waiting row is kept in memory and in every checkpoint, and so is each joined id.
MAX_UNJOINED = 100_000


def is_an_id(feature: str) -> bool:
    return feature in ("id", "Id", "ID")


def is_only_a_label(schema: Schema, row: Record, event: Observation) -> bool:
    """Features that are there but blank do not show that, unless the log has such rows."""
    if event.y is None or not all(map(is_an_id, event.x)) or not schema.has_features:
        return False
    roles = {name for _, name in schema.roles}
    absent = {name for name in schema.inputs if name not in roles and not is_an_id(name)}
    return bool(absent) and (schema.has_label_rows or absent.isdisjoint(row.names))


# A row's key, if it has one, and its id.
Name = tuple[str | None, str]


class Half(NamedTuple):
    """A row that has features or a label, and waits for the other."""

    moment: float
    number: int
    event: Observation
    tag: Any
    predictions: tuple[Any, ...]


@dataclasses.dataclass
class Unjoined(Part):
    """The whole state."""

    stored_as = "unjoined"

    halves: dict[Name, Half] = dataclasses.field(default_factory=dict)
    # The ids that have had their label, in two generations, of which the older is forgotten first.
    joined: tuple[dict[Name, None], dict[Name, None]] = dataclasses.field(
        default_factory=lambda: ({}, {})
    )
    rows: int = 0
    now: float = 0.0

    def to_state(self) -> dict[str, Any]:
        halves = {
            name: (half.moment, half.number, _fields(half.event), half.tag, half.predictions)
            for name, half in self.halves.items()
        }
        return super().to_state() | {"halves": halves}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        for name, (moment, number, event, *rest) in state["halves"].items():
            self.halves[name] = Half(moment, number, Observation(*event), *rest)


class Join:
    """It goes by the rows' times. Without any, it counts rows, or the source moves `now` on."""

    def __init__(self, state: Unjoined, timeout: Delay) -> None:
        self._state, self._timeout = state, timeout
        self._queue: list[tuple[float, int, Name]] = []
        # For a label without a key: the names under which each id may be waiting, oldest first.
        self._names: dict[str, list[Name]] = {}
        self._renew_queue()

    def arrive(self, event: Observation, tag: Any, *, has_times: bool) -> Half:
        state = self._state
        state.rows += 1
        if event.time is not None:
            if not state.now:
                self._timeout.check_unit(event.time, "--label-timeout")
                state.halves = {n: h._replace(moment=event.time) for n, h in state.halves.items()}
                self._renew_queue()
            state.now = event.time
        elif not (has_times or self._timeout.is_duration):
            state.now = state.rows
        return Half(state.now, state.rows, event, tag, ())

    def wait(self, half: Half) -> None:
        state, name = self._state, _name(half.event)
        for generation in state.joined:  # The id is being used again.
            generation.pop(name, None)
            generation.pop((None, name[1]), None)
        state.halves[name] = half
        self._names.setdefault(name[1], []).append(name)
        heapq.heappush(self._queue, (half.moment, half.number, name))
        if len(self._queue) > 2 * len(state.halves) + MAX_UNJOINED // 100:
            self._renew_queue()

    def waiting(self, event: Observation) -> Half | None:
        """The other half of `event`, or a row like it. A label need not have the key."""
        halves, (key, name) = self._state.halves, _name(event)
        names = [(key, name), (None, name)] if key else reversed(self._names.get(name, ()))
        return next((halves[name] for name in names if name in halves), None)

    def is_joined(self, event: Observation) -> bool:
        return any(_name(event) in generation for generation in self._state.joined)

    def close(self, *events: Observation) -> None:
        """These rows have had their label."""
        state = self._state
        if len(state.joined[1]) >= 2 * MAX_UNJOINED:
            state.joined = state.joined[1], {}
        for name in map(_name, events):
            state.halves.pop(name, None)
            state.joined[1][name] = state.joined[1][None, name[1]] = None

    def expired(self, *, is_over: bool = False) -> Iterator[tuple[Half, str]]:
        """Give up the rows that have waited too long, or all of them, each with the reason."""
        state, queue = self._state, self._queue
        while queue:
            moment, number, name = queue[0]
            if (half := state.halves.get(name)) and half.number == number:
                if state.now - moment > self._timeout.lag:
                    when = "within --label-timeout"
                elif len(state.halves) > MAX_UNJOINED:
                    when = f"before {MAX_UNJOINED:,} later rows were waiting"
                elif is_over:
                    when = "before the end of the log"
                else:
                    return
                del state.halves[name]
                yield half, f"no {'label' if half.event.y is None else 'features'} came {when}"
            heapq.heappop(queue)

    def _renew_queue(self) -> None:
        halves, self._names = self._state.halves, {}
        self._queue = sorted((half.moment, half.number, name) for name, half in halves.items())
        for name in sorted(halves, key=lambda name: halves[name].number):
            self._names.setdefault(name[1], []).append(name)


def _name(event: Observation) -> Name:
    return event.key, event.id or ""


def merged(features: Half, label: Half) -> tuple[Observation, Any]:
    """The whole event, and a tag with the cells of both rows, so that it can be replayed."""
    truth = features.event.truth if label.event.truth is None else label.event.truth
    (file, line, *ours), (_, _, *theirs) = features.tag, label.tag
    cells = dict(zip(*ours, strict=True))
    cells |= {n: cell for n, cell in zip(*theirs, strict=True) if is_missing(cells.get(n))}
    event = dataclasses.replace(features.event, y=label.event.y, truth=truth)
    return event, (file, line, tuple(cells), list(cells.values()))


def _fields(event: Observation) -> tuple[Any, ...]:
    return event.x, event.y, event.truth, event.time, event.key, event.id
