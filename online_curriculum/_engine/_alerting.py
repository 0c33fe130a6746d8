"""From a run's outcomes to its alerts, for every key and by every route."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping
from dataclasses import field
from typing import Any

from online_curriculum._alerts import Alert, Reading, Silence, Watch, duration
from online_curriculum._engine._answers import Outcome
from online_curriculum._engine._clock import Clock
from online_curriculum._engine._delay import NEVER, Delay
from online_curriculum._reading import Record, Row, Schema, in_seconds
from online_curriculum._store import Part

ALERT_COLUMNS = (
    *("key", "time", "kind", "phase", "count", "explanation"),
    *("severity", "direction", "column"),
)

_Key = str | None
# A key, and one of its alerts.
Raised = tuple[_Key, Alert]


@dataclasses.dataclass
class AlertState(Part):
    stored_as = "alerts"

    watches: dict[_Key, Watch] = field(default_factory=dict)
    silence: Silence = field(default_factory=Silence)

    def open_kinds(self, key: _Key) -> list[str]:
        kinds = (
            [one["kind"] for one in self.watches[key].open.values()] if key in self.watches else []
        )
        return kinds + ["silence"] * (key in self.silence.open)

    def to_state(self) -> dict[str, Any]:
        watches = {key: watch.to_state() for key, watch in self.watches.items()}
        return super().to_state() | {"watches": watches}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore({**state, "watches": {key: Watch(False) for key in state["watches"]}})
        for key, watch in self.watches.items():
            watch.restore(state["watches"][key])


@dataclasses.dataclass
class Alerting:
    """It keeps `state` up to date. `target` is the name of that column."""

    state: AlertState
    target: str
    classifies: bool
    sensitivity: float = 1.0
    silence: Delay = NEVER
    clock: Clock = field(default_factory=Clock)

    def take(self, outcome: Outcome, row: Row | None = None) -> Iterator[Raised]:
        """`row` is the one that has just come, if this is its outcome."""
        key, event = outcome.key, outcome.event
        if self.silence != NEVER and isinstance(row, Record) and event and not outcome.is_label:
            span = self.silence.span(self.clock.time)
            moment, tag = self.clock.moment_of(event.time, span), row.tag
            yield from (
                (key, one) for one in self.state.silence.hear(key, moment, tag, span, self._why)
            )
            yield from self.pass_time(0.0)
        if outcome.judged and outcome.status != "rejected":
            alerts = self.watch(key).take(self._reading(outcome), self.target, self.sensitivity)
            yield from ((key, alert) for alert in alerts)
        if outcome.is_retired:
            yield from self.end(key)
            self.state.watches.pop(key, None)
            self.state.silence.heard.pop(key, None)

    def watch(self, key: _Key) -> Watch:
        if key not in self.state.watches:
            self.state.watches[key] = Watch(self.classifies)
        return self.state.watches[key]

    def pass_time(self, seconds: float) -> Iterator[Raised]:
        """The silences that have begun, now that a consumer has waited for so long."""
        silence, limit = self.state.silence, self.silence
        silence.seconds += seconds
        most_seconds = limit.lag if limit.is_duration else math.inf
        return silence.check(self.clock.now, limit.span(self.clock.time), most_seconds, self._why)

    def end(self, key: _Key) -> Iterator[Raised]:
        ended = self.state.watches[key].end() if key in self.state.watches else []
        return ((key, alert) for alert in (*ended, *self.state.silence.end(key)))

    def end_all(self) -> Iterator[Raised]:
        for key in {**self.state.watches, **self.state.silence.open}:
            yield from self.end(key)

    @property
    def _why(self) -> str:
        if self.silence.is_duration:
            return f"no row has come for {duration(math.ceil(self.silence.lag))}"
        unit = "rows of other keys" if self.clock.time is None else "units of time"
        return f"no row has come for {self.silence.lag:,.15g} {unit}"

    def _reading(self, outcome: Outcome) -> Reading:
        assert outcome.judged
        (y, tag), prediction = outcome.judged, next(iter(outcome.predictions), None)
        seconds = math.nan
        if (event := outcome.event) and event.time is not None:
            seconds = in_seconds(event.time) + event.utc_offset
        if self.classifies:
            y, prediction = float(prediction != y), None
        prediction = math.nan if prediction is None else prediction
        return Reading(float(y), prediction, seconds, tag, outcome.fault, outcome.divergence)


def alert_cells(raised: Raised, schema: Schema | None) -> tuple[Record | None, dict[str, Any]]:
    """An alert's row, if it has one, and its cells."""
    key, alert = raised
    row = Record(*alert.tag) if type(alert.tag) is tuple else None
    cells = alert._asdict() | {"key": key, "severity": round(alert.severity, 2)}
    cells["time"] = schema.time_cell(row) if schema and row else None
    return row, {name: cells[name] for name in ALERT_COLUMNS}
