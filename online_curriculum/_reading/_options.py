"""The settings for reading a log."""

from __future__ import annotations

import argparse
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from online_curriculum._options import COLUMNS, FILE_FORMAT, REQUIRED
from online_curriculum._store import Part

from ._names import parts
from ._rows import InputError, as_text, listed, quoted

FORMATS = ("csv", "tsv", "jsonl", "json", "arff", "influx", "parquet", "xlsx")
# "classification" leaves the choice between the last two to the sample.
_TASK_CHOICES = ("regression", "classification", "binary", "multiclass")
# The flags that each list columns, to overrule the kind that the sample shows.
KIND_FLAGS = ("ignore", "category", "number", "features")

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def _repeatable(name: str, help: str, metavar: str) -> Any:
    return COLUMNS((), help, metavar=metavar, saved=lambda self: sorted(set(getattr(self, name))))


def _columns(name: str, effect: str) -> Any:
    return _repeatable(name, f"{effect}; can be a glob, and can be repeated", "COLUMN")


def _wrong(flag: str, advice: str, value: object) -> InputError:
    return InputError(f"--{flag} is {value}", advice=advice)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Part):
    """How to read a log. Each field is a flag, and None means "work it out from the log"."""

    target: str = COLUMNS(REQUIRED, "the column to predict", metavar="COLUMN")
    task: str | None = COLUMNS(
        None,
        "whether the target is a number or a class (default: inferred from its values)",
        type=str.lower,
        choices=_TASK_CHOICES,
    )
    time: str | None = COLUMNS(
        None, "when each row happened; two columns as Date,Time", metavar="COLUMN"
    )
    truth: str | None = COLUMNS(
        None, "corrected targets, which are scored but never learned", metavar="COLUMN"
    )
    key: str | None = COLUMNS(
        None, "run one learner for each value of this column", metavar="COLUMN"
    )
    id: str | None = COLUMNS(
        None, "join a row without a target to the later row that brings its label", metavar="COLUMN"
    )
    default_label: str | None = COLUMNS(
        None, "the label of a row whose --label-timeout passes, such as 0", metavar="VALUE"
    )
    features: tuple[str, ...] = _columns("features", "use a column, and leave out the others")
    ignore: tuple[str, ...] = _columns("ignore", "leave a column out")
    category: tuple[str, ...] = _columns("category", "read a column as categories")
    number: tuple[str, ...] = _columns("number", "read a column as numbers")
    missing: tuple[str, ...] = _repeatable(
        "missing", "a word or a number, such as -9999, that means no value; can be repeated", "TEXT"
    )
    format: str | None = FILE_FORMAT(None, "the kind of file", type=str.lower, choices=FORMATS)
    separator: str | None = FILE_FORMAT(
        None, 'one character, "tab" or "space"', metavar="CHARACTER"
    )
    decimal: str | None = COLUMNS(None, '"." or ",", in numbers written as text', metavar="MARK")
    encoding: str = FILE_FORMAT("utf-8-sig", "default: utf-8", metavar="NAME")
    header: bool | None = FILE_FORMAT(
        None, "whether the columns are named", action=argparse.BooleanOptionalAction
    )
    header_rows: int | None = FILE_FORMAT(
        None, "the rows of the header, from the names down", type=int, metavar="N"
    )
    sheet: str | None = FILE_FORMAT(None, "the sheet of an .xlsx file", metavar="NAME")
    skip_rows: int = FILE_FORMAT(0, "lines to skip at the top of each file", type=int, metavar="N")
    date_format: str | None = FILE_FORMAT(
        None, 'the pattern of --time, such as "%d/%m/%Y", or "excel"', metavar="PATTERN"
    )

    stored_as = "read options"

    def __post_init__(self) -> None:
        for field in KIND_FLAGS:
            names = getattr(self, field) or ()
            object.__setattr__(self, field, (names,) if isinstance(names, str) else tuple(names))
        missing: Any = self.missing
        missing = [missing] if isinstance(missing, str | int | float) else missing or ()
        object.__setattr__(self, "missing", tuple(map(as_text, missing)))
        if self.default_label is not None:
            object.__setattr__(self, "default_label", as_text(self.default_label))
        for name in (*self.roles.values(), *(name for _, name in self.choices)):
            if not isinstance(name, str):
                raise TypeError(f'a column is named by text, as in "price" or "3", not {name!r}')
        for flag, choices in (
            ("task", _TASK_CHOICES),
            ("format", FORMATS),
            ("decimal", (".", ",")),
        ):
            if (value := getattr(self, flag)) not in (None, *choices):
                raise _wrong(flag, f"choose from {listed(choices)}", quoted(value))
        separator = self.separator and _SEPARATOR_NAMES.get(self.separator, self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise _wrong("separator", 'give one character, "tab" or "space"', quoted(separator))
        object.__setattr__(self, "separator", separator)
        if not self.target.strip():
            raise _wrong("target", "name the column to predict", "empty")
        if self.skip_rows < 0:
            raise _wrong("skip-rows", "give 0 or more", self.skip_rows)
        if self.header_rows is not None and self.header_rows < 1:
            raise _wrong("header-rows", "give 1 or more, or --no-header", self.header_rows)
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            cause = f"--encoding {quoted(self.encoding)} is unknown"
            raise InputError(cause, advice="try utf-8, cp1252 or utf-16") from None

    @property
    def roles(self) -> dict[str, str]:
        """The columns that are not features, by flag."""
        roles = {"target": self.target, "truth": self.truth, "time": self.time, "key": self.key}
        return {role: name for role, name in (roles | {"id": self.id}).items() if name is not None}

    def role_columns(self, names: Sequence[str]) -> list[tuple[str, str]]:
        """Each role with its column, in a log with these `names`. The time may have several."""
        return [
            (role, part)
            for role, name in self.roles.items()
            for part in (parts(name, names) if role == "time" else [name])
        ]

    @property
    def choices(self) -> list[tuple[str, str]]:
        """Each flag that lists columns, with each name or glob that it was given."""
        return [(flag, text) for flag in KIND_FLAGS for text in getattr(self, flag)]
