"""Checks whether a model can take an event's label, weight and features."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import io
import numbers
import pickle
import re
import reprlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

import numpy as np
from river import linear_model

from online_curriculum import _river, _soundness
from online_curriculum._scoring import Scorer
from online_curriculum._store import Part
from online_curriculum.gate import Event, copy_of, reads
from online_curriculum.models import BlendClassifier

# What has been tried is a cache, so forgetting it costs only time.
_MAX_TRIED = 10_000
# A gap, for a model that wants NaN. Not being a plain float, it is no quantity to the gate.
_NAN = np.float64("nan")
# A NaN of either sign in a pickle, as Python writes it and as an array or compiled code does.
_NAN_BYTES = re.compile(rb"G[\x7f\xff]\xf8\0{6}|\0{6}\xf8[\x7f\xff]")

_Kind = tuple[Hashable, type]
_Teach = Callable[[Any, Event], None]


def label_problem(model: Any, y: Any) -> str | None:
    """What is wrong with a classifier's label, in words that follow "the target", or None."""
    if y is True or y is False:
        return None
    if not isinstance(y, Hashable) or _soundness.is_missing(y):
        return f"is {y!r}, not a class"
    if y in (0, 1):
        return None
    last = _river.final_step(model)
    # River would take any text, "0" too, for the positive class, and -9999 for a huge weight.
    is_misread = isinstance(last, linear_model.LogisticRegression) and y != -1
    if is_misread or (isinstance(last, BlendClassifier) and not last.multiclass):
        return f"is {y!r}, but the model needs True or False"
    return _soundness.number_problem(y)


def weight_problem(kwargs: Mapping[str, Any]) -> str | None:
    w = kwargs.get("w", 1.0)
    if isinstance(w, numbers.Real) and 0 <= float(w) <= _soundness.LARGEST:
        return None
    return f"w must be a finite number of at least 0, not {w!r}"


