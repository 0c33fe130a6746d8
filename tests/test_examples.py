import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def output_of(script, *arguments):
    command = [sys.executable, ROOT / script, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def figure(pattern, text):
    return float(re.search(pattern + r"\s*([\d.,]+)", text)[1].replace(",", ""))


def test_learn_one():
    text = output_of("examples/learn_one.py")
    assert figure("gated MAE:", text) < figure("bare MAE:", text) / 10


@pytest.mark.slow
def test_async_stream():
    assert re.findall(r"seen=(\d+)", output_of("examples/async_stream.py")) == ["1000", "3000"]


@pytest.mark.slow
def test_replay_log():
    text = output_of("examples/replay_log.py")
    assert figure("with the gate:", text) < figure("without the gate:", text) / 1.5


@pytest.mark.broker
@pytest.mark.usefixtures("redis_program")
def test_consume_redis():
    text = output_of("examples/consume_redis.py")
    assert re.findall(r"seen=(\d+)", text) == ["500", "1002"]
    assert "Not learned: -9999" in text


@pytest.mark.spark
@pytest.mark.usefixtures("spark_is_installed")
def test_spark_per_key():
    pairs = re.findall(r"predicted (\S+), true (\S+)", output_of("examples/spark_per_key.py"))
    assert len(pairs) == 3
    assert all(float(found) == pytest.approx(float(true), abs=0.5) for found, true in pairs)


@pytest.mark.slow
def test_forecast_metric():
    text = output_of("examples/forecast_metric.py")
    assert figure("gated MAE:", text) < figure("last value MAE:", text) < figure("bare MAE:", text)


@pytest.mark.slow
def test_race_teachers():
    text = output_of("examples/race_teachers.py")
    assert figure("Python MAE:", text) < figure("unraced MAE:", text)


@pytest.mark.slow
def test_serve_late_labels():
    text = output_of("examples/serve_late_labels.py")
    assert figure("expired:", text) == 10
    assert figure("by van:", text) == pytest.approx(24, abs=1)
