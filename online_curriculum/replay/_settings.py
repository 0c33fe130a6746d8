"""What a replay is asked to do, checked before it touches a file."""

from __future__ import annotations

import dataclasses
import datetime
import math
import os
import re
from pathlib import Path
from typing import Any

from online_curriculum import _arguments
from online_curriculum._reading import KIND_FLAGS, STDIN, Options
from online_curriculum._recipe import Recipe, as_flag

# A kill then costs under a second's work, and saving a few percent of the time.
CHECKPOINT_EVERY = 10_000
# Saving takes longer with each key, so each of these many keys adds as many rows again.
_KEYS_PER_INTERVAL = 100

_DELAY = re.compile(r"(\d+\.?\d*|\.\d+)\s*([a-z]*)")
_SECONDS = {"ms": 0.001} | {
    spelling: seconds
    for spellings, seconds in (
        ("s sec second seconds", 1),
        ("m min minute minutes", 60),
        ("h hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 604800),
    )
    for spelling in spellings.split()
}
# In seconds since 1970 this is the year 5138, and in milliseconds it is 1973.
_LATEST_SECONDS = 1e11
_OUTPUTS = ("predictions", "dead_letter", "report")
# Plain CSV under one of these names would not open in the program that the name stands for.
_NOT_WRITTEN = (".parquet", ".xlsx", ".xls", ".gz", ".bz2", ".xz", ".zst", ".zip")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    paths: tuple[str, ...]
    options: Options
    recipe: Recipe
    missing_truth: float | None = None
    compare: bool = False
    delay: str | float | datetime.timedelta | None = None
    passes: int = 1
    bad_rows: str = "reject"
    predictions: str | None = None
    dead_letter: str | None = None
    report: str | None = None
    checkpoint: str | None = None
    checkpoint_every: int | None = None

    def __post_init__(self) -> None:
        _arguments.count("--passes", self.passes)
        _arguments.choice("--bad-rows", self.bad_rows, ("reject", "stop"))
        if self.checkpoint_every is not None:
            _arguments.count("--checkpoint-every", self.checkpoint_every)
            if self.checkpoint is None:
                raise ValueError("--checkpoint-every needs --checkpoint FILE")
        if self.compare and not self.recipe.gate:
            raise ValueError("--compare runs with and without the gate; leave out --no-gate")
        if self.missing_truth is not None:
            _arguments.number("--missing-truth", self.missing_truth, -math.inf)
            if self.options.truth is None:
                raise ValueError("--missing-truth needs --truth COLUMN")
        self._read_delay()
        self._check_outputs()

    @property
    def recipes(self) -> list[Recipe]:
        """The chosen learner's recipe, then that of the ungated one beside it, if there is one."""
        if self.recipe.gate and (self.compare or self.report):
            return [self.recipe, dataclasses.replace(self.recipe, gate=False)]
        return [self.recipe]

    @property
    def lag(self) -> float:
        """The delay in the time column's unit (seconds for dates), or in rows without one."""
        return self._read_delay()[0]

    def check_first_time(self, time: float) -> None:
        """Refuse a duration over times in milliseconds, which would make it 1,000 times shorter."""
        if time <= _LATEST_SECONDS:
            return
        lag, is_duration = self._read_delay()
        if is_duration:
            raise ValueError(
                f"--time starts at {time:.0f}, which is too large for seconds; give --delay in "
                f"the column's own unit ({lag * 1000:.0f} for milliseconds), or pass --date-format"
            )

    def _read_delay(self) -> tuple[float, bool]:
        delay, is_duration = self.delay or 0, False
        if isinstance(delay, datetime.timedelta):
            delay, is_duration = delay.total_seconds(), True
        elif isinstance(delay, str):
            match = _DELAY.fullmatch(delay.strip().lower())
            if not match or (match[2] and match[2] not in _SECONDS):
                raise ValueError(
                    f"--delay is {delay!r}; give a number of rows, or with --time a duration "
                    "such as 30s, 15m, 2h or 7d"
                )
            delay, is_duration = float(match[1]) * _SECONDS.get(match[2], 1), bool(match[2])
        if is_duration and self.options.time is None:
            raise ValueError("a --delay in units of time needs --time COLUMN")
        return _arguments.number("--delay", delay, 0), is_duration

    def rows_between_saves(self, keys: int) -> int:
        return self.checkpoint_every or CHECKPOINT_EVERY * max(1, keys // _KEYS_PER_INTERVAL)

    def describe(self) -> dict[str, Any]:
        """Whatever shapes the saved state, by flag. A checkpoint resumes only under the same."""
        values = dataclasses.asdict(self.options)
        for name in KIND_FLAGS:
            values[name] = sorted(set(values[name]))
        values |= {name: _kind(getattr(self, name)) for name in _OUTPUTS}
        values |= {
            "compare": len(self.recipes) > 1,
            "missing_truth": self.missing_truth,
            "delay": self.lag,
            "passes": self.passes,
            "bad_rows": self.bad_rows,
        }
        return {as_flag(name): value for name, value in values.items()} | self.recipe.describe()

    def _check_outputs(self) -> None:
        inputs = [_identity(path) for path in self.paths]
        owners = dict.fromkeys(inputs, "the log")
        outputs = [(as_flag(name), getattr(self, name)) for name in (*_OUTPUTS, "checkpoint")]
        for flag, path in ("--predictions", self.predictions), ("--dead-letter", self.dead_letter):
            if path and path.lower().endswith(_NOT_WRITTEN):
                raise ValueError(f"{flag} {path}: only .csv, .tsv and .jsonl can be written")
        if self.checkpoint:
            outputs.append(("--checkpoint's draft", f"{os.path.realpath(self.checkpoint)}.partial"))
        for flag, path in outputs:
            if path is None:
                continue
            if path in (STDIN, "") or os.path.isdir(path):
                raise ValueError(f"{flag} is {path!r}; give the name of a file")
            if not Path(path).resolve().parent.is_dir():
                raise ValueError(f"{flag} {path}: its folder does not exist; create it first")
            if os.path.exists(path) and not os.path.isfile(path):
                if self.checkpoint:
                    raise ValueError(f"{flag} {path} must be an ordinary file, to be resumed")
            elif (owner := owners.setdefault(_identity(path), flag)) != flag:
                raise ValueError(f"{flag} {path} would overwrite {owner}; choose another name")


def _kind(path: str | None) -> str | None:
    """An output may be moved, but it cannot change its format halfway."""
    return path and f"*{Path(path).suffix.lower()}"


def _identity(path: str) -> object:
    """The same for all names of one file: links, and standard input redirected from it."""
    try:
        status = os.fstat(0) if path == STDIN else os.stat(path)
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino
