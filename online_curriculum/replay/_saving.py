"""A replay's checkpoints.

Besides "learner" and "schema", which are ready to serve, the file has the section "replay", with
the fields of `State`. Those are a checkpoint of their own, because at the end of the log they are
taken before delayed labels arrive and held events are settled, so that a longer log can go on.
"""

from __future__ import annotations

import collections
import os
import warnings
from typing import Any

from online_curriculum import _options, _store
from online_curriculum._engine import _saving
from online_curriculum._reading import Log
from online_curriculum.checkpoint import CheckpointError
from online_curriculum.replay._settings import Settings
from online_curriculum.replay._state import State


def freeze(state: State) -> bytes:
    return _store.dumps(state.to_state())


def served(state: State) -> Any:
    """The learner, or with keys a dictionary of learners."""
    learners = state.lanes[0].learners
    return learners.get(None, learners)


def save(path: str, state: State, frozen: bytes) -> None:
    _saving.save(path, served(state), state.schema, replay={"state": frozen})


def resume(settings: Settings) -> State | None:
    """The state to go on from, or None to start at the first row."""
    path = settings.checkpoint
    if path is None or not os.path.exists(path):
        return None
    wanted = _options.saved(settings)  # This imports the user's module, which unpickling needs.
    section = _store.read(path).get("replay")
    if section is None:
        raise CheckpointError(f"{path} holds a learner, but no replay to resume; use a new name")
    state = State.from_state(_store.loads(section["state"], path))
    # An older checkpoint lacks the newer flags, which were not given then.
    saved = {flag: None for flag, value in wanted.items() if value} | state.settings
    _saving.changed_settings(path, saved, wanted, _options.changeable(Settings))
    return None if _is_outgrown(settings, state) else state


def adopt(settings: Settings, state: State) -> dict[str, Any]:
    """Say which settings have changed since the checkpoint, and return those for the learners."""
    wanted, names = _options.saved(settings), _options.changeable(Settings)
    changes = _saving.changed_settings("", state.settings, wanted, names)
    changed = [names[flag] for flag in changes if settings.recipe.gate]
    for_learners = settings.recipe.gate_settings(changed, state.schema)
    for flag, change in changes.items():
        warnings.warn(f"{change}; that applies from row {state.rows + 1:,} on", stacklevel=2)
        state.settings[flag] = wanted[flag]
    return for_learners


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
