"""Predictions from a checkpoint, for rows that are never learned."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from river.time_series.base import Forecaster

from online_curriculum import _store
from online_curriculum._engine import _feeding, _files, _warm
from online_curriculum._engine._outlook import outlook
from online_curriculum._reading import (
    BadRow,
    Event,
    InputError,
    Log,
    Options,
    Record,
    Row,
    Schema,
    fold,
    is_missing,
    quoted,
)
from online_curriculum._reading._cells import Notation
from online_curriculum._store import CheckpointError
from online_curriculum.learners._learner import Learner

# A model that was trained in Python has no record of its columns, and every table has a first one.
_ANY_COLUMN = "1"
# Each row has much the same names, and folding one takes a regular expression.
_fold = functools.lru_cache(maxsize=4096)(fold)


class Server:
    """`formats` are options that say how the new rows are saved."""

    def __init__(self, checkpoint: str | os.PathLike[str], formats: Mapping[str, Any]) -> None:
        sections = _store.read(checkpoint)
        found, state = sections["learner"], sections.get("schema")
        if found is None:
            raise CheckpointError(f"{os.fspath(checkpoint)} has no model yet; let it learn first")
        self._learners = found if type(found) is dict else {None: found}
        model = next(iter(self._learners.values()), None)
        model = model.model if isinstance(model, Learner) else model
        self._forecasts = isinstance(model, Forecaster)
        self._goes_by_time = _feeding.goes_by_time(model)
        if self._forecasts:
            self._learners = {key: outlook(one) for key, one in self._learners.items()}
        # Whatever only learning needs cannot spoil a prediction.
        unused = {"truth": None} | ({} if self._goes_by_time else {"time": None})
        self._schema: Schema | None = None
        # The latest row's columns, and the places of those that the model has a use for.
        self._names: tuple[str, ...] = ()
        self._kept: list[int] = []
        stored = state and Schema.from_state(state)
        self._roles = stored.options.role_columns(stored.columns) if stored else []
        self._options = Options(target=stored.options.target if stored else _ANY_COLUMN, **formats)
        if state:
            if self._options.date_format:
                state["options"]["date_format"] = self._options.date_format
            if self._options.decimal:
                state["notation"] = Notation.infer([], self._options.decimal)
            self._schema = _warm.with_roles(state, **unused)
            self._schema.needs_zeros = _feeding.needs_zeros(model)

    def answers(
        self, paths: Sequence[str], note: Callable[[str], None]
    ) -> Iterator[dict[str, Any]]:
        """For each row: its place, the cells that identify it, and its prediction or problem."""
        roles = {
            role: [fold(name) for its_role, name in self._roles if its_role == role]
            for role in ("time", "key", "id", "target")
            if role in dict(self._roles)
        }
        if self._forecasts:
            note("These are forecasts from the end of the model's log, which use no later target.")
        with Log(paths, self._options, schema=self._schema) as log:
            described = 0
            for row in log.rows():
                for line in log.describe()[described:]:
                    note(line)
                    if ", without " in line:
                        note("Warning: the model's log had more columns, so it may predict badly.")
                    described += 1
                cells = {_fold(n): c for n, c in row.cells.items()} if type(row) is Record else {}
                answer: dict[str, Any] = {"file": row.file} if len(paths) > 1 else {}
                answer["line"] = row.line
                for role, names in roles.items():
                    found = [cells[name] for name in names if cells.get(name) is not None]
                    answer[role] = (
                        found[0] if len(found) == 1 else " ".join(map(str, found)) or None
                    )
                try:
                    yield answer | {"prediction": self.predict(row), "problem": None}
                except InputError as error:
                    yield answer | {"prediction": None, "problem": error.reason}

    def predict(self, row: Row) -> Any:
        if isinstance(row, BadRow):
            raise row.error()
        event = self._event(row)
        if (learner := self._learners.get(event.key)) is None:
            raise InputError(
                f"there is no model for the key {quoted(event.key)}", row.file, row.line
            )
        if self._goes_by_time:
            _feeding.add_time(event)
        return _files.spelled(learner.predict_one(event.x), self._schema)

    def _event(self, row: Record) -> Event:
        if not self._schema:
            return Event(
                {n: _plain(cell) for n, cell in row.cells.items() if not is_missing(cell)}, None
            )
        if row.names != self._names:
            needed = set(map(fold, self._schema.inputs))
            self._names = row.names
            self._kept = [i for i, name in enumerate(row.names) if fold(name) in needed]
        names, values = ([cells[i] for i in self._kept] for cells in (row.names, row.values))
        try:
            return self._schema.event(Record(row.file, row.line, tuple(names), values))
        except InputError as error:  # Its advice is for the flags of a replay.
            raise InputError(error.reason.partition("; ")[0], row.file, row.line) from None


def _plain(cell: Any) -> Any:
    """For a model that was trained in Python, and so has no record of its columns."""
    with contextlib.suppress(ValueError):
        return float(cell) if isinstance(cell, str) else cell
    return cell
