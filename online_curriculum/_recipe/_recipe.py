"""The choice of model, teacher, pacing and gate."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import operator
import warnings
from collections.abc import Collection
from typing import Any

from river import base, optim

from online_curriculum import _arguments, _river
from online_curriculum._options import MODEL, as_flag
from online_curriculum._reading import Options, Schema
from online_curriculum._recipe import _models, _names, _valid
from online_curriculum._recipe._describing import described
from online_curriculum.learners import CurriculumClassifier, CurriculumRegressor
from online_curriculum.learners._learner import Learner
from online_curriculum.pacing import Competence

_LIMITS = ("window", "capacity", "max_hold")
_GATE_CHOICES = ("pacing", *_LIMITS, "restart_annealing", "valid")
# Features are never their own target, so this scores 0. Unlike ours, it has a public name to store.
_NO_DIFFICULTY = operator.is_


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """The first three take a name or the object itself. None is a default."""

    model: Any = MODEL(
        "linear",
        f"{', '.join(_models.MODELS)}, or your own as module:factory (default: linear)",
        metavar="NAME",
        saved=lambda self: described(self.model if self.is_built_in else self.own_model()),
    )
    teacher: Any = MODEL(
        None,
        f"{', '.join(_names.TEACHERS)}; parameters as in momentum:lr=0.001,inertia=0.8",
        metavar="NAME",
        saved=lambda self: described(self.teacher),
    )
    pacing: Any = MODEL(
        None,
        f"{', '.join(_names.PACINGS)}; parameters as in adaptive:wait=500, which sits out bursts "
        "of up to 500 events (default: adaptive)",
        metavar="NAME",
        saved=lambda self: described(self.pacing),
        may_change=True,
    )
    gate: bool = MODEL(True, "learn every valid event")
    window: int | None = MODEL(
        None, "events in a window (default: 100)", type=int, metavar="N", may_change=True
    )
    capacity: int | None = MODEL(
        None, "events that can be held (default: 1000)", type=int, metavar="N", may_change=True
    )
    max_hold: int | None = MODEL(
        None, "windows for which an event can be held", type=int, metavar="N", may_change=True
    )
    restart_annealing: bool = MODEL(
        False, "restart the teacher's rate after drift", may_change=True
    )
    valid: Any = MODEL(
        (),
        "the possible values of a column, as in temp=-40..60 or price=0..; a row with any other is "
        "dropped, and these are never suspect; can be repeated",
        metavar="COLUMN=LOW..HIGH",
        saved=lambda self: _valid.parse(self.valid) or None,
        may_change=True,
    )

    def __post_init__(self) -> None:
        if isinstance(self.model, str) and not self.is_built_in and ":" not in self.model:
            raise ValueError(
                f"there is no model {self.model!r}; choose from {', '.join(_models.MODELS)}, "
                "or give your own as module:factory"
            )
        if self.teacher is not None and not (self.is_built_in and self.model in _models.TAUGHT):
            raise ValueError(
                "--teacher is for the models linear and softmax; leave it out, or give the "
                "teacher to a model of your own"
            )
        for name in _LIMITS:
            if getattr(self, name) is not None:
                _arguments.count(as_flag(name), getattr(self, name))
        self._teacher()
        _valid.parse(self.valid)
        if (given := self._gate_arguments()) and not self.gate:
            flags = ", ".join(map(as_flag, given))
            warnings.warn(f"with --no-gate there is no gate to take {flags}", stacklevel=2)

    def reading(self, options: Options) -> Options:
        """`options`, with the task of the user's own model if it names none."""
        if self.is_built_in or options.task:
            return options
        classifies = isinstance(self.own_model(), base.Classifier)
        return dataclasses.replace(options, task="classification" if classifies else "regression")

    def learner(self, schema: Schema) -> Learner:
        """A new learner that rejects invalid events. Without a gate, it only checks and counts."""
        if self.is_built_in:
            model = _models.built_in(self.model, self._teacher(), schema)
        else:
            model = self.own_model()
        if isinstance(model, Learner):
            _check_task(model.model, schema.task)
            if self.gate:
                return self._adopt(model)
            model = model.model
        _check_task(model, schema.task)
        kind = CurriculumRegressor if schema.task == "regression" else CurriculumClassifier
        if self.gate:
            return kind(
                model, **self.gate_settings(self._gate_arguments(), schema), when_invalid="reject"
            )
        return kind(
            model,
            Competence(initial=1, increment=0),
            difficulty=_NO_DIFFICULTY,
            scale=None,
            when_invalid="reject",
        )

    def gate_settings(self, names: Collection[str], schema: Schema) -> dict[str, Any]:
        """A learner's settings for these options. One that is not given has its default."""
        if names and not self.is_built_in and isinstance(model := self.own_model(), Learner):
            self._adopt(model)  # It refuses them.
        defaults, given = inspect.signature(Learner).parameters, self._gate_arguments()
        settings = {n: given.get(n, defaults[n].default) for n in names if n in defaults}
        return settings | (_valid.arguments(self.valid, schema) if "valid" in names else {})

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.model, str) and self.model in _models.MODELS

    def own_model(self) -> Any:
        # A copy even of a factory's result, which may be one shared object.
        model = _names.call_factory(self.model) if isinstance(self.model, str) else self.model
        if not isinstance(model, (base.Classifier, base.Regressor)):
            raise ValueError(
                f"the model is a {type(model).__name__}; it must be a River classifier or "
                "regressor, or a pipeline that ends in one"
            )
        return copy.deepcopy(model)

    def _adopt(self, learner: Learner) -> Learner:
        if given := self._gate_arguments():
            raise ValueError(
                f"the model has a gate of its own, so {as_flag(next(iter(given)))} would have no "
                "effect; leave it out, or give the bare model"
            )
        learner.when_invalid = "reject"
        return learner

    def _teacher(self) -> Any:
        if isinstance(self.teacher, str):
            return _names.from_spec("teacher", self.teacher, _names.TEACHERS)
        if not isinstance(self.teacher, optim.base.Optimizer | None):
            raise TypeError(f"teacher must be a name or a River optimiser, not {self.teacher!r}")
        return copy.deepcopy(self.teacher)

    def _gate_arguments(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in _GATE_CHOICES if getattr(self, name)}
        if isinstance(self.pacing, str):
            given["pacing"] = _names.from_spec("pacing", self.pacing, _names.PACINGS)
        return given


def _check_task(model: Any, task: str) -> None:
    last = _river.final_step(model)
    if isinstance(model, base.Regressor) != (task == "regression"):
        raise ValueError(f"the model {last} does not suit the task {task}; change it, or --task")
    # Only River's own classifiers can be trusted to declare this.
    is_rivers = type(last).__module__.startswith("river.")
    if task == "multiclass" and is_rivers and not _river.takes_many_classes(last):
        raise ValueError(f"the model {last} takes two classes, and the task is multiclass")
