"""The upgrade of our forecaster, which until format 4 was a change model and its calendar.

That model carries over exactly, and keeps all the say until the smoothers have earned theirs. They
start from its usual values. The names and the columns here are those of format 4.
"""

from __future__ import annotations

import datetime
import math
from typing import Any

import numpy as np

_State = dict[str, Any]

_DAY, _MONTH = 86_400, 2_629_746
_PERIODS = {"hour": 3600, "day": _DAY, "week": 7 * _DAY, "month": 31 * _DAY, "year": 372 * _DAY}
_INPUTS = (
    *(f"change {lag} back" for lag in (1, 2, 3)),
    "latest median",
    *(f"level by {name}" for name in (15, 60, *_PERIODS)),
    *(f"change by {name}" for name in _PERIODS),
)
# The smoothers start as if they had taken so many steps, and had made a usual error at each.
_STEPS = 30


def _forecaster_from_3(old: _State) -> _State:
    recent, calendar, regressor = list(old["_recent"])[::-1], old["_calendar"], old["regressor"]
    weights, squares = {}, {}
    if _is_the_default(regressor):
        weights, squares, regressor = regressor.weights, vars(regressor.optimizer)["_squares"], None
    categories = {n: f"{n}={text}" for n, text in old["_last_x"].items() if isinstance(text, str)}
    last = dict.fromkeys(old["_moves"], 0.0) | dict.fromkeys(categories.values(), 1.0)
    last |= {name: value for name, value in old["_last_x"].items() if name not in categories}
    features = [
        [x, *old["_moves"].get(name, (0, 0)), weights.get(key, 0), squares.get(key, 0), x, x, 0, 25]
        for name, x in last.items()
        for key in [f"change in {name}"]
    ]
    arrays = _seasons(calendar) | {
        "features": np.reshape(np.array(features, float), (-1, 9)),
        "weight": [weights.get(name, 0.0) for name in _INPUTS],
        "squares": [squares.get(name, 0.0) for name in _INPUTS],
    }
    if recent:
        known = [*recent, *(y for usual in calendar["usual"].values() for y in usual if y == y)]
        level = float(np.median(recent))
        arrays |= {
            "count": old["_changes"] + 1,
            "recent": np.resize(recent, 60),
            "lowest": min(known),
            "highest": max(known),
            "usual_change": old["_scale"],
            "own_error": old["_scale"],
            "level": level,
            "base": [level, level, *[math.log(level) if level > 0 else 0] * 2],
            "steps_taken": _STEPS,
            "loss_of_smoothers": _STEPS,
        }
    columns = {name: row for row, name in enumerate(last)}
    series = {"arrays": arrays, "columns": columns, "categories": categories}
    own = "_recent", "_calendar", "_changes", "_scale", "_last_x", "_moves"
    attributes = {name: value for name, value in old.items() if name not in own}
    return attributes | {"format": 4, "regressor": regressor, "_series": series}


def _is_the_default(regressor: Any) -> bool:
    """Whether it is the linear model whose steps the forecaster now takes itself."""
    if type(regressor).__name__ != "LinearRegression" or regressor.intercept:
        return False
    teacher = regressor.optimizer
    settings = teacher.learning_rate, getattr(teacher, "epsilon", None), regressor.l1, regressor.l2
    kinds = type(teacher).__name__, type(regressor.loss).__name__
    return kinds == ("AdaGrad", "Absolute") and settings == (0.1, 1.0, 0, 0)


def _seasons(calendar: _State) -> _State:
    """The clock, and the slots. A month's are new, and a year's now go by the date."""
    interval, latest = calendar["interval"], calendar["latest"]
    origin = calendar["origin"] if interval else latest
    arrays: _State = {"origin": origin, "latest": latest} if latest is not None else {}
    if not interval:
        return arrays | {"slots": np.zeros((0, 7))}
    if (months := round(interval / _MONTH)) and abs(interval / _MONTH - months) < 0.1:
        interval = months * _MONTH
    parts, counts, phases, shorter = [], [], [], None
    for name, period in _PERIODS.items():
        usual, count = np.array(calendar["usual"].get(name, [])), round(period / interval)
        phase = origin / period % 1 - 0.5 / max(count, 1)
        if name in ("month", "year"):
            start = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=origin)
            day = start.day - 1 + 31 * (start.month - 1) * (name == "year")
            count = min(count, period // _DAY)
            phase = (day + 0.5) * _DAY / period - 0.5 / max(count, 1)
            points = np.arange(count) * round(31_557_600 / interval) // max(count, 1)
            usual = usual[points[points < len(usual)]] if interval >= _DAY else usual[:0]
        elif name not in calendar["usual"]:
            count = min(count, {"hour": 3600, "day": 8640, "week": 2016}[name])
        parts.append(slots := np.zeros((len(usual), 7)))
        counts.append(count if count > 1 else 0)
        phases.append(phase)
        slots[:, 4], slots[:, 6] = 2 * ~np.isnan(usual), usual
        if name != "hour" and slots[:, 4].any():
            # A longer season adds to the shorter one, whose slots it repeats.
            before = np.nanmean(usual) if shorter is None else np.resize(shorter, len(usual))
            with np.errstate(all="ignore"):
                effects = np.transpose([usual - before] * 2 + [np.log(usual / before)] * 2)
            slots[:, :4] = np.nan_to_num(effects, posinf=0, neginf=0) * (
                shorter is None or name == "week"
            )
            shorter = usual
    allocated = list(map(len, parts))
    return arrays | {
        "interval": interval,
        "gaps": interval,
        "gap_count": 60,
        "main_season": next((season for season in (1, 2, 4) if counts[season]), -1),
        "slot_count": counts,
        "first_phase": phases,
        "allocated": allocated,
        "offset": np.cumsum(allocated) - allocated,
        "was_usual": [calendar["was_usual"].get(name, math.nan) for name in _PERIODS],
        "slots": np.concatenate(parts),
    }


UPGRADES: dict[str, list[Any]] = {"forecaster": [dict, dict, _forecaster_from_3]}
