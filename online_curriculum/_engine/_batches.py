"""Many rows at a time: read first, and then stepped key by key."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from river import base

from online_curriculum._engine import _tables
from online_curriculum._engine._answers import Outcome
from online_curriculum._engine._runner import Runner, read
from online_curriculum._engine._state import Key
from online_curriculum._fast import FEWEST_ROWS, Block, Loop
from online_curriculum._reading import TOTALS, Observation, PlainLines, Row, Schema
from online_curriculum.gate import FeatureTable
from online_curriculum.learners import core_of
from online_curriculum.teachers import Array

# Up to this share of odd rows is left to Python, which costs less than a block that can hold them.
_ODD_SHARE = 0.02

# By position: the quantity or the probability of True for each row that the loop took, and the
# outcome of each other row.
Steps = tuple[Array, dict[int, Outcome]]


@dataclasses.dataclass(slots=True)
class Batch:
    row: Callable[[int], Row]
    xs: FeatureTable | list[dict[str, Any]]
    ys: list[Any]
    keys: list[Key]
    # For each row that the schema has read itself: its event, or why it has none.
    read: dict[int, Observation | str] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, rows: Sequence[Row], events: Iterable[Observation | str]) -> Batch:
        count = len(rows)
        batch = cls(rows.__getitem__, [{}] * count, [None] * count, [None] * count)
        batch.put(enumerate(events))
        return batch

    def put(self, events: Iterable[tuple[int, Observation | str]]) -> None:
        for i, event in events:
            self.read[i] = event
            event = Observation({}, None) if isinstance(event, str) else event
            self.ys[i], self.keys[i] = event.y, event.key
            if isinstance(self.xs, FeatureTable):
                self.xs.values[i] = np.nan
            else:
                self.xs[i] = event.x

    def event(self, i: int) -> Observation | str:
        return self.read.get(i) or Observation(self.xs[i], self.ys[i], key=self.keys[i])

    def share(self, positions: Array, runner: Runner) -> tuple[Sequence[Any], list[Any]]:
        """One key's features and targets. A row that the runner must see has no target."""
        xs, ys = self.xs, self.ys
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


def step_batch(runner: Runner, batch: Batch) -> Steps:
    """The compiled loop takes the ordinary rows, and the runner all others."""
    predictions, outcomes = np.zeros(len(batch.ys)), {}
    for key, positions in by_key(batch.keys).items():
        learner = runner.admit(key, batch.row(positions.item(0)))
        handed: Iterable[int] = range(len(positions))
        answers = np.zeros(len(positions))
        if learner and len(positions) >= FEWEST_ROWS:
            loop = Loop(core_of(learner), Block.of(*batch.share(positions, runner)))
            classifies = isinstance(learner, base.Classifier)
            handed, answers = loop.learn(), loop.probabilities if classifies else loop.answers
        for i in map(positions.item, handed):
            outcomes[i] = runner.take(batch.row(i), batch.event(i))
        predictions[positions] = answers
    return predictions, outcomes


def _outline(schema: Schema) -> object:
    columns = schema.columns, schema.inputs, schema.quantities
    return columns, schema.label(False), schema.label(True), [*schema.missing_words]


def _of_rows(rows: Sequence[Row], schema: Schema) -> Batch:
    return Batch.of(rows, map(read, repeat(schema), rows))


def _of_lines(plain: PlainLines, schema: Schema) -> Batch:
    options, count = schema.options, len(plain.lines)
    features, roles = schema.plain_places(plain.names) or ({}, {})
    wanted = {options.target, options.key} - {None}
    if roles.keys() != wanted or len(options.roles) > len(wanted):
        return _of_rows(list(map(plain.row, range(count))), schema)
    # The schema is asked once what each class or key means, and for a row of totals.
    worded = {"key": roles[options.key]} if options.key else {}
    numbers = list(features.values())
    if schema.task == "regression":
        numbers.append(roles[options.target])
    else:
        worded["y"] = roles[options.target]
    table, texts = _tables.cells(plain, numbers, list(worded.values()))
    is_odd = np.isnan(table).any(axis=1)
    if any(word[0] in plain.text and word in plain.text for word in TOTALS):
        is_odd |= [line.startswith(tuple(TOTALS)) for line in plain.lines]
    columns = {"y": table[:, -1].tolist(), "key": [None] * count}
    for role, cells in zip(worded, texts, strict=True):
        columns[role] = _meanings(plain, schema, role, cells, is_odd)
    xs = FeatureTable(list(features), np.ascontiguousarray(table[:, : len(features)]))
    odd = np.flatnonzero(is_odd).tolist()
    batch = Batch(
        functools.cache(plain.row),
        xs if len(odd) <= _ODD_SHARE * count else list(xs),
        *columns.values(),
    )
    batch.put((i, read(schema, plain.row(i))) for i in odd)
    return batch


def _meanings(
    plain: PlainLines, schema: Schema, role: str, cells: list[str], is_odd: Any
) -> list[Any]:
    """Each cell's class or key. The rows for which that cannot be told are marked as odd."""
    usual = np.flatnonzero(~is_odd).tolist()
    examples = dict(zip(map(cells.__getitem__, usual), usual, strict=True))
    events = {cell: read(schema, plain.row(i)) for cell, i in examples.items()}
    known = {
        cell: getattr(one, role) for cell, one in events.items() if isinstance(one, Observation)
    }
    if len(known) < len(events):
        is_odd |= [cell not in known for cell in cells]
    return list(map(known.get, cells))
