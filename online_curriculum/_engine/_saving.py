"""A run's checkpoint: "learner" and "schema", ready to serve, and a section of the source's own."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from online_curriculum import _store
from online_curriculum._engine._files import naming
from online_curriculum._options import RESULTS
from online_curriculum._reading import Schema
from online_curriculum._store import CheckpointError

# A kill then costs under a second's work, and saving a few percent of the time.
CHECKPOINT_EVERY = 10_000
# Enough of a setting to recognise it in a one-line message.
_SHOWN = 80


def keep_option() -> Any:
    text = "keep this many earlier checkpoints, as FILE.at-ROW, --checkpoint-every apart"
    return RESULTS(0, text, type=int, metavar="N", saved=False)


def save(path: str, learner: Any, schema: Schema | None, **sections: Any) -> None:
    with naming(path, "; any earlier checkpoint is still whole"):
        ready = {"learner": learner, "schema": schema and schema.to_state()}
        _store.write(path, ready | sections)


def keep(path: str, number: int, count: int) -> None:
    """Copy the checkpoint to `PATH.at-NUMBER`, and keep only the latest `count` such copies."""
    current = Path(path).resolve()
    draft, copy = (
        current.with_name(f"{current.name}.{end}") for end in ("partial", f"at-{number}")
    )
    with naming(os.fspath(copy)):
        shutil.copy(current, draft)
        draft.replace(copy)
    name = re.compile(re.escape(current.name) + r"\.at-(\d+)")
    found = (name.fullmatch(other) for other in os.listdir(current.parent))
    # After a return to an earlier one, the copies from beyond it go first.
    ranked = sorted((int(m[1]) <= number, int(m[1]), m[0]) for m in found if m)
    for *_, old in ranked[:-count]:
        current.with_name(old).unlink()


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
    """A long text is cut to where it departs from the other."""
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
