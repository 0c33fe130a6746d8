"""Compare the teachers, untuned and tuned, on real data that River bundles. Prints Markdown."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

from river import datasets, linear_model, metrics, optim, preprocessing

from online_curriculum import teachers

GRID = {
    "lr": [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0],
    "halve_after": [50, 500, 5000],
}
TUNABLE = [
    teachers.GradientDescent,
    teachers.AnnealedGradientDescent,
    teachers.Momentum,
    teachers.Nesterov,
    teachers.AdaGrad,
]
# Long enough for annealing to bite, short enough for the grid to run in minutes.
SHUTTLE_EVENTS = 10_000
# No target here passes 400, so an error this large means that the weights blew up.
DIVERGED = 1e6

Events = list[tuple[dict[str, Any], Any]]


class Stream(NamedTuple):
    name: str
    events: Events
    model: Callable[[optim.base.Optimizer], Any]
    scaled: bool = True


def relabelled_halfway(events: Events) -> Events:
    """Abrupt drift: from the middle on, each class takes the name of the next."""
    labels = sorted({y for _, y in events})
    renamed = dict(zip(labels, labels[1:] + labels[:1], strict=True))
    half = len(events) // 2
    return events[:half] + [(x, renamed[y]) for x, y in events[half:]]


def from_recent_values(series: list[float], lags: int = 3) -> Events:
    return [
        ({f"lag{lag}": series[now - lag] for lag in range(1, lags + 1)}, series[now])
        for now in range(lags, len(series))
    ]


def streams() -> list[Stream]:
    linear, logistic = linear_model.LinearRegression, linear_model.LogisticRegression
    softmax = linear_model.SoftmaxRegression
    segments = list(datasets.ImageSegments())
    chicks = list(datasets.ChickWeights())
    shuttle = [(x, bool(y)) for x, y in datasets.Shuttle().take(SHUTTLE_EVENTS)]
    return [
        Stream("Phishing", list(datasets.Phishing()), logistic),
        Stream("Segments", segments, softmax),
        Stream("Shuttle", shuttle, logistic),
        Stream("Approval", list(datasets.TrumpApproval()), linear),
        Stream("Chicks", chicks, linear),
        Stream("Water", from_recent_values([y for _, y in datasets.WaterFlow()]), linear),
        Stream("Segments, relabelled", relabelled_halfway(segments), softmax),
        Stream("Shuttle, relabelled", relabelled_halfway(shuttle), logistic),
        Stream("Segments, unscaled", segments, softmax, scaled=False),
        Stream("Chicks, unscaled", chicks, linear, scaled=False),
    ]


def error(stream: Stream, teacher: optim.base.Optimizer) -> float:
    """Mean absolute error, or percent misclassified, predicting each event before learning it."""
    model = stream.model(teacher)
    if stream.scaled:
        model = preprocessing.StandardScaler() | model
    regression = stream.model is linear_model.LinearRegression
    metric = metrics.MAE() if regression else metrics.Accuracy()
    for x, y in stream.events:
        metric.update(y, model.predict_one(x))
        model.learn_one(x, y)
    result = metric.get() if regression else 100 * (1 - metric.get())
    return result if math.isfinite(result) else math.inf


def tuned_error(stream: Stream, kind: type[optim.base.Optimizer]) -> float:
    """The best over the grid, chosen in hindsight on the very stream that it is scored on."""
    names = [name for name in GRID if name in kind()._get_params()]
    settings = itertools.product(*(GRID[name] for name in names))
    return min(error(stream, kind(**dict(zip(names, values, strict=True)))) for values in settings)


def shown(value: float) -> str:
    return f"{value:.3g}" if value < DIVERGED else "diverged"


def main() -> None:
    data = streams()
    rows = {
        f"`{kind.__name__}()`": [error(stream, kind()) for stream in data]
        for kind in [*TUNABLE, teachers.Cocob]
    }
    for kind in TUNABLE:
        rows[f"`{kind.__name__}`, tuned"] = [tuned_error(stream, kind) for stream in data]
    best = [min(column) for column in zip(*rows.values(), strict=True)]

    print("| Teacher |", " | ".join(stream.name for stream in data), "| Median | Worst |")
    print("|---" * (len(data) + 3) + "|")
    for name, errors in rows.items():
        ratios = [value / lowest for value, lowest in zip(errors, best, strict=True)]
        cells = [*errors, statistics.median(ratios), max(ratios)]
        print(f"| {name} |", " | ".join(map(shown, cells)), "|")


if __name__ == "__main__":
    main()
