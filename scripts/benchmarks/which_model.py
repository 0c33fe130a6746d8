"""Compare the blend with River's and Vowpal Wabbit's models, all untuned. Prints Markdown.

It needs the extra `benchmarks`, and downloads nothing.
"""

from __future__ import annotations

import itertools
import math
import statistics
from typing import Any

import vowpalwabbit
from river import datasets, linear_model, tree
from river.datasets import synth
from river.preprocessing import StandardScaler

from online_curriculum import models

EVENTS = 10_000
LEAST_PROBABILITY = 1e-6
STREAMS = {
    "Approval": (datasets.TrumpApproval(), float),
    "Chicks": (datasets.ChickWeights(), float),
    "Friedman": (synth.Friedman(seed=0), float),
    "Friedman, drifting": (synth.FriedmanDrift("gra", position=(3000, 7000), seed=0), float),
    "Planes": (synth.Planes2D(seed=0), float),
    "Phishing": (datasets.Phishing(), bool),
    "Bananas": (datasets.Bananas(), bool),
    "Shuttle": (datasets.Shuttle(), bool),
    "Agrawal": (synth.Agrawal(classification_function=2, seed=0), bool),
    "Hyperplane, drifting": (synth.Hyperplane(seed=0, mag_change=0.01), bool),
    "Segments": (datasets.ImageSegments(), str),
    "Waveform": (synth.Waveform(seed=0), str),
}

Events = list[tuple[dict[str, float], Any]]


class Wabbit:
    """Vowpal Wabbit with River's methods. Unlike the others, it is told the classes beforehand."""

    def __init__(self, events: Events, flags: str) -> None:
        self.kind = type(events[0][1])
        self.classes = sorted({y for _, y in events})
        if self.kind is not float:
            many = f"--oaa {len(self.classes)} --probabilities"
            flags += f" --loss_function logistic {many if self.kind is str else '--link logistic'}"
        self.workspace = vowpalwabbit.Workspace(f"--quiet {flags}")

    def predict_one(self, x: dict[str, float]) -> Any:
        return self.workspace.predict(self.line(x))

    def predict_proba_one(self, x: dict[str, float]) -> dict[Any, float]:
        p = self.predict_one(x)
        return dict(zip(self.classes, p if self.kind is str else (1 - p, p), strict=True))

    def learn_one(self, x: dict[str, float], y: Any) -> None:
        if self.kind is not float:
            y = 1 + self.classes.index(y) if self.kind is str else 2 * y - 1
        self.workspace.learn(f"{y} {self.line(x)}")

    @staticmethod
    def line(x: dict[str, float]) -> str:
        return "| " + " ".join(f"f{name}:{value}" for name, value in x.items())


def loss(model: Any, events: Events) -> float:
    """The first event, and the first of each class, are not scored."""
    losses, seen = [], set()
    for n, (x, y) in enumerate(events):
        if isinstance(y, float) and n:
            losses.append(abs(model.predict_one(x) - y))
        elif y in seen:
            losses.append(-math.log(max(model.predict_proba_one(x).get(y, 0), LEAST_PROBABILITY)))
        seen.add(y)
        model.learn_one(x, y)
    return statistics.fmean(losses)


def losses(events: Events, kind: type) -> dict[str, float]:
    if kind is float:
        blend, linear = models.regressor("blend"), models.regressor("linear")
        rivers = linear_model.LinearRegression(), tree.HoeffdingTreeRegressor()
    else:
        blend, linear = (models.classifier(m, multiclass=kind is str) for m in ("blend", "linear"))
        line = linear_model.SoftmaxRegression if kind is str else linear_model.LogisticRegression
        rivers = line(), tree.HoeffdingTreeClassifier()
    return {
        "Blend": loss(blend, events),
        "Our linear": loss(linear, events),
        "River's linear": loss(StandardScaler() | rivers[0], events),
        "River's tree": loss(StandardScaler() | rivers[1], events),
        "Vowpal Wabbit": min(loss(Wabbit(events, flags), events) for flags in ("", "--coin")),
    }


def main() -> None:
    table = {}
    for name, (stream, kind) in STREAMS.items():
        rows = itertools.islice(stream, EVENTS)
        events = [({str(k): float(v) for k, v in x.items()}, kind(y)) for x, y in rows]
        table[name] = losses(events, kind)
    table["Over Vowpal Wabbit's"] = {
        model: statistics.geometric_mean(r[model] / r["Vowpal Wabbit"] for r in table.values())
        for model in table[name]
    }
    print("| Stream |", " | ".join(table[name]), "|\n|---|" + "--:|" * len(table[name]))
    for name, row in table.items():
        print(f"| {name} |", " | ".join(f"{value:.3g}" for value in row.values()), "|")


if __name__ == "__main__":
    main()
