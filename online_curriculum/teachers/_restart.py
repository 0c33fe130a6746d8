"""Reaching the teachers and rates inside any River model."""

from __future__ import annotations

import gc
import types
from collections.abc import Iterator, Mapping
from typing import Any

from river import optim

from ._annealing import Annealing
from ._base import Teacher
from ._cocob import Cocob

# These lead out of the model, to whatever else the program holds.
_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType, types.BuiltinFunctionType)

# Where River's models keep the part that learns. Working copies come before the templates that
# they were copied from, which never step.
_OPTIMISERS = ("optimizers", "u_optimizer", "u_bias_optimizer", "weight_optimizer", "optimizer")
_MEMBERS = ("_last_step", "best_model", "data", "models", "classifiers")
_NODES = ("_root", "children", "_leaf_model", "_default_rule", "model_predictor")
_WRAPPED = ("_wrapped_model", "leaf_model", "pred_model", "predictive_model", "anomaly_detector")
_PARTS = (*_OPTIMISERS, *_MEMBERS, *_NODES, *_WRAPPED, "classifier", "regressor", "model")


def restart_annealing(model: object) -> None:
    """Put every teacher and `AnnealedRate` inside `model` back to its first rate.

    Weights and velocities stay. AdaGrad and Cocob, whose rates fall as gradients add up, forget
    those sums. This visits the whole model, so it is for rare occasions such as confirmed drift.
    """
    seen = {id(model)}
    pending = [model]
    while pending:
        part = pending.pop()
        if isinstance(part, Teacher | Annealing):
            part._restart()
        elif not isinstance(part, _CODE):
            for inner in filter(gc.is_tracked, gc.get_referents(part)):
                if id(inner) not in seen:
                    seen.add(id(inner))
                    pending.append(inner)


def current_rate(model: object) -> float | None:
    """The rate at which `model` will learn its next event, or None if it has no rate.

    Of several optimisers (one for each class, leaf or member), this reads the first.
    """
    part: Any = model
    while part is not None:
        if isinstance(part, optim.base.Optimizer) and not isinstance(part, optim.Averager):
            rate = None if isinstance(part, Cocob) else getattr(part, "learning_rate", None)
            return float(rate) if rate else None  # AdaDelta has no rate, and reports 0.
        part = next(_parts(part), None)
    return None


def _parts(model: object) -> Iterator[object]:
    for name in _PARTS:
        part = getattr(model, name, None)
        if isinstance(part, Mapping):
            part = next(iter(part.values()), None)
        elif isinstance(part, list | tuple):
            part = next(iter(part), None)
        if part is not None and part is not model:
            yield part
