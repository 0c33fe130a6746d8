"""The recursion, compiled. Python and any compiled loop call the same `predict` and `update`.

Each filter gives a row's terms `z` a mean `m = w . z` and a variance `s = z' P z`. It learns by
`w += P z g` and `P -= P z h z' P`. For a quantity with noise `r`, `h = 1 / (s + r)` and
`g = h (y - m)`: see Durbin and Koopman, Time Series Analysis by State Space Methods, chapter 4. The
hashed terms follow the same equations, with a diagonal `P`.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from online_curriculum import _compiling
from online_curriculum._compiling import borrowing, inner

from . import _state as state
from . import _terms
from ._state import DRIFT, EVENTS, HIGHEST, LOST, LOWEST, OFFSET, TASK, Array, Filters, K
from ._terms import Terms, find, hashed, with_room  # noqa: F401

# For `_compiling.compiled`, the files that a loop over these functions uses.
SOURCES = (state.__file__, _terms.__file__, __file__)
_compiled = functools.partial(_compiling.compiled, uses=SOURCES)

# What is left of a filter's regret after one more event, and the most that one event adds.
_FADE, _MOST_REGRET = 0.998, 30.0
# A filter's usual error is that of about this many events, and the offset is that of so many.
_ERROR_MEMORY, _OFFSET_MEMORY = 100, 1000
# After so many events the usual error is known well enough to call another wild.
_SETTLED = 20
# Keeps a hashed weight inside a float32.
_LARGEST_WEIGHT = 1e38


class Prediction(NamedTuple):
    """Room for what `predict` works out of a row, from which `update` goes on."""

    answer: Array  # The quantity, the probability of True, or that of each class.
    answers: Array  # By class and filter, as are the next five.
    m: Array
    s: Array
    g: Array
    h: Array
    Pz: Array
    shares: Array  # Each filter's share in the answer.
    loss: Array
    prior: Array  # By kind of term and filter.
    rows: Array  # By class, each hashed term's row in the table.
    terms: Terms


@inner
def room_for(f: Filters, cells: int) -> Prediction:
    """For rows of up to so many cells. A loop makes it once, since that takes as long as a row."""
    classes, _, d = f.w.shape
    a, b, terms = np.empty((5, classes, K)), np.empty((6, K)), _terms.room_for_terms(d, cells)
    Pz, rows = np.empty((classes, K, d)), np.empty((classes, len(terms.hashed)), np.uint32)
    answer = np.empty(classes)
    return Prediction(answer, a[0], a[1], a[2], a[3], a[4], Pz, b[0], b[1], b[2:], rows, terms)


@borrowing
def is_of_classes(f: Filters) -> bool:
    return bool(f.figures[TASK] != state.REGRESSION)


@borrowing
def predict(f: Filters, codes: Array, values: Array, p: Prediction) -> int:
    """Fill in `p`, and return the number of hashed terms.

    A cell with a NaN value, or the code of a new number, is left out.
    """
    w, P, keys, table, columns, regret, _, figures = f
    classes, _, d = w.shape
    count = _terms.fill(p.terms, columns, figures[EVENTS], codes, values)
    z, terms, m, s, Pz, prior = p.terms.z, p.terms.hashed[:count], p.m, p.s, p.Pz, p.prior
    _set_prior(prior, terms)
    for c in range(classes):
        for t in range(count):
            p.rows[c, t] = find(keys, hashed(terms[t].key, c))
        for k in range(K):
            mean = variance = 0.0
            for i in range(d):
                below, z_i = 0.0, z[i]
                for j in range(i):
                    below += P[c, k, i, j] * z[j]
                    Pz[c, k, j] += P[c, k, i, j] * z_i
                Pz[c, k, i] = below + P[c, k, i, i] * z_i
                mean += w[c, k, i] * z_i
                variance += z_i * (below + Pz[c, k, i])
            for t in range(count):
                V, row, x = prior[terms[t].kind, k], p.rows[c, t], terms[t].x
                if V > 0:
                    mean += table[row, k] * x
                    variance += V * (1.0 - table[row, LOST + k]) * x * x
            m[c, k], s[c, k] = mean, variance
    _blend(p, regret, figures)
    return count


@borrowing
def _set_prior(prior: Array, terms: Array) -> None:
    """A row's bins share one prior variance, and so do its pairs."""
    bins = pairs = 0
    for t in range(len(terms)):
        bins += terms[t].kind == state.BIN
        pairs += terms[t].kind == state.PAIR
    for kind, sharers in enumerate((1, 1, bins, pairs)):
        for k in range(K):
            prior[kind, k] = state.PRIOR[kind, k] / sharers


