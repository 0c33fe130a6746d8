from datetime import datetime

import pytest

from tests.reading.recording import cells, replayed

pandas = pytest.importorskip("pandas")

COLUMNS = {
    "at": [datetime(2024, 5, 14, 9), None, datetime(2024, 5, 14, 11)],
    "n": [1, None, 3],
    "x": [0.25, float("nan"), None],
    "ok": [True, None, False],
    "c": ["red", None, "blue"],
    "y": [0.5, 1.5, None],
}


def frames():
    yield pandas.DataFrame(COLUMNS)
    yield pandas.DataFrame(COLUMNS).convert_dtypes()
    yield pandas.DataFrame(COLUMNS).set_index("at")


@pytest.mark.parametrize("frame", list(frames()))
def test_a_frame_reads_like_its_file(read, frame):
    events = read(frame)
    assert events == read(pandas.DataFrame(COLUMNS).to_csv(index=False))
    assert events[1] == ({}, 1.5)
    assert read(frame, time="at")[1].endswith('the time in column "at" is missing; fill it in')


def test_frames_that_were_joined_read_like_their_parts(read):
    frame = pandas.DataFrame(COLUMNS).drop(columns="c").assign(word="red")
    assert read(pandas.concat([frame, frame])) == read(frame) * 2


def test_polars_reads_like_pandas(read):
    polars = pytest.importorskip("polars")
    assert read(polars.DataFrame(COLUMNS)) == read(pandas.DataFrame(COLUMNS))


def test_a_frame_resumes_and_another_is_refused(resumes):
    frame = pandas.DataFrame({0: [1, 2, 3], "y": [0.5, 1.5, 2.5]})
    assert resumes(frame) == [1, 2, 3]
    assert [row["0"] for row in cells(frame)] == [1, 2, 3]
    replayed(frame, checkpoint="finished")
    with pytest.raises(ValueError, match="the frame: a different log"):
        replayed(frame + 1, checkpoint="finished")


def test_columns_with_one_name_are_refused(read):
    with pytest.raises(ValueError, match="same name"):
        read(pandas.DataFrame([[1, 2, 3]], columns=["a", "a", "y"]))
