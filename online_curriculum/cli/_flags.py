"""From declared options to flags, and back."""

from __future__ import annotations

import argparse
from typing import Any

from online_curriculum import _options

# What a flag does, by the default of its option.
_ACTIONS = {"False": "store_true", "True": "store_false", "()": "append"}


def add(parser: argparse.ArgumentParser, settings: type) -> dict[_options.Group, Any]:
    """Add a flag for each option, and return the groups, to which a command can add its own."""
    groups = {group: parser.add_argument_group(group.title) for group in _options.GROUPS}
    for option in _options.declared(settings):
        groups[option.metadata["group"]].add_argument(
            _options.flag_of(option),
            dest=option.name,
            default=None,
            required=option.default is _options.REQUIRED,
            help=option.metadata["help"].replace("%", "%%"),
            **{"action": _ACTIONS.get(repr(option.default), "store")} | option.metadata["parsing"],
        )
    return groups


def given(args: argparse.Namespace, settings: type) -> dict[str, Any]:
    values = {option.name: getattr(args, option.name) for option in _options.declared(settings)}
    return {name: value for name, value in values.items() if value is not None}
