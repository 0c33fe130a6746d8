"""The stored keys of the adaptive rule, and its upgrades.

It keeps its limits, and rebuilds its other estimates as it goes on.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

_State = dict[str, Any]

KEYS: dict[str, list[str]] = {
    "adaptive rule": [
        "limits",
        "kinds",
        "run",
        "stuck",
        "labels",
        "one_offs",
        "lag",
        "warm_up",
        "competence",
        "scores",
        "ranked_scores",
        "arrived",
        "held_back",
        "idle_windows",
        "streak",
        "now",
        "fresh",
        "is_on_trial",
        "is_quarantined",
        "is_calm",
        "max_hold",
    ],
    "limits": [
        "has_quantities",
        "has_own_score",
        "target",
        "score",
        "features",
        "recent",
        "targets",
        "last_target",
        "unmeasured",
        "valid_target",
        "valid_features",
    ],
    "kinds": ["suspects", "count", "marks", "known"],
    "run": [
        "waited",
        "relief",
        "events",
        "neighbours",
        "xs",
        "wait",
        "longest_wait",
        "lead",
        "onset",
        "released",
        "bands",
        "last_target",
        "steps",
        "distance",
        "count",
    ],
    "stuck": ["wait", "values", "repeats"],
    "lag": ["wait", "usual", "lasted"],
    "labels": [
        "outvotes_noise",
        "record",
        "familiar",
        "error_rate",
        "clumping",
        "ceiling",
        "share",
        "owed",
        "lead",
        "waited",
        "run",
        "length",
    ],
    "one-offs": ["latest"],
    "warm-up": [
        "length",
        "longest",
        "trusts_targets",
        "events",
        "tried",
        "moves",
        "measure_at",
        "expected",
    ],
}

# Format 1 cannot tell whether this wait was given, so it is taken as the default.
DEFAULT_WAIT = 180


def rule_from_1(rule: _State, books: _State) -> _State:
    opening = rule["opening"]
    estimates = _opening(opening) if opening else _limits(rule["screen"]) | _runs(rule, books)
    estimates |= {name: rule[name] for name in ("competence", "held_back", "idle_windows")}
    return estimates | {"arrived": rule["arrived"] + len(rule["express"]["taken"])}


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


def _finite(bands: Mapping[Any, tuple[float, ...]]) -> _State:
    return {name: band for name, band in bands.items() if all(map(math.isfinite, band))}
