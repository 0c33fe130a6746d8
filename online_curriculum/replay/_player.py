"""Hands rows to the runner, and its results to the observer and the output files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from river.time_series.base import Forecaster

from online_curriculum import _options
from online_curriculum._engine import (
    Batch,
    Delay,
    Outcome,
    Raised,
    Results,
    Runner,
    Step,
    Timeouts,
    batches,
    row_of,
    step_batch,
)
from online_curriculum._reading import Chunk, InputError, Observation, Record, Row
from online_curriculum.gate import Unlearned
from online_curriculum.replay._frames import Frames
from online_curriculum.replay._jobs import Jobs
from online_curriculum.replay._observer import Observer
from online_curriculum.replay._outputs import (
    AlertsFile,
    DeadLetters,
    Output,
    Predictions,
)
from online_curriculum.replay._predictions import prediction_columns, prediction_header
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._skip import Skips
from online_curriculum.replay._speed import Speed
from online_curriculum.replay._state import ReplayState, warn

_REJECTIONS_SHOWN = 10


class Player:
    """Plays a replay's rows: it has them learned, scored and written."""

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
        self._alerting = settings.alerting(state)
        self._skips = Skips(settings.stretches_to_skip, state)
        self._runner = Runner(
            state,
            settings.recipes,
            timeouts=Timeouts(state, settings.timeout, silence=settings.longest_silence),
            extras=settings.extras,
            is_reported=settings.has_report,
            delay=Delay.parse(settings.delay),
            skips=self._skips if settings.skip else None,
        )
        self.jobs = Jobs(settings.jobs, state, self._runner)
        start = state.template or state.sides[0].first
        forecasts = settings.recipe.forecasts or isinstance(start, Forecaster)
        # With an id, the order of the rows is that in which they arrived.
        self._needs_order = (
            forecasts or Delay.parse(settings.delay).lag
        ) and not settings.options.id
        self._observer = Observer(state, settings)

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
            self._take_outcomes(outcomes)
        self._start_pass()

    def play(self, rows: Chunk | Sequence[Row], speed: Speed) -> None:
        """Predict, learn, score and write some rows, which `state.rows` must already count."""
        state = self._state
        first = state.rows + 1 - len(rows)
        for batch in batches(rows, state.schema):
            batch.first, first = first, first + len(batch.ys)
            if speed.is_compiled:
                self._take_results(step_batch(self._runner, batch))
            elif speed.is_spread:
                self._take_results(self.jobs.step(batch))
            else:
                self._take_steps(self._in_order(batch))

    def end_rows(self) -> None:
        self._take_outcomes(self._runner.end_rows())

    def next_pass(self) -> None:
        state = self._state
        self._take_outcomes(self._runner.engine.end_pass())
        state.passes_done += 1
        state.rows_before_pass = state.rows
        state.scoreboard.start_pass(len(state.sides))
        state.join.settled.clear()
        state.order.times.clear()
        self._start_pass()

    def finish(self) -> None:
        """Settle the held events, and leave the learners as a live consumer needs them."""
        self._take_outcomes(self._runner.engine.flush())
        if alerting := self._alerting:
            if keys := self._state.scoreboard.keys:
                keys.open = {key: alerting.state.open_kinds(key) for key in keys.traces}
            ended = list(alerting.end_all())
            if self._alerts:
                self._alerts.write(ended)
        self._skips.warn_of_unmet()
        self._runner.engine.set_pass(None)

    def remarks(self) -> list[str]:
        """The runner's remarks, for the summary. It warns of any that mean a flag is missing."""
        remarks = self._runner.remarks()
        for kind in remarks.keys() & {"one class", "repeated times"}:
            warn(remarks[kind])
        return list(remarks.values())

    def _start_pass(self) -> None:
        if self._settings.passes > 1 and self._settings.recipe.window is None:
            self._runner.engine.set_pass("last" if self._is_last_pass else "early")

    def _in_order(self, batch: Batch) -> Iterator[Step]:
        """Have the runner take each row. Labels that were waiting may come ahead of one."""
        for i in range(len(batch.ys)):
            row, number = batch.row(i), batch.first + i
            outcome = self._runner.take(row, batch.event(i), number)
            self._check_order(row, outcome.event)
            for earlier in outcome.earlier:
                yield None, number, earlier
            yield row, number, outcome

    def _take_outcomes(self, outcomes: Iterable[Outcome]) -> None:
        """Take steps that no row has set off."""
        self._take_steps((None, self._state.rows, outcome) for outcome in outcomes)

    def _take_steps(self, steps: Iterable[Step]) -> None:
        """Account for each of the runner's steps as it comes, and then score them together."""
        taken: list[Step] = []
        alerts: list[tuple[int, Raised]] = []
        for row, number, outcome in steps:
            self._account(outcome, row, number)
            if self._alerting and self._is_last_pass:
                alerts += [(len(taken), one) for one in self._alerting.take(outcome, row)]
            taken.append((row, number, outcome))
        if taken:
            classifies, sides = self._runner.engine.classifies, self._runner.engine.side_count
            self._give_out(Results.of_steps(taken, classifies, sides), alerts)

    def _take_results(self, results: Results) -> None:
        """Account for a batch whose keys have been stepped one after another."""
        if self._needs_order and results.batch:
            for i in self._state.order.doubted(results.keys, results.times):
                self._check_order(results.batch.row(i), results.batch.event(i))
        for i, outcome in results.outcomes.items():
            self._account(outcome, results.row(i), results.numbers.item(i))
        alerting = self._alerting if self._is_last_pass else None
        self._give_out(results, alerting.take_all(results) if alerting else [])

    def _give_out(self, results: Results, alerts: list[tuple[int, Raised]]) -> None:
        """Score a batch, and write its predictions and its alerts."""
        self._observer.take(results, alerts)
        if self._alerts:
            self._alerts.write(raised for _, raised in alerts)
        extras = self._settings.extras
        for output in (self._predictions, self.frames):
            if output:
                output.write(prediction_columns(results, self._state, extras, output.header))

    def _check_order(self, row: Row, event: Observation | str | None) -> None:
        if self._needs_order and isinstance(event, Observation) and isinstance(row, Record):
            state = self._state
            is_strict = state.schema.when_refuted == "raise" and state.reading.by_time is None
            state.order.take(row, event, state.schema, is_strict=is_strict)

    def _account(self, outcome: Outcome, row: Row | None, number: int) -> None:
        """Raise a step's error, count its changes, and hand back the events that it gave up."""
        state = self._state
        if error := outcome.error or outcome.callback_error:
            place = outcome.tag or (row and (row.file, row.line))
            where = f"{place[0]}, line {place[1]}" if place else "at the end of the log"
            problem = f"{type(error).__name__}: {error}"
            raise RuntimeError(f"{where}: the model failed: {problem}") from error
        for change in outcome.changes:
            state.changes[change] += 1
            if history := state.scoreboard.history:
                history.note_change(change, number)
        if outcome.window and (history := state.scoreboard.history):
            history.note_window(outcome.window)
        for unlearned in outcome.unlearned:
            self._not_learned(unlearned)

    def _not_learned(self, unlearned: Unlearned) -> None:
        """Count a dropped or rejected row and write it out, or raise under `--bad-rows stop`."""
        state, (event, kind, problem) = self._state, unlearned
        row = row_of(event, self._settings.options.target)
        if problem is not None:
            if self._settings.bad_rows == "stop" and kind == "invalid":
                raise InputError(problem, row.file, row.line)
            if len(state.first_rejections) < _REJECTIONS_SHOWN and not state.passes_done:
                state.first_rejections.append((row.file, row.line, problem))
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
