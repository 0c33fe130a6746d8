"""The stored keys of a replay's scores and of its report's history, and their upgrades."""

from __future__ import annotations

from typing import Any

KEYS = {
    "scoreboard": "scores truth_scores earlier_passes baseline passed history comparison has_dates "
    "unarrived unsettled keys",
    "key traces": "traces open",
    "trace": "points stride rows alerts marks waiting",
    "errors": "count total squares histogram batch ranged covered",
    "class scores": "pairs probabilities",
    "probability scores": "count total outcomes batch",
    "baseline": "horizon pasts last typical",
    "passed rows": "errors baseline drops dropped_targets",
    "comparison": "groups hours days_with_drops last_day latest_drops is_partial",
    "history": "open stretches stretch_rows worst drops spells latest windows window_stride",
    "stretch": "errors row competence rejected rate changes times sample traced stride fates dots",
    "spells": "kept latest count",
    "spell": "key first last last_index is_warm_up explanation events fates",
}


def scoreboard_from_2(old: dict[str, Any]) -> dict[str, Any]:
    """What a replay did not measure from its first row on, it goes on without."""
    if baseline := old.get("baseline"):
        baseline["last"], baseline["typical"] = baseline["scores"]
    return {"baseline": None, "passed": None, "comparison": None} | old


def history_from_1(history: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept no targets and no spells."""

    def stretch(old: dict[str, Any]) -> dict[str, Any]:
        same = {name: old[name] for name in ("row", "competence", "rejected", "rate", "changes")}
        return same | {"errors": [[tally["count"], tally["total"]] for tally in old["tallies"]]}

    return history | {
        "open": stretch(history["open"]),
        "stretches": list(map(stretch, history["stretches"])),
        "spells": {"kept": {}, "latest": {}, "count": 0},
    }
