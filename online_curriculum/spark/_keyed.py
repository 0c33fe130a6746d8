"""One key's learner for the length of a batch: rows and state in, results and state out.

The state is a checkpoint. Its section "spark" has the order of the latest event that the gate took,
and the row, prediction and extra cells of each held event, by the event's index.
"""

from __future__ import annotations

import datetime
import itertools
import json
import math
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from river import base

from online_curriculum import _fast, _store
from online_curriculum._engine import (
    Alerting,
    AlertState,
    Engine,
    Outcome,
    Raised,
    Side,
    add_times,
    alert_cells,
    goes_by_time,
    obstacle,
    ordinary_outcome,
)
from online_curriculum._reading import Observation
from online_curriculum.learners import core_of
from online_curriculum.spark._job import Job

# Fractions stay text until their column's reader has them, so that a decimal keeps its digits.
_decode = json.JSONDecoder(parse_float=str).decode


class ResultRow(NamedTuple):
    row: str
    prediction: str | None
    gate_status: str
    gate_reason: str | None = None
    gate_follow_up: bool = False
    gate_checkpoint: bytes | None = None
    gate_explanation: str | None = None
    # The cells of the columns that keywords add, if there are any.
    extras: Any = None


class _Row(NamedTuple):
    order: tuple[Any, ...]
    text: str
    event: Observation
    # The kind and the problem, if it is to be rejected.
    refusal: tuple[str, str] | None


