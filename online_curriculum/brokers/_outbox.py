"""From outcomes to what a consumer gives out: predictions, alerts, dead letters and its error."""

from __future__ import annotations

import dataclasses
import json
import time
from collections.abc import Iterable
from typing import Any

from online_curriculum._engine import Key, Outcome, Raised, alert_cells, json_line, row_of, spelled
from online_curriculum._reading import BadRow, Record, Row, dead_letter, printable, quoted
from online_curriculum._scoring import residual
from online_curriculum._soundness import LARGEST
from online_curriculum.brokers._client import log
from online_curriculum.brokers._protocol import spell
from online_curriculum.brokers._settings import ConsumerSettings
from online_curriculum.brokers._state import ConsumerState
from online_curriculum.learners import core_of

# A broken producer can send thousands of bad messages a second. The dead letters have them all.
_WARNING_SECONDS = 10.0
# The live error is that of about the last 500 events.
_FADE = 0.998
_NO_ROW = Record("a held event", 0, (), ())


class Outbox:
    """All of it waits in the state, so that a checkpoint has whatever is not yet written."""

    def __init__(self, settings: ConsumerSettings, state: ConsumerState) -> None:
        self._settings, self._state = settings, state
        self.warn_at = 0.0

    def add_prediction(self, row: Row, outcome: Outcome, message_key: bytes | None) -> None:
        if outcome.predictions and self._settings.predictions and not outcome.is_label:
            key = message_key or _encoded(outcome.key)
            self._state.predictions.append((row.file, row.line, self._encode(row, outcome), key))

    def add(self, outcome: Outcome, row: Row | None) -> None:
        row = row or _NO_ROW
        is_labelled = outcome.event and outcome.event.y is not None
        if is_labelled and outcome.predictions and outcome.status not in ("unjoined", "rejected"):
            self._score(outcome)
        if "quarantine" in outcome.changes and outcome.explanation:
            whose = "" if outcome.key is None else f" for the key {quoted(outcome.key)}"
            log.info("A run is being held%s: %s", whose, printable(str(outcome.explanation)))
        for unlearned in outcome.unlearned:
            its_row = row_of(unlearned.event, self._settings.options.target)
            self._add_letter(its_row, unlearned.reason, unlearned.event.explanation)
            if unlearned.status == "rejected":
                self._warn(its_row, unlearned.reason)
        if outcome.error:
            self._warn(row, f"error: {explain(outcome.error)}")
        if outcome.callback_error:
            self._warn(row, f"a callback failed: {outcome.callback_error}")

    def _score(self, outcome: Outcome) -> None:
        state, prediction = self._state, outcome.predictions[0]
        assert state.schema and outcome.event
        y, is_quantity = outcome.event.y, state.schema.task == "regression"
        if prediction is not None:
            miss = min(residual(prediction, y), LARGEST) if is_quantity else float(prediction != y)
            for name in ("error", "passed_error")[: 1 + (outcome.status == "learned")]:
                total, count = state.errors.get(name, (0.0, 0.0))
                state.errors[name] = _FADE * total + miss, _FADE * count + 1

    def _encode(self, row: Row, outcome: Outcome) -> bytes:
        schema, extras = self._state.schema, self._settings.extras
        assert schema and outcome.event and isinstance(row, Record)
        core, cells = core_of(self._state.learners[outcome.key]), extras.cells(outcome, schema)
        fields = {
            "partition": row.file,
            "offset": spell(row.line),
            "prediction": cells["prediction"],
        }
        more: dict[str, Any] = {"id": outcome.event.id, "key": outcome.key}
        more |= {"time": None if outcome.key is None else schema.time_cell(row)}
        more |= {name: cells.get(name) for name in extras.columns(is_json=True)}
        if core.forecasts and core.forecasts.farthest is not None:
            more["forecast"] = spelled(core.forecasts.farthest, None)
            if ends := extras.interval and core.forecasts.farthest_interval:
                more["forecast_low"], more["forecast_high"] = (spelled(end, None) for end in ends)
        more["warning"] = core.watch.message
        fields |= {name: value for name, value in more.items() if value is not None}
        return json.dumps(fields, default=str).encode()

    def add_alerts(self, raised: Iterable[Raised]) -> None:
        for one in raised:
            row, alert = alert_cells(one, self._state.schema)
            partition, offset = (row.file, row.line) if row else ("", 0)
            text = json.dumps(
                {"partition": partition, "offset": spell(offset), **alert}, default=str
            )
            self._state.alerts.append((partition, offset, text.encode(), _encoded(alert["key"])))

    def _add_letter(self, row: Row, reason: str, explanation: object) -> None:
        row = dataclasses.replace(row, line=spell(row.line))
        if self._state.schema is None and isinstance(row, Record):
            row = BadRow(row.file, row.line, json.dumps(row.cells), reason)
        schema: Any = self._state.schema  # A `BadRow` needs none.
        letter = json_line(dead_letter(schema, row, reason, explanation))
        self._state.letters += letter.encode(errors="backslashreplace")

    def _warn(self, row: Row, reason: str) -> None:
        if (now := time.monotonic()) >= self.warn_at:
            self.warn_at = now + _WARNING_SECONDS
            log.warning(
                "%s, offset %s: %s; %s gets every message that is not learned",
                *(row.file, spell(row.line), printable(reason), self._settings.letters),
            )


def _encoded(key: Key) -> bytes | None:
    return None if key is None else key.encode(errors="backslashreplace")


def explain(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
