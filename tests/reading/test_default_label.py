import pytest

from online_curriculum import checkpoint
from tests.reading.recording import Trained


def trained(labels, default):
    """The first 20 rows get no label in time."""
    rows = [{"id": n, "a": 1, "y": y} for n, y in enumerate([None] * 20 + labels)]
    return Trained(rows, id="id", label_timeout=1, default_label=default)


def default_of(model):
    """What the model learned for the first row."""
    return model.result.learner.model.learned[0][1]


def y_of(model, label):
    """A labelled row is learned once two more rows have ended its timeout."""
    rows = [{"id": "new", "a": 2, "y": label}, {"id": "next", "a": 1}, {"id": "last", "a": 1}]
    model.read(*rows)
    [y] = [y for x, y in checkpoint.load(model.path).model.learned if x == {"a": 2}]
    return y


@pytest.mark.parametrize("count", [0, 1, 30])
@pytest.mark.parametrize(
    ("label", "default"), [(1, 0), (True, False), ("click", "no click"), ("click", "none")]
)
def test_the_default_is_the_negative_class(label, default, count):
    model = trained([label] * count, default)
    assert (model.result.task, default_of(model)) == ("binary", False)
    assert y_of(model, label) is True


def test_a_word_beside_a_default_of_zero_is_the_positive_class():
    model = trained(["click"], 0)
    assert (default_of(model), y_of(model, "click")) == (False, True)


def test_a_default_that_means_yes_is_positive():
    assert default_of(trained(["no"], "yes")) is True


def test_amounts_stay_a_regression():
    model = trained([12.5, 30.25], 0)
    assert (model.result.task, default_of(model)) == ("regression", 0)


def test_a_default_that_is_no_label_is_refused():
    with pytest.raises(ValueError, match="means no value"):
        trained([1], "NA")