class Keyed:
    def __init__(self, job: Job, state: bytes) -> None:
        sections = _store.loads(state, "a key's state")
        section = sections.get("spark", {"latest": {}, "held": {}})
        self._job, self._columns = job, job.columns
        self._learner = sections["learner"]
        self._core = core_of(self._learner)
        self._engine = Engine([Side({None: self._learner})], job.columns.target, extras=job.extras)
        self._needs_time = goes_by_time(self._learner.model) or job.has_alerts
        # A query that restarts with other order columns has nothing to compare them with.
        latest = section["latest"]
        self._latest = tuple(latest.values()) if list(latest) == list(job.columns.order) else ()
        # By the event's index: those that an earlier micro-batch left held, and the new ones.
        self._results = {
            i: ResultRow(row, prediction, "held", gate_follow_up=True, extras=extras)
            for i, (row, prediction, extras) in section["held"].items()
        }
        self._has_key, self._has_extras = True, bool(job.extras.columns())
        self._alerts: dict[int, list[dict[str, Any]]] = {}
        classifies = isinstance(self._learner, base.Classifier)
        self._alerting = Alerting(AlertState(), job.columns.target, classifies, job.sensitivity)
        self._alerting.state.restore(section.get("alerts", {"watches": {}}))

    @property
    def holds_events(self) -> bool:
        return bool(self._core.gate.ledger.waiting)

    def take(self, rows: list[str]) -> None:
        """Predict and learn `rows` in their order."""
        parsed = [(self._order(cells := _decode(row)), row, cells) for row in rows]
        # A hash breaks ties the same way on every run, without sorting them by their values.
        parsed.sort(key=lambda item: (item[0], zlib.crc32(item[1].encode()), item[1]))
        is_compiled = not obstacle(self._learner, self._job.extras) and _fast.pays(len(rows))
        for start in range(0, len(parsed), _fast.BLOCK_ROWS):
            block = [self._read(*item) for item in parsed[start : start + _fast.BLOCK_ROWS]]
            if is_compiled:
                self._take_block(block)
                continue
            for one in block:
                self._take_one(one)

    def flush(self) -> None:
        for outcome in self._engine.flush():
            self._carry(outcome)
        if self._results:  # An end needs a row to come with, and otherwise waits for the next.
            self._raise(self._alerting.end_all(), max(self._results))

    def results(self) -> list[ResultRow]:
        """A row for each new event, and for each earlier one that is no longer held."""
        for event in self._learner.held:
            self._settle(event.index, "held", None, event.explanation)
        results = []
        for index, result in self._results.items():
            if self._job.has_alerts and (raised := self._alerts.get(index)):
                result = result._replace(extras=(result.extras or {}) | {"alerts": raised})
            if result.gate_status != "held" or not result.gate_follow_up:
                results.append(result)
        return results

    def state(self) -> bytes | None:
        """The checkpoint to go on from. The rows with no key have none."""
        if not self._has_key:
            return None
        latest = dict(zip(self._columns.order, self._latest, strict=False))
        held = {
            index: (result.row, result.prediction, result.extras)
            for index, result in self._results.items()
            if result.gate_status == "held"
        }
        section = {"latest": latest, "held": held, "alerts": self._alerting.state.to_state()}
        return _store.dumps({"learner": self._learner, "spark": section})

    def _carry(self, outcome: Outcome) -> None:
        if outcome.callback_error:  # That is the program's fault, and not a row's.
            raise outcome.callback_error
        if self._job.has_alerts and outcome.index is not None:
            self._raise(self._alerting.take(outcome), outcome.index)
        for event in outcome.released:
            self._settle(event.index, "learned", None, None)
        for lost in outcome.unlearned:
            self._settle(lost.event.index, lost.status, lost.reason, lost.event.explanation)

    def _raise(self, raised: Iterable[Raised], index: int) -> None:
        for one in raised:
            cells = alert_cells(one, None)[1] | {"time": one[1].tag}
            self._alerts.setdefault(index, []).append(cells)

    def _settle(self, index: int, status: str, reason: str | None, explanation: object) -> None:
        """A learner may have held the event before it came to Spark."""
        if result := self._results.get(index):
            why = None if explanation is None else str(explanation)
            changes = {"gate_status": status, "gate_reason": reason, "gate_explanation": why}
            self._results[index] = result._replace(**changes)  # type: ignore[arg-type]

    def _order(self, cells: dict[str, Any]) -> tuple[Any, ...]:
        """The row's place among its key's, or () if it has none."""
        order = []
        for name, read in self._columns.order.items():
            value = None if (cell := cells.get(name)) is None else read(cell)
            if value is None or (read is float and not math.isfinite(value)):
                return ()
            order.append(value)
        return tuple(order)

    def _read(self, order: tuple[Any, ...], row: str, cells: dict[str, Any]) -> _Row:
        columns = self._columns
        self._has_key = cells.get(columns.key) is not None
        x = {n: read(c) for n, read in columns.features.items() if (c := cells.get(n)) is not None}
        if self._job.omits_missing:
            x = {name: value for name, value in x.items() if value == value}
        target = cells.get(columns.target)
        event = Observation(x, None if target is None else columns.read_target(target))
        event.time = _seconds(order[0]) if order and self._needs_time else None
        return _Row(order, row, event, self._refusal(order, event))

    def _take_block(self, rows: list[_Row]) -> None:
        """The compiled loop takes the ordinary rows, and the engine all others."""
        engine, events = self._engine, [row.event for row in rows]
        ys = [None if row.refusal else row.event.y for row in rows]
        block, details = _fast.Block.of([e.x for e in events], ys), engine.blank_details(len(rows))
        if engine.goes_by_time:
            add_times(block, events)
        loop, start = _fast.Loop(self._core.short_cut, block, details), 0
        answers = loop.probabilities if engine.classifies else loop.answers
        for stop in itertools.chain(loop.learn(), [len(rows)]):
            first = self._core.gate.ledger.seen - stop
            for i in range(start, stop):
                tag, own = str(rows[i].order[0]), [answers.item(i)]
                outcome = ordinary_outcome(events[i], tag, own, engine.classifies, details, i)
                outcome.index = first + i
                self._keep(rows[i], outcome)
            if stop < len(rows):
                self._take_one(rows[stop])
            start = stop + 1

    def _take_one(self, row: _Row) -> None:
        order, _, event, refusal = row
        if refusal and not (self._has_key and order):  # It has no place at which to be predicted.
            self._keep(row, self._engine.reject(event, None, *refusal))
        else:
            self._keep(row, self._engine.play(event, str(order[0]), refusal))

    def _keep(self, row: _Row, outcome: Outcome) -> None:
        """Make a row's result, and settle those of the rows that its step released or gave up."""
        assert outcome.index is not None
        prediction = self._spelled(next(iter(outcome.predictions), None))
        cells = self._job.extras.cells(outcome, None) if self._has_extras else None
        self._results[outcome.index] = ResultRow(row.text, prediction, outcome.status, extras=cells)
        self._carry(outcome)
        # A rejected row must not make the sound ones before it late.
        if outcome.status != "rejected":
            self._latest = max(self._latest, row.order)

    def _refusal(self, order: tuple[Any, ...], event: Observation) -> tuple[str, str] | None:
        columns = self._columns
        if not self._has_key:
            return "invalid", f"the key {columns.key!r} is null"
        if not order:
            names = " or ".join(map(repr, columns.order))
            return "invalid", f"the order {names} is null or not finite"
        if event.y is None:
            return "invalid", f"the target {columns.target!r} is null"
        for name in () if self._job.omits_missing else columns.features:
            if (value := event.x.get(name)) is None or value != value:
                what = "null" if value is None else value
                return (
                    "invalid",
                    f"feature {name!r} is {what}; fill it in, or pass when_missing='omit'",
                )
        # Rows are sorted, so only an earlier micro-batch makes one late.
        if order < self._latest and self._job.rejects_late:
            return "late", f"its key had already reached {', '.join(map(str, self._latest))}"
        return None

    def _spelled(self, prediction: Any) -> str | None:
        try:
            return None if prediction is None else str(self._columns.prediction_type(prediction))
        except (TypeError, ValueError, OverflowError):  # The column's type cannot hold it.
            return None


def _seconds(order: Any) -> float | None:
    if not isinstance(order, str):
        return float(order)
    try:
        moment = datetime.datetime.fromisoformat(order)
    except ValueError:  # Spark has years that Python lacks.
        return None
    return moment.replace(tzinfo=datetime.UTC).timestamp()
