"""The flags that subcommands share. Each is named after a field of `Options` or `Recipe`."""

from __future__ import annotations

import argparse
import dataclasses
from typing import Any

from online_curriculum._reading import FORMATS, TASKS, Options
from online_curriculum._recipe import MODELS, PACINGS, TEACHERS, Recipe


def add_column_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the flags that say what the columns mean. A command can add more to the group."""
    group = parser.add_argument_group("columns")
    add = group.add_argument
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--task", type=str.lower, choices=TASKS, help="default: inferred from the target")
    for flag, effect in (
        ("--ignore", "leave a column out"),
        ("--category", "read a column as categories"),
        ("--number", "read a column as numbers"),
    ):
        add(flag, action="append", metavar="COLUMN", help=f"{effect}; can be repeated")
    return group


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("file format (inferred unless given)").add_argument
    add("--format", type=str.lower, choices=FORMATS)
    add("--separator", metavar="CHARACTER", help='one character, "tab" or "space"')
    add("--decimal", metavar="MARK", help='"." or ","')
    add("--encoding", metavar="NAME", help="default: utf-8")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the columns are named")
    add("--skip-rows", type=int, metavar="N", help="lines to skip at the top of each file")
    add("--date-format", metavar="PATTERN", help='the pattern of --time, such as "%%d/%%m/%%Y"')


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model and gate").add_argument
    add(
        "--model",
        metavar="NAME",
        help=f"{', '.join(MODELS)}, or your own as module:factory (default: linear)",
    )
    add(
        "--teacher",
        metavar="NAME",
        help=f"{', '.join(TEACHERS)}; parameters as in momentum:lr=0.001,inertia=0.8",
    )
    add(
        "--pacing",
        metavar="NAME",
        help=f"{', '.join(PACINGS)}; parameters as in adaptive:wait=500 (default: adaptive)",
    )
    add("--no-gate", dest="gate", action="store_false", help="learn every valid event")
    add("--window", type=int, metavar="N", help="events in a window (default: 100)")
    add("--capacity", type=int, metavar="N", help="events that can be held (default: 1000)")
    add("--max-hold", type=int, metavar="N", help="windows for which an event can be held")
    add("--restart-annealing", action="store_true", help="restart the teacher's rate after drift")


def options_from(args: argparse.Namespace) -> Options:
    """The reading options, from whichever of their flags the command has."""
    return Options(**_given(Options, args))


def recipe_from(args: argparse.Namespace) -> Recipe:
    return Recipe(**_given(Recipe, args))


def _given(settings: Any, args: argparse.Namespace) -> dict[str, Any]:
    values = {field.name: getattr(args, field.name, None) for field in dataclasses.fields(settings)}
    return {name: value for name, value in values.items() if value is not None}
