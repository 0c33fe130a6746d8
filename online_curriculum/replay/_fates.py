"""Follows each row until it is learned or dropped, and then scores it with the rows of that fate.

Most rows are learned at once, and are taken as columns. A row is kept only while its label is
awaited or a gate holds it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from online_curriculum._engine import Outcome, Results
from online_curriculum._reading import is_number
from online_curriculum.gate import Event
from online_curriculum.replay._comparison import Comparison, error, errors_of
from online_curriculum.replay._history import explain
from online_curriculum.replay._passed import PassedRow
from online_curriculum.replay._probabilities import log_loss
from online_curriculum.replay._state import ReplayState
from online_curriculum.teachers import Array


class _Kept(NamedTuple):
    """A row that is not settled yet."""

    row: int
    place: tuple[str, int, float | None]
    y: Any
    truth: Any
    # Each side's prediction. There are none before the last pass, which is the one that is judged.
    predictions: tuple[Any, ...]
    # For classes, each side's probabilities. For numbers, what `PassedRows` will need.
    probabilities: Sequence[Mapping[Any, float]] = ()
    passing: PassedRow | None = None


class Fates:
    """Keeps the unsettled rows in the scoreboard, and adds each to its sums once it is settled."""

    def __init__(self, state: ReplayState, passes: int) -> None:
        self._state, self._board, self._passes = state, state.scoreboard, passes
        self._classifies = state.schema.task != "regression"
        # The report and the verdict need every row. Otherwise only a regressor's are followed.
        self._follows_all = bool(self._board.history or state.sides[1:])

    def take(self, results: Results, coverage: Array) -> None:
        """Follow a batch. `coverage` is 1 where an interval had the target, 0 if not, or NaN."""
        board = self._board
        if not (self._follows_all or board.passed):
            return
        self._look_at_times(results)
        # With the position of the step: the kept rows that it learned, and one that began to wait.
        learned: list[tuple[int, _Kept]] = []
        waiting: list[tuple[int, _Kept]] = []
        for i, outcome in results.outcomes.items():
            if results.is_learned[i] and len(outcome.released) <= 1 and not outcome.unlearned:
                continue
            kept = self._kept(results, i, coverage.item(i))
            if kept and outcome.status == "waiting":
                board.unarrived.setdefault(kept.place[:2], []).append(tuple(kept))
                waiting.append((i, kept))
            else:
                learned += [(i, one) for one in self._follow(outcome, kept)]
        if board.passed:
            others = [(i, kept.passing, True) for i, kept in learned if kept.passing]
            others += [(i, kept.passing, False) for i, kept in waiting if kept.passing]
            board.passed.take(results, coverage, sorted(others, key=lambda other: other[0]))
        if board.comparison and self._is_last_pass:
            self._compare_passed(board.comparison, results, learned)

    @property
    def _is_last_pass(self) -> bool:
        return self._state.passes_done + 1 == self._passes

    def _look_at_times(self, results: Results) -> None:
        """Find out whether the log's times are dates, at the first row that has one."""
        schema = self._state.schema
        if not self._follows_all or self._board.has_dates is not None or not schema.options.time:
            return
        for i in np.flatnonzero(results.is_scored).tolist():
            if results.times[i] is not None:
                is_text = not is_number(schema.time_cell(results.record(i)) or 0)
                self._board.has_dates = bool(schema.options.date_format or is_text)
                return

    def _kept(self, results: Results, i: int, coverage: float) -> _Kept | None:
        """The row of a step that did not learn it at once: a new one, or one whose label came."""
        board, outcome = self._board, results.outcomes[i]
        if not results.is_scored[i]:
            if not (outcome.tag and (rows := board.unarrived.get(outcome.tag[:2]))):
                return None
            if len(rows) == 1:
                del board.unarrived[outcome.tag[:2]]
            return _Kept(*rows.pop(0))
        if results.is_learned[i] or not results.is_labelled[i]:
            return None
        event, row, predictions = results.event(i), results.record(i), tuple(outcome.predictions)
        passing: PassedRow | None = None
        if board.passed:
            is_covered = None if np.isnan(coverage) else bool(coverage)
            guesses: list[float] | None = [] if outcome.status == "waiting" else None
            passing = event.key, event.y, predictions[0], is_covered, guesses
        judged = predictions if self._is_last_pass and None not in predictions else ()
        place, probabilities = (row.file, row.line, event.time), tuple(outcome.probabilities)
        number = results.numbers.item(i)
        return _Kept(number, place, event.y, event.truth, judged, probabilities, passing)

    def _follow(self, outcome: Outcome, own: _Kept | None) -> list[_Kept]:
        """Take what a gate did in a step, which `own` set off. Returns the kept rows it learned."""
        board, key = self._board, outcome.key
        if own and outcome.status in ("held", "dropped") and outcome.index is not None:
            spell = 0
            if board.history:
                explanation = explain(outcome.explanation)
                spell = board.history.spells.add(key, outcome.index, own.place, explanation)
            board.unsettled[key, outcome.index] = tuple(own), spell
        learned = [self._settle(key, event, "learned") for event in outcome.released]
        for unlearned in outcome.unlearned:
            lost = self._settle(key, unlearned.event, unlearned.status)
            if lost and unlearned.status == "dropped":
                self._drop(lost)
        return list(filter(None, (*learned, own if outcome.status == "learned" else None)))

    def _settle(self, key: str | None, event: Event, fate: str) -> _Kept | None:
        """Stop keeping a held event's row, and return it."""
        # A rejected row has no index of its own if its key could not be read.
        is_row = type(event.tag) is tuple
        if not (is_row and (found := self._board.unsettled.pop((key, event.index), None))):
            return None
        kept, spell = _Kept(*found[0]), found[1]
        if history := self._board.history:
            history.spells.settle(spell, fate, explain(event.explanation))
            history.mark(kept.row, kept.place[2], kept.y, fate)
        return kept

    def _drop(self, kept: _Kept) -> None:
        """Score a dropped row, and score it as "confirmed" too if the truth column bears it out."""
        board, comparison = self._board, self._board.comparison
        if board.passed:
            board.passed.note_drop(kept.y)
        if not (comparison and kept.predictions):
            return
        of_model = self._error(kept.y, kept.predictions[0])
        comparison.note_drop(kept.row, kept.y, of_model, kept.place[2] if board.has_dates else None)
        self._compare(comparison, "dropped", kept, kept.y)
        if kept.truth is not None:
            of_label, of_model = (self._error(kept.truth, v) for v in (kept.y, kept.predictions[0]))
            if of_label <= of_model / 2:  # A corrected value seldom equals a good reading exactly.
                self._compare(comparison, "confirmed", kept, kept.truth)

    def _compare(self, comparison: Comparison, group: str, kept: _Kept, y: Any) -> None:
        """Add both sides' errors on one row to a group."""
        comparison.add(group, self._errors(kept, y)[:, None])
        if kept.probabilities:
            comparison.add(f"{group} LogLoss", _losses(kept, y)[:, None])

    def _compare_passed(
        self, comparison: Comparison, results: Results, learned: list[tuple[int, _Kept]]
    ) -> None:
        """Add both sides' errors on the rows that were learned, in the order in which they were."""
        own = np.flatnonzero(results.is_learned & results.has_prediction.all(axis=0))
        learned = [(i, kept) for i, kept in learned if kept.predictions]

        def add(group: str, of_steps: Array, others: list[tuple[int, Any]]) -> None:
            places = np.searchsorted(own, [i for i, _ in others])
            more = np.reshape([errors for _, errors in others], (-1, len(of_steps)))
            comparison.add(group, np.insert(of_steps.T[own], places, more, 0).T)

        errors = [(i, self._errors(kept, kept.y)) for i, kept in learned]
        add("passed", errors_of(results.ys, results.predictions), errors)
        if self._classifies:
            losses = [(i, _losses(kept, kept.y)) for i, kept in learned if kept.probabilities]
            add("passed LogLoss", log_loss(results.probabilities(results.ys)), losses)
        if self._board.has_dates:
            dates = [results.times[i] for i in own.tolist()] + [
                kept.place[2] for _, kept in learned
            ]
            comparison.note_passed([date for date in dates if date is not None])

    def _errors(self, kept: _Kept, y: Any) -> Array:
        return np.array([self._error(y, prediction) for prediction in kept.predictions])

    def _error(self, y: Any, prediction: Any) -> float:
        return error(y, prediction, classifies=self._classifies)


def _losses(kept: _Kept, y: Any) -> Any:
    """Each side's log loss on a row, if its label was `y`."""
    return log_loss([probabilities.get(y, 0.0) for probabilities in kept.probabilities])
