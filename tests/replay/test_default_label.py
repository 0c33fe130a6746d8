"""Silence as a label."""

import random

import pytest

from tests.brokers import helpers
from tests.replay import logs
from tests.replay.test_late_labels import run


def clicks(count, label=1, rate=0.1):
    """Views, and for some a click soon after."""
    rng, messages = random.Random(0), []
    for n in range(count):
        messages.append({"id": n, "at": n, "a": round(a := rng.gauss(0, 1), 2)})
        if rng.random() < rate * (1.8 if a > 0 else 0.2):
            messages.append({"id": n, "at": n + 2.5, "y": label})
    return sorted(messages, key=lambda message: message["at"])


OPTIONS = {"time": "at", "label_timeout": 100}


@pytest.mark.parametrize(("label", "default"), [(1, 0), ("click", "none"), ("yes", "no")])
def test_the_model_is_that_of_the_whole_rows_in_their_order(label, default):
    messages = clicks(800, label)
    result, letters = run(messages, default_label=default, **OPTIONS)
    clicked = {message["id"] for message in messages if "y" in message}
    whole = [{"a": m["a"], "y": int(m["id"] in clicked)} for m in messages if "a" in m]
    expected, _ = run(whole[: 800 - len(letters)], id=None)
    assert result.task == "binary"
    assert result.learner.predict_proba_one({"a": 1}) == expected.learner.predict_proba_one(
        {"a": 1}
    )
    assert 98 <= len(letters) == result.reasons["expired"] <= 101
    assert result.metrics["Accuracy"] > 0.8


def test_a_label_after_the_timeout_is_counted_and_reported():
    messages = [*clicks(300, rate=0), {"id": 5, "at": 300, "y": 1}]
    result, letters = run(messages, default_label=0, **OPTIONS)
    assert (result.reasons["late"], letters[0]["id"]) == (1, 5)
    assert "given the default: 1" in result.warnings[0]


def test_a_consumer_learns_the_same_across_a_restart_without_the_flags():
    messages = clicks(1500)
    helpers.run(helpers.Listed(messages[:1200]), "state", id="id", default_label=0, **OPTIONS)
    learner = helpers.run(helpers.Listed(messages), "state")
    expected = run(messages, default_label=0, **OPTIONS)[0].learner
    assert learner.predict_proba_one({"a": 1}) == expected.predict_proba_one({"a": 1})


def test_without_the_flag_labels_of_one_class_get_a_warning():
    with pytest.warns(UserWarning, match="pass --default-label"):
        run(clicks(400), **OPTIONS)


def test_it_needs_a_timeout():
    with pytest.raises(ValueError, match="--label-timeout"):
        run([{"id": 1} | logs.plain(1)[0]], default_label=0)
