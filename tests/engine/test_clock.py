"""The clock, and what late rows may cost."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from online_curriculum._engine._clock import Clock
from online_curriculum.replay import replay
from tests.brokers import helpers
from tests.replay import logs

CLICKS = {"id": "id", "time": "at", "label_timeout": 100, "default_label": 0, "gate": False}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@given(st.lists(st.integers(0, 2000), min_size=1, max_size=80), st.integers(1, 300))
def test_the_clock_never_advances_by_more_than_the_latest_believed_time(times, far):
    clock = Clock()
    for count, time in enumerate(times, 1):
        clock.follow(time, far, count)
        assert clock.now == clock.time - times[0] <= max(times[:count]) - times[0]


def traffic(source, times, seed=0):
    """Views, of which every third is clicked before the timeout, in order of time."""
    rng, rows = random.Random(seed), []
    for n, time in enumerate(times):
        rows.append({"id": f"{source}{n}", "at": time, "a": rng.random()})
        rows += [{"id": f"{source}{n}", "at": time + rng.randint(1, 95), "y": 1}] * (n % 3 == 0)
    return sorted(rows, key=lambda row: row["at"])


@pytest.mark.parametrize(
    ("lag", "batch"), [(150, 2), (150, 30), (5000, 30), (5000, 600), (-5000, 30)]
)
def test_a_source_whose_times_are_off_costs_no_other_row(lag, batch):
    live, rows = traffic("live", range(10_000, 11_500)), []
    other = traffic("late", [10_000 - lag + n * (0.1 if lag < 0 else 1) for n in range(900)])
    for start in range(0, len(live), 200):
        rows += live[start : start + 200] + other[:batch]
        del other[:batch]
    replay(logs.write("log.jsonl", rows), "y", dead_letter="dead.jsonl", **CLICKS)
    with open("dead.jsonl") as file:
        lost = [row for row in map(json.loads, file) if row["id"].startswith("live")]
    assert all("the log ended" in row["_oc_reason"] and row["at"] > 11_300 for row in lost)


def test_logs_of_the_same_period_that_follow_each_other_are_all_learned():
    rows = traffic("a", range(1000)) + traffic("b", range(1000))
    result = replay(logs.write("log.jsonl", rows), "y", **CLICKS)
    assert (list(result.reasons), result.events["learned"] > 1900) == (["expired"], True)


@pytest.mark.parametrize("batch", [2, 400])
def test_late_rows_retire_no_live_key(batch):
    live = [{"at": 10_000 + n, "host": f"h{n % 20}", "a": n % 7, "y": n / 3} for n in range(200)]
    late = [{"at": n, "host": "late", "a": n % 7, "y": n / 3} for n in range(batch)]
    rows = live[:100] + late + live[100:]
    source = helpers.Listed([json.dumps(row).encode() for row in rows])
    learners = helpers.run(source, "live.ckpt", key="host", time="at", retire_after=60)
    assert [learners[f"h{n}"].stats.seen for n in range(20)] == [10] * 20
