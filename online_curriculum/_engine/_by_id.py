"""The engine under `--id`. A row is predicted when it comes, and learned with its label."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from online_curriculum import _reading
from online_curriculum._engine._joining import Half, Join, merged
from online_curriculum._engine._steps import Engine, Outcome
from online_curriculum._reading import Record
from online_curriculum.gate import Event


class JoiningEngine(Engine):
    def __init__(self, join: Join, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._join = join

    def last_labels(self) -> Iterator[Outcome]:
        return self.expire(is_over=True)

    def expire(self, *, is_over: bool = False) -> Iterator[Outcome]:
        for half, problem in self._join.expired(is_over=is_over):
            yield self._give_up(half, "expired", problem)

    def _take(self, row: Record, event: _reading.Event, tag: Any, number: int) -> Outcome:
        assert self._schema
        own = self._join.arrive(event, tag, has_times=self._schema.options.time is not None)
        before = list(self.expire())
        if event.id is None:
            outcome = super()._take(row, event, tag, number)
        elif event.y is None:
            outcome = self._take_features(row, own)
        else:
            outcome = self._take_label(row, own)
        outcome.earlier = [*before, *outcome.earlier, *self.expire()]
        return outcome

    def _take_features(self, row: Record, own: Half) -> Outcome:
        event, other = own.event, self._join.waiting(own.event)
        if event.key not in self._tutors:
            self._add(event.key, row)
        self._predict(event, outcome := Outcome(event, key=event.key))
        if outcome.error:
            refused = Event(event.x, None, tag=own.tag)
            self._refuse(event.key, refused, "error", self._explain(outcome.error), outcome)
            return outcome
        if other and other.event.y is not None:
            return self._learn_whole(own, other, outcome)
        if other:
            problem = "a later row with the same id has taken its place"
            outcome.earlier = [self._give_up(other, "duplicate", problem)]
        self._join.wait(own._replace(predictions=tuple(outcome.predictions)))
        outcome.status = "unjoined"
        return outcome

    def _take_label(self, row: Record, own: Half) -> Outcome:
        other = self._join.waiting(own.event)
        if other.event.y is not None if other else self._join.is_joined(own.event):
            return self._give_up(own, "duplicate", "this id has had its label already")
        if other:
            outcome = Outcome(None, other.predictions, is_label=True, key=other.event.key)
            return self._learn_whole(other, own, outcome)
        if own.event.x:
            self._join.close(own.event)
            return super()._take(row, own.event, own.tag, own.number)
        self._join.wait(own)
        return Outcome(status="unjoined")

    def _learn_whole(self, features: Half, label: Half, outcome: Outcome) -> Outcome:
        event, tag = merged(features, label)
        outcome.event = event
        self._join.close(features.event, label.event)
        if self._is_skipped and self._is_skipped(Record(*tag), event):
            return self._skip(tag, outcome)
        self._learn(event.key, event.x, event.y, tag, outcome)
        return outcome

    def _give_up(self, half: Half, kind: str, problem: str) -> Outcome:
        key, refused = half.event.key, Event(half.event.x, half.event.y, tag=half.tag)
        if key not in self._tutors:
            return self.reject(refused, kind, problem)
        self._refuse(key, refused, kind, problem, outcome := Outcome(key=key))
        return outcome
