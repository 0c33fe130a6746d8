"""A replay's checkpoints.

Besides "learner" and "schema", which are ready to serve, the file has the section "replay", with
the fields of `State`. Those are a checkpoint of their own, because at the end of the log they are
taken before delayed labels arrive and held events are settled, so that a longer log can go on.
"""

from __future__ import annotations

import collections
import os
from typing import Any

from online_curriculum import _migration, checkpoint
from online_curriculum._reading import Log
from online_curriculum.checkpoint import CheckpointError
from online_curriculum.replay._settings import Settings
from online_curriculum.replay._state import State

# Enough of a setting to recognise it in a one-line message.
_SHOWN = 80


def freeze(state: State) -> bytes:
    return checkpoint._dumps(state.to_state())


def served(state: State) -> Any:
    """The learner, or with keys a dictionary of learners."""
    learners = state.lanes[0].learners
    return learners.get(None, learners)


def save(path: str, state: State, frozen: bytes) -> None:
    ready = {"learner": served(state), "schema": state.schema.to_state()}
    try:
        checkpoint._write(path, ready | {"replay": {"state": frozen}})
    except OSError as error:
        reason = f"{error.strerror}; any earlier checkpoint is still whole"
        raise OSError(error.errno, reason, path) from error


def resume(settings: Settings) -> State | None:
    """The state to go on from, or None to start at the first row."""
    path = settings.checkpoint
    if path is None or not os.path.exists(path):
        return None
    wanted = settings.describe()  # This imports the user's module, which unpickling needs.
    section = checkpoint._read(path).get("replay")
    if section is None:
        raise CheckpointError(f"{path} holds a learner, but no replay to resume; use a new name")
    state = State.from_state(checkpoint._loads(section["state"], path))
    for flag, saved in state.settings.items():
        if not _migration.is_same_setting(saved, wanted.get(flag)):
            raise CheckpointError(
                f"{path} was made with different settings: {flag} was {_shown(saved)}, and is now "
                f"{_shown(wanted.get(flag))}; give the same, or use a new checkpoint"
            )
    return None if _is_outgrown(settings, state) else state


def _is_outgrown(settings: Settings, state: State) -> bool:
    """Whether rows added to the log change what was done before them. Refuses any other log."""
    if state.log_end:
        # The second pass began too early.
        last_whole_line, end = state.log_end
        with Log(settings.paths, settings.options, last_whole_line) as log:
            collections.deque(log.rows(), maxlen=0)
            return log.position != end
    with Log(settings.paths, settings.options, state.position) as rest:
        if not rest.repeatable:
            return False
        # A log that was shorter than the sample may now show other kinds of columns.
        try:
            with Log(settings.paths, settings.options) as log:
                outgrown = log.infer_schema().to_state() != state.first_schema
        except ValueError:
            outgrown = True
        # Predictions name their file once there are several.
        if settings.predictions and len(settings.paths) > 1:
            outgrown |= "file" not in state.headers["--predictions"]
        if outgrown:
            next(rest.rows(), None)
        return outgrown


def _shown(value: Any) -> str:
    if isinstance(value, bool) or value in (None, []):
        return "given" if value else "not given"
    text = repr(value)
    return text if len(text) <= _SHOWN else f"{text[: _SHOWN // 2]}...{text[-_SHOWN // 2 :]}"
