"""`online-curriculum held`, `release` and `drop`."""

from __future__ import annotations

import argparse
import os
import sys
from typing import Any

from online_curriculum import _store, brokers
from online_curriculum._engine import row_of, trained
from online_curriculum.cli._printing import need_output, note, show


def add_parsers(commands: Any) -> list[argparse.ArgumentParser]:
    parsers = []
    for name, effect in (
        ("held", "list the events that a checkpoint holds, and why"),
        ("release", "tell a running consumer to learn what it holds"),
        ("drop", "tell a running consumer to drop what it holds"),
    ):
        parser = commands.add_parser(name, help=effect, description=f"{effect.capitalize()}.")
        parser.add_argument("file", metavar="CHECKPOINT", help="the file that --checkpoint named")
        if name != "held":
            text = "the events, as `held` lists them (default: all)"
            parser.add_argument("indices", nargs="*", type=int, metavar="INDEX", help=text)
        parser.set_defaults(run=_list if name == "held" else _settle, releases=name == "release")
        parsers.append(parser)
    return parsers


def _list(args: argparse.Namespace) -> None:
    need_output()
    sys.path.append(os.getcwd())  # Where a model of the user's own may be defined.
    lines = []
    for key, learner in trained(_store.read(args.file)).learners.items():
        for event in getattr(learner, "held", ()):
            row = row_of(event, "target")
            place = [f"{row.file}:{brokers.spell(row.line)}"] * bool(event.tag)
            cells = [*filter(None, [key]), str(event.index), *place, str(event.explanation)]
            lines.append("  ".join(cells))
    show(lines)
    note(f"Events held: {len(lines):,}.")


def _settle(args: argparse.Namespace) -> None:
    settled = brokers.ask(args.file, releases=args.releases, indices=args.indices or None)
    note(f"Events {'released' if args.releases else 'dropped'}: {len(settled):,}.")
    if missed := sorted(set(args.indices) - set(settled)):
        raise ValueError(f"these events were not held: {', '.join(map(str, missed))}")
