import pickle

import pyarrow as arrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from online_curriculum._reading import InputError, Log, ReadOptions

OPTIONS = ReadOptions(target="y")
HEAD = "Title\na,b,y\n1,p,0.5\n"
ROWS = ["2,q,1.25\n", '3,"two\nlines",2.5\n', "\n", "ragged\n", '4,"open,3.5\n', "5,r,10.75\r\n"]


def run(paths, position=None):
    """The rows that the final checkpoint covers, its position, and the rows after it."""
    rows, saved = [], []
    with Log(paths, OPTIONS, pickle.loads(pickle.dumps(position))) as log:
        if position is None:
            log.infer_schema()
        for row in log.rows(lambda: saved.append((len(rows), log.position))):
            rows.append(row)
    [(count, position)] = saved
    return rows[:count], position, rows[count:]


def test_a_run_resumes_after_any_row(write):
    texts = [
        HEAD + "".join(ROWS),
        '{"y": 1}\n\nbroken\n{"y": 2}',
        "a,b,y\n7,s,1\n",
        "8,t,2\n9,u,3\n",
    ]
    paths = [write(text, f"{i}.log") for i, text in enumerate(texts)]
    with Log(paths, OPTIONS) as log:
        log.infer_schema()
        positions, rows = [log.position], []
        for row in log.rows():
            rows.append(row)
            positions.append(log.position)
    assert len(rows) == 12
    for count, position in enumerate(positions):
        assert run(paths, position)[0] == rows[count:]


@settings(deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(ROWS), max_size=8), st.data())
def test_a_log_cut_at_any_byte_resumes_as_if_it_had_been_whole(tmp_path_factory, rows, data):
    whole = (HEAD + "".join(rows)).encode()
    path = tmp_path_factory.mktemp("growing") / "log.csv"
    path.write_bytes(whole[: data.draw(st.integers(len(HEAD), len(whole)))])
    before, position, _ = run(path)
    path.write_bytes(whole)
    after, _, tail = run(path, position)
    unbroken, _, unbroken_tail = run(path)
    assert before + after + tail == unbroken + unbroken_tail


def test_a_last_line_without_a_newline_is_used_but_not_checkpointed(write):
    path = write(HEAD + "2,q,1")
    _, position, [last] = run(path)
    assert last.cells["y"] == "1"
    assert run(path, position) == ([], position, [last])


def test_files_can_be_added_at_the_end(write):
    first, second = write(HEAD + "2,q,1"), write("a,b,y\n3,r,2\n", "next.csv")
    rows, _, _ = run([first, second], run(first)[1])
    assert [row.cells["a"] for row in rows] == ["2", "3"]


@pytest.mark.parametrize(
    "changed", [HEAD.replace("0.5", "0.6"), HEAD.replace("a,b", "b,a"), "Title\na,b,y\n", ""]
)
def test_a_different_log_is_refused(write, changed):
    position = run(write(HEAD))[1]
    with pytest.raises(InputError, match="different log"):
        run(write(changed), position)


def test_earlier_files_must_stay_as_they_were(write):
    paths = [write(HEAD), write(HEAD, "next.csv")]
    position = run(paths)[1]
    with pytest.raises(InputError, match="same files"):
        run(paths[:1], position)
    write(HEAD + ROWS[0])
    with pytest.raises(InputError, match="has grown, but a later file"):
        run(paths, position)


def test_parquet_resumes_by_its_rows(tmp_path):
    path = tmp_path / "log.parquet"
    parquet.write_table(arrow.table({"y": [0.5, 1.5]}), path)
    position = run(path)[1]
    parquet.write_table(arrow.table({"y": [0.5, 1.5, 2.5]}), path)
    assert [row.cells for row in run(path, position)[0]] == [{"y": 2.5}]
    parquet.write_table(arrow.table({"y": [0.5, 9.5, 2.5]}), path)
    with pytest.raises(InputError, match="different log"):
        run(path, position)


def test_lines_and_positions_stay_exact_through_a_long_log(write):
    # Long clean stretches, with breaks that fall at every offset in the reader's batches.
    text = HEAD + "".join(ROWS[0] * (100 + i) + ROWS[1] + ",,\n" for i in range(70))
    path = write(text)
    with Log(path, OPTIONS) as log:
        rows, positions = zip(*((row, log.position) for row in log.rows()), strict=True)
    lines = enumerate(text.splitlines(), 1)
    assert [(row.line, row.cells["a"]) for row in rows] == [
        (number, line[0]) for number, line in lines if line[0].isdigit()
    ]
    for index in range(0, len(rows), 997):
        assert run(path, positions[index])[0] == list(rows[index + 1 :])
