"""What a replay is asked to do, checked before it touches a file."""

from __future__ import annotations

import dataclasses
import datetime
import math
from pathlib import Path
from typing import Any

from online_curriculum import _arguments, _options
from online_curriculum._engine import Delay, _files, _joining
from online_curriculum._engine._saving import CHECKPOINT_EVERY, keep_option
from online_curriculum._options import COLUMNS, RESULTS, RUN
from online_curriculum._reading import Options
from online_curriculum._recipe import Recipe
from online_curriculum.replay import _skip

# Saving takes longer with each key, so each of these many keys adds as many rows again.
_KEYS_PER_INTERVAL = 100
_BAD_ROWS = ("reject", "stop")
_ENGINES = ("auto", "fast", "python")
# Plain CSV under one of these names would not open in the program that the name stands for.
_NOT_WRITTEN = (".parquet", ".xlsx", ".xls", ".gz", ".bz2", ".xz", ".zst", ".zip")


def _output(name: str, help: str) -> Any:
    def kind(settings: Settings) -> str | None:
        """An output may be moved, but it cannot change its format halfway."""
        path: str | None = getattr(settings, name)
        return path and f"*{Path(path).suffix.lower()}"

    return RESULTS(None, help, metavar="FILE", saved=kind)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    paths: tuple[str, ...]
    options: Options = _options.part(Options)
    predictions: str | None = _output("predictions", "write each row's prediction (.csv or .jsonl)")
    dead_letter: str | None = _output("dead_letter", "write the rows not learned (.csv or .jsonl)")
    report: str | None = _output("report", "write an HTML report; implies --compare")
    compare: bool = RUN(
        False,
        "run without the gate too, and say whether it helped",
        saved=lambda self: len(self.recipes) > 1,
    )
    missing_truth: float | None = COLUMNS(
        None, "what --truth has for no value, such as -9999", type=float, metavar="NUMBER"
    )
    delay: str | float | datetime.timedelta | None = RUN(
        None,
        "pretend that labels arrive this late: a duration such as 15m or 2h, or a number of rows "
        "or, with --time, of that column's units",
        saved=lambda self: Delay.parse(self.delay).lag,
    )
    label_timeout: str | float | datetime.timedelta | None = _joining.timeout_option()
    passes: int = RUN(1, "read the log N times", type=int, metavar="N")
    skip: Any = RUN(
        (),
        "leave these rows unlearned, or with --time these times; can be repeated",
        metavar="FROM..TO",
        saved=lambda self: ["..".join(ends) for ends in _skip.parse(self.skip)],
        may_change=True,
    )
    bad_rows: str = RUN(
        "reject",
        "count an unreadable row and go on (the default), or stop there",
        choices=_BAD_ROWS,
    )
    engine: str = RUN(
        "auto",
        'whether to learn in compiled code, with the extra "fast"; the results are the same '
        "(default: auto, which does so where it fits and pays)",
        choices=_ENGINES,
        saved=False,
    )
    jobs: int = RUN(
        1, "spread the keys of --key over N processes", type=int, metavar="N", saved=False
    )
    checkpoint: str | None = RESULTS(
        None, "save here, and resume from here if the file exists", metavar="FILE", saved=False
    )
    checkpoint_every: int | None = RESULTS(
        None,
        f"rows between saves (default: {CHECKPOINT_EVERY})",
        type=int,
        metavar="N",
        saved=False,
    )
    keep_checkpoints: int = keep_option()
    warm_start: str | None = RESULTS(
        None,
        "start from the model in this checkpoint, which is only read",
        metavar="FILE",
        saved=False,
    )
    recipe: Recipe = _options.part(Recipe)

    def __post_init__(self) -> None:
        _arguments.count("--passes", self.passes)
        _arguments.choice("--bad-rows", self.bad_rows, _BAD_ROWS)
        _arguments.choice("--engine", self.engine, _ENGINES)
        if _arguments.count("--jobs", self.jobs) > 1 and self.options.key is None:
            raise ValueError("--jobs spreads keys over processes, so it needs --key COLUMN")
        if self.checkpoint_every is not None:
            _arguments.count("--checkpoint-every", self.checkpoint_every)
            if self.checkpoint is None:
                raise ValueError("--checkpoint-every needs --checkpoint FILE")
        if _arguments.count("--keep-checkpoints", self.keep_checkpoints, 0) and not self.checkpoint:
            raise ValueError("--keep-checkpoints needs --checkpoint FILE")
        _skip.parse(self.skip)
        if self.compare and not self.recipe.gate:
            raise ValueError("--compare runs with and without the gate; leave out --no-gate")
        if self.missing_truth is not None:
            _arguments.number("--missing-truth", self.missing_truth, -math.inf)
            if self.options.truth is None:
                raise ValueError("--missing-truth needs --truth COLUMN")
        for flag, delay in (
            ("--delay", Delay.parse(self.delay)),
            ("--label-timeout", self.timeout),
        ):
            if delay.is_duration and self.options.time is None:
                raise ValueError(f"a {flag} in units of time needs --time COLUMN")
        if Delay.parse(self.delay).lag and self.options.id is not None:
            raise ValueError("with --id, the log shows when each label arrives; leave out --delay")
        tables = {"--predictions": self.predictions, "--dead-letter": self.dead_letter}
        for flag, path in tables.items():
            if path and path.lower().endswith(_NOT_WRITTEN):
                raise ValueError(f"{flag} {path}: only .csv, .tsv and .jsonl can be written")
        inputs = dict.fromkeys(self.paths, "the log")
        inputs |= {self.warm_start: "the checkpoint to start from"} if self.warm_start else {}
        _files.check_outputs(tables | {"--report": self.report}, self.checkpoint, inputs)

    @property
    def timeout(self) -> Delay:
        return _joining.checked_timeout(self.label_timeout, self.options)

    @property
    def recipes(self) -> list[Recipe]:
        """The chosen learner's recipe, then that of the ungated one beside it, if there is one."""
        recipe = self.recipe
        if recipe.gate and (self.compare or self.report):
            return [recipe, recipe.ungated()]
        return [recipe]

    def rows_between_saves(self, keys: int) -> int:
        return self.checkpoint_every or CHECKPOINT_EVERY * max(1, keys // _KEYS_PER_INTERVAL)
