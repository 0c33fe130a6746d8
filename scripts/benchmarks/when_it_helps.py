"""Compare the default gate with its alternatives. Prints Markdown; `--plot FILE` draws it too."""

from __future__ import annotations

import argparse
import math
import random
import statistics
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import troubles
from river import base, datasets, imblearn, linear_model, naive_bayes, optim, preprocessing, tree
from river.datasets import synth

from online_curriculum import CurriculumClassifier, CurriculumRegressor, DivergenceWarning, pacing

SEEDS = (11, 12, 13)
# Enough for a model to settle, and few enough for the whole table to take minutes.
LONGEST = 3000

FIXED = [pacing.Competence(), pacing.Annealing(), pacing.SelfPaced(), pacing.Root()]
COLUMNS = ["Default", "wait=180", *map(str, FIXED), "Random", "HardSampling", "Huber"]
REGRESSION = {
    "clean": troubles.clean,
    "5% spikes": troubles.spikes,
    "1% of targets -9999": troubles.sentinel_targets,
    "2% with a feature -9999": troubles.sentinel_features,
    "bursts": troubles.offset_bursts,
    "real shift of 5 sd": troubles.shift(5),
    "real shift of 20 sd": troubles.shift(20),
}
CLASSIFICATION = {
    "clean": troubles.clean,
    "20% wrong labels": troubles.wrong_labels,
    "2% with a feature -9999": troubles.sentinel_features,
    "bursts": troubles.label_bursts,
    "real change of classes": troubles.renamed_classes,
}


class Stream(NamedTuple):
    name: str
    events: troubles.Clean
    model: Any


def streams() -> list[Stream]:
    def scaled(model: Any) -> Any:
        return preprocessing.StandardScaler() | model

    def linear() -> Any:
        return scaled(linear_model.LinearRegression(optim.SGD(0.005), intercept_lr=0.05))

    def logistic() -> Any:
        return scaled(linear_model.LogisticRegression(optim.SGD(0.05)))

    flow = [y for _, y in datasets.WaterFlow()]
    lagged = [({"last": flow[i - 1], "before": flow[i - 2]}, flow[i]) for i in range(2, len(flow))]
    friedman = list(synth.Friedman(seed=11).take(LONGEST))
    shuttle = [(x, bool(y)) for x, y in datasets.Shuttle().take(LONGEST)]
    phishing, segments = list(datasets.Phishing()), list(datasets.ImageSegments())
    return [
        Stream("TrumpApproval", list(datasets.TrumpApproval()), linear()),
        Stream("ChickWeights", list(datasets.ChickWeights()), linear()),
        Stream("WaterFlow", lagged, linear()),
        Stream("Friedman", friedman, linear()),
        Stream("Friedman, tree", friedman, tree.HoeffdingTreeRegressor(leaf_prediction="mean")),
        Stream("Phishing", phishing, logistic()),
        Stream("Phishing, Bayes", phishing, naive_bayes.GaussianNB()),
        Stream("Shuttle", shuttle, logistic()),
        Stream("ImageSegments", segments, scaled(linear_model.SoftmaxRegression(optim.SGD(0.05)))),
        Stream(
            "Bananas, tree", list(datasets.Bananas().take(LONGEST)), tree.HoeffdingTreeClassifier()
        ),
    ]


def error(model: Any, log: troubles.Logged, learns: Callable[[], bool] = lambda: True) -> float:
    """Error rate or mean absolute error against the truth, predicting before learning."""
    total, classifies = 0.0, isinstance(model, base.Classifier)
    for x, logged, truth in log:
        prediction = model.predict_one(x)
        total += prediction != truth if classifies else abs(prediction - truth)
        if learns():
            model.learn_one(x, logged)
    return total / len(log)


