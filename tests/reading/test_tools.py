"""Replies, dumps and exports of other tools read like the plain files with the same data."""

import gzip
import json
import re
import warnings

import pytest

from online_curriculum.replay import replay
from tests.reading import recording
from tests.reading.recording import Rejected, Trained, cells_of, records
from tests.replay import logs

ROWS = [{"a": 1.5, "y": 0.5}, {"a": 2.5, "y": 1.5}]
EVENTS = [({"a": 1.5}, 0.5), ({"a": 2.5}, 1.5)]
LINES = list(map(json.dumps, ROWS))


@pytest.fixture
def cells(write):
    def cells(text, **options):
        return recording.cells(write(text), **options)

    return cells


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "reply",
    [
        {"Label": "Load", "Datapoints": ROWS},
        {"jsonrpc": "2.0", "result": [{k: str(v) for k, v in r.items()} for r in ROWS], "id": 1},
        {"links": [{"rel": "next"}], "data": {"count": 2, "items": ROWS}},
        {"Results": [{"Id": "m", "a": [1.5, 2.5], "y": [0.5, 1.5]}], "Messages": []},
    ],
)
def test_the_rows_in_a_reply_are_found(read, write, resumes, reply, indent):
    text = json.dumps(reply, indent=indent)
    assert read(text) == read(gzip.compress(text.encode("utf-16"))) == EVENTS
    assert read(f"{text}\n\n{text}") == EVENTS * 2
    assert len(resumes([write(text)])) == 2


def test_a_reply_that_is_cut_short_ends_the_run(read):
    with pytest.raises(ValueError, match="broken JSON in this reply"):
        read(json.dumps({"rows": ROWS}, indent=1)[:-20])


def test_a_message_with_a_list_stays_one_row(read):
    message = {"y": 0.5, "parts": [{"y": 1}]}
    for indent in (None, 2):
        text = json.dumps(message, indent=indent) + "\n"
        assert read(text * 2) == [({"parts.0.y": 1}, 0.5)] * 2


def test_a_label_of_the_whole_reply_can_be_the_key(cells):
    text = "\n".join(json.dumps({"site": site, "rows": ROWS[:1]}) for site in "pq")
    assert [row["site"] for row in cells(text, key="site")] == ["p", "q"]


def prometheus(*series):
    result = [{"metric": labels, "values": values} for labels, values in series]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def test_prometheus_gives_a_column_for_each_metric_and_each_label_that_varies(cells, read):
    text = prometheus(
        ({"__name__": "y", "job": "j", "host": "p"}, [[1, "0.5"], [2, "NaN"]]),
        ({"__name__": "a", "job": "j", "host": "p"}, [[2, "7"]]),
        ({"__name__": "y", "job": "j", "host": "q"}, [[1, "3"]]),
    )
    assert cells(text) == [
        {"host": "p", "time": 1, "y": "0.5"},
        {"host": "q", "time": 1, "y": "3"},
    ]
    _, unlabelled, _ = read(text, task="regression", number="time")
    assert unlabelled == ({"host=p": 1, "time": 2, "a": 7}, None)


def test_a_wrong_target_lists_the_columns_of_a_query(read):
    with pytest.raises(ValueError, match='the columns are "time", "value"'):
        read(prometheus(({}, [[1, "0.5"]])))


def test_line_protocol(cells, read, write, resumes):
    line = r'my\ roof,site=a\,b y=0.5,n=3i,ok=t,note="x=\"1\", z" 1715644800000000000' + "\n"
    point = {"measurement": "my roof", "site": "a,b", "y": "0.5", "n": "3", "ok": "t"}
    export = "# DDL\nCREATE DATABASE d WITH NAME autogen\n# DML\n" + line
    assert cells(export) == [point | {"note": 'x="1", z', "time": "1715644800000000000"}]
    good, bad, last = read("m a=1.5,y=0.5\nm a=,y\nm a=2.5,y=1.5\n", ignore="measurement")
    assert ([good, last], bad[:20]) == (EVENTS, "line 2: not InfluxDB")
    assert read("junk\nm a=1.5,y=0.5\n", ignore="measurement", skip_rows=1) == EVENTS[:1]
    assert len(resumes([write(line * 3)])) == 3


def test_a_title_with_a_setting_is_no_point(read):
    assert read("Logger interval=5\na,y\n1.5,0.5\n2.5,1.5\n") == EVENTS


@pytest.mark.parametrize("notes", ["", "#group,false,false,false,false\n#default,_result,,,\n"])
def test_each_block_from_influxdb_has_its_own_header(read, notes):
    first = notes + ",result,table,a,y\n" + ",_result,0,1.5,0.5\n" * 150
    text = first + "\n" + notes + ",result,table,y,a\n" + ",_result,1,1.5,2.5\n" * 150
    assert read(text) == EVENTS[:1] * 150 + EVENTS[1:] * 150


