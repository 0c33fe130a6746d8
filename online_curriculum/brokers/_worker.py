"""What happens to each message. Nothing here does I/O, and only a timeout reads a clock."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import math
import time
from collections.abc import Collection, Iterable
from typing import Any

from online_curriculum import _options, _store
from online_curriculum._engine import (
    Batch,
    Engine,
    Key,
    Order,
    Outcome,
    OutOfOrder,
    Runner,
    Timeouts,
    obstacle,
    step_batch,
)
from online_curriculum._fast import BLOCK_ROWS, FEWEST_ROWS, pays
from online_curriculum._reading import (
    SAMPLE_ROWS,
    BadRow,
    InputError,
    Misfit,
    Observation,
    Record,
    Refuted,
    Revision,
    Row,
    Schema,
    printable,
    read_message,
)
from online_curriculum._recipe import Recipe, is_same_task
from online_curriculum.brokers._client import log
from online_curriculum.brokers._outbox import Outbox, explain
from online_curriculum.brokers._protocol import Message, spell
from online_curriculum.brokers._sample import Sample
from online_curriculum.brokers._settings import ConsumerSettings
from online_curriculum.brokers._state import ConsumerState, Plain
from online_curriculum.learners import CurriculumForecaster, core_of


class Worker:
    """Queues a consumer's messages, has them learned, and puts the results in the outbox."""

    def __init__(self, settings: ConsumerSettings, state: ConsumerState) -> None:
        self._settings, self._state = settings, state
        self._outbox, self._worked_at = Outbox(settings, state), time.monotonic()
        # False if an interrupt has landed in the middle of a message.
        self.is_whole = True
        self.has_changed = self._is_over = False
        # The keys whose gates have had a step since `held_since` was brought up to date.
        self._stepped: set[Key] = set(state.learners)
        self._pickled: dict[Key, Any] = {}
        self._remarked: set[str] = set()
        self._alerting = settings.alerting(state)
        # The messages that have been read and wait to be learned together, if there is a backlog.
        self._backlog: list[tuple[Plain, Row, Observation | str]] = []
        if state.schema:
            self._start(state.schema)
            if not is_same_task(task := settings.options.task, state.schema):
                self._change_task(Revision(state.schema.options.target, task or "", ()))
            return
        recipe = settings.recipe if state.any_learner is None else Recipe(model=state.any_learner)
        options, is_raw = recipe.reading(settings.options), recipe.takes_raw_categories
        self._sample = Sample(options, settings.sample, raw_categories=is_raw)
        for partition, offset, value, _ in state.sample:
            self._sample.add(read_message(value, partition, offset))  # type: ignore[arg-type]
        if self._alerting:
            self._alerting.expect([None])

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

    def work(self, seconds: float) -> bool:
        """Deal with queued messages for about this long at most. Returns whether time ran out."""
        state, deadline = self._state, time.monotonic() + seconds
        is_idle = not state.waiting
        if state.schema is None and not self._fill_sample():
            return False
        self.is_whole, most = False, BLOCK_ROWS if self._has_backlog() else 1
        while (is_in_time := time.monotonic() < deadline) and (queued := self._next()):
            self._read(*queued)
            if len(self._backlog) >= most:
                self._catch_up()
        self._catch_up()
        before, self._worked_at = self._worked_at, time.monotonic()
        if self._is_over and is_in_time:
            self._reject_misfits(before=math.inf)
        if not state.waiting:
            self._carry_all(self._runner.let_time_pass(self._worked_at - before))
        # While messages keep coming they may be a backlog, in which any key may yet turn up.
        if self._alerting and (is_idle or state.clock.time is None):
            self._outbox.add_alerts(self._alerting.pass_time((self._worked_at - before) * is_idle))
        self.is_whole = True
        self._note_held()
        for column, description in state.schema.take_news().items() if state.schema else ():
            log.info("Column %s: %s", column, description)
        for kind, remark in self._runner.remarks().items():
            if kind not in self._remarked:
                self._remarked.add(kind)
                log.warning("%s", printable(remark))
        return not is_in_time

    def overrule(self, key: Key, indices: list[int] | None, *, releases: bool) -> list[int]:
        """Settle those of the events that are still held, and return their indices. With neither
        a key nor indices, that is all the events of all keys."""
        settled, self.is_whole = [], False
        for one in list(self._state.learners) if key is None and indices is None else [key]:
            if chosen := [i for i in self._held(one) if indices is None or i in indices]:
                self._carry(self._engine().overrule(one, chosen, None if releases else "manual"))
                settled += chosen
        self.is_whole = True
        self._note_held()
        log.info("%s %d events on request", "Released" if releases else "Dropped", len(settled))
        return settled

    def end_messages(self) -> None:
        """No more will come, so make do with a short sample, and wait for no partition."""
        self._is_over = True
        if self._state.schema is None and self._state.sample:
            self._end_sample()

    def sections(self) -> dict[str, Any]:
        """For a checkpoint. A key's learner is pickled again only if it has had a step."""
        state, pickled = self._state, self._pickled
        if None in state.learners:
            return state.sections()
        pickled |= {k: _store.Pickled(one) for k, one in state.learners.items() if k not in pickled}
        side = dataclasses.replace(state.sides[0], learners={k: pickled[k] for k in state.learners})
        return dataclasses.replace(state, sides=[side]).sections()

    def stand_in(self) -> Any:
        """If there is no learner yet, the one that the short sample would give."""
        if self._state.learners or self._state.schema or not self._sample.is_usable:
            return None
        state = copy.deepcopy(self._state)
        worker = Worker(dataclasses.replace(self._settings, predictions=None), state)
        worker._outbox.warn_at, worker._is_over = math.inf, True
        with contextlib.suppress(ValueError):
            worker._infer()
            worker.work(math.inf)
        return state.served

    def _engine(self) -> Engine:
        """The runner's engine, or one for the learners that there are before any schema."""
        state = self._state
        return self._runner.engine if state.schema else Engine(state.sides, explain=explain)

    def _held(self, key: Key) -> Collection[int]:
        learner = self._state.learners.get(key)
        return () if learner is None else core_of(learner).gate.ledger.waiting.keys()

    def _note_held(self) -> None:
        now, held_since = time.time(), self._state.held_since
        while self._stepped:
            since = held_since.pop(key := self._stepped.pop(), {})
            if held := self._held(key):
                held_since[key] = {index: since.get(index, now) for index in held}

    def _next(self) -> tuple[Plain, Row] | None:
        """With `--time`, the earliest of all partitions, once that is known."""
        state, schema = self._state, self._state.schema
        assert schema
        while state.waiting:
            partition, offset, value, _ = message = state.waiting.popleft()
            row = read_message(value, partition, offset)
            if schema.options.time is None:
                return message, row
            state.merge.add(partition, schema.time_of(row), (message, row))
        return state.merge.pop({} if self._is_over else state.at_end)

    def _has_backlog(self) -> bool:
        """Whether so many messages wait that the compiled loop should take them, and it can."""
        learner, extras = self._state.sides[0].first, self._settings.extras
        can = learner is not None and self._runner.takes_batches and not obstacle(learner, extras)
        return can and pays(len(self._state.waiting))

    def _fill_sample(self) -> bool:
        """Add the queued messages to the sample, and say whether that has ended it.

        No key is known before then, so only a silence of the whole stream is noticed.
        """
        state, before, self._worked_at = self._state, self._worked_at, time.monotonic()
        if self._alerting and state.waiting:
            self._outbox.add_alerts(self._alerting.hear(None, None, None))
        elif self._alerting:
            self._outbox.add_alerts(self._alerting.pass_time(self._worked_at - before))
        while state.waiting and not self._sample.is_full:
            self._add_to_sample(state.waiting.popleft())
        if self._sample.is_full:
            self._end_sample()
        return self._sample.is_full

    def _end_sample(self) -> None:
        schema = self._infer()
        self._sample.warn_if_unlabelled()
        for column, description in schema.describe().items():
            log.info("Column %s: %s", column, description)
        if schema.other_reading:
            log.info("%s", printable(schema.other_reading))

    def _add_to_sample(self, message: Plain) -> None:
        partition, offset, value, _ = message
        self.is_whole, self.has_changed = False, True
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
        self._settings.extras.check(classifies=schema.task != "regression")
        # Nobody knows the model flags of a learner that came ready-made.
        unknown = {} if state.settings else _options.saved(self._settings.recipe)
        saved = _options.saved(self._settings).items()
        if state.any_learner is None:
            state.template = self._settings.recipe.learner(schema)
        state.settings = {flag: value for flag, value in saved if flag not in unknown}
        state.waiting.extendleft(reversed(state.sample))
        state.sample = []
        self._start(schema)
        return schema

    def _start(self, schema: Schema) -> None:
        state, settings = self._state, self._settings
        state.schema = schema
        schema.when_refuted, schema.sample_rows = "adapt", settings.sample
        if settings.retire_after is not None and schema.options.key is None:
            raise ValueError("--retire-after needs --key COLUMN")
        # A new key is a copy of the template, since a restart need not repeat the model's flags.
        self._runner = Runner(
            state,
            [Recipe(gate=not state.settings.get("--no-gate"))],
            timeouts=Timeouts(state, settings.timeout, settings.patience, settings.longest_silence),
            is_live=True,
            explain=explain,
            extras=settings.extras,
        )
        self._alerting = settings.alerting(state)
        if self._alerting:
            self._outbox.add_alerts(self._alerting.resume(state.learners))
        else:
            state.alerting.silence.stop_listening()
        forecasts = isinstance(state.any_learner, CurriculumForecaster)
        self._order = Order() if forecasts and not schema.options.id else None
        names = _options.changeable(settings)
        changes, outcomes = self._runner.adopt(settings.recipe, settings.given(), names)
        self._carry_all(outcomes)
        if changes and state.settings.get("--no-gate"):
            changes = {"": f"The checkpoint has no gate to take {', '.join(changes)}"}
        for change in changes.values():
            log.warning("%s", change)

    def _read(self, message: Plain, row: Row) -> None:
        """Add a message to the backlog, unless it puts a guess about the columns in doubt."""
        state, schema = self._state, self._state.schema
        assert schema
        event: Observation | str
        words = schema.missing_words
        try:
            event = schema.event(row)
        except Refuted as refuted:
            self._catch_up()
            state.waiting.appendleft(message)
            self._change_task(refuted.revision)
            return
        except Misfit as misfit:
            state.misfits.append((message, schema.rows_read, misfit.reason))
            self.has_changed = True
            return
        except InputError as error:
            event = error.reason
        if state.misfits and schema.missing_words != words:
            self._retry_misfits(schema)
        if state.misfits:
            self._reject_misfits(before=schema.rows_read - SAMPLE_ROWS)
        elif self._order and isinstance(row, Record) and not isinstance(event, str):
            self._watch_order(row, event, schema)
        self._backlog.append((message, row, event))

    def _catch_up(self) -> None:
        """Predict and learn the backlog, and give out what comes of each message."""
        backlog, self._backlog = self._backlog, []
        outcomes: Iterable[Outcome] = (self._runner.take(row, event) for _, row, event in backlog)
        if len(backlog) >= FEWEST_ROWS:
            _, rows, events = zip(*backlog, strict=True)
            results = step_batch(self._runner, Batch.of(rows, events))
            outcomes = map(results.outcome, range(len(rows)))
        for (message, row, _), outcome in zip(backlog, outcomes, strict=True):
            self._carry_all(outcome.earlier)
            self._outbox.add_prediction(row, outcome, message_key=message[-1])
            self._state.unlabelled += outcome.status == "unlabelled"
            self._carry(outcome, row)

    def _watch_order(self, row: Record, event: Observation, schema: Schema) -> None:
        assert self._order
        try:
            self._order.take(row, event, schema, is_strict=False)
        except OutOfOrder as error:
            log.warning("%s, offset %s: %s", row.file, spell(row.line), error.cause)
            self._order = None

    def _retry_misfits(self, schema: Schema) -> None:
        """Queue those again that can be read, now that a word is known to mean no value."""
        trial, misfits = Schema.from_state(schema.to_state()), self._state.misfits
        for entry in misfits[::-1]:
            with contextlib.suppress(InputError):
                trial.event(read_message(entry[0][2]))
                misfits.remove(entry)
                self._state.waiting.appendleft(entry[0])

    def _reject_misfits(self, before: float) -> None:
        misfits = self._state.misfits
        while misfits and misfits[0][1] <= before:
            self._catch_up()
            (partition, offset, value, _), _, reason = misfits.pop(0)
            row = read_message(value, partition, offset)
            self._carry(self._runner.take(row, reason), row)

    def _change_task(self, revision: Revision) -> None:
        """Go on with new models for a better task. If the flags do not suit it, stop."""
        state, old = self._state, self._state.schema
        assert old and state.any_learner is not None
        (schema := Schema.from_state(old.to_state())).revise(revision)
        try:
            self._settings.extras.check(classifies=schema.task != "regression")
            learner = self._settings.recipe.successor(state.any_learner, state.settings, schema)
        except ValueError as error:
            self.is_whole = True
            raise ValueError(
                f"{revision}, but {error}. No message is lost: start again with --task "
                f"{revision.kind} and flags that suit it"
            ) from None
        self._carry_all(self._runner.engine.flush())
        self._outbox.add_alerts(self._alerting.end_all() if self._alerting else ())
        state.alerting.watches.clear()
        for key in list(state.learners):
            state.sides[0].retire(key, is_idle=False)
        state.join.relabel(lambda y: schema.target.read(old.label(y), "", schema.notation, {}))
        state.waiting.extendleft(message for message, _, _ in reversed(state.misfits))
        state.template, state.misfits, state.errors = learner, [], {}
        log.warning("The task is now %s, with a new model: %s", schema.task, revision)
        self._start(schema)

    def _carry_all(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._carry(outcome)

    def _carry(self, outcome: Outcome, row: Row | None = None) -> None:
        self.has_changed = True
        self._stepped.add(outcome.key)
        self._pickled.pop(outcome.key, None)
        self._outbox.add(outcome, row)
        if self._alerting:
            self._outbox.add_alerts(self._alerting.take(outcome, row))
