"""Opens what format 1 stored, which was a pickle of the private objects of its day.

Each of those is read as a dictionary of its attributes, and turned into the state of format 2.
Models, counts and held events carry over whole. The adaptive rule keeps its limits, and rebuilds
its other estimates as it goes on.
"""

from __future__ import annotations

import io
import math
import operator
import pickle
import sys
import types
from collections.abc import Mapping
from typing import Any

from online_curriculum import models
from online_curriculum.pacing import Adaptive

_State = dict[str, Any]

# Format 1 cannot tell whether this wait was given, so it is taken as the default.
_DEFAULT_WAIT = 180
_EITHER_WAIT = "wait=180|None"
_SCALES = {"Rank": "rank", "MinMax": "minmax", "Unscaled": None}
# The attributes that a gate and a learner had of their own. Any others are a subclass's.
_OF_GATE = "format difficulty tracks_means checks_values unscaled window budget arrivals unscorable"
_OF_LEARNER = "gate adaptive drifts features understudy uses_w uses_paced_weight picks_likeliest"


class _Object(dict[Any, Any]):
    def __setstate__(self, attributes: _State) -> None:
        self.update(attributes)


class _Tuple:
    def __new__(cls, *fields: Any) -> Any:
        return fields


def _objects(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), _Object)


# A learner may be opened with `pickle` itself, which has to find these modules.
_RETIRED: dict[str, dict[str, Any]] = {
    "gate._adaptive.alarm": _objects("Alarm Quarantine"),
    "gate._adaptive.band": {"Band": _Tuple},
    "gate._adaptive.ceiling": _objects("Ceiling"),
    "gate._adaptive.express": _objects("Express"),
    "gate._adaptive.features": _objects("Bands FeatureWatch"),
    "gate._adaptive.fence": _objects("Fence Series"),
    "gate._adaptive.labels": _objects("LabelGuard"),
    "gate._adaptive.lag": _objects("Lag"),
    "gate._adaptive.markers": _objects("Markers _Lead"),
    "gate._adaptive.opening": _objects("Opening"),
    "gate._adaptive.pockets": _objects("Pockets WildClasses") | {"_Suspect": _Tuple},
    "gate._adaptive.record": _objects("Record"),
    "gate._adaptive.rule": _objects("AdaptiveRule"),
    "gate._adaptive.run": _objects("Run"),
    "gate._adaptive.screen": _objects("Screen"),
    "gate._adaptive.tails": _objects("Tails"),
    "learners._understudy": _objects("Understudy"),
    "learners._validity": _objects("FeatureCheck"),
    "_recipe._parts": {
        "Pair": models.Pair,
        "Scaler": models.Scaler,
        "SteadyRegression": models.SteadyRegression,
        "no_difficulty": operator.is_,
    },
}
# These were only ever in checkpoints.
_OF_CHECKPOINTS: dict[str, dict[str, Any]] = {
    "_reading._schema": _objects("Schema"),
    "replay._history": _objects("History Stretch Tally") | {"Dropped": _Tuple},
    "replay._lane": _objects("Lane"),
    "replay._scores": _objects("Confusion Errors"),
    "replay._state": {"Waiting": _Tuple},
}


def _stand_in_for_retired_modules() -> None:
    for name, contents in _RETIRED.items():
        module = types.ModuleType(f"online_curriculum.{name}")
        vars(module).update(contents)
        sys.modules[module.__name__] = module


_stand_in_for_retired_modules()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        retired = _OF_CHECKPOINTS.get(module.removeprefix("online_curriculum."), {})
        return retired.get(name) or super().find_class(module, name)


def checkpoint_sections(body: bytes) -> _State:
    sections: _State = _Unpickler(io.BytesIO(body)).load()
    for name in ("replay", "consume", "spark"):
        sections.get(name, {}).pop("format", None)
    settings = sections.get("consume", sections).get("settings", {})
    for flag in settings.keys() & {"--model", "--pacing"}:
        if isinstance(text := settings[flag], str):
            settings[flag] = text.replace(f"( wait={_DEFAULT_WAIT} )", f"( {_EITHER_WAIT} )")
    return sections


