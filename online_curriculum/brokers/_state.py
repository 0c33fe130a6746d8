"""Everything that a consumer knows, and its checkpoints.

Besides "learner" and "schema", the file has the section "consume": the other fields of `State`, in
built-in types. Every message up to `positions` is in the file in some form: learned, held,
waiting, or as a prediction or dead letter that may not have been written yet.
"""

from __future__ import annotations

import collections
import dataclasses
import logging
import os
import uuid
from typing import Any

from online_curriculum import _options, _store
from online_curriculum._engine import Unjoined, _feeding, _saving, _warm
from online_curriculum._reading import Schema, fold
from online_curriculum.brokers._settings import Settings
from online_curriculum.checkpoint import CheckpointError
from online_curriculum.learners._learner import Learner

_log = logging.getLogger("online_curriculum.brokers")

# The fields of a `Message`.
Plain = tuple[str, Any, Any, Any]


@dataclasses.dataclass
class State:
    settings: dict[str, Any]
    learner: Learner | None = None
    schema: Schema | None = None
    name: str = dataclasses.field(default_factory=lambda: f"online-curriculum-{uuid.uuid4().hex}")
    positions: dict[str, Any] = dataclasses.field(default_factory=dict)
    # Messages that have been fetched, and those of them that the schema will be inferred from.
    waiting: collections.deque[Plain] = dataclasses.field(default_factory=collections.deque)
    sample: list[Plain] = dataclasses.field(default_factory=list)
    predictions: list[Plain] = dataclasses.field(default_factory=list)
    # Dead letters, and the size of their file before them.
    letters: bytearray = dataclasses.field(default_factory=bytearray)
    letters_start: int = 0
    # When each held event arrived, by its index. Apart from the learner, which no clock may touch.
    held_since: dict[int, float] = dataclasses.field(default_factory=dict)
    # Messages rejected before there was a learner to count them.
    unreadable: int = 0
    unlabelled: int = 0
    redelivered: int = 0
    lost: int = 0
    # By the figure's name: a faded sum of errors, and of how many there were.
    errors: dict[str, tuple[float, float]] = dataclasses.field(default_factory=dict)
    unjoined: Unjoined = dataclasses.field(default_factory=Unjoined)

    @property
    def messages(self) -> int:
        """How many have been dealt with."""
        counted = self.unreadable if self.learner is None else self.learner.stats.seen
        return self.unlabelled + len(self.unjoined.halves) + counted


def save(path: str, state: State, stand_in: Learner | None = None) -> None:
    """Write a checkpoint. `stand_in` is for `checkpoint.load`, while there is no learner yet."""
    section = vars(state) | {"has_learner": state.learner is not None}
    section["unjoined"] = state.unjoined.to_state()
    del section["learner"], section["schema"]
    served = stand_in if state.learner is None else state.learner
    try:
        _saving.save(path, served, state.schema, consume=section)
    except OSError as error:  # Some of these would pass for a broker's.
        raise CheckpointError(f"{path} cannot be written: {error.strerror}") from error


def restore(settings: Settings) -> State:
    """The state to go on from: the checkpoint's, the warm start's, or a new one."""
    described = _options.saved(settings)  # This imports the user's module, which unpickling needs.
    resumes = os.path.exists(settings.checkpoint)
    path = settings.checkpoint if resumes else settings.warm_start
    if path is None:
        return State(described)
    sections = _store.read(path)
    state = _resumed(sections) if resumes and "consume" in sections else _adopted(path, sections)
    if state.learner is None:
        state.settings = described
    else:
        _add_roles(state, settings)
        _check_settings(path, state, settings)
    return state


def _resumed(sections: dict[str, Any]) -> State:
    fields = sections["consume"]
    learner = sections["learner"] if fields.pop("has_learner") else None
    schema = sections["schema"] and Schema.from_state(sections["schema"])
    fields["unjoined"] = Unjoined.from_state(fields.get("unjoined"))
    return State(**fields, learner=learner, schema=schema)


def _adopted(path: str, sections: dict[str, Any]) -> State:
    """A new state around another run's learner. The messages that it had are not ours."""
    learner, schema = sections["learner"], sections.get("schema")
    if "consume" in sections and not sections["consume"]["has_learner"]:
        _log.warning("%s has no model yet, so this consumer starts without one", path)
        return State({})
    if not isinstance(learner, Learner):
        raise CheckpointError(
            f"{path} holds a {type(learner).__name__}, but a consumer needs one gated learner; "
            "save a CurriculumRegressor or CurriculumClassifier, or replay without --key"
        )
    learner.when_invalid = "reject"
    if schema:
        # Live messages need no truth, and a time only to forecast. Neither becomes a feature.
        unused = {"truth": None} | ({} if _feeding.goes_by_time(learner.model) else {"time": None})
        schema = _warm.with_roles(schema, **unused)
    _log.info("Starting from the model in %s, which has seen %d events", path, learner.stats.seen)
    if replay := sections.get("replay"):
        run = _store.loads(replay["state"], path)
    else:
        run = sections.get("consume", {})
    return State(run.get("settings", {}), learner, schema, held_since=run.get("held_since", {}))


def _add_roles(state: State, settings: Settings) -> None:
    """A model can go on with a column for the id or the time that it has done without."""
    for role in ("id", "time"):
        name = getattr(settings.options, role)
        if name and state.schema and not getattr(state.schema.options, role):
            state.schema = _warm.with_roles(state.schema.to_state(), **{role: name})
            state.settings[f"--{role}"] = name


def _check_settings(path: str, state: State, settings: Settings) -> None:
    """A flag that is left out takes the checkpoint's value. Only the gate's may differ from it."""
    given, saved = settings.given(), dict(state.settings)
    changeable = _options.changeable(Settings)
    of_model = _options.saved(settings.recipe).keys() - changeable.keys()
    for flag in sorted(given.keys() & of_model - saved.keys()):
        _log.warning("%s has no effect, since the model comes from %s", flag, path)
    if fold(given["--target"]) == fold(saved.get("--target", "")):
        del given["--target"]
    if state.schema and "--task" in saved:
        saved["--task"] = task = state.schema.task
        if given.get("--task") == "classification" and task != "regression":
            del given["--task"]
    _saving.changed_settings(path, saved, given, changeable)
