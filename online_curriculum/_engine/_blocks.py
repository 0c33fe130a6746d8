"""Steps a batch key by key: the compiled loop takes ordinary rows, and the runner all others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from river import base

from online_curriculum import _fast
from online_curriculum._engine._answers import Extras
from online_curriculum._engine._batches import Batch, by_key
from online_curriculum._engine._results import Results
from online_curriculum._engine._runner import Runner
from online_curriculum._engine._steps import wall_times
from online_curriculum._fast import FEWEST_ROWS, Block, Details, Loop
from online_curriculum.gate import FeatureTable
from online_curriculum.learners import Learner, core_of
from online_curriculum.teachers import Array


def obstacle(learner: Learner, extras: Extras, sides: int = 1) -> str | None:
    """Why the loop would never take a row for this learner, if it would not."""
    core = core_of(learner)
    if extras.verdicts and not core.gate.adaptive:
        return "--verdicts needs the gate's adaptive pacing there"
    if core.forecasts and sides > 1:
        return "--compare takes a forecast one row at a time"
    return _fast.obstacle(core.short_cut)


def step_batch(runner: Runner, batch: Batch) -> Results:
    """Predict and learn a batch, with the same result as if the runner took its rows in order.

    The runner must be one that `takes_batches`.
    """
    count, outcomes = len(batch.ys), {}
    answers, details = np.zeros((runner.side_count, count)), runner.blank_details(count)
    clocks = wall_times(batch.times, batch.utc_offsets) if runner.goes_by_time else None
    for key, positions in by_key(batch.keys).items():
        learners = runner.admit(key, batch.row(positions.item(0)))
        handed: Iterable[int] = range(len(positions))
        own_answers, own_details = answers[:, positions], details.of_rows(positions)
        if learners and len(positions) >= FEWEST_ROWS:
            block = _block_of(runner, batch, positions)
            block.clocks = None if clocks is None else clocks[:, positions]
            handed = _side_by_side(learners, block, own_answers, own_details)
        for i in map(positions.item, handed):
            outcomes[i] = runner.take(batch.row(i), batch.event(i))
        answers[:, positions] = own_answers
        details.put(positions, own_details)
    return Results.of_batch(batch, runner.classifies, answers, details, outcomes)


def _block_of(runner: Runner, batch: Batch, positions: Array) -> Block:
    """One key's rows. One that the runner may refuse is given no target, so the loop leaves it."""
    xs, ys = batch.xs, batch.ys
    if len(positions) < len(ys):
        own = positions.tolist()
        xs = xs[positions] if isinstance(xs, FeatureTable) else [xs[i] for i in own]
        ys = [ys[i] for i in own]
    # The rows of a table are all alike in this.
    if runner.may_be_labels(xs[:1] if isinstance(xs, FeatureTable) else xs):
        doubted = set(runner.may_be_labels(xs))
        ys = [None if i in doubted else y for i, y in enumerate(ys)]
    return Block.of(xs, ys)


def _side_by_side(
    learners: list[Any], block: Block, answers: Array, details: Details
) -> Iterator[int]:
    """Yield the rows that the first side's loop leaves to the runner, and fill in the others.

    The runner steps every side, so ahead of each such row the other side catches up.
    """
    classifies, start = isinstance(learners[0], base.Classifier), 0
    loops = [Loop(core_of(learners[0]).short_cut, block, details)]
    loops += [Loop(core_of(learner).short_cut, block) for learner in learners[1:]]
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
