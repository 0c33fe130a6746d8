"""`online-curriculum replay`."""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
import time
from collections.abc import Iterator
from typing import Any

from online_curriculum import _options
from online_curriculum._reading import InputError, Schema, printable
from online_curriculum.cli import _flags
from online_curriculum.cli._printing import need_output, note, show, table
from online_curriculum.replay import ReplaySettings, Result, Watcher, metric_rows, remarks
from online_curriculum.replay import run as run_replay

# Past this many columns, plain numbers are counted instead of listed.
_COLUMNS_SHOWN = 40
_BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"
_NO_BAR = "{desc} [{elapsed}]"


def add_parsers(commands: Any) -> None:
    parser = commands.add_parser(
        "replay",
        help="run a log through a gated model",
        description="Predict each row of a log, then learn it through the gate.",
        usage="%(prog)s FILE... --target COLUMN [options]",
    )
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help='the log, as CSV, JSON, ARFF, Parquet or .xlsx, read in order; "-" is standard input',
    )
    results = _flags.add(parser, ReplaySettings)[_options.RESULTS]
    results.add_argument("--json", action="store_true", help="print the result as one JSON object")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    need_output()
    settings = _options.build(
        ReplaySettings, _flags.given(args, ReplaySettings), logs=tuple(args.files)
    )
    # Whatever the user's own model prints must not end up inside the JSON.
    with contextlib.closing(_Progress()) as progress, contextlib.redirect_stdout(sys.stderr):
        result = run_replay(settings, progress)
    for rejection in _by_reason(progress.rejections):
        note(f"Rejected {rejection}")
    if result.events["rejected"] > len(result.first_rejections) * settings.passes:
        note(f"More rows were rejected; {args.dead_letter or '--dead-letter FILE'} keeps them all.")
    note(f"Finished in {time.monotonic() - progress.start:.1f} s.")
    if args.json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        show(_summary_lines(result, gated=settings.recipe.gate))


def _by_reason(rejections: list[InputError]) -> Iterator[str]:
    """One line for all the rows of a file that have the same reason."""
    groups: dict[tuple[str | None, str], list[str]] = {}
    for rejection in rejections:
        groups.setdefault((rejection.file, rejection.reason), []).append(str(rejection.line))
    for (file, reason), lines in groups.items():
        yield printable(f"{file}, line{'s' * (len(lines) > 1)} {', '.join(lines)}: {reason}")


def _summary_lines(result: Result, *, gated: bool) -> Iterator[str]:
    sides = [result.events, *([result.ungated["events"]] if result.ungated else [])]
    titles = ["gated" if gated else "ungated", "ungated"][: len(sides)]
    counts = [[name, *(f"{side[name]:,}" for side in sides)] for name in result.events]
    yield f"Task: {result.task}"
    yield from table([["", *titles], *counts, *metric_rows(result)], numbers=True)
    yield from remarks(result)
    yield f"Engine: {result.engine}" + (f", as {why}." if (why := result.engine_reason) else ".")
    if result.comparison:
        yield result.comparison["summary"]


class _Progress(Watcher):
    """How the log is read and, on a terminal, a bar."""

    def __init__(self) -> None:
        self.start = time.monotonic()
        self._bar: Any = None
        self.rejections: list[InputError] = []

    def rejected(self, first_few: list[InputError]) -> None:
        self.rejections = first_few

    def started(self, files: list[str], schema: Schema, resumed_rows: int) -> None:
        described = list(schema.describe().items())
        columns = described[:_COLUMNS_SHOWN]
        columns += [column for column in described[_COLUMNS_SHOWN:] if column[1] != "number"]
        if more := len(described) - len(columns):
            columns.append((f"{more:,} more", "number"))
        for line in (*files, *table(columns)):
            note(line)
        if resumed_rows:
            note(f"Resuming after row {resumed_rows:,}.")

    def restarted(self, reason: str) -> None:
        note(f"Starting again: {reason}.")

    def found(self, column: str, description: str) -> None:
        note(f"A column has come late. {column}: {description}")

    def advanced(self, rows: int, share: float | None) -> None:
        if self._bar is None and sys.stderr.isatty():
            from tqdm import tqdm  # Slow to import.

            layout = _NO_BAR if share is None else _BAR
            self._bar = tqdm(
                desc=f"{rows:,} rows", total=1, initial=share or 0, bar_format=layout, leave=False
            )
        if self._bar is not None:
            self._bar.set_description_str(f"{rows:,} rows", refresh=False)
            self._bar.update((share or 0) - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
