"""The stored keys of the adaptive rule, and its upgrades.

It keeps its limits, and rebuilds its other estimates as it goes on.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

_State = dict[str, Any]

KEYS = {
    "adaptive rule": "limits residuals kinds seasons run race warm_up competence arrived "
    "unmeasured earlier idle_windows is_quarantined disputed",
    # The features' limits are restored last, since they go by the target's.
    "limits": "memory target features",
    "memory": "xs ys changes last_target thinned",
    "target limits": "band stuck_values floor extremes extremes_left leaps",
    "feature limits": "bands strays to_measure code_counts own_codes wild_at wild_since",
    "stuck values": "edges radius counts codes stuck",
    "residuals": "errors usual floor miss undisputed familiar hints_at_faults cusum "
    "miss_weight is_streak",
    "kinds": "suspects count marks known",
    "seasonal peaks": "times",
    "run": "stuck_at evidence latest events neighbours values balance in_a_row "
    "length onset released is_ramp last_target steps distance count",
    "shadow race": "shadow answers total_gain squares age skipping_won disputes rest rest_left",
    "warm-up": "events tried moves measure_at expected",
}

# Until format 2, a feature was wild at this many times its band.
_WILD = 7.5
# Format 3's highest lead of a streak, and how many events it remembers a stray feature for.
_FULL_LEAD, _MEMORY = 8, 400

# Format 1 cannot tell whether this wait was given, so it is taken as the default.
DEFAULT_WAIT = 180


def rule_from_1(rule: _State, books: _State) -> _State:
    opening = rule["opening"]
    estimates = _opening(opening) if opening else _limits(rule["screen"]) | _runs(rule, books)
    estimates |= {name: rule[name] for name in ("competence", "idle_windows")}
    return estimates | {"arrived": rule["arrived"] + len(rule["express"]["taken"])}


def rule_from_2(old: _State, settings: _State, seen: int) -> _State:
    """What came from format 1 lacks many keys. A run's suspects are to be taken again."""
    limits, labels, run = old["limits"], old.get("labels") or {}, old.get("run", {})
    recent, record = limits.get("recent", ()), labels.get("record", ())
    bands = {
        name: band if name in (settings["valid_features"] or ()) else _widened(*band)
        for name, band in limits["features"].items()
    }
    surprise = {"errors": [error for _, error in record] if labels else old.get("scores", ())}
    if streak := labels.get("run"):
        surprise |= {"lead": float(_FULL_LEAD), "is_streak": True}
    suspects = {*old.get("inherited", ()), *run.get("events", ()), *run.get("neighbours", ())}
    wild = [
        pair
        for _, values in (old.get("one_offs") or {}).get("latest", ())
        for pair in values.items()
    ]
    kept = ("warm_up", "competence", "arrived", "idle_windows", "is_quarantined")
    return {name: old[name] for name in kept if name in old} | {
        "limits": limits
        | {
            "features": bands,
            "xs": [x if isinstance(x, dict) else {} for x, _ in recent],
            "ys": [y for _, y in recent] or [y for y, _ in record] or limits.get("targets", ()),
            "strays": dict.fromkeys(wild, _MEMORY),
        },
        "earlier": seen - old.get("arrived", 0),
        "surprise": surprise,
        "kinds": {"known": old.get("kinds", {}).get("known", ())},
        "run": {"lead": run.get("lead", 0), "onset": run.get("onset", 0), "latest": seen - 1},
        "inherited": sorted(suspects.union(streak or ()), key=lambda event: event.index),
    }


def rule_from_3(old: _State) -> _State:
    """The estimates are the same, in smaller parts. Each part takes only its own keys."""
    limits, kinds = old["limits"], old.get("kinds", {})
    race = renamed(old.get("picky", {}), model="shadow", lead="total_gain", has_won="skipping_won")
    return old | {
        "limits": {
            "memory": renamed(limits, targets="changes"),
            "target": renamed(limits, target="band"),
            "features": renamed(limits, features="bands", unmeasured="to_measure"),
        },
        "residuals": renamed(old.get("surprise", {}), lead="cusum"),
        "seasons": kinds,
        "run": renamed(old.get("run", {}), lead="balance"),
        "race": race,
    }


def renamed(old: _State, **new_names: str) -> _State:
    return {new_names.get(name, name): value for name, value in old.items()}


def _widened(low: float, centre: float, high: float) -> tuple[float, float, float]:
    return centre + _WILD * (low - centre), centre, centre + _WILD * (high - centre)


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
    return {"limits": limits, "scores": screen["_scores"]}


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
        labels = {"record": record["_recent"]}
        if quarantine := guard["_quarantine"]:
            labels["run"] = quarantine["events"]
            estimates["is_quarantined"] = True
        estimates["labels"] = labels
        # Without the wild values before it, a held fault would pass for a one-off and be learned.
        wild = rule["screen"]["_tails"]["_wild"]
        estimates["one_offs"] = {"latest": [(index, dict(values)) for index, values in wild]}
    return estimates


def _finite(bands: Mapping[Any, tuple[float, ...]]) -> _State:
    return {name: band for name, band in bands.items() if all(map(math.isfinite, band))}
