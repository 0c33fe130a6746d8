"""A run's checkpoint: "learner" and "schema", ready to serve, and a section of the source's own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from online_curriculum import _migration, _sections
from online_curriculum._engine._files import naming
from online_curriculum._reading import Schema
from online_curriculum._storage import CheckpointError

# A kill then costs under a second's work, and saving a few percent of the time.
CHECKPOINT_EVERY = 10_000
# Enough of a setting to recognise it in a one-line message.
_SHOWN = 80


def save(path: str, learner: Any, schema: Schema | None, **sections: Any) -> None:
    with naming(path, "; any earlier checkpoint is still whole"):
        ready = {"learner": learner, "schema": schema and schema.to_state()}
        _sections.write(path, ready | sections)


def check_settings(path: str, saved: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse to go on under a setting that differs from the checkpoint's."""
    for flag, value in given.items():
        if flag in saved and not _migration.is_same_setting(saved[flag], value):
            was, now = _shown(saved[flag], value), _shown(value, saved[flag])
            raise CheckpointError(
                f"{path} was made with different settings: {flag} was {was}, and is now {now}; "
                "give the same, or use a new checkpoint"
            )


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
