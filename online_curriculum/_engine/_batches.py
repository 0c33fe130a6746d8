"""Many rows at a time: read first, and then stepped key by key."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np
from river import base

from online_curriculum._engine import _tables
from online_curriculum._engine._answers import Outcome
from online_curriculum._engine._runner import Runner, read
from online_curriculum._engine._state import Key, Side
from online_curriculum._fast import FEWEST_ROWS, Block, Loop
from online_curriculum._reading import TOTALS, InputError, Observation, PlainLines, Row, Schema
from online_curriculum.gate import FeatureTable, Range
from online_curriculum.learners import core_of
from online_curriculum.teachers import Array

# Up to this share of odd rows is left to Python, which costs less than a block that can hold them.
_ODD_SHARE = 0.02
# The schema warns if the times start again. For that it must see so many rows ahead of the turn.
_BEFORE_A_TURN = 10

# By position: each side's quantity or probability of True for the rows that the loop took, and
# the outcome of each other row.
Steps = tuple[Array, dict[int, Outcome]]


@dataclasses.dataclass(slots=True)
class Batch:
    row: Callable[[int], Row]
    xs: FeatureTable | list[dict[str, Any]]
    ys: list[Any]
    keys: list[Key]
    times: list[float | None]
    # For each row that the schema has read itself: its event, or why it has none.
    read: dict[int, Observation | str] = dataclasses.field(default_factory=dict)
    # The number of its first row in the replay.
    first: int = 1
    # The rows that the runner must take itself, each with the target's limits once it has.
    watched: dict[int, Range] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, rows: Sequence[Row], events: Iterable[Observation | str]) -> Batch:
        blank: list[Any] = [None] * len(rows)
        batch = cls(rows.__getitem__, [{}] * len(rows), blank.copy(), blank.copy(), blank)
        batch.put(enumerate(events))
        return batch

    def put(self, events: Iterable[tuple[int, Observation | str]]) -> None:
        for i, event in events:
            self.read[i] = event
            event = Observation({}, None) if isinstance(event, str) else event
            self.ys[i], self.keys[i], self.times[i] = event.y, event.key, event.time
            if isinstance(self.xs, FeatureTable):
                self.xs.values[i] = np.nan
            else:
                self.xs[i] = event.x

    def event(self, i: int) -> Observation | str:
        if event := self.read.get(i):
            return event
        return Observation(self.xs[i], self.ys[i], time=self.times[i], key=self.keys[i])

    def share(self, positions: Array, runner: Runner) -> tuple[Sequence[Any], list[Any]]:
        """One key's features and targets. A row that the runner must see has no target."""
        xs, ys = self.xs, self.ys.copy()
        for i in self.watched:
            ys[i] = None
        if len(positions) < len(ys):
            own = positions.tolist()
            xs = xs[positions] if isinstance(xs, FeatureTable) else [xs[i] for i in own]
            ys = [ys[i] for i in own]
        # The rows of a table are all alike in this.
        if runner.may_be_labels(xs[:1] if isinstance(xs, FeatureTable) else xs):
            doubted = set(runner.may_be_labels(xs))
            ys = [None if i in doubted else y for i, y in enumerate(ys)]
        return xs, ys


def by_key(keys: list[Key]) -> dict[Key, Array]:
    """Each key's positions, in the order in which the keys first come."""
    if keys and keys.count(keys[0]) == len(keys):
        return {keys[0]: np.arange(len(keys))}
    groups: dict[Key, list[int]] = {key: [] for key in dict.fromkeys(keys)}
    for i, key in enumerate(keys):
        groups[key].append(i)
    return {key: np.array(positions) for key, positions in groups.items()}


