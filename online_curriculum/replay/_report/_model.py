"""What the report says of the model itself: what it goes by, and how far to trust it."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from online_curriculum.models import blend_of
from online_curriculum.replay._report._axes import Axis, Diagonal
from online_curriculum.replay._report._charts import Series, chart
from online_curriculum.replay._scores import ClassScores, Scores

_COLUMNS = 10


def influences(
    learners: Mapping[str | None, Any], latest: Sequence[tuple[str | None, Any]]
) -> list[tuple[str, str]]:
    """The columns that move the default model's predictions most, each with its share."""
    rows = collections.defaultdict(list)
    for key, x in latest:
        rows[key].append(x)
    shares: dict[str, float] = collections.defaultdict(float)
    for key, xs in rows.items():
        if key in learners and (blend := blend_of(learners[key].model)):
            for column, share in blend.influence(xs).items():
                shares[column] += share * len(xs) / len(latest)
    largest = sorted(shares, key=shares.__getitem__, reverse=True)[:_COLUMNS]
    return [(column, f"{shares[column]:.0%}") for column in largest]


def calibration(scores: Sequence[Scores], sides: Sequence[tuple[str, str]]) -> Iterator[str]:
    groups = [one.probabilities.calibration() for one in scores if isinstance(one, ClassScores)]
    if not any(groups):
        return
    shares = [share for points in groups for point in points for share in point]
    axis = Axis.from_zero(shares, 5, may_be_logarithmic=False)
    series = [
        Series(*side, [(axis.share(given), found) for given, found in points], "dots")
        for side, points in zip(sides, groups, strict=True)
    ]
    series.append(Series("perfect", "plain", [axis.low, axis.high]))
    note = (
        "Each dot is a group of rows. Across is the probability that the positive class was given, "
        "and up is how often it came."
    )
    yield chart("Calibration", note, Diagonal(axis), series, height=240, unit="share", axis=axis)
