"""A fixed curriculum over several passes: each pass is one window."""

from __future__ import annotations

import math

from online_curriculum.learners._learner import Learner
from online_curriculum.pacing import Pacing


def follows_passes(learner: Learner) -> bool:
    return isinstance(learner.pacing, Pacing)


def begin_pass(learner: Learner, *, is_last: bool) -> None:
    gate = learner._gate
    gate._window = math.inf
    # A full buffer would otherwise release every hard event a little late, which is no curriculum.
    # Nothing is lost, since the next pass brings the row again.
    gate._ledger.when_full = (learner.when_full or "release") if is_last else "drop"


def restore(learner: Learner) -> None:
    """Go back to the learner's own settings, which suit a live stream."""
    begin_pass(learner, is_last=True)
    learner._gate._window = learner.window or math.inf
