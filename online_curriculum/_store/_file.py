"""The checkpoint file: one line of JSON (its kind, format version, River's version, and a SHA-256),
then a pickled dictionary of named sections. "learner" is always one. Each way in adds its own.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import itertools
import json
import os
import pickle
import shutil
import time
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import river

from online_curriculum._store import _formats
from online_curriculum._store._formats import CheckpointError
from online_curriculum._store._retired import Format1Unpickler

_KIND = "online_curriculum checkpoint"
# Fixed, so that a newer Python writes what an older one can read.
_PICKLE_PROTOCOL = 5
_OF_USER = ("on_drop", "on_change", "model", "difficulty", "pacing")
# In seconds, and about ten in all: long enough for another process to read a large checkpoint.
_WAITS_FOR_READERS = [0.01 * 2**n for n in range(10)]


class Pickled:
    """A learner that is pickled by itself, and comes back from a checkpoint as that learner.

    For thousands of them that takes far less time and memory, and one can serve many checkpoints.
    """

    def __init__(self, learner: Any) -> None:
        _pickle(learner, file := io.BytesIO(), {"learner": learner})
        self._data = _Compressed(file.getvalue())

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._data,)


class _Compressed:
    """Bytes that are kept and stored compressed, and come back from a checkpoint as they were."""

    def __init__(self, data: bytes) -> None:
        self._data = zlib.compress(data, zlib.Z_BEST_SPEED)

    def __reduce__(self) -> tuple[Any, ...]:
        return zlib.decompress, (self._data,)


class _Hashing:
    """Writes to a file, and keeps the checksum of what it has written."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.checksum = file, hashlib.sha256()

    def write(self, data: bytes) -> None:
        self.checksum.update(data)
        self._file.write(data)


def dumps(sections: dict[str, Any]) -> bytes:
    _dump(sections, file := io.BytesIO())
    return file.getvalue()


def _dump(sections: dict[str, Any], file: BinaryIO) -> None:
    """The pickle goes straight to the file, as it may be large. The header is then filled in."""
    body = _Hashing(file)
    file.write(_header(body))
    _pickle(sections, body, sections)
    file.seek(0)
    file.write(_header(body))


def _header(body: _Hashing) -> bytes:
    header = {
        "kind": _KIND,
        "format": _formats.FORMAT,
        "river": river.__version__,
        "sha256": body.checksum.hexdigest(),
    }
    return json.dumps(header).encode() + b"\n"


def _pickle(thing: Any, file: Any, sections: dict[str, Any]) -> None:
    try:
        pickle.dump(thing, file, _PICKLE_PROTOCOL)
    except OSError:
        raise
    except Exception as error:  # Pickling runs the code of the user's own classes.
        raise CheckpointError(
            f"the learner{_culprit(sections)} cannot be saved: {error}; "
            "replace lambdas and local functions with functions defined in a module"
        ) from error


def _culprit(sections: dict[str, Any]) -> str:
    """Which of the user's own objects cannot be pickled, to follow "the learner"."""
    saved = sections.get("learner")
    learners = saved.values() if isinstance(saved, dict) else [saved]
    for learner, name in itertools.product(learners, _OF_USER):
        try:
            pickle.dumps(getattr(learner, name, None), _PICKLE_PROTOCOL)
        except Exception:
            return f"'s {name}"
    return ""


def loads(data: bytes, name: str) -> dict[str, Any]:
    first_line, _, body = data.partition(b"\n")
    try:
        header = json.loads(first_line)
        kind, version, written_with = header["kind"], header["format"], header["river"]
    except (ValueError, TypeError, KeyError, RecursionError):
        kind = None
    if kind != _KIND or not isinstance(version, int) or version < 1:
        raise CheckpointError(f"{name} is not a checkpoint, or its first line is damaged")
    _formats.check_format(name, version)
    if hashlib.sha256(body).hexdigest() != header.get("sha256"):
        raise CheckpointError(f"{name} is damaged: its checksum does not match; restore a copy")
    try:
        unpickler = Format1Unpickler if version == 1 else pickle.Unpickler
        sections = _formats.upgraded("checkpoint", unpickler(io.BytesIO(body)).load(), version)
    except Exception as error:  # Unpickling runs the code of the model's own classes.
        raise CheckpointError(
            f"{name} cannot be opened: {error}; it needs the modules that define its model, and "
            f"was written with River {written_with} (this is {river.__version__})"
        ) from error
    return sections


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    return loads(Path(path).read_bytes(), os.fspath(path))


def write(path: str | os.PathLike[str], sections: dict[str, Any]) -> None:
    target = Path(path).resolve()
    # One fixed name, so that the next save clears what a killed one left.
    draft = target.with_name(f"{target.name}.partial")
    try:
        with open(draft, "wb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            _dump(sections, file)
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # A rename outlives a power cut only once its folder is synced.
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _replace(draft: Path, target: Path) -> None:
    """Windows refuses this while any process has `target` open, as `held` or a scanner may."""
    for wait in _WAITS_FOR_READERS:
        with contextlib.suppress(PermissionError):
            return os.replace(draft, target)
        time.sleep(wait)
    os.replace(draft, target)
