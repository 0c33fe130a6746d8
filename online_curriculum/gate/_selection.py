"""Which features a pipeline lets through to its model. The gate does not judge the others."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any

from river import base, compose

from online_curriculum import _river


def reads(model: Any) -> Callable[[Hashable], bool]:
    """A function that says whether `model` may use the feature with a given name."""
    return functools.partial(_may_read, model)


def _may_read(model: Any, name: Hashable) -> bool:
    kind = type(model)  # River's own `isinstance` is slow.
    if issubclass(kind, compose.Pipeline):
        for step in model.steps.values():
            if not _may_read(step, name):
                return False
            if not _keeps_columns_apart(step):  # It may pass the value on under any name.
                break
        return True
    if issubclass(kind, compose.Select | compose.Discard):
        return (name in model.keys) == issubclass(kind, compose.Select)
    if issubclass(kind, compose.TransformerUnion | compose.TransformerProduct):
        return any(_may_read(branch, name) for branch in model.transformers.values())
    return not issubclass(kind, base.Wrapper) or _may_read(_river.wrapped(model), name)


def _keeps_columns_apart(step: Any) -> bool:
    """Whether a step passes features on under their own names, as filters and scalers do."""
    is_filter = isinstance(step, compose.Select | compose.Discard | compose.SelectType)
    return is_filter or type(step).__name__.endswith("Scaler")
