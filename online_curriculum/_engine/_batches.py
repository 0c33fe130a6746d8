"""Many rows at a time: read first, and then stepped key by key."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from river import base

from online_curriculum._engine._answers import Outcome
from online_curriculum._engine._runner import Runner
from online_curriculum._engine._state import Key, Side
from online_curriculum._fast import FEWEST_ROWS, Block, Loop
from online_curriculum._reading import Observation, Row
from online_curriculum.gate import FeatureTable, Range
from online_curriculum.learners import core_of
from online_curriculum.teachers import Array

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