@borrowing
def _blend(p: Prediction, regret: Array, figures: Array) -> None:
    """Each filter answers, and has a share that falls exponentially with its regret."""
    answer, answers, m, s, shares, whole = p.answer, p.answers, p.m, p.s, p.shares, 0.0
    answer[:] = 0.0
    for k in range(K):
        shares[k] = math.exp(-regret[k])
        whole += shares[k]
    for k in range(K):
        shares[k] /= whole
        for c in range(len(m)):
            if figures[TASK] != state.REGRESSION:
                log_odds = min(max(m[c, k] * _moderation(s[c, k]), -30.0), 30.0)
                answers[c, k] = 1 / (1 + math.exp(-log_odds))
            else:
                answers[c, k] = _in_range(m[c, k], figures)
        share = shares[k] / _all_classes(answers, k, figures)
        for c in range(len(m)):
            answer[c] += share * answers[c, k]
    if figures[TASK] == state.REGRESSION:
        answer[0] = _in_range(answer[0] + figures[OFFSET], figures)


@borrowing
def _moderation(s: float) -> float:
    """Doubt shrinks the log odds: MacKay, The Evidence Framework Applied to Classification."""
    return 1 / math.sqrt(1 + math.pi / 8 * s)


@borrowing
def _in_range(y: float, figures: Array) -> float:
    """Within the targets so far, or as far again beyond them, but with no sign that they lack."""
    low, high = figures[LOWEST], figures[HIGHEST]
    lowest = max(2 * low - high, 0.0) if low >= 0 else 2 * low - high
    highest = min(2 * high - low, 0.0) if high <= 0 else 2 * high - low
    return min(max(y, lowest), highest) if figures[EVENTS] else 0.0


@borrowing
def _all_classes(answers: Array, k: int, figures: Array) -> float:
    """Each of many classes is one against the rest, so their answers are divided by this sum."""
    total = 0.0
    for c in range(len(answers)):
        total += answers[c, k]
    return total if figures[TASK] == state.MULTICLASS else 1.0


@borrowing
def update(f: Filters, codes: Array, p: Prediction, count: int, y: float, weight: float) -> bool:
    """Learn the row that was last predicted, of `count` terms, unless the arrays must grow."""
    w, P, keys, table, columns, regret, usual_error, figures = f
    answer, _, m, _, g, h, Pz, _, loss, prior, rows, room = p
    terms = room.hashed[:count]
    classes, _, d = w.shape
    for code in codes:
        if code < 0:
            return False
    most_new = len(terms) * min(classes, 1 + _terms.RIVALS)
    if figures[state.ENTRIES] + most_new > _terms.FULL * len(keys):
        return False
    figures[EVENTS] += 1
    if figures[TASK] != state.REGRESSION:
        _from_label(y, weight, p, figures)
    else:
        if figures[EVENTS] == 1:
            for k in range(K):
                w[0, k, 0] = m[0, k] = y
        else:
            _learn_offset(y - answer[0] + figures[OFFSET], weight, figures)
        _from_quantity(y, weight, p, usual_error, figures)
    _learn_regret(loss, weight, regret)

    widest = state.WIDEST[int(figures[TASK])]
    for c in range(classes):
        for k in range(K):
            for i in range(d):
                w[c, k, i] += Pz[c, k, i] * g[c, k]
                Pzh = Pz[c, k, i] * h[c, k]
                for j in range(i + 1):
                    P[c, k, i, j] -= Pzh * Pz[c, k, j]
                if P[c, k, i, i] < widest:
                    P[c, k, i, i] += DRIFT[k] / d + (0.0 if i else DRIFT[k])
        for t in range(len(terms)):
            row, key = rows[c, t], hashed(terms[t].key, c)
            kind, x = terms[t].kind, terms[t].x
            if keys[row] != key:
                if figures[TASK] == state.MULTICLASS and c != y and answer[c] * _terms.RIVALS < 1:
                    continue
                row = find(keys, key)
                figures[state.ENTRIES] += keys[row] == 0
                keys[row] = key
            table[row, state.USES] += 0.02 if kind == state.PAIR else 1.0  # Pairs go first.
            for k in range(K):
                if not prior[kind, k]:
                    continue
                left = 1.0 - table[row, LOST + k]
                Px = prior[kind, k] * left * x
                moved = table[row, k] + Px * g[c, k]
                table[row, k] = min(max(moved, -_LARGEST_WEIGHT), _LARGEST_WEIGHT)
                left *= 1 - Px * x * h[c, k]
                table[row, LOST + k] = (1 - left) * (1 - min(DRIFT[k], 0.01) - 1e-4)
    _recentre(w, columns, codes, room)
    return True


@borrowing
def _from_quantity(y: float, weight: float, p: Prediction, usual: Array, figures: Array) -> None:
    """Set `g`, `h` and the losses. An error above the usual counts as noisier, after Huber."""
    answers, m, s, g, h, loss, n = p.answers, p.m, p.s, p.g, p.h, p.loss, figures[EVENTS]
    figures[LOWEST], figures[HIGHEST] = min(figures[LOWEST], y), max(figures[HIGHEST], y)
    least = np.inf
    for k in range(K):
        error = y - m[0, k]
        size = abs(_bounded(error, usual[k], 10.0, figures))
        usual[k] += (size - usual[k]) / min(n, _ERROR_MEMORY)
        noise = abs(error) / usual[k] if abs(error) > usual[k] else 1.0
        h[0, k] = 1 / (s[0, k] + noise / weight)
        g[0, k] = h[0, k] * error
        least = min(least, usual[k])
    for k in range(K):
        loss[k] = abs(y - answers[0, k]) / (least + 1 / _terms.LARGEST)


