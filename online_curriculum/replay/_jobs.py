"""Spreads keys over processes. The log is still read, scored and written by one, in its order.

A key's learners are lent to a worker with the key's next rows, and recalled whenever the state has
to be whole. They stay with that worker meanwhile, so each worker is a pool of its own.
"""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import types
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any

import numpy as np

from online_curriculum._engine import (
    Batch,
    Extras,
    Key,
    Outcome,
    Results,
    Runner,
    RunState,
    Side,
    by_key,
)

_NOT_SENT = (
    "--jobs cannot send the model to another process ({}); define its classes and functions in a "
    "module other than the main script, or leave out --jobs"
)
# In a worker, each side's learner for each of the keys that it has been lent.
_borrowed: dict[Key, list[Any]] = {}


class Jobs:
    """Steps batches in up to `count` worker processes."""

    def __init__(self, count: int, state: RunState, runner: Runner) -> None:
        self._count, self._state, self._runner = count, state, runner
        self._workers: list[ProcessPoolExecutor] = []
        self._process_ids: list[int] = []
        # The rows that each worker has had, and the worker that has each key's learners.
        self._loads: list[int] = []
        self._lent: dict[Key, int] = {}

    def step(self, batch: Batch) -> Results:
        """Have the workers predict and learn a batch, each the rows of its own keys."""
        runner, outcomes = self._runner, {}
        groups = {key: found.tolist() for key, found in by_key(batch.keys).items()}
        learners = {key: runner.admit(key, batch.row(own[0])) for key, own in groups.items()}
        for i in groups.pop(None, ()):  # These could not be read.
            outcomes[i] = runner.take(batch.row(i), batch.event(i))
        shares: dict[int, tuple[list[int], dict[Key, Any]]] = {}
        for key in sorted(groups, key=lambda key: (key not in self._lent, -len(groups[key]))):
            is_new = key not in self._lent
            number = self._lent[key] = self._idlest() if is_new else self._lent[key]
            own, lent = shares.setdefault(number, ([], {}))
            own += groups[key]
            self._loads[number] += len(groups[key])
            if is_new:
                lent[key] = learners[key]
        answers = [self._send(number, batch, *share) for number, share in shares.items()]
        for (own, _), answer in zip(shares.values(), answers, strict=True):
            outcomes |= zip(own, _result(answer), strict=True)
        count = len(batch.ys)
        blank = np.zeros((runner.engine.side_count, count)), runner.engine.blank_details(count)
        return Results.of_batch(batch, runner.engine.classifies, *blank, outcomes)

    def recall(self) -> None:
        """Bring every learner back into the state."""
        answers = [self._workers[n].submit(_run, _give_back) for n in set(self._lent.values())]
        for answer in answers:
            for key, learners in _result(answer).items():
                for side, learner in zip(self._state.sides, learners, strict=True):
                    side.learners[key] = learner
                self._runner.engine.renew(key)
        self._lent, self._loads = {}, [0] * len(self._loads)

    def close(self) -> None:
        """End the workers, without waiting for the rows that they still have."""
        for process in multiprocessing.active_children() if self._workers else ():
            if process.pid in self._process_ids:
                process.kill()
        for worker in self._workers:
            worker.shutdown()

    def _idlest(self) -> int:
        """The number of the worker with the least work so far. It may be started now."""
        if len(self._workers) < self._count and all(self._loads):
            worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker)
            self._workers.append(worker)
            self._loads.append(0)
            # A new process would run the user's script again, and that need have no main guard.
            main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
            others = multiprocessing.active_children()
            try:
                worker.submit(int)
            finally:
                sys.modules["__main__"] = main
            started = set(multiprocessing.active_children()).difference(others)
            self._process_ids += [process.pid for process in started if process.pid]
        return self._loads.index(min(self._loads))

    def _send(self, number: int, batch: Batch, own: list[int], lent: Any) -> Future[Any]:
        try:
            data = pickle.dumps(lent)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise ValueError(_NOT_SENT.format(error)) from error
        rows = [(batch.row(i), batch.event(i)) for i in own]
        request = data, self._state.schema, self._runner.engine.extras, rows
        return self._workers[number].submit(_run, _step, *request)


def _result(answer: Future[Any]) -> Any:
    """Wait for a worker's answer, and give its warnings here."""
    try:
        result, caught = answer.result()
    except BrokenExecutor:
        raise RuntimeError("a process of --jobs ended before its work was done") from None
    for warning in caught:
        warnings.warn(warning, stacklevel=2)
    return result


def _start_worker() -> None:
    """Leave Ctrl-C to the replay, keep prints out of its output, and end if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)

    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _run(task: Callable[..., Any], *arguments: Any) -> tuple[Any, list[Any]]:
    """A task's result in a worker, and the warnings that it gave."""
    with warnings.catch_warnings(record=True) as caught:
        return task(*arguments), [_portable(one.message) for one in caught]


def _step(lent: bytes, schema: Any, extras: Extras, rows: Any) -> list[Outcome]:
    """In a worker: take over the newly `lent` learners, and step the rows."""
    try:
        _borrowed.update(pickle.loads(lent))
    except Exception as error:  # Unpickling runs the code of the model's own classes.
        raise ValueError(_NOT_SENT.format(error)) from None
    by_side = zip(*_borrowed.values(), strict=True)
    sides = [Side(dict(zip(_borrowed, learners, strict=True))) for learners in by_side]
    runner = Runner(RunState(schema=schema, sides=sides), extras=extras)
    outcomes = [runner.take(*row) for row in rows]
    for outcome in outcomes:
        outcome.error = outcome.error and _portable(outcome.error)
        outcome.callback_error = outcome.callback_error and _portable(outcome.callback_error)
    return outcomes


def _give_back() -> dict[Key, list[Any]]:
    learners = _borrowed.copy()
    _borrowed.clear()
    return learners


def _portable(error: Any) -> Any:
    """An exception that survives a pickle, as one whose class takes its own arguments does not."""
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        kind = UserWarning if isinstance(error, Warning) else RuntimeError
        return kind(f"{type(error).__name__}: {error}")
