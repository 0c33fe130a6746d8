"""The stored keys of a schema, and of a position in a log.

The upgrades take a checkpoint's sections or a replay's state, and change whatever it has of both.
"""

from __future__ import annotations

from typing import Any

_State = dict[str, Any]

KEYS: dict[str, list[str]] = {}


def run_from_1(state: _State) -> _State:
    for position in _positions(state):
        position["parquet_text"] = "repr"
    return state


def run_from_2(state: _State) -> _State:
    for position in _positions(state):
        position.setdefault("parquet_text", "json")
        if position["layout"]:
            position["layout"] = {"under": (), "categories": ()} | position["layout"]
    return state


def _positions(state: _State) -> list[_State]:
    return list(filter(None, [state.get("position"), *(state.get("log_end") or ())]))
