"""The columns that --features, --ignore, --category and --number choose, by name or by glob."""

from __future__ import annotations

from collections.abc import Collection
from fnmatch import fnmatchcase

from ._columns import CATEGORY, IGNORED, NUMBER, UNLISTED
from ._names import fold, within
from ._options import Options

_KINDS = {"ignore": IGNORED, "category": CATEGORY, "number": NUMBER}


def matches(name: str, glob: str) -> bool:
    """Whether a glob covers a column, or one that it is nested in. Letter case is ignored."""
    name, glob = name.casefold(), glob.casefold()
    return fnmatchcase(name, glob) or fnmatchcase(name, glob + ".*")


class Choices:
    """What is the name of one of `columns` is no glob, and a name overrules any glob."""

    def __init__(self, options: Options, columns: Collection[str]) -> None:
        self._listed = bool(options.features)
        self._names = options.choices
        self._globs = [
            (flag, text)
            for flag, text in self._names
            if not set("*?[").isdisjoint(text) and not any(within(c, text) for c in columns)
        ]

    def naming(self, name: str, *, is_late: bool = False) -> list[str]:
        """The flags that name a column. The options cannot spell a late one exactly."""
        return [
            flag
            for flag, text in self._names
            if within(name, text) or (is_late and fold(name) == fold(text))
        ]

    def kind(self, name: str, *, is_late: bool = False) -> str | None:
        """The kind that the flags give to a column without a role."""
        named = self.naming(name, is_late=is_late)
        matched = [
            flag
            for flag, glob in self._globs
            if matches(name, glob) and not (named and flag == "ignore")
        ]
        flags = named + matched
        if self._listed and "features" not in flags and "ignore" not in flags:
            return UNLISTED
        return next((_KINDS[flag] for flag in flags if flag in _KINDS), None)
