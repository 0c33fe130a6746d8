"""Measure the blend's speed and size, and check that it stays sound over ten million events."""

from __future__ import annotations

import functools
import pickle
from typing import Any

import numba
import numpy as np
import timing
from river import linear_model, preprocessing

from online_curriculum import models

EVENTS, BLOCK = 10_000_000, 1_000_000
UNITS = np.array([1e-9, 1.0, 1e12])
NAMES = ["tiny", "plain", "huge", "duplicate", "constant", "clock"]

kernels = models.blend_kernels()
predict, update, room_for = kernels.predict, kernels.update, kernels.room_for


def train(model: Any, events: list[tuple[dict[str, float], float]]) -> Any:
    for x, y in events:
        model.predict_one(x)
        model.learn_one(x, y)
    return model


def speed_and_size(random: np.random.Generator) -> None:
    rows = random.normal(size=(10_000, 11)).tolist()
    events = [({f"x{i}": row[i] for i in range(10)}, sum(row)) for row in rows]
    for count in (100, 1000, 10_000):
        size = len(pickle.dumps(train(models.regressor("blend"), events[:count])))
        print(f"Ten numbers, pickled after {count:,} events: {size / 1000:.0f} kB")
    peer = preprocessing.StandardScaler() | linear_model.LinearRegression()
    ours, theirs = (functools.partial(train, m, events) for m in (models.regressor("blend"), peer))
    print("Time over River's scaler and linear regression:", timing.compare(ours, theirs, rounds=7))


@numba.njit
def learn_block(filters: Any, codes: Any, values: Any, ys: Any, answers: Any, start: int) -> int:
    prediction = room_for(filters, len(codes))
    for row in range(start, len(ys)):
        count = predict(filters, codes, values[row], prediction)
        answers[row] = prediction.answer[0]
        if not update(filters, codes, prediction, count, ys[row], 1.0):
            return row
    return len(ys)


def soak(model: Any, random: np.random.Generator) -> None:
    blend, answers = models.blend_of(model), np.empty(BLOCK)
    for first in range(0, EVENTS, BLOCK):
        z = random.normal(size=(BLOCK, 3))
        clock = first + np.arange(BLOCK)
        values = np.column_stack([z * UNITS, z[:, 1], np.full(BLOCK, 7.0), clock])
        best, ys = z.sum(1), z.sum(1) + random.normal(size=BLOCK)
        if isinstance(model, models.BlendClassifier):
            best = 1 / (1 + np.exp(-best))
            ys = 1.0 * (random.random(BLOCK) < best)
        row = 0
        while row < BLOCK:
            codes = np.array([blend.cell(name, 0.0)[0] for name in NAMES])
            row = learn_block(blend.filters, codes, values, ys, answers, row)
            if row < BLOCK:
                model.learn_one(dict(zip(NAMES, values[row].tolist(), strict=True)), ys[row])
                row += 1
        excess = np.mean((answers - ys) ** 2) / np.mean((best - ys) ** 2)
        least = np.linalg.eigvalsh(blend.filters.P).min()
        print(
            f"{model} at {first + BLOCK:,}: squared error {excess:.4f} of the least possible, "
            f"least eigenvalue {least:.1e}, {len(pickle.dumps(model)) / 1000:.0f} kB"
        )
        assert least > 0
        assert excess < 1.02


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    speed_and_size(generator)
    soak(models.regressor("blend"), generator)
    soak(models.classifier("blend"), generator)
