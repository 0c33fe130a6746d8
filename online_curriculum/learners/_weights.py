"""Passes sample weights to the River models that can use them, and warns of those that cannot."""

from __future__ import annotations

import inspect
import warnings
from typing import Any

from river import base, ensemble, forest, tree

from online_curriculum._river import final_step, wrapped
from online_curriculum.gate import Event
from online_curriculum.pacing import SelfPaced

# These take any keyword argument, and draw their own weights.
_IGNORE_WEIGHTS = (
    forest.ARFClassifier,
    forest.ARFRegressor,
    ensemble.SRPClassifier,
    ensemble.SRPRegressor,
)


class Weights:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._uses_w, self._uses_fractions = _uses_weights(model), _uses_fractions(model)

    def keywords(self, event: Event) -> dict[str, Any]:
        """The event's keywords for `learn_one`, with the pacing's weight in its `w`."""
        kwargs = dict(event.kwargs)
        if event.weight != 1.0 and self._uses_fractions:
            kwargs["w"] = kwargs.get("w", 1.0) * event.weight
        if not self._uses_w and kwargs.pop("w", 1.0) != 1.0:
            self._warn_of_unused("sample weights, so w has no effect")
        return kwargs

    def warn_if_lost(self, pacing: object) -> None:
        """Warn if `pacing` gives weights that the model cannot use."""
        if isinstance(pacing, SelfPaced) and not self._uses_fractions:
            self._warn_of_unused("self-paced weights, so it learns each admitted event in full")

    def _warn_of_unused(self, what: str) -> None:
        warnings.warn(f"{final_step(self._model)} cannot use {what}", stacklevel=5)


def _parameters(model: Any) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(model.learn_one).parameters)


def _uses_weights(model: Any) -> bool:
    model = final_step(model)
    parameters = _parameters(model)
    if "w" in parameters:
        return True
    takes_anything = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    if not takes_anything or isinstance(model, _IGNORE_WEIGHTS):
        return False
    if isinstance(model, base.Wrapper):
        return _uses_weights(wrapped(model))
    if isinstance(model, base.WrapperEnsemble):
        return _uses_weights(model.model)
    return True


def _uses_fractions(model: Any) -> bool:
    """Whether a weight under 1 works. A tree rounds it down if its leaf model takes no `w`."""
    model = final_step(model)
    if isinstance(model, tree.HoeffdingTreeRegressor) and model.leaf_prediction != "mean":
        return "w" in _parameters(model.leaf_model)
    return _uses_weights(model)
