"""From a row's cells to the terms that have weights, and the hash table of those weights."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from online_curriculum._compiling import borrowing, compiled, inner
from online_curriculum._soundness import LARGEST

from ._state import BIN, CATEGORY, ENTRIES, NUMBER, PAIR, USES, Array, Filters, empty_table

# A number counts as at most this many standard deviations from its mean.
_FARTHEST = 6.0
_MOST_PAIRED = 12
_MOST_PAIRS = _MOST_PAIRED * (_MOST_PAIRED - 1) // 2
# Pairs take most of the memory and say little at first, so they wait for this many events each.
_EVENTS_PER_PAIR = 25
# The table is rebuilt when it is FULL, to keep its searches short. It is then _ROOMY.
FULL, _ROOMY = 0.8, 0.6
_MOST_ENTRIES = 200_000
# Of many classes, a new term gets a weight for the true one and those likelier than 1 in so many.
RIVALS = 200
# `first` and `second` are the cells that a term comes from. They differ only for a pair.
_TERM = np.dtype([("key", "i8"), ("kind", "u4"), ("first", "u4"), ("second", "u4"), ("x", "f8")])


class Terms(NamedTuple):
    """Room for a row's terms, which `fill` uses again for each row."""

    z: Array  # The dense terms.
    hashed: Array
    # By cell: its number's moments with this row counted, and the key of its bin or category.
    moments: Array
    own: Array
    cells: Array  # The cells that say something.


@inner
def room_for_terms(d: int, cells: int) -> Terms:
    """For `d` dense terms, and rows of up to so many cells."""
    own, order = np.empty(cells, np.int64), np.empty(cells, np.int64)
    terms = np.empty(3 * cells + _MOST_PAIRS, _TERM)
    return Terms(np.empty(d), terms, np.empty((cells, 4)), own, order)


@borrowing
def fill(room: Terms, columns: Array, events: float, codes: Array, values: Array) -> int:
    """Work out a row's terms, and return the number of the hashed ones."""
    z, terms, moments, own, cells = room
    cells = cells[: _put_in_order(cells, codes, values, len(columns))]
    z[:] = 0.0
    moments[: len(codes), 0] = 0.0
    z[0], d, n = 1.0, len(z), 0
    for i, cell in enumerate(cells):
        j, value = codes[cell], values[cell]
        if j >= len(columns):
            own[i] = hashed(j >> 32, j)
            n = _put(terms, n, own[i], CATEGORY, cell, cell, 1.0)
            continue
        scaled, width = _standardise(value, columns[j], moments[cell])
        if j + 1 < d:
            z[j + 1] = scaled
        else:
            n = _put(terms, n, hashed(j, j), NUMBER, cell, cell, scaled)
        own[i] = _bin(j, value, width)
        n = _put(terms, n, own[i], BIN, cell, cell, 1.0)
        n = _put(terms, n, _bin(j, value, width / 4), BIN, cell, cell, 1.0)
    paired = min(len(cells), _MOST_PAIRED)
    if events >= _EVENTS_PER_PAIR * paired * (paired - 1) / 2:
        for a in range(paired):
            for b in range(a):
                n = _put(terms, n, hashed(own[a], own[b]), PAIR, cells[a], cells[b], 1.0)
    return n


@borrowing
def _put_in_order(cells: Array, codes: Array, values: Array, columns: int) -> int:
    """Count the cells that say something, and sort them, so that their order changes no bit."""
    n = 0
    for cell, code in enumerate(codes):
        if code >= 0 and abs(values[cell]) <= LARGEST and (code < columns or values[cell] != 0):
            at, n = n, n + 1
            while at and codes[cells[at - 1]] > code:
                cells[at], at = cells[at - 1], at - 1
            cells[at] = cell
    return n


@borrowing
def _standardise(value: float, before: Array, after: Array) -> tuple[float, float]:
    """The value in standard deviations, and its bins' width. It counts in its own moments."""
    count, mean, variance, width = before[0] + 1, before[1], before[2], before[3]
    step = value - mean
    if variance > 0:  # In the long run, one wild value adds at most a tenth to the variance.
        limit = math.sqrt(variance * max(_FARTHEST**2, count / 10))
        step = min(max(step, -limit), limit)
    mean += step / count
    variance += (step * step * (1 - 1 / count) - variance) / count
    spread = math.sqrt(variance)
    # A power of two near the spread, which changes seldom, since new bins have to be learned.
    if not 0.4 * spread < width <= 1.25 * spread:
        width = math.ldexp(0.5, math.frexp(spread)[1])
    after[0], after[1], after[2], after[3] = count, mean, variance, width
    scaled = (value - mean) / spread if spread else 0.0
    return min(max(scaled, -_FARTHEST), _FARTHEST), width


@borrowing
def _bin(column: int, value: float, width: float) -> int:
    """Bins of different powers of two never share a middle, so that names them."""
    middle = np.float64((np.floor(value / width) + 0.5) * width)
    return hashed(column, middle.view(np.int64))  # type: ignore[arg-type]


@borrowing
def _put(terms: Array, n: int, key: int, kind: int, first: int, second: int, x: float) -> int:
    term = terms[n]
    term.key, term.kind, term.first, term.second, term.x = key, kind, first, second, x
    return n + 1


@borrowing
def hashed(a: int, b: int) -> int:
    """A key of 32 bits that is never 0. The products wrap round."""
    mixed = a * 0x2545F4914F6CDD1D + b
    return ((mixed ^ (mixed >> 31)) * 0x5851F42D4C957F2D >> 32) & 0xFFFFFFFF | 1


@borrowing
def find(keys: Array, key: int) -> int:
    """The key's row, or the free row where it belongs."""
    row = key * len(keys) >> 32
    while keys[row] != key and keys[row] != 0:
        row = row + 1 if row + 1 < len(keys) else 0
    return row


@compiled
def _place(keys: Array, new: Array, rows: Array) -> None:
    for i, key in enumerate(new):
        rows[i] = find(keys, np.int64(key))  # type: ignore[arg-type]
        keys[rows[i]] = key


def with_room(f: Filters, cells: int) -> Filters:
    """With a table that can take so many more cells. Past its limit, the less used half goes."""
    kept = np.flatnonzero(f.keys)
    if len(kept) > _MOST_ENTRIES:
        # Ties go by a key's low bits, as its high bits would crowd the rest into one corner.
        kept = kept[np.lexsort((f.keys[kept] & 0xFFFF, f.table[kept, USES]))[-_MOST_ENTRIES // 2 :]]
        f.table[:, USES] *= 0.8  # So what was once popular goes in the end.
    new = (3 * cells + _MOST_PAIRS) * min(len(f.w), 1 + RIVALS)
    keys, table = empty_table(int((len(kept) + new) / _ROOMY))
    rows, figures = np.empty_like(kept), f.figures.copy()
    _place(keys, f.keys[kept], rows)
    table[rows], figures[ENTRIES] = f.table[kept], len(kept)
    return f._replace(keys=keys, table=table, figures=figures)
