"""Carries each outcome to the scores, the output files and the report's history."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from online_curriculum._engine import (
    Delay,
    Engine,
    Join,
    JoiningEngine,
    LateLabels,
    Outcome,
    _batches,
    row_of,
)
from online_curriculum._engine._batches import Batch
from online_curriculum._reading import Event, InputError, Row, Sheet
from online_curriculum.gate._records import Unlearned
from online_curriculum.learners._learner import tutor_of
from online_curriculum.learners._tutor import Tutor
from online_curriculum.replay import _skip
from online_curriculum.replay._jobs import Jobs
from online_curriculum.replay._observer import Observer
from online_curriculum.replay._outputs import DeadLetters, Output, Predictions
from online_curriculum.replay._passes import Passes
from online_curriculum.replay._path import Path
from online_curriculum.replay._scores import Array, new_scores
from online_curriculum.replay._settings import Settings
from online_curriculum.replay._state import State

_REJECTIONS_SHOWN = 10


class Player:
    def __init__(self, settings: Settings, state: State) -> None:
        self._settings, self._state = settings, state
        self._recipes, self._passes = settings.recipes, Passes(settings, state)
        self._predictions = self._dead_letters = None
        if settings.predictions:
            self._predictions = Predictions(settings.predictions, settings, state)
        if settings.dead_letter:
            self._dead_letters = DeadLetters(settings.dead_letter, state)
        self.outputs: list[Output] = list(filter(None, (self._predictions, self._dead_letters)))
        if settings.options.key is None and not state.lanes[0].learners:
            self._add_key(None)
        self._passes.begin()
        delay = Delay.parse(settings.delay)
        self._skips = _skip.Skips(_skip.parse(settings.skip), state)
        join = Join(state.unjoined, settings.timeout)
        new_engine = (
            Engine if settings.options.id is None else functools.partial(JoiningEngine, join)
        )
        self._engine: Engine = new_engine(
            [lane.learners for lane in state.lanes],
            state.schema,
            new_key=self._add_key,
            late_labels=LateLabels(delay, state.waiting) if delay.lag else None,
            is_skipped=self._skips if settings.skip else None,
        )
        self.jobs = Jobs(settings.jobs, state, self._engine)
        is_observed = state.history or len(state.lanes) > 1
        self._observer = Observer(state, self._engine, settings.passes) if is_observed else None

    def play(self, row: Row) -> None:
        if self._carry(row, outcome := self._engine.step(row, self._state.rows)):
            self._score(row, outcome)

    def play_many(self, rows: Sheet | Sequence[Row], path: Path) -> None:
        for batch in _batches.batches(rows, self._state.schema, path.way):
            if path.is_spread:
                predictions, outcomes = self.jobs.step(batch, path.way)
            else:
                predictions, outcomes = _batches.step(self._engine, batch, path.way)
            if path.way != "singly":
                self._carry_block(batch, predictions, outcomes)
                continue
            for i in sorted(outcomes):
                if self._carry(row := batch.row(i), outcomes[i]):
                    self._score(row, outcomes[i])

    def retune(self, settings: dict[str, Any]) -> None:
        if settings:
            self._passes.finish()
            self._account_all(self._engine.retune(settings))
            self._passes.begin()

    def end_rows(self) -> None:
        self._account_all(self._engine.last_labels())

    def next_pass(self) -> None:
        state = self._state
        self._account_all(self._engine.settle(self._passes.end))
        state.passes_done += 1
        state.rows_before_pass = state.rows
        for lane in state.lanes:
            lane.earlier_passes.append(lane.scores.metrics())
            lane.scores = new_scores(state.schema.task)
            lane.truth_scores = new_scores(state.schema.task)
        if state.baseline:
            state.baseline.start_pass()
        state.unjoined.joined = {}, {}
        self._passes.begin()

    def finish(self) -> None:
        """Settle the held events, and leave the learners as a live consumer needs them."""
        self._account_all(self._engine.settle(Tutor.flush))
        self._skips.warn_of_unmet()
        self._passes.finish()

    def _add_key(self, key: str | None) -> None:
        state, lanes = self._state, self._state.lanes
        for lane, recipe in zip(lanes, self._recipes, strict=True):
            if state.trained is None:
                lane.add(key, recipe.learner(state.schema))
            else:
                lane.add(key, recipe.continued(state.trained, state.schema))
        if key is None:
            state.trained = None
        self._passes.begin_for(tutor_of(lanes[0].learners[key]))

    def _carry(self, row: Row, outcome: Outcome) -> bool:
        """Account for a row and write its prediction. Returns whether it is to be scored."""
        if outcome.earlier:
            self._account_all(outcome.earlier)
        if outcome.unlearned or outcome.changes or outcome.error or outcome.callback_error:
            self._account(outcome, row)
        if outcome.status == "rejected" or outcome.event is None:
            return False
        if self._predictions and not outcome.is_label:
            self._predictions.write(row, outcome.event, outcome.predictions)  # type: ignore[arg-type]
        # A skipped row's target is in doubt, and an unjoined one is scored with its label.
        return outcome.status not in ("skipped", "unjoined")

    def _carry_block(self, batch: Batch, predictions: Array, outcomes: dict[int, Outcome]) -> None:
        """A row with no outcome was learned at once, and nothing else happened."""
        is_predicted, start = np.ones(len(predictions), bool), 0
        for i in [*sorted(outcomes), len(predictions)]:
            if self._predictions and start < i:
                self._predictions.write_all(batch, range(start, i), predictions[start:i])
            if outcome := outcomes.get(i):
                is_predicted[i] = self._carry(batch.row(i), outcome)
                predictions[i] = outcome.predictions[0] if is_predicted[i] else 0.0
            start = i + 1
        self._score_block(batch, predictions, is_predicted)

    def _score_block(self, batch: Batch, predictions: Array, is_predicted: Array) -> None:
        state, lane = self._state, self._state.lanes[0]
        kind = float if state.schema.task == "regression" else bool
        ys, predictions = np.array(batch.ys, float), predictions.astype(kind)
        is_scored = is_predicted & ~np.isnan(ys)
        state.unlabelled += int(is_predicted.sum() - is_scored.sum())
        scored = ys[is_scored].astype(kind), predictions[is_scored]
        lane.scores.update_all(*scored)
        if state.baseline:
            state.baseline.follow(list(itertools.compress(batch.keys, is_scored.tolist())), *scored)
        if state.schema.options.truth is not None:
            for i, event in batch.read.items():
                if is_predicted[i] and isinstance(event, Event) and event.truth is not None:
                    lane.truth_scores.update(event.truth, predictions.item(i))

    def _score(self, row: Row, outcome: Outcome) -> None:
        state, predictions = self._state, outcome.predictions
        event: Event = outcome.event  # type: ignore[assignment]  # It was not rejected.
        y, truth = event.y, event.truth
        for lane, prediction in zip(state.lanes, predictions):  # noqa: B905
            if prediction is not None:
                if y is not None:
                    lane.scores.update(y, prediction)
                if truth is not None:
                    lane.truth_scores.update(truth, prediction)
        if y is None:
            state.unlabelled += 1
        elif baseline := state.baseline:
            if predictions[0] is not None:
                baseline.score(event.key, y, predictions[0])
            if outcome.status != "waiting":
                baseline.learn(event.key, y)
        if self._observer:
            self._observer.see(row, outcome)

    def _account_all(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._account(outcome)
            if outcome.label is not None and outcome.status != "rejected" and self._state.baseline:
                self._state.baseline.learn(outcome.key, outcome.label)
            if self._observer:
                self._observer.follow(outcome)

    def _account(self, outcome: Outcome, row: Row | None = None) -> None:
        state = self._state
        if error := outcome.error or outcome.callback_error:
            place = outcome.tag or (row and (row.file, row.line))
            where = f"{place[0]}, line {place[1]}" if place else "at the end of the log"
            problem = f"{type(error).__name__}: {error}"
            raise RuntimeError(f"{where}: the model failed: {problem}") from error
        for change in outcome.changes:
            state.changes[change] += 1
            if state.history:
                state.history.note_change(change, state.rows)
        if outcome.status == "rejected" and outcome.index is None:
            for lane in state.lanes:
                lane.keyless += 1
        for unlearned in outcome.unlearned:
            self._not_learned(unlearned)

    def _not_learned(self, unlearned: Unlearned) -> None:
        state, (event, kind, problem) = self._state, unlearned
        row = row_of(event, self._settings.options.target)
        if problem is not None:
            error = InputError(problem, row.file, row.line)
            if self._settings.bad_rows == "stop" and kind == "invalid":
                raise error
            if len(state.first_rejections) < _REJECTIONS_SHOWN and not state.passes_done:
                state.first_rejections.append(str(error))
        elif not self._passes.is_last:
            kind = "left for a later pass"
        elif state.history and kind != "skipped":
            state.history.note_drop(event, kind, state.schema.label(event.y))
        state.reasons[kind] += 1
        # A row that an earlier pass left out comes round again.
        if self._dead_letters and self._passes.is_last:
            self._dead_letters.write(row, unlearned)
