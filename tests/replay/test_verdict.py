import csv
import datetime
import random
import shutil
import statistics
from pathlib import Path

import numpy as np
import pytest

from online_curriculum.replay import _verdict, replay
from online_curriculum.replay._comparison import Comparison
from tests import checkpoints
from tests.replay import logs
from tests.stored import makers


def compared(rows, **options):
    options.setdefault("ignore", [name for name in ("at", "clean") if name in rows[0]])
    options["ignore"] = [name for name in options["ignore"] if name not in options.values()]
    return replay(logs.write("log.csv", rows), "y", compare=True, **options)


def with_peaks(is_peak):
    """Hourly rows whose peaks are real."""
    rows, rng = logs.readings(1500, spikes=0), random.Random(0)
    for i, row in enumerate(rows):
        row["at"] = datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=i)
        row["y"] = row["clean"] = row["y"] + is_peak(i, rng) * rng.uniform(80, 120)
    return rows


def judged(overall, passed, dropped):
    evidence = Comparison()
    evidence.add("passed", np.transpose([passed] * 99))
    evidence.add("dropped", np.transpose([dropped]))
    gated, ungated = ({"metrics": {"MAE": error}} for error in overall)
    return _verdict.judge(gated, ungated, evidence)["verdict"]


@pytest.mark.parametrize(
    ("overall", "passed", "dropped", "verdict"),
    [
        ((1, 2), (1, 2), (8, 9), "helped"),
        ((1, 2), (1, 2), (9, 9), "cannot tell"),
        ((1, 2), (1, 2), (9, 8), "cannot tell"),
        ((2, 1), (1, 2), (8, 9), "cannot tell"),
        ((1, 1), (1, 2), (8, 9), "cannot tell"),
        ((1, 2), (1, 1), (8, 9), "cannot tell"),
        ((1, 2), (2, 1), (8, 9), "cannot tell"),
        ((2, 1), (2, 1), (9, 9), "hurt"),
        ((1, 1), (2, 1), (9, 9), "hurt"),
        ((1, 1.01), (1, 1.01), (9, 9), "little difference"),
        ((None, 1), (1, 1), (9, 9), "hurt"),
        ((1, None), (1, 1), (9, 9), "helped"),
        ((None, None), (1, 1), (9, 9), "cannot tell"),
    ],
)
def test_the_gate_must_win_on_all_rows_and_on_those_it_passed(overall, passed, dropped, verdict):
    assert judged(overall, passed, dropped) == verdict


def test_a_gain_in_accuracy_that_costs_a_class_is_not_praised():
    evidence = Comparison()
    evidence.add("dropped", np.ones((2, 1)))
    evidence.add("passed", np.transpose([(0.1, 0.2)] * 99))
    ungated = {"metrics": {"Accuracy": 0.8, "MacroF1": 0.7}}
    verdicts = [
        _verdict.judge({"metrics": {"Accuracy": 0.9, "MacroF1": f1}}, ungated, evidence)["verdict"]
        for f1 in (0.8, 0.6)
    ]
    assert verdicts == ["helped", "cannot tell"]


@pytest.mark.parametrize(
    ("spikes", "verdict"), [(0.05, "helped"), (0.001, "helped"), (0, "little difference")]
)
def test_scattered_error_codes_need_no_truth(spikes, verdict):
    assert (
        compared(logs.plain(1000, spikes=spikes), model="linear").comparison["verdict"] == verdict
    )


@pytest.mark.parametrize(
    ("is_peak", "options", "words"),
    [
        (lambda i, _: i % 24 in (11, 12), {"time": "at"}, "all between 11:00 and 13:00"),
        (lambda i, _: i % 24 in (11, 12), {}, "recurring every 24 rows"),
        (lambda _, rng: rng.random() < 0.03, {"time": "at"}, "did not help to predict them"),
    ],
)
def test_a_gate_that_drops_real_peaks_is_not_praised_for_the_rest(is_peak, options, words):
    rows = with_peaks(is_peak)
    result = compared(rows, **options)
    assert result.metrics["MAE"] < 0.9 * result.ungated["metrics"]["MAE"]
    assert result.comparison["verdict"] == "cannot tell"
    assert words in result.comparison["summary"]
    assert compared(rows, truth="clean", **options).comparison["verdict"] == "mixed"


@pytest.mark.parametrize(
    ("target", "verdict"),
    [(-250.0, "cannot tell"), (-32768.0, "helped"), (9999999.0, "helped"), (-999.9, "helped")],
)
def test_a_repeated_target_is_a_code_only_if_loggers_write_it(target, verdict):
    rows = logs.plain(1000, spikes=0)
    for row in rows[100::24]:
        row["y"] = target
    assert compared(rows).comparison["verdict"] == verdict


def test_only_the_truth_can_praise_a_gate_that_raised_the_mean_error():
    rows = logs.readings(1500, spikes=0)
    for row in rows[1100:]:
        row["y"] = logs.SPIKE
    options = {"pacing": "adaptive:wait=500", "max_hold": 9}
    result = compared(rows + logs.readings(300, spikes=0, seed=1), **options)
    assert result.metrics["MAE"] > 1.5 * result.ungated["metrics"]["MAE"]
    assert result.comparison["verdict"] == "cannot tell"
    assert "22% of the rows, including the fault code -9999" in result.comparison["summary"]
    assert compared(rows, truth="clean", **options).comparison["verdict"] == "helped"


@pytest.mark.parametrize("options", [{}, {"key": "site", "delay": 45}, {"passes": 2}])
def test_the_rows_passed_are_those_that_are_not_dead_letters(options):
    files = {"predictions": "out.csv", "dead_letter": "dead.csv"}
    result = compared(logs.eventful(900), **files, **options)
    dead = {row["_oc_line"] for row in logs.read("dead.csv")}
    last = {row["line"]: row for row in logs.read("out.csv") if row["target"]}
    for group, is_dead in (("passed", False), ("dropped", True)):
        rows = [row for line, row in last.items() if (line in dead) == is_dead]
        means = {
            side: statistics.fmean(abs(float(row["target"]) - float(row[name])) for row in rows)
            for side, name in (("gated", "prediction"), ("ungated", "ungated_prediction"))
        }
        assert result.comparison[group] == pytest.approx({"rows": len(rows), **means})


def test_a_checkpoint_without_the_evidence_gives_no_verdict():
    options = {"time": "step", "delay": 5, "report": "report.html"}
    shutil.copy(Path(makers.__file__).parent / "v1" / "replay.ckpt", "state")
    with open("log.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, ["step", "a", "b", "y"])
        writer.writeheader()
        writer.writerows(makers.rows(makers.ALL))
    comparison = replay("log.csv", "y", checkpoint="state", **options).comparison
    assert comparison["verdict"] == "cannot tell"
    assert "too old" in comparison["summary"]


def test_a_row_is_kept_only_while_it_is_held_or_awaits_its_label():
    compared(logs.eventful(1500), key="site", delay=20, checkpoint="state")
    state = checkpoints.replay_state("state")
    held = sum(learner.stats.held for learner in state["sides"][0]["learners"].values())
    assert len(state["scoreboard"]["unsettled"]) == held
    assert len(state["scoreboard"]["unarrived"]) <= 20
