"""A schema's first state, from a sample of records."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import chain
from typing import Any

from ._cells import Notation, as_text, as_truth, is_accounting, is_doubtful, is_missing
from ._choices import Choices
from ._columns import (
    CATEGORY,
    COUNTER,
    EMPTY,
    FEW,
    IDENTIFIER,
    NUMBER,
    TIMESTAMP,
    TRUTH,
    UNWANTED,
    Column,
    bookkeeping_kind,
    infer_kind,
    mostly,
    text_kind,
)
from ._gaps import Gaps, are_measurements, find_words
from ._halves import mark_halves
from ._labels import MULTICLASS, REGRESSION, Labels, style
from ._limits import MAX_COLUMNS
from ._names import find, fold, parts, unnamed
from ._options import KIND_FLAGS, Options
from ._rows import REASON, RESERVED, InputError, Record, listed, quoted
from ._times import hint_at_serials, infer_day_first, join_time
from ._units import common_unit, refuse_mixed_units

# What a file says of its columns: NUMBER, TIMESTAMP, IDENTIFIER for any text, or the categories.
Declared = Mapping[str, str | tuple[str, ...]]
_Table = dict[str, list[Any]]

# The kind of the target, truth, time, key and id columns.
_ROLE = "role"
# What pandas leaves of its index after a file is read and saved again.
_SAVED_INDEX = ("Unnamed: 0", "__index_level_0__")


def infer(records: Sequence[Record], options: Options, declared: Declared) -> dict[str, Any]:
    table = _by_column(records, options)
    options = _resolve(options, list(table))
    roles = options.role_columns(list(table))
    for _, name in roles:
        table.setdefault(name, [])
    # Words in dead letters are there because they were faults.
    may_guess = not any(REASON in record.names for record in records)
    words = _remove_gaps(table, options, declared, may_guess)
    present = {name: [c for c in cells if not is_missing(c)] for name, cells in table.items()}
    columns = _columns(present, options, declared)
    has_halves = mark_halves(records, columns, options)
    times = [name for role, name in roles if role == "time"]
    numeric = {
        column.name: list(map(column.without_unit, present[column.name]))
        for column in columns
        if column.kind == NUMBER or column.name in (options.target, options.truth, *times)
    }
    for column in columns:
        column.remark = _remark(words.get(column.name, []), numeric.get(column.name, []))
    notation = Notation.infer(chain(*numeric.values()), options.decimal)
    _refuse_ambiguous_numbers(records, numeric, notation)
    day_first = None
    if options.time is not None and not options.date_format:
        rows = zip(*(table[name] for name in times), strict=False)
        day_first = infer_day_first((join_time(cells, None) for cells in rows), options.time)
        hint_at_serials(present[times[0]], times[0], notation)
    target = next(column for column in columns if column.name == options.target)
    if isinstance(kind := declared.get(target.name), tuple):
        labels = Labels.declared(target.name, kind, options.task, notation)
    else:
        task = options.task or (REGRESSION if kind == NUMBER else None)
        targets = list(map(target.without_unit, table[target.name]))
        labels = Labels.infer(target.name, targets, task, notation)
    state = {
        "options": options.to_state(),
        "columns": [column.to_state() for column in columns],
        "labels": asdict(labels),
        "notation": tuple(notation),
        "day_first": day_first,
        "sampled_columns": len(columns),
    }
    if has_halves:
        state["has_halves"] = True
    if words:
        state["gaps"] = sorted({word.casefold() for word in chain(*words.values())})
    return state


def _remove_gaps(table: _Table, options: Options, declared: Declared, may_guess: bool) -> _Table:
    """Empty the cells that mean no value. Gives the words that were guessed to, by column."""
    given, choices = Gaps(options.missing), Choices(options, table)
    roles = {name: role for role, name in options.role_columns(list(table))}
    candidates = {}
    for name, cells in table.items():
        if roles.get(name) in ("time", "key", "id"):
            continue
        if options.missing:
            cells[:] = [None if given.is_given(cell) else cell for cell in cells]
        is_free = not choices.kind(name) or (name in roles and choices.kind(name) != NUMBER)
        if may_guess and is_free and declared.get(name, NUMBER) == NUMBER:
            candidates[name] = [cell for cell in cells if not is_missing(cell)]
    task = options.task or (REGRESSION if declared.get(options.target) == NUMBER else None)
    if not _is_numeric_target(candidates.get(options.target, []), task):
        candidates = {name: cells for name, cells in candidates.items() if name not in roles}
    spellings = {}
    for name, words in find_words(candidates, declared).items():
        found = Gaps((), words)
        seen = {c.strip().casefold(): c.strip() for c in reversed(table[name]) if found.is_found(c)}
        spellings[name] = [seen[word] for word in words]
        table[name] = [None if found.is_found(cell) else cell for cell in table[name]]
    return spellings


def _is_numeric_target(cells: Sequence[Any], task: str | None) -> bool:
    """Otherwise its words are classes."""
    if task == REGRESSION or (task is None and are_measurements(cells)):
        return True
    return task != MULTICLASS and style(cells) == "number"


def _remark(words: Sequence[str], numbers: Sequence[Any]) -> str:
    remark = f"; taken as missing: {listed(words)}" if words else ""
    if example := next(filter(is_accounting, numbers), None):
        remark += f"; {quoted(example.strip())} is negative"
    return remark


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
    if options.time is not None:
        roles["time"] = ",".join(find(name, names) or name for name in parts(options.time, names))
    for role, name in replace(options, **roles).role_columns(names):  # type: ignore[arg-type]
        if name == roles["target"] and role not in ("target", "truth"):
            raise InputError(f"--target and --{role} both name {quoted(name)}; change one")
    changes: dict[str, Any] = dict(roles)
    for flag in KIND_FLAGS:
        changes[flag] = tuple(find(name, names) or name for name in getattr(options, flag))
    for flag, task in (("category", "classification"), ("number", "regression")):
        if roles["target"] in changes[flag]:
            changes["task"] = options.task or task
    return replace(options, **changes)


def _columns(table: _Table, options: Options, declared: Declared) -> list[Column]:
    roles = {name for _, name in options.role_columns(list(table))}
    choices = Choices(options, table)
    units = {name: "" if name in declared else _unit(name, cells) for name, cells in table.items()}
    kinds = {
        name: NUMBER if units[name] else _kind(name, cells, declared.get(name))
        for name, cells in table.items()
    }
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
        is_wanted = name == options.target and options.task in (None, REGRESSION)
        is_wanted |= name not in roles and choices.kind(name) in (None, NUMBER)
        if (
            is_wanted
            and not units[name]
            and name not in declared
            and _are_varied(kinds[name], cells)
        ):
            refuse_mixed_units(name, cells)
        measured = kind == NUMBER or name in (options.target, options.truth)
        # There may be no end to the keys under an ignored one.
        if kind not in UNWANTED or len(table) <= MAX_COLUMNS:
            columns.append(Column(name, kind, unit=units[name] if measured else ""))
        if kind == CATEGORY:
            columns[-1].reserve_commonest(cells)
    return columns


def _unit(name: str, cells: Sequence[Any]) -> str:
    """The month in 14-May is none."""
    unit = common_unit(cells)
    return "" if unit and text_kind(name, cells) == TIMESTAMP else unit


def _kind(name: str, cells: Sequence[Any], declared: str | tuple[str, ...] | None) -> str:
    if isinstance(declared, tuple):
        truths = [as_truth(value) for value in declared]
        return TRUTH if truths in ([True, False], [False, True]) else CATEGORY
    if declared == IDENTIFIER:
        return text_kind(name, cells) if cells else CATEGORY
    return declared or infer_kind(name, cells)


def _are_varied(kind: str, cells: Sequence[Any]) -> bool:
    """Whether text is too varied for categories. A few sizes, such as 500 ml and 1 l, are not."""
    distinct = len(set(cells))
    return kind in (CATEGORY, IDENTIFIER) and distinct > min(FEW, max(3, len(cells) / 2))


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
