"""Copies of the user's model."""

from __future__ import annotations

import copy
from typing import Any

from river import base


def copy_of(model: Any) -> Any:
    memo: dict[int, Any] = {}
    twin = copy.deepcopy(model, memo)
    # In CPython 3.11, being copied leaves an object with a kind of dictionary that is slow to read
    # attributes from. That would cost the real model 12% for good, and an ordinary one costs 5%.
    for original in memo.get(id(memo), ()):
        if isinstance(original, base.Base):
            original.__dict__ = dict(original.__dict__)
    return twin
