"""The state that every run saves. A replay and a consumer each add what their own I/O needs."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Mapping
from dataclasses import field
from typing import Any, Self

from online_curriculum._alerts import AlertState
from online_curriculum._engine._clock import Clock
from online_curriculum._engine._delay import Waiting
from online_curriculum._engine._joining import Join
from online_curriculum._reading import Schema
from online_curriculum._store import Part
from online_curriculum.gate import Stats
from online_curriculum.learners import Learner

Key = str | None

COUNTS = ("seen", "learned", "held", "dropped", "rejected")


@dataclasses.dataclass
class Side(Part):
    """A learner for each key, or one under None. A comparison has a second side, with no gate."""

    stored_as = "side"

    learners: dict[Key, Learner] = field(default_factory=dict)
    # Bad rows that no learner could count, because their key is unknown or none exists yet.
    keyless: int = 0
    # The counts of each learner that was trained before this run.
    brought_along: dict[Key, Stats] = field(default_factory=dict)
    # The counts of the learners that have been retired, and under "keys" how many they were.
    retired: collections.Counter[str] = field(default_factory=collections.Counter)

    @property
    def first(self) -> Learner | None:
        return next(iter(self.learners.values()), None)

    def add(self, key: Key, learner: Learner) -> None:
        """Give a key its learner. A trained one is flushed, and its earlier counts are left out."""
        if learner.stats.seen:
            learner.flush()
            self.brought_along[key] = learner.stats
        self.learners[key] = learner

    def retire(self, key: Key, *, is_idle: bool = True) -> None:
        self.retired.update(self.counts_for(key), keys=int(is_idle))
        del self.learners[key]
        self.brought_along.pop(key, None)

    def counts_for(self, key: Key) -> dict[str, int]:
        stats, before = self.learners[key].stats, self.brought_along.get(key)
        return {name: getattr(stats, name) - getattr(before, name, 0) for name in COUNTS}

    def counts(self) -> dict[str, int]:
        totals = self.retired + collections.Counter(seen=self.keyless, rejected=self.keyless)
        for key in self.learners:
            totals.update(self.counts_for(key))
        return {name: totals[name] for name in COUNTS}


@dataclasses.dataclass
class RunState(Part):
    # By flag, whatever a resumed run must agree with.
    settings: dict[str, Any] = field(default_factory=dict)
    # A consumer has none until it has seen enough messages.
    schema: Schema | None = None
    sides: list[Side] = field(default_factory=lambda: [Side()])
    # What each new key starts from, if that is not the recipe's untrained learner.
    template: Any = None
    # Rows that wait for their labels: under `--delay`, by number, and under `--id`.
    delayed: dict[int, Waiting] = field(default_factory=dict)
    join: Join = field(default_factory=Join)
    clock: Clock = field(default_factory=Clock)
    # The fields of the latest `--label-timeout` that was given.
    timeout: tuple[float, bool] | None = None
    # By the clock, if idle keys are retired.
    last_seen: dict[str, float] = field(default_factory=dict)
    unlabelled: int = 0
    alerting: AlertState = field(default_factory=AlertState)

    @property
    def learners(self) -> dict[Key, Learner]:
        return self.sides[0].learners

    @property
    def served(self) -> Any:
        """The learner, or with keys a dictionary of learners."""
        return self.learners.get(None, self.learners)

    def sections(self) -> dict[str, Any]:
        """A checkpoint: "learner" and "schema", which are ready to serve, and the run's own."""
        schema = self.schema and self.schema.to_state()
        return {"learner": self.served, "schema": schema, self.stored_as: self.to_state()}

    @classmethod
    def from_sections(cls, sections: Mapping[str, Any]) -> Self:
        state = cls(schema=sections["schema"] and Schema.from_state(sections["schema"]))
        state.restore(sections[cls.stored_as])
        return state

    def to_state(self) -> dict[str, Any]:
        sides = [side.to_state() for side in self.sides]
        return super().to_state() | {
            "sides": sides,
            "delayed": [*map(tuple, self.delayed.values())],
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.sides = [Side(**side) for side in state["sides"]]
        self.delayed = {row.number: row for row in map(Waiting._make, state["delayed"])}
