"""The choice of model, teacher, pacing and gate."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import operator
import warnings
from collections.abc import Collection, Mapping
from typing import Any

from river import base
from river.time_series.base import Forecaster

from online_curriculum import _arguments, _river, _specs, models
from online_curriculum._options import MODEL, as_flag
from online_curriculum._reading import ReadOptions, Schema
from online_curriculum._recipe import _valid
from online_curriculum._recipe._describing import described
from online_curriculum.learners import (
    MAX_HORIZON,
    CurriculumClassifier,
    CurriculumForecaster,
    CurriculumRegressor,
    Learner,
    core_of,
)
from online_curriculum.models import MODELS, TAUGHT, is_race
from online_curriculum.pacing import PACINGS, Competence, new_pacing
from online_curriculum.teachers import TEACHERS, new_teacher

_LIMITS = ("window", "capacity", "max_hold")
_GATE_CHOICES = ("pacing", *_LIMITS, "restart_annealing", "valid")
# Features are never their own target, so this scores 0. Unlike ours, it has a public name to store.
_NO_DIFFICULTY = operator.is_


def _limit(help: str) -> Any:
    return MODEL(None, help, type=int, metavar="N", may_change=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """The first three take a name or the object itself. None is a default."""

    model: Any = MODEL(
        None,
        f"which model learns: {', '.join(MODELS)}, or your own as module:factory (default: blend, "
        "or linear with --teacher, --restart-annealing or --forecast)",
        metavar="NAME",
        saved=lambda self: self.name or described(self.own_model()),
    )
    teacher: Any = MODEL(
        None,
        f"the optimiser of a linear model: {', '.join(TEACHERS)}, with any parameters as in "
        "momentum:lr=0.001,inertia=0.8; or auto, which races several and names the winner",
        metavar="NAME",
        saved=lambda self: described(self.teacher),
    )
    forecast: bool = MODEL(False, "predict each row from the earlier ones too; needs --time")
    horizon: int | None = MODEL(
        None, "forecast this many rows ahead (default: 1)", type=int, metavar="N"
    )
    pacing: Any = MODEL(
        None,
        f"when the gate releases an event: {', '.join(PACINGS)}, with any parameters as in "
        "adaptive:wait=500, which sits out bursts of up to 500 events (default: adaptive)",
        metavar="NAME",
        saved=lambda self: described(self.pacing),
        may_change=True,
    )
    gate: bool = MODEL(True, "use no gate, and learn every valid event")
    window: int | None = _limit(
        "look at the held events again after this many new ones (default: 100)"
    )
    capacity: int | None = _limit("hold at most this many events (default: 1000)")
    max_hold: int | None = _limit("hold an event for at most this many windows (default: 3)")
    restart_annealing: bool = MODEL(
        False, "put the teacher's rate back to its start after a real change", may_change=True
    )
    valid: Any = MODEL(
        (),
        "the possible values of a column, as in temp=-40..60 or price=0.., which replace the "
        "gate's own limits; can be repeated",
        metavar="COLUMN=LOW..HIGH",
        saved=lambda self: _valid.parse(self.valid) or None,
        may_change=True,
    )

    def __post_init__(self) -> None:
        if isinstance(self.model, str) and not self.name and ":" not in self.model:
            raise ValueError(
                f"there is no model {self.model!r}; choose from {', '.join(MODELS)}, "
                "or give your own as module:factory"
            )
        if self.teacher is not None and self.name not in TAUGHT:
            raise ValueError(
                "--teacher is for the models linear and softmax; leave it out, or give the "
                "teacher to a model of your own"
            )
        for name in _LIMITS:
            if getattr(self, name) is not None:
                _arguments.count(as_flag(name), getattr(self, name))
        if not (self.teacher is None or is_race(self.teacher)):
            new_teacher(self.teacher)
        if self.horizon is not None:
            _arguments.count("--horizon", self.horizon)
            _arguments.number("--horizon", self.horizon, 1, MAX_HORIZON)
            if self.name and not self.forecast:
                raise ValueError("--horizon needs --forecast")
        _valid.parse(self.valid)
        if (given := self._gate_arguments()) and not self.gate:
            flags = ", ".join(map(as_flag, given))
            warnings.warn(f"with --no-gate there is no gate to take {flags}", stacklevel=2)

    def reading(self, options: ReadOptions) -> ReadOptions:
        """`options`, with the task of a forecast or of the user's own model if it names none."""
        if self.forecast and options.task not in (None, "regression"):
            raise ValueError(f"--forecast is for quantities; leave out --task {options.task}")
        if options.task or (self.name and not self.forecast):
            return options
        classifies = not self.forecast and isinstance(self.own_model(), base.Classifier)
        return dataclasses.replace(options, task="classification" if classifies else "regression")

    def learner(self, schema: Schema) -> Learner:
        """A new learner that rejects invalid events. Without a gate, it only checks and counts."""
        if self.name is None:
            model = self.own_model()
        elif self.forecast:
            model = models.forecaster(self.name, self.teacher)
        elif schema.task == "regression":
            model = models.regressor(self.name, self.teacher)
        else:
            model = models.classifier(self.name, self.teacher, multiclass=schema.task != "binary")
        if self.forecast and isinstance(model, base.Regressor):
            if isinstance(model, Learner):
                raise ValueError("--forecast puts its own gate in front; give the bare regressor")
            model = models.SeasonalForecaster(model)
        if isinstance(model, Learner) and self.gate:
            self._refuse_gate_flags()
        return self._gated(model, schema)

    def continued(self, trained: Any, schema: Schema) -> Learner:
        """A copy of a trained model or learner, with the settings that are given for the gate."""
        model = copy.deepcopy(trained)
        if isinstance(model, Learner) and model.difficulty is _NO_DIFFICULTY:
            model = model.model
        if self.forecast and not isinstance(model, Forecaster):
            raise ValueError("the model to start from is no forecaster; leave out --forecast")
        learner = self._gated(model, schema)
        if learner is model and (given := self._gate_arguments()):
            learner.flush()
            learner.mutate(self.gate_settings(given, schema))
        return learner

    def successor(self, old: Learner, saved: Mapping[str, Any], schema: Schema) -> Learner:
        """An untrained learner for a new task, with the `saved` model unless another is given,
        and with the settings of the `old` gate."""
        recipe = dataclasses.replace(self, gate=not saved.get("--no-gate"))
        if self.model is None and saved.get("--model") not in MODELS:
            raise ValueError("the checkpoint has a model of your own")
        if self.model is None:
            teacher = saved["--teacher"] if self.teacher is None else self.teacher
            if isinstance(teacher, tuple):  # Of an object, only its description is saved.
                raise ValueError("the checkpoint has a teacher of your own")
            recipe = dataclasses.replace(recipe, model=saved["--model"], teacher=teacher)
        learner = recipe.learner(schema)
        if recipe.gate:
            kept = ("pacing", *_LIMITS, "restart_annealing", "valid_features")
            learner.mutate({name: getattr(old, name) for name in kept})
        return learner

    def _gated(self, model: Any, schema: Schema) -> Learner:
        bare = model.model if isinstance(model, Learner) else model
        _check_task(bare, schema.task)
        kind: type[Learner] = CurriculumClassifier
        if schema.task == "regression":
            kind = CurriculumForecaster if isinstance(bare, Forecaster) else CurriculumRegressor
        if not self.gate:
            learner = kind(
                bare, Competence(1, 0), difficulty=_NO_DIFFICULTY, scale=None, window=None
            )
        elif bare is model:
            learner = kind(bare, **self.gate_settings(self._gate_arguments(), schema))
        else:
            learner = model
        learner.when_invalid = "reject"
        if isinstance(bare, models.SeasonalForecaster) and schema.options.time is None:
            raise ValueError("a forecast needs --time COLUMN, to find the seasons")
        if forecasts := core_of(learner).forecasts:
            forecasts.horizon = self.horizon or forecasts.horizon
        elif self.horizon:
            raise ValueError("--horizon needs --forecast")
        return learner

    def ungated(self) -> Recipe:
        kept = {name: getattr(self, name) for name in ("model", "teacher", "forecast", "horizon")}
        return Recipe(**kept, gate=False)

    def gate_settings(self, names: Collection[str], schema: Schema) -> dict[str, Any]:
        """A learner's settings for these options. One that is not given has its default."""
        if names and not self.name and isinstance(self.own_model(), Learner):
            self._refuse_gate_flags()
        defaults, given = inspect.signature(Learner).parameters, self._gate_arguments()
        settings = {n: given.get(n, defaults[n].default) for n in names if n in defaults}
        return settings | (_valid.arguments(self.valid, schema) if "valid" in names else {})

    @property
    def name(self) -> str | None:
        """Of the model, if it is built in."""
        if self.model is None:
            is_linear = self.teacher is not None or self.restart_annealing or self.forecast
            return "linear" if is_linear else "blend"
        return self.model if isinstance(self.model, str) and self.model in MODELS else None

    @property
    def forecasts(self) -> bool:
        return self.forecast or (not self.name and isinstance(self.own_model(), Forecaster))

    @property
    def takes_raw_categories(self) -> bool:
        return self.name == "blend" and not self.forecast

    def resuming(self, saved: Mapping[str, Any]) -> Recipe:
        """With no `--model`, a checkpoint goes on with what was the default when it began."""
        if self.model is None and self.teacher is None and saved["--model"] in ("linear", "blend"):
            return dataclasses.replace(self, model=saved["--model"])
        return self

    def own_model(self) -> Any:
        # A copy even of a factory's result, which may be one shared object.
        model = _specs.call_factory(self.model) if isinstance(self.model, str) else self.model
        if not isinstance(model, (base.Classifier, base.Regressor, Forecaster)):
            raise ValueError(
                f"the model is a {type(model).__name__}; it must be a River classifier or "
                "regressor, a pipeline that ends in one, or a forecaster"
            )
        return copy.deepcopy(model)

    def _refuse_gate_flags(self) -> None:
        if given := self._gate_arguments():
            raise ValueError(
                f"the model has a gate of its own, so {as_flag(next(iter(given)))} would have no "
                "effect; leave it out, or give the bare model"
            )

    def _gate_arguments(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in _GATE_CHOICES if getattr(self, name)}
        if isinstance(self.pacing, str):
            given["pacing"] = new_pacing(self.pacing)
        return given


def horizon_of(learner: Any) -> int:
    forecasts = isinstance(learner, Learner) and core_of(learner).forecasts
    return forecasts.horizon if forecasts else 1


def untrained(learner: Learner) -> Learner:
    if forecasts := core_of(clone := learner.clone()).forecasts:
        forecasts.horizon = horizon_of(learner)
    return clone


def is_same_task(given: str | None, schema: Schema) -> bool:
    return given in (None, schema.task) or (
        given == "classification" and schema.task != "regression"
    )


def _check_task(model: Any, task: str) -> None:
    last = _river.final_step(model)
    if isinstance(model, base.Classifier) == (task == "regression"):
        raise ValueError(f"the model {last} does not suit the task {task}; change it, or --task")
    # Only River's own classifiers can be trusted to declare this.
    is_rivers = type(last).__module__.startswith("river.")
    if task == "multiclass" and is_rivers and not _river.takes_many_classes(last):
        raise ValueError(f"the model {last} takes two classes, and the task is multiclass")
