"""The limits on keys and on waiting rows. Each is lowered, so that a small log reaches it."""

import collections
import logging

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from online_curriculum._engine import _delay, _joining, _runner
from online_curriculum.replay import replay
from tests.brokers import helpers
from tests.brokers.test_fleet import KEYED, fleet, last_status
from tests.engine.test_clock import CLICKS, traffic
from tests.replay import logs
from tests.replay.test_late_labels import run


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_key_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(_runner, "MAX_KEYS", 2)
    with pytest.raises(ValueError, match=r"log\.csv, line 4: --key has more than 2 "):
        replay(logs.write("log.csv", logs.eventful(50)), "y", key="site")


def test_at_the_limit_new_keys_are_rejected_until_an_idle_one_is_retired(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "online_curriculum")
    monkeypatch.setattr(_runner, "MAX_KEYS", 2)
    rows = [*fleet(20, "pq"), *fleet(60, "pr", 20)]
    learners = helpers.run(
        helpers.Listed(rows), "state", retire_after=30, task="regression", **KEYED
    )
    assert {key: one.stats.seen for key, one in learners.items()} == {"p": 40, "r": 15}
    reasons = [letter["_oc_reason"][:13] for letter in helpers.letters("state")]
    assert reasons == ["too many keys"] * 15
    status = last_status(caplog)
    assert (status["seen"], status["rejected"], status["keys"], status["retired"]) == (80, 15, 2, 1)


def test_too_many_waiting_labels_are_refused(monkeypatch):
    monkeypatch.setattr(_delay, "MAX_WAITING", 20)
    with pytest.raises(ValueError, match="more than 20 rows are waiting"):
        replay(logs.write("log.csv", logs.plain(50)), "y", delay=21)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 8), st.sampled_from(["a", "y", "ay"])), max_size=40))
def test_no_row_vanishes_and_no_more_than_the_cap_wait(monkeypatch, arrivals):
    monkeypatch.setattr(_joining, "MAX_UNJOINED", 3)
    messages = [{"id": "first", "a": 0.5, "y": 0.5}]
    messages += [{"id": n} | dict.fromkeys(names, 1.5) for n, names in arrivals]
    result, letters = run(messages, gate=False, task="regression", label_timeout=9)
    labels = sum("y" in message for message in messages)
    assert result.events["learned"] + sum("y" in letter for letter in letters) == labels
    assert result.events["rejected"] == len(letters)
    reasons = collections.Counter(letter["_oc_reason"].endswith("the log") for letter in letters)
    assert reasons[True] <= 3


def test_a_row_that_is_pushed_out_gets_no_default_label(monkeypatch):
    monkeypatch.setattr(_joining, "MAX_UNJOINED", 20)
    result = replay(logs.write("log.jsonl", traffic("a", range(500))), "y", **CLICKS)
    assert result.events["learned"] < 20
    assert "20 were waiting, which is the limit" in result.warnings[0]
