"""Draw the picture in "How the gate decides". It needs the extra `benchmarks`."""

import random
from pathlib import Path

import matplotlib.pyplot as plt

from online_curriculum import CurriculumRegressor, models
from online_curriculum.learners import core_of

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "decisions.png"
FIRST_SHOWN, SPIKE, BURST, CHANGE, END = 400, 500, range(700, 760), 1000, 1700

rng, dropped, held = random.Random(1), set(), set()
learner = CurriculumRegressor(
    models.regressor("linear"), on_drop=lambda event, _: dropped.add(event.index)
)
targets, predictions, limits = [], [], []
for n in range(END):
    flow = rng.uniform(-1, 1)
    y = 20 + 2 * flow + rng.gauss(0, 0.7) + 22 * (n == SPIKE) + 16 * (n in BURST or n >= CHANGE)
    targets.append(y)
    predictions.append(learner.predict_one({"flow": flow}))
    limits.append(core_of(learner).gate.target_limits)
    learner.learn_one({"flow": flow}, y)
    held.update(event.index for event in learner.held)
learner.flush()

shown = range(FIRST_SHOWN, END)
figure, axes = plt.subplots(figsize=(9, 3.9), layout="constrained")
lows, highs = zip(*limits[FIRST_SHOWN:], strict=True)
axes.fill_between(shown, lows, highs, color="#dbe7f3", step="post", label="between the limits")
axes.plot(shown, predictions[FIRST_SHOWN:], color="#333333", linewidth=0.4, label="prediction")
for label, colour, marker, events in (
    ("learned at once", "#4477aa", ".", set(shown) - held),
    ("held, then learned", "#e69f00", ".", held - dropped),
    ("held, then dropped", "#cc3311", "x", dropped),
):
    places = sorted(events.intersection(shown))
    axes.scatter(places, [targets[n] for n in places], 12, colour, marker=marker, label=label)
for text, n in (("A spike", SPIKE), ("A burst", BURST[30]), ("A real change", CHANGE + 90)):
    axes.text(n, 44.5, text, ha="center", fontweight="bold")
axes.annotate("", (CHANGE, 30), (CHANGE + 180, 30), arrowprops={"arrowstyle": "<->"})
axes.text(CHANGE + 90, 27.8, "the wait", ha="center")
axes.set(xlabel="event", ylabel="target", xlim=(FIRST_SHOWN, END), ylim=(12, 47))
axes.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside lower center", ncols=5, frameon=False, markerscale=2)
figure.savefig(PICTURE, dpi=110)
