"""`online-curriculum held`, `release` and `drop`."""

from __future__ import annotations

import argparse
from typing import Any

from online_curriculum import _store, brokers
from online_curriculum._engine import row_of, trained
from online_curriculum._reading import quoted
from online_curriculum.cli._printing import need_output, note, show


def add_parsers(commands: Any) -> None:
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
        parser.add_argument("--key", metavar="VALUE", help="only this key's events (default: all)")
        parser.set_defaults(run=_list if name == "held" else _settle, releases=name == "release")


def _list(args: argparse.Namespace) -> None:
    need_output()
    lines = []
    learners = trained(_store.read(args.file)).learners
    if args.key is not None and args.key not in learners:
        raise ValueError(f"{args.file} has no model for the key {quoted(args.key)}")
    for key in learners if args.key is None else [args.key]:
        for event in getattr(learners[key], "held", ()):
            row = row_of(event, "target")
            place = [f"{row.file}:{brokers.spell(row.line)}"] * bool(event.tag)
            cells = [*filter(None, [key]), str(event.index), *place, str(event.explanation)]
            lines.append("  ".join(cells))
    show(lines)
    note(f"Events held: {len(lines):,}.")


def _settle(args: argparse.Namespace) -> None:
    settled = brokers.ask(
        args.file, releases=args.releases, indices=args.indices or None, key=args.key
    )
    note(f"Events {'released' if args.releases else 'dropped'}: {len(settled):,}.")
    if missed := sorted(set(args.indices) - set(settled)):
        advice = "; if the consumer has keys, pass --key VALUE" * (not (settled or args.key))
        raise ValueError(f"these events were not held: {', '.join(map(str, missed))}{advice}")
