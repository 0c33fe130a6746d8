"""Scores each row, and follows it until the gate has settled it, for the verdict and the report."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from online_curriculum._engine import Batch, Engine, Outcome
from online_curriculum._reading import Observation, Record, Row, is_number
from online_curriculum.gate import Event, Range
from online_curriculum.replay._comparison import Comparison, error, errors_of
from online_curriculum.replay._history import LATEST_ROWS, History, explain
from online_curriculum.replay._passed import PassedRow
from online_curriculum.replay._probabilities import Array, log_loss
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._state import ReplayState


class _Seen(NamedTuple):
    row: int
    place: tuple[str, int, float | None]
    y: Any
    truth: Any
    # There are none before the last pass, which is the one that is judged.
    predictions: tuple[Any, ...]
    # Each side's, for classes, and otherwise what `PassedRows` will need.
    probabilities: Sequence[Mapping[Any, float]] = ()
    passing: PassedRow | None = None


class Observer:
    """It keeps a row only while its label is awaited or a gate holds it."""

    def __init__(self, state: ReplayState, engine: Engine, settings: ReplaySettings) -> None:
        self._state, self._engine, self._passes = state, engine, settings.passes
        self._board, self._covers = state.scoreboard, bool(settings.extras.interval)
        self._follows_all = bool(self._board.history or state.sides[1:])
        self._classifies = state.schema.task != "regression"
        if self._board.comparison is None and len(state.sides) > 1:
            self._board.comparison = Comparison(is_partial=state.rows > 0)

    def score(self, row: Row, outcome: Outcome) -> None:
        """Take a row that was predicted."""
        board, predictions = self._board, outcome.predictions
        event: Observation = outcome.event  # type: ignore[assignment]  # It was not rejected.
        y, key = event.y, event.key
        if event.truth is not None:
            _score_sides(board.truth_scores, event.truth, outcome)
        if y is None:
            self._state.unlabelled += 1
        else:
            _score_sides(board.scores, y, outcome)
            if (is_covered := self._is_covered(y, outcome)) is not None:
                board.scores[0].cover(is_covered)  # type: ignore[union-attr]
            if baseline := board.baseline:
                if predictions[0] is not None:
                    baseline.score(key, y, predictions[0], baseline.guesses(key, predictions[0]))
                if outcome.status != "waiting":
                    baseline.learn(key, y)
        state = self._state
        if board.keys and y is not None and state.passes_done + 1 == self._passes:
            shown = (
                (float(y != predictions[0]), None, None)
                if self._classifies
                else (y, predictions[0], event.truth)
            )
            board.keys.note_row(key, event.time, *shown)
        if history := board.history:
            reference = y if state.schema.options.truth is None else event.truth
            history.score(reference, predictions, classifies=self._classifies)
            history.note_time(event.time)
            history.latest.append((key, event.x))
            # Where labels come in rows of their own, few rows may be scored.
            if state.schema.options.id or history.is_traced(state.rows):
                _trace(history, outcome, self._engine.target_limits(key))
        if self._follows_all or board.passed:
            self._pass(self._see(row, event, outcome, state.rows))

    def score_block(
        self, batch: Batch, answers: Array, is_predicted: Array, outcomes: dict[int, Outcome]
    ) -> None:
        """`answers` are each side's quantities, or its probabilities of True."""
        board, ys = self._board, np.array(batch.ys, float)
        is_scored = is_predicted & ~np.isnan(ys)
        self._state.unlabelled += int(is_predicted.sum() - is_scored.sum())
        labels, predictions = self._score_all(board.scores, ys[is_scored], answers[:, is_scored])
        if board.baseline:
            keys = list(itertools.compress(batch.keys, is_scored.tolist()))
            board.baseline.follow(keys, labels, predictions[0])
        if self._state.schema.options.truth is not None:
            truths = np.full(len(ys), np.nan)
            for i, event in batch.read.items():
                if is_predicted[i] and isinstance(event, Observation) and event.truth is not None:
                    truths[i] = event.truth
            is_known = ~np.isnan(truths)
            known = truths[is_known], answers[:, is_known]
            labels, predictions = self._score_all(board.truth_scores, *known)
        if board.history:
            board.history.score_all(labels, predictions, classifies=self._classifies)
            _trace_block(board.history, batch, np.flatnonzero(is_predicted).tolist(), outcomes)
        if not (self._follows_all or board.passed):
            return
        errors, others, start = self._errors_to_compare(ys, answers), [], 0
        for i in [*sorted(outcomes), len(ys)]:
            if errors and start < i:
                self._compare_all(errors, batch.times, slice(start, i))
            if (outcome := outcomes.get(i)) and is_predicted[i] and outcome.event:
                passed = self._see(batch.row(i), outcome.event, outcome, batch.first + i)
                others += [(i, row) for row in passed]
            start = i + 1
        if board.passed:
            is_scored[list(outcomes)] = False
            board.passed.take_block(batch.keys, ys, answers[0], np.flatnonzero(is_scored), others)

    def follow_up(self, outcome: Outcome) -> None:
        """Take a step that predicted no row, such as a late label's."""
        board, seen = self._board, None
        if outcome.label is not None and outcome.status != "rejected" and board.baseline:
            board.baseline.learn(outcome.key, outcome.label)
        if outcome.tag and (rows := board.unarrived.get(outcome.tag[:2])):
            seen = _Seen(*rows.pop(0))
            if not rows:
                del board.unarrived[outcome.tag[:2]]
        self._pass(self._follow(outcome, seen))

    def _score_all(self, sides: Sequence[Any], ys: Array, answers: Array) -> tuple[Array, Array]:
        """Returns the labels and each side's predictions."""
        if self._classifies:
            ys = ys.astype(bool)
            for scores, own in zip(sides, np.where(ys, answers, 1.0 - answers), strict=True):
                scores.probabilities.update_all(ys, own)
            answers = answers > 1.0 - answers
        for scores, own in zip(sides, answers, strict=True):
            scores.update_all(ys, own)
        return ys, answers

    def _errors_to_compare(self, ys: Array, answers: Array) -> dict[str, list[list[float]]]:
        """By group and side, what `_compare` would add for each row of a block, if it passed."""
        if not self._board.comparison or self._state.passes_done + 1 != self._passes:
            return {}
        if not self._classifies:
            return {"passed": errors_of(ys, answers, classifies=False).tolist()}
        return {
            "passed": errors_of(ys, answers > 1.0 - answers, classifies=True).tolist(),
            "passed LogLoss": log_loss(np.where(ys, answers, 1.0 - answers)).tolist(),
        }

    def _compare_all(self, errors: Mapping[str, Any], times: list[Any], rows: slice) -> None:
        comparison = self._board.comparison
        assert comparison
        for group, sides in errors.items():
            comparison.add_all(group, [side[rows] for side in sides])
        for date in times[rows] if self._board.has_dates else ():
            comparison.note_date(date, is_dropped=False)

    def _is_covered(self, y: Any, outcome: Outcome) -> bool | None:
        if not (self._covers and outcome.interval):
            return None
        return bool(outcome.interval[0] <= y <= outcome.interval[1])

    def _pass(self, rows: list[PassedRow]) -> None:
        if passed := self._board.passed:
            for row in rows:
                passed.take(*row)

    def _see(self, row: Row, event: Observation, outcome: Outcome, number: int) -> list[PassedRow]:
        """Returns the rows that the gate has passed in this step."""
        state, board, predictions = self._state, self._board, outcome.predictions
        if self._follows_all and event.time is not None and board.has_dates is None:
            assert isinstance(row, Record)
            schema = state.schema
            is_date = schema.options.date_format or not is_number(schema.time_cell(row) or 0)
            board.has_dates = bool(is_date)
        if event.y is None:
            return []
        passing = None
        if board.passed:
            is_late = outcome.status == "waiting"
            guesses = board.passed.baseline.guesses(event.key, predictions[0]) if is_late else None
            is_covered = self._is_covered(event.y, outcome)
            passing = event.key, event.y, predictions[0], is_covered, guesses
            if outcome.status == "learned" and not (self._follows_all or outcome.released):
                return [passing]
        is_judged = state.passes_done + 1 == self._passes and None not in predictions
        # The rows of --jobs are counted before they are seen, and only the report needs the count.
        number, place = number * self._follows_all, (row.file, row.line, event.time)
        judged, probabilities = tuple(predictions) * is_judged, tuple(outcome.probabilities)
        seen = _Seen(number, place, event.y, event.truth, judged, probabilities, passing)
        if outcome.status != "waiting":
            return self._follow(outcome, seen)
        board.unarrived.setdefault(place[:2], []).append(tuple(seen))
        return []

    def _follow(self, outcome: Outcome, seen: _Seen | None) -> list[PassedRow]:
        """Take what a gate did in a step, which `seen` set off. Returns the rows that it passed."""
        board, key = self._board, outcome.key
        if seen and outcome.status in ("held", "dropped") and outcome.index is not None:
            spell = 0
            if board.history:
                explanation = explain(outcome.explanation)
                spell = board.history.spells.add(key, outcome.index, seen.place, explanation)
            board.unsettled[key, outcome.index] = tuple(seen), spell
        own = seen if outcome.status == "learned" else None
        if own:
            self._compare(own, is_dropped=False)
        passed = [self._settle(key, event, "learned") for event in outcome.released]
        for unlearned in outcome.unlearned:
            lost = self._settle(key, unlearned.event, unlearned.status)
            if lost and board.passed and unlearned.status == "dropped":
                board.passed.note_drop(lost.y)
        return [one.passing for one in (*passed, own) if one and one.passing]

    def _settle(self, key: str | None, event: Event, fate: str) -> _Seen | None:
        # A rejected row has no index of its own if its key could not be read.
        is_row = type(event.tag) is tuple
        if not (is_row and (found := self._board.unsettled.pop((key, event.index), None))):
            return None
        seen, spell = _Seen(*found[0]), found[1]
        self._compare(seen, is_dropped=fate == "dropped")
        if history := self._board.history:
            history.spells.settle(spell, fate, explain(event.explanation))
            history.mark(seen.row, seen.place[2], seen.y, fate)
        return seen

    def _compare(self, seen: _Seen, *, is_dropped: bool) -> None:
        comparison = self._board.comparison
        if not (comparison and seen.predictions):
            return
        if self._board.has_dates and (date := seen.place[2]) is not None:
            comparison.note_date(date, is_dropped=is_dropped)
        groups = {"dropped" if is_dropped else "passed": seen.y}
        if is_dropped:
            comparison.note_drop(seen.row, seen.y, self._error(seen.y, seen.predictions[0]))
        if is_dropped and seen.truth is not None:
            of_label, of_model = (self._error(seen.truth, v) for v in (seen.y, seen.predictions[0]))
            if of_label <= of_model / 2:  # A corrected value seldom equals a good reading exactly.
                groups["confirmed"] = seen.truth
        for group, y in groups.items():
            comparison.add(group, [self._error(y, one) for one in seen.predictions])
            if seen.probabilities:
                losses = log_loss([one.get(y, 0.0) for one in seen.probabilities])
                comparison.add(f"{group} LogLoss", losses.tolist())

    def _error(self, y: Any, prediction: Any) -> float:
        return error(y, prediction, classifies=self._classifies)


def _score_sides(sides: Sequence[Any], y: Any, outcome: Outcome) -> None:
    for side, prediction in enumerate(outcome.predictions):
        if prediction is not None:
            sides[side].update(y, prediction)
            if outcome.probabilities:
                sides[side].probabilities.update(y, outcome.probabilities[side].get(y, 0.0))


def _trace(history: History, outcome: Outcome, limits: Range) -> None:
    assert outcome.event
    interval = outcome.interval or (None, None)
    history.trace(outcome.event.y, limits, (*outcome.predictions, *interval, outcome.event.truth))


def _trace_block(
    history: History, batch: Batch, predicted: list[int], outcomes: dict[int, Outcome]
) -> None:
    """What `Observer.score` keeps of each row, for those that were `predicted`."""
    for i in predicted[:1] + predicted[-1:]:
        history.note_time(batch.times[i])
    history.latest.extend((batch.keys[i], batch.xs[i]) for i in predicted[-LATEST_ROWS:])
    for i in sorted(batch.watched.keys() & predicted):
        _trace(history, outcomes[i], batch.watched[i])
