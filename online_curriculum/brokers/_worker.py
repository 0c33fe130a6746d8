"""What happens to each message. Nothing here does I/O, and only a timeout reads a clock."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import json
import logging
import math
import time
from collections.abc import Iterable
from typing import Any

from online_curriculum import _options
from online_curriculum._engine import (
    Engine,
    Join,
    JoiningEngine,
    Outcome,
    _files,
    _joining,
    _saving,
    row_of,
)
from online_curriculum._reading import BadRow, Record, Row, dead_letter, printable, read_message
from online_curriculum._scoring import residual
from online_curriculum._soundness import LARGEST
from online_curriculum.brokers._protocol import Message, spell
from online_curriculum.brokers._sample import Sample
from online_curriculum.brokers._settings import Settings
from online_curriculum.brokers._state import Plain, State
from online_curriculum.gate import Event
from online_curriculum.learners._learner import Learner, tutor_of
from online_curriculum.learners._series import SeriesTutor

_log = logging.getLogger("online_curriculum.brokers")

# A broken producer can send thousands of bad messages a second. The dead letters have them all.
_WARNING_SECONDS = 10.0
# The live error is that of about the last 500 events.
_FADE = 0.998
_NO_ROW = Record("a held event", 0, (), ())


class Worker:
    def __init__(self, settings: Settings, state: State) -> None:
        self._settings, self._state = settings, state
        self._timeout = _joining.checked_timeout(settings.label_timeout, settings.options)
        self._engine = self._new_engine()
        self._warn_at, self._worked_at = 0.0, time.monotonic()
        # False if an interrupt has landed in the middle of a message.
        self.is_whole = True
        if state.schema is None:
            recipe = settings.recipe
            if state.learner is not None:
                recipe = type(recipe)(model=state.learner)
            self._sample = Sample(recipe.reading(settings.options), settings.sample)
            for partition, offset, value, _ in state.sample:
                self._sample.add(read_message(value, partition, offset))  # type: ignore[arg-type]
        else:
            self._retune()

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
            self._begin()
        self.is_whole = False
        while waiting and time.monotonic() < deadline:
            self._play(*waiting.popleft())
        self._let_time_pass()
        self.is_whole = True
        now, since = time.time(), state.held_since
        state.held_since = {index: since.get(index, now) for index in self._engine.held()}

    def overrule(self, indices: list[int] | None, *, releases: bool) -> list[int]:
        """Settle those of the events that are still held, and return their indices."""
        held = () if self._state.learner is None else self._engine.held()
        chosen = [index for index in held if indices is None or index in indices]
        reason, self.is_whole = None if releases else "manual", False
        for outcome in self._engine.settle(lambda tutor: tutor.overrule(chosen, reason)):
            self._carry(outcome)
        self.is_whole = True
        self.work(0)
        _log.info("%s %d events on request", "Released" if releases else "Dropped", len(chosen))
        return chosen

    def end_sample(self) -> None:
        """No more messages will come, so make do with a short sample."""
        if self._state.schema is None and self._state.sample:
            self._begin()

    def stand_in(self) -> Learner | None:
        """If there is no learner yet, the one that the short sample would give."""
        if self._state.learner is not None or not self._sample.is_usable:
            return None
        state = copy.deepcopy(self._state)
        worker = Worker(dataclasses.replace(self._settings, predictions=None), state)
        worker._warn_at = math.inf
        with contextlib.suppress(ValueError):
            worker._infer()
            worker.work(math.inf)
        return state.learner

    def _new_engine(self) -> Engine:
        state, schema = self._state, self._state.schema
        lanes: list[Any] = [{} if state.learner is None else {None: state.learner}]
        if schema and schema.options.id:
            return JoiningEngine(
                Join(state.unjoined, self._timeout), lanes, schema, explain=_explain
            )
        return Engine(lanes, schema, explain=_explain)

    def _let_time_pass(self) -> None:
        """Without --time, a duration counts the time for which the consumer has been running."""
        state, before, self._worked_at = self._state, self._worked_at, time.monotonic()
        assert state.schema
        is_timed = self._timeout.is_duration and state.schema.options.time is None
        if is_timed and isinstance(self._engine, JoiningEngine) and not state.waiting:
            state.unjoined.now += self._worked_at - before
            for outcome in self._engine.expire():
                self._carry(outcome)

    def _retune(self) -> None:
        """Give the learner those of the gate's settings that differ from the checkpoint's."""
        state, names = self._state, _options.changeable(Settings)
        given = {flag: value for flag, value in self._settings.given().items() if flag in names}
        changes = _saving.changed_settings("", state.settings, given, names)
        if changes and state.settings.get("--no-gate"):
            _log.warning("The checkpoint has no gate to take %s", ", ".join(changes))
        elif changes:
            assert state.schema
            settings = self._settings.recipe.gate_settings(
                [names[f] for f in changes], state.schema
            )
            for outcome in self._engine.retune(settings):
                self._carry(outcome)
            for flag, change in changes.items():
                _log.warning("%s", change)
                state.settings[flag] = given[flag]

    def _add_to_sample(self, message: Plain) -> None:
        partition, offset, value, _ = message
        self.is_whole = False
        if isinstance(row := read_message(value, partition, offset), BadRow):
            self._carry(self._engine.reject(Event({}, None, tag=row), "invalid", row.reason), row)
        else:
            self._state.sample.append(message)
            self._sample.add(row)
        self.is_whole = True

    def _begin(self) -> None:
        self._infer()
        self._sample.warn_if_unlabelled()
        assert self._state.schema
        for column, description in self._state.schema.describe().items():
            _log.info("Column %s: %s", column, description)

    def _infer(self) -> None:
        state, schema = self._state, self._sample.schema()
        if state.learner is None:
            state.learner = self._settings.recipe.learner(schema)
        state.schema = schema
        self._engine = self._new_engine()
        self._engine.count_rejected(state.unreadable)
        state.unreadable = 0
        # Nobody knows the model flags of a learner that came ready-made.
        unknown = {} if state.settings else _options.saved(self._settings.recipe)
        saved = _options.saved(self._settings).items()
        state.settings = {flag: value for flag, value in saved if flag not in unknown}
        self._retune()
        state.waiting.extendleft(reversed(state.sample))
        state.sample = []

    def _play(self, partition: str, offset: Any, value: Any, key: Any) -> None:
        state, row = self._state, read_message(value, partition, offset)
        outcome = self._engine.step(row)
        for earlier in outcome.earlier:
            self._carry(earlier)
        if outcome.predictions and self._settings.predictions and not outcome.is_label:
            encoded = self._encode(row, outcome)
            state.predictions.append((partition, offset, encoded, key))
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

    def _carry(self, outcome: Outcome, row: Row = _NO_ROW) -> None:
        self._state.unreadable += self._state.learner is None
        if "quarantine" in outcome.changes and outcome.explanation:
            _log.info("A run is being held: %s", printable(str(outcome.explanation)))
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
        assert self._state.schema and self._state.learner is not None and outcome.event
        prediction = _files.spelled(outcome.predictions[0], self._state.schema)
        tutor = tutor_of(self._state.learner)
        fields = {"partition": row.file, "offset": spell(row.line), "prediction": prediction}
        ahead = tutor.farthest if isinstance(tutor, SeriesTutor) else None
        more = {"id": outcome.event.id, "forecast": ahead, "warning": tutor.watch.message}
        fields |= {name: value for name, value in more.items() if value is not None}
        return json.dumps(fields, default=str).encode()

    def _add_letter(self, row: Row, reason: str, explanation: object) -> None:
        row = dataclasses.replace(row, line=spell(row.line))
        if self._state.schema is None and isinstance(row, Record):
            row = BadRow(row.file, row.line, json.dumps(row.cells), reason)
        schema: Any = self._state.schema  # A `BadRow` needs none.
        letter = _files.json_line(dead_letter(schema, row, reason, explanation))
        self._state.letters += letter.encode(errors="backslashreplace")

    def _warn(self, row: Row, reason: str) -> None:
        if (now := time.monotonic()) >= self._warn_at:
            self._warn_at = now + _WARNING_SECONDS
            _log.warning(
                "%s, offset %s: %s; %s gets every message that is not learned",
                *(row.file, spell(row.line), printable(reason), self._settings.letters),
            )


def _explain(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
