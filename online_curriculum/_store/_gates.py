"""The stored keys of gates and learners, and their upgrades.

Models, counts and held events carry over whole.
"""

from __future__ import annotations

import array
import math
import pkgutil
from typing import Any

from online_curriculum._store._rules import (
    DEFAULT_WAIT,
    renamed,
    rule_from_1,
    rule_from_2,
    rule_from_3,
)

_State = dict[str, Any]

KEYS = {
    "event": "x y kwargs tag index difficulty weight explanation score prediction suspicion "
    "held_since replaced",
    "gate": "settings ledger rule unscorable release_check",
    "ledger": "seen learned dropped rejected windows arrivals has_drifted held turns ready "
    "interrupted reports",
    "fixed rule": "scale warmup_left windows arrived admitted",
    "scale": "arrived",
    "surprise scale": "errors",
    "release check": "recent credit has_passed tried",
    "async gate": "gate size inbox outbox failure closed drained",
    "learner": "settings gate watch",
    "inputs": "features",
    "trainer": "copy",
    "series trainer": "copy origin steps new_steps last level_shift final_shift may_be_negative",
    "intervals": "errors final_streak",
    "forecasts": "horizon ahead errors_ahead",
    "latest errors": "values held lag peaks first_peak latest_peak",
    "model copy": "model is_unrivalled answers advantage skill last_target",
    "feature check": "example accepted refused",
    "divergence": "largest streak message",
    "level shift": "record latest shift value",
}

_SCALES = {"Rank": "rank", "MinMax": "minmax", "Unscaled": None}
# The attributes that each class had of its own. Any others are a subclass's.
_OF_GATE = "format difficulty tracks_means checks_values unscaled window budget arrivals unscorable"
_OF_LEARNER = "gate adaptive drifts features understudy uses_w uses_paced_weight picks_likeliest"
_OF_ASYNC_GATE = "gate timer room news inbox outbox putting reading failure closed drained"
_LEARNER_SETTINGS = (
    "model pacing difficulty scale window capacity max_hold when_full when_overdue warmup budget "
    "when_invalid restart_annealing valid_target valid_features"
)


def _event_from_1(old: _State) -> _State:
    """Events of every format come through here, since none says which it is."""
    return {"prediction": None, "explanation": None, "replaced": None} | _fields(old)


def _learner_from_1(old: _State) -> _State:
    attributes = {"valid_target": None, "valid_features": None} | _others(old, _OF_LEARNER)
    if type(pacing := old["pacing"]).__name__ == "Adaptive" and pacing.wait == DEFAULT_WAIT:
        attributes["pacing"] = _adaptive(None)
    return {"attributes": attributes, "gate": old["_gate"], "copy": None}


def _learner_from_2(old: _State) -> _State:
    attributes = dict(old["attributes"])
    settings = {name: attributes.pop(name) for name in _LEARNER_SETTINGS.split()}
    settings["confidence_level"] = 0.95
    # Its gate has opened as a `Gate`.
    state = old | {"settings": settings, "attributes": attributes}
    state["gate"] = old["gate"].__getstate__()
    if settings["difficulty"] is None and (residuals := state["gate"]["rule"].get("residuals")):
        # The gate has only their sizes, so the first intervals are the same on both sides.
        errors = (size * (-1) ** n for n, size in enumerate(residuals["errors"]))
        state["errors"] = {"values": array.array("d", errors)}
    if series := old.get("series"):
        state |= series | {"level_shift": series["surprises"], "horizon": series["ahead"].maxlen}
        state["new_steps"] = []
    return state


def _gate_from_1(old: _State) -> _State:
    books, rule = _fields(old["_ledger"]), _fields(old["_rule"])
    settings = {name: books[name] for name in ("capacity", "max_hold", "when_full", "when_overdue")}
    settings |= {"difficulty": old["_difficulty"], "budget": old["_budget"]}
    settings |= {"scale": "rank", "valid_target": None, "valid_features": None}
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


def _gate_from_2(old: _State) -> _State:
    attributes, books = dict(old["attributes"]), old["books"]
    callbacks = {name: attributes.pop(name) for name in ("on_drop", "on_change")}
    ledger = books | {"held": list(books["held"].values()), "turns": list(books["turns"])}
    if "limits" in old["rule"]:
        old = old | {"rule": rule_from_2(old["rule"], old["settings"], books["seen"])}
    return old | callbacks | {"format": 3, "attributes": attributes, "ledger": ledger}


def _gate_from_3(old: _State) -> _State:
    return old | {
        "format": 4,
        "settings": {"check_releases": False} | old["settings"],
        "ledger": old["ledger"] | {"arrivals": old["arrivals"]},
        "rule": rule_from_3(old["rule"]) if "limits" in old["rule"] else old["rule"],
    }


def finish_gate(core: Any, state: _State) -> None:
    """Give a gate that has been restored from an upgraded `state` what only it can work out."""
    rule, explainer = core.rule, core.explainer
    if "inherited" in state["rule"]:  # The suspects of a run that an earlier kind of rule held.
        rule.residuals.measure(rule.limits.memory.ys)
        for event in state["rule"]["inherited"]:
            rule.run.take_suspect(event, event.index, rule.run.is_stuck(event))
    # Format 1 had no explanations. The model may be half loaded, so it is not asked.
    explainer.expect = lambda x: None
    for event in core.ledger.held.values():
        event.explanation = event.explanation or explainer.explain(event)
    explainer.expect = None


def _learner_from_3(old: _State) -> _State:
    gate = _gate_from_3(old["gate"]) if old["gate"]["format"] == 3 else old["gate"]
    checks = {"check_releases": True}
    gate = gate | {"settings": gate["settings"] | checks}
    targets = gate["rule"].get("limits", {}).get("memory", {}).get("ys")
    may_be_negative = "steps" in old and (not targets or min(targets) < 0)
    return old | {
        "settings": old["settings"] | checks,
        "gate": gate,
        "copy": old["copy"] and renamed(old["copy"], lead="advantage"),
        "may_be_negative": may_be_negative and old.get("last") is not None,
    }


def _async_gate_from_1(old: _State) -> _State:
    """Format 2 did not say which it was either. It has the timer's seconds for the timer."""
    return old | {"_timer": getattr(old["_timer"], "_seconds", old["_timer"])}


def _async_gate_from_2(old: _State) -> _State:
    state = _fields(old) | {"attributes": _others(old, _OF_ASYNC_GATE)}
    size = _fields(vars(state["room"]))["value"] + len(state["inbox"])
    return state | {"size": size, "window_seconds": state["timer"]}


def _adaptive(wait: int | None) -> Any:
    return pkgutil.resolve_name("online_curriculum.pacing:Adaptive")(wait)


def _fields(old: _State) -> _State:
    return {name.lstrip("_"): value for name, value in old.items()}


def _others(old: _State, own: str) -> _State:
    known = {f"_{name}" for name in own.split()}
    return {name: value for name, value in old.items() if name not in known}


UPGRADES: dict[str, list[Any]] = {
    "event": [_event_from_1, dict, dict],
    "gate": [_gate_from_1, _gate_from_2, _gate_from_3],
    "async gate": [_async_gate_from_1, _async_gate_from_2, dict],
    "learner": [_learner_from_1, _learner_from_2, _learner_from_3],
}
