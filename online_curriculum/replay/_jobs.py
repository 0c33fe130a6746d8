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
from typing import IO, Any

import numpy as np

from online_curriculum._engine import Engine, _batches
from online_curriculum._engine._batches import Batch, Steps, Way
from online_curriculum._engine._steps import Key
from online_curriculum.replay._state import State

_START = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as jobs; jobs.serve()"
_NOT_SENT = (
    "--jobs cannot send the model to another process ({}); define its classes and functions in a "
    "module other than the main script, or leave out --jobs"
)


class Jobs:
    def __init__(self, count: int, state: State, engine: Engine) -> None:
        self._count, self._state, self._engine = count, state, engine
        self._workers: list[subprocess.Popen[bytes]] = []
        # The rows that each worker has had, and the worker that has each key's learners.
        self._loads: list[int] = []
        self._lent: dict[Key, int] = {}

    def step(self, batch: Batch, way: Way) -> Steps:
        predictions, outcomes = np.zeros(len(batch.ys)), {}
        groups = {key: found.tolist() for key, found in _batches.by_key(batch.keys).items()}
        for key, positions in groups.items():
            self._engine.meet(key, batch.row(positions[0]))
        for i in groups.pop(None, ()):  # These could not be read.
            outcomes[i] = self._engine.take(batch.row(i), batch.event(i))
        shares: dict[int, tuple[list[int], dict[Key, Any]]] = {}
        for key in sorted(groups, key=lambda key: (key not in self._lent, -len(groups[key]))):
            is_new = key not in self._lent
            number = self._lent[key] = self._idlest() if is_new else self._lent[key]
            own, learners = shares.setdefault(number, ([], {}))
            own += groups[key]
            self._loads[number] += len(groups[key])
            if is_new:
                learners[key] = [lane.learners[key] for lane in self._state.lanes]
        schema = self._state.schema
        for number, (own, learners) in shares.items():
            rows = list(map(batch.row, own)), list(map(batch.event, own))
            self._send(number, (schema, len(self._state.lanes), learners, rows, way))
        for number, (own, _) in shares.items():
            predictions[own], handed = self._receive(number)
            outcomes |= {own[i]: outcome for i, outcome in handed.items()}
        return predictions, outcomes

    def recall(self) -> None:
        """Bring every learner back into the state."""
        numbers = sorted(set(self._lent.values()))
        for number in numbers:
            self._send(number, None)
        for number in numbers:
            for lane, learners in zip(self._state.lanes, self._receive(number), strict=True):
                lane.learners.update(learners)
        self._engine.renew(self._lent)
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
            _write(data, self._workers[number].stdin)

    def _receive(self, number: int) -> Any:
        worker = self._workers[number]
        if (data := _read(worker.stdout)) is None:
            raise RuntimeError(f"a process of --jobs ended with the status {worker.wait()}")
        answer, caught = pickle.loads(data)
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
    lanes: list[dict[Key, Any]] = []
    with contextlib.suppress(BrokenPipeError):
        while (data := _read(requests)) is not None:
            with warnings.catch_warnings(record=True) as caught:
                try:
                    request = pickle.loads(data)
                except Exception as error:  # Unpickling runs the code of the model's own classes.
                    answer: Any = ValueError(_NOT_SENT.format(error))
                else:
                    answer, lanes = _step(lanes, *request) if request else (lanes, [])
            _write(pickle.dumps((answer, [_portable(one.message) for one in caught])), answers)


def _step(
    lanes: list[dict[Key, Any]], schema: Any, count: int, lent: Any, rows: Any, way: Way
) -> tuple[Steps, list[dict[Key, Any]]]:
    lanes = lanes or [{} for _ in range(count)]
    for number, lane in enumerate(lanes):
        lane.update({key: learners[number] for key, learners in lent.items()})
    steps = _batches.step(Engine(lanes, schema), Batch.of(*rows), way)
    for outcome in steps[1].values():
        outcome.error = outcome.error and _portable(outcome.error)
        outcome.callback_error = outcome.callback_error and _portable(outcome.callback_error)
    return steps, lanes


def _portable(error: Any) -> Any:
    """An exception whose class takes arguments of its own does not survive a pickle."""
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        kind = UserWarning if isinstance(error, Warning) else RuntimeError
        return kind(f"{type(error).__name__}: {error}")


def _write(data: bytes, pipe: IO[bytes] | None) -> None:
    assert pipe
    pipe.write(len(data).to_bytes(8) + data)
    pipe.flush()


def _read(pipe: IO[bytes] | None) -> bytes | None:
    assert pipe
    size = int.from_bytes(pipe.read(8))
    data = pipe.read(size)
    return data if size and len(data) == size else None
