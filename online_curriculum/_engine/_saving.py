"""A run's checkpoints: writing them, starting from one, and comparing its settings."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from online_curriculum import _store
from online_curriculum._engine._files import naming
from online_curriculum._engine._settings import RunSettings
from online_curriculum._engine._state import RunState, Side
from online_curriculum._reading import Schema
from online_curriculum._store import CheckpointError

# Enough of a setting to recognise it in a one-line message.
_SHOWN = 80


class Checkpoints:
    """Writes a run's checkpoint, last saved at `row`, and keeps earlier ones `apart` rows apart."""

    def __init__(self, settings: RunSettings, row: int, apart: int = 1) -> None:
        self._settings, self._saved_row, self._apart = settings, row, apart

    def save(self, sections: dict[str, Any], row: int) -> None:
        path, before = self._settings.checkpoint, self._saved_row
        assert path is not None
        if (
            self._settings.keep_checkpoints
            and before
            and row // self._apart > before // self._apart
        ):
            self._keep(Path(path).resolve())
        with naming(path, "; any earlier checkpoint is still whole"):
            _store.write(path, sections)
        self._saved_row = row

    def _keep(self, current: Path) -> None:
        """Copy the checkpoint to `PATH.at-ROW`, and delete the oldest such copies."""
        row = self._saved_row
        draft, copy = (Path(f"{current}.{end}") for end in ("partial", f"at-{row}"))
        with naming(os.fspath(copy)):
            shutil.copy(current, draft)
            draft.replace(copy)
        name = re.compile(re.escape(current.name) + r"\.at-(\d+)")
        found = (name.fullmatch(other) for other in os.listdir(current.parent))
        # After a return to an earlier one, the copies from beyond it go first.
        ranked = sorted((int(m[1]) <= row, int(m[1]), m[0]) for m in found if m)
        for *_, old in ranked[: -self._settings.keep_checkpoints]:
            current.with_name(old).unlink()


def trained(sections: Mapping[str, Any]) -> RunState:
    """The learners and the schema that any checkpoint serves, with nothing else of its run."""
    found, schema = sections["learner"], sections.get("schema")
    learners = found if type(found) is dict else {} if found is None else {None: found}
    return RunState(schema=Schema.from_state(schema) if schema else None, sides=[Side(learners)])


def resumable(sections: dict[str, Any], path: str) -> dict[str, Any]:
    """The sections to resume from. For a finished replay, they are from before its last flush."""
    return _store.loads(sections["resume"], path) if "resume" in sections else sections


def changed_settings(
    path: str, saved: Mapping[str, Any], given: Mapping[str, Any], changeable: Container[str]
) -> dict[str, str]:
    """A sentence for each flag that differs from the checkpoint's. Refuses one that must not."""
    changes = {}
    for flag, value in given.items():
        old = saved.get(flag)
        if _store.is_same_setting(old, value) if flag in saved else not value:
            continue
        change = f"{flag} was {_shown(old, value)}, and is now {_shown(value, old)}"
        if flag in changeable:
            changes[flag] = change
        elif flag in saved:
            raise CheckpointError(
                f"{path} was made with different settings: {change}; "
                "give the same, or use a new checkpoint"
            )
    return changes


def _shown(value: Any, other: Any) -> str:
    """A setting as a message shows it. A long text is cut to where it departs from `other`."""
    if isinstance(value, bool) or value in (None, []):
        return "given" if value else "not given"
    if isinstance(value, tuple):  # An object, as River prints it and exactly.
        is_alike = isinstance(other, tuple) and value[0] == other[0]
        value, other = value[is_alike], other[is_alike] if isinstance(other, tuple) else other
    text = repr(value)
    if len(text) <= _SHOWN:
        return text
    differences = (i for i, (a, b) in enumerate(zip(text, repr(other), strict=False)) if a != b)
    start = max(0, next(differences, 0) - _SHOWN // 2)
    return f"{'...' * bool(start)}{text[start : start + _SHOWN]}..."
