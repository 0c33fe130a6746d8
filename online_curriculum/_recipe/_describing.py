"""A model, teacher or pacing as plain text, to tell whether a checkpoint had the same."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from river import base

from online_curriculum import _river


def described(choice: Any) -> Any:
    """A name stays as it is. An object gives two texts: River's, which rounds, and an exact one."""
    if choice is None or isinstance(choice, str):
        return choice
    return _one_line(choice), _exact(choice)


def _one_line(value: Any) -> str:
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)).split())


def _exact(value: Any) -> str:
    if isinstance(value, base.Base):
        try:
            return type(value).__name__ + _exact(_river.parameters(value))
        except AttributeError:  # It does not keep its arguments, and so has a `repr` of its own.
            return _one_line(value)
    if isinstance(value, Mapping):
        return f"({', '.join(f'{name}={_exact(item)}' for name, item in value.items())})"
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(_exact, value))}]"
    if isinstance(value, set | frozenset):
        return _exact(sorted(map(_exact, value)))
    return value.__name__ if isinstance(value, type) else _one_line(value)
