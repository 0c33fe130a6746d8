"""`--warm-start`: a trained model must go on getting its features as it has known them."""

from __future__ import annotations

from typing import Any

from online_curriculum._reading import Schema, fold
from online_curriculum._reading._columns import FEATURE_KINDS, IGNORED, UNWANTED
from online_curriculum._reading._inference import _ROLE
from online_curriculum._reading._names import parts


def inherited(trained: dict[str, Any], inferred: Schema) -> Schema:
    """The new log's roles and notation, with the old one's classes and kinds of columns."""
    state, roles, old_roles = inferred.to_state(), _roles(inferred), _roles(Schema(trained))
    columns = {fold(column["name"]): column for column in trained["columns"]}
    for name in old_roles & columns.keys():
        columns[name] = columns[name] | {"kind": IGNORED}
    for column in state["columns"]:
        known = columns.get(name := fold(column["name"]))
        if known is None or name in roles or column["kind"] in UNWANTED:
            columns[name] = column
        elif known["kind"] in FEATURE_KINDS:
            columns[name] = known | {"unit": column["unit"] or known["unit"]}
    # In the new log's order, which is that of its dead letters.
    ordered = {fold(c["name"]): None for c in state["columns"]} | columns
    inherits = {"columns": list(ordered.values()), "sampled_columns": len(columns)}
    return Schema.from_state(state | inherits | {"labels": trained["labels"]})


def with_roles(state: dict[str, Any], **roles: str | None) -> Schema:
    """A stored schema with other columns for these roles. One that loses its role is left out."""
    columns = {fold(column["name"]): column for column in state["columns"]}
    for role, name in roles.items():
        if name is not None:
            given = parts(name, list(columns)) if role == "time" else [name]
            spelled = [columns.get(fold(part), {"name": part})["name"] for part in given]
            columns |= {fold(part): {"name": part, "kind": _ROLE} for part in spelled}
            roles[role] = ",".join(spelled)
    changes = {"options": state["options"] | roles, "columns": list(columns.values())}
    return Schema.from_state(state | changes)


def _roles(schema: Schema) -> set[str]:
    return {fold(name) for _, name in schema.options.role_columns(schema.columns)}
