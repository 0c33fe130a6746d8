"""The state of the forecaster: one record of fixed size, and two tables that grow with use."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = Any
Record: TypeAlias = Any

DAY_SECONDS, MONTH_SECONDS = 86_400.0, 2_629_746.0
SEASONS = ("hour", "day", "week", "month", "year")
HOUR, DAY, WEEK, MONTH, YEAR = range(len(SEASONS))
# The length of each season in seconds. Every month counts 31 days, so that a date keeps its place.
PERIODS = np.array([1 / 24, 1, 7, 31, 12 * 31]) * DAY_SECONDS
# A season has a slot for each of its samples, up to so many. Beyond that, samples share a slot.
MOST_SLOTS = np.array([3600, 8640, 2016, 31, 372])

# A profile says what each slot of each season adds to the series, or multiplies it by. Of each
# kind there is a steady one and a quick one. A visit moves a slot by at least its profile's gain.
PROFILE_GAINS = np.array([0.05, 0.6, 0.05, 0.6])
MULTIPLIES = np.array([False, False, True, True])
PROFILES = len(PROFILE_GAINS)

# Smoothers run on the series as each profile adjusts it, and on the series as it is.
VIEWS = PROFILES + 1
# A level has a gain, and the most usual errors that one value counts as. A low limit
# keeps it near the median of a spiky series.
_LEVELS = ((0.03, 1.0), (0.3, 3.0), (1.0, 1e9))
# A trend has a gain, the share of it that is used, and a damping. They are: no trend, part and all
# of the long-run drift, and the latest trend, which fades.
_TRENDS = ((0.002, 0.0, 1.0), (0.002, 0.6, 1.0), (0.002, 1.0, 1.0), (0.1, 1.0, 0.95))
# The last smoother's trend is a steady percentage of its level, and so compounds.
_COMPOUNDING = (0.8, 1e9, 0.1, 1.0, 1.0)
LEVEL_GAINS, ERROR_LIMITS, TREND_GAINS, TREND_SHARES, DAMPINGS = np.array(
    [(*level, *trend) for level in _LEVELS for trend in _TRENDS] + [_COMPOUNDING]
).T.copy()
SMOOTHERS = len(LEVEL_GAINS)

# Each smoother is scored at these numbers of steps ahead. So many of its forecasts are under way.
HORIZONS = np.array([1, 3, 21, 147])
UNDER_WAY = 3

# The change model reads the latest changes, and the medians of so many latest values.
LAGS, SPANS = 3, (5, 15, 60)
RECENT = max(SPANS)
INPUTS = (
    *(f"change {lag + 1} back" for lag in range(LAGS)),
    "latest median",
    *(f"level by {name}" for name in (*SPANS[1:], *SEASONS)),
    *(f"change by {name}" for name in SEASONS),
)

# A seasonal copy stays as it is, or grows with each cycle by an amount or by a ratio.
GROWTHS = 3
NO_GROWTH, BY_AMOUNT, BY_RATIO = range(GROWTHS)

_BY_SEASON, _BY_PROFILE = (len(SEASONS),), (len(SEASONS), PROFILES)
_BY_SMOOTHER, _BY_GROWTH = (VIEWS, SMOOTHERS), (len(SEASONS), GROWTHS)
SERIES = np.dtype(
    [
        # How many values it has learned, their range, and the latest of them, newest first.
        ("count", "i8"),
        ("lowest", "f8"),
        ("highest", "f8"),
        ("recent", "f8", (RECENT,)),
        # The clock: the first and the latest time, the latest gaps between times, and their median.
        ("origin", "f8"),
        ("latest", "f8"),
        ("gaps", "f8", (RECENT,)),
        ("gap_count", "i8"),
        ("interval", "f8"),
        # A time that was too far ahead to be believed, until the next one says if it was right.
        ("doubted_time", "f8"),
        # The calendar. Each season has a number of slots, or 0 if it does not fit, and the phase
        # at which the first begins. Those in use so far are rows of the table, from an offset on.
        ("main_season", "i8"),
        ("slot_count", "i8", _BY_SEASON),
        ("first_phase", "f8", _BY_SEASON),
        ("offset", "i8", _BY_SEASON),
        ("allocated", "i8", _BY_SEASON),
        # The profiles. Each has a slow level and trend, from which it measures the seasons, its
        # usual error, and its main season's effect at the latest time.
        ("base", "f8", (PROFILES,)),
        ("base_trend", "f8", (PROFILES,)),
        ("base_error", "f8", (PROFILES,)),
        ("carried", "f8", (PROFILES,)),
        # Whether the main season has come back to a slot that it had left.
        ("has_returned", "?"),
        # The sums of the regression that says how far a season's slots can be trusted.
        ("trust_product", "f8", _BY_PROFILE),
        ("trust_square", "f8", _BY_PROFILE),
        # The visit to a slot that is going on: the slot, its samples, and their total.
        ("visit_slot", "i8", _BY_SEASON),
        ("visit_samples", "i8", _BY_SEASON),
        ("visit_total", "f8", _BY_PROFILE),
        # The smoothers, each one's usual error, and how far it has been off of late.
        ("steps_taken", "i8"),
        ("level", "f8", _BY_SMOOTHER),
        ("trend", "f8", _BY_SMOOTHER),
        ("own_error", "f8", _BY_SMOOTHER),
        ("lag", "f8", _BY_SMOOTHER),
        # By horizon: their faded losses, the faded number of those, and the usual error.
        ("loss", "f8", (len(HORIZONS), *_BY_SMOOTHER)),
        ("scored", "f8", (len(HORIZONS),)),
        ("usual_error", "f8", (len(HORIZONS),)),
        # For each horizon but the first: the forecasts under way, and the intervals left to each.
        ("pending", "f8", (len(HORIZONS) - 1, UNDER_WAY, *_BY_SMOOTHER)),
        ("due", "f8", (len(HORIZONS) - 1, UNDER_WAY)),
        # The change model: the usual size of a change, each season's usual value as it was at the
        # latest time, and each input's weight with the sum of its squared gradients.
        ("usual_change", "f8"),
        ("was_usual", "f8", _BY_SEASON),
        ("weight", "f8", (len(INPUTS),)),
        ("squares", "f8", (len(INPUTS),)),
        # The faded losses of the smoothers' blend and of the change model, one step ahead.
        ("loss_of_smoothers", "f8"),
        ("loss_of_changes", "f8"),
        # The copies: how many values each was scored on, and its mean error, overall and of late.
        ("copy_scores", "i8", _BY_SEASON),
        ("copy_error", "f8", _BY_GROWTH),
        ("recent_copy_error", "f8", _BY_GROWTH),
        # Their visit to a slot that is going on, and the mean and mean size of the visits' errors.
        ("copy_slot", "i8", _BY_SEASON),
        ("copy_samples", "i8", _BY_SEASON),
        ("copy_total", "f8", _BY_SEASON),
        ("copy_bias", "f8", _BY_SEASON),
        ("copy_noise", "f8", _BY_SEASON),
        # Their growth in the last whole cycle. Of the present one: its first time, the number of
        # values, the total that was copied, and by how much the values exceeded that.
        ("growth", "f8", _BY_GROWTH),
        ("cycle_start", "f8", _BY_SEASON),
        ("cycle_samples", "i8", _BY_SEASON),
        ("cycle_copied", "f8", _BY_SEASON),
        ("cycle_excess", "f8", _BY_SEASON),
        # Whether the week's copy gives a month's or a year's its detail, and that detail's mean.
        ("has_weekly_detail", "?"),
        ("detail_mean", "f8"),
    ]
)

# A slot's row has each profile's effect, then the number of its visits, the latest visit's
# surprise, the series' usual value there, for the change model, and the copy's value.
VISITS, SURPRISE, USUAL, COPY = range(PROFILES, PROFILES + 4)
# A feature's row has its latest value, the number and the mean size of its changes, and its weight
# and squared gradients in the change model. For the smoothers it has a slow and a quick mean, and
# its effect on the series with that effect's variance.
LAST, MOVES, USUAL_MOVE, WEIGHT, SQUARES, CENTRE, SMOOTHED, EFFECT, VARIANCE = range(9)
# Then come the share of the recent steps at which it was blank, the number of the latest such, and
# whether that counted as 0. Last is how often it has gone blank, with the sum of the series' moves
# at those steps and the sum of their squares.
BLANK_SHARE, BLANK_STEP, BLANK_IS_ZERO, ENDS, END_TOTAL, END_SQUARES = range(9, 15)
# Before anything is known, a usual move of a feature may well move the series by five usual errors.
PRIOR_VARIANCE = 25.0


class State(NamedTuple):
    series: Array  # Of one record.
    slots: Array
    features: Array


def untrained() -> State:
    series = np.zeros(1, SERIES)
    series["origin"] = series["latest"] = series["doubted_time"] = series["was_usual"] = np.nan
    series["lowest"], series["highest"] = np.inf, -np.inf
    series["main_season"] = -1
    return State(series, empty_slots(0), np.zeros((0, END_SQUARES + 1)))


def empty_slots(count: int) -> Array:
    slots = np.zeros((count, COPY + 1))
    slots[:, [USUAL, COPY]] = np.nan
    return slots


def new_feature(value: float, steps: int, *, was_blank: bool) -> Array:
    """The row of a feature that first comes after so many steps."""
    row = np.zeros(END_SQUARES + 1)
    row[[BLANK_SHARE, BLANK_STEP]] = was_blank, steps
    row[[LAST, CENTRE, SMOOTHED, VARIANCE]] = value, value, value, PRIOR_VARIANCE
    return row
