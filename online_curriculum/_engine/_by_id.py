"""The runner under `--id`. A row is predicted when it comes, and learned with its label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from online_curriculum._engine._delay import Delay
from online_curriculum._engine._joining import Half, Join, merged
from online_curriculum._engine._runner import Runner
from online_curriculum._engine._state import RunState
from online_curriculum._engine._steps import Outcome
from online_curriculum._reading import Observation, Record
from online_curriculum._recipe import Recipe


def new_runner(state: RunState, recipes: Sequence[Recipe], timeout: Delay, **more: Any) -> Runner:
    if state.schema and state.schema.options.id is not None:
        return JoiningRunner(state, recipes, timeout, **more)
    return Runner(state, recipes, **more)


class JoiningRunner(Runner):
    def __init__(
        self, state: RunState, recipes: Sequence[Recipe], timeout: Delay, **more: Any
    ) -> None:
        super().__init__(state, recipes, **more)
        self._join = Join(state.unjoined, timeout)
        self._has_times = self._schema.options.time is not None
        self._counts_seconds = timeout.is_duration and not self._has_times

    def let_time_pass(self, seconds: float) -> Iterator[Outcome]:
        self._state.unjoined.now += seconds * self._counts_seconds
        return self._expire()

    def end_rows(self) -> Iterator[Outcome]:
        return self._expire(is_over=True)

    def _expire(self, *, is_over: bool = False) -> Iterator[Outcome]:
        for half, problem in self._join.expired(is_over=is_over):
            yield self.reject(half.event, half.tag, "expired", problem)

    def _take(self, row: Record, event: Observation, tag: Any, number: int) -> Outcome:
        own = self._join.arrive(event, tag, has_times=self._has_times)
        before = list(self._expire())
        if event.id is None:
            outcome = super()._take(row, event, tag, number)
        elif event.y is None:
            outcome = self._take_features(row, own)
        else:
            outcome = self._take_label(row, own)
        outcome.earlier = [*before, *outcome.earlier, *self._expire()]
        return outcome

    def _take_features(self, row: Record, own: Half) -> Outcome:
        event, other = own.event, self._join.waiting(own.event)
        self.meet(event.key, row)
        if (outcome := self._predict(event)).error:
            problem = self._explain(outcome.error)
            return self._refuse(event.x, None, own.tag, "error", problem, outcome)
        if other and other.event.y is not None:
            return self._learn_whole(own, other, outcome)
        if other:
            problem = "a later row with the same id has taken its place"
            outcome.earlier = [self.reject(other.event, other.tag, "duplicate", problem)]
        self._join.wait(own._replace(predictions=tuple(outcome.predictions)))
        outcome.status = "unjoined"
        return outcome

    def _take_label(self, row: Record, own: Half) -> Outcome:
        other = self._join.waiting(own.event)
        if other.event.y is not None if other else self._join.is_joined(own.event):
            return self.reject(own.event, own.tag, "duplicate", "this id has had its label already")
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
            return self._skip(event, tag, outcome)
        return self._learn(event.x, event.y, tag, outcome)
