import random

import pytest

from online_curriculum._reading import Log, ReadOptions, Schema, inheriting


def infer(write, values, name="site"):
    text = f"{name},colour,y\n" + "".join(f"{value},Red,0.5\n" for value in values)
    with Log(write(text), ReadOptions(target="y")) as log:
        schema = Schema.from_state(log.infer_schema(raw_categories=True).to_state())
        before = schema.to_state()
        xs = [schema.event(row).x for row in log.rows()]
    assert schema.to_state() == before
    return schema, xs


@pytest.mark.parametrize(
    "numbers", [random.Random(0).choices(range(50_000), k=3000), [*range(2500)] * 2]
)
@pytest.mark.parametrize(("name", "spelling"), [("site", "s{}"), ("user_id", "{}")])
def test_thousands_of_repeating_values_are_used(write, numbers, name, spelling):
    values = list(map(spelling.format, numbers))
    assert infer(write, values, name)[1] == [{name: v, "colour": "red"} for v in values]


def test_values_that_never_repeat_are_left_out(write):
    schema, xs = infer(write, [f"order {i}" for i in range(2000)])
    assert xs == [{"colour": "red"}] * 2000
    assert "never repeat" in schema.describe()["site"]


def test_the_limit_of_indicators_is_told(read):
    with pytest.warns(UserWarning, match='"c" has more than 100 categories'):
        read("c,y\n" + "".join(f"v{i % 150},0.5\n" for i in range(600)))


def test_a_warm_start_keeps_the_trained_models_way():
    rows, options = [{"c": "red", "y": 0.5}], ReadOptions(target="y")
    new = Schema.infer(rows, options, raw_categories=True)
    assert inheriting(new, Schema.infer(rows, options)).event(rows[0]).x == {"c=red": 1}
