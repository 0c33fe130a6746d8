"""What a replay is asked to do, checked before it touches a file."""

from __future__ import annotations

import dataclasses
import datetime
import math
from pathlib import Path
from typing import Any

from online_curriculum import _arguments, _options
from online_curriculum._engine import Delay, RunSettings, check_outputs
from online_curriculum._options import COLUMNS, RESULTS, RUN
from online_curriculum._recipe import Recipe

_BAD_ROWS = ("reject", "stop")
_ENGINES = ("auto", "fast", "python")
# Plain CSV under one of these names would not open in the program that the name stands for.
_NOT_WRITTEN = (".parquet", ".xlsx", ".xls", ".gz", ".bz2", ".xz", ".zst", ".zip")


def _output(name: str, help: str) -> Any:
    def kind(settings: ReplaySettings) -> str | None:
        """An output may be moved, but it cannot change its format halfway."""
        path: str | None = getattr(settings, name)
        return path and f"*{Path(path).suffix.lower()}"

    return RESULTS(None, help, metavar="FILE", saved=kind)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplaySettings(RunSettings):
    # Files by their names, and data frames.
    logs: tuple[Any, ...]
    predictions: str | None = _output("predictions", "write each row's prediction (.csv or .jsonl)")
    dead_letter: str | None = _output("dead_letter", "write the rows not learned (.csv or .jsonl)")
    alerts: str | None = _output("alerts", "write when each alert starts and ends (.csv or .jsonl)")
    report: str | None = _output("report", "write an HTML report; implies --compare")
    compare: bool = RUN(
        False,
        "run without the gate too, and say whether it helped",
        saved=lambda self: len(self.recipes) > 1,
    )
    missing_truth: float | None = COLUMNS(
        None,
        "what --truth has for no value, such as 9999; a negative code needs no flag",
        type=float,
        metavar="NUMBER",
    )
    delay: str | float | datetime.timedelta | None = RUN(
        None,
        "pretend that labels arrive this late: a duration such as 15m, or a number, which counts "
        "rows, or with --time the units of that column",
        saved=lambda self: Delay.parse(self.delay).lag,
    )
    passes: int = RUN(1, "read the log N times", type=int, metavar="N")
    skip: Any = RUN(
        (),
        "leave these rows unlearned, or with --time these times; can be repeated",
        metavar="FROM..TO",
        saved=lambda self: ["..".join(ends) for ends in self.stretches_to_skip],
        may_change=True,
    )
    bad_rows: str = RUN(
        "reject",
        "count an unreadable row and go on (the default), or stop there",
        choices=_BAD_ROWS,
    )
    engine: str = RUN(
        "auto",
        "whether to learn in compiled code; the results are the same "
        "(default: auto, which does so where it fits and pays)",
        choices=_ENGINES,
        saved=False,
    )
    jobs: int = RUN.unsaved(1, "spread the keys of --key over N processes", "N", int)
    recipe: Recipe = _options.part(Recipe)

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.stretches_to_skip
        _arguments.count("--passes", self.passes)
        _arguments.choice("--bad-rows", self.bad_rows, _BAD_ROWS)
        _arguments.choice("--engine", self.engine, _ENGINES)
        if _arguments.count("--jobs", self.jobs) > 1 and self.options.key is None:
            raise ValueError("--jobs spreads keys over processes, so it needs --key COLUMN")
        if self.compare and not self.recipe.gate:
            raise ValueError("--compare runs with and without the gate; leave out --no-gate")
        if self.missing_truth is not None:
            _arguments.number("--missing-truth", self.missing_truth, -math.inf)
            if self.options.truth is None:
                raise ValueError("--missing-truth needs --truth COLUMN")
        delays = {"--delay": Delay.parse(self.delay), "--label-timeout": self.timeout}
        delays["--silence"] = self.longest_silence
        for flag, delay in delays.items():
            if delay and delay.is_duration and self.options.time is None:
                raise ValueError(f"a {flag} in units of time needs --time COLUMN")
        if Delay.parse(self.delay).lag and self.options.id is not None:
            raise ValueError("with --id, the log shows when each label arrives; leave out --delay")
        tables = {
            "--predictions": self.predictions,
            "--dead-letter": self.dead_letter,
            "--alerts": self.alerts,
        }
        for flag, path in tables.items():
            if path and path.lower().endswith(_NOT_WRITTEN):
                raise ValueError(f"{flag} {path}: only .csv, .tsv and .jsonl can be written")
        inputs = {log: "the log" for log in self.logs if isinstance(log, str)} | self.inputs
        check_outputs(tables | {"--report": self.report}, self.checkpoint, inputs)

    @property
    def paths(self) -> list[str]:
        return [log if isinstance(log, str) else "the frame" for log in self.logs]

    @property
    def is_of_frame(self) -> bool:
        return len(self.logs) == 1 and not isinstance(self.logs[0], str)

    @property
    def has_report(self) -> bool:
        """Whether a report is made. A frame gets one for a notebook, unless speed is asked for."""
        return bool(self.report) or (self.is_of_frame and self.engine != "fast" and self.jobs == 1)

    @property
    def has_alerts(self) -> bool:
        """Whether alerts are looked for: for their own file, or for a keyed replay's report."""
        return bool(self.alerts or (self.has_report and self.options.key))

    @property
    def stretches_to_skip(self) -> list[tuple[str, str]]:
        """The ends of each, from one or more of "FROM..TO"."""
        stretches = []
        for text in [self.skip] if isinstance(self.skip, str) else self.skip or ():
            ends = [end.strip() for end in str(text).split("..")]
            if len(ends) != 2 or not any(ends):
                raise ValueError(
                    f"--skip is {text!r}; write FROM..TO, as in 500..800 or 2024-03-01..2024-03-02"
                )
            stretches.append((ends[0], ends[1]))
        return stretches

    @property
    def recipes(self) -> list[Recipe]:
        """The chosen learner's recipe, then that of the ungated one beside it, if there is one."""
        recipe = self.recipe
        if recipe.gate and (self.compare or self.report):
            return [recipe, recipe.ungated()]
        return [recipe]
