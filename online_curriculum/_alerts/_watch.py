"""One key's alerts: each starts at the row that causes it, and has exactly one end."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from online_curriculum._store import Part
from online_curriculum.gate import Explanation

from . import _state as state
from ._state import ERROR, HIGH, LOW, VALUE, Array, Records, is_of_quantity, new_records
from ._wording import explain

# At the default sensitivity, a record must be beaten by this share of the range between records.
_MARGIN = 0.25
# An alert ends after so many rows with nothing new, so that one incident is one alert.
_QUIET_ROWS = 16
# After a flat spell any change is infinitely new, so severities end here.
MAX_SEVERITY = 1000.0
# More rows than this are no spike.
_SPIKE_ROWS = 2


class Alert(NamedTuple):
    """An alert's start, with the `tag` of its first row, or its end, with that of its last."""

    kind: Literal["spike", "run", "stuck", "change", "divergence", "silence"]
    phase: Literal["start", "end"]
    count: int  # type: ignore[assignment]  # A tuple has a method of this name.
    explanation: str
    severity: float
    direction: str | None
    column: str | None
    tag: Any


class Reading(NamedTuple):
    """One row as a watch takes it. For a classifier, `y` is 1 for a wrong prediction, or else 0."""

    # Each is NaN if there is none. The time is in seconds.
    y: float
    prediction: float
    time: float
    tag: Any
    # The value that the gate knows to be a code or to be invalid, and whether it is a code.
    fault: tuple[Explanation, bool] | None = None
    # What the learner has said of a model that diverges, and the largest target that it has met.
    divergence: tuple[str, float] | None = None


@functools.cache
def _take() -> Any:
    """The compiled detector, whose import loads numba."""
    return importlib.import_module("._records", __package__).take


