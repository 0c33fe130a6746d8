"""Gives intervals for a regressor that has stopped learning, as one served from a checkpoint has.

Its recorded errors are those of a model which kept up with the stream. Without learning it falls
behind as the stream wanders, so it is tested as it now stands on events from the past, which lie as
far from it as future ones will.
"""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from online_curriculum.learners._core import LearnerCore
from online_curriculum.learners._errors import Margins
from online_curriculum.models import BlendRegressor, blend_of

# Fewer events than this show too little to go by.
_ENOUGH = 20


class FrozenRegressor:
    """Widens a learner's intervals. This changes it, so it must then not learn or be saved."""

    def __init__(self, core: LearnerCore) -> None:
        self._core = core
        latest, self._older = core.gate.adaptive.admitted() if core.gate.adaptive else ([], [])
        blend = blend_of(core.model)
        if blend and isinstance(core.model, BlendRegressor) and len(latest) >= _ENOUGH:
            blend.freeze(latest, self._older)
        if len(self._older) < _ENOUGH:
            self._older += latest
        self._margin: float | None = None

    def interval(self, prediction: Any) -> Margins:
        """The learner's own interval, widened to hold as many of those past events as it should."""
        core = self._core
        if self._margin is None:
            self._margin = self._past_margin()
        low, high = core.intervals.around(prediction)
        low, high = min(low, prediction - self._margin), max(high, prediction + self._margin)
        return core.answers.within_range(low), core.answers.within_range(high)

    def _past_margin(self) -> float:
        sizes = []
        for x, y in self._older:
            with contextlib.suppress(Exception):  # A model may need a date, which is not kept.
                sizes.append(abs(y - self._core.answers.predict(x, {})))
        if len(sizes) < _ENOUGH:
            return 0.0
        share = self._core.intervals.level * (len(sizes) + 1) / len(sizes)
        return float(np.quantile(sizes, min(share, 1.0)))
