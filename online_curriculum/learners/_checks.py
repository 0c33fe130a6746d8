"""Whether a model can take an event's label, weight and features."""

from __future__ import annotations

import contextlib
import dataclasses
import numbers
import reprlib
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from river import linear_model

from online_curriculum import _river, _soundness
from online_curriculum._scoring import Scorer
from online_curriculum._store import Part
from online_curriculum.gate import Event, copy_of

# What has been tried is a cache, so forgetting it costs only time.
_MAX_TRIED = 10_000

_Kind = tuple[Hashable, type]
_Teach = Callable[[Any, Event], None]


def label_problem(model: Any, y: Any) -> str | None:
    if y is True or y is False:
        return None
    if y is None or not isinstance(y, Hashable):
        return f"is {y!r}, not a class"
    if y in (0, 1, -1):
        return None
    # River would take any text, "0" too, for the positive class, and -9999 for a huge weight.
    if isinstance(_river.final_step(model), linear_model.LogisticRegression):
        return f"is {y!r}, but the model needs True or False"
    return _soundness.number_problem(y)


def weight_problem(kwargs: Mapping[str, Any]) -> str | None:
    w = kwargs.get("w", 1.0)
    if isinstance(w, numbers.Real) and 0 <= float(w) <= _soundness.LARGEST:
        return None
    return f"w must be a finite number of at least 0, not {w!r}"


class FeatureCheck(Part):
    """Finds the feature that would break a model.

    Text and `None` suit some models and make others raise halfway through an update. So the first
    time that a feature has such a type, the event is tried on an untrained clone, whose cost does
    not grow with the stream. Only if that fails is the model itself copied, to have the last word.
    """

    stored_as = "feature check"

    def __init__(self) -> None:
        # An earlier event's features, which show the clone which of them are numbers.
        self.example: dict[Any, Any] | None = None
        self.accepted: dict[_Kind, None] = {}
        self.refused: dict[tuple[_Kind, ...], str] = {}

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
            if not isinstance(value, numbers.Real) and (name, type(value)) not in self.accepted
        )
        if untried and (
            refusal := self.refused.get(untried) or self._refusal(model, event, teach, untried)
        ):
            features = " or ".join(f"{name!r} = {reprlib.repr(x[name])}" for name, _ in untried)
            return f"the model cannot use feature {features} ({refusal})"
        self.example = dict(x)
        return None

    def _refusal(
        self, model: Any, event: Event, teach: _Teach, kinds: tuple[_Kind, ...]
    ) -> str | None:
        if len(self.accepted) + len(self.refused) > _MAX_TRIED:
            self.accepted.clear()
            self.refused.clear()
        try:
            if not self._suits_a_clone(model, event, teach):
                _try(copy_of(model), event, event.x, teach)
        except ValueError as error:  # It is this value that fails, and the next may do.
            return str(error) or type(error).__name__
        except (TypeError, AttributeError) as error:
            self.refused[kinds] = str(error) or type(error).__name__
            return self.refused[kinds]
        self.accepted.update(dict.fromkeys(kinds))
        return None

    def _suits_a_clone(self, model: Any, event: Event, teach: _Teach) -> bool:
        with contextlib.suppress(Exception):
            clone = model.clone()
            for x in filter(None, (self.example, event.x)):
                _try(clone, event, x, teach)
            Scorer(model).answer(event.x)
            return True
        return False


def _try(model: Any, event: Event, x: Any, teach: _Teach) -> None:
    teach(model, dataclasses.replace(event, x=dict(x)))
    model.predict_one(dict(x))
