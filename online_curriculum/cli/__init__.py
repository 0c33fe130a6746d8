"""The `online-curriculum` command, for running it from Python.

This package does arguments and printing only. A module of subcommands has `add_parsers(commands)`.
Each parser that it adds has the default `run(args)`, which raises to fail.
"""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from online_curriculum import __version__
from online_curriculum.cli import _consume, _held, _predict, _replay
from online_curriculum.cli._examples import with_examples
from online_curriculum.cli._printing import PROGRAM, note

__all__ = ["main"]

_FAILED = 1
_MISUSED = 2
# What a shell reports for a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141
_TRUST = "A checkpoint can run code when it is opened, so use only one that you trust."
_CHECKPOINT_ARGUMENTS = ("file", "checkpoint", "warm_start")
# The errors whose messages are written for users.
_EXPLAINED = (ValueError, ImportError, OSError, RuntimeError)


class _Once(argparse.Action):
    """Stores a flag's value. A second one would silently replace it, and so is refused."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        args: argparse.Namespace,
        value: Any,
        flag: Any = None,
    ) -> None:
        if flag and getattr(args, self.dest) is not self.default:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(args, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        # An abbreviation that works today would be ambiguous once a flag is added.
        super().__init__(**options, allow_abbrev=False, formatter_class=layout)
        for action in (None, "store"):
            self.register("action", action, _Once)

    def error(self, message: str) -> NoReturn:
        note(f"{PROGRAM}: {message}; see {self.prog} --help")
        sys.exit(_MISUSED)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if sys.stderr is None:  # It is closed, and `print` would take that for standard output.
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    args, rest = _parser().parse_known_args(argv)
    if hasattr(args, "indices") and all(map(str.isdecimal, rest)):
        args.indices += map(int, rest)  # Before Python 3.12, argparse loses those after a flag.
    elif rest:
        _parser().error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        if any(getattr(args, name, None) for name in _CHECKPOINT_ARGUMENTS):
            sys.path.append(os.getcwd())  # Where a model of the user's own may be defined.
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            args.run(args)
        print(end="", flush=True)
    except KeyboardInterrupt:
        resume = "; run the same command to resume" if getattr(args, "checkpoint", None) else ""
        note(f"{PROGRAM}: interrupted{resume}")
        return _INTERRUPTED
    except Exception as error:
        if args.traceback:
            raise
        if isinstance(error, BrokenPipeError) and error.filename is None:
            # Python would fail again as it flushes standard output on its way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _PIPE_CLOSED
        note(f"{PROGRAM}: {_explain(error)}")
        return _FAILED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog=PROGRAM, description=with_examples("Keep broken events away from an online model.")
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (_replay, _predict, _consume, _held):
        module.add_parsers(commands)
    for name, own in commands.choices.items():
        own.add_argument("--traceback", action="store_true", help="show where an error arose")
        own.description = with_examples(f"{own.description}\n{_TRUST}", name)
    return parser


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    message = " ".join(str(error).splitlines())
    if isinstance(error, _EXPLAINED):
        return message
    return f"{type(error).__name__}: {message}; --traceback shows where"


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    note(f"{PROGRAM}: warning: {message}")
