"""Scores each row, and follows it until the gate has settled it, for the verdict and the report."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np

from online_curriculum._engine import Batch, Engine, Outcome
from online_curriculum._reading import Observation, Record, Row, is_number
from online_curriculum.gate import Event
from online_curriculum.replay._comparison import Comparison, error
from online_curriculum.replay._history import explain
from online_curriculum.replay._scores import Array
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._state import ReplayState


class _Seen(NamedTuple):
    row: int
    place: tuple[str, int, float | None]
    y: Any
    truth: Any
    # There are none before the last pass, which is the one that is judged.
    predictions: tuple[Any, ...]


class Observer:
    """It keeps a row only while its label is awaited or a gate holds it."""

    def __init__(self, state: ReplayState, engine: Engine, settings: ReplaySettings) -> None:
        self._state, self._engine, self._passes = state, engine, settings.passes
        self._board, self._follows_rows = (
            state.scoreboard,
            bool(state.scoreboard.history or state.sides[1:]),
        )
        self._classifies = state.schema.task != "regression"
        if self._board.comparison is None and len(state.sides) > 1:
            self._board.comparison = Comparison(is_partial=state.rows > 0)

    def score(self, row: Row, outcome: Outcome) -> None:
        """Take a row that was predicted."""
        board, predictions = self._board, outcome.predictions
        event: Observation = outcome.event  # type: ignore[assignment]  # It was not rejected.
        y, truth = event.y, event.truth
        for side, prediction in enumerate(predictions):
            if prediction is not None:
                if y is not None:
                    board.scores[side].update(y, prediction)
                if truth is not None:
                    board.truth_scores[side].update(truth, prediction)
        if y is None:
            self._state.unlabelled += 1
        elif baseline := board.baseline:
            if predictions[0] is not None:
                baseline.score(event.key, y, predictions[0])
            if outcome.status != "waiting":
                baseline.learn(event.key, y)
        if self._follows_rows:
            self._see(row, outcome)

    def score_block(
        self, batch: Batch, predictions: Array, is_predicted: Array, outcomes: dict[int, Outcome]
    ) -> None:
        board, kind = self._board, bool if self._classifies else float
        ys, predictions = (
            np.array(batch.ys, float),
            predictions > 0.5 if self._classifies else predictions,
        )
        is_scored = is_predicted & ~np.isnan(ys)
        self._state.unlabelled += int(is_predicted.sum() - is_scored.sum())
        scored = ys[is_scored].astype(kind), predictions[is_scored]
        board.scores[0].update_all(*scored)
        if board.baseline:
            board.baseline.follow(list(itertools.compress(batch.keys, is_scored.tolist())), *scored)
        if self._state.schema.options.truth is not None:
            for i, event in batch.read.items():
                if is_predicted[i] and isinstance(event, Observation) and event.truth is not None:
                    board.truth_scores[0].update(event.truth, predictions.item(i))

    def follow_up(self, outcome: Outcome) -> None:
        """Take a step that predicted no row, such as a late label's."""
        if outcome.label is not None and outcome.status != "rejected" and self._board.baseline:
            self._board.baseline.learn(outcome.key, outcome.label)
        if self._follows_rows:
            self._follow(outcome)

    def _see(self, row: Row, outcome: Outcome) -> None:
        state, event, predictions = self._state, outcome.event, tuple(outcome.predictions)
        assert event
        if event.time is not None and self._board.has_dates is None:
            self._board.has_dates = self._has_date(row)
        if history := self._board.history:
            reference = event.y if state.schema.options.truth is None else event.truth
            history.score(reference, predictions, classifies=self._classifies)
            history.trace(event.time, event.y, self._engine.target_limits(event.key), predictions)
        if event.y is None or len(state.sides) == 1:
            return
        is_judged = state.passes_done + 1 == self._passes and None not in predictions
        place = row.file, row.line, event.time
        seen = _Seen(state.rows, place, event.y, event.truth, predictions * is_judged)
        if outcome.status == "waiting":
            self._board.unarrived.setdefault(place[:2], []).append(tuple(seen))
        else:
            self._follow(outcome, seen)

    def _follow(self, outcome: Outcome, seen: _Seen | None = None) -> None:
        """Take what a gate did in a step. `seen` is the row that reached it, unless it was late."""
        key = outcome.key
        if outcome.tag and (rows := self._board.unarrived.get(outcome.tag[:2])):
            seen = _Seen(*rows.pop(0))
            if not rows:
                del self._board.unarrived[outcome.tag[:2]]
        if seen and outcome.status == "learned":
            self._compare(seen, is_dropped=False)
        elif seen and outcome.status in ("held", "dropped") and outcome.index is not None:
            spell = 0
            if self._board.history:
                explanation = explain(outcome.explanation)
                spell = self._board.history.spells.add(key, outcome.index, seen.place, explanation)
            self._board.unsettled[key, outcome.index] = tuple(seen), spell
        for event in outcome.released:
            self._settle(key, event, "learned")
        for unlearned in outcome.unlearned:
            self._settle(key, unlearned.event, unlearned.status)

    def _settle(self, key: str | None, event: Event, fate: str) -> None:
        # A rejected row has no index of its own if its key could not be read.
        is_row = type(event.tag) is tuple
        if not (is_row and (found := self._board.unsettled.pop((key, event.index), None))):
            return
        seen, spell = _Seen(*found[0]), found[1]
        self._compare(seen, is_dropped=fate == "dropped")
        if history := self._board.history:
            history.spells.settle(spell, fate, explain(event.explanation))
            history.mark(seen.row, seen.place[2], seen.y, fate)

    def _compare(self, seen: _Seen, *, is_dropped: bool) -> None:
        comparison = self._board.comparison
        if not (comparison and seen.predictions):
            return
        if self._board.has_dates and (date := seen.place[2]) is not None:
            comparison.note_date(date, is_dropped=is_dropped)
        errors = [error(seen.y, one, classifies=self._classifies) for one in seen.predictions]
        comparison.add("dropped" if is_dropped else "passed", errors)
        if is_dropped:
            comparison.note_drop(seen.row, seen.y, errors[0])
        if is_dropped and seen.truth is not None:
            label, *errors = (
                error(seen.truth, one, classifies=self._classifies)
                for one in (seen.y, *seen.predictions)
            )
            # A corrected value seldom equals a good reading exactly.
            if label <= errors[0] / 2:
                comparison.add("confirmed", errors)

    def _has_date(self, row: Row) -> bool:
        assert isinstance(row, Record)
        schema = self._state.schema
        return bool(schema.options.date_format) or not is_number(schema.time_cell(row) or 0)