class FeatureCheck(Part):
    """Finds the feature that would break a model, and how to tell the model of a missing one.

    Text, `None` and NaN suit some models, and make others raise halfway through an update or stay
    NaN for good. So the first time that a feature has such a type, the event is tried on an
    untrained clone, whose cost does not grow with the stream. Only if that fails is the model
    itself copied, to have the last word.
    """

    stored_as = "feature check"

    def __init__(self) -> None:
        # An earlier event's features, which show the clone which of them are numbers.
        self.example: dict[Any, Any] | None = None
        self.accepted: dict[_Kind, None] = {}
        self.refused: dict[tuple[Any, ...], str] = {}

    def problem(self, model: Any, event: Event, teach: _Teach) -> str | None:
        """Why the model cannot take the event's features, or None. In that case each missing value
        in `event.x` is now None or NaN, whichever the model takes."""
        x = event.x
        if isinstance(x, str):  # River's text pipelines take a bare document.
            return None
        if not isinstance(x, Mapping):
            return f"x must be a dictionary of features, not {reprlib.repr(x)}"
        gaps = {name: value for name, value in x.items() if _soundness.is_missing(value)}
        present = {name: value for name, value in x.items() if name not in gaps} if gaps else x
        is_read = reads(model)
        if problem := _soundness.feature_problem({n: v for n, v in present.items() if is_read(n)}):
            return problem
        problems = []
        for spelled in self._spellings(x, gaps):
            if not (problem := self._refusal(model, event, spelled, teach)):
                event.x, self.example = spelled, dict(spelled)
                return None
            problems.append(problem)
        return _soundness.feature_problem(gaps) or problems[0]

    def usable(self, model: Any, x: Any, teach: _Teach, typical: Callable[[Any], Any]) -> Any:
        """`x` for a prediction. A missing or overflowing value is a gap, if the model takes one.
        Or else it is left out, and if the model must have the feature, it gets a typical value."""
        if not isinstance(x, Mapping):
            return x
        gaps = {name: value for name, value in x.items() if _is_unusable(value)}
        if not gaps:
            return x
        # There is no target yet, and True is a number as well as a class.
        for spelled in self._spellings(x, gaps):
            if not self._refusal(model, Event(x, True), spelled, teach, is_made_up=True):
                return spelled
        without = {name: value for name, value in x.items() if name not in gaps}
        try:
            Scorer(model).answer(without)
        except KeyError:
            return {**x, **typical(gaps)}
        return without

    def _spellings(self, x: Mapping[Any, Any], gaps: dict[Any, Any]) -> Iterator[Any]:
        """`x` with each gap as None and then as NaN, unless one has already suited the feature."""
        if not gaps:
            yield x
            return
        known = {n: gap for gap in (_NAN, None) for n in gaps if (n, type(gap)) in self.accepted}
        for gap in (None, _NAN):
            yield {**x, **dict.fromkeys(gaps, gap), **known}

    def _refusal(
        self, model: Any, event: Event, x: Any, teach: _Teach, is_made_up: bool = False
    ) -> str | None:
        """Why the model fails on `x`, or None. Only types that are new to a feature are tried."""
        kinds = tuple(
            (name, type(value))
            for name, value in x.items()
            if type(value) is not float
            and (name, type(value)) not in self.accepted
            and (value is _NAN or not isinstance(value, numbers.Real))
        )
        if not kinds:
            return None
        if len(self.accepted) + len(self.refused) > _MAX_TRIED:
            self.accepted.clear()
            self.refused.clear()
        # A made-up event may fail for what it lacks, and an imputer for having seen no value yet.
        key = *kinds, is_made_up, all(name in (self.example or ()) for name, _ in kinds)
        if not (refusal := self.refused.get(key)):
            try:
                if not self._suits_a_clone(model, event, x, teach):
                    _try(copy_of(model), event, x, teach)
                self.accepted.update(dict.fromkeys(kinds))
                return None
            except Exception as error:
                refusal = str(error) or type(error).__name__
                # Any other error may be this value's alone, and the next may do.
                if is_made_up or isinstance(error, TypeError | AttributeError | FloatingPointError):
                    self.refused[key] = refusal
        names = " or ".join(f"{name!r} = {reprlib.repr(x[name])}" for name, _ in kinds)
        return f"the model cannot use feature {names} ({refusal})"

    def _suits_a_clone(self, model: Any, event: Event, x: Any, teach: _Teach) -> bool:
        with contextlib.suppress(Exception):
            clone = copy_of(model.clone())  # A clone of `StatImputer` shares its statistics.
            for features in filter(None, (self.example, x)):
                _try(clone, event, features, teach)
            Scorer(model).answer(x)
            return True
        return False


def _is_unusable(value: Any) -> bool:
    if type(value) is str:
        return False
    return _soundness.is_missing(value) or bool(_soundness.number_problem(value))


def _try(model: Any, event: Event, x: Any, teach: _Teach) -> None:
    """Teach a throwaway model the event with features `x`. Raises if it fails or keeps a NaN."""
    has_nan = any(value is _NAN for value in x.values())
    before = _count_nans(model) if has_nan else 0
    with np.errstate(all="ignore"):
        teach(model, dataclasses.replace(event, x=dict(x)))
        answer = Scorer(model).answer(dict(x))
    if has_nan and _count_nans((model, answer)) > before:
        raise FloatingPointError("it would keep the NaN")


class _StatePickler(pickle.Pickler):
    def persistent_id(self, part: Any) -> str | None:
        """Functions hold no state, and a lambda cannot be pickled."""
        return "function" if inspect.isroutine(part) or inspect.isclass(part) else None


def _count_nans(model: Any) -> int:
    """The NaNs in a model's pickle, which shows a spoiled scaler even if no prediction does."""
    _StatePickler(file := io.BytesIO()).dump(model)
    return len(_NAN_BYTES.findall(file.getvalue()))
