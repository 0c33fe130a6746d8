"""`online-curriculum predict`."""

from __future__ import annotations

import argparse
import contextlib
import csv
import dataclasses
import os
import sys
from collections.abc import Iterator
from typing import Any

from online_curriculum import _options
from online_curriculum._engine import _files
from online_curriculum._engine._serving import Server
from online_curriculum._options import FILE_FORMAT, RESULTS
from online_curriculum._reading import STDIN, Options, escape_cell
from online_curriculum.cli import _flags
from online_curriculum.cli._printing import need_output, note

# The columns' kinds and roles are the checkpoint's. These say how the new files are saved.
_OF_FILES = [
    option.name
    for option in _options.declared(Options)
    if option.metadata["group"] is FILE_FORMAT or option.name == "decimal"
]


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Settings:
    options: Options = _options.part(Options, only=_OF_FILES)
    predictions: str | None = RESULTS(
        None, "write the CSV here, and not to standard output", metavar="FILE"
    )


def add_parsers(commands: Any) -> list[argparse.ArgumentParser]:
    parser: argparse.ArgumentParser = commands.add_parser(
        "predict",
        help="predict new rows with a checkpoint's model",
        description="Write a prediction for each row as CSV. The model learns nothing.",
        usage="%(prog)s CHECKPOINT FILE... [options]",
    )
    parser.add_argument("file", metavar="CHECKPOINT", help="from replay or consume")
    text = 'rows with or without a target; "-" is standard input, answered line by line'
    parser.add_argument("files", nargs="+", metavar="FILE", help=text)
    _flags.add(parser, _Settings)
    parser.set_defaults(run=run)
    return [parser]


def run(args: argparse.Namespace) -> None:
    given = _flags.given(args, _Settings)
    path = given.pop("predictions", None)
    inputs = dict.fromkeys(args.files, "the rows") | {args.file: "the checkpoint"}
    _files.check_outputs({"--predictions": path}, None, inputs)
    sys.path.append(os.getcwd())  # Where a model of the user's own may be defined.
    server, failed, count = Server(args.file, given), 0, 0
    # Whatever the user's own model prints must not end up inside the CSV.
    with _output(path) as output, contextlib.redirect_stdout(sys.stderr):
        writer = csv.writer(output, lineterminator="\n")
        for count, answer in enumerate(server.answers(args.files, note), 1):
            if count == 1:
                writer.writerow(answer)
            writer.writerow([escape_cell(v) if type(v) is str else v for v in answer.values()])
            failed += answer["problem"] is not None
            if STDIN in args.files:
                output.flush()
    if failed == count:
        raise ValueError("no row could be predicted" + '; see the column "problem"' * bool(count))
    if failed:
        note(f'Rows with no prediction: {failed:,}. The column "problem" says why.')


@contextlib.contextmanager
def _output(path: str | None) -> Iterator[Any]:
    if path is None:
        need_output()
        yield sys.stdout
        return
    with _files.naming(path), open(path, "w", encoding="utf-8", newline="") as file:
        yield file
