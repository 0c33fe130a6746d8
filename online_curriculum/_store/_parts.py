"""A private object as plain data."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import Any, ClassVar

from online_curriculum._store._formats import KEYS


class Part:
    """Stores the attributes that the format lists under `stored_as`, and no others.

    They are other parts, built-in values and containers, and public objects.
    """

    stored_as: ClassVar[str]

    def to_state(self) -> dict[str, Any]:
        return {
            key: value.to_state() if isinstance(value := getattr(self, key), Part) else value
            for key in KEYS[self.stored_as]
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Fill a new part. What `state` leaves out stays as it is."""
        for key in filter(state.__contains__, KEYS[self.stored_as]):
            part, value = getattr(self, key), state[key]
            if isinstance(part, Part) and value is not None:
                part.restore(value)
            elif isinstance(part, collections.deque):  # Its limit is the code's to set.
                part.clear()
                part.extend(value)
            else:
                setattr(self, key, value)
