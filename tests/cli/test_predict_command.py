import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from river import time_series

from online_curriculum import CurriculumRegressor, checkpoint
from online_curriculum.cli import main
from online_curriculum.replay import replay
from online_curriculum.serving import Predictor
from tests import series
from tests.brokers import helpers
from tests.replay import logs


@pytest.fixture(autouse=True)
def learner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"time": "at", "truth": "clean", "key": "site", "checkpoint": "model"}
    return replay(logs.write(Path("log.csv"), logs.eventful(400)), "y", **options).learner


@pytest.fixture
def predict(capsys):
    def run(text, model="model", *flags):
        Path("new.txt").write_text(text)
        assert main(["predict", model, "new.txt", *flags]) == 0
        return list(csv.DictReader(io.StringIO(capsys.readouterr().out)))

    return run


@pytest.mark.parametrize(
    "text",
    [
        "site,a,b,shade\nN,1.5,2,r\n",
        "Shade;B;A;Site;y\nR;2;1,5;N;junk\n",
        '{"site": "N", "a": 1.5, "b": 2, "shade": "r", "y": -9999}\n',
    ],
)
def test_a_row_is_read_as_those_of_the_log_were(text, learner, predict):
    expected = learner["N"].predict_one({"a": 1.5, "b": 2.0, "shade=r": 1})
    assert float(predict(text)[0]["prediction"]) == pytest.approx(expected)
    row = {"site": "N", "a": "1.5", "b": 2, "shade": "r"}
    assert Predictor("model").predict_one(row) == pytest.approx(expected)


def test_nothing_is_learned_and_no_file_changes(predict):
    before = {path: path.read_bytes() for path in Path().glob("model*")}
    rows = predict("site,a,b,y\n" + "N,1,2,500\n" * 300)
    assert len({row["prediction"] for row in rows}) == 1
    assert {path: path.read_bytes() for path in Path().glob("model*")} == before


def test_a_row_that_cannot_be_predicted_says_why_and_text_stays_text(predict):
    rows = predict("site,a,b\n=W,1,2\nN,heavy,2\nN,1,2\n")
    assert [bool(row["prediction"]) for row in rows] == [False, False, True]
    assert (rows[0]["key"], rows[0]["problem"]) == ("'=W", 'there is no model for the key "=W"')
    assert "is not a number" in rows[1]["problem"]
    with pytest.raises(ValueError, match="no model for the key"):
        Predictor("model").predict_one({"site": "W", "a": 1})


def test_a_cell_with_a_semicolon_is_quoted_whole():
    with pytest.raises(ValueError, match=r'"3; 4" in column "a" is not a number$'):
        Predictor("model").predict_one({"site": "N", "a": "3; 4"})


def test_a_consumers_classes_are_spelled_as_in_its_messages(predict):
    rows = [row | {"y": "high" if row["y"] > 5 else "low"} for row in logs.plain(300, spikes=0)]
    helpers.run(helpers.Listed(rows), "live")
    assert [row["prediction"] for row in predict("a,b\n2,0\n-2,0\n", "live")] == ["high", "low"]


def test_a_learner_saved_in_python_gets_numbers(predict):
    own = CurriculumRegressor(logs.linear())
    for row in logs.plain(100):
        own.learn_one({"a": row["a"], "b": row["b"]}, row["y"])
    checkpoint.save(own, "own")
    assert float(predict("a,b\n1,2\n", "own")[0]["prediction"]) == own.predict_one({"a": 1, "b": 2})


def test_a_forecaster_goes_on_from_the_end_of_its_log(predict):
    log = logs.write(Path("series.csv"), series.rows(series.daily(500)))
    trained = replay(log, "y", time="at", forecast=True, checkpoint="ahead").learner
    rows = predict("at\n" + "".join(f"{series.hour(n)}\n" for n in range(500, 512)), "ahead")
    assert [float(row["prediction"]) for row in rows] == trained.forecast(12)
    alone = Predictor("ahead")
    assert alone.predict_one({"at": str(series.hour(511))}) == trained.forecast(12)[-1]
    with pytest.raises(ValueError, match="not after the last one"):
        alone.predict_one({"at": str(series.hour(499))})


def test_for_a_forecaster_that_counts_rows_each_row_is_the_next_step(predict):
    log = logs.write(Path("series.csv"), series.rows(series.daily(200)))
    model = time_series.HoltWinters(0.2, 0.01, 0.3, seasonality=24)
    trained = replay(log, "y", model=model, checkpoint="ahead").learner
    rows = predict("at,y\n" + "x,5\n" * 6, "ahead")
    assert [float(row["prediction"]) for row in rows] == pytest.approx(trained.forecast(6))


def test_columns_that_the_model_never_had_do_not_matter(predict):
    rows = predict("site,a,b,note\nN,1,2,12\nN,1,2,call back\n")
    assert rows[0]["prediction"] == rows[1]["prediction"] != ""


def test_bad_input_leaves_the_output_as_it_was():
    assert main(["predict", "model", "log.csv", "--predictions", "out.jsonl"]) == 0
    before = Path("out.jsonl").read_text()
    assert json.loads(before.splitlines()[0])["key"] == "N"
    assert main(["predict", "model", "absent.csv", "--predictions", "out.jsonl"]) == 1
    assert Path("out.jsonl").read_text() == before


@pytest.mark.parametrize("output", ["model", "log.csv"])
def test_the_output_cannot_overwrite_an_input(output, capsys):
    assert main(["predict", "model", "log.csv", "--predictions", output]) == 1
    assert "would overwrite" in capsys.readouterr().err


@pytest.mark.slow
def test_standard_input_is_answered_line_by_line():
    command = [sys.executable, "-m", "online_curriculum", "predict", "model", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        print("site,a,b\nN,1,2", file=process.stdin, flush=True)
        assert "prediction" in process.stdout.readline()
        assert process.stdout.readline().startswith("2,")
        print("E,1,2", file=process.stdin, flush=True)
        assert process.stdout.readline().startswith("3,")


def test_a_time_in_two_columns_is_read_and_shown(predict):
    rows = [
        dict(zip(("Date", "Time"), row.pop("at").split(), strict=True)) | row
        for row in series.rows(series.daily(48))
    ]
    replay(logs.write("two.csv", rows), "y", time="Date,Time", forecast=True, checkpoint="two")
    [row] = predict("date,time\n2024-01-03,05:00\n", "two")
    assert (row["time"], row["problem"]) == ("2024-01-03 05:00", "")
