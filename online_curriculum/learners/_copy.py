"""The *trial copy* of the model, which learns what the gate holds and predicts while it is better.

Learning cannot be undone, so the real model waits until the first events can be compared, or until
a run has lasted. Without a copy to answer meanwhile, every real change would cost that wait.
"""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from collections.abc import Callable
from typing import Any, Self

from river import base

from online_curriculum._soundness import number
from online_curriculum._store import Part
from online_curriculum.gate import Event, Trial, copy_of

# What is left of an advantage after one more event. A short memory gives the answers back to the
# real model soon after a burst.
_FADE_ADVANTAGE = 0.7
# Junk can look predictable for a few events, so that is judged over many.
_FADE_SKILL = 0.97
# On junk, no model's error is under 0.7 times that of repeating the last target.
_SKILL = 0.5


@dataclasses.dataclass
class ModelCopy(Part):
    """A trial copy, and its record against the real model. If it `answers`, it predicts."""

    stored_as = "model copy"

    model: Any
    # Whether the real model may be untrained, in which case there is no contest.
    is_unrivalled: bool
    answers: bool = False
    # Faded sums: the real model's loss less the copy's, and how far the copy beats repeating.
    advantage: float = 0.0
    skill: float = 0.0
    last_target: float | None = None

    @classmethod
    def of(cls, model: Any, is_warming_up: bool) -> Self | None:
        try:
            return cls(copy_of(model), is_unrivalled=is_warming_up)
        except Exception as error:  # Copying runs the code of the model's own classes.
            warnings.warn(f"{model} cannot be copied ({error}), so it sits runs out", stacklevel=2)
            return None

    def race(
        self,
        trial: Trial,
        compare: Callable[[Any, Event], tuple[Any, float, float]],
        teach: Callable[[Any, Event], None],
    ) -> None:
        """Test the copy on each event of a trial and teach it, then decide whether it `answers`.
        `compare` gives the real model's answer and loss, and the copy's loss."""
        for event in trial.events:
            # If the model cannot learn this event, that is reported when the real one tries.
            with contextlib.suppress(Exception):
                self._score(event, *compare(self.model, event))
                teach(self.model, event)
        is_better = self.advantage > 0 and (self.skill > 0 or not trial.is_erratic)
        self.answers = self.is_unrivalled or is_better

    def _score(self, event: Event, real_answer: Any, real_loss: float, loss: float) -> None:
        classifies = isinstance(self.model, base.Classifier)
        self.is_unrivalled &= len(set(real_answer.values())) <= 1 if classifies else not real_answer
        self.advantage = _FADE_ADVANTAGE * self.advantage + real_loss - loss
        if not classifies:
            target, last = number(event.y), self.last_target
            step = 0.0 if target is None or last is None else abs(target - last)
            self.skill, self.last_target = _FADE_SKILL * self.skill + _SKILL * step - loss, target
