"""Steps a batch key by key: the compiled loop takes ordinary rows, and the runner all others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from online_curriculum import _fast
from online_curriculum._engine._answers import Extras
from online_curriculum._engine._batches import Batch, by_key
from online_curriculum._engine._results import Results
from online_curriculum._engine._runner import Runner
from online_curriculum._engine._steps import add_times
from online_curriculum._fast import FEWEST_ROWS, Block, Loop
from online_curriculum._reading import Observation
from online_curriculum.gate import FeatureTable
from online_curriculum.learners import Learner, core_of
from online_curriculum.teachers import Array


def obstacle(learner: Learner, extras: Extras) -> str | None:
    """Why the loop would never take a row for this learner, if it would not."""
    core = core_of(learner)
    if extras.verdicts and not core.gate.adaptive:
        return "the compiled loop gives --verdicts only under the adaptive pacing"
    return _fast.obstacle(core.short_cut)


def step_batch(runner: Runner, batch: Batch) -> Results:
    """Predict and learn a batch, with the same result as if the runner took its rows in order.

    The runner must be one that `takes_batches`.
    """
    count, outcomes = len(batch.ys), {}
    answers, details = (
        np.zeros((runner.engine.side_count, count)),
        runner.engine.blank_details(count),
    )
    for key, positions in by_key(batch.keys).items():
        learners = runner.admit(key, batch.row(positions.item(0)))
        handed: Iterable[int] = range(len(positions))
        own_answers, own_details = answers[:, positions], details.of_rows(positions)
        if learners and len(positions) >= FEWEST_ROWS:
            block = _block_of(runner, batch, positions)
            first, *others = (core_of(learner).short_cut for learner in learners)
            loops = [Loop(first, block, own_details), *(Loop(other, block) for other in others)]
            handed = _side_by_side(runner, loops, batch, positions, own_answers)
        for i in map(positions.item, handed):
            outcomes[i] = runner.take(batch.row(i), batch.event(i))
        answers[:, positions] = own_answers
        details.put(positions, own_details)
    return Results.of_batch(batch, runner.engine.classifies, answers, details, outcomes)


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
    block = Block.of(xs, ys)
    if runner.engine.goes_by_time:
        events = map(batch.event, positions.tolist())
        add_times(block, [Observation({}, None) if isinstance(e, str) else e for e in events])
    return block


def _side_by_side(
    runner: Runner, loops: list[Loop], batch: Batch, positions: Array, answers: Array
) -> Iterator[int]:
    """Yield the rows that the first side's loop leaves to the runner, and fill in `answers`.

    The runner steps every side, so ahead of each such row the other side catches up.
    """
    start, count = 0, len(positions)
    found = [loop.probabilities if runner.engine.classifies else loop.answers for loop in loops]
    for stop in chain(loops[0].learn(), [count]):
        for side in range(1, len(loops)):
            for i in loops[side].learn(start, stop):
                event = batch.event(positions.item(i))
                assert isinstance(event, Observation)
                found[side][i] = runner.engine.play_side(side, event)
        if stop < count:
            yield stop
        start = stop + 1
    answers[:] = found
