"""Save and restore a learner with its teacher's state and its held events.

A checkpoint is a pickle: load one only from a source that you trust.
"""

from __future__ import annotations

import os
from typing import Any

from online_curriculum import _store
from online_curriculum._store import CheckpointError

__all__ = ["CheckpointError", "load", "save"]


def save(learner: Any, path: str | os.PathLike[str]) -> None:
    """Write `learner` to `path`. After a crash or a full disk, the previous file is still whole.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from river import linear_model
    >>> from online_curriculum import CurriculumRegressor, checkpoint
    >>> learner = CurriculumRegressor(linear_model.LinearRegression())
    >>> learner.learn_one({"a": 1.0}, 2.0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     checkpoint.save(learner, pathlib.Path(folder, "model.ckpt"))
    ...     checkpoint.load(pathlib.Path(folder, "model.ckpt")).stats.seen
    1

    """
    _store.write(path, {"learner": learner})


def load(source: str | os.PathLike[str] | bytes | bytearray) -> Any:
    """Return the learner in a checkpoint, given its path or its bytes.

    It reads what `save`, `replay` and `consume` write. After `replay --key`, the result is a
    dictionary of learners by key.
    """
    if isinstance(source, (bytes, bytearray)):
        return _store.loads(bytes(source), "the state")["learner"]
    return _store.read(source)["learner"]
