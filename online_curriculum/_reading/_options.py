"""The settings for reading a log."""

from __future__ import annotations

import io
from dataclasses import dataclass

from ._rows import InputError, listed, quoted

FORMATS = ("csv", "tsv", "jsonl", "parquet")
# "classification" leaves the choice between the last two to the sample.
TASKS = ("regression", "classification", "binary", "multiclass")
# The flags that each list columns, to overrule the kind that the sample shows.
KIND_FLAGS = ("ignore", "category", "number")

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is a flag of the same name. None means "work it out from the log"."""

    target: str
    task: str | None = None
    time: str | None = None
    truth: str | None = None
    key: str | None = None
    ignore: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    header: bool | None = None
    skip_rows: int = 0
    date_format: str | None = None

    def __post_init__(self) -> None:
        for field in KIND_FLAGS:
            names = getattr(self, field) or ()
            object.__setattr__(self, field, (names,) if isinstance(names, str) else tuple(names))
        for name in (*self.roles.values(), *self.ignore, *self.category, *self.number):
            if not isinstance(name, str):
                raise TypeError(f'a column is named by text, as in "price" or "3", not {name!r}')
        for field, choices in (("task", TASKS), ("format", FORMATS), ("decimal", (".", ","))):
            if (value := getattr(self, field)) not in (None, *choices):
                raise InputError(f"--{field} is {quoted(value)}; choose from {listed(choices)}")
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(separator) != 1 or separator in '"\r\n':
                raise InputError(
                    f'--separator is {quoted(separator)}; give one character, "tab" or "space"'
                )
            object.__setattr__(self, "separator", separator)
        if not self.target.strip():
            raise InputError("--target is empty; name the column to predict")
        if self.skip_rows < 0:
            raise InputError(f"--skip-rows is {self.skip_rows}; give 0 or more")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise InputError(
                f"--encoding {quoted(self.encoding)} is unknown; try utf-8, cp1252 or utf-16"
            ) from None

    @property
    def roles(self) -> dict[str, str]:
        """The columns that are not features, by flag."""
        roles = {"target": self.target, "truth": self.truth, "time": self.time, "key": self.key}
        return {role: name for role, name in roles.items() if name is not None}
