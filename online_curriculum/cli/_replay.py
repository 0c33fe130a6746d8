"""`online-curriculum replay`."""

from __future__ import annotations

import argparse
import contextlib
import shutil
import sys
import time
from collections.abc import Iterator
from typing import Any

from online_curriculum._reading import Schema
from online_curriculum.cli import _flags, _printing
from online_curriculum.cli._printing import note, table
from online_curriculum.replay import Result, _run, _summary
from online_curriculum.replay._settings import CHECKPOINT_EVERY, Settings

_OWN_FLAGS = (
    *("missing_truth", "compare", "delay", "passes", "bad_rows"),
    *("predictions", "dead_letter", "report", "checkpoint", "checkpoint_every"),
)
# Past this many columns, plain numbers are counted instead of listed.
_COLUMNS_SHOWN = 40
_BAR_WIDTH = 30
_REDRAW_SECONDS = 0.1


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        "replay",
        help="run a log through a gated model",
        description="Predict each row of a log, then learn it through the gate.",
        usage="%(prog)s FILE... --target COLUMN [options]",
    )
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help='CSV, TSV, JSON Lines or Parquet, read in order; "-" is standard input',
    )
    add = _flags.add_column_flags(parser).add_argument
    add("--time", metavar="COLUMN", help="when each row happened")
    add("--truth", metavar="COLUMN", help="corrected targets, which are scored but never learned")
    add("--missing-truth", type=float, metavar="NUMBER", help="what --truth has for no value")
    add("--key", metavar="COLUMN", help="run one learner for each value of this column")
    _flags.add_model_flags(parser)

    add = parser.add_argument_group("replay").add_argument
    add("--compare", action="store_true", help="run without the gate too, side by side")
    add("--delay", help="how late labels arrive: rows or, with --time, such as 30s, 15m, 2h, 7d")
    add("--passes", type=int, default=1, metavar="N", help="read the log N times")
    add(
        "--bad-rows",
        choices=("reject", "stop"),
        default="reject",
        help="count an unreadable row and go on (the default), or stop there",
    )

    add = parser.add_argument_group("results").add_argument
    add("--json", action="store_true", help="print the result as one JSON object")
    add("--predictions", metavar="FILE", help="write each row's prediction (.csv or .jsonl)")
    add("--dead-letter", metavar="FILE", help="write the rows not learned (.csv or .jsonl)")
    add("--report", metavar="FILE", help="write an HTML report; implies --compare")
    add("--checkpoint", metavar="FILE", help="save here, and resume from here if the file exists")
    add(
        "--checkpoint-every",
        type=int,
        metavar="N",
        help=f"rows between saves (default: {CHECKPOINT_EVERY})",
    )
    _flags.add_file_flags(parser)
    return parser


def run(args: argparse.Namespace) -> None:
    settings = Settings(
        paths=tuple(args.files),
        options=_flags.options_from(args),
        recipe=_flags.recipe_from(args),
        **{name: getattr(args, name) for name in _OWN_FLAGS},
    )
    # Whatever the user's own model prints must not end up inside the JSON.
    with contextlib.closing(_Progress()) as progress, contextlib.redirect_stdout(sys.stderr):
        result = _run.run(settings, progress)
    for rejection in result.first_rejections:
        note(f"Rejected {rejection}")
    if result.events["rejected"] > len(result.first_rejections) * args.passes:
        note(f"More rows were rejected; {args.dead_letter or '--dead-letter FILE'} keeps them all.")
    note(f"Finished in {time.monotonic() - progress.start:.1f} s.")
    if args.json:
        _printing.show_json(result.to_dict())
    else:
        _printing.show(_summary_lines(result, gated=args.gate))


def _summary_lines(result: Result, *, gated: bool) -> Iterator[str]:
    sides = [result.events, *([result.ungated["events"]] if result.ungated else [])]
    titles = ["gated" if gated else "ungated", "ungated"][: len(sides)]
    counts = [[name, *(f"{side[name]:,}" for side in sides)] for name in result.events]
    yield f"Task: {result.task}"
    yield from table([["", *titles], *counts, *_summary.metric_rows(result)], numbers=True)
    yield from _summary.remarks(result)
    yield from filter(None, [_summary.verdict(result)])


class _Progress(_run.Watcher):
    """How the log is read and, on a terminal, a bar."""

    def __init__(self) -> None:
        self.start = time.monotonic()
        self._is_terminal = sys.stderr.isatty()
        self._drawn_at = 0.0
        self._drawn_width = 0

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

    def advanced(self, rows: int, share: float | None) -> None:
        if not self._is_terminal or (now := time.monotonic()) < self._drawn_at + _REDRAW_SECONDS:
            return
        line = f"{rows:,} rows, {now - self.start:.0f} s"
        if share is not None:
            line = f"[{'#' * round(share * _BAR_WIDTH):.<{_BAR_WIDTH}}] {share:4.0%}  {line}"
        line = line[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line}", end="", file=sys.stderr, flush=True)
        self._drawn_at, self._drawn_width = now, len(line)

    def close(self) -> None:
        if self._drawn_width:
            print(f"\r{'':{self._drawn_width}}\r", end="", file=sys.stderr, flush=True)
