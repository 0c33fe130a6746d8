"""Which River models can use a sample weight."""

from __future__ import annotations

import inspect
from typing import Any

from river import base, ensemble, forest, tree

from online_curriculum._river import final_step, wrapped

# These take any keyword argument, and draw their own weights.
_IGNORE_WEIGHTS = (
    forest.ARFClassifier,
    forest.ARFRegressor,
    ensemble.SRPClassifier,
    ensemble.SRPRegressor,
)


def _parameters(model: Any) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(model.learn_one).parameters)


def uses_weights(model: Any) -> bool:
    model = final_step(model)
    parameters = _parameters(model)
    if "w" in parameters:
        return True
    takes_anything = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    if not takes_anything or isinstance(model, _IGNORE_WEIGHTS):
        return False
    if isinstance(model, base.Wrapper):
        return uses_weights(wrapped(model))
    if isinstance(model, base.WrapperEnsemble):
        return uses_weights(model.model)
    return True


def uses_fractional_weights(model: Any) -> bool:
    """A tree repeats an event `int(w)` times for a leaf model whose signature has no `w`."""
    model = final_step(model)
    if isinstance(model, tree.HoeffdingTreeRegressor) and model.leaf_prediction != "mean":
        return "w" in _parameters(model.leaf_model)
    return uses_weights(model)