@pytest.mark.parametrize(
    "before",
    ["site/roof ", "k1\t", "k1:", "null-", '{"id": 1}\t', "CreateTime:17\tk\t", "[9:00] a/b | "],
)
def test_a_topic_or_key_before_each_message_is_no_feature(read, before):
    assert read("".join(f"{before}{line}\n" for line in LINES)) == EVENTS
    assert Trained(ROWS).y((before + LINES[0]).encode()) == 0.5


def test_a_topic_can_be_the_key(write, predictions):
    rows = predictions(write(f"roof {LINES[0]}\nyard {LINES[1]}\n"), key="before_json")
    assert [row["key"] for row in rows] == ["roof", "yard"]


@pytest.mark.parametrize("text", [LINES[0] + LINES[1], " ".join(LINES), '": 1}' + LINES[0]])
def test_messages_that_ran_together_are_a_bad_row(text):
    with pytest.raises(Rejected, match=r"^invalid: broken JSON"):
        Trained(ROWS).read(text)


def test_a_table_with_json_in_a_cell_is_a_table(read):
    assert read('y\tnote\n0.5\t{"y":7}\n1.5\t{"y":8}\n', ignore="note") == [({}, 0.5), ({}, 1.5)]


@pytest.mark.parametrize("spell", [dict, json.dumps, lambda m: json.dumps(m).encode()])
def test_a_string_of_json_is_opened(spell):
    # Its target is no number, so that its cells come back in a dead letter.
    with pytest.raises(Rejected) as rejected:
        Trained(ROWS).read(spell({"payload": LINES[0], "note": "{not JSON", "y": "12 kg"}))
    opened = {"payload.a": 1.5, "payload.y": 0.5, "note": "{not JSON", "y": "12 kg"}
    assert cells_of(rejected.value.letter) == opened
    assert Trained(ROWS).event(json.dumps(LINES[0])) == EVENTS[0]


def test_schema_registrys_prefix_is_skipped_or_named():
    model = Trained(ROWS)
    assert model.event(b"\0\0\0\1\xff" + LINES[0].encode()) == EVENTS[0]
    with pytest.raises(Rejected, match="Schema Registry"):
        model.read(b"\0\0\0\0\7\x02\x9a\x99")


def delayed(start, ticks):
    """How many labels have arrived at each of five rows, which are `ticks` apart."""
    log = logs.write("log.csv", [{"t": int(start + n * ticks), "a": 1, "y": 0.5} for n in range(5)])
    options = {"model": logs.Counter(), "gate": False, "predictions": "out.jsonl"}
    replay(log, "y", time="t", delay="2s", **options)
    return [row["prediction"] for row in records("out.jsonl")]


@pytest.mark.parametrize(
    ("time", "ticks"), [(7, 1), (1.7e9, 1), (1.7e12, 1e3), (1.7e15, 1e6), (1.7e18, 1e9)]
)
def test_the_unit_of_a_unix_time(time, ticks):
    assert delayed(time, ticks) == [0, 0, 1, 2, 3]


def test_a_time_that_is_no_unix_time_and_no_date_has_no_unit():
    with pytest.raises(ValueError, match="too large for seconds"):
        delayed(20249914120000, 1)


def test_packed_decimals_are_named(read):
    with pytest.warns(UserWarning, match='"a" has base64 text .* decimal.handling.mode'):
        read('{"a": "AM4=", "y": 0.5}\n{"a": "TQ==", "y": 0.5}\n')


def test_stacked_series_are_named_however_long_they_are(read, write, predictions):
    text = "s,t,a,y\n" + "".join(f"{s},{t},{t % 7},{t}.5\n" for s in "pq" for t in range(1200))
    with pytest.warns(UserWarning, match='line 1202: the times start again .* --key "s"'):
        read(text, time="t")
    with warnings.catch_warnings(action="error"):
        predictions(write(text), time="t", key="s")
        read(text.replace("q", "p"), time="t")


def test_a_late_word_among_numbers_is_missing(write):
    rows = "a,y\n" + "1.5,0.5\n" * 600
    paths = [write(rows + "oops,1\n"), write(rows + "Ice,1\nice,2\nEqp,1e999\n1,MM\n", "next")]
    with warnings.catch_warnings(record=True, action="default") as told:
        events, _, letters = recording.replayed(paths)
    assert events[1200:] == [({}, 1), ({}, 2), ({"a": 1}, None)]
    assert [letter["a"] for letter in letters] == ["oops", "Eqp"]
    words = [re.search('"(.+)" in column .* is taken as missing', str(one.message)) for one in told]
    assert [word[1] for word in words] == ["ice", "mm"]
