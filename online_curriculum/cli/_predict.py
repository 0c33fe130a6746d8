"""`online-curriculum predict`."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import itertools
import sys
from typing import Any

from online_curriculum import _options
from online_curriculum._engine import (
    Extras,
    Server,
    check_outputs,
    naming,
    row_writer,
    separator_of,
)
from online_curriculum._options import FILE_FORMAT, RESULTS
from online_curriculum._reading import STDIN, ReadOptions
from online_curriculum.cli import _flags
from online_curriculum.cli._printing import need_output, note

# The columns' kinds and roles are the checkpoint's. These say how the new files are saved.
_OF_FILES = [
    option.name
    for option in _options.declared(ReadOptions)
    if option.metadata["group"] is FILE_FORMAT or option.name == "decimal"
]


@dataclasses.dataclass(frozen=True, kw_only=True)
class _PredictSettings:
    options: ReadOptions = _options.part(ReadOptions, only=_OF_FILES)
    extras: Extras = _options.part(Extras)
    predictions: str | None = RESULTS(
        None, "write here (.csv, .tsv or .jsonl), and not to standard output", metavar="FILE"
    )


def add_parsers(commands: Any) -> None:
    parser = commands.add_parser(
        "predict",
        help="predict new rows with a checkpoint's model",
        description="Write a prediction for each row as CSV. The model learns nothing.",
        usage="%(prog)s CHECKPOINT FILE... [options]",
    )
    parser.add_argument("file", metavar="CHECKPOINT", help="from replay or consume")
    text = 'rows with or without a target; "-" is standard input, answered line by line'
    parser.add_argument("files", nargs="+", metavar="FILE", help=text)
    _flags.add(parser, _PredictSettings)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    given = _flags.given(args, _PredictSettings)
    path = given.pop("predictions", None)
    extras = Extras(**{name: given.pop(name) for name in _flags.given(args, Extras)})
    if path is None:
        need_output()
    inputs = dict.fromkeys(args.files, "the rows") | {args.file: "the checkpoint"}
    check_outputs({"--predictions": path}, None, inputs)
    is_json = separator_of(path or "") is None
    answers, failed = Server(args.file, given, extras).answers(args.files, note, is_json=is_json), 0
    # Whatever the user's own model prints must not end up inside the CSV.
    output = sys.stdout
    with contextlib.redirect_stdout(sys.stderr), contextlib.ExitStack() as files:
        # The input is known to be readable before the output is touched.
        if (first := next(answers, None)) is None:
            raise ValueError("there are no rows to predict")
        if path is not None:
            files.enter_context(naming(path))
            output = files.enter_context(open(path, "w", encoding="utf-8", newline=""))
        write = row_writer(output, path or "", list(first), end="\n")
        for count, answer in enumerate(itertools.chain([first], answers), 1):  # noqa: B007
            write(answer)
            failed += answer["problem"] is not None
            if STDIN in args.files:
                output.flush()
    if failed == count:
        raise ValueError(f"no row could be predicted; the first because {first['problem']}")
    if failed:
        note(f'Rows with no prediction: {failed:,}. The column "problem" says why.')
