"""Predictions from a checkpoint, for rows that are never learned."""

from __future__ import annotations

import contextlib
import copy
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from river import base
from river.time_series.base import Forecaster

from online_curriculum import _store
from online_curriculum._engine._answers import Extras, Outcome
from online_curriculum._engine._saving import trained
from online_curriculum._engine._steps import add_time, goes_by_time, needs_zeros
from online_curriculum._reading import (
    BadRow,
    InputError,
    Log,
    Observation,
    ReadOptions,
    Record,
    Row,
    fold,
    is_missing,
    quoted,
    with_roles,
    with_spelling,
)
from online_curriculum._scoring import Scorer
from online_curriculum.learners import CurriculumRegressor, FrozenRegressor, Learner, core_of
from online_curriculum.models import steps_until

MAX_STEPS = 100_000
# A model that was trained in Python has no record of its columns, and every table has a first one.
_ANY_COLUMN = "1"
# Each row has much the same names, and folding one takes a regular expression.
_fold = functools.lru_cache(maxsize=4096)(fold)


class Server:
    """Predicts rows with a checkpoint's learners. `formats` say how those rows are written."""

    def __init__(
        self, checkpoint: str | os.PathLike[str], formats: Mapping[str, Any], extras: Extras
    ) -> None:
        state = trained(_store.read(checkpoint))
        if (model := state.sides[0].first) is None:
            name = os.fspath(checkpoint)
            raise _store.CheckpointError(f"{name} has no model yet; let it learn first")
        if (extras.interval or extras.verdicts) and not isinstance(model, Learner):
            raise ValueError("--interval and --verdicts need a model with its gate")
        self._freezes = isinstance(model, CurriculumRegressor)
        self._frozen: dict[Any, FrozenRegressor] = {}
        model, schema, self._extras = _bare(model), state.schema, extras
        extras.check(classifies=isinstance(model, base.Classifier))
        for learner in state.learners.values() if extras.interval else ():
            learner.confidence_level = extras.interval
        self._forecasts, self._goes_by_time = isinstance(model, Forecaster), goes_by_time(model)
        self._learners: dict[Any, Any] = state.learners
        if self._forecasts:
            if extras.verdicts:
                raise ValueError("a forecast ahead uses no target, so it has no --verdicts")
            kind = _ForecastsByTime if self._goes_by_time else _ForecastsByRow
            self._learners = {key: kind(one, extras) for key, one in state.learners.items()}
        self._roles = schema.roles if schema else []
        target = schema.options.target if schema else _ANY_COLUMN
        self._options = options = ReadOptions(target=target, **formats)
        if schema:
            schema = with_spelling(schema, options.decimal, options.date_format)
            # Whatever only learning needs cannot spoil a prediction.
            schema = with_roles(schema, truth=None, **{} if self._goes_by_time else {"time": None})
            schema.needs_zeros = needs_zeros(model)
        self._schema = schema
        # The latest row's columns, and the places and names of those that the model has a use for.
        self._names: tuple[str, ...] = ()
        self._kept: list[int] = []
        self._kept_names: tuple[str, ...] = ()

    def answers(
        self, paths: Sequence[str], note: Callable[[str], None], *, is_json: bool
    ) -> Iterator[dict[str, Any]]:
        """For each row: its place, the cells that identify it, and its prediction or problem."""
        roles = {
            role: [fold(name) for its_role, name in self._roles if its_role == role]
            for role in ("time", "key", "id", "target")
            if role in dict(self._roles)
        }
        columns = ["prediction", *self._extras.columns(is_json=is_json), "problem"]
        if self._forecasts:
            note("These are forecasts from the end of the model's log, which use no later target.")
        with Log(paths, self._options, schema=self._schema) as log:
            described = 0
            for row in log.rows():
                for file in log.opened[described:]:
                    note(file.description)
                    if file.absent:
                        note("Warning: the model's log had more columns, so it may predict badly.")
                    described += 1
                cells = {_fold(n): c for n, c in row.cells.items()} if type(row) is Record else {}
                answer: dict[str, Any] = {"file": row.file} if len(paths) > 1 else {}
                answer["line"] = row.line
                for role, names in roles.items():
                    parts = [cells[name] for name in names if cells.get(name) is not None]
                    answer[role] = (
                        parts[0] if len(parts) == 1 else " ".join(map(str, parts)) or None
                    )
                try:
                    found = self.predict(row)
                except InputError as error:
                    found = {"problem": error.reason}
                yield answer | {name: found.get(name) for name in columns}

    def predict(self, row: Row) -> dict[str, Any]:
        if isinstance(row, BadRow):
            raise row.error()
        event = self._read(row)
        if (learner := self._learners.get(event.key)) is None:
            raise InputError(
                f"there is no model for the key {quoted(event.key)}", row.file, row.line
            )
        if self._goes_by_time:
            add_time(event)
        outcome = learner.answer(event.x) if self._forecasts else self._answer(learner, event)
        return self._extras.cells(outcome, self._schema)

    def _answer(self, learner: Any, event: Observation) -> Outcome:
        extras, x = self._extras, event.x
        if self._freezes and event.key not in self._frozen:
            self._frozen[event.key] = FrozenRegressor(core_of(learner))
        outcome = Outcome(event, [prediction := learner.predict_one(x)])
        if extras.probabilities:
            is_gated = isinstance(learner, Learner)
            shares = (
                core_of(learner).answers.classify(x)[1] if is_gated else Scorer(learner).answer(x)
            )
            outcome.probabilities = [shares]
        if extras.interval and prediction is not None and core_of(learner).intervals.has_errors:
            outcome.interval = self._frozen[event.key].interval(prediction)
        if extras.verdicts and event.y is not None:
            outcome.verdict = learner.judge_one(x, event.y)
        return outcome

    def _read(self, row: Record) -> Observation:
        if not self._schema:
            cells = row.cells.items()
            return Observation({n: _plain(cell) for n, cell in cells if not is_missing(cell)}, None)
        if row.names != self._names:
            needed = set(map(fold, self._schema.inputs))
            needed |= {fold(self._schema.options.target)} if self._extras.verdicts else set()
            self._names = row.names
            self._kept = [i for i, name in enumerate(row.names) if fold(name) in needed]
            self._kept_names = tuple(row.names[i] for i in self._kept)
        values = [row.values[i] for i in self._kept]
        try:
            return self._schema.event(Record(row.file, row.line, self._kept_names, values))
        except InputError as error:  # Its advice is for the flags of a replay.
            raise InputError(error.cause, row.file, row.line) from None


