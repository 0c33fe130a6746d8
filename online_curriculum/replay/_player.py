"""Carries each outcome to the scores, the output files and the report's history."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from online_curriculum._engine import Delay, Engine, LateLabels, Outcome, row_of
from online_curriculum._reading import Event, InputError, Row
from online_curriculum.gate._records import Unlearned
from online_curriculum.learners._learner import tutor_of
from online_curriculum.learners._tutor import Tutor
from online_curriculum.replay import _skip
from online_curriculum.replay._observer import Observer
from online_curriculum.replay._outputs import DeadLetters, Output, Predictions
from online_curriculum.replay._passes import Passes
from online_curriculum.replay._scores import new_scores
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
        self._engine = Engine(
            [lane.learners for lane in state.lanes],
            state.schema,
            new_key=self._add_key,
            late_labels=LateLabels(delay, state.waiting) if delay.lag else None,
            is_skipped=self._skips if settings.skip else None,
        )
        is_observed = state.history or len(state.lanes) > 1
        self._observer = Observer(state, self._engine, settings.passes) if is_observed else None

    def play(self, row: Row) -> None:
        outcome = self._engine.step(row, self._state.rows)
        if outcome.earlier:
            self._account_all(outcome.earlier)
        if outcome.unlearned or outcome.changes or outcome.error or outcome.callback_error:
            self._account(outcome, row)
        if outcome.status == "skipped":  # Its target is in doubt, so it is not scored.
            if self._predictions:
                self._predictions.write(row, outcome.event, outcome.predictions)  # type: ignore[arg-type]
        elif outcome.status != "rejected":
            self._record(row, outcome)
        elif outcome.event is None and outcome.index is None:
            for lane in self._state.lanes:
                lane.keyless += 1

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
        self._passes.begin()

    def finish(self) -> None:
        """Settle the held events, and leave the learners as a live consumer needs them."""
        self._account_all(self._engine.settle(Tutor.flush))
        self._skips.warn_of_unmet()
        self._passes.finish()

    def _add_key(self, key: str | None) -> None:
        lanes = self._state.lanes
        for lane, recipe in zip(lanes, self._recipes, strict=True):
            lane.add(key, recipe.learner(self._state.schema))
        self._passes.begin_for(tutor_of(lanes[0].learners[key]))

    def _record(self, row: Row, outcome: Outcome) -> None:
        state, predictions = self._state, outcome.predictions
        event: Event = outcome.event  # type: ignore[assignment]  # It was not rejected.
        y, truth = event.y, event.truth
        if y is None:
            state.unlabelled += 1
        for lane, prediction in zip(state.lanes, predictions):  # noqa: B905
            if prediction is not None:
                if y is not None:
                    lane.scores.update(y, prediction)
                if truth is not None:
                    lane.truth_scores.update(truth, prediction)
        if self._predictions:
            self._predictions.write(row, event, predictions)  # type: ignore[arg-type]
        if self._observer:
            self._observer.see(row, outcome)

    def _account_all(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._account(outcome)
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
        for unlearned in outcome.unlearned:
            self._not_learned(unlearned)

    def _not_learned(self, unlearned: Unlearned) -> None:
        state, (event, kind, problem) = self._state, unlearned
        row = row_of(event, self._settings.options.target)
        if problem is not None:
            error = InputError(problem, row.file, row.line)
            if self._settings.bad_rows == "stop":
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
