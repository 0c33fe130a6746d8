"""Follows each row until the gate has settled it, for the verdict and the report."""

from __future__ import annotations

from typing import Any, NamedTuple

from online_curriculum._engine import Engine, Outcome
from online_curriculum._reading import Record, Row, is_number
from online_curriculum.gate import Event
from online_curriculum.replay._comparison import Comparison, error
from online_curriculum.replay._history import explain
from online_curriculum.replay._state import State


class _Seen(NamedTuple):
    row: int
    place: tuple[str, int, float | None]
    y: Any
    truth: Any
    # There are none before the last pass, which is the one that is judged.
    predictions: tuple[Any, ...]


class Observer:
    """It keeps a row only while its label is awaited or a gate holds it."""

    def __init__(self, state: State, engine: Engine, passes: int) -> None:
        self._state, self._engine, self._passes = state, engine, passes
        self._classifies = state.schema.task != "regression"
        if state.comparison is None and len(state.lanes) > 1:
            state.comparison = Comparison(is_partial=state.rows > 0)

    def see(self, row: Row, outcome: Outcome) -> None:
        """Take a row that was predicted."""
        state, event, predictions = self._state, outcome.event, tuple(outcome.predictions)
        assert event
        if event.time is not None and state.has_dates is None:
            state.has_dates = self._has_date(row)
        if history := state.history:
            reference = event.y if state.schema.options.truth is None else event.truth
            history.score(reference, predictions, classifies=self._classifies)
            history.trace(event.time, event.y, self._engine.target_limits(event.key), predictions)
        if event.y is None or len(state.lanes) == 1:
            return
        is_judged = state.passes_done + 1 == self._passes and None not in predictions
        place = row.file, row.line, event.time
        seen = _Seen(state.rows, place, event.y, event.truth, predictions * is_judged)
        if outcome.status == "waiting":
            state.unarrived.setdefault(place[:2], []).append(tuple(seen))
        else:
            self.follow(outcome, seen)

    def follow(self, outcome: Outcome, seen: _Seen | None = None) -> None:
        """Take what a gate did in a step. `seen` is the row that reached it, unless it was late."""
        state, key = self._state, outcome.key
        if outcome.tag and (rows := state.unarrived.get(outcome.tag[:2])):
            seen = _Seen(*rows.pop(0))
            if not rows:
                del state.unarrived[outcome.tag[:2]]
        if seen and outcome.status == "learned":
            self._compare(seen, is_dropped=False)
        elif seen and outcome.status in ("held", "dropped") and outcome.index is not None:
            spell = 0
            if state.history:
                explanation = explain(outcome.explanation)
                spell = state.history.spells.add(key, outcome.index, seen.place, explanation)
            state.unsettled[key, outcome.index] = tuple(seen), spell
        for event in outcome.released:
            self._settle(key, event, "learned")
        for unlearned in outcome.unlearned:
            self._settle(key, unlearned.event, unlearned.status)

    def _settle(self, key: str | None, event: Event, fate: str) -> None:
        # A rejected row has no index of its own if its key could not be read.
        is_row = type(event.tag) is tuple
        if not (is_row and (found := self._state.unsettled.pop((key, event.index), None))):
            return
        seen, spell = _Seen(*found[0]), found[1]
        self._compare(seen, is_dropped=fate == "dropped")
        if history := self._state.history:
            history.spells.settle(spell, fate, explain(event.explanation))
            history.mark(seen.row, seen.place[2], seen.y, fate)

    def _compare(self, seen: _Seen, *, is_dropped: bool) -> None:
        comparison = self._state.comparison
        if not (comparison and seen.predictions):
            return
        if self._state.has_dates and (date := seen.place[2]) is not None:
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
