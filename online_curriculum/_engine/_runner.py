"""From a row to its key's learners, for a replay and a consumer alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from online_curriculum._engine import _joining
from online_curriculum._engine._delay import Delay, LateLabels, Waiting
from online_curriculum._engine._saving import changed_settings
from online_curriculum._engine._state import Key, RunState
from online_curriculum._engine._steps import Engine, Outcome, needs_zeros
from online_curriculum._reading import InputError, Observation, Record, Row, Schema
from online_curriculum._recipe import Recipe
from online_curriculum.gate import Event
from online_curriculum.learners import CurriculumForecaster, Learner

# Every key's learner is kept in memory and written to each checkpoint.
MAX_KEYS = 10_000
_ALONE = (
    "the row has a target but no features; if labels come in rows of their own, give both rows an "
    "id, and pass --id COLUMN"
)


class Runner(Engine):
    """Each side has one of `recipes` for its new keys. `state` is kept up to date."""

    def __init__(
        self,
        state: RunState,
        recipes: Sequence[Recipe] = (),
        *,
        delay: Delay | None = None,
        is_skipped: Callable[[Record, Observation], bool] | None = None,
        explain: Callable[[Exception], str] = str,
    ) -> None:
        assert state.schema
        self._state, self._schema, self._recipes = state, state.schema, recipes
        self._late_labels = LateLabels(delay, state.delayed) if delay and delay.lag else None
        self._is_skipped = is_skipped
        self._has_ids = any(map(_joining.is_an_id, state.schema.inputs))
        super().__init__(state.sides, state.schema.options.target, explain)
        if state.schema.options.key is None and not state.learners:
            self._add(None)
            state.template = None
        if None in self._cores:  # A consumer rejects rows before it has a learner.
            for side, core in zip(state.sides, self._cores[None], strict=True):
                core.gate.count_rejected(side.keyless)
                side.keyless = 0

    def step(self, row: Row, number: int = 0) -> Outcome:
        """`number` counts the rows, which is how late labels go without a time column."""
        return self.take(row, read(self._schema, row), number)

    def take(self, row: Row, event: Observation | str, number: int = 0) -> Outcome:
        """`step`, for a row that has been `read`."""
        if isinstance(event, str):
            if None in self._cores:
                self._pass_over(Observation({}, None))
            return self.reject(Observation({}, None), row, "invalid", event)
        assert isinstance(row, Record)
        # Plain, because held events take it into checkpoints, and from there to other sources.
        return self._take(row, event, (row.file, row.line, row.names, row.values), number)

    def meet(self, key: Key, row: Row) -> Learner | None:
        """The first side's learner for a row's key, which is added if it is new."""
        if key is not None and key not in self._cores:
            if len(self._cores) == MAX_KEYS:
                raise InputError(
                    f"--key has more than {MAX_KEYS:,} different values, which is the limit; "
                    "check the column, split the log, or use online_curriculum.spark",
                    row.file,
                    row.line,
                )
            self._add(key)
        return self._state.learners.get(key)

    def may_be_labels(self, xs: Sequence[dict[str, Any]]) -> list[int]:
        """The places of the rows that `take` may refuse before any gate has seen them."""
        if all(xs) and not self._has_ids:
            return []
        return [i for i, x in enumerate(xs) if all(map(_joining.is_an_id, x))]

    def let_time_pass(self, seconds: float) -> Iterator[Outcome]:
        """For a live source, whose rows may have no times to go by."""
        return iter(())

    def end_rows(self) -> Iterator[Outcome]:
        """No more rows will come, so nothing need wait for one."""
        return map(self._label, self._late_labels.due(math.inf) if self._late_labels else ())

    def adopt(
        self, given: Mapping[str, Any], names: Mapping[str, str]
    ) -> tuple[dict[str, str], list[Outcome]]:
        """Take those of the `given` flags that differ from the checkpoint's, and have one of the
        `names` of options that may. Returns a sentence for each, and what the gates then did."""
        state, recipe = self._state, self._recipes[0]
        given = {flag: given[flag] for flag in given if flag in names}
        changes = changed_settings("", state.settings, given, names)
        changed = [] if state.settings.get("--no-gate") else [names[flag] for flag in changes]
        for_learners = recipe.gate_settings(changed, self._schema)
        state.settings |= {flag: given[flag] for flag in changes}
        return changes, list(self.configure(for_learners)) if for_learners else []

    def renew(self, key: Key) -> None:
        super().renew(key)
        self._schema.needs_zeros = needs_zeros(self._state.learners[key].model)

    def _add(self, key: Key) -> None:
        schema, template = self._schema, self._state.template
        for side, recipe in zip(self._state.sides, self._recipes, strict=True):
            is_new = template is None
            side.add(key, recipe.learner(schema) if is_new else recipe.continued(template, schema))
        self.renew(key)

    def _take(self, row: Record, event: Observation, tag: Any, number: int) -> Outcome:
        if event.key not in self._cores:
            self.meet(event.key, row)
        if (self._has_ids or not event.x) and self._is_only_a_label(row, event):
            return self.reject(event, tag, "invalid", _ALONE)
        if self._is_skipped and self._is_skipped(row, event) and event.y is not None:
            return self._skip(event, tag, self._predict(event))
        if self._late_labels is None:
            return self.play(event, tag)
        earlier = [self._label(label) for label in self._late_labels.add(number, event, tag)]
        outcome = self._predict(event)
        outcome.earlier, outcome.status = earlier, "unlabelled" if event.y is None else "waiting"
        if event.y is not None and self._cores[event.key][0].problem(Event(event.x, event.y)):
            outcome.status = "rejected"  # It is counted once its label arrives.
        return outcome

    def _is_only_a_label(self, row: Record, event: Observation) -> bool:
        forecasts = isinstance(self._state.learners[event.key], CurriculumForecaster)
        return not forecasts and _joining.is_only_a_label(self._schema, row, event)

    def _label(self, label: Waiting) -> Outcome:
        outcome = Outcome(key=label.key, tag=label.tag, label=label.y)
        return outcome if label.y is None else self._learn(label.x, label.y, label.tag, outcome)


def read(schema: Schema, row: Row) -> Observation | str:
    """A row's values, or why it has none."""
    try:
        return schema.event(row)
    except InputError as error:
        return error.reason
