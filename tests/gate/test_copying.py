"""A copy of a model is its equal, and shares only what the model says that it should."""

import copy
import gc
import itertools

import pytest
from river import compose, datasets, linear_model

from online_curriculum import models
from online_curriculum.gate import copy_of

EVENTS = list(itertools.islice(datasets.TrumpApproval(), 400))


def predictions(model, events):
    found = []
    for x, y in events:
        found.append(model.predict_one(x))
        model.learn_one(x, y)
    return found


def with_a_lambda():
    return compose.FuncTransformer(lambda x: {"a": x["gallup"] / 50}) | models.regressor("linear")


@pytest.mark.parametrize("name", ["blend", "linear", "tree", "forest", "knn", "lambda"])
def test_a_copy_goes_on_as_a_deep_copy_does_and_leaves_the_model_alone(name):
    model = with_a_lambda() if name == "lambda" else models.regressor(name)
    predictions(model, EVENTS[:300])
    expected = predictions(copy.deepcopy(model), EVENTS[300:])
    assert predictions(copy_of(model), EVENTS[300:]) == expected
    assert predictions(model, EVENTS[300:]) == expected


class Shared:
    def __deepcopy__(self, memo):
        return self


def test_a_part_with_its_own_way_to_be_copied_gets_it():
    model = linear_model.LinearRegression()
    model.table = Shared()
    assert copy_of(model).table is model.table


def test_the_garbage_collector_is_left_as_it_was():
    with pytest.raises(TypeError):
        copy_of(event for event in EVENTS)
    assert gc.isenabled()
    gc.disable()
    try:
        copy_of(linear_model.LinearRegression())
        assert not gc.isenabled()
    finally:
        gc.enable()
