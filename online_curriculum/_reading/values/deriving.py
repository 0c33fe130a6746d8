"""Derives a schema for new rows from a trained one, and compares two schemas."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace

from .._names import fold, parts
from . import kinds
from .cells import Notation
from .columns import Column
from .kinds import FEATURE_KINDS
from .schema import Schema


def inheriting(schema: Schema, trained: Schema) -> Schema:
    """A copy with this log's roles and spelling, and a trained schema's classes and kinds."""
    trained = deepcopy(trained)
    known = {fold(name): column for name, column in trained.by_name.items()}
    for _, name in trained.roles:
        if fold(name) in known:
            known[fold(name)].kind = kinds.IGNORED
    roles, columns = {fold(name) for _, name in schema.roles}, {}
    for name, column in deepcopy(schema.by_name).items():
        old = known.pop(fold(name), None)
        if old and fold(name) not in roles and column.kind not in (kinds.IGNORED, kinds.UNLISTED):
            is_feature = old.kind in FEATURE_KINDS
            column = replace(old, unit=column.unit or old.unit) if is_feature else old
        columns[column.name] = column
    columns |= {column.name: column for column in known.values()}
    inherited = replace(schema, target=trained.target, raw_categories=trained.raw_categories)
    inherited.has_local_clock = trained.has_local_clock
    if not trained.takes_digit_dates:
        inherited.takes_digit_dates, inherited.digit_format = False, None
    return replace(inherited, by_name=columns, sampled_columns=len(columns))


def with_roles(schema: Schema, **roles: str | None) -> Schema:
    """A copy with other columns for these roles. One that loses its role is left out."""
    copy = deepcopy(schema)
    for role, given in roles.items():
        if given is not None:
            names = parts(given, schema.columns) if role == "time" else [given]
            names = [known.name if (known := schema.column(n)) else n for n in names]
            copy.by_name |= {name: Column(name, kinds.ROLE) for name in names}
            roles[role] = ",".join(names)
    return replace(copy, options=replace(schema.options, **roles))  # type: ignore[arg-type]


def with_spelling(schema: Schema, decimal: str | None, date_format: str | None) -> Schema:
    """A copy for files that write numbers or dates otherwise. None changes nothing."""
    options = replace(schema.options, date_format=date_format or schema.options.date_format)
    notation = Notation.infer([], decimal) if decimal else schema.notation
    return replace(deepcopy(schema), options=options, notation=notation)


def reads_like(schema: Schema, other: Schema) -> bool:
    """Whether two schemas would read every row alike."""
    has_dates = schema.takes_digit_dates and other.takes_digit_dates

    def outline(one: Schema) -> object:
        columns = [(c.name, c.kind, c.unit, c.categories) for c in one.by_name.values()]
        digit_format = one.digit_format if has_dates else None
        spelling = one.notation, one.day_first, digit_format, one.missing_words
        return columns, one.target, spelling, one.has_label_rows

    return outline(schema) == outline(other)
