"""What a curriculum gains on labels from two sources, of which one is often wrong.

It prints the table in docs/guides/curriculum.md. Every run gives the same figures.
"""

import random
import statistics

from river import compose, datasets, linear_model, preprocessing

from online_curriculum import CurriculumClassifier, teachers

SEEDS = range(10)
DISTRUST = {"checked": 0.0, "crowd": 0.9}
CURRICULA = {
    "None": None,
    'By surprise: `"root:ramp=20"`': {},
    "By distrust of the source": {"difficulty": lambda x, y: DISTRUST[x["source"]], "scale": None},
    "By distrust, with `check_releases=False`": {
        "difficulty": lambda x, y: DISTRUST[x["source"]],
        "scale": None,
        "check_releases": False,
    },
}


def new_model():
    teacher = teachers.AnnealedGradientDescent(0.1, halve_after=500)
    logistic = linear_model.LogisticRegression(teacher)
    return compose.Discard("source") | preprocessing.StandardScaler() | logistic


def errors(settings, seed):
    """The share of wrong predictions on the way through 1,000 pages, and on the other 250."""
    rng, pages = random.Random(seed), list(datasets.Phishing())
    rng.shuffle(pages)
    learner = new_model()
    if settings is not None:
        learner = CurriculumClassifier(learner, "root:ramp=20", **settings)
    wrong = []
    for x, y in pages[:1000]:
        source = rng.choice(["checked", "crowd"])
        is_flipped = source == "crowd" and rng.random() < 0.4
        wrong.append(learner.predict_one(x | {"source": source}) != y)
        learner.learn_one(x | {"source": source}, y != is_flipped)
    if settings is not None:
        learner.flush()
    unseen = [learner.predict_one(x) != y for x, y in pages[1000:]]
    return statistics.fmean(wrong), statistics.fmean(unseen)


if __name__ == "__main__":
    print("| Curriculum | Wrong on the way | Wrong on new pages, after `flush()` |\n|---|--:|--:|")
    for name, settings in CURRICULA.items():
        on_the_way, after = zip(*(errors(settings, seed) for seed in SEEDS), strict=True)
        print(f"| {name} | {statistics.fmean(on_the_way):.1%} | {statistics.fmean(after):.1%} |")
