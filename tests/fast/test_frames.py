"""`learn_many` and `predict_many` mean a loop over the rows."""

import math

import pandas as pd
import pyarrow as pa
import pytest
from river import tree

from online_curriculum import CurriculumClassifier
from online_curriculum._fast import _choice
from online_curriculum.learners import _frames
from tests.fast import streams


def frame_of(classifies, faults):
    xs, ys = zip(*streams.stream(0, classifies, faults, rows=2500), strict=True)
    return pd.DataFrame(xs, index=range(10, 2510)), pd.Series(ys)


def assert_same_as_a_loop(make, frame, ys):
    ours, plain, rows = make(), make(), frame.to_dict("records")
    ours.learn_many(frame, ys)
    for x, y in zip(rows, ys.tolist(), strict=True):
        plain.learn_one(x, y)
    assert streams.contents(ours) == streams.contents(plain)
    predictions = ours.predict_many(frame)
    assert predictions.tolist() == [plain.predict_one(x) for x in rows]
    assert predictions.index.equals(frame.index)


@pytest.mark.slow
@pytest.mark.parametrize("classifies", [False, True])
@pytest.mark.parametrize(
    "faults", [{"spikes", "wild", "step"}, {"missing", "burst"}, {"categories"}], ids=len
)
@pytest.mark.parametrize("teacher", ["annealed", "blend"])
def test_the_block_path_gives_what_a_loop_gives(classifies, faults, teacher, monkeypatch):
    monkeypatch.setattr(_choice, "WORTH_ROWS", 0)
    monkeypatch.setattr(_frames, "BLOCK_ROWS", 1000)
    frame, ys = frame_of(classifies, faults)
    assert_same_as_a_loop(lambda: streams.learner(teacher, classifies), frame, ys)


def test_any_model_takes_a_frame():
    frame, ys = frame_of(True, {"spikes"})
    assert_same_as_a_loop(
        lambda: CurriculumClassifier(tree.HoeffdingTreeClassifier()), frame[:400], ys[:400]
    )


def test_predictions_come_in_the_frames_own_library():
    learner, table = streams.learner("sgd", False), pa.table({"a": [1.0, 2.0]})
    learner.learn_many(table, [1.0, 2.0])
    assert learner.predict_many(table).to_pylist() == [
        learner.predict_one({"a": a}) for a in (1, 2)
    ]
    assert len(learner.predict_many(pd.DataFrame({"a": []}))) == 0


def test_a_bad_row_raises_with_its_position_after_the_earlier_ones_are_taken():
    learner = streams.learner("sgd", False)
    learner.when_invalid = "raise"
    with pytest.raises(ValueError, match=r"(?s)feature 'a' is inf.*position 2"):
        learner.learn_many(pd.DataFrame({"a": [1.0, 2.0, math.inf, 4.0]}), [1, 2, 3, 4])
    assert learner.stats.seen == 2


@pytest.mark.parametrize(
    ("features", "ys", "message"),
    [
        ([{"a": 1.0}], [1.0], "X must be a data frame"),
        (pd.DataFrame({"a": [1.0]}), pd.DataFrame({"y": [1.0]}), "y must be a series"),
        (pd.DataFrame({"a": [1.0]}), [1.0, 2.0], "X has 1 rows and y has 2"),
    ],
)
def test_bad_arguments_change_nothing(features, ys, message):
    learner = streams.learner("sgd", False)
    with pytest.raises((TypeError, ValueError), match=message):
        learner.learn_many(features, ys)
    assert learner.stats.seen == 0


def test_each_row_may_have_its_own_weight():
    frame, ys = frame_of(False, ())
    ours, plain = streams.learner("sgd", False), streams.learner("sgd", False)
    ours.learn_many(frame[:50], ys[:50], w=frame["d"][:50])
    for x, y in zip(frame[:50].to_dict("records"), ys, strict=False):
        plain.learn_one(x, y, w=x["d"])
    assert streams.contents(ours) == streams.contents(plain)


def test_a_frame_without_columns_still_has_its_rows():
    learner, frame = streams.learner("sgd", False), pd.DataFrame(index=range(3))
    learner.learn_many(frame, [1.0, 2.0, 3.0])
    assert learner.stats.seen == len(learner.predict_many(frame)) == 3
