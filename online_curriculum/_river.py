"""All that we need of River's private parts. Each assumption has a test in `test_river.py`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from river import base, compose, optim

# Where River's models keep the part that learns. Working copies come before the templates that
# they were copied from, which never step.
_OPTIMISERS = ("optimizers", "u_optimizer", "u_bias_optimizer", "weight_optimizer", "optimizer")
_MEMBERS = ("_last_step", "best_model", "data", "models", "classifiers")
_NODES = ("_root", "children", "_leaf_model", "_default_rule", "model_predictor")
_WRAPPED = ("_wrapped_model", "leaf_model", "pred_model", "predictive_model", "anomaly_detector")
_PARTS = (*_OPTIMISERS, *_MEMBERS, *_NODES, *_WRAPPED, "classifier", "regressor", "model")


def final_step(model: Any) -> Any:
    return final_step(model._last_step) if isinstance(model, compose.Pipeline) else model


def wrapped(wrapper: base.Wrapper[Any]) -> Any:
    return wrapper._wrapped_model


def takes_many_classes(classifier: base.Classifier) -> bool:
    return classifier._multiclass


def picks_likeliest(classifier: Any) -> bool:
    """Whether its prediction is simply the class with the highest probability."""
    last = final_step(classifier) if type(classifier) is compose.Pipeline else classifier
    return type(last).predict_one is base.Classifier.predict_one


def parameters(estimator: base.Base) -> dict[str, Any]:
    """The constructor's arguments. A River object among them is its class and its own."""
    return estimator._get_params()


def weights(linear: Any) -> Any:
    """A linear model's own weights. Its public `weights` are a copy."""
    return linear._weights


def learns_during_predict() -> bool:
    return compose.Pipeline._LEARN_UNSUPERVISED_DURING_PREDICT


def without_learning(predict: Callable[[Any], Any], x: Any) -> Any:
    """Under `compose.learn_during_predict`, an extra prediction would train the transformers."""
    if not compose.Pipeline._LEARN_UNSUPERVISED_DURING_PREDICT:
        return predict(x)
    compose.Pipeline._LEARN_UNSUPERVISED_DURING_PREDICT = False
    try:
        return predict(x)
    finally:
        compose.Pipeline._LEARN_UNSUPERVISED_DURING_PREDICT = True


def first_optimiser(model: Any) -> optim.base.Optimizer | None:
    """A model may have one for each class, leaf or member."""
    while model is not None:
        if isinstance(model, optim.base.Optimizer) and not isinstance(model, optim.Averager):
            return model
        model = next(_parts(model), None)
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
