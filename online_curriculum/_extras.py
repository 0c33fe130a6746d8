"""Imports of optional dependencies."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{module} is not installed; it comes with the extra "online-curriculum[{extra}]": '
            f'run pip install ".[{extra}]" in a checkout',
            name=error.name,
        ) from error