def is_same_setting(saved: Any, given: Any) -> bool:
    if isinstance(saved, str):
        # Format 1 has an object only as River prints it, with its numbers rounded.
        if isinstance(given, tuple):
            given = given[0].replace(" valid_target=None valid_features=None", "")
        return given in [saved.replace(_EITHER_WAIT, f"wait={n}") for n in (_DEFAULT_WAIT, None)]
    return bool(given == saved)


def learner_state(old: _State) -> _State:
    attributes = {"valid_target": None, "valid_features": None} | _others(old, _OF_LEARNER)
    if isinstance(pacing := old["pacing"], Adaptive) and pacing.wait == _DEFAULT_WAIT:
        attributes["pacing"] = Adaptive()
    state = {"attributes": attributes, "gate": old["_gate"], "drifts": old["_drifts"]}
    return state | {"features": {}, "copy": None, "watch": {}}


def gate_state(old: _State) -> _State:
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
    settings["pacing"] = Adaptive(None if wait == _DEFAULT_WAIT else wait)
    settings["warmup"] = min(opening["_length"], books["capacity"]) if opening else 0
    # Events that took the short cut were counted only later.
    uncounted = len(rule["express"]["taken"])
    estimates = _opening(opening) if opening else _limits(rule["screen"]) | _runs(rule, books)
    estimates |= {name: rule[name] for name in ("competence", "held_back", "idle_windows")}
    estimates["arrived"] = rule["arrived"] + uncounted
    state["arrivals"] += uncounted
    return state | {"settings": settings, "rule": estimates}


def _opening(opening: _State) -> _State:
    events = {"events": opening["events"], "tried": opening["plausible"]}
    return {
        "warm_up": events | {"moves": opening["_changes"]},
        "limits": {"features": _finite(opening["bands"])},
    }


def _limits(screen: _State) -> _State:
    limits: _State = {"features": _finite(screen["features"]["bands"])}
    if fence := screen["fence"]:
        series = {"target": fence["targets"], "score": fence["_scores"]}
        limits |= _finite({name: one["band"] for name, one in series.items() if one})
        limits |= {"targets": fence["targets"]["_values"], "last_target": fence["_last_target"]}
    return {"limits": limits, "scores": screen["_scores"], "ranked_scores": screen["sorted_scores"]}


def _runs(rule: _State, books: _State) -> _State:
    run, guard = rule["run"], rule["labels"]
    for event in books["held"].values():
        event.suspicion = "label" if event.suspicion == "burst" else event.suspicion
    suspects = [
        event
        for event in books["held"].values()
        if run["active"] and event.index >= run["onset"] and event.suspicion != "label"
    ]
    estimates = {"is_quarantined": run["active"], "inherited": suspects}
    if guard:
        record = guard["_record"]
        labels = {name: record[name] for name in ("error_rate", "clumping")}
        labels |= {"record": record["_recent"], "familiar": dict.fromkeys(record["familiar"])}
        if quarantine := guard["_quarantine"]:
            labels |= {"run": quarantine["events"], "length": quarantine["length"]}
            labels |= {"waited": guard["_waited"], "lead": math.inf}
            estimates["is_quarantined"] = True
        estimates["labels"] = labels
        # Without the wild values before it, a held fault would pass for a one-off and be learned.
        wild = rule["screen"]["_tails"]["_wild"]
        estimates["one_offs"] = {"latest": [(index, dict(values)) for index, values in wild]}
    return estimates


def _fields(old: Any) -> _State:
    """A class that is still in its old place opens as itself, with its old attributes."""
    attributes = old if isinstance(old, dict) else vars(old)
    return {name.lstrip("_"): value for name, value in attributes.items()}


def _others(old: _State, own: str) -> _State:
    known = {f"_{name}" for name in own.split()}
    return {name: value for name, value in old.items() if name not in known}


def _finite(bands: Mapping[Any, tuple[float, ...]]) -> _State:
    return {name: band for name, band in bands.items() if all(map(math.isfinite, band))}
