"""What made an event a suspect, in the terms of an explanation."""

from __future__ import annotations

from online_curriculum.gate._adaptive._band import Band
from online_curriculum.gate._adaptive._limits import WILD_FEATURE, Limits
from online_curriculum.gate._records import Event
from online_curriculum.gate._rule import TARGET, Finding


def finding(event: Event, limits: Limits) -> Finding:
    if event.suspicion == "feature" or limits.target_excess(event) <= 1:
        for name, value in limits.wild(event.x).items():
            return name, value, *ends(limits.features[name], WILD_FEATURE)
    if limits.target_excess(event) > 1:
        return TARGET, event.y, *ends(limits.target)
    if limits.score_excess(event) > 1:
        return "score", event.score, None, limits.score[2]
    return TARGET, event.y, None, None


def ends(band: Band, excess: float = 1.0) -> tuple[float | None, float | None]:
    """The values with that excess. A side of no width sets no limit."""
    low, centre, high = band
    low_end, high_end = (
        None if end == centre else end if excess == 1 else centre + excess * (end - centre)
        for end in (low, high)
    )
    return low_end, high_end
