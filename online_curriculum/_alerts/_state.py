"""The detector's state: a few arrays of a fixed size, about 13 kB in all."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = Any

# The signals: the target, the model's error, and the distance from this time on earlier days.
VALUE, ERROR, SEASON = range(3)
SIGNALS = 3
# Each signal is smoothed over so many rows. A rate of errors needs more than a quantity does.
SPANS_OF_QUANTITIES, SPANS_OF_ERRORS = (1, 3, 10), (10, 30, 60)
# The records are the extremes of so many blocks, of so many rows each.
BLOCKS, BLOCK_ROWS = 128, 48
# The days that a time of day is compared with, and the slots into which each is divided.
DAYS, SLOTS = 7, 96
HIGH, LOW = range(2)
# The `figures`. Values are kept as 32-bit distances from the first, which is the ORIGIN.
# LEAST_WIDTH is the least distance that the two bars are taken to be apart, however flat the past.
ORIGIN, DAY, LEAST_WIDTH, FIRST_TIME, LAST_TIME, ROWS = range(6)
# And what `take` found in the latest row: its excess, and where that was.
EXCESS, SIGNAL, SPAN, SIDE, USUAL = range(6, 11)


class Records(NamedTuple):
    spans: Array
    counts: Array  # By signal: how many rows have had it.
    means: Array  # By signal and span, the latest running means, in a ring.
    extremes: Array  # By signal, span and side, those of each block, in a ring. Lows are negated.
    bars: Array  # By signal, span and side: the record to beat, likewise.
    days: Array  # The value in each slot of today and the earlier days, in a ring.
    figures: Array


def is_of_quantity(r: Records) -> bool:
    """Whether these are the records of a quantity, and not of a classifier's mistakes."""
    return len(r.counts) == SIGNALS


def new_records(classifies: bool) -> Records:
    """A classifier has one signal, which is 1 for a wrong prediction and otherwise 0."""
    spans = np.array(SPANS_OF_ERRORS if classifies else SPANS_OF_QUANTITIES)
    shape, figures = (1 if classifies else SIGNALS, len(spans)), np.full(USUAL + 1, np.nan)
    # A model that has made no mistake must not raise an alert with its first.
    figures[LEAST_WIDTH], figures[ROWS] = 0.6 * classifies, 0
    return Records(
        spans,
        np.zeros(shape[0], np.int64),
        np.zeros((*shape, spans.max() + 1)),
        np.full((*shape, 2, BLOCKS), -np.inf, np.float32),
        np.full((*shape, 2), -np.inf),
        np.full((0 if classifies else DAYS + 1, SLOTS), np.nan, np.float32),
        figures,
    )
