"""One key's learner for the length of a batch: rows and state in, results and state out.

The state is a checkpoint. Its section "spark" has the order of the latest event that the gate took,
and the row and prediction of each held event, by the event's index.
"""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from online_curriculum import checkpoint
from online_curriculum.gate import Event, Stats
from online_curriculum.spark._job import Job

_REJECTIONS = ("invalid:", "late:", "error:")
# Fractions stay text until their column's reader has them, so that a decimal keeps its digits.
_decode = json.JSONDecoder(parse_float=str).decode


class Result(NamedTuple):
    row: str
    prediction: str | None
    gate_status: str
    gate_reason: str | None
    gate_follow_up: bool = False
    gate_checkpoint: bytes | None = None


class Keyed:
    def __init__(self, job: Job, state: bytes) -> None:
        sections = checkpoint._loads(state, "a key's state")
        section = sections.get("spark", {"latest": {}, "held": {}})
        self._job, self._columns = job, job.columns
        self._learner = sections["learner"]
        self._gate = self._learner._gate
        # A query that restarts with other order columns has nothing to compare them with.
        latest = section["latest"]
        self._latest = tuple(latest.values()) if list(latest) == list(job.columns.order) else ()
        self._unsettled: dict[int, tuple[str, str | None]] = section["held"]
        self._first_new = self._gate._ledger.seen
        self._has_key = True
        self._reasons: dict[int, str] = {}
        # The user's callbacks wait for `results`, so that a failing one is not taken for a bad row.
        self._callbacks = self._learner.on_drop, self._learner.on_change
        self._calls: list[Callable[[], object]] = []
        self._learner.on_drop, self._learner.on_change = self._on_drop, self._on_change

    @property
    def holds_events(self) -> bool:
        return bool(self._gate._ledger.held)

    def take(self, rows: list[str]) -> None:
        """Predict and learn `rows` in their order."""
        parsed = [(self._order(cells := _decode(row)), row, cells) for row in rows]
        # A hash breaks ties the same way on every run, without sorting them by their values.
        parsed.sort(key=lambda item: (item[0], zlib.crc32(item[1].encode()), item[1]))
        for order, row, cells in parsed:
            self._take_one(order, row, cells)

    def flush(self) -> None:
        self._learner._survive(self._learner.flush)

    def results(self) -> list[Result]:
        """A row for each new event, and for each earlier one that is no longer held."""
        held, results = self._gate._ledger.held, []
        for index, (row, prediction) in self._unsettled.items():
            if (reason := self._reasons.get(index)) is not None:
                status = "rejected" if reason.startswith(_REJECTIONS) else "dropped"
            else:
                status = "held" if index in held else "learned"
            follow_up = index < self._first_new
            if not (follow_up and status == "held"):
                results.append(Result(row, prediction, status, reason, follow_up))
        self._unsettled = {index: kept for index, kept in self._unsettled.items() if index in held}
        for call in self._calls:
            call()
        return results

    def state(self) -> bytes | None:
        """The checkpoint to go on from, after `results`. The rows with no key have none."""
        if not self._has_key:
            return None
        self._learner.on_drop, self._learner.on_change = self._callbacks
        latest = dict(zip(self._columns.order, self._latest, strict=False))
        section = {"latest": latest, "held": self._unsettled}
        return checkpoint._dumps({"learner": self._learner, "spark": section})

    def _on_drop(self, event: Event, reason: str) -> None:
        self._reasons[event.index] = reason
        if on_drop := self._callbacks[0]:
            self._calls.append(lambda: on_drop(event, reason))

    def _on_change(self, change: str, stats: Stats) -> None:
        if on_change := self._callbacks[1]:
            self._calls.append(lambda: on_change(change, stats))

    def _order(self, cells: dict[str, Any]) -> tuple[Any, ...]:
        """The row's place among its key's, or () if it has none."""
        order = []
        for name, read in self._columns.order.items():
            value = None if (cell := cells.get(name)) is None else read(cell)
            if value is None or (read is float and not math.isfinite(value)):
                return ()
            order.append(value)
        return tuple(order)

    def _take_one(self, order: tuple[Any, ...], row: str, cells: dict[str, Any]) -> None:
        columns, ledger = self._columns, self._gate._ledger
        self._has_key = cells.get(columns.key) is not None
        x = {n: read(c) for n, read in columns.features.items() if (c := cells.get(n)) is not None}
        if self._job.omits_missing:
            x = {name: value for name, value in x.items() if value == value}
        target = cells.get(columns.target)
        event = Event(x, None if target is None else columns.read_target(target))
        index = ledger.seen
        self._unsettled[index] = row, self._predict(x) if self._has_key and order else None
        if reason := self._refusal(order, event):
            self._gate._reject(event, reason)
            return
        failure = self._learner._survive(self._learner._learn, event)
        if ledger.seen == index:
            self._gate._reject(event, f"error: {failure}")
        # A rejected row must not make the sound ones before it late.
        if not self._reasons.get(index, "").startswith(_REJECTIONS):
            self._latest = max(self._latest, order)

    def _refusal(self, order: tuple[Any, ...], event: Event) -> str | None:
        columns = self._columns
        if not self._has_key:
            return f"invalid: the key {columns.key!r} is null"
        if not order:
            names = " or ".join(map(repr, columns.order))
            return f"invalid: the order {names} is null or not finite"
        if event.y is None:
            return f"invalid: the target {columns.target!r} is null"
        if len(event.x) < len(columns.features) and not self._job.omits_missing:
            name = next(name for name in columns.features if name not in event.x)
            return f"invalid: feature {name!r} is null; fill it in, or pass when_missing='omit'"
        if order < self._latest and self._job.rejects_late:
            return f"late: its key had already reached {', '.join(map(str, self._latest))}"
        return None

    def _predict(self, x: dict[str, Any]) -> str | None:
        try:
            prediction = self._learner.predict_one(x)
            return None if prediction is None else str(self._columns.prediction_type(prediction))
        except Exception:  # If the row is at fault, learning it gives the reason.
            return None
