"""The present format, and the way to it from any other."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from online_curriculum._store import _forecasters, _gates, _models, _rules, _runs, _schemas, _scores

# Of checkpoints, and of gates and learners that are pickled on their own.
FORMAT = 4
# For each kind of private part, the attributes that are stored. The others are rebuilt.
KEYS = {
    kind: keys.split()
    for area in (_gates, _rules, _models, _schemas, _scores, _runs)
    for kind, keys in area.KEYS.items()
}
# For each kind of data that says its format, the upgrade from format 1, from format 2, and so on.
_UPGRADES = _gates.UPGRADES | _forecasters.UPGRADES | _runs.UPGRADES

_Class = TypeVar("_Class", bound=type)


def stored_in(module: str) -> Callable[[_Class], _Class]:
    """Have pickles name a class by the public module that exports it."""

    def rename(kind: _Class) -> _Class:
        kind.__module__ = module
        return kind

    return rename


@stored_in("online_curriculum.checkpoint")
class CheckpointError(ValueError):
    """A checkpoint cannot be made or used. The message says why.

    Examples
    --------
    >>> from online_curriculum import checkpoint
    >>> try:
    ...     checkpoint.load(b"something else")
    ... except checkpoint.CheckpointError as error:
    ...     print(error)
    the state is not a checkpoint, or its first line is damaged

    """


def check_format(name: str, version: int) -> None:
    if version > FORMAT:
        raise CheckpointError(
            f"{name} has the newer format {version}, and this release reads up to {FORMAT}; "
            "upgrade online_curriculum"
        )


def upgraded(kind: str, state: dict[str, Any], version: int | None = None) -> dict[str, Any]:
    """`state` in the present format. Format 1 did not always say which it was."""
    version = version or state.get("format", 1)
    check_format(f"the {kind}", version)
    for upgrade in _UPGRADES[kind][version - 1 :]:
        state = upgrade(state)
    return state
