import pytest

from online_curriculum._reading import InputError, ReadOptions, Schema


def infer(labels, default):
    rows = [{"a": 1, "y": y} for y in [None] * 20 + labels]
    return Schema.infer(rows, ReadOptions(target="y", default_label=default))


@pytest.mark.parametrize("count", [0, 1, 30])
@pytest.mark.parametrize(
    ("label", "default"), [(1, 0), (True, False), ("click", "no click"), ("click", "none")]
)
def test_the_default_is_the_negative_class(label, default, count):
    schema = infer([label] * count, default)
    assert (schema.task, schema.default_y) == ("binary", False)
    assert schema.event({"y": label}).y is True


def test_a_word_beside_a_default_of_zero_is_the_positive_class():
    schema = infer(["click"], 0)
    assert (schema.default_y, schema.event({"y": "click"}).y) == (False, True)


def test_a_default_that_means_yes_is_positive():
    assert infer(["no"], "yes").default_y is True


def test_amounts_stay_a_regression():
    schema = infer([12.5, 30.25], 0)
    assert (schema.task, schema.default_y) == ("regression", 0)


def test_a_default_that_is_no_label_is_refused():
    with pytest.raises(InputError, match="means no value"):
        infer([1], "NA")
