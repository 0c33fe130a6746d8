import math
import random
import re
from pathlib import Path

import pytest
from sklearn import metrics

from online_curriculum.replay import replay
from tests.replay import logs


def clicks(count, shift):
    rng = random.Random(0)
    rows = [{"a": rng.gauss(0, 1), "noise": rng.gauss(0, 1)} for _ in range(count)]
    for row in rows:
        row["y"] = int(rng.random() < 1 / (1 + math.exp(shift - 2 * row["a"])))
    return logs.write("log.csv", rows)


@pytest.mark.parametrize("shift", [0, 5])
def test_log_loss_and_roc_auc_are_those_of_the_written_probabilities(shift):
    result = replay(clicks(2500, shift), "y", predictions="out.csv", probabilities=True)
    rows = logs.read("out.csv")
    pairs = [int(row["target"]) for row in rows], [float(row["probability"]) for row in rows]
    assert result.metrics["LogLoss"] == pytest.approx(metrics.log_loss(*pairs))
    assert result.metrics["ROCAUC"] == pytest.approx(metrics.roc_auc_score(*pairs), abs=1e-3)


def test_the_baseline_is_the_running_base_rate():
    log = clicks(1500, 5)
    labels = [int(row["y"]) for row in logs.read(log)]
    rates = [(sum(labels[:n]) + 0.5) / (n + 1) for n in range(len(labels))]
    assert replay(log, "y").baseline["LogLoss"] == pytest.approx(metrics.log_loss(labels, rates))


@pytest.mark.parametrize(
    ("shift", "metric", "measure"),
    [(0, "Accuracy", "wrong predictions"), (5, "LogLoss", "log loss")],
)
def test_log_loss_leads_where_a_class_is_rare(shift, metric, measure):
    result = replay(log := clicks(1500, shift), "y", compare=True)
    first, *_ = logs.remarks(log, "--compare")
    assert next(iter(result.metrics)) == metric
    assert re.match("The model beats .* Its (accuracy|log loss) is", first)
    assert ("log loss" in first) == (metric == "LogLoss")
    assert measure in result.comparison["summary"]
    assert ("share so far" in result.comparison["summary"]) == (metric == "LogLoss")


def test_many_classes_have_a_log_loss_and_no_roc_auc():
    rows = [{"a": n % 3 + n / 1000, "y": "pqr"[n % 3]} for n in range(600)]
    result = replay(logs.write("log.csv", rows), "y")
    assert list(result.metrics) == ["Accuracy", "MacroF1", "LogLoss"]
    assert result.baseline["LogLoss"] == pytest.approx(math.log(3), abs=0.03)
    assert result.metrics["LogLoss"] < result.baseline["LogLoss"]


def test_the_report_shows_calibration_and_the_column_that_matters():
    replay(clicks(3000, 0), "y", report="report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    dots = re.search('class="dots gated" d="(.*?)"', page.partition("Calibration")[2])[1]
    points = [(int(x) / 2000, 1 - int(y) / 2000) for x, y in re.findall(r"M(\d+) (\d+)", dots)]
    assert len(points) >= 10
    assert all(abs(given - found) < 0.1 for given, found in points)
    assert re.findall('<td title="column">(.*?)</td><td title="share">', page) == ["a", "noise"]
