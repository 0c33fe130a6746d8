"""Keeps the score of a learner with several targets in step with those targets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from online_curriculum.difficulty import FarthestTarget
from online_curriculum.gate import Event, Explanation, GateCore


class SeveralTargets:
    """Keeps each target's scale in `FarthestTarget` up to date, if that is the gate's score."""

    def __init__(self, gate: GateCore) -> None:
        self._gate = gate

    @property
    def _score(self) -> FarthestTarget | None:
        score = self._gate.settings["difficulty"]
        return score if isinstance(score, FarthestTarget) else None

    def start_with(self, event: Event) -> None:
        """In the warm-up, set each target's scale by the events so far, and score them again."""
        if score := self._score:
            held = self._gate.ledger.waiting.values()
            score.start([other.y for other in (*held, event)])
            for other in held:
                other.score = score(other.x, other.y)

    def update(self, released: Iterable[Event]) -> None:
        """Let each target's scale follow the events that are learned."""
        if score := self._score:
            for event in released:
                score.update(event.y)

    def name_targets(self, suspects: Iterable[Event]) -> None:
        """Where an explanation speaks of the score, name the target that is farthest out."""
        for suspect in suspects:
            found, score = suspect.explanation, self._score
            if score and found and found.column == "score" and found.high:
                farthest = score.farthest(suspect.y, found.prediction, found.high)
                suspect.explanation = Explanation(*farthest)

    def error(self, model: Any, x: Any, y: Any) -> float:
        """The sum of a model's errors, each in its own target's spread."""
        answer, spreads = model.predict_one(x), self._score.spreads if self._score else {}
        return float(sum(abs(y[name] - answer.get(name, 0)) / spreads.get(name, 1) for name in y))
