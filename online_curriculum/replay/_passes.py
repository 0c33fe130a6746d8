"""A fixed curriculum over several passes: each pass is one window.

What this changes in a gate is never saved, so a checkpoint's learner suits a live stream.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from online_curriculum.learners._learner import tutor_of
from online_curriculum.learners._tutor import Tutor
from online_curriculum.pacing import Pacing
from online_curriculum.replay._settings import Settings
from online_curriculum.replay._state import State


class Passes:
    def __init__(self, settings: Settings, state: State) -> None:
        self._state, self._count = state, settings.passes
        self._are_windows = settings.passes > 1 and settings.recipe.window is None

    @property
    def is_last(self) -> bool:
        return self._state.passes_done + 1 == self._count

    def begin(self) -> None:
        for tutor in self._tutors():
            self.begin_for(tutor)

    def begin_for(self, tutor: Tutor) -> None:
        if self._paces(tutor):
            tutor.gate.window = math.inf
            # A full buffer would otherwise release every hard event a little late, which is no
            # curriculum. Nothing is lost, since the next pass brings the row again.
            own = tutor.learner.when_full or "release"
            tutor.gate.ledger.when_full = own if self.is_last else "drop"

    def end(self, tutor: Tutor) -> None:
        if self._paces(tutor):
            tutor.close_window()
        else:
            tutor.flush()

    def finish(self) -> None:
        for tutor in self._tutors():
            tutor.gate.window = tutor.learner.window or math.inf

    def _paces(self, tutor: Tutor) -> bool:
        return self._are_windows and isinstance(tutor.learner.pacing, Pacing)

    def _tutors(self) -> Iterator[Tutor]:
        return map(tutor_of, self._state.lanes[0].learners.values())
