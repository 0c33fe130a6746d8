"""The state in which a replay begins: with no model, or with that of `--warm-start`."""

from __future__ import annotations

import warnings
from typing import Any

from online_curriculum import _options, _store
from online_curriculum._engine import _warm
from online_curriculum._reading import Schema, fold, listed, quoted
from online_curriculum._store import CheckpointError
from online_curriculum.learners._learner import Learner, tutor_of
from online_curriculum.replay._baseline import Baseline
from online_curriculum.replay._history import History
from online_curriculum.replay._lane import Lane
from online_curriculum.replay._scores import new_scores
from online_curriculum.replay._settings import Settings
from online_curriculum.replay._state import State


def first_state(settings: Settings, inferred: Schema) -> State:
    head, schema, trained = inferred.to_state(), inferred, None
    if settings.warm_start:
        schema, trained = _trained(settings.warm_start, settings, inferred)
    lanes = [Lane(new_scores(schema.task), new_scores(schema.task)) for _ in settings.recipes]
    history = History.start(len(lanes)) if settings.report else None
    state = State(_options.saved(settings), schema, head, lanes, history, trained=trained)
    first = next(iter(trained.values())) if type(trained) is dict else trained
    horizon = getattr(isinstance(first, Learner) and tutor_of(first), "horizon", 1)
    state.baseline = Baseline(schema.task, settings.recipe.horizon or horizon)
    if type(trained) is dict:
        for lane, recipe in zip(lanes, settings.recipes, strict=True):
            for key, learner in trained.items():
                lane.add(key, recipe.continued(learner, schema))
        state.trained = lanes[0].learners[next(iter(trained))].clone()
    return state


def _trained(path: str, settings: Settings, inferred: Schema) -> tuple[Schema, Any]:
    sections = _store.read(path)
    trained, recipe, task = sections["learner"], settings.recipe, settings.options.task
    if trained is None or (type(trained) is dict and not trained):
        raise CheckpointError(f"{path} has no model yet; let it learn first")
    if type(trained) is dict and settings.options.key is None:
        raise ValueError(f"{path} has a model for each key; pass --key COLUMN")
    if recipe.teacher is not None or not (recipe.is_built_in and recipe.model == "linear"):
        message = f"--model and --teacher have no effect, since the model comes from {path}"
        warnings.warn(message, stacklevel=2)
    if not sections.get("schema"):
        return inferred, trained
    schema = _warm.inherited(sections["schema"], inferred)
    if task not in (None, schema.task) and (
        task != "classification" or schema.task == "regression"
    ):
        raise ValueError(f"the model in {path} is for the task {schema.task}, not {task}")
    if fold(before := sections["schema"]["options"]["target"]) != fold(schema.options.target):
        message = f"the model in {path} has learned {quoted(before)}, which is another target"
        warnings.warn(message, stacklevel=2)
    present = set(map(fold, inferred.columns))
    if absent := [name for name in schema.inputs if fold(name) not in present]:
        message = f"the model in {path} has features that the log lacks so far: {listed(absent)}"
        warnings.warn(message, stacklevel=2)
    return schema, trained
