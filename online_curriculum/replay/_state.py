"""Defines a replay's state, and gets it from a checkpoint, from a warm start, or makes it anew."""

from __future__ import annotations

import collections
import dataclasses
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any

from online_curriculum import _options, _store
from online_curriculum._engine import Order, RunState, Side, changed_settings, resumable, trained
from online_curriculum._reading import (
    InputError,
    Log,
    Position,
    Revision,
    Schema,
    fold,
    inheriting,
    listed,
    quoted,
    reads_like,
)
from online_curriculum._recipe import horizon_of, is_same_task, untrained
from online_curriculum._store import CheckpointError, Part
from online_curriculum.replay._baseline import Baseline
from online_curriculum.replay._comparison import Comparison
from online_curriculum.replay._history import History
from online_curriculum.replay._keys import KeyTraces
from online_curriculum.replay._scoreboard import Scoreboard
from online_curriculum.replay._settings import ReplaySettings


@dataclasses.dataclass
class LogReading(Part):
    """What earlier starts of this replay have found out about the log."""

    stored_as = "reading"

    # The fields of each `Revision`.
    revisions: list[tuple[Any, ...]] = field(default_factory=list)
    # Whether to sort the rows by time, or None while they have come in order.
    by_time: bool | None = None


@dataclasses.dataclass
class ReplayState(RunState):
    stored_as = "replay"

    schema: Schema = field(kw_only=True)
    # As inferred from the head of the log, before it learned anything from the rows.
    first_schema: dict[str, Any] = field(default_factory=dict)
    position: Position | None = None
    # Where the first pass found its last whole line, and where it ended.
    log_end: tuple[Position, Position] | None = None
    rows: int = 0
    rows_before_pass: int = 0
    passes_done: int = 0
    # The stretches of `--skip` that have met a row.
    skips_met: dict[str, None] = field(default_factory=dict)
    # Each output file's size and checksum, and its columns, by flag.
    written: dict[str, tuple[int, int]] = field(default_factory=dict)
    headers: dict[str, list[str]] = field(default_factory=dict)
    reasons: collections.Counter[str] = field(default_factory=collections.Counter)
    changes: collections.Counter[str] = field(default_factory=collections.Counter)
    # The file, the line and the problem of each.
    first_rejections: list[tuple[str, int, str]] = field(default_factory=list)
    scoreboard: Scoreboard = field(default_factory=Scoreboard)
    order: Order = field(default_factory=Order)
    reading: LogReading = field(default_factory=LogReading)

    @property
    def rejections(self) -> list[InputError]:
        """The first few rejected rows, each with its place."""
        return [InputError(problem, file, line) for file, line, problem in self.first_rejections]

    def restore(self, state: Mapping[str, Any]) -> None:
        self.scoreboard.task = self.schema.task
        super().restore(state)


def first_state(settings: ReplaySettings, inferred: Schema, reading: LogReading) -> ReplayState:
    """The state before the first row, with the learners of `--warm-start` if that is given."""
    head, recipes = inferred.to_state(), settings.recipes
    start = _warm(settings.warm_start, settings, inferred) if settings.warm_start else RunState()
    schema = start.schema or inferred
    for revision in reading.revisions:
        schema.revise(Revision(*revision), is_learned=bool(start.schema))
    state = ReplayState(_options.saved(settings), schema=schema, first_schema=head, reading=reading)
    state.sides, state.template = [Side() for _ in recipes], start.learners.get(None)
    if start.learners and state.template is None:
        for side, recipe in zip(state.sides, recipes, strict=True):
            for key, learner in start.learners.items():
                side.add(key, recipe.continued(learner, schema))
        state.template = untrained(next(iter(state.learners.values())))
    horizon = settings.recipe.horizon or horizon_of(start.sides[0].first)
    history = History.start(len(recipes)) if settings.has_report else None
    state.scoreboard = Scoreboard(
        schema.task, baseline=Baseline(schema.task, horizon), history=history
    )
    state.scoreboard.keys = KeyTraces() if history and settings.options.key else None
    state.scoreboard.comparison = Comparison() if len(recipes) > 1 else None
    state.scoreboard.start_pass(len(recipes))
    return state