class Watch(Part):
    """One key's alerts. Faults, records and divergence have their own, so none hides another."""

    stored_as = "watch"

    def __init__(self, classifies: bool) -> None:
        self.records = new_records(classifies)
        # By cause, the fields of each open alert's end as it would be now, and under "quiet" the
        # rows since it had one. The cause is "record", "divergence", or a faulty column in a tuple.
        self.open: dict[Hashable, dict[str, Any]] = {}
        self.has_diverged = False

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"records": self.records._asdict()}

    def restore(self, stored: Mapping[str, Any]) -> None:
        super().restore({**stored, "records": Records(**stored["records"])})

    def take(self, reading: Reading, name: str, sensitivity: float) -> list[Alert]:
        """The alerts that a row starts or ends. `name` is the target's."""
        for alert in self.open.values():
            alert["quiet"] += 1
        found = list(self._divergence(reading, name))
        if reading.fault:
            found += self._fault(reading, *reading.fault)
        # A feature's fault spoils the prediction, but the target may still be news.
        if not (math.isnan(reading.y) or (reading.fault and reading.fault[0].column == name)):
            if reading.fault or "divergence" in self.open:
                reading = reading._replace(prediction=math.nan)
            row = np.array([[reading.y], [reading.prediction], [reading.time]], float)
            _take()(self.records, *row, 0, math.inf)
            found += self._judge(reading, name, sensitivity)
        ended = [
            c for c, one in self.open.items() if one["quiet"] >= _QUIET_ROWS and c != "divergence"
        ]
        return found + [self._end(cause) for cause in ended]

    def take_block(
        self, ys: Array, predictions: Array, times: Array, tag: Any, name: str, sensitivity: float
    ) -> Iterator[tuple[int, Alert]]:
        """`take` for rows with no fault that the gate knows of, each with its place. `tag` gives
        that of a place."""
        row = 0
        while row < len(ys):
            if is_calm := not self.open:
                row = _take()(self.records, ys, predictions, times, row, _MARGIN / sensitivity)
            if row < len(ys):
                reading = Reading(ys.item(row), predictions.item(row), times.item(row), tag(row))
                judge = self._judge if is_calm else self.take
                yield from ((row, alert) for alert in judge(reading, name, sensitivity))
            row += 1

    def end(self) -> list[Alert]:
        """End every open alert, since no more rows will come."""
        return [self._end(cause) for cause in list(self.open)]

    def _judge(self, reading: Reading, name: str, sensitivity: float) -> list[Alert]:
        """Start or extend an alert by what the detector found in this row. Returns any start."""
        figures = self.records.figures
        if figures[state.EXCESS] == math.inf:
            code = Explanation(name, reading.y, None, None, None)
            return self._fault(reading, code, is_code=True)
        severity = min(float(figures[state.EXCESS]) / _MARGIN, MAX_SEVERITY)
        started, is_new = [], severity > 1 / sensitivity
        if is_new and "record" not in self.open:
            is_one_row = self.records.spans[int(figures[state.SPAN])] == 1
            why = explain(self.records, name, reading.y, reading.prediction)
            direction = "up" if figures[state.SIDE] == HIGH else "down"
            kind: Any = "spike" if is_one_row else "run"
            start = Alert(kind, "start", 1, why, severity, direction, name, reading.tag)
            started = [self._start("record", start, reading.y)]
            # Its own rows will raise the bars, so it goes by those of this moment.
            self.open["record"]["bars"] = self.records.bars.tolist()
        elif alert := self.open.get("record"):
            # A running mean stays high for a while after a spike, which is no longer for that.
            if self._is_beyond(alert["bars"], 0) or (is_new and alert["kind"] == "run"):
                _extend(alert, reading.tag, reading.y)
            if is_new:
                alert["quiet"], alert["severity"] = 0, max(alert["severity"], severity)
        return started

    def _is_beyond(self, bars: list[Any], span: int) -> bool:
        """Whether the latest mean of the value, or of the error, is beyond these bars."""
        r = self.records
        # A move of less than one step does not keep a quantity's alert open.
        least_width = r.figures[state.LEAST_WIDTH] if is_of_quantity(r) else 0.0
        for signal in (VALUE, ERROR)[: len(r.counts) if span == 0 else 1]:
            mean = r.means[signal, span, r.counts[signal] % r.means.shape[2]]
            high, low = bars[signal][span][HIGH], -bars[signal][span][LOW]
            width = max(high - low, least_width)
            if low <= high and max(mean - high, low - mean) > _MARGIN / 2 * width:
                return True
        return False

    def _fault(self, reading: Reading, fault: Explanation, is_code: bool) -> list[Alert]:
        """Start or extend the alert for a column that has a code or an invalid value."""
        column, value = str(fault.column), fault.value
        if alert := self.open.get((column,)):
            _extend(alert, reading.tag, value)
            alert["quiet"] = 0
            return []
        bounds = [end for end in (fault.low, fault.high) if end is not None]
        why = str(fault) if bounds else f"{column} is {value:.15g}, which is a code for no reading"
        direction = "up" if value > max(bounds, default=0) else "down"
        kind: Any = "stuck" if is_code else "spike"
        start = Alert(kind, "start", 1, why, MAX_SEVERITY, direction, column, reading.tag)
        return [self._start((column,), start, value)]

    def _divergence(self, reading: Reading, name: str) -> Iterator[Alert]:
        if not reading.divergence:
            return
        message, largest = reading.divergence
        if not self.has_diverged:
            self.has_diverged = True
            start = Alert("divergence", "start", 1, message, MAX_SEVERITY, None, name, reading.tag)
            yield self._start("divergence", start, reading.y)
        elif alert := self.open.get("divergence"):
            _extend(alert, reading.tag, reading.y)
            if abs(reading.y - reading.prediction) <= largest:
                yield self._end("divergence")

    def _start(self, cause: Hashable, alert: Alert, value: float) -> Alert:
        self.open[cause] = alert._asdict() | {"phase": "end", "quiet": 0, "values": {value}}
        return alert

    def _end(self, cause: Hashable) -> Alert:
        """End an alert, and settle its kind by how long it lasted and whether the level stayed."""
        alert = self.open.pop(cause)
        if alert["kind"] in ("spike", "run") and alert["count"] > _SPIKE_ROWS:
            is_stuck = len(alert["values"]) == 1 and is_of_quantity(self.records)
            has_stayed = (
                "bars" in alert
                and alert["quiet"] >= _QUIET_ROWS
                and self._is_beyond(alert["bars"], -1)
            )
            alert["kind"] = "stuck" if is_stuck else "change" if has_stayed else "run"
        return Alert(*(alert[name] for name in Alert._fields))


def _extend(alert: dict[str, Any], tag: Any, value: float) -> None:
    """Count one more row. Two of its values are enough to show that it is not stuck."""
    alert["count"], alert["tag"] = alert["count"] + 1, tag
    if len(alert["values"]) == 1:
        alert["values"].add(value)
