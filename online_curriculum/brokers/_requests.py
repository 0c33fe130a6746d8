"""An operator's request to a running consumer, as a file in a folder beside the checkpoint.

    NAME.asked -> NAME.taken -> NAME.done

Each step is a rename. So a request is carried out at most once, and never after it is withdrawn.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from online_curriculum._engine import exclusive
from online_curriculum._store import CheckpointError
from online_curriculum.brokers._client import log

# Longer than a consumer's longest wait for its broker, and its back-off.
_PATIENCE_SECONDS = 45.0
_POLL_SECONDS = 0.05


class Request(NamedTuple):
    path: Path
    releases: bool
    indices: list[int] | None
    key: str | None

    def answer(self, settled: list[int]) -> None:
        with contextlib.suppress(OSError):  # The operator may have gone.
            self.path.write_text(json.dumps(settled))
            self.path.replace(self.path.with_suffix(".done"))


def ask(
    checkpoint: str, *, releases: bool, indices: list[int] | None, key: str | None
) -> list[int]:
    """Return the indices of the events that the consumer has settled, once it has saved that."""
    if not os.path.isfile(checkpoint):
        raise ValueError(f"{checkpoint} is not a file; give the consumer's --checkpoint")
    with contextlib.suppress(CheckpointError), exclusive(checkpoint):  # A consumer has the lock.
        raise ValueError(f"no consumer is running on {checkpoint}; start it, and ask again")
    (folder := _folder(checkpoint)).mkdir(exist_ok=True)
    draft = folder / f"{time.time_ns()}-{uuid.uuid4().hex}.draft"
    asked, done = draft.with_suffix(".asked"), draft.with_suffix(".done")
    deadline = time.time() + _PATIENCE_SECONDS
    try:
        fields = {"releases": releases, "indices": indices, "key": key, "until": deadline}
        draft.write_text(json.dumps(fields))
        draft.replace(asked)
        while not done.exists():
            if time.time() > deadline:
                raise TimeoutError(
                    f"no consumer on {checkpoint} has answered; its log says whether it acted"
                )
            time.sleep(_POLL_SECONDS)
        settled: list[int] = json.loads(done.read_text())
        return settled
    finally:
        for path in (draft, asked, done):
            path.unlink(missing_ok=True)


def take(checkpoint: str) -> Iterator[Request]:
    for asked in sorted(_folder(checkpoint).glob("*.asked")):
        try:
            path = asked.replace(asked.with_suffix(".taken"))
            fields: dict[str, Any] = json.loads(path.read_text())
            indices = fields["indices"] and [*fields["indices"]]
            request = Request(path, fields["releases"], indices, fields.get("key"))
            # One that a killed command left must not act on other events, days later.
            is_current = time.time() <= fields["until"]
        except (OSError, ValueError, TypeError, KeyError) as error:
            log.warning("The request %s cannot be read: %s", asked, error)
            continue
        if is_current:
            yield request


def _folder(checkpoint: str) -> Path:
    return Path(f"{os.path.realpath(checkpoint)}.requests")