def resumed(
    settings: ReplaySettings, on_restart: Callable[[str], None]
) -> tuple[ReplaySettings, ReplayState | None]:
    """The settings and the state to go on with, or no state to start at the first row."""
    path = settings.checkpoint
    if path is None or not os.path.exists(path):
        return settings, None
    _options.saved(settings)  # This imports the user's module, which unpickling needs.
    stored = _store.read(path)
    if "replay" not in (sections := resumable(stored, path)):
        raise CheckpointError(f"{path} holds a learner, but no replay to resume; use a new name")
    state = ReplayState.from_sections(sections)
    settings = dataclasses.replace(settings, recipe=settings.recipe.resuming(state.settings))
    wanted = _options.saved(settings)
    # A flag that the checkpoint lacks was not given then.
    saved = {flag: None for flag, value in wanted.items() if value} | state.settings
    if settings.options.task and stored.get("asks_for_task"):
        changed_settings(
            path, saved | {"--task": wanted["--task"]}, wanted, _options.changeable(settings)
        )
        return settings, None
    changed_settings(path, saved, wanted, _options.changeable(settings))
    if _is_outgrown(settings, state):
        on_restart(f"the rows in {path} would now be learned differently")
        return settings, None
    return settings, state


def _warm(path: str, settings: ReplaySettings, inferred: Schema) -> RunState:
    """The learners and the schema of the checkpoint at `path`, checked against the new log."""
    start, task = trained(_store.read(path)), settings.options.task
    if not start.learners:
        raise CheckpointError(f"{path} has no model yet; let it learn first")
    if None not in start.learners and settings.options.key is None:
        raise ValueError(f"{path} has a model for each key; pass --key COLUMN")
    if settings.recipe.model is not None or settings.recipe.teacher is not None:
        warn(f"--model and --teacher have no effect, since the model comes from {path}")
    if start.schema is None:
        return start
    before = start.schema.options.target
    schema = start.schema = inheriting(inferred, start.schema)
    if not is_same_task(task, schema):
        raise ValueError(f"the model in {path} is for the task {schema.task}, not {task}")
    if fold(before) != fold(schema.options.target):
        warn(f"the model in {path} has learned {quoted(before)}, which is another target")
    present = set(map(fold, inferred.columns))
    if absent := [name for name in schema.inputs if fold(name) not in present]:
        warn(f"the model in {path} has features that the log lacks so far: {listed(absent)}")
    return start


def _is_outgrown(settings: ReplaySettings, state: ReplayState) -> bool:
    """Whether rows added to the log change what was done before them. Refuses any other log."""
    if state.log_end:
        # The second pass began too early.
        last_whole_line, end = state.log_end
        with Log(settings.logs, settings.options, last_whole_line) as log:
            collections.deque(log.rows(), maxlen=0)
            return log.position != end
    if state.position and (end := state.position["by_time"]):
        try:
            with Log(settings.logs, settings.options, state.position):
                pass
        except InputError:  # New rows have come in between the old ones, or it is another log.
            with Log(settings.logs, settings.options, end) as rest:
                next(rest.rows(), None)
            return True
    with Log(settings.logs, settings.options, state.position) as rest:
        if not rest.repeatable:
            return False
        # A log that was shorter than the sample may now show other kinds of columns.
        try:
            with Log(settings.logs, settings.options, by_time=bool(state.reading.by_time)) as log:
                first = Schema.from_state(state.first_schema)
                outgrown = not reads_like(
                    log.infer_schema(raw_categories=first.raw_categories), first
                )
        except ValueError:
            outgrown = True
        # Predictions name their file once there are several.
        if settings.predictions and len(settings.paths) > 1:
            outgrown |= "file" not in state.headers["--predictions"]
        if outgrown:
            next(rest.rows(), None)
        return outgrown


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)
