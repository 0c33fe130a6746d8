"""A schema's first state, from a sample of records."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain
from typing import Any

from ._cells import Notation, as_text, is_doubtful, is_missing
from ._choices import Choices
from ._columns import (
    CATEGORY,
    COUNTER,
    EMPTY,
    IDENTIFIER,
    NUMBER,
    UNWANTED,
    Column,
    bookkeeping_kind,
    common_unit,
    infer_kind,
    mostly,
)
from ._labels import Labels
from ._limits import MAX_COLUMNS
from ._names import find, fold, unnamed
from ._options import KIND_FLAGS, Options
from ._rows import RESERVED, InputError, Record, quoted
from ._times import infer_day_first

# The kind of the target, truth, time, key and id columns.
_ROLE = "role"
# What pandas leaves of its index after a file is read and saved again.
_SAVED_INDEX = ("Unnamed: 0", "__index_level_0__")


def infer(records: Sequence[Record], options: Options) -> dict[str, Any]:
    table = _by_column(records, options)
    options = _resolve(options, list(table))
    for name in options.roles.values():
        table.setdefault(name, [])
    present = {name: [c for c in cells if not is_missing(c)] for name, cells in table.items()}
    columns = _columns(present, options)
    numeric = {
        column.name: list(map(column.without_unit, present[column.name]))
        for column in columns
        if column.kind == NUMBER or column.name in (options.target, options.truth, options.time)
    }
    notation = Notation.infer(chain(*numeric.values()), options.decimal)
    _refuse_ambiguous_numbers(records, numeric, notation)
    day_first = None
    if options.time is not None and not options.date_format:
        day_first = infer_day_first(present[options.time], options.time)
    target = next(column for column in columns if column.name == options.target)
    targets = list(map(target.without_unit, table[target.name]))
    labels = Labels.infer(target.name, targets, options.task, notation)
    return {
        "options": options.to_state(),
        "columns": [asdict(column) for column in columns],
        "labels": asdict(labels),
        "notation": tuple(notation),
        "day_first": day_first,
        "sampled_columns": len(columns),
    }


def _by_column(records: Sequence[Record], options: Options) -> dict[str, list[Any]]:
    """Each column's cells, under its first spelling."""
    table: dict[str, list[Any]] = {}
    spellings: dict[str, str] = {}
    kept, choices = 0, Choices(options, ())
    for record in records:
        for name, cell in zip(record.names, record.values, strict=True):
            if name not in table:
                if name.startswith(RESERVED):
                    continue
                first = spellings.setdefault(fold(name), name)
                if first == name or first in record.names:
                    kept += choices.kind(name, is_late=True) not in UNWANTED
                else:
                    name = first
            table.setdefault(name, []).append(cell)
        if kept > MAX_COLUMNS:
            raise InputError(
                f"the log starts with more than {MAX_COLUMNS:,} columns, which is the limit; "
                "leave some out with --ignore"
            )
    return table


def _resolve(options: Options, names: list[str]) -> Options:
    """The options, with each column spelled as the log spells it."""
    roles = {role: find(name, names) or name for role, name in options.roles.items()}
    for role in ("time", "key", "id"):
        if roles.get(role) == roles["target"]:
            raise InputError(f"--target and --{role} both name {quoted(roles[role])}; change one")
    changes: dict[str, Any] = dict(roles)
    for flag in KIND_FLAGS:
        changes[flag] = tuple(find(name, names) or name for name in getattr(options, flag))
    for flag, task in (("category", "classification"), ("number", "regression")):
        if roles["target"] in changes[flag]:
            changes["task"] = options.task or task
    return replace(options, **changes)


def _columns(table: dict[str, list[Any]], options: Options) -> list[Column]:
    roles, choices = set(options.roles.values()), Choices(options, table)
    units = {name: common_unit(cells) for name, cells in table.items()}
    kinds = {name: NUMBER if units[name] else infer_kind(name, c) for name, c in table.items()}
    # A table of numbers alone is taken as it stands, as a hand-written loop would take it.
    prepared = all(
        kind in (NUMBER, EMPTY) or name in (options.target, options.id)
        for name, kind in kinds.items()
    )
    columns = []
    for index, (name, cells) in enumerate(table.items()):
        kind = kinds[name]
        if name in roles:
            kind = _ROLE
        elif forced := choices.kind(name):
            kind = forced
        elif choices.naming(name):
            kind = CATEGORY if kind == IDENTIFIER else kind
        elif kind == NUMBER and _is_saved_index(name, index, table):
            kind = COUNTER
        elif kind == NUMBER and not prepared:
            kind = bookkeeping_kind(name, cells, is_first=index == 0) or NUMBER
        measured = kind == NUMBER or name in (options.target, options.truth)
        # There may be no end to the keys under an ignored one.
        if kind not in UNWANTED or len(table) <= MAX_COLUMNS:
            columns.append(Column(name, kind, unit=units[name] if measured else ""))
        if kind == CATEGORY:
            columns[-1].reserve_commonest(cells)
    return columns


def _is_saved_index(name: str, index: int, table: dict[str, list[Any]]) -> bool:
    """Whether a column holds the row numbers of a data frame, perhaps filtered or shuffled."""
    if name in _SAVED_INDEX or (name == unnamed(0) and index == 0 and unnamed(1) not in table):
        return mostly(len(set(filter(str.isdecimal, map(as_text, table[name])))), table[name])
    return False


def _refuse_ambiguous_numbers(
    records: Sequence[Record], table: dict[str, list[Any]], notation: Notation
) -> None:
    """A doubt about the decimal mark is the whole log's, so it must not pass for bad rows."""
    for name, cells in table.items():
        for cell in filter(is_doubtful, cells):
            try:
                notation.plain(cell, name)
            except InputError as error:
                record = next(r for r in records if any(cell in str(v) for v in r.values))
                raise InputError(error.reason, record.file, record.line) from None
