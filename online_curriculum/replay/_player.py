"""Hands rows to the runner, and each outcome to the observer and the output files."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from river.time_series.base import Forecaster

from online_curriculum import _options
from online_curriculum._engine import (
    Batch,
    Delay,
    Outcome,
    Raised,
    batches,
    new_runner,
    row_of,
    step_batch,
)
from online_curriculum._reading import Chunk, InputError, Record, Row
from online_curriculum.gate import Unlearned
from online_curriculum.replay._frames import Frames
from online_curriculum.replay._jobs import Jobs
from online_curriculum.replay._observer import Observer
from online_curriculum.replay._outputs import (
    AlertsFile,
    DeadLetters,
    Output,
    Predictions,
    prediction_cells,
    prediction_header,
)
from online_curriculum.replay._scores import Array
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._skip import Skips
from online_curriculum.replay._speed import Speed
from online_curriculum.replay._state import ReplayState, warn

_REJECTIONS_SHOWN = 10


class Player:
    def __init__(self, settings: ReplaySettings, state: ReplayState) -> None:
        self._settings, self._state = settings, state
        self._predictions = self._dead_letters = None
        if settings.predictions:
            self._predictions = Predictions(settings.predictions, settings, state)
        if settings.dead_letter:
            self._dead_letters = DeadLetters(settings.dead_letter, state)
        self._alerts = AlertsFile(settings.alerts, state) if settings.alerts else None
        outputs = self._predictions, self._dead_letters, self._alerts
        self.outputs: list[Output] = list(filter(None, outputs))
        self.frames = (
            Frames(settings.logs[0], prediction_header(settings)) if settings.is_of_frame else None
        )
        self._writes = bool(self._predictions or self.frames)
        self._alerting = settings.alerting(state)
        self._skips = Skips(settings.stretches_to_skip, state)
        self._runner = new_runner(
            state,
            settings.recipes,
            timeout=settings.timeout,
            silence=settings.longest_silence,
            extras=settings.extras,
            needs_intervals=settings.has_report,
            delay=Delay.parse(settings.delay),
            is_skipped=self._skips if settings.skip else None,
        )
        self.jobs = Jobs(settings.jobs, state, self._runner, settings.extras)
        start = state.template or state.sides[0].first
        forecasts = settings.recipe.forecasts or isinstance(start, Forecaster)
        # With an id, the order of the rows is that in which they arrived.
        self._needs_order = (
            forecasts or Delay.parse(settings.delay).lag
        ) and not settings.options.id
        self._observer = Observer(state, self._runner, settings)

    @property
    def _is_last_pass(self) -> bool:
        return self._state.passes_done + 1 == self._settings.passes

    def start(self) -> None:
        """Take any settings that have changed since the checkpoint."""
        settings, rows = self._settings, self._state.rows
        if rows:
            given, names = _options.saved(settings), _options.changeable(settings)
            changes, outcomes = self._runner.adopt(settings.recipe, given, names)
            for change in changes.values():
                warn(f"{change}; that applies from row {rows + 1:,} on")
            self._account_all(outcomes)
        self._start_pass()

    def play(self, row: Row) -> None:
        if self._carry(row, outcome := self._runner.step(row, self._state.rows)):
            self._observer.score(row, outcome)

    def play_many(self, rows: Chunk | Sequence[Row], speed: Speed) -> None:
        """These are the latest rows that the state has counted."""
        state, history = self._state, self._state.scoreboard.history
        first = state.rows + 1 - len(rows)
        for batch in batches(rows, state.schema):
            batch.first, first = first, first + len(batch.ys)
            if history:
                traced = np.flatnonzero(history.is_traced(np.arange(batch.first, first)))
                batch.watched = dict.fromkeys(traced.tolist(), (None, None))
            if speed.is_compiled:
                self._carry_block(batch, *step_batch(self._runner, state.sides, batch))
                continue
            for i, outcome in sorted(self.jobs.step(batch).items()):
                if self._carry(row := batch.row(i), outcome):
                    self._observer.score(row, outcome)

    def end_rows(self) -> None:
        self._account_all(self._runner.end_rows())

    def next_pass(self) -> None:
        state = self._state
        self._account_all(self._runner.end_pass())
        state.passes_done += 1
        state.rows_before_pass = state.rows
        state.scoreboard.start_pass(len(state.sides))
        state.join.settled.clear()
        state.order.times.clear()
        self._start_pass()

    def finish(self) -> None:
        """Settle the held events, and leave the learners as a live consumer needs them."""
        self._account_all(self._runner.flush())
        if alerting := self._alerting:
            if keys := self._state.scoreboard.keys:
                keys.open = {key: alerting.state.open_kinds(key) for key in keys.traces}
            self._raise(alerting.end_all())
        self._skips.warn_of_unmet()
        self._runner.set_pass(None)

    def remarks(self) -> list[str]:
        """For the summary. Those that mean a flag is missing are also given as warnings."""
        remarks = self._runner.remarks()
        for kind in remarks.keys() & {"one class", "repeated times"}:
            warn(remarks[kind])
        return list(remarks.values())

    def _start_pass(self) -> None:
        if self._settings.passes > 1 and self._settings.recipe.window is None:
            self._runner.set_pass("last" if self._is_last_pass else "early")

    def _carry(self, row: Row, outcome: Outcome, number: int = 0) -> bool:
        """Account for a row and write its prediction. Returns whether it is to be scored."""
        if self._needs_order and outcome.event:
            state = self._state
            is_strict = state.schema.when_refuted == "raise" and state.reading.by_time is None
            assert isinstance(row, Record)
            state.order.take(row, outcome.event, state.schema, is_strict=is_strict)
        if outcome.earlier:
            self._account_all(outcome.earlier)
        has_failed = outcome.error or outcome.callback_error
        if has_failed or outcome.unlearned or outcome.changes or outcome.window:
            self._account(outcome, row, number)
        if self._alerting and self._is_last_pass:
            self._raise(self._alerting.take(outcome, row))
        if outcome.status == "rejected" or outcome.event is None:
            return False
        if self._writes and not outcome.is_label:
            self._write(row, outcome)
        # A skipped row's target is in doubt, and an unjoined one is scored with its label.
        return outcome.status not in ("skipped", "unjoined")

    def _carry_block(self, batch: Batch, answers: Array, outcomes: dict[int, Outcome]) -> None:
        """A row with no outcome was learned at once, and nothing else happened."""
        is_predicted, start = np.ones(len(batch.ys), bool), 0
        for i in [*sorted(outcomes), len(batch.ys)]:
            if self._writes and start < i:
                self._write_all(batch, range(start, i), answers)
            if outcome := outcomes.get(i):
                is_predicted[i] = self._carry(batch.row(i), outcome, batch.first + i)
                answers[:, i] = _as_answers(outcome) if is_predicted[i] else 0.0
            start = i + 1
        self._observer.score_block(batch, answers, is_predicted, outcomes)

    def _raise(self, raised: Iterable[Raised]) -> None:
        raised = list(raised)
        if self._alerts:
            self._alerts.write(raised)
        if keys := self._state.scoreboard.keys:
            keys.note_alerts(raised)

    def _write(self, row: Row, outcome: Outcome) -> None:
        cells = prediction_cells(row, outcome, self._state, self._settings.extras)
        if self._predictions:
            self._predictions.write(cells)
        if self.frames:
            self.frames.add_prediction(cells)

    def _write_all(self, batch: Batch, rows: range, answers: Array) -> None:
        settings = self._settings
        has_more_cells = settings.extras.probabilities or settings.options.time or len(answers) > 1
        if self._predictions and not has_more_cells and batch.read.keys().isdisjoint(rows):
            self._predictions.write_all(batch, rows, answers[0, rows.start : rows.stop])
            return
        classifies = self._state.schema.task != "regression"
        for i in rows:
            outcome = Outcome(batch.event(i), own := answers[:, i].tolist())  # type: ignore[arg-type]
            if classifies:
                outcome.predictions = [answer > 0.5 for answer in own]
                outcome.probabilities = [{False: 1 - answer, True: answer} for answer in own]
            self._write(batch.row(i), outcome)

    def _account_all(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._account(outcome)
            if self._alerting and self._is_last_pass:
                self._raise(self._alerting.take(outcome))
            if outcome.is_label and outcome.status not in ("rejected", "skipped"):
                self._observer.score(Record(*outcome.tag), outcome)
            else:
                self._observer.follow_up(outcome)

    def _account(self, outcome: Outcome, row: Row | None = None, number: int = 0) -> None:
        """`number` is the row's, if it is not the latest."""
        state = self._state
        if error := outcome.error or outcome.callback_error:
            place = outcome.tag or (row and (row.file, row.line))
            where = f"{place[0]}, line {place[1]}" if place else "at the end of the log"
            problem = f"{type(error).__name__}: {error}"
            raise RuntimeError(f"{where}: the model failed: {problem}") from error
        for change in outcome.changes:
            state.changes[change] += 1
            if history := state.scoreboard.history:
                history.note_change(change, number or state.rows)
        if outcome.window and (history := state.scoreboard.history):
            history.note_window(outcome.window)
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
        elif not self._is_last_pass:
            kind = "left for a later pass"
        elif (history := state.scoreboard.history) and kind != "skipped":
            history.note_drop(event, kind, state.schema.label(event.y))
        state.reasons[kind] += 1
        # A row that an earlier pass left out comes round again.
        if self._dead_letters and self._is_last_pass:
            self._dead_letters.write(row, unlearned)
        if self.frames and self._is_last_pass:
            self.frames.add_dropped(row, unlearned)


def _as_answers(outcome: Outcome) -> Sequence[float]:
    """As the compiled loop gives them: each side's quantity, or its probability of True."""
    return [shares.get(True, 0.0) for shares in outcome.probabilities] or outcome.predictions
