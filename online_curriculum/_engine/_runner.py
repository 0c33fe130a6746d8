"""Finds each row's learners, and has its label delayed, joined or learned at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from online_curriculum._engine import _joining
from online_curriculum._engine._answers import Outcome
from online_curriculum._engine._by_id import Joiner
from online_curriculum._engine._delay import Delay, LateLabels, Waiting
from online_curriculum._engine._saving import changed_settings
from online_curriculum._engine._state import Key, RunState
from online_curriculum._engine._steps import Engine
from online_curriculum._engine._timeouts import Timeouts
from online_curriculum._reading import InputError, Observation, Record, Row, Schema, quoted
from online_curriculum._recipe import Recipe
from online_curriculum.gate import Event
from online_curriculum.learners import Learner, core_of
from online_curriculum.models import series_of

# Every key's learner is kept in memory and written to each checkpoint.
MAX_KEYS = 10_000
_ALONE = (
    "the row has a target but no features; if labels come in rows of their own, give both rows an "
    "id, and pass --id COLUMN"
)


class Runner:
    """Leads rows to an `engine`. It makes a new key's learners, by one of `recipes` for each side.

    At the limit on keys, a runner that `is_live` rejects a new key's rows, and any other stops.
    """

    def __init__(
        self,
        state: RunState,
        recipes: Sequence[Recipe] = (),
        *,
        timeouts: Timeouts | None = None,
        delay: Delay | None = None,
        skips: Callable[[Record, Observation, int], bool] | None = None,
        is_live: bool = False,
        **of_engine: Any,
    ) -> None:
        schema = state.schema
        assert schema
        self._state, self._schema, self._recipes = state, schema, recipes
        self._late_labels = LateLabels(delay, state.delayed) if delay and delay.lag else None
        self._skips, self._is_live, self._latest_number = skips, is_live, 0
        self._has_ids = any(map(_joining.is_an_id, schema.inputs))
        self._timeouts = timeouts = timeouts or Timeouts(state)
        self.engine = engine = Engine(
            state.sides, schema.options.target, schema=schema, **of_engine
        )
        self._joiner = Joiner(state, engine, timeouts, self._meet, self._is_skipped)
        engine.extras.check(classifies=schema.task != "regression")
        if schema.options.key is None:
            self._meet(None)
            state.template = None
            for side in state.sides:
                # A consumer may have rejected rows before it had a learner.
                core_of(side.learners[None]).gate.ledger.count_rejected(side.keyless)
                side.keyless = 0

    def take(self, row: Row, event: Observation | str, number: int = 0) -> Outcome:
        """Take a row that has been `read`. Without times, late labels go by its `number`."""
        engine = self.engine
        if isinstance(event, str):
            if None in engine.keys:
                engine.pass_over(Observation({}, None))
            return engine.reject(Observation({}, None), row, "invalid", event)
        assert isinstance(row, Record)
        tag, self._latest_number = row.tag, number
        earlier = self._tick(event, tag) if self._timeouts.needs_clock else ()
        if event.key not in engine.keys and event.key is not None and not self._has_room(row):
            problem = f"the key {quoted(event.key)} is past the limit of {MAX_KEYS:,} keys"
            outcome = engine.reject(event, tag, "too many keys", f"{problem}; see --retire-after")
        elif event.id is None:
            outcome = self._take_whole(row, event, tag, number)
        else:
            outcome = self._joiner.take(event, tag)
        if earlier:
            outcome.earlier = [*earlier, *outcome.earlier]
        return outcome

    @property
    def takes_batches(self) -> bool:
        """Whether each key's rows may be taken apart from the others', as no clock links them."""
        return not (self._timeouts.needs_clock or self._late_labels or self._skips)

    def admit(self, key: Key, row: Row) -> list[Learner]:
        """Each side's learner for a row's key, ahead of a batch of its rows. It may get none."""
        if key is not None and key not in self.engine.keys and self._has_room(row):
            self._meet(key)
        return [side.learners[key] for side in self._state.sides if key in side.learners]

    def may_be_labels(self, xs: Sequence[dict[str, Any]]) -> list[int]:
        """The places of the rows that `take` may refuse before any gate has seen them."""
        if self.engine.goes_by_time or (all(xs) and not self._has_ids):
            return []
        return [i for i, x in enumerate(xs) if all(map(_joining.is_an_id, x))]

    def let_time_pass(self, seconds: float) -> Iterator[Outcome]:
        """Move the clock on by wall time, if rows have no times, and settle those that expire."""
        self._timeouts.let_time_pass(seconds)
        return self._joiner.expire()

    def remarks(self) -> dict[str, str]:
        """By kind, whatever a user should know about the rows so far."""
        remarks = {}
        if (clock := self._state.clock).wrong_times:
            file, line = clock.first_wrong
            remarks["wrong times"] = (
                f"{file}, line {line} has a time far ahead, which did not move the clock; "
                f"rows with such a time: {clock.wrong_times:,}"
            )
        first = self._state.sides[0].first
        if first is not None and (series := series_of(first.model)) and series.has_repeated_times:
            names = self._schema.categories
            example = f", such as --key {quoted(names[0])}" if names else ""
            remarks["repeated times"] = (
                "many rows have the same time as the row before, and were forecast as one series; "
                f"if they are of several, name the column that tells which with --key{example}"
            )
        return remarks | self._joiner.remarks()

    def end_rows(self) -> Iterator[Outcome]:
        """Settle every row that still waits for its label, since no more rows will come."""
        if self._schema.options.id is not None:
            self._timeouts.end()
            return self._joiner.expire(is_over=True)
        return map(self._label, self._late_labels.due(math.inf) if self._late_labels else ())

    def adopt(
        self, recipe: Recipe, given: Mapping[str, Any], names: Mapping[str, str]
    ) -> tuple[dict[str, str], list[Outcome]]:
        """Apply the flags that have changed since the checkpoint. `names` has the option behind
        each flag that may change. Returns a sentence for each change, and what the gates then did.
        """
        state = self._state
        given = {flag: given[flag] for flag in given if flag in names}
        changes = changed_settings("", state.settings, given, names)
        changed = [] if state.settings.get("--no-gate") else [names[flag] for flag in changes]
        for_learners = recipe.gate_settings(changed, self._schema)
        state.settings |= {flag: given[flag] for flag in changes}
        if for_learners and isinstance(state.template, Learner):
            state.template.mutate(for_learners)
        return changes, list(self.engine.configure(for_learners)) if for_learners else []

    def _meet(self, key: Key) -> None:
        """Give a key its learners, if it has none."""
        if key in self.engine.keys:
            return
        schema, template = self._schema, self._state.template
        for side, recipe in zip(self._state.sides, self._recipes, strict=True):
            is_new = template is None
            side.add(key, recipe.learner(schema) if is_new else recipe.continued(template, schema))
        self.engine.renew(key)

    def _has_room(self, row: Row) -> bool:
        """Whether another key is allowed. If not, a replay raises instead."""
        if len(self.engine.keys) >= MAX_KEYS and not self._is_live:
            raise InputError(
                f"--key has more than {MAX_KEYS:,} different values, which is the limit; "
                "check the column, split the log, or use online_curriculum.spark",
                row.file,
                row.line,
            )
        return len(self.engine.keys) < MAX_KEYS

    def _tick(self, event: Observation, tag: Any) -> list[Outcome]:
        """Move the clock on for a row, and do whatever is due before it."""
        self._timeouts.tick(event, tag[:2])
        due = list(self._joiner.expire())
        for key in self._timeouts.idle_keys(event.key):
            due += [self.engine.retire(key)] if key in self.engine.keys else []
        return due

    def _take_whole(self, row: Record, event: Observation, tag: Any, number: int) -> Outcome:
        """Skip, learn or delay a readable row that has no id to be joined by."""
        engine = self.engine
        self._meet(event.key)
        if (self._has_ids or not event.x) and self._is_only_a_label(row, event):
            return engine.reject(event, tag, "invalid", _ALONE)
        if self._is_skipped(row, event) and event.y is not None:
            return engine.skip(event, tag, engine.predict(event))
        if self._late_labels is None:
            return engine.play(event, tag)
        moment = number if event.time is None else event.time
        earlier = list(map(self._label, self._late_labels.due(moment)))
        outcome, x, y = engine.predict(event), event.x, event.y
        self._late_labels.add(Waiting(number, moment, event.key, x, y, tag, engine.answer(outcome)))
        outcome.earlier, outcome.status = earlier, "unlabelled" if y is None else "waiting"
        if y is not None and engine.core(event.key).inputs.problem(Event(x, y)):
            outcome.status = "rejected"  # It is counted once its label arrives.
        elif y is not None and engine.extras.verdicts and not outcome.error:
            outcome.verdict = self._state.learners[event.key].judge_one(x=x, y=y)
        return outcome

    def _is_skipped(self, row: Record, event: Observation) -> bool:
        """Whether `--skip` names this row."""
        return self._skips is not None and self._skips(row, event, self._latest_number)

    def _is_only_a_label(self, row: Record, event: Observation) -> bool:
        forecasts = self.engine.core(event.key).forecasts
        return not forecasts and _joining.is_only_a_label(self._schema, row, event)

    def _label(self, label: Waiting) -> Outcome:
        """Learn a row whose label has now arrived under `--delay`."""
        outcome = Outcome(key=label.key, tag=label.tag, label=label.y, **label.answer)
        outcome.label_time = label.moment if self._schema.options.time else None
        if label.y is not None:
            return self.engine.learn(label.x, label.y, label.tag, outcome)
        self.engine.pass_over(Observation(label.x, None, key=label.key))
        return outcome


def read(schema: Schema, row: Row) -> Observation | str:
    """A row's values, or why it has none."""
    try:
        return schema.event(row)
    except InputError as error:
        return error.reason