def batches(part: PlainLines | Sequence[Row], schema: Schema) -> Iterator[Batch]:
    """One batch, unless a row shows the schema a new class, column or word for no value. That
    changes how rows are taken and written, so the rows ahead of it must be played first."""
    saved, outline = schema.to_state(), _outline(schema)
    batch = _of_lines(part, schema) if isinstance(part, PlainLines) else _of_rows(part, schema)
    if (count := len(batch.xs)) == 1 or _outline(schema) == outline:
        yield batch
        return
    schema.roll_back(saved)
    for half in (range(count // 2), range(count // 2, count)):
        yield from batches(list(map(batch.row, half)), schema)


def step_batch(runner: Runner, sides: Sequence[Side], batch: Batch) -> Steps:
    """The compiled loop takes the ordinary rows, and the runner all others."""
    answers, outcomes = np.zeros((len(sides), len(batch.ys))), {}
    for key, positions in by_key(batch.keys).items():
        learner = runner.admit(key, batch.row(positions.item(0)))
        handed: Iterable[int] = range(len(positions))
        own = np.zeros((len(sides), len(positions)))
        if learner and len(positions) >= FEWEST_ROWS:
            block = Block.of(*batch.share(positions, runner))
            handed = _side_by_side([side.learners[key] for side in sides], block, own)
        for i in map(positions.item, handed):
            outcomes[i] = runner.take(batch.row(i), batch.event(i))
            if learner and i in batch.watched:
                batch.watched[i] = runner.target_limits(key)
        answers[:, positions] = own
    return answers, outcomes


def _side_by_side(learners: list[Any], block: Block, answers: Array) -> Iterator[int]:
    """Yield the rows that the first side's loop leaves to the runner, and fill in `answers`.

    The runner steps every side, so ahead of each such row the other side catches up.
    """
    classifies, start = isinstance(learners[0], base.Classifier), 0
    loops = [Loop(core_of(learner), block) for learner in learners]
    found = [loop.probabilities if classifies else loop.answers for loop in loops]
    for stop in chain(loops[0].learn(), [len(block.xs)]):
        for learner, loop, own in zip(learners[1:], loops[1:], found[1:], strict=True):
            for i in loop.learn(start, stop):
                x = block.xs[i]
                own[i] = (
                    learner.predict_proba_one(x)[True] if classifies else learner.predict_one(x)
                )
                learner.learn_one(x, block.ys[i])
        if stop < len(block.xs):
            yield stop
        start = stop + 1
    answers[:] = found


def _outline(schema: Schema) -> object:
    columns = schema.columns, schema.inputs, schema.quantities
    return columns, schema.label(False), schema.label(True), [*schema.missing_words]


def _of_rows(rows: Sequence[Row], schema: Schema) -> Batch:
    return Batch.of(rows, map(read, repeat(schema), rows))


def _of_lines(plain: PlainLines, schema: Schema) -> Batch:
    options, count = schema.options, len(plain.lines)
    features, roles = schema.plain_places(plain.names) or ({}, {})
    wanted = {options.target, options.key, options.time} - {None}
    if roles.keys() != wanted or len(options.roles) > len(wanted):
        return _of_rows(list(map(plain.row, range(count))), schema)
    places, quantities = features | roles, set(schema.quantities)
    numbers = {name: place for name, place in places.items() if name in quantities}
    worded = {name: place for name, place in places.items() if name not in quantities}
    table, texts = _tables.cells(plain, list(numbers.values()), list(worded.values()))
    is_odd = np.isnan(table).any(axis=1)
    if any(word[0] in plain.text and word in plain.text for word in TOTALS):
        is_odd |= [line.startswith(tuple(TOTALS)) for line in plain.lines]
    cells: dict[str | None, list[Any]] = dict(zip(worded, texts, strict=True))
    for name in worded.keys() - {options.target, options.key}:
        cells[name] = _values(schema, name, cells[name], is_odd)
    times = cells.get(options.time) or [None] * count
    events = {i: read(schema, plain.row(i)) for i in _to_read(schema, cells, is_odd)}
    keys = _meanings(cells[options.key], events, "key", is_odd) if options.key else [None] * count
    if options.target in worded:
        ys = _meanings(cells[options.target], events, "y", is_odd)
    else:
        ys = table[:, -1].tolist()

    odd = np.flatnonzero(is_odd).tolist()
    xs: FeatureTable | list[dict[str, Any]]
    if features.keys() <= quantities and len(odd) <= _ODD_SHARE * count:
        xs = FeatureTable(list(features), np.ascontiguousarray(table[:, : len(features)]))
    else:
        cells.update(zip(numbers, table.T.tolist(), strict=True))
        rows = zip(*map(cells.__getitem__, features), strict=True)
        xs = list(map(dict, map(zip, repeat(features), rows)))
    batch = Batch(functools.cache(plain.row), xs, ys, keys, times)
    batch.put((i, events.get(i) or read(schema, plain.row(i))) for i in odd)
    return batch


def _values(schema: Schema, name: str, cells: list[str], is_odd: Any) -> list[Any]:
    """Each cell's time or category. The rows that have none are marked as odd."""
    known, is_time = dict.fromkeys(cells), name == schema.options.time
    for cell in known:
        try:
            known[cell] = schema.time(cell, name) if is_time else schema.plain_value(name, cell)
        except InputError:
            continue  # Reading its row gives the reason.
    if None in known.values():
        is_odd |= [known[cell] is None for cell in cells]
    return list(map(known.get, cells))


def _to_read(schema: Schema, cells: dict[str | None, list[Any]], is_odd: Array) -> list[int]:
    """The rows that the schema reads itself: the odd ones, and one of each class and each key."""
    options, usual = schema.options, np.flatnonzero(~is_odd).tolist()
    rows = set(np.flatnonzero(is_odd).tolist())
    for name in cells.keys() & {options.target, options.key}:
        rows.update(dict(zip(map(cells[name].__getitem__, usual), usual, strict=True)).values())
    if options.time:
        turns = np.flatnonzero(np.diff(np.array(cells[options.time], float)[usual]) < 0)
        for end in (1, *(turns[:1] + 2), len(usual)):
            rows.update(usual[max(0, end - 1 - _BEFORE_A_TURN) : end])
    return sorted(rows)


def _meanings(
    cells: list[str], events: dict[int, Observation | str], role: str, is_odd: Any
) -> list[Any]:
    """Each cell's class or key. The rows for which that cannot be told are marked as odd."""
    good = {i: one for i, one in events.items() if isinstance(one, Observation) and not is_odd[i]}
    known = {cells[i]: getattr(one, role) for i, one in good.items()}
    if not known.keys() >= set(cells):
        is_odd |= [cell not in known for cell in cells]
    return list(map(known.get, cells))
