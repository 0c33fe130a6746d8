"""The median of a stream of errors, on plain numbers."""

import pickle
import random
import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from online_curriculum.replay._scores import ErrorScores


@given(st.lists(st.floats(1e-9, 1e9), min_size=1), st.integers(1, 300))
def test_the_median_error_is_within_a_fifth_of_a_percent(errors, repeats):
    scores = ErrorScores()
    scores.update(np.array(errors * repeats), 0.0)
    assert scores.metrics()["MedianAE"] == pytest.approx(statistics.median(errors), rel=0.002)


def test_the_median_error_does_not_keep_the_errors():
    rng, scores = random.Random(0), ErrorScores()
    for _ in range(200):
        scores.update(np.array([rng.gauss(0, 1) for _ in range(1000)]), 0.0)
    assert len(pickle.dumps(scores)) < 50_000
