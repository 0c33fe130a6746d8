"""The workings of a learner whose `y` is a dictionary. Its score must follow the targets."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import Any

from online_curriculum import _soundness
from online_curriculum.difficulty import FarthestTarget
from online_curriculum.gate import Event, Explanation, own
from online_curriculum.learners._core import LearnerCore, Taught
from online_curriculum.learners._gated_model import Foreseen


class MultiTargetCore(LearnerCore):
    _default_score = staticmethod(FarthestTarget)

    def target_problem(self, y: Any) -> str | None:
        if not (isinstance(y, Mapping) and y):
            return f"is {reprlib.repr(y)}, not a dictionary of numbers"
        problems = ((name, _soundness.quantity_problem(value)) for name, value in y.items())
        return next((f"{name!r} {problem}" for name, problem in problems if problem), None)

    def _plain_target(self, y: Any) -> Any:
        return {n: _soundness.plain(v) for n, v in y.items()} if isinstance(y, Mapping) else y

    @classmethod
    def _checked(cls, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        if given["valid_target"] is not None:
            raise ValueError("valid_target is for a single target; leave it out")
        return super()._checked(given)

    def _read_settings(self) -> None:
        super()._read_settings()
        self._loss, self._is_watched = None, False
        score = self.gate.settings["difficulty"]
        self._score = score if isinstance(score, FarthestTarget) else None

    def _take(self, event: Event, foreseen: Foreseen | None) -> None:
        event.y, score = own(event.y), self._score
        is_warming_up = self.gate.rule.state == "warming_up"
        if score and is_warming_up and not self.problem(event):
            # The first events have only each other to be compared with.
            score.start([other.y for other in (*self.gate.held, event)])
            for other in self.gate.held:
                other.score = score(other.x, other.y)
        super()._take(event, None)
        for suspect in self.gate.held if is_warming_up else [event]:
            found = suspect.explanation
            if score and found and found.column == "score" and found.high:
                farthest = score.farthest(suspect.y, found.prediction, found.high)
                suspect.explanation = Explanation(*farthest)

    def _teach(self, released: list[Event], taught: Taught, restarts: bool) -> None:
        if self._score:
            for event in released:
                self._score.update(event.y)
        super()._teach(released, taught, restarts)

    def _compare(self, copy: Any, event: Event) -> tuple[Any, float, float]:
        x = self.gate.sanitized(event.x)
        real, of_copy = (self._plain_error(model, x, event.y) for model in (self.model, copy))
        return self.model.predict_one(x), real, of_copy

    def _plain_error(self, model: Any, x: Any, y: Any) -> float:
        """Each target's error counts in its own spread."""
        answer, spreads = model.predict_one(x), self._score.spreads if self._score else {}
        return float(sum(abs(y[name] - answer.get(name, 0)) / spreads.get(name, 1) for name in y))
