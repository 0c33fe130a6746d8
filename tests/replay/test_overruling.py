import datetime
import json
import os
import shutil

import pytest
from river import linear_model

from online_curriculum import CurriculumRegressor, DivergenceWarning, checkpoint
from online_curriculum.replay import replay
from tests.replay import logs


def hourly(count):
    start = datetime.datetime(2024, 3, 1)
    stamps = (start + datetime.timedelta(hours=i) for i in range(count))
    rows = logs.plain(count, spikes=0)
    return [
        {"at": f"{stamp:%d/%m/%Y %H:%M}"} | row for stamp, row in zip(stamps, rows, strict=True)
    ]


@pytest.mark.parametrize("name", ["dead.csv", "dead.jsonl"])
def test_a_dead_letter_has_its_explanation_under_the_columns_own_name(name):
    replay(logs.write("log.csv", logs.plain(300)), "Y", dead_letter=name)
    with open(name) as file:
        letters = logs.read(name) if name.endswith("csv") else list(map(json.loads, file))
    assert letters and all(letter["_oc_reason"] == "target" for letter in letters)
    assert all(letter["_oc_explanation"].startswith("y is -9999, outside ") for letter in letters)


@pytest.mark.parametrize("valid", [["Y=-50..", " a = ..2.5"], {"y": (-50, None), "a": (None, 2.5)}])
def test_valid_ranges_go_to_the_target_and_the_features(valid):
    rows = logs.plain(600)
    result = replay(logs.write("log.csv", rows), "y", valid=valid)
    assert result.reasons == {"range": sum(row["y"] < -50 or row["a"] > 2.5 for row in rows)}


@pytest.mark.parametrize(
    ("valid", "message"),
    [
        ("y=1-5", "COLUMN=LOW..HIGH"),
        ("y=0,5..2", "point for decimals"),
        ("y=1...5", "COLUMN=LOW..HIGH"),
        ("y=5..1", "low end first"),
        (["y=0..", "Y=..30"], "twice"),
        ("nope=0..1", "not a column"),
        ("site=0..1", "quantity"),
    ],
)
def test_a_range_that_cannot_be_used_is_refused(valid, message):
    with pytest.raises(ValueError, match=message):
        replay(logs.write("log.csv", logs.eventful(100)), "y", valid=valid)


@pytest.mark.parametrize(
    "skip",
    [
        "25..48",
        "2024-03-02..2024-03-02",
        "02/03/2024 00:00..2024-03-02T23:00",
        ["25..30", "31..48"],
    ],
)
@pytest.mark.parametrize("options", [{}, {"delay": "3h"}, {"passes": 2}])
def test_a_skipped_stretch_is_counted_but_neither_learned_nor_scored(skip, options):
    rows = hourly(400)
    options = options | {"time": "at", "compare": True}
    without = replay(logs.write("without.csv", rows[:24] + rows[48:]), "y", **options)
    for row in rows[24:48]:
        row["y"] += 3
    result = replay(logs.write("log.csv", rows), "y", skip=skip, dead_letter="dead.csv", **options)
    assert (logs.weights(result.learner), result.metrics) == (
        logs.weights(without.learner),
        without.metrics,
    )
    assert (
        result.events["dropped"]
        == result.ungated["events"]["dropped"]
        == 24 * options.get("passes", 1)
    )
    letters = [(int(row["_oc_line"]), row["_oc_reason"]) for row in logs.read("dead.csv")]
    assert letters == [(line, "skipped") for line in range(26, 50)]


@pytest.mark.parametrize(
    ("skip", "message"),
    [("5", "FROM..TO"), ("9..5", "before it starts"), ("2024-03-01..2024-03-02", "need --time")],
)
def test_a_stretch_that_cannot_be_read_is_refused(skip, message):
    with pytest.raises(ValueError, match=message):
        replay(logs.write("log.csv", logs.plain(50)), "y", skip=skip)


@pytest.mark.parametrize(
    ("skip", "lines"),
    [
        ("2024-03-02..2024-03-02", range(26, 50)),
        ("2024-03-02T01..2024-03-02T06", range(27, 33)),
        ("2024-03-01T14:00Z..2024-03-01T15:00Z", range(26, 28)),
    ],
)
def test_a_time_without_an_offset_is_on_the_logs_clock(skip, lines):
    rows = hourly(100)
    for i, row in enumerate(rows):
        row["at"] = f"2024-03-{1 + i // 24:02}T{i % 24:02}:00+10:00"
    replay(logs.write("log.csv", rows), "y", time="at", skip=skip, dead_letter="dead.csv")
    assert [int(row["_oc_line"]) for row in logs.read("dead.csv")] == list(lines)


def test_a_stretch_that_meets_no_row_gives_a_warning():
    with pytest.warns(UserWarning, match="2042-03-02..2042-03-02 met no row"):
        replay(logs.write("log.csv", hourly(400)), "y", time="at", skip="2042-03-02..2042-03-02")


def test_a_gate_of_the_models_own_takes_no_flag_on_resume_either():
    options = {"model": CurriculumRegressor(logs.linear(), capacity=77), "checkpoint": "state"}
    replay(logs.write("log.csv", logs.plain(100)), "y", **options)
    with pytest.raises(ValueError, match="gate of its own"):
        replay("log.csv", "y", capacity=5, **options)


def test_an_earlier_checkpoint_goes_on_past_a_bad_stretch():
    rows = logs.plain(1000, spikes=0)
    for row in rows[650:900]:
        row["y"] += 30
    options = {"checkpoint": "state", "checkpoint_every": 200, "predictions": "out.csv"}
    replay(log := logs.write("log.csv", rows), "y", keep_checkpoints=2, **options)
    assert sorted(name for name in os.listdir() if ".at-" in name) == [
        "state.at-600",
        "state.at-800",
    ]
    shutil.copy("state.at-600", "state")
    with pytest.warns(UserWarning, match=r"--skip was not given, and is now .*from row 601 on"):
        result = replay(log, "y", skip="651..900", **options)
    assert result == replay(log, "y", skip="651..900", predictions="fresh.csv")
    assert logs.read("out.csv") == logs.read("fresh.csv")


@pytest.mark.parametrize("key", [None, "site"])
def test_changed_gate_settings_are_applied_on_resume_and_said_once(key, recwarn):
    rows = logs.eventful(2400)
    options = {"checkpoint": "state", "key": key, "time": "at", "truth": "clean"}
    replay(logs.write("log.csv", rows[:1200]), "y", window=50, **options)
    for _ in range(2):
        result = replay(logs.write("log.csv", rows), "y", valid="y=-99..", capacity=70, **options)
    said = sorted(str(warning.message).split()[0] for warning in recwarn)
    assert said == ["--capacity", "--valid", "--window"]
    assert result.reasons["range"] and result.reasons["target"]
    learners = checkpoint.load("state")
    for learner in learners.values() if key else [learners]:
        assert (learner.window, learner.capacity, learner.valid_target) == (100, 70, (-99, None))


@pytest.mark.parametrize("gate", [True, False])
def test_a_model_that_diverges_is_named_in_the_result(gate):
    rows = [row | {"a": 1e4 + row["a"]} for row in logs.plain(200, spikes=0)]
    model = linear_model.LinearRegression()
    with pytest.warns(DivergenceWarning) as caught:
        result = replay(logs.write("log.csv", rows), "y", model=model, gate=gate, compare=gate)
    assert result.to_dict()["warnings"][0] == str(caught.pop().message) and not caught
    assert "warnings" not in replay("log.csv", "y").to_dict()
