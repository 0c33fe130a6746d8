"""Everything that a consumer knows, and where it gets that: its checkpoint, or another run's.

Every message up to `positions` is in the state in some form: learned, held, waiting, or as a
prediction or dead letter that may not have been written yet.
"""

from __future__ import annotations

import collections
import dataclasses
import logging
import os
import uuid
from dataclasses import field
from typing import Any

from online_curriculum import _options, _store
from online_curriculum._engine import RunState, changed_settings, goes_by_time, resumable, trained
from online_curriculum._reading import fold
from online_curriculum._recipe import is_same_task
from online_curriculum.brokers._settings import ConsumerSettings
from online_curriculum.learners import Learner

log = logging.getLogger("online_curriculum.brokers")

# The fields of a `Message`.
Plain = tuple[str, Any, Any, Any]


@dataclasses.dataclass
class ConsumerState(RunState):
    stored_as = "consume"

    name: str = field(default_factory=lambda: f"online-curriculum-{uuid.uuid4().hex}")
    positions: dict[str, Any] = field(default_factory=dict)
    # Messages that have been fetched, and those of them that the schema will be inferred from.
    waiting: collections.deque[Plain] = field(default_factory=collections.deque)
    sample: list[Plain] = field(default_factory=list)
    predictions: list[Plain] = field(default_factory=list)
    # Dead letters, and the size of their file before them.
    letters: bytearray = field(default_factory=bytearray)
    letters_start: int = 0
    # When each held event arrived, by its index. Apart from the learner, which no clock may touch.
    held_since: dict[int, float] = field(default_factory=dict)
    redelivered: int = 0
    lost: int = 0
    # By the figure's name: a faded sum of errors, and of how many there were.
    errors: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def served(self) -> Any:
        return super().served if self.learners else None

    @property
    def messages(self) -> int:
        """How many have been dealt with."""
        return self.unlabelled + len(self.unjoined.halves) + self.sides[0].counts()["seen"]


def first_state(settings: ConsumerSettings) -> ConsumerState:
    """The state to go on from: the checkpoint's, the warm start's, or a new one."""
    described = _options.saved(settings)  # This imports the user's module, which unpickling needs.
    resumes = os.path.exists(settings.checkpoint)
    path = settings.checkpoint if resumes else settings.warm_start
    if path is None:
        return ConsumerState(described)
    sections = _store.read(path)
    is_own = resumes and "consume" in sections
    state = ConsumerState.from_sections(sections) if is_own else _taken_over(path, sections)
    if state.learners:
        _add_roles(state, settings)
        _check_settings(path, state, settings)
    else:
        state.settings = described
    return state


def _taken_over(path: str, sections: dict[str, Any]) -> ConsumerState:
    """A new state around another run's learner. The messages that it had are not ours."""
    start, runs = trained(sections), resumable(sections, path)
    run, schema = runs.get("consume") or runs.get("replay", {}), start.schema
    if "consume" in runs and not run["sides"][0]["learners"]:
        log.warning("%s has no model yet, so this consumer starts without one", path)
        return ConsumerState()
    if not isinstance(learner := sections["learner"], Learner):
        raise _store.CheckpointError(
            f"{path} holds a {type(learner).__name__}, but a consumer needs one gated learner; "
            "save a CurriculumRegressor or CurriculumClassifier, or replay without --key"
        )
    learner.when_invalid = "reject"
    if schema:
        # Live messages need no truth, and a time only to forecast. Neither becomes a feature.
        schema = schema.with_roles(
            truth=None, **{} if goes_by_time(learner.model) else {"time": None}
        )
    log.info("Starting from the model in %s, which has seen %d events", path, learner.stats.seen)
    held_since = run.get("held_since", {})
    return ConsumerState(run.get("settings", {}), schema, start.sides, held_since=held_since)


def _add_roles(state: ConsumerState, settings: ConsumerSettings) -> None:
    """A model can go on with a column for the id or the time that it has done without."""
    for role in ("id", "time"):
        name = getattr(settings.options, role)
        if name and state.schema and not getattr(state.schema.options, role):
            state.schema = state.schema.with_roles(**{role: name})
            state.settings[f"--{role}"] = name


def _check_settings(path: str, state: ConsumerState, settings: ConsumerSettings) -> None:
    """A flag that is left out takes the checkpoint's value. Only the gate's may differ from it."""
    given, saved = settings.given(), dict(state.settings)
    changeable = _options.changeable(settings)
    of_model = _options.saved(settings.recipe).keys() - changeable.keys()
    for flag in sorted(given.keys() & of_model - saved.keys()):
        log.warning("%s has no effect, since the model comes from %s", flag, path)
    if fold(given["--target"]) == fold(saved.get("--target", "")):
        del given["--target"]
    if state.schema and "--task" in saved:
        saved["--task"] = state.schema.task
        if is_same_task(given.get("--task"), state.schema):
            given.pop("--task", None)
    changed_settings(path, saved, given, changeable)
