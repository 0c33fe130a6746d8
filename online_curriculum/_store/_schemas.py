"""The stored keys of a schema, and of a position in a log.

The upgrades take a checkpoint's sections or a replay's state, and change whatever it has of both.
A position's keys are those of `_reading.Position`, which is plain data as it stands.
"""

from __future__ import annotations

from typing import Any

_State = dict[str, Any]

KEYS = {
    "schema": "options columns target notation day_first sampled_columns has_label_rows "
    "missing_words raw_categories envelope doubts rows_read digit_format has_local_clock "
    "takes_digit_dates",
    "doubts": "misfits surplus cells number_rows ranges words digests",
    "read options": "target task time truth key id default_label features ignore category number "
    "missing format separator decimal encoding header header_rows sheet skip_rows date_format",
    "column": "name kind categories unit remark is_guessed has_codes was_number is_numbered",
    "target": "task style classes",
}

# What format 2 did not have, or left out when it was not given.
_UNGIVEN: _State = dict.fromkeys(["id", "default_label", "header_rows", "sheet"])
_UNGIVEN |= {"features": (), "missing": ()}


def run_from_1(state: _State) -> _State:
    for position in _positions(state):
        position["parquet_text"] = "repr"
    return state


def run_from_2(state: _State) -> _State:
    for position in _positions(state):
        position.setdefault("parquet_text", "json")
        if position["layout"]:
            position["layout"] = {"under": (), "categories": ()} | position["layout"]
    for key in filter(state.get, ("schema", "first_schema")):
        state[key] = _schema_from_2(state[key])
    return state


def run_from_3(state: _State) -> _State:
    for position in _positions(state):
        position["by_time"] = False
        if "parquet_text" in position:  # One position may be stored in two places.
            position["checksum_kind"] = position.pop("parquet_text")
    for key in filter(state.get, ("schema", "first_schema")):
        # Its model's clock is in UTC, and took a time such as 201601 for a number of seconds.
        state[key] = {"has_local_clock": False, "takes_digit_dates": False} | state[key]
        for column in state[key]["columns"]:  # What its model was trained on stands.
            column["is_guessed"] = column["kind"] == "empty"
    return state


def _schema_from_2(old: _State) -> _State:
    return {key: old[key] for key in ("notation", "day_first", "sampled_columns")} | {
        "options": _UNGIVEN | old["options"],
        "columns": [{"remark": ""} | column for column in old["columns"]],
        "target": old["labels"],
        "has_label_rows": old.get("has_halves", False),
        "missing_words": old.get("gaps", []),
        "raw_categories": False,
    }


def _positions(state: _State) -> list[_State]:
    return list(filter(None, [state.get("position"), *(state.get("log_end") or ())]))
