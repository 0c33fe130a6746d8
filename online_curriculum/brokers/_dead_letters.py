"""The dead-letter file. Letters go into a checkpoint first and here second, so each comes once."""

from __future__ import annotations

import logging
import os

from online_curriculum._engine._files import naming

_log = logging.getLogger("online_curriculum.brokers")


def size(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0


def complete(path: str, start: int, letters: bytes | bytearray) -> None:
    """Make `letters` follow the first `start` bytes, however many of them are there already."""
    # Opened each time, so that the file can be rotated.
    with naming(path), open(path, "a+b") as file:
        file.seek(start)
        present = file.read(len(letters))
        if size(path) < start or not letters.startswith(present):
            _log.warning("%s has changed, so its latest letters are written again", path)
            present = b""
        file.write(letters[len(present) :])
        file.flush()
        os.fsync(file.fileno())