class _ForecastsByTime:
    """A row gets the forecast for its time and its features, whatever was asked before."""

    def __init__(self, learner: Any, extras: Extras) -> None:
        self._learner, self._has_intervals = learner, bool(extras.interval)

    def answer(self, x: dict[str, Any]) -> Outcome:
        steps = steps_until(_bare(self._learner), x)
        if not 0 < steps <= MAX_STEPS:
            where = f"over {MAX_STEPS:,} steps after" if steps else "not after"
            raise InputError(f"the time is {where} the last one that the model has learned")
        outcome = Outcome(predictions=self._learner.forecast(1, [x]))
        core: Any = self._has_intervals and core_of(self._learner)
        if core and core.intervals.has_errors:
            [outcome.interval] = core.forecasts.intervals(outcome.predictions, [x])
        return outcome


class _ForecastsByRow:
    """Each row is the next step, on a copy that takes each forecast for what happened."""

    def __init__(self, learner: Any, extras: Extras) -> None:
        self._learner, self._has_intervals = learner, bool(extras.interval)
        self._model, self._steps = copy.deepcopy(_bare(learner)), 0
        # For the steps so far and some more, what to add to a forecast to get its interval.
        self._margins: list[tuple[float, float]] = []

    def answer(self, x: dict[str, Any]) -> Outcome:
        forecast = Scorer(self._model).answer(x)
        self._model.learn_one(y=forecast, x=x)
        self._steps += 1
        if not isinstance(self._learner, Learner):
            return Outcome(predictions=[forecast])
        core: Any = core_of(self._learner)
        forecast += core.trainer.shift
        outcome = Outcome(predictions=[core.answers.within_range(forecast)])
        if self._has_intervals and core.intervals.has_errors:
            if self._steps > len(self._margins):
                self._margins = core.forecasts.margins(
                    core.answers.forecast(2 * self._steps, None), None
                )
            low, high = (
                core.answers.within_range(forecast + end) for end in self._margins[self._steps - 1]
            )
            outcome.interval = low, high
        return outcome


def _bare(learner: Any) -> Any:
    return learner.model if isinstance(learner, Learner) else learner


def _plain(cell: Any) -> Any:
    """A cell as a number if it reads as one, for a model with no record of its columns."""
    with contextlib.suppress(ValueError):
        return float(cell) if isinstance(cell, str) else cell
    return cell
