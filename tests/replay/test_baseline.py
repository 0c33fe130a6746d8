from pathlib import Path

import pytest

from online_curriculum.replay import _summary, replay
from tests.replay import logs


def baseline(targets, **options):
    rows = [{"a": n % 3, "k": "pq"[n % 2], "y": y} for n, y in enumerate(targets)]
    result = replay(logs.write(Path("log.csv"), rows), "y", **options)
    assert list(result.to_dict()["baseline"]) == list(result.metrics)
    return result.baseline_name, next(iter(result.baseline.values()))


@pytest.mark.parametrize(
    ("targets", "options", "name", "score"),
    [
        ([n / 2 for n in range(100)], {}, "the last value", 0.495),
        ([n / 2 for n in range(100)], {"delay": 10}, "the last value", 4.725),
        ([0.0, 1.5] * 500, {"task": "regression"}, "the running mean", 0.75),
        ([0.0, 1.5] * 500, {"task": "regression", "key": "k"}, "the last value", 0.0015),
        (["on"] * 50 + ["off"] * 50, {}, "the last label", 0.98),
        (["on", "on", "on", "off"] * 25, {}, "the commonest label", 0.74),
    ],
)
def test_it_is_the_better_guess_from_the_labels_that_have_arrived(targets, options, name, score):
    assert baseline(targets, **options) == (name, pytest.approx(score, abs=0.011))


def test_the_report_says_when_the_model_loses():
    baseline([n / 2 for n in range(300)], report="report.html")
    assert "The model loses to it" in Path("report.html").read_text()


def test_a_loss_that_faults_may_explain_is_not_called_a_plain_one():
    rows = logs.plain(600, spikes=0)
    for row in rows[300:340]:
        row["y"] = logs.SPIKE
    log = logs.write(Path("log.csv"), rows)
    assert (
        "beats it on MedianAE. That counts the 40 dropped" in _summary.remarks(replay(log, "y"))[0]
    )
    assert _summary.remarks(replay(log, "y", missing="-9999"))[0].endswith("The model beats it.")