@borrowing
def _bounded(error: float, usual: float, times: float, figures: Array) -> float:
    """One wild target must not blow up the scale that limits its own pull.

    Nor may a long spell without errors shrink that scale so far that it cannot grow back.
    """
    limit = times * max(usual, figures[state.LIFETIME_MISS] / 100)
    return min(max(error, -limit), limit) if limit and figures[EVENTS] >= _SETTLED else error


@borrowing
def _learn_offset(miss: float, weight: float, figures: Array) -> None:
    """The filters aim near the median. Their mean miss is added, so that totals come out right."""
    n, recent = figures[EVENTS], figures[state.RECENT_MISS]
    miss = _bounded(miss, recent, 100.0, figures)
    # Large misses in a row are a change, which the filters will follow by themselves.
    if figures[state.LAST_MISS] <= 3 * recent:
        rate = weight / (weight + min(n + _SETTLED, _OFFSET_MEMORY))
        figures[OFFSET] += rate * (miss - figures[OFFSET])
    recent += (abs(miss) - recent) / min(n, _OFFSET_MEMORY)
    figures[OFFSET] = min(max(figures[OFFSET], -2 * recent), 2 * recent)
    figures[state.LAST_MISS], figures[state.RECENT_MISS] = abs(miss), recent
    figures[state.LIFETIME_MISS] += (recent - figures[state.LIFETIME_MISS]) / n


@borrowing
def _from_label(y: float, weight: float, said: Prediction, figures: Array) -> None:
    """Set the losses, and `g` and `h`: the slope and curvature of the label's log probability."""
    answers, s, g, h, loss = said.answers, said.s, said.g, said.h, said.loss
    for k in range(K):
        for c in range(len(s)):
            target = 1.0 * (c == y) if figures[TASK] == state.MULTICLASS else y
            p, kappa = answers[c, k], _moderation(s[c, k])
            slope, curvature = kappa * (target - p), kappa * kappa * p * (1 - p)
            # Each repeat of an event teaches less, and all together move the log odds by under 4.
            gain = weight / (1 + max(weight - 1, 0.0) * s[c, k] * max(curvature, abs(slope) / 4))
            g[c, k], h[c, k] = gain * slope, gain * curvature
            if target or len(s) == 1:
                loss[k] = -math.log((p if target else 1 - p) / _all_classes(answers, k, figures))


@borrowing
def _learn_regret(loss: Array, weight: float, regret: Array) -> None:
    least, best = np.inf, np.inf
    for k in range(K):
        least = min(least, loss[k])
    for k in range(K):
        regret[k] = _FADE * regret[k] + min(weight * (loss[k] - least), _MOST_REGRET)
        best = min(best, regret[k])
    for k in range(K):
        regret[k] -= best


@borrowing
def _recentre(w: Array, columns: Array, codes: Array, room: Terms) -> None:
    """Keep the row's moments. The intercept moves with each mean, so that predictions stay put."""
    moments, moves = room.moments, room.z  # The dense terms are no longer needed.
    moves[:] = 0.0
    for cell, j in enumerate(codes):
        if moments[cell, 0]:
            if j + 1 < len(moves) and moments[cell, 2]:
                moves[j + 1] = (moments[cell, 1] - columns[j, 1]) / math.sqrt(moments[cell, 2])
            for moment in range(4):
                columns[j, moment] = moments[cell, moment]
    for c in range(len(w)):
        for k in range(K):
            for i in range(1, len(moves)):
                w[c, k, 0] += w[c, k, i] * moves[i]


@_compiled
def step(arrays: Any, codes: Array, values: Array, y: float, weight: float) -> Array | None:
    """Predict, and learn unless `weight` is 0. It gives None where `update` refuses.

    `arrays` are the `Filters` as a plain tuple, whose type numba finds in far less time.
    """
    f = Filters(*arrays)
    p = room_for(f, len(codes))
    count = predict(f, codes, values, p)
    return p.answer if weight == 0 or update(f, codes, p, count, y, weight) else None


@_compiled
def contributions(f: Filters, codes: Array, values: Array) -> Array:
    """By class, what each cell adds to the prediction or its log odds. A pair's is split evenly."""
    p, parts = room_for(f, len(codes)), np.zeros((len(f.w), len(codes)))
    z, terms = p.terms.z, p.terms.hashed[: predict(f, codes, values, p)]
    for c in range(len(f.w)):
        for k in range(K):
            is_quantity = f.figures[TASK] == state.REGRESSION
            share = p.shares[k] * (1.0 if is_quantity else _moderation(p.s[c, k]))
            for cell, j in enumerate(codes):
                if 0 <= j < len(z) - 1:
                    parts[c, cell] += share * f.w[c, k, j + 1] * z[j + 1]
            for t, term in enumerate(terms):
                half = share * f.table[p.rows[c, t], k] * term.x / 2
                parts[c, term.first] += half
                parts[c, term.second] += half
    return parts
