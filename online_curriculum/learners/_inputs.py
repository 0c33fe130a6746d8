"""Checks that the model can learn an event, and makes an event's features fit to predict from."""

from __future__ import annotations

import reprlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from river import base
from river.time_series.base import Forecaster

from online_curriculum import _soundness
from online_curriculum._store import Part
from online_curriculum.gate import Event, GateCore, own
from online_curriculum.learners._checks import FeatureCheck, label_problem, weight_problem
from online_curriculum.learners._weights import Weights


class Inputs(Part):
    """Checks events, and gives them to a model. With several targets, `y` is a dictionary."""

    stored_as = "inputs"

    def __init__(self, model: Any, gate: GateCore, *, has_several_targets: bool) -> None:
        self._model, self._gate, self._has_several_targets = model, gate, has_several_targets
        self._classifies = isinstance(model, base.Classifier)
        self._forecasts = isinstance(model, Forecaster)
        self.weights, self.features = Weights(model), FeatureCheck()

    def teach(self, model: Any, event: Event) -> None:
        """Give one event to the model or to a copy of it, with the keywords that it can take."""
        if self._forecasts:
            model.learn_one(y=event.y, x=event.x)  # A pipeline takes `x` first.
        elif event.kwargs or event.weight != 1.0:
            model.learn_one(event.x, event.y, **self.weights.keywords(event))
        else:
            model.learn_one(event.x, event.y)

    def problem(self, event: Event) -> str | None:
        """Why the model cannot learn `event`. If it can, the event is now as the model takes it."""
        if self._forecasts and not isinstance(event.x, Mapping):
            return f"x must be a dictionary of features, not {type(event.x).__name__}"
        if type(event.y) is not float:
            event.y = self._plain_target(event.y)
        if problem := self.target_problem(event.y):
            return f"the target {problem}"
        if event.kwargs and (problem := weight_problem(event.kwargs)):
            return problem
        if _soundness.plainly_valid(event.x):
            self.features.example = own(event.x)
            return None
        return self.features.problem(self._model, event, self.teach)

    def target_problem(self, y: Any) -> str | None:
        """What is wrong with a target, in words that follow "the target"."""
        if self._classifies:
            return label_problem(self._model, y)
        if not self._has_several_targets:
            return _soundness.quantity_problem(y)
        if not (isinstance(y, Mapping) and y):
            return f"is {reprlib.repr(y)}, not a dictionary of numbers"
        problems = ((name, _soundness.quantity_problem(value)) for name, value in y.items())
        return next((f"{name!r} {problem}" for name, problem in problems if problem), None)

    def usable(self, x: Any, for_trial: bool = False) -> Any:
        """`x` for a prediction, with something harmless in place of each missing or wild value."""
        if not _soundness.plainly_valid(x):
            x = self.features.usable(self._model, x, self.teach, self._typical)
        return self._gate.sanitized(x, for_trial)

    def _typical(self, names: Collection[Any]) -> dict[Any, Any]:
        """A value for each of these features: its median if that is known, or else its last."""
        example, rule = self.features.example or {}, self._gate.adaptive
        medians = rule.typical(names) if rule else {}
        return {name: example.get(name, 0.0) for name in names} | medians

    def _plain_target(self, y: Any) -> Any:
        """A target in a type that River's models can reckon with."""
        if self._has_several_targets:
            is_mapping = isinstance(y, Mapping)
            return {name: _soundness.plain(y[name]) for name in y} if is_mapping else y
        is_class = self._classifies and not isinstance(y, np.ndarray)
        return y if is_class else _soundness.plain(y)
