"""Whether a model can take an event's features."""

from __future__ import annotations

import copy
import dataclasses
import numbers
import reprlib
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from online_curriculum import _soundness
from online_curriculum.gate import Event

# Verdicts are a cache, so forgetting them costs only time.
_MAX_VERDICTS = 10_000

_Kind = tuple[Hashable, type]
_Teach = Callable[[Any, Event], None]


class FeatureCheck:
    """Finds the feature that would break a model.

    Text and `None` suit some models and make others raise halfway through an update. So the first
    time that a feature has such a type, the event is tried on a copy of the model.
    """

    def __init__(self) -> None:
        self._accepted: dict[_Kind, None] = {}
        self._refused: dict[tuple[_Kind, ...], str] = {}

    def problem(self, model: Any, event: Event, teach: _Teach) -> str | None:
        x = event.x
        if isinstance(x, str):  # River's text pipelines take a bare document.
            return None
        if not isinstance(x, Mapping):
            return f"x must be a dictionary of features, not {reprlib.repr(x)}"
        if problem := _soundness.feature_problem(x):
            return problem
        untried = tuple(
            (name, type(value))
            for name, value in x.items()
            if not isinstance(value, numbers.Real) and (name, type(value)) not in self._accepted
        )
        if not untried:
            return None
        if refusal := self._refused.get(untried) or self._try(model, event, teach, untried):
            features = " or ".join(f"{name!r} = {reprlib.repr(x[name])}" for name, _ in untried)
            return f"the model cannot use feature {features} ({refusal})"
        return None

    def _try(self, model: Any, event: Event, teach: _Teach, kinds: tuple[_Kind, ...]) -> str | None:
        if len(self._accepted) + len(self._refused) > _MAX_VERDICTS:
            self._accepted.clear()
            self._refused.clear()
        trial = copy.deepcopy(model)
        try:
            teach(trial, dataclasses.replace(event, x=dict(event.x)))
            trial.predict_one(dict(event.x))
        except ValueError as error:  # It is this value that fails, and the next may do.
            return str(error) or type(error).__name__
        except (TypeError, AttributeError) as error:
            self._refused[kinds] = str(error) or type(error).__name__
            return self._refused[kinds]
        self._accepted.update(dict.fromkeys(kinds))
        return None
