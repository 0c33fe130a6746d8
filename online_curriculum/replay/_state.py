"""Everything that a replay knows, which is what a checkpoint holds."""

from __future__ import annotations

import collections
import dataclasses
from typing import Any

from online_curriculum._engine import Unjoined, Waiting
from online_curriculum._reading import Position, Schema
from online_curriculum.replay._baseline import Baseline
from online_curriculum.replay._comparison import Comparison
from online_curriculum.replay._history import History
from online_curriculum.replay._lane import Lane


@dataclasses.dataclass
class State:
    settings: dict[str, Any]
    schema: Schema
    # As inferred from the head of the log, before it learned anything from the rows.
    first_schema: dict[str, Any]
    lanes: list[Lane]
    history: History | None
    position: Position | None = None
    passes_done: int = 0
    # Where the first pass found its last whole line, and where it ended.
    log_end: tuple[Position, Position] | None = None
    rows: int = 0
    rows_before_pass: int = 0
    # The stretches of `--skip` that have met a row.
    skips_met: dict[str, None] = dataclasses.field(default_factory=dict)
    unlabelled: int = 0
    waiting: dict[int, Waiting] = dataclasses.field(default_factory=dict)
    reasons: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    changes: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    first_rejections: list[str] = dataclasses.field(default_factory=list)
    # Each output file's size and checksum, by flag.
    written: dict[str, tuple[int, int]] = dataclasses.field(default_factory=dict)
    # Each output file's columns, by flag.
    headers: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    comparison: Comparison | None = None
    # The observer's: whether the times are dates, the rows whose labels are awaited by file and
    # line, and those that are held by key and index.
    has_dates: bool | None = None
    unarrived: dict[tuple[str, int], list[Any]] = dataclasses.field(default_factory=dict)
    unsettled: dict[tuple[str | None, int], Any] = dataclasses.field(default_factory=dict)
    # There is none in a replay that began under format 1.
    baseline: Baseline | None = None
    unjoined: Unjoined = dataclasses.field(default_factory=Unjoined)
    # After `--warm-start`, what each new key starts from.
    trained: Any = None

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {
            "schema": self.schema.to_state(),
            "lanes": [lane.to_state() for lane in self.lanes],
            "history": self.history and self.history.to_state(),
            "comparison": self.comparison and self.comparison.to_state(),
            "baseline": self.baseline and self.baseline.to_state(),
            "unjoined": self.unjoined.to_state(),
            "waiting": {number: tuple(row) for number, row in self.waiting.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> State:
        schema = Schema.from_state(state["schema"])
        parts: dict[str, Any] = {
            "schema": schema,
            "lanes": [Lane.from_state(lane, schema.task) for lane in state["lanes"]],
            "history": state["history"] and History.from_state(state["history"]),
            "comparison": Comparison(**kept) if (kept := state.get("comparison")) else None,
            "baseline": Baseline.from_state(kept) if (kept := state.get("baseline")) else None,
            "unjoined": Unjoined.from_state(state.get("unjoined")),
            "waiting": {number: Waiting(*row) for number, row in state["waiting"].items()},
        }
        return cls(**state | parts)
