"""What happens to each message. Nothing here does I/O, and only a timeout reads a clock."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import json
import math
import time
from collections.abc import Iterable
from typing import Any

from online_curriculum import _options
from online_curriculum._engine import Engine, Outcome, json_line, new_runner, row_of, spelled
from online_curriculum._reading import (
    BadRow,
    Observation,
    Record,
    Row,
    Schema,
    dead_letter,
    printable,
    read_message,
)
from online_curriculum._scoring import residual
from online_curriculum._soundness import LARGEST
from online_curriculum.brokers._protocol import Message, spell
from online_curriculum.brokers._sample import Sample
from online_curriculum.brokers._settings import ConsumerSettings
from online_curriculum.brokers._state import ConsumerState, Plain, log
from online_curriculum.learners import ForecasterCore, core_of

# A broken producer can send thousands of bad messages a second. The dead letters have them all.
_WARNING_SECONDS = 10.0
# The live error is that of about the last 500 events.
_FADE = 0.998
_NO_ROW = Record("a held event", 0, (), ())


class Worker:
    def __init__(self, settings: ConsumerSettings, state: ConsumerState) -> None:
        self._settings, self._state = settings, state
        self._warn_at, self._worked_at = 0.0, time.monotonic()
        # False if an interrupt has landed in the middle of a message.
        self.is_whole = True
        if state.schema:
            self._start(state.schema)
            return
        recipe = settings.recipe
        if state.learners:
            recipe = type(recipe)(model=state.sides[0].first)
        self._sample = Sample(recipe.reading(settings.options), settings.sample)
        for partition, offset, value, _ in state.sample:
            self._sample.add(read_message(value, partition, offset))  # type: ignore[arg-type]

    def take(self, messages: Iterable[Message]) -> None:
        """Queue the messages that are new."""
        state, positions = self._state, self._state.positions
        self.is_whole = False
        for partition, offset, value, key in messages:
            if partition in positions and offset <= positions[partition]:
                state.redelivered += 1
            else:
                positions[partition] = offset
                state.waiting.append((partition, offset, value, key))
        self.is_whole = True

    def work(self, seconds: float) -> None:
        """Deal with queued messages, for about this long at most."""
        state, waiting = self._state, self._state.waiting
        deadline = time.monotonic() + seconds
        if state.schema is None:
            while waiting and not self._sample.is_full:
                self._add_to_sample(waiting.popleft())
            if not self._sample.is_full:
                return
            self.end_sample()
        self.is_whole = False
        while waiting and time.monotonic() < deadline:
            self._play(*waiting.popleft())
        before, self._worked_at = self._worked_at, time.monotonic()
        if not waiting:
            self._carry_all(self._runner.let_time_pass(self._worked_at - before))
        self.is_whole = True
        now, since = time.time(), state.held_since
        state.held_since = {index: since.get(index, now) for index in self._held()}

    def overrule(self, indices: list[int] | None, *, releases: bool) -> list[int]:
        """Settle those of the events that are still held, and return their indices."""
        if chosen := [index for index in self._held() if indices is None or index in indices]:
            self.is_whole = False
            self._carry(self._engine().overrule(None, chosen, None if releases else "manual"))
            self.is_whole = True
            self.work(0)
        log.info("%s %d events on request", "Released" if releases else "Dropped", len(chosen))
        return chosen

    def end_sample(self) -> None:
        """Infer the schema, if need be from a short sample, because no more messages will come."""
        if self._state.schema is None and self._state.sample:
            schema = self._infer()
            self._sample.warn_if_unlabelled()
            for column, description in schema.describe().items():
                log.info("Column %s: %s", column, description)

    def served(self) -> Any:
        """The learner. If there is none yet, the one that the short sample would give."""
        if self._state.learners or self._state.schema or not self._sample.is_usable:
            return self._state.served
        state = copy.deepcopy(self._state)
        worker = Worker(dataclasses.replace(self._settings, predictions=None), state)
        worker._warn_at = math.inf
        with contextlib.suppress(ValueError):
            worker._infer()
            worker.work(math.inf)
        return state.served

    def _engine(self) -> Engine:
        """There may be a learner before there is a schema, and so a runner."""
        return self._runner if self._state.schema else Engine(self._state.sides, explain=_explain)

    def _held(self) -> list[int]:
        learners = self._state.learners.values()
        return [index for learner in learners for index in core_of(learner).gate.held_indices]

    def _add_to_sample(self, message: Plain) -> None:
        partition, offset, value, _ = message
        self.is_whole = False
        if isinstance(row := read_message(value, partition, offset), BadRow):
            self._carry(
                self._engine().reject(Observation({}, None), row, "invalid", row.reason), row
            )
        else:
            self._state.sample.append(message)
            self._sample.add(row)
        self.is_whole = True

    def _infer(self) -> Schema:
        state, schema = self._state, self._sample.schema()
        # Nobody knows the model flags of a learner that came ready-made.
        unknown = {} if state.settings else _options.saved(self._settings.recipe)
        saved = _options.saved(self._settings).items()
        if not state.learners:
            state.learners[None] = self._settings.recipe.learner(schema)
        state.settings = {flag: value for flag, value in saved if flag not in unknown}
        self._start(schema)
        state.waiting.extendleft(reversed(state.sample))
        state.sample = []
        return schema

    def _start(self, schema: Schema) -> None:
        state, settings = self._state, self._settings
        state.schema = schema
        self._runner = new_runner(state, [settings.recipe], settings.timeout, explain=_explain)
        changes, outcomes = self._runner.adopt(settings.given(), _options.changeable(settings))
        self._carry_all(outcomes)
        if changes and state.settings.get("--no-gate"):
            changes = {"": f"The checkpoint has no gate to take {', '.join(changes)}"}
        for change in changes.values():
            log.warning("%s", change)

    def _play(self, partition: str, offset: Any, value: Any, key: Any) -> None:
        state, row = self._state, read_message(value, partition, offset)
        outcome = self._runner.step(row)
        self._carry_all(outcome.earlier)
        if outcome.predictions and self._settings.predictions and not outcome.is_label:
            state.predictions.append((partition, offset, self._encode(row, outcome), key))
        state.unlabelled += outcome.status == "unlabelled"
        if outcome.predictions and outcome.status not in ("unlabelled", "unjoined", "rejected"):
            self._score(outcome)
        self._carry(outcome, row)

    def _score(self, outcome: Outcome) -> None:
        state, prediction = self._state, outcome.predictions[0]
        assert state.schema and outcome.event
        y, is_quantity = outcome.event.y, state.schema.task == "regression"
        if prediction is not None:
            miss = min(residual(prediction, y), LARGEST) if is_quantity else float(prediction != y)
            for name in ("error", "passed_error")[: 1 + (outcome.status == "learned")]:
                total, count = state.errors.get(name, (0.0, 0.0))
                state.errors[name] = _FADE * total + miss, _FADE * count + 1

    def _carry_all(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._carry(outcome)

    def _carry(self, outcome: Outcome, row: Row = _NO_ROW) -> None:
        if "quarantine" in outcome.changes and outcome.explanation:
            log.info("A run is being held: %s", printable(str(outcome.explanation)))
        for unlearned in outcome.unlearned:
            its_row = row_of(unlearned.event, self._settings.options.target)
            self._add_letter(its_row, unlearned.reason, unlearned.event.explanation)
            if unlearned.status == "rejected":
                self._warn(its_row, unlearned.reason)
        if outcome.error:
            self._warn(row, f"error: {_explain(outcome.error)}")
        if outcome.callback_error:
            self._warn(row, f"a callback failed: {outcome.callback_error}")

    def _encode(self, row: Row, outcome: Outcome) -> bytes:
        assert outcome.event
        core = core_of(self._state.learners[outcome.key])
        prediction = spelled(outcome.predictions[0], self._state.schema)
        fields = {"partition": row.file, "offset": spell(row.line), "prediction": prediction}
        ahead = core.farthest if isinstance(core, ForecasterCore) else None
        more = {"id": outcome.event.id, "forecast": ahead, "warning": core.divergence}
        fields |= {name: value for name, value in more.items() if value is not None}
        return json.dumps(fields, default=str).encode()

    def _add_letter(self, row: Row, reason: str, explanation: object) -> None:
        row = dataclasses.replace(row, line=spell(row.line))
        if self._state.schema is None and isinstance(row, Record):
            row = BadRow(row.file, row.line, json.dumps(row.cells), reason)
        schema: Any = self._state.schema  # A `BadRow` needs none.
        letter = json_line(dead_letter(schema, row, reason, explanation))
        self._state.letters += letter.encode(errors="backslashreplace")

    def _warn(self, row: Row, reason: str) -> None:
        if (now := time.monotonic()) >= self._warn_at:
            self._warn_at = now + _WARNING_SECONDS
            log.warning(
                "%s, offset %s: %s; %s gets every message that is not learned",
                *(row.file, spell(row.line), printable(reason), self._settings.letters),
            )


def _explain(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
