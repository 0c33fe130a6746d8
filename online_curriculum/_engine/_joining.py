"""`--id`: the rows that wait for their other half, and the ids that are settled."""

from __future__ import annotations

import dataclasses
import heapq
import itertools
import zlib
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any, NamedTuple

from online_curriculum._engine._clock import Clock
from online_curriculum._reading import Observation, Record, Schema, is_missing
from online_curriculum._store import Part

# Each waiting row is kept in memory and in every checkpoint, and so is each settled id.
MAX_UNJOINED = 1_000_000
_REMEMBERED_IDS = 100_000

# A row's key, if it has one, and its id.
Name = tuple[str | None, str]


class Half(NamedTuple):
    """Features that wait for their label, or the reverse. It has waited since `moment`."""

    moment: float
    event: Observation
    tag: Any
    # What was predicted, as fields of an `Outcome`. A label's own row has nothing.
    answer: dict[str, Any]


class Settled(NamedTuple):
    """What is remembered of an id that has been learned, to recognise late and repeated rows."""

    moment: float
    # Of its features, to tell a row that is sent again from a new one with the same id.
    checksum: int | None
    has_default: bool


@dataclasses.dataclass
class Join(Part):
    """The rows that wait under `--id`, and the ids that were learned lately."""

    stored_as = "join"

    # Both are in order of arrival.
    halves: OrderedDict[Name, Half] = field(default_factory=OrderedDict)
    settled: OrderedDict[Name, Any] = field(default_factory=OrderedDict)
    # Rows whose label never came, labels that came too late, and those that came in time.
    expired: int = 0
    late: int = 0
    labelled: int = 0
    # Rows that were given up early, to make room.
    pushed_out: int = 0
    # The first two different labels.
    labels: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        # For a label without a key: the keys under which each id is waiting, oldest first.
        self._keys: dict[str, list[str | None]] = {}
        # A heap of the waiting rows by their moments. Those that have left are passed over.
        self._queue: list[tuple[float, int, Name]] = []
        self._numbers: dict[Name, int] = {}
        self._count = itertools.count()

    def to_state(self) -> dict[str, Any]:
        halves = [
            (moment, (e.x, e.y, e.truth, e.time, e.key, e.id, e.utc_offset), tag, answer)
            for moment, e, tag, answer in self.halves.values()
        ]
        return super().to_state() | {"halves": halves}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore({**state, "halves": OrderedDict()})
        for moment, event, tag, answer in state["halves"]:
            self.wait(Half(moment, Observation(*event), tag, answer))

    def wait(self, half: Half) -> None:
        """Let a row wait. If one with the same key and id is waiting, it takes that one's place."""
        if not (earlier := self.halves.get(name := _name(half.event))):
            self._keys.setdefault(name[1], []).append(name[0])
            self._numbers[name] = next(self._count)
        self.halves[name] = half
        if not (earlier and earlier.moment == half.moment):
            heapq.heappush(self._queue, (half.moment, self._numbers[name], name))
        if len(self._queue) > 2 * len(self.halves):
            self._queue = sorted(filter(self._is_waiting, self._queue))

    def earliest(self) -> Half | None:
        """The row that has waited longest by the clock."""
        while self._queue and not self._is_waiting(self._queue[0]):
            heapq.heappop(self._queue)
        return self.halves[self._queue[0][2]] if self._queue else None

    def _is_waiting(self, entry: tuple[float, int, Name]) -> bool:
        moment, number, name = entry
        return self._numbers.get(name) == number and self.halves[name].moment == moment

    def remove(self, half: Half) -> None:
        if self.halves.pop(name := _name(half.event), None):
            del self._numbers[name]
            self._keys[name[1]].remove(name[0])
            if not self._keys[name[1]]:
                del self._keys[name[1]]

    def restamp(self, before: float, far: float, clock: Clock) -> None:
        """The clock has leapt from the time `before`. The latest rows, which were far from that,
        came after the leap, and so wait from their own times."""
        assert clock.time is not None
        for half in reversed(self.halves.values()):
            time = clock.time if half.event.time is None else half.event.time
            if abs(time - before) <= far:
                break
            self.wait(half._replace(moment=clock.now + time - clock.time))

    def waiting(self, event: Observation) -> Half | None:
        """The other half of `event`, or a row like it. A label need not have the key."""
        key, name = _name(event)
        keys = (key, None) if key else reversed(self._keys.get(name, ()))
        return next(filter(None, (self.halves.get((key, name)) for key in keys)), None)

    def settle(self, event: Observation, now: float, *, has_default: bool = False) -> None:
        key, name = _name(event)
        entry = now, checksum(event), has_default
        for either in dict.fromkeys([(key, name), (None, name)]):
            self.settled.pop(either, None)
            self.settled[either] = entry
        while len(self.settled) > 2 * _REMEMBERED_IDS:
            self.settled.popitem(last=False)

    def settlement(self, event: Observation) -> Settled | None:
        return Settled(*entry) if (entry := self.settled.get(_name(event))) else None

    def relabel(self, read: Callable[[Any], Any]) -> None:
        """Turn the labels that are waiting into those of another task."""
        self.labels = []
        for half in self.halves.values():
            half.event.y = None if half.event.y is None else read(half.event.y)

    def count_label(self, y: Any) -> None:
        self.labelled += 1
        if len(self.labels) < 2 and y not in self.labels:
            self.labels.append(y)


def checksum(event: Observation) -> int:
    """A checksum of the features, less the zeros that new categories add and a forecast's time."""
    cells = [item for item in event.x.items() if item[1] and isinstance(item[1], str | int | float)]
    return zlib.crc32(ascii(sorted(cells)).encode())


def merged(features: Half, label: Half) -> Half:
    """The whole event, with the cells of both rows in its tag, so that it can be replayed."""
    truth = features.event.truth if label.event.truth is None else label.event.truth
    (file, line, *ours), (_, _, *theirs) = features.tag, label.tag
    cells = dict(zip(*ours, strict=True))
    cells |= {n: cell for n, cell in zip(*theirs, strict=True) if is_missing(cells.get(n))}
    event = dataclasses.replace(features.event, y=label.event.y, truth=truth)
    return features._replace(event=event, tag=(file, line, tuple(cells), list(cells.values())))


def is_an_id(feature: str) -> bool:
    return feature in ("id", "Id", "ID")


def is_only_a_label(schema: Schema, row: Record, event: Observation) -> bool:
    """Whether a row has a target but no features. Blank ones count only in a log of such rows."""
    if event.y is None or not all(map(is_an_id, event.x)) or not schema.has_features:
        return False
    roles = {name for _, name in schema.roles}
    absent = {name for name in schema.inputs if name not in roles and not is_an_id(name)}
    return bool(absent) and (schema.has_label_rows or absent.isdisjoint(row.names))


def _name(event: Observation) -> Name:
    return event.key, event.id or ""
