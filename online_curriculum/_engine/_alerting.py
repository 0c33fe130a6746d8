"""Turns a run's outcomes into alerts, with a `Watch` for each key and one check for silence."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import field
from typing import Any

import numpy as np

from online_curriculum._alerts import Alert, AlertState, Reading, Watch, duration
from online_curriculum._engine._answers import Outcome
from online_curriculum._engine._batches import by_key
from online_curriculum._engine._clock import Clock
from online_curriculum._engine._delay import NEVER, Delay
from online_curriculum._engine._results import Results
from online_curriculum._engine._state import Key
from online_curriculum._engine._steps import wall_times
from online_curriculum._reading import Record, Row, Schema, in_seconds
from online_curriculum.teachers import Array

ALERT_COLUMNS = (
    *("key", "time", "kind", "phase", "count", "explanation"),
    *("severity", "direction", "column"),
)

# A key, and one of its alerts.
Raised = tuple[Key, Alert]


@dataclasses.dataclass
class Alerting:
    """Raises a run's alerts, and keeps `state` up to date. `target` is the name of that column."""

    state: AlertState
    target: str
    classifies: bool
    sensitivity: float = 1.0
    silence: Delay = NEVER
    clock: Clock = field(default_factory=Clock)

    def take(self, outcome: Outcome, row: Row | None = None) -> Iterator[Raised]:
        """The alerts that a step starts or ends. `row` is given if it came in this step."""
        key, event = outcome.key, outcome.event
        if isinstance(row, Record) and event and not outcome.is_label:
            yield from self.hear(key, event.time, row)
        if outcome.judged and outcome.status != "rejected":
            alerts = self.watch(key).take(self._reading(outcome), self.target, self.sensitivity)
            yield from ((key, alert) for alert in alerts)
        if outcome.is_retired:
            yield from ((key, alert) for alert in self.state.forget(key))

    def hear(self, key: Key, time: float | None, row: Record | None) -> Iterator[Raised]:
        """Note a key's row. Yields the end of its silence, and the start of any other key's."""
        if self.silence != NEVER:
            span = self.silence.span(self.clock.time)
            moment, tag = self.clock.moment_of(time, span), row and row.tag
            alerts = self.state.silence.hear(key, moment, tag, span, self._why)
            yield from ((key, alert) for alert in alerts)
            yield from self.pass_time(0.0)

    def expect(self, keys: Iterable[Key]) -> None:
        """Count the silence of these keys from now, if they have not been heard from yet."""
        for key in keys if self.silence != NEVER else ():
            self.state.silence.expect(key, self.clock.now)

    def resume(self, keys: Collection[Key]) -> list[Raised]:
        """Go on for the keys that have learners. Returns the ends that nothing else would send.

        Those are for the keys that have gone meanwhile, and for silences that nobody looks for now.
        """
        gone = [key for key in self.state.keys if key not in keys]
        ended = [(key, alert) for key in gone for alert in self.state.forget(key)]
        if self.silence == NEVER:
            ended += self.state.silence.end_all()
            self.state.silence.stop_listening()
        self.expect(keys)
        return ended

    def take_all(self, results: Results) -> list[tuple[int, Raised]]:
        """`take` each step of a batch, and return the alerts in order, each with its position."""
        assert results.batch
        found, ys, predictions = [], results.ys, results.predictions[0]
        seconds = wall_times(results.times, results.batch.utc_offsets)[0]
        if self.classifies:
            ys, predictions = (ys != predictions).astype(float), np.full(len(ys), np.nan)
        # The detector alone can take a row that reached a gate, unless that has more to say of it.
        is_plain = np.ones(len(ys), bool)
        for i, outcome in results.outcomes.items():
            is_judged = outcome.judged and outcome.status != "rejected"
            is_plain[i] = bool(is_judged) and not (outcome.fault or outcome.divergence)
        for key, positions in by_key(results.keys).items():
            for part in np.split(positions, np.flatnonzero(~is_plain[positions])):
                if len(part) and not is_plain[first := part.item(0)]:
                    found += [(first, one) for one in self.take(results.outcomes[first])]
                    part = part[1:]
                if len(part):
                    rows = ys[part], predictions[part], seconds[part]
                    found += self._take_plain(key, part, rows, results)
        return sorted(found, key=lambda pair: pair[0])

    def _take_plain(
        self, key: Key, positions: Array, rows: tuple[Array, Array, Array], results: Results
    ) -> list[tuple[int, Raised]]:
        """The alerts, with their positions, of one key's rows that only the detector need see."""

        def tag(row: int) -> Any:
            return results.record(positions.item(row)).tag

        alerts = self.watch(key).take_block(*rows, tag, self.target, self.sensitivity)
        return [(positions.item(row), (key, alert)) for row, alert in alerts]

    def watch(self, key: Key) -> Watch:
        if key not in self.state.watches:
            self.state.watches[key] = Watch(self.classifies)
        return self.state.watches[key]

    def pass_time(self, seconds: float) -> Iterator[Raised]:
        """The silences that have begun, now that a consumer has waited for so long."""
        silence, limit = self.state.silence, self.silence
        silence.seconds += seconds
        most_seconds = limit.lag if limit.is_duration else math.inf
        return silence.check(self.clock.now, limit.span(self.clock.time), most_seconds, self._why)

    def end_all(self) -> list[Raised]:
        """End every open alert, as at the end of a log."""
        return [(key, alert) for key in self.state.keys for alert in self.state.end(key)]

    @property
    def _why(self) -> str:
        """The explanation of a silence alert."""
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
        elif outcome.label_time is not None:
            seconds = in_seconds(outcome.label_time)
        if y is None:  # It has only a fault to report.
            y = math.nan
        elif self.classifies:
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
