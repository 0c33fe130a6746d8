"""Whether the block path fits, and whether it pays."""

from __future__ import annotations

import functools
import importlib.util

from online_curriculum._fast import _model
from online_curriculum.learners import CurriculumClassifier, CurriculumRegressor
from online_curriculum.learners._learner import Learner, tutor_of

# Python takes about as long over so many rows as numba and pyarrow take to start.
WORTH_ROWS = 40_000
# Fewer rows at a time would not pay for their block.
FEWEST_ROWS = 16
# The rows that `is_chosen` has been asked about in this process.
_rows_so_far = 0


@functools.cache
def missing_extra() -> str | None:
    if all(map(importlib.util.find_spec, ("numba", "pyarrow"))):
        return None
    return 'the extra "online-curriculum[fast]" is not installed'


def obstacle(learner: Learner) -> str | None:
    """Why the loop would never take a row for this learner, if it would not."""
    if type(learner) not in (CurriculumClassifier, CurriculumRegressor):
        return "the learner is a subclass"
    if not tutor_of(learner).gate.adaptive or learner.difficulty is not None:
        return "it needs the gate, with its adaptive pacing and its own score"
    return _model.problem(learner.model)


def is_chosen(learner: Learner, rows: int) -> bool:
    """For rows that come in batches. A process starts up once, so its batches add up."""
    global _rows_so_far
    if rows < FEWEST_ROWS or obstacle(learner) or missing_extra():
        return False
    _rows_so_far += rows
    return _rows_so_far >= WORTH_ROWS
