"""A feature may have the same code for a fault as the target, without being a lag of it."""

import random

from river import dummy, stats

from online_curriculum import CurriculumRegressor


def test_a_feature_that_mostly_holds_the_targets_code_does_not_cost_its_rows():
    rng, learner = random.Random(0), CurriculumRegressor(dummy.StatisticRegressor(stats.Mean()))
    for n in range(3000):
        broken = -200.0 if n > 300 else rng.uniform(50, 900)
        learner.learn_one({"broken": broken}, -200.0 if n % 100 < 5 < n - 50 else rng.gauss(3, 1))
    assert learner.stats.learned > 2700
