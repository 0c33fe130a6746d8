from decimal import Decimal
from zlib import crc32

import pandas
import pyarrow as arrow
import pytest
from pyarrow import parquet

from online_curriculum._reading import Log, ReadOptions
from online_curriculum._store import _schemas
from tests.reading.recording import cells, replayed


def table(**columns):
    parquet.write_table(arrow.table(columns | {"y": [0.5, 1.5]}), "log")
    return "log"


@pytest.fixture
def load():
    def load(position=None, **columns):
        with Log(table(**columns), ReadOptions(target="y"), position) as log:
            return [row.cells for row in log.rows()], log.position

    return load


def test_long_decimal_keys_stay_apart():
    keys = [10**37 + 1, 10**37 + 2]
    rows = cells(table(k=arrow.array(map(Decimal, keys), arrow.decimal128(38, 0))))
    assert [row["k"] for row in rows] == keys


def test_a_map_is_read_by_key():
    maps = [[("a", 1), ("b", 2)], [("b", 3)]]
    rows = cells(table(m=arrow.array(maps, arrow.map_(arrow.string(), arrow.int8()))))
    assert rows == [{"m.a": 1, "m.b": 2, "y": 0.5}, {"m.b": 3, "y": 1.5}]


def test_nanoseconds_read_as_microseconds_do():
    def columns(unit, count):
        stamp = arrow.timestamp(unit, "UTC")
        inner = arrow.struct([("at", arrow.list_(stamp)), ("for", arrow.duration(unit))])
        return {
            "t": arrow.array([count] * 2, stamp),
            "n": arrow.array([{"at": [count], "for": count}] * 2, inner),
            "m": arrow.array([[("k", count)]] * 2, arrow.map_(arrow.string(), stamp)),
        }

    rows = cells(table(**columns("ns", 1_500_000_001)), checkpoint="state")
    assert rows == cells(table(**columns("us", 1_500_000)))
    # To the checkpoint it is the same log, so no row is predicted again.
    assert replayed("log", skip="1..", checkpoint="state")[0] == []
    assert (rows[0]["t"], rows[0]["n.for"]) == ("1970-01-01 00:00:01.500000+00:00", 1.5)


def test_a_position_of_the_first_release_resumes(load):
    checksum = crc32(b"{'a': 'p', 'y': 0.5}")
    position = {"finished": (), "lines": 1, "checksum": checksum, "layout": None}
    state = _schemas.run_from_2(_schemas.run_from_1({"position": position}))
    rows, end = load(_schemas.run_from_3(state)["position"], a=["p", "q"])
    assert rows == [{"a": "q", "y": 1.5}]
    assert load(end, a=["p", "q"]) == ([], end)


def position_after(lines, kind, checksum):
    position = {"finished": (), "lines": lines, "checksum": checksum, "layout": None}
    return position | {"checksum_kind": kind, "by_time": False}


@pytest.mark.parametrize(
    ("kind", "is_frame", "text"),
    [
        ("json", False, '{"a": "p", "b": 1, "y": 0.5}'),
        ("used", False, '{"a": "p", "y": 0.5}'),
        ("used", True, '["p", 1, 0.5]'),
    ],
)
def test_a_position_with_an_older_checksum_resumes_in_chunks(kind, is_frame, text):
    frame = pandas.DataFrame({"a": ["p"] * 20_000, "b": 1, "y": 0.5})
    frame.to_parquet("log")
    start, end = (position_after(n, kind, crc32(text.encode() * n)) for n in (9_000, 20_000))
    with Log(frame if is_frame else "log", ReadOptions(target="y", ignore="b"), start) as log:
        *_, chunk = log.rows_and_chunks(lambda: 20_000)
        assert (chunk.row(len(chunk) - 1).line, log.position) == (20_000, end)


def test_the_checksum_is_the_one_that_checkpoints_have(load):
    at = arrow.array([0, None], arrow.timestamp("ms"))
    _, position = load(n=[1, None], text=["é", None], at=at, flag=[True, False], many=[[1], []])
    assert position == position_after(2, "columns", 7938491998954287514)


@pytest.mark.parametrize("changed", [[2, 1], [1, None], [1, 3]])
@pytest.mark.parametrize("spell", [int, float, str])
def test_a_change_to_any_value_or_to_their_order_is_refused(changed, spell):
    replayed(table(a=[spell(1), spell(2)]), checkpoint="state")
    with pytest.raises(ValueError, match="different log"):
        replayed(table(a=[value and spell(value) for value in changed]), checkpoint="state")


@pytest.mark.parametrize(
    "flags", [{"ignore": ["until", "m.blob"]}, {"features": ["m.a", "site"]}], ids=str
)
def test_what_is_left_out_is_not_read_and_a_partition_is_a_column(read, tmp_path, flags):
    path = tmp_path / "site=St%20Ives" / "part-0.parquet"
    path.parent.mkdir()
    never = arrow.array([2**62], arrow.timestamp("us"))
    table = {"until": never, "m": [{"a": 2.5, "blob": b"\xff" * 300_000}], "y": [0.5]}
    parquet.write_table(arrow.table(table), path)
    assert read(path, **flags) == [({"m.a": 2.5, "site=St Ives": 1}, 0.5)]
    with pytest.raises(ValueError, match="--ignore"):
        read(path)
