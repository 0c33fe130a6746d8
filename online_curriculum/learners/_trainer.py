"""Teaches the model what the gate releases, and a trial copy what the gate still holds."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from online_curriculum import teachers
from online_curriculum._scoring import Scorer, plain_error
from online_curriculum._store import Part
from online_curriculum.gate import Event, GateCore, Trial
from online_curriculum.learners._copy import ModelCopy
from online_curriculum.learners._inputs import Inputs
from online_curriculum.learners._several_targets import SeveralTargets

# The events that the model has had so far, each with the exception that it raised, if any. The
# caller owns it, so that it outlasts an interrupt.
Taught = dict[Event, Exception | None]


class Trainer(Part):
    """Teaches a regressor or a classifier. `SeriesTrainer` does the same for a forecaster."""

    stored_as = "trainer"

    def __init__(
        self, model: Any, gate: GateCore, inputs: Inputs, targets: SeveralTargets | None
    ) -> None:
        self._model, self._gate, self._teach_one = model, gate, inputs.teach
        self._scorer, self._targets = Scorer(model), targets
        self.copy: ModelCopy | None = None

    @property
    def follows_held_events(self) -> bool:
        """Whether the answers come from something that has taken the held events into account."""
        return bool(self.copy and self.copy.answers)

    def offer(self, event: Event, take: Callable[[Event], None]) -> None:
        """Have `take` put a new event into the gate."""
        take(event)

    def teach(self, released: list[Event], taught: Taught, restarts: bool) -> None:
        """Teach the model, and note each event in `taught`. If it `restarts`, so does annealing."""
        if restarts:
            teachers.restart_annealing(self._model)
        for event in released:
            try:
                self._teach_one(self._model, event)
                taught[event] = None
            except Exception as error:
                taught[event] = error

    def teach_copy(self, event: Event) -> None:
        """Give the trial copy an event that has gone past the gate."""
        if self.copy:
            with contextlib.suppress(Exception):  # The real model's error is the one reported.
                self._teach_one(self.copy.model, event)

    def follow(self, trial: Trial | None) -> None:
        """Keep the trial copy in step with the rule's trial."""
        is_warming_up = self._gate.is_warming_up
        if trial is None or not (is_warming_up or self._gate.follows_runs):
            self.copy = None
            return
        if trial.is_new:
            self.copy = ModelCopy.of(self._model, is_warming_up)
        if self.copy:
            self.copy.race(trial, self._compare, self._teach_one)

    def gain(self, events: Sequence[Event], copy: Callable[[Any], Any]) -> float:
        """By how much these held events would lower the model's error on the latest ones."""
        check, model = self._gate.release_check, self._model
        error = self._targets.error if self._targets else plain_error
        return check.gain_on_recent(model, copy(model), events, self._teach_one, error)

    def _compare(self, copy: Any, event: Event) -> tuple[Any, float, float]:
        """The real model's answer to an event, its loss, and the copy's loss."""
        if targets := self._targets:
            x = self._gate.sanitized(event.x)
            losses = targets.error(self._model, x, event.y), targets.error(copy, x, event.y)
            return self._model.predict_one(x), *losses
        of_copy = Scorer(copy)(event.x, event.y)
        answer = self._scorer.answer(self._gate.sanitized(event.x))
        return answer, self._scorer.loss(answer, event.y), of_copy
