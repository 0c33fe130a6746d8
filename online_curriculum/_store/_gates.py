"""The stored keys of gates and learners, and their upgrades.

Models, counts and held events carry over whole.
"""

from __future__ import annotations

import math
import pkgutil
from typing import Any

from online_curriculum._store._rules import DEFAULT_WAIT, rule_from_1

_State = dict[str, Any]

KEYS: dict[str, list[str]] = {
    "books": [
        "seen",
        "learned",
        "dropped",
        "rejected",
        "windows",
        "drifts",
        "held",
        "turns",
        "ready",
        "reports",
    ],
    "fixed rule": ["pacing", "scale", "warmup_left", "windows"],
    "scale": ["arrived", "sorted"],
    "no scale": [],
    "model copy": ["model", "is_unrivalled", "answers", "lead", "skill", "last_target"],
    "feature check": ["example", "accepted", "refused"],
    "divergence": ["largest", "streak", "message"],
    "surprises": ["record", "latest", "shift", "value"],
}

_SCALES = {"Rank": "rank", "MinMax": "minmax", "Unscaled": None}
# The attributes that a gate and a learner had of their own. Any others are a subclass's.
_OF_GATE = "format difficulty tracks_means checks_values unscaled window budget arrivals unscorable"
_OF_LEARNER = "gate adaptive drifts features understudy uses_w uses_paced_weight picks_likeliest"


def _learner_from_1(old: _State) -> _State:
    attributes = {"valid_target": None, "valid_features": None} | _others(old, _OF_LEARNER)
    if type(pacing := old["pacing"]).__name__ == "Adaptive" and pacing.wait == DEFAULT_WAIT:
        attributes["pacing"] = _adaptive(None)
    state = {"attributes": attributes, "gate": old["_gate"], "drifts": old["_drifts"]}
    return state | {"features": {}, "copy": None, "watch": {}}


def _gate_from_1(old: _State) -> _State:
    books, rule = _fields(old["_ledger"]), _fields(old["_rule"])
    settings = {name: books[name] for name in ("capacity", "max_hold", "when_full", "when_overdue")}
    settings |= {"difficulty": old["_difficulty"], "budget": old["_budget"]}
    settings["window"] = None if old["_window"] == math.inf else old["_window"]
    state = {
        "attributes": _others(old, f"{_OF_GATE} ledger rule"),
        "books": books,
        "arrivals": old["_arrivals"],
        "unscorable": old["_unscorable"],
    }
    if "pacing" in rule:
        scale, warmup = rule["scale"], rule["warmup_left"]
        settings |= {"pacing": rule["pacing"], "scale": _SCALES[type(scale).__name__]}
        estimates = {"scale": _fields(scale), "windows": books["windows"]}
        return state | {"settings": settings | {"warmup": warmup}, "rule": estimates}

    wait, opening = rule["run"]["_wait"], rule["opening"]
    settings["pacing"] = _adaptive(None if wait == DEFAULT_WAIT else wait)
    settings["warmup"] = min(opening["_length"], books["capacity"]) if opening else 0
    # Events that took the short cut were counted only later.
    state["arrivals"] += len(rule["express"]["taken"])
    return state | {"settings": settings, "rule": rule_from_1(rule, books)}


def _adaptive(wait: int | None) -> Any:
    return pkgutil.resolve_name("online_curriculum.pacing:Adaptive")(wait)


def _fields(old: Any) -> _State:
    """A class that is still in its old place opens as itself, with its old attributes."""
    attributes = old if isinstance(old, dict) else vars(old)
    return {name.lstrip("_"): value for name, value in attributes.items()}


def _others(old: _State, own: str) -> _State:
    known = {f"_{name}" for name in own.split()}
    return {name: value for name, value in old.items() if name not in known}


UPGRADES = {"gate": [_gate_from_1, dict], "learner": [_learner_from_1, dict]}
