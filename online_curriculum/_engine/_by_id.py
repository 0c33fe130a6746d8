"""The runner under `--id`. A row is predicted when it comes, and learned with its label.

With a default label, every row waits for its whole timeout, even once it has its label. Otherwise
the model would always be ahead by the latest positives, whose negatives are still waiting.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from online_curriculum._engine import _joining
from online_curriculum._engine._answers import Outcome
from online_curriculum._engine._clock import WRONG_TIME
from online_curriculum._engine._joining import Half, checksum, merged
from online_curriculum._engine._runner import Runner
from online_curriculum._engine._state import RunState
from online_curriculum._reading import Observation, Record, quoted
from online_curriculum._recipe import Recipe

# So few rows without a label may be chance.
_ENOUGH_EXPIRED = 20


def new_runner(state: RunState, recipes: Sequence[Recipe], **more: Any) -> Runner:
    """A `JoiningRunner` if the rows have ids, and otherwise a plain `Runner`."""
    has_ids = state.schema and state.schema.options.id is not None
    return (JoiningRunner if has_ids else Runner)(state, recipes, **more)


class JoiningRunner(Runner):
    """A runner that joins each row of features to the label with the same id."""

    def end_rows(self) -> Iterator[Outcome]:
        self._move_clock(self._state.clock.end)
        return self._expire(is_over=True)

    def remarks(self) -> dict[str, str]:
        join, schema, remarks = self._state.join, self._schema, super().remarks()
        is_mostly_silent = join.expired > max(join.labelled, _ENOUGH_EXPIRED)
        if is_mostly_silent and len(join.labels) == 1:
            remarks["one class"] = (
                f"most rows got no label, and every label is {quoted(schema.label(*join.labels))}, "
                "so the model learns nothing else; if silence is a label, pass --default-label"
            )
        if join.late:
            remarks["late labels"] = (
                f"labels that came after their row had been given the default: {join.late:,}; "
                "a longer --label-timeout would take them"
            )
        if join.pushed_out:
            remarks["too many waiting"] = (
                f"rows that were not learned because {_joining.MAX_UNJOINED:,} were waiting, which "
                f"is the limit: {join.pushed_out:,}; give a shorter --label-timeout, or split the "
                "stream"
            )
        return remarks

    def _take(self, row: Record, event: Observation, tag: Any, number: int) -> Outcome:
        if event.id is None:
            return super()._take(row, event, tag, number)
        own = Half(self._state.clock.moment_of(event.time, self._far), event, tag, {})
        outcome = self._take_features(own) if event.y is None else self._take_label(own)
        outcome.earlier = [*outcome.earlier, *self._expire()]
        return outcome

    def _take_features(self, own: Half) -> Outcome:
        """Predict a row of features, and join it to a waiting label or its own, or let it wait."""
        join, event = self._state.join, own.event
        other = join.waiting(event)
        if self._is_resent(own) or (other and other.answer and other.event.y is not None):
            return self._give_up(own, "duplicate", "this id has had its features and its label")
        self.meet(event.key)
        if (outcome := self._predict(event)).error and event.y is None:
            problem = self._explain(outcome.error)
            return self._refuse(event.x, None, own.tag, "error", problem, outcome)
        own = own._replace(answer=self._answer(outcome))
        if other:
            join.remove(other)
        if label := other if other and not other.answer else own if event.y is not None else None:
            return self._complete(merged(own, label), outcome)
        if other:
            problem = "a later row with the same id has taken its place"
            outcome.earlier = [self._give_up(other, "duplicate", problem)]
        join.wait(own)
        outcome.status = "unjoined"
        return outcome

    def _take_label(self, own: Half) -> Outcome:
        """Join a label to its waiting features, reject it as late or repeated, or let it wait."""
        join, event = self._state.join, own.event
        other = join.waiting(event)
        if other and other.answer and self._is_overdue(other.event, event):
            # The clock doubts this far time, but this row's own has run out.
            expired = self._time_out(other, "within --label-timeout")
            outcome = self._take_label(own)
            outcome.earlier = [expired, *outcome.earlier]
            return outcome
        settled = None if other else join.settlement(event)
        if settled and settled.has_default:
            join.late += 1
            return self._give_up(own, "late", "this label came after --label-timeout")
        if settled or (other and other.event.y is not None):
            return self._give_up(own, "duplicate", "this id has had its label already")
        if other:
            outcome = Outcome(key=other.event.key, is_label=True, **other.answer)
            return self._complete(merged(other, own), outcome)
        if event.x:
            return self._take_features(own)
        join.wait(own)
        return Outcome(status="unjoined")

    def _complete(self, whole: Half, outcome: Outcome) -> Outcome:
        """Learn a joined row or, with a default label, let it wait out its timeout."""
        self._state.join.count_label(whole.event.y)
        if self._schema.default_y is None:
            return self._learn_whole(whole, outcome)
        self._state.join.wait(whole)
        outcome.status = "unjoined"
        return outcome

    def _learn_whole(self, whole: Half, outcome: Outcome, *, has_default: bool = False) -> Outcome:
        event = outcome.event = whole.event
        self._state.join.remove(whole)
        self._state.join.settle(event, self._state.clock.now, has_default=has_default)
        self.meet(event.key)  # It may have been retired meanwhile.
        if self._is_skipped and self._is_skipped(Record(*whole.tag), event, self._latest_number):
            return self._skip(event, whole.tag, outcome)
        return self._learn(event.x, event.y, whole.tag, outcome)

    def _expire(self, *, is_over: bool = False) -> Iterator[Outcome]:
        """Settle the rows that have waited too long, or all of them."""
        join, clock = self._state.join, self._state.clock
        while half := join.earliest():
            if clock.now - half.moment > self._timeout.span(clock.time):
                yield self._time_out(half, "within --label-timeout")
            elif len(join.halves) > _joining.MAX_UNJOINED:
                # Its label may yet come. One that has come goes too, or the rest would be biased.
                join.remove(oldest := next(iter(join.halves.values())))
                join.pushed_out += 1
                problem = f"{_joining.MAX_UNJOINED:,} later rows are waiting, which is the limit"
                yield self._give_up(oldest, "expired", problem)
            elif not is_over:
                return
            elif half.answer and self._schema.default_y is not None:
                self._state.join.remove(half)
                yield self._give_up(half, "expired", "the log ended before its --label-timeout")
            else:
                yield self._time_out(half, "before the end of the log")

    def _time_out(self, half: Half, when: str) -> Outcome:
        """Reject a row whose wait is over or, if there is a default label, learn it."""
        join, schema = self._state.join, self._schema
        if not half.answer or schema.default_y is None:
            join.remove(half)
            join.expired += bool(half.answer)
            missing = "label" if half.answer else "features"
            return self._give_up(half, "expired", f"no {missing} came {when}")
        if has_default := half.event.y is None:
            cells = (schema.options.target,), [schema.options.default_label]
            label = dataclasses.replace(half.event, y=schema.default_y)
            half = merged(half, half._replace(event=label, tag=("", 0, *cells)))
        outcome = Outcome(key=half.event.key, is_label=True, tag=half.tag, **half.answer)
        return self._learn_whole(half, outcome, has_default=has_default)

    def _is_overdue(self, features: Observation, label: Observation) -> bool:
        """Whether a label is late by its own time, which the clock does not believe yet."""
        clock = self._state.clock
        if features.time is None or label.time is None or not clock.doubted:
            return False
        timeout = self._timeout.span(clock.time)
        return timeout < label.time - features.time < WRONG_TIME * timeout

    def _is_resent(self, own: Half) -> bool:
        """Whether the same id and features were learned within the last timeout."""
        settled, clock = self._state.join.settlement(own.event), self._state.clock
        if not settled or clock.now - settled.moment > self._timeout.span(clock.time):
            return False
        return settled.checksum == checksum(own.event)

    def _give_up(self, half: Half, kind: str, problem: str) -> Outcome:
        return self.reject(half.event, half.tag, kind, problem)
