import pickle

import pytest

from online_curriculum.replay import replay
from tests.replay import logs


@pytest.fixture(params=["pandas", "polars"])
def library(request):
    return pytest.importorskip(request.param)


def test_a_frame_gives_its_files_result_with_the_outputs_as_frames(library):
    rows = logs.plain(400)
    result = replay(library.DataFrame(rows), "y")
    assert result == replay(
        logs.write("log.csv", rows), "y", predictions="p.csv", dead_letter="d.csv"
    )
    assert isinstance(result.predictions, library.DataFrame)
    assert list(result.predictions["prediction"]) == [
        float(r["prediction"]) for r in logs.read("p.csv")
    ]
    assert (
        sorted(result.dropped["a"]) == sorted(float(row["a"]) for row in logs.read("d.csv")) != []
    )
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_clean_frame_of_classes_drops_nothing_and_shows_its_report(library):
    rows = [{"a": n % 7, "y": "<b>" if n % 7 > 3 else "no"} for n in range(50)]
    result = replay(library.DataFrame(rows), "y", probabilities=True)
    assert (len(result.dropped), len(result.predictions["probability"])) == (0, 50)
    assert "Replay of the frame" in result._repr_html_() and "<b>" not in result._repr_html_()


def test_rows_of_pandas_keep_their_index():
    frame = pytest.importorskip("pandas").DataFrame(logs.plain(300), index=range(900, 600, -1))
    result = replay(frame, "y")
    assert list(result.predictions.index) == list(frame.index)
    assert result.dropped[["a", "b", "y"]].equals(frame.loc[result.dropped.index])


def test_a_lazy_frame_is_refused_with_what_to_do():
    with pytest.raises(TypeError, match=r"call its collect\(\)"):
        replay(pytest.importorskip("polars").LazyFrame({"a": [1], "y": [2]}), "y")
