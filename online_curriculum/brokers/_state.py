"""Everything that a consumer knows, and its checkpoints.

Besides "learner" and "schema", the file has the section "consume": the other fields of `State`, in
built-in types. Every message up to `positions` is in the file in some form: learned, held,
waiting, or as a prediction or dead letter that may not have been written yet.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import logging
import os
import sys
import uuid
from collections.abc import Iterator
from typing import Any

from online_curriculum import _migration, checkpoint
from online_curriculum._reading import Schema
from online_curriculum._reading._names import fold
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


def save(path: str, state: State, stand_in: Learner | None = None) -> None:
    """Write a checkpoint. `stand_in` is for `checkpoint.load`, while there is no learner yet."""
    section = vars(state) | {"has_learner": state.learner is not None}
    del section["learner"], section["schema"]
    learner, schema = state.learner, state.schema and state.schema.to_state()
    served = stand_in if learner is None else learner
    try:
        checkpoint._write(path, {"learner": served, "schema": schema, "consume": section})
    except OSError as error:
        reason = f"{error.strerror}; any earlier checkpoint is still whole"
        # Not an OSError, some of which would pass for a broker's.
        raise CheckpointError(f"{path} cannot be written: {reason}") from error


def restore(settings: Settings) -> State:
    """The state to go on from: the checkpoint's, the warm start's, or a new one."""
    described = settings.describe()  # This imports the user's module, which unpickling needs.
    resumes = os.path.exists(settings.checkpoint)
    path = settings.checkpoint if resumes else settings.warm_start
    if path is None:
        return State(described)
    sections = checkpoint._read(path)
    state = (_resumed if "consume" in sections else _adopted)(path, sections)
    if not resumes:
        state.name, state.positions, state.letters = State({}).name, {}, bytearray()
    if state.learner is None:
        state.settings = described
    else:
        _check_settings(path, state, settings)
    return state


def _resumed(path: str, sections: dict[str, Any]) -> State:
    fields = sections["consume"]
    learner = sections["learner"] if fields.pop("has_learner") else None
    schema = sections["schema"] and Schema.from_state(sections["schema"])
    return State(**fields, learner=learner, schema=schema)


def _adopted(path: str, sections: dict[str, Any]) -> State:
    """A state around the learner that `replay` or `checkpoint.save` wrote."""
    learner, schema = sections["learner"], sections.get("schema")
    if not isinstance(learner, Learner):
        raise CheckpointError(
            f"{path} holds a {type(learner).__name__}, but a consumer needs one gated learner; "
            "save a CurriculumRegressor or CurriculumClassifier, or replay without --key"
        )
    learner.when_invalid = "reject"
    if schema:
        # Live messages need no time or truth. Those columns still do not become features.
        schema["options"] |= {"time": None, "truth": None}
        schema = Schema.from_state(schema)
    replay = sections.get("replay")
    _log.info("Starting from the model in %s, which has seen %d events", path, learner.stats.seen)
    settings = checkpoint._loads(replay["state"], path)["settings"] if replay else {}
    return State(settings, learner, schema)


def _check_settings(path: str, state: State, settings: Settings) -> None:
    """A flag that is left out takes the checkpoint's value. One that is given must agree."""
    for flag, value in settings.given().items():
        if flag not in state.settings:
            if flag in settings.recipe.describe():
                _log.warning("%s has no effect, since the model comes from %s", flag, path)
            continue
        saved = state.settings[flag]
        if flag == "--target" and fold(value) == fold(saved):
            continue
        if flag == "--task" and state.schema:
            saved = state.schema.task
            if value == "classification" and saved != "regression":
                continue
        if not _migration.is_same_setting(saved, value):
            raise CheckpointError(
                f"{path} was made with different settings: {flag} was {saved or 'not given'}, and "
                f"is now {value}; give the same, or use a new checkpoint"
            )


@contextlib.contextmanager
def exclusive(path: str) -> Iterator[None]:
    """Refuse a second consumer, which would overwrite what the first has told the broker of."""
    with open(f"{os.path.realpath(path)}.lock", "ab") as lock:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CheckpointError(
                    f"another consumer is using {path}; give each its own checkpoint"
                ) from None
        yield
