import os
from pathlib import Path

import pytest

from online_curriculum.replay import replay
from tests.replay import logs


def test_every_readable_row_has_a_prediction_in_the_logs_order():
    rows = logs.eventful(200)
    replay(logs.write("log.csv", rows), "y", truth="clean", compare=True, predictions="out.csv")
    written = logs.read("out.csv")
    assert list(written[0]) == ["line", "target", "truth", "prediction", "ungated_prediction"]
    assert [(int(row["line"]), row["target"]) for row in written] == [
        (line, str(row["y"])) for line, row in enumerate(rows, 2) if row["a"] != "12 kg"
    ]
    assert all(row["prediction"] for row in written)


def test_classes_are_spelled_as_in_the_log_and_never_as_formulas():
    rows = [{"a": i % 2, "k": "@SUM(A1)", "y": ["=1+1", "plain"][i % 2]} for i in range(200)]
    rows[9]["a"] = "=cmd()"
    replay(logs.write("log.csv", rows), "y", key="k", predictions="out.csv", dead_letter="dead.csv")
    assert [list(row.values())[1:] for row in logs.read("out.csv")[-2:]] == [
        ["'@SUM(A1)", "'=1+1", "'=1+1"],
        ["'@SUM(A1)", "plain", "plain"],
    ]
    assert logs.read("dead.csv")[0]["a"] == "'=cmd()"


@pytest.mark.parametrize("name", ["dead.csv", "dead.tsv", "dead.jsonl"])
def test_dead_letters_can_be_replayed(name):
    rows = logs.plain(800)
    rows[300]["a"] = "12 kg"
    first = replay(logs.write("log.csv", rows), "y", dead_letter=name)
    again = replay(name, "y", task="regression", model="linear", gate=False, predictions="out.csv")
    assert again.events["learned"] == first.events["dropped"] > 0
    assert again.events["rejected"] == 1
    assert set(again.learner.model[-1].weights) == {"a", "b"}
    assert str(logs.SPIKE) in {row["target"] for row in logs.read("out.csv")}


def test_a_dead_letter_has_its_source_line_and_reason():
    rows = logs.plain(800)
    result = replay(logs.write("log.csv", rows), "y", dead_letter="dead.csv")
    letters = logs.read("dead.csv")
    assert len(letters) == result.events["dropped"] > 0
    for letter in letters:
        assert letter["_oc_file"] == "log.csv"
        assert float(letter["a"]) == rows[int(letter["_oc_line"]) - 2]["a"]
        assert letter["_oc_reason"] in result.reasons


@pytest.mark.parametrize(
    "outputs",
    [
        {"predictions": "log.csv"},
        {"dead_letter": "./log.csv"},
        {"report": "symbolic"},
        {"checkpoint": "hard"},
        {"predictions": "out", "dead_letter": "./out"},
        {"predictions": "state.partial", "checkpoint": "state"},
    ],
)
def test_an_output_never_overwrites_the_log_or_another_output(outputs):
    log = logs.write(Path("log.csv"), logs.plain(50))
    os.symlink(log, "symbolic")
    os.link(log, "hard")
    before = log.read_bytes()
    with pytest.raises(ValueError, match="would overwrite"):
        replay(log, "y", **outputs)
    assert log.read_bytes() == before
    assert len(os.listdir()) == 3


def test_a_wrong_target_leaves_earlier_outputs_alone():
    Path("out.csv").write_text("earlier")
    with pytest.raises(ValueError, match="nope"):
        replay(logs.write("log.csv", logs.plain(50)), "nope", predictions="out.csv")
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize("outputs", [{"predictions": "out.parquet"}, {"dead_letter": "a.jsonl.gz"}])
def test_a_format_that_cannot_be_written_is_refused(outputs):
    with pytest.raises(ValueError, match="can be written"):
        replay(logs.write("log.csv", logs.plain(9)), "y", **outputs)
    assert os.listdir() == ["log.csv"]


def test_an_unreadable_row_keeps_its_reason_when_its_dead_letter_is_replayed():
    Path("log.csv").write_text("a,y\n1,0.5\n1,2,3\n2,1e120\n3,1.5\n")
    replay("log.csv", "y", dead_letter="dead.csv")
    logs.write("more.csv", logs.plain(9))
    replay(["more.csv", "dead.csv"], "y", dead_letter="again.csv")
    assert logs.read("again.csv")[0]["_oc_reason"] == logs.read("dead.csv")[0]["_oc_reason"]
