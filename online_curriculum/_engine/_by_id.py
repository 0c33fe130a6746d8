"""Joins labels under `--id`. A row is predicted when it comes, and learned with its label.

With a default label, every row waits for its whole timeout, even once it has its label. Otherwise
the model would always be ahead by the latest positives, whose negatives are still waiting.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from online_curriculum._engine import _joining
from online_curriculum._engine._answers import Outcome
from online_curriculum._engine._clock import WRONG_TIME
from online_curriculum._engine._joining import Half, checksum, merged
from online_curriculum._engine._state import Key, RunState
from online_curriculum._engine._steps import Engine
from online_curriculum._engine._timeouts import Timeouts
from online_curriculum._reading import Observation, Record, quoted

# So few rows without a label may be chance.
_ENOUGH_EXPIRED = 20


class Joiner:
    """Joins each row of features to the label with the same id, and has the `engine` learn both.

    `meet` gives a key its learners, and `is_skipped` says whether to leave a joined row out.
    """

    def __init__(
        self,
        state: RunState,
        engine: Engine,
        timeouts: Timeouts,
        meet: Callable[[Key], None],
        is_skipped: Callable[[Record, Observation], bool],
    ) -> None:
        assert state.schema
        self._join, self._clock, self._schema = state.join, state.clock, state.schema
        self._engine, self._timeouts = engine, timeouts
        self._meet, self._is_skipped = meet, is_skipped

    def remarks(self) -> dict[str, str]:
        """By kind, whatever a user should know about the labels so far."""
        join, schema, remarks = self._join, self._schema, {}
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

    def take(self, event: Observation, tag: Any) -> Outcome:
        """Take a row that has an id, and settle any rows that it pushes out."""
        own = Half(self._timeouts.moment_of(event), event, tag, {})
        outcome = self._take_features(own) if event.y is None else self._take_label(own)
        outcome.earlier = [*outcome.earlier, *self.expire()]
        return outcome

    def _take_features(self, own: Half) -> Outcome:
        """Predict a row of features, and join it to a waiting label or its own, or let it wait."""
        join, event = self._join, own.event
        other = join.waiting(event)
        if self._is_resent(own) or (other and other.answer and other.event.y is not None):
            return self._give_up(own, "duplicate", "this id has had its features and its label")
        self._meet(event.key)
        if (outcome := self._engine.predict(event)).error and event.y is None:
            problem = self._engine.explain(outcome.error)
            return self._engine.refuse(event.x, None, own.tag, "error", problem, outcome)
        own = own._replace(answer=self._engine.answer(outcome))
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
        join, event = self._join, own.event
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
        self._join.count_label(whole.event.y)
        if self._schema.default_y is None:
            return self._learn_whole(whole, outcome)
        self._join.wait(whole)
        outcome.status = "unjoined"
        return outcome

    def _learn_whole(self, whole: Half, outcome: Outcome, *, has_default: bool = False) -> Outcome:
        event = outcome.event = whole.event
        self._join.remove(whole)
        self._join.settle(event, self._clock.now, has_default=has_default)
        self._meet(event.key)  # It may have been retired meanwhile.
        if self._is_skipped(Record(*whole.tag), event):
            return self._engine.skip(event, whole.tag, outcome)
        return self._engine.learn(event.x, event.y, whole.tag, outcome)

    def expire(self, *, is_over: bool = False) -> Iterator[Outcome]:
        """Settle the rows that have waited too long, or all of them."""
        join, clock = self._join, self._clock
        while half := join.earliest():
            if clock.now - half.moment > self._timeouts.label_span:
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
                self._join.remove(half)
                yield self._give_up(half, "expired", "the log ended before its --label-timeout")
            else:
                yield self._time_out(half, "before the end of the log")

    def _time_out(self, half: Half, when: str) -> Outcome:
        """Reject a row whose wait is over or, if there is a default label, learn it."""
        join, schema = self._join, self._schema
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
        clock = self._clock
        if features.time is None or label.time is None or not clock.doubted:
            return False
        timeout = self._timeouts.label_span
        return timeout < label.time - features.time < WRONG_TIME * timeout

    def _is_resent(self, own: Half) -> bool:
        """Whether the same id and features were learned within the last timeout."""
        settled, clock = self._join.settlement(own.event), self._clock
        if not settled or clock.now - settled.moment > self._timeouts.label_span:
            return False
        return settled.checksum == checksum(own.event)

    def _give_up(self, half: Half, kind: str, problem: str) -> Outcome:
        return self._engine.reject(half.event, half.tag, kind, problem)
