"""Makes deep copies of the user's model, as quickly as it can, since the stream waits meanwhile."""

from __future__ import annotations

import copy
import gc
import io
import pickle
from typing import Any

from river import base

# Their classes are copied alike through a pickle and by their own `__deepcopy__`.
_KNOWN_PACKAGES = ("river.", "numpy")


class _Pickler(pickle.Pickler):
    """A pickler that lists the objects it meets, and refuses any with its own `__deepcopy__`."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.met: list[Any] = []

    def reducer_override(self, part: Any) -> Any:
        has_own_way = hasattr(part, "__deepcopy__") and not isinstance(part, type)
        if has_own_way and not type(part).__module__.startswith(_KNOWN_PACKAGES):
            raise pickle.PicklingError
        self.met.append(part)
        return NotImplemented


def copy_of(model: Any) -> Any:
    return sized_copy_of(model)[0]


def sized_copy_of(model: Any) -> tuple[Any, int]:
    """A copy, and the number of objects in it, by which its time can be told without a clock."""
    # A forest has half a million parts. Looking for garbage among them would take most of the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        twin, originals = _copied(model)
        # In CPython 3.11, being copied leaves an object with a kind of dictionary that is slow to
        # read attributes from. That would cost the real model 12% for good, and this one costs 5%.
        for original in originals:
            if isinstance(original, base.Base):
                original.__dict__ = dict(original.__dict__)
        return twin, len(originals)
    finally:
        if was_collecting:
            gc.enable()


def _copied(model: Any) -> tuple[Any, list[Any]]:
    """The copy, and the objects in the original. A pickle takes under half the time."""
    pickler = _Pickler(file := io.BytesIO())
    try:
        pickler.dump(model)
        return pickle.loads(file.getvalue()), pickler.met
    except Exception:  # As for a lambda. Pickling runs the code of the model's own classes.
        memo: dict[int, Any] = {}
        return copy.deepcopy(model, memo), memo.get(id(memo), [])
