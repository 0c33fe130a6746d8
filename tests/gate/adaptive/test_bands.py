"""The bands, on plain numbers. A claim about random values is made over many seeds."""

import itertools
import math
import random
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._features import ANY_VALUE
from online_curriculum.gate._adaptive._limits import Limits


def of_trusted(values):
    return _band.of_trusted(_band.Sample.of(values))


def generators(count=20):
    return map(random.Random, range(count))


@given(st.lists(st.floats(-1e100, 1e100), max_size=40), st.floats(-1e100, 1e100))
@pytest.mark.parametrize("measure", [of_trusted, _band.of_unjudged])
def test_any_values_give_a_band_that_can_judge(measure, values, value):
    low, centre, high = band = measure(values)
    assert low <= centre <= high
    assert _band.excess(band, value) >= 0


@pytest.mark.parametrize("draw", ["gauss", "lognormvariate"])
def test_a_band_covers_light_and_heavy_tails_alike(draw):
    outside = []
    for rng in generators():
        values = [getattr(rng, draw)(0, 1) for _ in range(2400)]
        band = of_trusted(values[:400])
        outside.append(statistics.mean(_band.excess(band, value) > 1 for value in values[400:]))
        assert _band.excess(band, -9) > 1
    assert statistics.mean(outside) < 0.002


def test_a_stuck_majority_does_not_capture_an_unjudged_band():
    for rng in generators():
        band = _band.of_unjudged([-9999] * 100 + [rng.gauss(20, 1) for _ in range(10)])
        assert _band.excess(band, 20) < 1 < _band.excess(band, -9999)


def test_a_code_is_all_nines_or_a_full_register():
    codes = [999, -9999, 999.9, -999.99, 9999999, -99999999.0, 255, 1023, -32767, 65535.0]
    assert all(map(_band.is_code, codes))
    assert not any(map(_band.is_code, [0, 99, 127, 511, 1000, 9998, 255.5, 999.9991, 1e100]))


@pytest.mark.parametrize("valid", [{}, {"b": (-0.5, 0.25)}, {"b": (2.0, 3.0)}])
def test_features_fit_exactly_when_each_is_inside_its_band(valid):
    limits, restored = (Limits(True, lambda _: True) for _ in range(2))
    limits.features.widen("a", (-1.0, 0.0, 2.0))
    limits.pin(None, valid)
    restored.restore(limits.to_state())
    values = [-8.0, -7.5, -0.6, 0, 0.25, 1, 2.5, 15.0, 16.0, 1e39, math.nan]
    for a, b in itertools.product(values, values):
        x, bands = {"a": a, "b": b}, {"b": ANY_VALUE} | limits.features.bands
        is_inside = all(bands[name][0] <= x[name] <= bands[name][2] for name in x)
        assert limits.features.fit(x) == restored.features.fit(x) == is_inside
