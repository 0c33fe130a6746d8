"""Predictions while the gate still holds the first events."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from typing import Any

from river import base

from online_curriculum.gate import Event


def _copy_of(model: Any) -> Any:
    memo: dict[int, Any] = {}
    twin = copy.deepcopy(model, memo)
    # In CPython 3.11, being copied leaves an object with a kind of dictionary that is slow to read
    # attributes from. That would cost the real model 12% for good, and an ordinary one costs 5%.
    for original in memo.get(id(memo), ()):
        if isinstance(original, base.Base):
            original.__dict__ = dict(original.__dict__)
    return twin


class Understudy:
    """A copy of the model that has learned those first events that look sound so far.

    Learning cannot be undone, so the real model waits until the first events can be compared.
    Without a copy to answer meanwhile, that wait would cost accuracy on every clean stream.
    """

    def __init__(self) -> None:
        self.dismiss()

    def __reduce__(self) -> tuple[Any, ...]:
        return Understudy, ()  # It is made again when needed.

    def dismiss(self) -> None:
        self._model: Any = None
        self._learned: list[Event] = []

    def taught(self, model: Any, events: list[Event], teach: Callable[[Any, Event], None]) -> Any:
        if self._model is None or events[: len(self._learned)] != self._learned:
            self._model, self._learned = _copy_of(model), []
        for event in events[len(self._learned) :]:
            self._learned.append(event)
            # If the model cannot learn this event, that is reported when the real one tries.
            with contextlib.suppress(Exception):
                teach(self._model, event)
        return self._model
