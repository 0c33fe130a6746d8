"""`--valid`: from ranges as they are typed to the learner's arguments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from online_curriculum._reading import Schema, find, fold, unknown
from online_curriculum.gate import Range, checked_range


def parse(given: Any) -> dict[str, Range]:
    """From `{column: (low, high)}`, or from one or more of "COLUMN=LOW..HIGH"."""
    texts = [given] if isinstance(given, str) else given or ()
    pairs = given.items() if isinstance(given, Mapping) else map(_split, texts)
    ranges: dict[str, Range] = {}
    for name, ends in pairs:
        if fold(name := str(name)) in map(fold, ranges):
            raise ValueError(f"--valid names {name!r} twice; give both ends at once")
        ranges[name] = checked_range(f"--valid {name}", ends)
    return ranges


def arguments(given: Any, schema: Schema) -> dict[str, Any]:
    ranges = {}
    for wanted, ends in parse(given).items():
        if (name := find(wanted, schema.columns)) is None:
            raise ValueError(unknown("valid", wanted, schema.columns))
        if name not in schema.quantities:
            raise ValueError(
                f"--valid needs a target or a feature that is a quantity, and {name!r} is read as "
                f"{schema.describe().get(name)!r}"
            )
        if ends != (None, None):  # That takes a consumer's range away.
            ranges[name] = ends
    return {
        "valid_target": ranges.pop(schema.options.target, None),
        "valid_features": ranges or None,
    }


def _split(text: str) -> tuple[str, Range]:
    name, _, ends = str(text).rpartition("=")
    try:
        # Three dots could be 1. to 5, or 1 to .5.
        low, high = (float(end) if end.strip() else None for end in ends.split(".."))
        if name.strip() and "..." not in ends:
            return name.strip(), (low, high)
    except ValueError:
        pass
    raise ValueError(
        f"--valid is {text!r}; write COLUMN=LOW..HIGH, as in temp=-40..60 or price=0.., "
        "with a point for decimals"
    )
