"""The course of a replay: its start or resumption, its passes, its checkpoints and its end."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any

from online_curriculum import _store
from online_curriculum._engine import Checkpoints, OutOfOrder, exclusive, naming
from online_curriculum._reading import (
    Chunk,
    InputError,
    Log,
    Position,
    Refuted,
    Row,
    Schema,
    TooLongToSort,
)
from online_curriculum.learners import CurriculumForecaster
from online_curriculum.replay._player import Player
from online_curriculum.replay._result import Result, result_of
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._speed import Speed
from online_curriculum.replay._state import LogReading, ReplayState, first_state, resumed, warn

# How often, in rows, output is written and progress is told.
_TICK = 256


class Watcher:
    """Hears how a replay is going. This one does nothing about it."""

    def started(self, files: list[str], schema: Schema, resumed_rows: int) -> None: ...

    def restarted(self, reason: str) -> None: ...

    def found(self, column: str, description: str) -> None: ...

    def rejected(self, first_few: list[InputError]) -> None: ...

    def advanced(self, rows: int, share: float | None) -> None: ...


def run(settings: ReplaySettings, watcher: Watcher) -> Result:
    """Run a replay, starting over if the log turns out to need sorting or other kinds of column."""
    settings = dataclasses.replace(settings, options=settings.recipe.reading(settings.options))
    with exclusive(settings.checkpoint):
        settings, state = resumed(settings, watcher.restarted)
        reading = state.reading if state else LogReading()
        while True:
            try:
                return _attempt(settings, state, reading, watcher)
            except Refuted as refuted:
                if not _is_repeatable(settings):
                    if (path := settings.checkpoint) and os.path.exists(path):
                        _store.write(path, _store.read(path) | {"asks_for_task": True})
                    raise InputError(
                        str(refuted), advice=f"pass --task {refuted.revision.kind}"
                    ) from None
                reading.revisions.append(tuple(refuted.revision))
                watcher.restarted(str(refuted))
            except OutOfOrder as error:
                if reading.by_time is not None or not _is_repeatable(settings):
                    raise
                reading.by_time = True
                watcher.restarted(f"{error.cause}, so they are sorted")
            except TooLongToSort:
                reading.by_time = False
            state = None


def _is_repeatable(settings: ReplaySettings) -> bool:
    """Whether the log can be read again, and whatever has been written can be taken back."""
    outputs = {settings.predictions, settings.dead_letter, settings.alerts} - {None, os.devnull}
    if any(path and os.path.exists(path) and not os.path.isfile(path) for path in outputs):
        return False
    with Log(settings.logs, settings.options) as log:
        return log.repeatable


def _attempt(
    settings: ReplaySettings, state: ReplayState | None, reading: LogReading, watcher: Watcher
) -> Result:
    """Replay the log from its `state`, or from its first row, unless a row refutes a guess."""
    with contextlib.ExitStack() as cleanup:
        position = state.position if state else None
        log = Log(settings.logs, settings.options, position, by_time=bool(reading.by_time))
        cleanup.enter_context(log)
        if settings.passes > 1 and not log.repeatable:
            raise ValueError("--passes needs files, since a pipe can be read only once")
        is_raw = settings.recipe.takes_raw_categories and not settings.warm_start
        state = state or first_state(settings, log.infer_schema(raw_categories=is_raw), reading)
        state.schema.missing_truth = settings.missing_truth
        state.schema.when_refuted = "raise" if _is_repeatable(settings) else "adapt"
        player = Player(settings, state)
        for output in player.outputs:
            cleanup.callback(output.close)
        cleanup.callback(player.jobs.close)
        player.start()
        return _Run(settings, state, player, watcher).complete(log)


class _Run:
    """One attempt at a replay. It feeds the player, and does what falls due between rows."""

    def __init__(
        self, settings: ReplaySettings, state: ReplayState, player: Player, watcher: Watcher
    ) -> None:
        self._settings, self._state, self._player, self._watcher = settings, state, player, watcher
        self._first_row, self._checkpoints = state.rows, Checkpoints(settings, state.rows)
        self._has_started = False
        self._speed = Speed(settings, state)
        # Rows that are counted and not yet played, and the next row after which anything is due.
        self._pending: list[Row] = []
        self._due = 0
        # Set once a pass has read its last whole line. What follows may yet change.
        self._last_whole_line: Position | None = None
        # The checkpoint from that moment, before late labels arrive and held events are settled.
        self._unsettled = b""

    def complete(self, log: Log) -> Result:
        settings, state = self._settings, self._state
        self._play(log)
        while state.passes_done + 1 < settings.passes:
            self._player.next_pass()
            with Log(settings.logs, settings.options, by_time=bool(state.reading.by_time)) as log:
                self._play(log)
        self._player.finish()
        self._speed.finish()
        if not (
            state.schema.has_features or isinstance(state.sides[0].first, CurriculumForecaster)
        ):
            warn("no column became a feature, so the model learned from the target alone")
        self._flush()
        result, remarks = result_of(state, self._speed.reason), self._player.remarks()
        result = dataclasses.replace(result, warnings=[*(result.warnings or ()), *remarks] or None)
        if state.reasons["invalid"] == state.rows and state.first_rejections:
            raise InputError(f"every row was rejected; the first was {state.rejections[0]}")
        if settings.has_report and state.scoreboard.history:
            result = dataclasses.replace(result, report=self._report(result))
        if frames := self._player.frames:
            result = dataclasses.replace(
                result, predictions=frames.predictions(), dropped=frames.dropped()
            )
        if settings.checkpoint:
            served = {"learner": state.served, "schema": state.schema.to_state()}
            self._checkpoints.save(served | {"resume": self._unsettled}, state.rows)
        self._watcher.rejected(state.rejections)
        return result

    def _play(self, log: Log) -> None:
        state = self._state
        self._last_whole_line = None
        state.schema.lines_before = None if state.reading.by_time else log.lines_before
        self._due, speed = state.rows + 1, self._speed

        def most_lines() -> int:
            return self._due - state.rows if speed.is_compiled else 0

        for row in log.rows_and_chunks(most_lines, at_end=lambda: self._reach_end(log)):
            if type(row) is Chunk:
                self._catch_up()
                state.rows += len(row)
                self._player.play(row, speed)
            else:
                state.rows += 1
                self._pending.append(row)  # type: ignore[arg-type]
            if state.rows == self._due:
                self._catch_up()
                self._due = self._between_rows(log)
        self._make_whole()
        self._player.end_rows()
        if self._settings.passes > 1 and not state.log_end:
            state.log_end = self._last_whole_line or log.position, log.position

    def _catch_up(self) -> None:
        """Play the rows that have been read and are still pending."""
        if rows := self._pending:
            self._pending = []
            self._player.play(rows, self._speed)

    def _make_whole(self) -> None:
        """Bring the state up to date: play the pending rows, and recall learners from workers."""
        self._catch_up()
        self._player.jobs.recall()

    def _between_rows(self, log: Log) -> int:
        """Do what is due after this row, and return the next row after which anything is."""
        settings, state, rows = self._settings, self._state, self._state.rows
        self._announce(log)
        self._speed.review(log.progress)
        tick = self._speed.batch_rows or _TICK
        periods = [tick]
        if history := state.scoreboard.history:
            if rows % history.stretch_rows == 0:
                history.close_stretch(rows, state.sides[0])
            periods.append(history.stretch_rows)
        if settings.checkpoint:
            every = settings.rows_between_saves(len(state.learners), len(state.join.halves))
            if rows % every == 0 and not self._last_whole_line:
                self._checkpoints.save(self._sections(log), rows)
            periods.append(every)
        if rows % tick == 0:
            for output in self._player.outputs:
                output.flush()
            share = log.progress
            done = None if share is None else (state.passes_done + share) / settings.passes
            self._watcher.advanced(rows, done)
        return min(rows - rows % period + period for period in periods)

    def _announce(self, log: Log) -> None:
        """Tell the watcher that the replay has started, and of any column that is new."""
        # Not before a row is read, since only then is a resumed log known to be the same.
        if not self._has_started:
            self._has_started = True
            self._watcher.started(log.describe(), self._state.schema, self._first_row)
            self._state.schema.news.clear()
        for column, description in self._state.schema.take_news().items():
            self._watcher.found(column, description)

    def _reach_end(self, log: Log) -> None:
        """At the last whole line, keep the state from which a longer log would be resumed."""
        settings, state = self._settings, self._state
        self._make_whole()
        self._announce(log)
        self._last_whole_line = log.position
        counts = state.sides[0].counts()
        if state.delayed and counts["seen"] == counts["rejected"]:
            warn(
                "no label arrived before the end of the log, so every prediction is an untrained "
                "model's; check the unit of --delay"
            )
        if settings.checkpoint and state.passes_done + 1 == settings.passes:
            self._unsettled = _store.dumps(self._sections(log))

    def _sections(self, log: Log) -> dict[str, Any]:
        self._make_whole()
        self._flush()
        self._state.position = log.position
        return self._state.sections()

    def _flush(self) -> None:
        for output in self._player.outputs:
            output.flush(to_disk=self._settings.checkpoint is not None)

    def _report(self, result: Result) -> str:
        from online_curriculum.replay import _report

        state = self._state
        assert state.scoreboard.history
        state.scoreboard.history.finish(state.rows, state.sides[0])
        page = _report.page(self._settings, result, state)
        if path := self._settings.report:
            with naming(path):
                Path(path).write_bytes(page.encode(errors="backslashreplace"))
        return page
