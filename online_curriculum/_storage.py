"""What is stored is plain data under public names, so that private code can change.

A public class is pickled under its public name. A private `Part` of one is stored as a dictionary
of its attributes. So renaming such an attribute is a change of format, and needs a migration.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

# Of checkpoints, and of gates and learners that are pickled on their own.
FORMAT = 2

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


class Part:
    """Its attributes are other parts, built-in values and containers, and public objects."""

    def to_state(self) -> dict[str, Any]:
        return {
            name: value.to_state() if isinstance(value, Part) else value
            for name, value in vars(self).items()
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Fill a new part. What `state` leaves out stays as it is."""
        for name, value in state.items():
            part = getattr(self, name)
            if isinstance(part, Part) and value is not None:
                part.restore(value)
            elif isinstance(part, collections.deque):  # Its limit is the code's to set.
                part.clear()
                part.extend(value)
            else:
                setattr(self, name, value)
