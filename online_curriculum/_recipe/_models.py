"""The built-in model for a log."""

from __future__ import annotations

from typing import Any

from online_curriculum import models
from online_curriculum._reading import Schema


def built_in(name: str, teacher: Any, schema: Schema) -> Any:
    if schema.task == "regression":
        return models.regressor(name, teacher)
    return models.classifier(name, teacher, multiclass=schema.task == "multiclass")
