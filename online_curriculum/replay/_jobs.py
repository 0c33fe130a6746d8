"""Keys spread over processes. The log is still read, scored and written by one, in its order.

A key's learners are lent to a worker with the key's next rows, and recalled whenever the state has
to be whole. Workers are fresh interpreters, so the user's script is not run again, and they end
with their pipe, so a killed replay leaves none behind.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import warnings
from typing import Any

from online_curriculum._engine import (
    Batch,
    Extras,
    Key,
    Outcome,
    Runner,
    RunState,
    Side,
    by_key,
)

_START = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as jobs; jobs.serve()"
_NOT_SENT = (
    "--jobs cannot send the model to another process ({}); define its classes and functions in a "
    "module other than the main script, or leave out --jobs"
)
_CLOSED = (BrokenPipeError, EOFError, pickle.UnpicklingError)


class Jobs:
    def __init__(self, count: int, state: RunState, runner: Runner, extras: Extras) -> None:
        self._count, self._state, self._runner = count, state, runner
        self._extras = extras
        self._workers: list[Any] = []
        # The rows that each worker has had, and the worker that has each key's learners.
        self._loads: list[int] = []
        self._lent: dict[Key, int] = {}

    def step(self, batch: Batch) -> dict[int, Outcome]:
        """Each row's outcome, by its position."""
        outcomes = {}
        groups = {key: found.tolist() for key, found in by_key(batch.keys).items()}
        for key, positions in groups.items():
            self._runner.admit(key, batch.row(positions[0]))
        for i in groups.pop(None, ()):  # These could not be read.
            outcomes[i] = self._runner.take(batch.row(i), batch.event(i))
        shares: dict[int, tuple[list[int], dict[Key, Any]]] = {}
        for key in sorted(groups, key=lambda key: (key not in self._lent, -len(groups[key]))):
            is_new = key not in self._lent
            number = self._lent[key] = self._idlest() if is_new else self._lent[key]
            own, learners = shares.setdefault(number, ([], {}))
            own += groups[key]
            self._loads[number] += len(groups[key])
            if is_new:
                learners[key] = [side.learners[key] for side in self._state.sides]
        for number, (own, learners) in shares.items():
            rows = [(batch.row(i), batch.event(i)) for i in own]
            self._send(number, (learners, self._state.schema, self._extras, rows))
        for number, (own, _) in shares.items():
            outcomes |= zip(own, self._receive(number), strict=True)
        return outcomes

    def recall(self) -> None:
        """Bring every learner back into the state."""
        for number in set(self._lent.values()):
            self._send(number, None)
        for number in set(self._lent.values()):
            for key, learners in self._receive(number).items():
                for side, learner in zip(self._state.sides, learners, strict=True):
                    side.learners[key] = learner
                self._runner.renew(key)
        self._lent, self._loads = {}, [0] * len(self._loads)

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
            # That closes its pipes, one of which may have bytes that nobody will read.
            with contextlib.suppress(BrokenPipeError), worker:
                pass

    def _idlest(self) -> int:
        if len(self._workers) < self._count and all(self._loads):
            command = [sys.executable, "-c", _START, *map(os.fspath, sys.path)]
            pipe = subprocess.PIPE
            self._workers.append(subprocess.Popen(command, stdin=pipe, stdout=pipe))
            self._loads.append(0)
        return self._loads.index(min(self._loads))

    def _send(self, number: int, request: Any) -> None:
        try:
            data = pickle.dumps(request)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise ValueError(_NOT_SENT.format(error)) from error
        with contextlib.suppress(BrokenPipeError):  # The missing answer will tell.
            pickle.dump(data, pipe := self._workers[number].stdin)
            pipe.flush()

    def _receive(self, number: int) -> Any:
        worker = self._workers[number]
        try:
            answer, caught = pickle.load(worker.stdout)
        except _CLOSED:
            status = worker.wait()
            raise RuntimeError(f"a process of --jobs ended with the status {status}") from None
        for warning in caught:
            warnings.warn(warning, stacklevel=2)
        if isinstance(answer, Exception):
            raise answer
        return answer


def serve() -> None:
    """A worker's whole life."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The replay hears it too, and ends us.
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a model prints must stay out of the answers.
    borrowed: dict[Key, list[Any]] = {}
    with contextlib.suppress(*_CLOSED):
        while data := pickle.load(requests):
            with warnings.catch_warnings(record=True) as caught:
                try:
                    request = pickle.loads(data)
                except Exception as error:  # Unpickling runs the code of the model's own classes.
                    answer: Any = ValueError(_NOT_SENT.format(error))
                else:
                    answer = _step(borrowed, *request) if request else borrowed
                    borrowed = borrowed if request else {}
            pickle.dump((answer, [_portable(one.message) for one in caught]), answers)
            answers.flush()


def _step(
    borrowed: dict[Key, list[Any]], lent: Any, schema: Any, extras: Extras, rows: Any
) -> list[Outcome]:
    borrowed |= lent
    by_side = zip(*borrowed.values(), strict=True)
    sides = [Side(dict(zip(borrowed, learners, strict=True))) for learners in by_side]
    runner = Runner(RunState(schema=schema, sides=sides), extras=extras)
    outcomes = [runner.take(*row) for row in rows]
    for outcome in outcomes:
        outcome.error = outcome.error and _portable(outcome.error)
        outcome.callback_error = outcome.callback_error and _portable(outcome.callback_error)
    return outcomes


def _portable(error: Any) -> Any:
    """An exception whose class takes arguments of its own does not survive a pickle."""
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        kind = UserWarning if isinstance(error, Warning) else RuntimeError
        return kind(f"{type(error).__name__}: {error}")