def ratios(stream: Stream, log: troubles.Logged, seed: int) -> dict[str, float]:
    """Each contender's error over the bare model's."""
    fresh, classifies = stream.model.clone, isinstance(stream.model, base.Classifier)
    gated = CurriculumClassifier if classifies else CurriculumRegressor
    sampler = imblearn.HardSamplingClassifier if classifies else imblearn.HardSamplingRegressor
    default, rng = gated(fresh()), random.Random(-seed)
    errors = {"Default": error(default, log)}
    errors["wait=180"] = error(gated(fresh(), pacing.Adaptive(wait=180)), log)
    errors |= {str(fixed): error(gated(fresh(), fixed), log) for fixed in FIXED}
    share = default.stats.learned / len(log)
    errors["Random"] = error(fresh(), log, lambda: rng.random() < share)
    errors["HardSampling"] = error(sampler(fresh(), size=40, p=0.1, seed=seed), log)
    if isinstance(stream.model, linear_model.LinearRegression):
        # Its width is the spread of the true target, which a user would have to know. The rates
        # are doubled because River's Huber loss has half the slope of its squared loss.
        huber = optim.losses.Huber(statistics.pstdev(y for _, y in stream.events))
        changes = {"loss": huber, "optimizer": optim.SGD(0.01), "intercept_lr": 0.1}
        errors["Huber"] = error(fresh({"LinearRegression": changes}), log)
    bare = error(fresh(), log)
    return {name: value / bare for name, value in errors.items()}


def measure() -> dict[str, dict[str, dict[str, float]]]:
    """Ratios by row, contender and stream, each a geometric mean over the seeds."""
    table: dict[str, dict[str, dict[str, float]]] = {}
    for stream in streams():
        classifies = isinstance(stream.model, base.Classifier)
        for label, trouble in (CLASSIFICATION if classifies else REGRESSION).items():
            runs = [ratios(stream, trouble(stream.events, random.Random(s)), s) for s in SEEDS]
            row = table.setdefault(f"{'Classes' if classifies else 'Regression'}: {label}", {})
            for name in runs[0]:
                mean = statistics.geometric_mean(run[name] for run in runs)
                row.setdefault(name, {})[stream.name] = mean
    return table


def figure(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"


def print_table(table: dict) -> None:
    print("| Stream |", " | ".join(COLUMNS), "| Default's worst |")
    print("|---" * (len(COLUMNS) + 2) + "|")
    for label, row in table.items():
        means = [
            figure(statistics.geometric_mean(row[name].values())) if name in row else ""
            for name in COLUMNS
        ]
        name, worst = max(row["Default"].items(), key=lambda item: item[1])
        print("|", label, "|", " | ".join(means), f"| {figure(worst)} ({name}) |")


def plot(table: dict, path: str) -> None:
    from matplotlib.figure import Figure

    shown = {"Default": "#0b6bcb", "Competence": "#c77700", "HardSampling": "#999", "Huber": "#2a8"}
    picture = Figure(figsize=(9, 6), layout="constrained")
    axes = picture.subplots()
    for lane, (name, colour) in enumerate(shown.items()):
        points = [
            (ratio, place + (lane - 1.5) / 6)
            for place, row in enumerate(table.values())
            for ratio in row.get(name, {}).values()
        ]
        axes.scatter(*zip(*points, strict=True), s=22, color=colour, label=name)
    for place in range(0, len(table), 2):
        axes.axhspan(place - 0.5, place + 0.5, color="#f2f2f2", zorder=0)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:.{max(0, -int(math.log10(value)))}f}")
    axes.set_yticks(range(len(table)), list(table))
    axes.set_ylim(len(table) - 0.5, -0.5)
    axes.set_xlabel("Error over the ungated model's, one dot for each stream (left of 1 is a gain)")
    axes.legend(loc="lower left")
    picture.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", metavar="FILE")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".* cannot use self-paced weights")
    # Some of the alternatives do diverge on faults, which the table shows.
    warnings.simplefilter("ignore", DivergenceWarning)
    results = measure()
    print_table(results)
    if arguments.plot:
        plot(results, arguments.plot)
