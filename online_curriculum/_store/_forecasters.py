"""The upgrade of our forecaster, which until format 4 was a change model and its calendar.

That model carries over exactly, and keeps all the say in the next step until the smoothers have
earned theirs. They and the seasonal copies start from its usual values.

The names and the columns here are those of format 4.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

_State = dict[str, Any]
Array: TypeAlias = Any

_DAY, _MONTH = 86_400, 2_629_746
_PERIODS = {"hour": 3600, "day": _DAY, "week": 7 * _DAY, "month": 31 * _DAY, "year": 372 * _DAY}
_MOST_SLOTS = {"hour": 3600, "day": 8640, "week": 2016}
# The old year had a fixed length, and a value moved the usual one by this share of the difference.
_OLD_PERIODS, _OLD_RATE = _PERIODS | {"year": 31_557_600}, 0.4
# The columns of a slot, after those of the four profiles.
_VISITS, _USUAL, _COPY = 4, 6, 7
# The clock keeps so many gaps.
_GAPS = 60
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
    features, names = _features(old, weights, squares)
    arrays: _State = _clock(calendar, old["_changes"] + 1) | {
        "slots": np.zeros((0, 8)),
        "features": features,
        "weight": [weights.get(name, 0.0) for name in _INPUTS],
        "squares": [squares.get(name, 0.0) for name in _INPUTS],
    }
    if calendar["interval"]:
        arrays |= _seasons(calendar, arrays["interval"], recent, old["_scale"])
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
    series = {"arrays": arrays} | names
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


def _features(old: _State, weights: _State, squares: _State) -> tuple[Array, _State]:
    """The features' table, and their names. A text has a row for each of its categories."""
    texts = {n: f"{n}={text}" for n, text in old["_last_x"].items() if isinstance(text, str)}
    last = dict.fromkeys(old["_moves"], 0.0) | dict.fromkeys(texts.values(), 1.0)
    last |= {name: value for name, value in old["_last_x"].items() if name not in texts}
    table = np.zeros((len(last), 15))
    for row, (name, x) in zip(table, last.items(), strict=True):
        key, moves = f"change in {name}", old["_moves"].get(name, (0, 0))
        row[:9] = x, *moves, weights.get(key, 0), squares.get(key, 0), x, x, 0, 25
    columns = {name: row for row, name in enumerate(last)}
    categories = {
        text: [row for name, row in columns.items() if str(name).startswith(f"{text}=")]
        for text in texts
    }
    return table, {"columns": columns, "categories": categories}


def _clock(calendar: _State, count: int) -> _State:
    """After so many values. The old calendar kept times only until they showed the interval."""
    interval, latest = calendar["interval"], calendar["latest"]
    if latest is None:
        return {}
    if not interval:
        times = sorted(calendar["first"])
        gaps = np.resize(np.diff(times), _GAPS)
        return {"origin": times[0], "latest": latest, "gaps": gaps, "gap_count": len(times) - 1}
    if (months := round(interval / _MONTH)) and abs(interval / _MONTH - months) < 0.1:
        interval = months * _MONTH
    origin = calendar["origin"]
    clock = {"origin": origin, "latest": latest, "interval": interval, "gaps": interval}
    return clock | {"gap_count": count - 1}


def _seasons(calendar: _State, interval: float, recent: list[float], change: float) -> _State:
    """The slots, and how good a copy each season is. A month's slots are new."""
    layouts = {name: _layout(calendar, name, interval) for name in _PERIODS}
    counts, phases, usuals = zip(*layouts.values(), strict=True)
    parts, shorter = [], None
    for name, usual in zip(_PERIODS, usuals, strict=True):
        parts.append(slots := np.zeros((len(usual), 8)))
        slots[:, _VISITS], slots[:, _USUAL], slots[:, _COPY] = 2 * ~np.isnan(usual), usual, usual
        if name != "hour" and slots[:, _VISITS].any():
            if shorter is None or name == "week":
                slots[:, :_VISITS] = _effects(usual, shorter)
            shorter = usual
    allocated = list(map(len, parts))
    return _copy_errors(calendar, interval, recent, change) | {
        "main_season": next((season for season in (1, 2, 4) if counts[season]), -1),
        "has_returned": True,
        "slot_count": counts,
        "first_phase": phases,
        "allocated": allocated,
        "offset": np.cumsum(allocated) - allocated,
        "was_usual": [calendar["was_usual"].get(name, math.nan) for name in _PERIODS],
        "slots": np.concatenate(parts),
    }


