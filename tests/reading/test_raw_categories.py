import random

import pytest

from online_curriculum import models
from online_curriculum.replay import replay
from tests.reading.recording import EVENTS, recorder


@pytest.fixture
def blended(write, monkeypatch):
    """Replays a log with the blend. Gives the result, and the rows as the blend gets them."""

    def blended(values, name="site", **options):
        text, calls = f"{name},colour,y\n" + "".join(f"{value},Red,0.5\n" for value in values), []
        monkeypatch.setattr(models.BlendRegressor, "learn_one", lambda *call: calls.append(call))
        result = replay(write(text), "y", gate=False, **options)
        # A new kind of row is first tried on a copy of the model.
        return result, [x for model, x, _ in calls if model is result.learner.model]

    return blended


@pytest.mark.parametrize(
    "numbers", [random.Random(0).choices(range(50_000), k=3000), [*range(2500)] * 2]
)
@pytest.mark.parametrize(("name", "spelling"), [("site", "s{}"), ("user_id", "{}")])
def test_thousands_of_repeating_values_are_used(blended, numbers, name, spelling):
    values = list(map(spelling.format, numbers))
    assert blended(values, name)[1] == [{name: v, "colour": "red"} for v in values]


@pytest.mark.parametrize("first", ["7", "online"])
def test_a_few_dozen_numbered_ids_stay_categories(blended, first):
    values = [first, *(str(n % 40) for n in range(1500))]
    xs = blended(values, "store_id")[1]
    assert xs == [{"store_id": value, "colour": "red"} for value in values]


@pytest.mark.parametrize("options", [{}, {"category": "store_id"}])
def test_a_numbered_category_is_the_same_as_a_data_frame_writes_it(blended, options):
    xs = blended(["104.0", "7", "104", "7.0"] * 5, "store_id", **options)[1]
    assert [x["store_id"] for x in xs] == ["104", "7"] * 10


def test_a_version_keeps_its_zero(blended):
    xs = blended(["1.0", "1.1"] * 5, "version", category="version")[1]
    assert [x["version"] for x in xs] == ["1.0", "1.1"] * 5


def test_a_survey_s_answers_stay_categories_in_any_order(blended):
    values = [*map(str, range(15)), "15+"] * 20
    assert [x["visits"] for x in blended(values, "visits")[1]] == values


def test_values_that_never_repeat_are_left_out(blended):
    result, xs = blended([f"order {i}" for i in range(2000)])
    assert xs == [{"colour": "red"}] * 2000
    assert "never repeat" in result.columns["site"]


def test_the_limit_of_indicators_is_told(read):
    with pytest.warns(UserWarning, match='"c" has more than 100 categories'):
        read("c,y\n" + "".join(f"v{i % 150},0.5\n" for i in range(600)))


def test_a_warm_start_keeps_the_trained_models_way(write, blended):
    log = write("c,y\nred,0.5\n")
    replay(log, "y", checkpoint="own", **recorder())
    EVENTS.clear()
    replay(log, "y", warm_start="own", gate=False)
    assert [x for x, _ in EVENTS] == [{"c=red": 1}]
    blended(["p"], checkpoint="blend")
    assert blended(["p"], warm_start="blend")[1] == [{"site": "p", "colour": "red"}]
