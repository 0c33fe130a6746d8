"""Matches the column names that people type to those in a log."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ._rows import RESERVED, InputError, listed, quoted

_GAPS = re.compile(r"[\s_]+")
_POSITION = re.compile(r"(?:column)?([1-9][0-9]{0,5})")


def fold(name: str) -> str:
    """What is left of a name without its letter case, spacing and a comment's "#"."""
    return _GAPS.sub("", unicodedata.normalize("NFC", name)).casefold().removeprefix("#")


def unnamed(index: int) -> str:
    """The name of a column that has none."""
    return f"column{index + 1}"


def position(name: str) -> int | None:
    """The index that "3" or "column3" stands for."""
    match = _POSITION.fullmatch(fold(name))
    return int(match[1]) - 1 if match else None


def within(name: str, parent: str) -> bool:
    """Whether `name` is `parent` or is nested in it."""
    return name == parent or fold(name).startswith(fold(parent) + ".")


def find(wanted: str, names: Sequence[str]) -> str | None:
    """The column meant: by its exact name, else its folded name, else its position."""
    if wanted in names:
        return wanted
    folded = fold(wanted)
    alike = [name for name in names if fold(name) == folded]
    if len(alike) > 1:
        cause = f"{quoted(wanted)} could be any of {listed(alike)}"
        raise InputError(cause, advice="spell it exactly")
    if alike:
        return alike[0]
    index = position(wanted)
    return names[index] if index is not None and index < len(names) else None


def matches(name: str, glob: str) -> bool:
    """Whether a glob covers a column, or one that it is nested in. Letter case is ignored."""
    name, glob = name.casefold(), glob.casefold()
    return fnmatchcase(name, glob) or fnmatchcase(name, glob + ".*")


def parts(wanted: str, names: Sequence[str]) -> list[str]:
    """The columns that "Date,Time" lists, unless it is the name of one."""
    if "," not in wanted or find(wanted, names):
        return [wanted]
    return [part.strip() for part in wanted.split(",")]


def unknown(flag: str, wanted: str, names: Sequence[str]) -> str:
    """The message for a flag that names no column."""
    shown = [name for name in names if not name.startswith(RESERVED)]
    return f"--{flag} {quoted(wanted)} is not a column; the columns are {listed(shown)}"
