import contextlib
import shutil

import pyarrow as arrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from tests.reading.recording import replayed

HEAD = "Title\na,b,y\n1,p,0.5\n"
ROWS = ["2,q,1.25\n", '3,"two\nlines",2.5\n', "\n", "ragged\n", '4,"open,3.5\n', "5,r,10.75\r\n"]


def run(paths, checkpoint="state", **options):
    """Every row is skipped, so that the dead letters show its cells."""
    return replayed(paths, checkpoint=checkpoint, skip="1..", **options)


def test_a_run_resumes_after_any_row(write, resumes):
    texts = [
        HEAD + "".join(ROWS),
        '{"y": 1}\n\nbroken\n{"y": 2}',
        "a,b,y\n7,s,1\n",
        "8,t,2\n9,u,3\n",
    ]
    paths = [write(text, f"{i}.log") for i, text in enumerate(texts)]
    assert len(resumes(paths)) == 12


@settings(deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(ROWS), max_size=8), st.data())
def test_a_log_cut_at_any_byte_resumes_as_if_it_had_been_whole(tmp_path_factory, rows, data):
    whole = (HEAD + "".join(rows)).encode()
    path = tmp_path_factory.mktemp("growing") / "log.csv"
    # The flags keep a cut cell from changing its column's kind, which would start the run again.
    kinds = {"number": "a", "category": "b"}
    with contextlib.chdir(path.parent):
        path.write_bytes(whole[: data.draw(st.integers(len(HEAD), len(whole)))])
        run(path, **kinds)
        path.write_bytes(whole)
        events, *outputs = run(path, **kinds)
        assert 1 not in [x["a"] for x, _ in events]
        assert outputs == [*run(path, None, **kinds)[1:]]


def test_a_last_line_without_a_newline_is_used_but_not_checkpointed(write):
    path = write(HEAD + "2,q,1")
    (_, last), predictions, letters = run(path)
    assert [letter["y"] for letter in letters] == ["0.5", "1"]
    for _ in range(2):
        assert run(path) == ([last], predictions, letters)


def test_files_can_be_added_at_the_end(write):
    first, second = write(HEAD + "2,q,1"), write("a,b,y\n3,r,2\n", "next.csv")
    # With predictions the run would start again, to give each the name of its file.
    run(first, predictions=None)
    assert [x["a"] for x, _ in run([first, second], predictions=None)[0]] == [2, 3]


@pytest.mark.parametrize(
    "changed", [HEAD.replace("0.5", "0.6"), HEAD.replace("a,b", "b,a"), "Title\na,b,y\n", ""]
)
def test_a_different_log_is_refused(write, changed):
    run(write(HEAD))
    with pytest.raises(ValueError, match="different log"):
        run(write(changed))


def test_earlier_files_must_stay_as_they_were(write):
    paths = [write(HEAD), write(HEAD, "next.csv")]
    run(paths)
    with pytest.raises(ValueError, match="same files"):
        run(paths[:1])
    write(HEAD + ROWS[0])
    with pytest.raises(ValueError, match="has grown, but a later file"):
        run(paths)


def test_parquet_resumes_by_its_rows(tmp_path):
    path = tmp_path / "log.parquet"
    parquet.write_table(arrow.table({"y": [0.5, 1.5]}), path)
    run(path)
    parquet.write_table(arrow.table({"y": [0.5, 1.5, 2.5]}), path)
    shutil.copy("state", "earlier")
    events, _, letters = run(path)
    assert (len(events), [letter["y"] for letter in letters]) == (1, [0.5, 1.5, 2.5])
    parquet.write_table(arrow.table({"y": [0.5, 9.5, 2.5]}), path)
    with pytest.raises(ValueError, match="different log"):
        run(path, "earlier")


@pytest.mark.slow
def test_lines_and_positions_stay_exact_through_a_long_log(write):
    # Long clean stretches, with breaks that fall at every offset in the reader's batches.
    text = HEAD + "".join(ROWS[0] * (100 + i) + ROWS[1] + ",,\n" for i in range(70))
    path = write(text)
    events, predictions, letters = run(path, checkpoint_every=997, keep_checkpoints=20)
    lines = enumerate(text.splitlines(), 1)
    assert [(row["_oc_line"], row["a"]) for row in letters] == [
        (number, line[0]) for number, line in lines if line[0].isdigit()
    ]
    for count in range(997, len(events), 997):
        assert run(path, f"state.at-{count}") == (events[count:], predictions, letters)
