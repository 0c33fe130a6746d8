"""The interface of `Log`: the same rows, positions and events in chunks as row by row."""

import pickle
import random
import subprocess
import sys
from unittest import mock

import pandas
import polars
import pyarrow
import pytest
from pyarrow import parquet

from online_curriculum._engine._chunks import batches
from online_curriculum._reading import Chunk, InputError, Log, ReadOptions, Schema
from online_curriculum.replay import replay
from tests.reading import damaged


def event_of(schema, row):
    try:
        return schema.event(row)
    except InputError as error:
        return error.reason


def read_all(source, options, size, raw_categories=True):
    """The rows and the events as text, which shows types and order; the schema; the positions."""
    rows, events, positions = [], [], {}
    with Log(source, ReadOptions(target="y", **options)) as log:
        schema = log.infer_schema(raw_categories=raw_categories)
        schema.when_refuted, schema.lines_before = "adapt", log.lines_before
        for part in log.rows_and_chunks(lambda: size):
            if isinstance(part, Chunk):
                assert len(part) <= size
                rows += map(part.row, range(len(part)))
                for batch in batches(part, schema):
                    events += map(batch.event, range(len(batch.ys)))
            else:
                rows.append(part)
                events.append(event_of(schema, part))
            positions[len(rows)] = log.position
    return list(map(repr, rows)), list(map(repr, events)), schema.to_state(), positions


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("format", damaged.FORMATS)
def test_a_damaged_log_reads_the_same_in_chunks(format, seed):
    source, options = damaged.make(format, f"{format} {seed}")
    size, is_raw = [70, 400, 100_000][seed % 3], seed % 2 == 0
    *found, positions = read_all(source, options, size, is_raw)
    *expected, every = read_all(source, options, 0, is_raw)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == theirs
    assert positions.items() <= every.items()


@pytest.mark.parametrize("notes", ["", "#group,false,false,false,false\n#default,_result,,,\n"])
def test_a_position_has_the_header_of_its_own_block_from_influxdb(write, notes):
    first = notes + ",result,table,a,y\n" + ",_result,0,1.5,0.5\n" * 150
    path = write(first + "\n" + notes + ",result,table,y,a\n" + ",_result,1,1.5,2.5\n" * 150)
    with Log(path, options := ReadOptions(target="y")) as log:
        log.infer_schema()
        steps = [(row, pickle.dumps(log.position)) for row in log.rows()]
    rows = [row for row, _ in steps]
    assert len(rows) == 300
    for count, (_, position) in enumerate(steps, 1):
        with Log(path, options, pickle.loads(position)) as log:
            assert list(log.rows()) == rows[count:]


def clean_log(format, rows):
    rng = random.Random(0)
    frame = pandas.DataFrame(
        {
            "at": pandas.date_range("2024-03-01", periods=rows, freq="min", tz="Europe/Paris"),
            "a": [rng.random() if i % 20 else None for i in range(rows)],
            "colour": rng.choices(["red", "Grün", None], k=rows),
            "site": [f"site {i % 300}" for i in range(rows)],
            "truth": [None if i % 2 else 0.5 for i in range(rows)],
            "y": [rng.random() for _ in range(rows)],
        }
    )
    match format:
        case "csv" | "quoted":
            frame.to_csv("log", index=False, quoting=int(format == "quoted"))
        case "jsonl":
            frame.to_json("log", orient="records", lines=True, date_format="iso")
        case "parquet":
            frame.to_parquet("log")
        case "pandas":
            return frame
        case "polars":
            return polars.from_pandas(frame)
    return "log"


@pytest.mark.parametrize("format", ["csv", "quoted", "jsonl", "parquet", "pandas", "polars"])
def test_a_clean_log_comes_in_long_chunks_whose_rows_the_schema_never_sees(format):
    options = ReadOptions(target="y", time="at", key="site", truth="truth")
    with Log(clean_log(format, 40_000), options) as log:
        schema = log.infer_schema(raw_categories=True)
        assert log.progress < 0.05
        chunks = [part for part in log.rows_and_chunks(lambda: 30_000) if isinstance(part, Chunk)]
        assert log.progress == 1
    assert len(chunks[0]) == 30_000
    with mock.patch.object(Schema, "event", side_effect=AssertionError):
        [batch] = batches(chunks[0], schema)
    assert batch.event(29_999) == schema.event(chunks[0].row(29_999))


@pytest.mark.parametrize("format", ["quoted", "jsonl", "parquet"])
def test_reading_a_file_does_not_import_pandas(format):
    clean_log(format, 3_000)
    program = """if True:
        import sys
        from online_curriculum._reading import Chunk, Log, ReadOptions, read_chunk
        with Log("log", ReadOptions(target="y", time="at", key="site")) as log:
            schema = log.infer_schema()
            chunks = [one for one in log.rows_and_chunks(lambda: 500) if isinstance(one, Chunk)]
        assert read_chunk(chunks[0], schema) and chunks[0].row(0)
        assert "pandas" not in sys.modules
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert not done.returncode, done.stderr


@pytest.mark.parametrize("engine", ["python", "fast"])
def test_an_undecodable_byte_is_found_on_its_line(write, engine):
    log = write(b"a,y\n" + b"1,2.5\n" * 9_000 + b"\xe9,2\n" + b"1,2.5\n" * 100)
    with pytest.raises(ValueError, match="line 9002: not utf-8"):
        replay(log, "y", model="linear", engine=engine)


@pytest.mark.parametrize("engine", ["python", "fast"])
def test_a_time_that_python_cannot_hold_is_found_in_its_row(engine):
    times = pyarrow.array([0] * 2_000 + [2**62], pyarrow.timestamp("us"))
    parquet.write_table(pyarrow.table({"at": times, "y": [0.5] * 2_001}), "log")
    with pytest.raises(ValueError, match="line 2001: a time cannot be read"):
        replay("log", "y", model="linear", engine=engine)


def test_a_frame_of_mixed_objects_keeps_each_value():
    keys = pandas.Series([2**60 + 1, 0.5] * 1_000, dtype=object)
    frame = pandas.DataFrame({"key": keys, "a": 1.5, "y": 0.5})
    result = replay(frame, "y", key="key", model="linear", engine="fast")
    assert {key: counts["seen"] for key, counts in result.keys.items()} == {
        str(2**60 + 1): 1_000,
        "0.5": 1_000,
    }
