"""Finds each row's learners, moves the clock and delays labels, for replays and consumers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from online_curriculum._engine import _joining
from online_curriculum._engine._answers import Outcome
from online_curriculum._engine._clock import IdleKeys
from online_curriculum._engine._delay import NEVER, Delay, LateLabels, Waiting
from online_curriculum._engine._saving import changed_settings
from online_curriculum._engine._state import Key, RunState
from online_curriculum._engine._steps import Engine, needs_zeros
from online_curriculum._reading import InputError, Observation, Record, Row, Schema, quoted
from online_curriculum._recipe import Recipe
from online_curriculum.gate import Event
from online_curriculum.learners import CurriculumForecaster, Learner
from online_curriculum.models import series_of

# Every key's learner is kept in memory and written to each checkpoint.
MAX_KEYS = 10_000
_ALONE = (
    "the row has a target but no features; if labels come in rows of their own, give both rows an "
    "id, and pass --id COLUMN"
)


class Runner(Engine):
    """An `Engine` that makes learners for new keys, from one of `recipes` for each side.

    At the limit on keys, a runner that `is_live` rejects a new key's rows, and any other stops.
    """

    def __init__(
        self,
        state: RunState,
        recipes: Sequence[Recipe] = (),
        *,
        timeout: Delay | None = None,
        retire_after: Delay = NEVER,
        silence: Delay = NEVER,
        delay: Delay | None = None,
        is_skipped: Callable[[Record, Observation, int], bool] | None = None,
        is_live: bool = False,
        **of_engine: Any,
    ) -> None:
        assert state.schema
        self._state, self._schema, self._recipes = state, state.schema, recipes
        self._late_labels = LateLabels(delay, state.delayed) if delay and delay.lag else None
        self._is_skipped, self._is_live = is_skipped, is_live
        self._has_ids = any(map(_joining.is_an_id, state.schema.inputs))
        self._silence, self._latest_number = silence, 0
        self._set_up_clock(timeout, retire_after)
        super().__init__(state.sides, state.schema.options.target, **of_engine)
        self.classifies = state.schema.task != "regression"
        self._extras.check(classifies=state.schema.task != "regression")
        if state.schema.options.key is None:
            self.meet(None)
            state.template = None
            for side, core in zip(state.sides, self._cores[None], strict=True):
                # A consumer may have rejected rows before it had a learner.
                core.gate.ledger.count_rejected(side.keyless)
                side.keyless = 0

    def take(self, row: Row, event: Observation | str, number: int = 0) -> Outcome:
        """Take a row that has been `read`. Without times, late labels go by its `number`."""
        if isinstance(event, str):
            if None in self._cores:
                self._pass_over(Observation({}, None))
            return self.reject(Observation({}, None), row, "invalid", event)
        assert isinstance(row, Record)
        tag, self._latest_number = row.tag, number
        earlier = self._tick(event, tag) if self._has_clock else ()
        if event.key not in self._cores and event.key is not None and not self._has_room(row):
            problem = f"the key {quoted(event.key)} is past the limit of {MAX_KEYS:,} keys"
            outcome = self.reject(event, tag, "too many keys", f"{problem}; see --retire-after")
        else:
            outcome = self._take(row, event, tag, number)
        if earlier:
            outcome.earlier = [*earlier, *outcome.earlier]
        return outcome

    @property
    def takes_batches(self) -> bool:
        """Whether each key's rows may be taken apart from the others', as no clock links them."""
        return not (self._has_clock or self._late_labels or self._is_skipped)

    def admit(self, key: Key, row: Row) -> list[Learner]:
        """Each side's learner for a row's key, ahead of a batch of its rows. It may get none."""
        if key is not None and key not in self._cores and self._has_room(row):
            self.meet(key)
        return [side.learners[key] for side in self._state.sides if key in side.learners]

    def meet(self, key: Key) -> None:
        """Give a key its learners, if it has none."""
        if key in self._cores:
            return
        schema, template = self._schema, self._state.template
        for side, recipe in zip(self._state.sides, self._recipes, strict=True):
            is_new = template is None
            side.add(key, recipe.learner(schema) if is_new else recipe.continued(template, schema))
        self.renew(key)

    def may_be_labels(self, xs: Sequence[dict[str, Any]]) -> list[int]:
        """The places of the rows that `take` may refuse before any gate has seen them."""
        if self.goes_by_time or (all(xs) and not self._has_ids):
            return []
        return [i for i, x in enumerate(xs) if all(map(_joining.is_an_id, x))]

    def let_time_pass(self, seconds: float) -> Iterator[Outcome]:
        """Move the clock on by wall time, if rows have no times, and settle those that expire."""
        self._state.clock.now += seconds * self._counts_seconds
        return self._expire()

    def remarks(self) -> dict[str, str]:
        """By kind, whatever a user should know about the rows so far."""
        remarks = {}
        if (clock := self._state.clock).wrong_times:
            file, line = clock.first_wrong
            remarks["wrong times"] = (
                f"{file}, line {line} has a time far ahead, which did not move the clock; "
                f"rows with such a time: {clock.wrong_times:,}"
            )
        first = next(iter(self._cores.values()), None)
        if first and (series := series_of(first[0].model)) and series.has_repeated_times:
            names = self._schema.categories
            example = f", such as --key {quoted(names[0])}" if names else ""
            remarks["repeated times"] = (
                "many rows have the same time as the row before, and were forecast as one series; "
                f"if they are of several, name the column that tells which with --key{example}"
            )
        return remarks

    def end_rows(self) -> Iterator[Outcome]:
        """Settle every row that still waits for its label, since no more rows will come."""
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
        return changes, list(self.configure(for_learners)) if for_learners else []

    def renew(self, key: Key) -> None:
        super().renew(key)
        if self._schema.task != "regression":
            self._cores[key][0].gate.explainer.spell_label = self._schema.label
        self._schema.needs_zeros = needs_zeros(self._state.learners[key].model)

    def _has_room(self, row: Row) -> bool:
        """Whether another key is allowed. If not, a replay raises instead."""
        if len(self._cores) >= MAX_KEYS and not self._is_live:
            raise InputError(
                f"--key has more than {MAX_KEYS:,} different values, which is the limit; "
                "check the column, split the log, or use online_curriculum.spark",
                row.file,
                row.line,
            )
        return len(self._cores) < MAX_KEYS

    def _set_up_clock(self, timeout: Delay | None, retire_after: Delay) -> None:
        """Set the timeouts, and decide whether a clock is needed and what it counts."""
        state, options = self._state, self._schema.options
        state.timeout = timeout[:] if timeout else state.timeout
        self._timeout, self._retire_after = Delay(*state.timeout or NEVER), retire_after
        kinds = {
            one.is_duration for one in (self._timeout, retire_after, self._silence) if one != NEVER
        }
        if len(kinds) > 1 and options.time is None:
            raise ValueError(
                "without --time, give --label-timeout, --retire-after and --silence one unit"
            )
        self._has_clock = bool(kinds) or options.id is not None
        self._counts_seconds = options.time is None and True in kinds
        if retire_after == NEVER:
            state.last_seen.clear()
        elif not state.last_seen:
            state.last_seen.update({key: state.clock.now for key in state.learners if key})
        latest = max(state.last_seen.values(), default=state.clock.now)
        self._idle = IdleKeys(state.last_seen, min(latest, state.clock.now))

    def _tick(self, event: Observation, tag: Any) -> list[Outcome]:
        """Move the clock on for a row, and do whatever is due before it."""
        clock, timeout = self._state.clock, self._timeout
        if event.time is not None:
            if clock.time is None:
                timeout.check_unit(event.time, "--label-timeout")
                clock.time = event.time
            self._move_clock(clock.follow, event.time, self._far, tag[:2])
        elif self._schema.options.time is None and not self._counts_seconds:
            clock.now += 1
        due = list(self._expire())
        if event.key is not None and self._retire_after != NEVER:
            patience = self._retire_after.span(clock.time)
            for key in self._idle.after(event.key, clock.now, patience):
                due += [self.retire(key)] if key in self._cores else []
        return due

    @property
    def _far(self) -> float:
        """The distance from the clock beyond which a row's time is doubted."""
        time = self._state.clock.time
        return min(one.span(time) for one in (self._timeout, self._retire_after, self._silence))

    def _move_clock(self, move: Callable[..., None], *arguments: Any) -> None:
        """Call `move`. If the clock leaps, the rows that led to that wait from their own times."""
        clock, before = self._state.clock, self._state.clock.time
        move(*arguments)
        if before is not None and clock.time is not None and abs(clock.time - before) > self._far:
            self._state.join.restamp(before, self._far, clock)

    def _expire(self) -> Iterator[Outcome]:
        """Settle the rows that have waited too long. Only a `JoiningRunner` has any."""
        return iter(())

    def _take(self, row: Record, event: Observation, tag: Any, number: int) -> Outcome:
        """Skip, learn or delay a readable row. A `JoiningRunner` joins it instead."""
        if event.key not in self._cores:
            self.meet(event.key)
        if (self._has_ids or not event.x) and self._is_only_a_label(row, event):
            return self.reject(event, tag, "invalid", _ALONE)
        if self._is_skipped and self._is_skipped(row, event, number) and event.y is not None:
            return self._skip(event, tag, self._predict(event))
        if self._late_labels is None:
            return self.play(event, tag)
        moment = number if event.time is None else event.time
        earlier = list(map(self._label, self._late_labels.due(moment)))
        outcome, x, y = self._predict(event), event.x, event.y
        self._late_labels.add(Waiting(number, moment, event.key, x, y, tag, self._answer(outcome)))
        outcome.earlier, outcome.status = earlier, "unlabelled" if y is None else "waiting"
        if y is not None and self._cores[event.key][0].inputs.problem(Event(x, y)):
            outcome.status = "rejected"  # It is counted once its label arrives.
        elif y is not None and self._extras.verdicts and not outcome.error:
            outcome.verdict = self._state.learners[event.key].judge_one(x=x, y=y)
        return outcome

    def _is_only_a_label(self, row: Record, event: Observation) -> bool:
        forecasts = isinstance(self._state.learners[event.key], CurriculumForecaster)
        return not forecasts and _joining.is_only_a_label(self._schema, row, event)

    def _label(self, label: Waiting) -> Outcome:
        """Learn a row whose label has now arrived under `--delay`."""
        outcome = Outcome(key=label.key, tag=label.tag, label=label.y, **label.answer)
        outcome.label_time = label.moment if self._schema.options.time else None
        if label.y is not None:
            return self._learn(label.x, label.y, label.tag, outcome)
        self._pass_over(Observation(label.x, None, key=label.key))
        return outcome


def read(schema: Schema, row: Row) -> Observation | str:
    """A row's values, or why it has none."""
    try:
        return schema.event(row)
    except InputError as error:
        return error.reason
