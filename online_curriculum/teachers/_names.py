"""The teachers' names on a command line."""

from __future__ import annotations

import copy
from typing import Any

from river import optim

from online_curriculum import _river, _specs

from ._adagrad import AdaGrad
from ._cocob import Cocob
from ._descent import AnnealedGradientDescent, GradientDescent
from ._momentum import Momentum, Nesterov

TEACHERS: dict[str, Any] = {
    "annealed": AnnealedGradientDescent,
    "sgd": GradientDescent,
    "momentum": Momentum,
    "nesterov": Nesterov,
    "adagrad": AdaGrad,
    "cocob": Cocob,
}


def new_teacher(choice: Any) -> Any:
    """A new teacher, from its description or as a copy."""
    if isinstance(choice, str):
        return _specs.from_spec("teacher", choice, TEACHERS)
    if not isinstance(choice, optim.base.Optimizer):
        raise TypeError(f"teacher must be a name or a River optimiser, not {choice!r}")
    return copy.deepcopy(choice)


def spelled(teacher: Any) -> str | None:
    """The shortest description of a teacher, if it is one of ours."""
    for name, kind in TEACHERS.items():
        if type(teacher) is kind:
            given, defaults = _river.parameters(teacher), _river.parameters(kind())
            shown = (n for n in given if n == "lr" or given[n] != defaults[n])
            return f"{name}:{','.join(f'{n}={given[n]}' for n in shown)}".rstrip(":")
    return None