def _layout(calendar: _State, name: str, interval: float) -> tuple[int, float, Array]:
    """A season's number of slots, the phase at which the first begins, and their usual values."""
    origin, period = calendar["origin"], _PERIODS[name]
    usual, count = np.array(calendar["usual"].get(name, [])), round(period / interval)
    if count <= 1:
        return 0, 0.0, usual[:0]
    if name not in ("month", "year"):
        count = count if name in calendar["usual"] else min(count, _MOST_SLOTS[name])
        return count, origin / period % 1 - 0.5 / count, usual
    days = period // _DAY
    first = int(_day_of_year(np.array(origin))) % days
    if count < days:
        return count, (first + 0.5) / days - 0.5 / count, _stretched(calendar, usual, count)
    return days, first / days - 1e-9, np.roll(_by_date(calendar), -first) if len(usual) else usual


def _stretched(calendar: _State, usual: Array, count: int) -> Array:
    """The old year's usual values in so many slots, as its 52 weeks are now 53."""
    if not len(usual):
        return usual
    points = round(_OLD_PERIODS["year"] / calendar["interval"])
    whole = np.append(usual, [np.nan] * (points - len(usual)))
    return np.interp(np.arange(count) * points / count, np.arange(points), whole, period=points)


def _by_date(calendar: _State) -> Array:
    """The mean of the old year's usual values on each date of the latest year, or NaN."""
    times = _times_back(calendar, round(_OLD_PERIODS["year"] / calendar["interval"]))
    usual = _usual_at(calendar, "year", times)
    days, usual = _day_of_year(times)[~np.isnan(usual)], usual[~np.isnan(usual)]
    with np.errstate(invalid="ignore"):
        return np.bincount(days, usual, 372) / np.bincount(days, minlength=372)


def _day_of_year(times: Array) -> Array:
    """From 0 to 371. Every month counts 31 days, and its last day is its 31st."""
    dates = (times // _DAY).astype(int).astype("M8[D]")
    months = dates.astype("M8[M]")
    days = np.where((dates + 1).astype("M8[M]") > months, 30, (dates - months).astype(int))
    return months.astype(int) % 12 * 31 + days


def _effects(usual: Array, shorter: Array | None) -> Array:
    """By slot and profile. A longer season adds to the shorter one, whose slots it repeats."""
    before = np.nanmean(usual) if shorter is None else np.resize(shorter, len(usual))
    with np.errstate(all="ignore"):
        effects = np.transpose([usual - before] * 2 + [np.log(usual / before)] * 2)
    return np.nan_to_num(effects, posinf=0, neginf=0)


def _copy_errors(calendar: _State, interval: float, recent: list[float], change: float) -> _State:
    """How far each season's usual values were from the latest values.

    The error one step ahead is taken to be the least of their errors in the changes, or else the
    usual `change`.
    """
    times = _times_back(calendar, 8 * len(recent))
    if "week" in calendar["usual"]:  # A time of the week that has never had a value had none now.
        times = times[~np.isnan(_usual_at(calendar, "week", times))]
    times = times[: len(recent)]
    scores, errors, next_errors = dict.fromkeys(_PERIODS, 0), dict.fromkeys(_PERIODS, 0.0), []
    for name in calendar["usual"].keys() - {"hour"}:
        period = _OLD_PERIODS[name]
        # Each value has since moved its usual one, which it has set if it was the first there.
        misses = (recent[: len(times)] - _usual_at(calendar, name, times)) / (1 - _OLD_RATE)
        is_known = (times > times[0] - period + interval / 2) & (np.abs(misses) > 0)
        if name == "year" and calendar["usual"].keys() == {"week", "year"}:
            week = calendar["usual"]["week"]  # It now gives the year its weekdays.
            misses -= _usual_at(calendar, "week", times) - np.nanmean(week)
        misses = misses[is_known]
        if len(misses) > 1:
            span = calendar["latest"] - calendar["origin"] - period
            scores[name], errors[name] = max(0, round(span / interval)), np.abs(misses).mean()
            next_errors.append(np.abs(np.diff(misses)).mean())
    if scores["day"] and scores["week"]:  # The latest day says nothing of the others of the week.
        day, week = (np.array(calendar["usual"][name]) for name in ("day", "week"))
        errors["day"] = max(errors["day"], np.nanmean(np.abs(week - np.resize(day, len(week)))))
    return {
        "copy_scores": list(scores.values()),
        "copy_error": [[error] for error in errors.values()],
        "usual_error": [min([change, *next_errors]), 0, 0, 0],
    }


def _times_back(calendar: _State, count: int) -> Array:
    """So many even times, from the latest one back."""
    return calendar["latest"] - calendar["interval"] * np.arange(count)


def _usual_at(calendar: _State, name: str, times: Array) -> Array:
    """An old season's usual value at each time, or NaN."""
    period, known = _OLD_PERIODS[name], calendar["usual"][name]
    usual = np.full(round(period / calendar["interval"]), np.nan)
    usual[: len(known)] = known
    points = np.round((times - calendar["origin"]) / period * len(usual)).astype(int)
    return usual[points % len(usual)]


UPGRADES: dict[str, list[Any]] = {"forecaster": [dict, dict, _forecaster_from_3]}
