"""What happens to each message. Nothing here does I/O, and no clock affects the outcome."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import json
import logging
import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

from online_curriculum._reading import (
    INVALID,
    BadRow,
    InputError,
    Record,
    Row,
    dead_letter,
    read_message,
)
from online_curriculum._reading._rows import printable
from online_curriculum.brokers import _dead_letters
from online_curriculum.brokers._protocol import Message, spell
from online_curriculum.brokers._sample import Sample
from online_curriculum.brokers._settings import Settings
from online_curriculum.brokers._state import Plain, State
from online_curriculum.gate import Event
from online_curriculum.learners._learner import Learner

_log = logging.getLogger("online_curriculum.brokers")

# A broken producer can send thousands of bad messages a second. The dead letters have them all.
_WARNING_SECONDS = 10.0


class Worker:
    def __init__(self, settings: Settings, state: State) -> None:
        self._settings, self._state = settings, state
        self._their_on_drop: Any = None
        self._warn_at = 0.0
        # False if an interrupt has landed in the middle of a message.
        self.is_whole = True
        if state.schema is None:
            recipe = settings.recipe
            if state.learner is not None:
                recipe = type(recipe)(model=state.learner)
            self._sample = Sample(recipe.reading(settings.options), settings.sample)
            for partition, offset, value, _ in state.sample:
                self._sample.add(read_message(value, partition, offset))  # type: ignore[arg-type]
        if state.learner is not None:
            self._attach(state.learner)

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
        self.is_whole = True
        assert state.learner is not None
        now, since = time.time(), state.held_since
        state.held_since = {
            index: since.get(index, now) for index in state.learner._gate._ledger.held
        }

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
        worker.detach()
        return state.learner

    def detach(self) -> None:
        if self._state.learner is not None:
            self._state.learner.on_drop = self._their_on_drop

    @contextlib.contextmanager
    def detached(self) -> Iterator[None]:
        """While this lasts, the learner holds nothing of the consumer, and so can be saved."""
        self.detach()
        try:
            yield
        finally:
            if self._state.learner is not None:
                self._attach(self._state.learner)

    def _attach(self, learner: Learner) -> None:
        self._their_on_drop, learner.on_drop = learner.on_drop, self._on_drop

    def _add_to_sample(self, message: Plain) -> None:
        partition, offset, value, _ = message
        self.is_whole = False
        if isinstance(row := read_message(value, partition, offset), BadRow):
            self._reject(row, INVALID + row.reason)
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
            ledger = state.learner._gate._ledger
            ledger.seen += state.unreadable
            ledger.rejected += state.unreadable
            state.unreadable = 0
            self._attach(state.learner)
        state.schema = schema
        state.settings = self._settings.describe() if state.settings else self._column_flags()
        state.waiting.extendleft(reversed(state.sample))
        state.sample = []

    def _column_flags(self) -> dict[str, Any]:
        """The settings of a learner that came ready-made, whose model flags nobody knows."""
        of_model = self._settings.recipe.describe()
        return {f: value for f, value in self._settings.describe().items() if f not in of_model}

    def _play(self, partition: str, offset: Any, value: Any, key: Any) -> None:
        state: Any = self._state
        row: Any = read_message(value, partition, offset)
        try:
            event = state.schema.event(row)
        except InputError as error:
            self._reject(row, INVALID + error.reason)
            return
        learner = state.learner
        seen = learner._gate._ledger.seen
        try:
            # Always, as in a replay: a prediction can leave a trace in the model.
            prediction = learner.predict_one(event.x)
            if self._settings.predictions:
                state.predictions.append((partition, offset, self._encode(row, prediction), key))
            if event.y is None:
                state.unlabelled += 1
            else:
                # The tag has the shape of a replay's, so each can report the other's held events.
                tagged = Event(event.x, event.y, {}, (partition, offset, row.names, row.values))
                if failure := learner._survive(learner._learn, tagged):
                    raise failure
        except Exception as error:
            # To stop would be to meet the same message again after every restart.
            reason = f"error: {type(error).__name__}: {error}"
            if learner._gate._ledger.seen == seen:
                self._reject(row, reason)
            else:
                self._warn(row, reason)

    def _encode(self, row: Row, prediction: Any) -> bytes:
        assert self._state.schema
        if isinstance(prediction, float):
            prediction = prediction if math.isfinite(prediction) else None
        else:
            prediction = self._state.schema.label(prediction)
        fields = {"partition": row.file, "offset": spell(row.line), "prediction": prediction}
        return json.dumps(fields, default=str).encode()

    def _reject(self, row: Row, reason: str) -> None:
        if self._state.learner is None:
            self._state.unreadable += 1
            self._add_letter(row, reason)
        else:
            self._state.learner._gate._reject(Event({}, None, {}, row), reason)

    def _on_drop(self, event: Event, reason: str) -> None:
        match event.tag:
            case Record() | BadRow() as row:
                pass
            case (str() as partition, offset, tuple() as names, values):
                row = Record(partition, offset, names, values)
            case _:  # The learner was holding it when it was handed to us.
                features = event.x if isinstance(event.x, dict) else {"x": event.x}
                row = read_message({**features, self._settings.options.target: event.y})
        self._add_letter(row, reason)
        if self._their_on_drop:
            try:
                self._their_on_drop(event, reason)
            except Exception as error:
                self._warn(row, f"on_drop failed: {error}")

    def _add_letter(self, row: Row, reason: str) -> None:
        row = dataclasses.replace(row, line=spell(row.line))
        if self._state.schema is None and isinstance(row, Record):
            row = BadRow(row.file, row.line, json.dumps(row.cells), reason)
        schema: Any = self._state.schema  # A `BadRow` needs none.
        self._state.letters += _dead_letters.encode(dead_letter(schema, row, reason))
        if reason.startswith(("invalid", "error")):
            self._warn(row, reason)

    def _warn(self, row: Row, reason: str) -> None:
        if (now := time.monotonic()) >= self._warn_at:
            self._warn_at = now + _WARNING_SECONDS
            _log.warning(
                "%s, offset %s: %s; %s gets every message that is not learned",
                *(row.file, spell(row.line), printable(reason), self._settings.dead_letter),
            )
