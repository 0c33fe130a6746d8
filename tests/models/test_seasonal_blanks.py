"""What a feature counts as in a row that has no value for it."""

import random

import pytest

from online_curriculum import CurriculumForecaster, models
from online_curriculum.replay import replay
from online_curriculum.serving import Predictor
from tests import series

DAYS = 500


def day(n, **features):
    return {"at": series.hour(24 * n), **features}


def trained(rows, *, gate=False):
    """On the features and the true value of each day."""
    rng, model = random.Random(0), models.forecaster()
    model = CurriculumForecaster(model) if gate else model
    for n, (features, y) in enumerate(rows):
        model.learn_one(y + rng.gauss(0, 2), day(n, **features))
    return model


def promotions(values, share, blank=None):
    rng = random.Random(1)
    for _ in range(DAYS):
        value = rng.choice(list(values))
        yield ({"deal": value}, 100 + values[value]) if rng.random() < share else (blank or {}, 100)


def temperatures():
    rng, value = random.Random(2), 20.0
    for _ in range(DAYS):
        yield (value := 20 + 0.95 * (value - 20) + rng.gauss(0, 1))


@pytest.mark.parametrize("gate", [False, True])
@pytest.mark.parametrize(
    ("values", "share", "blank"),
    [
        ({1: 150}, 0.08, None),
        ({1: 150}, 0.08, {"deal": None}),
        ({1: 150}, 0.7, None),
        ({0.1: 50, 0.2: 100, 0.3: 150}, 0.1, None),
        ({"sale": 150, "coupon": 60}, 0.15, None),
    ],
    ids=["flag", "None", "on most days", "discounts", "words"],
)
def test_a_promotion_counts_though_ordinary_days_are_blank(values, share, blank, gate):
    model = trained(promotions(values, share, blank), gate=gate)
    for value, effect in values.items():
        xs = [day(DAYS + 5), day(DAYS + 6, deal=value), day(DAYS + 7)]
        assert model.forecast(3, xs) == pytest.approx([100, 100 + effect, 100], abs=12)


@pytest.mark.parametrize(("on", "off"), [("1", ""), ("Xmas", ""), ("bogof", "none"), ("0.2", "")])
def test_a_promotion_in_a_log_counts_though_ordinary_days_are_blank(on, off, tmp_path):
    rng, lines = random.Random(0), ["at,deal,sales"]
    for n, (features, y) in enumerate(promotions({on: 150}, 0.08)):
        lines.append(f"{day(n)['at']},{features.get('deal', off)},{y + rng.gauss(0, 2):.2f}")
    (tmp_path / "log.csv").write_text("\n".join(lines) + "\n")
    replay(tmp_path / "log.csv", "sales", time="at", forecast=True, checkpoint=tmp_path / "model")
    served, at = Predictor(tmp_path / "model"), str(day(DAYS + 5)["at"])
    forecasts = [served.predict_one({"at": at, "deal": deal}) for deal in (on, off)]
    assert forecasts == pytest.approx([250, 100], abs=10)


@pytest.mark.parametrize(
    "is_missing",
    [
        lambda n: False,
        lambda n: n % 17 == 5,
        lambda n: n % 3 == 1,
        lambda n: n % 4 > 0,
        lambda n: n >= DAYS - 200,
        lambda n: n < 300,
    ],
    ids=["never", "now and then", "often", "mostly", "in a long outage", "at first"],
)
def test_a_missing_reading_stays_as_it_was(is_missing):
    rows = [({} if is_missing(n) else {"heat": x}, 5 * x) for n, x in enumerate(temperatures())]
    model, last = trained(rows), [x["heat"] for x, _ in rows if x][-1]
    assert model.forecast(1, [day(DAYS)]) == model.forecast(1, [day(DAYS, heat=last)])


def test_a_missing_category_stays_as_it_was():
    modes = random.Random(3).choices("abc", k=DAYS)
    model = trained(({"mode": mode}, 100 + 50 * (mode == "a")) for mode in [*modes[1:], "a"])
    assert model.forecast(1, [day(DAYS)]) == model.forecast(1, [day(DAYS, mode="a")])


def test_a_forecast_without_features_changes_none():
    model = trained([*promotions({1: 150}, 0.08), ({"deal": 1}, 250)])
    assert model.forecast(3) == pytest.approx([250] * 3, abs=10)
    assert model.forecast(1) == model.forecast(3)[:1]
