"""Checks a learner's arguments, and works out its gate's settings from them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal

from online_curriculum import _arguments, _soundness
from online_curriculum.difficulty import FarthestTarget, Loss
from online_curriculum.gate import GATE_SETTINGS, checked_settings
from online_curriculum.pacing import new_pacing

# What a learner predicts.
Task = Literal["class", "number", "series", "several targets"]

# With "model", these are the keys of a core's `settings`.
SETTINGS = (*GATE_SETTINGS, "when_invalid", "restart_annealing", "confidence_level")
CALLBACKS = ("on_drop", "on_change")


def default_score(task: Task, model: Any) -> Callable[[Any, Any], float]:
    return FarthestTarget(model) if task == "several targets" else Loss(model)


def checked(task: Task, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Check a learner's arguments, and return the core's settings and the gate's."""
    if task == "several targets" and given["valid_target"] is not None:
        raise ValueError("valid_target is for a single target; leave it out")
    _arguments.choice("when_invalid", given["when_invalid"], ("raise", "reject"))
    if not (_soundness.number(level := given["confidence_level"]) and 0 < level < 1):
        raise ValueError(
            f"confidence_level must be above 0 and below 1, such as 0.95, not {level!r}"
        )
    model, score = given["model"], given["difficulty"]
    # A clone must score with its own model, not with a copy of this one.
    if isinstance(score, Loss) and score.model is model:
        score = None
    settings = {name: given[name] for name in ("model", *SETTINGS)}
    settings |= {"difficulty": score, "pacing": new_pacing(given["pacing"])}
    given = {**given, "pacing": settings["pacing"]}
    if score is not None:
        return settings, checked_settings(given)
    of_gate = checked_settings({**given, "difficulty": Loss(model)})
    return settings, of_gate | {"difficulty": default_score(task, model)}
