"""The state of the blend: a few arrays, which grow as they are used."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = Any

# Each of the K filters has a process noise, and a prior variance for each kind of term. In
# regression these are in units of the target's noise, so the target's own unit does not matter.
K = 5
DRIFT = np.array([0.0, 1e-5, 1e-4, 3e-3, 0.1])
NUMBER, CATEGORY, BIN, PAIR = range(4)
PRIOR = np.array(
    [
        [0.05, 10.0, 1.0, 1.0, 1.0],  # Each number.
        [0.3, 0.5, 0.2, 0.2, 0.2],  # Each category.
        [0.0, 0.0, 10.0, 2.0, 0.0],  # All the bins of an event together.
        [0.0, 0.0, 10.0, 1.0, 0.0],  # All its pairs together.
    ]
)
REGRESSION, BINARY, MULTICLASS = range(3)
# By task, the intercept's prior variance. Drift takes no variance past it.
WIDEST = np.array([100.0, 4.0, 4.0])
# So many numbers have a full covariance, whose cost is their square. The others are hashed.
_MOST_DENSE = 60

# A row of the table has K weights, the share of its prior variance that each has LOST, and USES.
LOST, USES = K, 2 * K
# The table's ENTRIES, the LOWEST and HIGHEST target, and what `_kalman._learn_offset` keeps.
TASK, EVENTS, ENTRIES, LOWEST, HIGHEST, OFFSET, LAST_MISS, RECENT_MISS, LIFETIME_MISS = range(9)


class Filters(NamedTuple):
    w: Array  # By class and filter: the intercept, then the weights of the first numbers.
    P: Array  # Their covariances, of which only the lower triangle is kept.
    keys: Array  # The hash table of all other terms. A key of 0 is a free row.
    table: Array
    columns: Array  # Each number's count, mean and variance, and the width of its bins.
    regret: Array  # How far each filter's recent loss is above the best one's.
    usual_error: Array  # Each filter's recent mean absolute error.
    figures: Array  # TASK, EVENTS and so on.


def untrained(task: int) -> Filters:
    w, P, columns = np.zeros((0, K, 0)), np.zeros((0, K, 0, 0)), np.zeros((0, 4))
    figures = np.array([task, 0, 0, np.inf, -np.inf, 0, 0, 0, 0])
    filters = Filters(w, P, *empty_table(1), columns, np.zeros(K), np.zeros(K), figures)
    return widened(filters, classes=int(task != MULTICLASS), columns=0)


def empty_table(rows: int) -> tuple[Array, Array]:
    # A view, since River's measure of memory counts an array twice if it owns its data.
    return np.zeros(rows, np.uint32), np.zeros((rows, USES + 1), np.float32)[:]


def widened(f: Filters, classes: int, columns: int) -> Filters:
    """With so many classes and numbers in all, of which the new ones are at their prior."""
    w, P, d = f.w, f.P, 1 + min(columns, _MOST_DENSE)
    if w.shape != (classes, K, d):
        had_classes, _, had = w.shape
        w, P = np.zeros((classes, K, d)), np.zeros((classes, K, d, d))
        P[:, :, range(d), range(d)] = PRIOR[NUMBER, :, None]
        P[:, :, 0, 0] = WIDEST[int(f.figures[TASK])]
        w[:had_classes, :, :had], P[:had_classes, :, :had, :had] = f.w, f.P
    new = np.zeros((columns - len(f.columns), 4))
    return f._replace(w=w, P=P, columns=np.concatenate([f.columns, new]))
