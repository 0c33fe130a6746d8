"""Everything that a consumer knows, and where it gets that: its checkpoint, or another run's.

Every message up to `positions` is in the state in some form: learned, held, waiting, or as a
prediction or dead letter that may not have been written yet.
"""

from __future__ import annotations

import collections
import dataclasses
import os
import uuid
from dataclasses import field
from typing import Any

from online_curriculum import _options, _store
from online_curriculum._alerts import Watch
from online_curriculum._engine import (
    Key,
    RunState,
    changed_settings,
    goes_by_time,
    resumable,
    trained,
)
from online_curriculum._reading import Row, fold, with_roles
from online_curriculum._recipe import is_same_task, untrained
from online_curriculum.brokers._client import log
from online_curriculum.brokers._merge import Merge
from online_curriculum.brokers._settings import ConsumerSettings
from online_curriculum.learners import Learner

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
    # Messages that do not fit a guess about the task or a column, each with its number among the
    # rows and the reason to reject it. They wait to see if more like them come.
    misfits: list[tuple[Plain, int, str]] = field(default_factory=list)
    # With `--time`, messages go on from `waiting` to here, each with its row.
    merge: Merge[tuple[Plain, Row]] = field(default_factory=Merge)
    # The partitions that the source last said it has, and whether each was read to its end.
    at_end: dict[str, bool] = field(default_factory=dict)
    # What is yet to be published.
    predictions: list[Plain] = field(default_factory=list)
    alerts: list[Plain] = field(default_factory=list)
    # Dead letters, and the size of their file before them.
    letters: bytearray = field(default_factory=bytearray)
    letters_start: int = 0
    # When each held event arrived, by key and index. No clock may touch the learners themselves.
    held_since: dict[Key, dict[int, float]] = field(default_factory=dict)
    redelivered: int = 0
    lost: int = 0
    # By the figure's name: a faded sum of errors, and of how many there were.
    errors: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def served(self) -> Any:
        return super().served if self.learners or self.schema else None

    @property
    def any_learner(self) -> Learner | None:
        return self.sides[0].first if self.template is None else self.template

    @property
    def messages(self) -> int:
        """How many have been dealt with."""
        return self.unlabelled + len(self.join.halves) + self.sides[0].counts()["seen"]

    def to_state(self) -> dict[str, Any]:
        waiting = [*(message for message, _ in self.merge), *self.waiting]
        # By the time of a restart, any partition may have more.
        return super().to_state() | {
            "waiting": waiting,
            "at_end": dict.fromkeys(self.at_end, False),
        }


def first_state(settings: ConsumerSettings) -> ConsumerState:
    """The state to go on from: the checkpoint's, the warm start's, or a new one."""
    described = _options.saved(settings)  # This imports the user's module, which unpickling needs.
    resumes = os.path.exists(settings.checkpoint)
    path = settings.checkpoint if resumes else settings.warm_start
    if path is None:
        return ConsumerState(described)
    sections = _store.read(path)
    is_own = resumes and "consume" in sections
    state = (
        ConsumerState.from_sections(sections) if is_own else _taken_over(path, sections, settings)
    )
    if state.schema or state.any_learner is not None:
        _add_roles(state, settings)
        _check_settings(path, state, settings)
    else:
        state.settings = described
    return state


def _taken_over(path: str, sections: dict[str, Any], settings: ConsumerSettings) -> ConsumerState:
    """A new state around another run's learners. The messages that it had are not ours."""
    start, runs = trained(sections), resumable(sections, path)
    run, first = runs.get("consume") or runs.get("replay", {}), start.sides[0].first
    if "consume" in runs and not run["sides"][0]["learners"]:
        log.warning("%s has no model yet, so this consumer starts without one", path)
        return ConsumerState()
    if not isinstance(first, Learner):
        raise _store.CheckpointError(
            f"{path} holds a {type(first).__name__}, but a consumer needs a gated learner; "
            "save a CurriculumRegressor or CurriculumClassifier"
        )
    for learner in start.learners.values():
        learner.when_invalid = "reject"
    log.info("Starting from %s, which has seen %d events", path, start.sides[0].counts()["seen"])
    state = ConsumerState(run.get("settings", {}), start.schema, start.sides)
    state.timeout, state.held_since = run.get("timeout"), run.get("held_since", {})
    # The records carry over. Any alerts that were open are the other run's to end.
    for key, stored in run.get("alerting", {}).get("watches", {}).items():
        state.alerting.watches[key] = watch = Watch(False)
        watch.restore(stored | {"open": {}})
    if schema := state.schema:
        # Live messages need no truth, and a time only to forecast or to wait for labels by.
        needs_time = goes_by_time(first.model) or state.timeout
        state.schema = with_roles(schema, truth=None, **{} if needs_time else {"time": None})
    if None not in state.learners:
        if not (schema or settings.options.key):
            raise ValueError(f"{path} has a model for each key; pass --key COLUMN")
        state.template = run.get("template") if "consume" in runs else untrained(first)
    elif settings.options.key:
        state.template, state.held_since = state.learners.pop(None), {}
    return state


def _add_roles(state: ConsumerState, settings: ConsumerSettings) -> None:
    """A model can go on with a column for the id or the time that it has done without. It can
    gain a key only as it becomes the template for each."""
    for role in ("id", "time") if state.template is None else ("id", "time", "key"):
        name = getattr(settings.options, role)
        if name and state.schema and not getattr(state.schema.options, role):
            state.schema = with_roles(state.schema, **{role: name})
            state.settings[f"--{role}"] = name


def _check_settings(path: str, state: ConsumerState, settings: ConsumerSettings) -> None:
    """A flag that is left out takes the checkpoint's value. Only the gate's may differ from it."""
    given, saved = settings.given(), dict(state.settings)
    if state.schema:  # If the checkpoint lacks these flags, they were not given then.
        saved = {"--key": None, "--default-label": None} | saved
    changeable = _options.changeable(settings)
    of_model = _options.saved(settings.recipe).keys() - changeable.keys()
    for flag in sorted(given.keys() & of_model - saved.keys()):
        log.warning("%s has no effect, since the model comes from %s", flag, path)
    if fold(given["--target"]) == fold(saved.get("--target", "")):
        del given["--target"]
    if state.schema and "--task" in saved:
        saved["--task"] = state.schema.task
        # A task that later messages have put in doubt may be corrected.
        doubts = state.schema.doubts
        if is_same_task(given.get("--task"), state.schema) or doubts.misfits or doubts.surplus:
            given.pop("--task", None)
    changed_settings(path, saved, given, changeable)
    if state.schema and settings.options.task:  # It is no guess any more.
        options = dataclasses.replace(state.schema.options, task=settings.options.task)
        state.schema = dataclasses.replace(state.schema, options=options)
