import bz2
import gzip
import io
import lzma
import sys
import zipfile
from datetime import datetime
from decimal import Decimal

import pyarrow as arrow
import pytest
from pyarrow import parquet
from river import datasets, stream

from online_curriculum.replay import replay
from tests.replay import logs

CLEAN = "a,b,y\n1.5,-2,0.25\n2.5,4,1.75\n4,6,3.5\n"
EVENTS = [({"a": 1.5, "b": -2}, 0.25), ({"a": 2.5, "b": 4}, 1.75), ({"a": 4, "b": 6}, 3.5)]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.partition("\n")[2]
JSON = "".join(f'{{"a": {x["a"]}, "b": {x["b"]}, "y": {y}}}\n' for x, y in EVENTS)


def zipped(data, names=("log.csv",)):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


def zstd(data):
    return arrow.compress(data, "zstd", asbytes=True)


COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zipped, zstd]
SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": 'a,b,y\n"1,5",-2,"0,25"\n"2,5",4,"1,75"\n4,6,"3,5"\n',
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator ends the header": CLEAN.replace("y\n", "y,\n"),
    "title": "Sales, by day\n\n" + EUROPEAN,
    "title named like the target": "y,,\n" + CLEAN,
    "settings above": "site,Ely,\nunit,kg,\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "spaces and case in the header": " a , b , Y \n" + BODY,
    "repeated header": CLEAN.replace("4,6", "\ufeffa,b,y\n4,6").replace("2.5,", "a,b,y\n2.5,"),
    "saved index": ",a,b,y\n" + "".join(f"{i},{r}\n" for i, r in enumerate(BODY.splitlines())),
    "nul under the title": "Sales\n\0\n" + EUROPEAN,
    "json lines": JSON,
    "json lines with gaps": "\ufeff" + JSON.replace("\n", "\r\n\r\n"),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_a_log_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == EVENTS


def test_numbers_equal_rivers_own_reader_in_value_and_order(read):
    path = datasets.Phishing().path
    converters = dict.fromkeys(next(iter(datasets.Phishing()))[0], float)
    expected = stream.iter_csv(path, target="is_phishing", converters=converters)
    events = read(path, target="is_phishing")
    assert [(list(x.items()), y) for x, y in events] == [
        (list(x.items()), y == "1") for x, y in expected
    ]
    assert {type(value) for x, _ in events for value in x.values()} == {float}


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_an_archive_is_recognised_by_its_content(read, compress):
    assert read(compress(CLEAN.encode())) == EVENTS


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_truncated_archive_ends_the_run(read, compress):
    whole = compress(("a,y\n" + "".join(f"{i * i},{i}.5\n" for i in range(5000))).encode())
    with pytest.raises(ValueError, match="truncated or damaged"):
        read(whole[: len(whole) // 2])


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_joined_streams_are_read_to_the_end_or_refused(read, compress):
    first, second = compress(CLEAN.encode()), compress(BODY.encode())
    assert read(first + compress(b"") + second) == EVENTS * 2
    for damaged in (b"?" + second[1:], second[:4] + b"\xff" * 8 + second[12:], second[:3]):
        with pytest.raises(ValueError, match="truncated or damaged"):
            read(first + damaged + second)


def test_padding_between_streams_is_passed_over(read):
    streams = [lzma.compress(text.encode()) + bytes(20_000) for text in (CLEAN, BODY)]
    assert read(b"".join(streams)) == EVENTS * 2


def test_zstandard_may_start_with_a_skippable_frame(read):
    skippable = b"\x50\x2a\x4d\x18\x04\0\0\0size"
    assert read(skippable + zstd(CLEAN.encode()) + skippable + zstd(BODY.encode())) == EVENTS * 2


def test_standard_input_is_read_and_left_open(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(JSON.encode()))))
    assert read(["-"], task="regression") == EVENTS
    assert not sys.stdin.closed


def test_files_are_read_in_order_each_in_its_own_layout(read, write):
    reordered = "Y;A;B\n0,25;1,5;-2\n1,75;2,5;4\n3,5;4;6\n"
    texts = [CLEAN, BODY, "a,b,y\n", reordered, JSON]
    assert read([write(text, f"{i}.log") for i, text in enumerate(texts)]) == EVENTS * 4


@pytest.mark.parametrize(
    "text",
    [
        BODY + "\n" * 9,
        "Sales by day\n" + BODY,
        EUROPEAN.partition("\n")[2],
        "# Sales, by day\n" + BODY.replace(",", "  "),
    ],
    ids=["empty rows", "title", "decimal commas", "spaces"],
)
def test_the_separator_is_found_without_a_header(read, text):
    assert read(text, target="3") == read(BODY, target="3")


@pytest.mark.parametrize(
    ("cell", "category"),
    [('"Ely, north" ', "Ely, north"), ('"Big" Joe', "Big Joe"), ('5" pipe', '5" pipe')],
)
def test_quotes_around_part_of_a_cell_are_no_fault(read, cell, category):
    assert read(f"a,y\n{cell},0.5\n") == [({f"a={category}": 1}, 0.5)]


@pytest.mark.parametrize("target", ["3", "column3"])
def test_columns_without_a_header_are_named_by_position(read, target):
    assert read(BODY, target=target)[0] == ({"column1": 1.5, "column2": -2}, 0.25)
    assert read(CLEAN, target=target) == EVENTS


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.encode("utf-16"), {}),
        (CLEAN.replace(",", "~"), {"separator": "~"}),
        ("y,b,a\n9,9,9\n" + CLEAN, {"skip_rows": 2}),
    ],
)
def test_a_flag_settles_what_cannot_be_seen(read, content, options):
    assert read(content, **options) == EVENTS


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("1,2", "2 cells where 3"),
        ("1,2,3,4", "4 cells where 3"),
        ('1,"2,3', "quote is opened and not closed"),
        ("12 kg,2,3", '"12 kg" in column "a" is not a number'),
        ("1,2,many", '"many" in column "y" is not a number'),
        ("inf,2,3", "infinite"),
        ("1,2,1e999", "infinite"),
        ("1e200,2,3", "beyond"),
    ],
)
def test_a_bad_row_names_its_line_and_spares_its_neighbours(read, row, reason):
    results = read(f"{CLEAN}{row}\n{BODY}")
    assert results[:3] == results[4:] == EVENTS
    assert results[3].startswith("line 5: ")
    assert reason in results[3]


def test_two_stray_quotes_do_not_swallow_the_rows_between(read):
    results = read('a,b,y\n1,"p,0.5\n2,q,1.5\n3,r",2.5\n4,q,3.5\n')
    assert "not closed" in results[0]
    assert [y for _, y in results[1:]] == [1.5, 2.5, 3.5]


def test_a_line_break_in_a_quoted_cell_keeps_line_numbers_exact(read):
    results = read('a,b,y\n1,"one,\n\ntwo",0.5\nbad\n')
    assert results[0] == ({"a": 1, "b=one, two": 1}, 0.5)
    assert results[1].startswith("line 5: ")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"a": 1,', "broken JSON"),
        ("[1, 2]", "not a JSON object"),
        ('{"a": 1, "a": 2}', "appears twice"),
        ('{"c.d": 1, "c": {"d": 2}}', "appears twice"),
        ('{"a": Infinity}', "infinite"),
        ('{"a": ' + "9" * 400 + "}", "infinite"),
        ('{"a": ' + "9" * 5000 + "}", "too many digits"),
        ('{"c": "\\ud800"}', "UTF-8"),
        ('{"c":' * 33 + "1" + "}" * 33, "32 levels"),
        ('{"c":' + "[" * 100_000, "32 levels"),
        ('{"c": [' + "0," * 10_000 + "0]}", "10,000 columns"),
        ('{"' + "k" * 2_000 + '": [' + "0," * 999 + "0]}", "names of its columns"),
        ('{"' + "e" * 2_000 + '": [' + "[]," * 999 + "{}]}", "names of its columns"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_json_line_spares_its_neighbours(read, line, reason):
    results = read(f"{JSON}{line}\n{JSON}")
    assert results[:3] == results[4:] == EVENTS
    assert reason in results[3]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n,,\n", {}, "is empty"),
        ("a,b,y\n", {}, "no rows"),
        ("a,a,y\n1,2,3\n", {}, 'duplicate columns: "a"'),
        (CLEAN, {"target": "z"}, '--target "z" is not a column; the columns are "a", "b", "y"'),
        (JSON, {"target": "z", "task": "regression"}, '--target "z" is not a column'),
        ("a,y\n1,ham\n2,spam\n3,ham\n", {"target": "spam"}, 'the columns are "a", "y"'),
        ("a,y\np,ham\nq,spam\nr,ham\n", {"target": "spam"}, 'the columns are "a", "y"'),
        (CLEAN, {"ignore": ["z"]}, '--ignore "z" is not a column'),
        (CLEAN, {"time": "z"}, '--time "z" is not a column'),
        (BODY, {}, '"column3"; no header was found'),
        ("p,q\nr,s\n", {"target": "2"}, "--header or --no-header"),
        ('a,y\n"1,234",1.500\n', {}, 'line 2: "1,234".*--decimal'),
        ("a;y\n1.234;2,5\n", {}, 'line 2: "1.234".*--decimal'),
        ("a,y\n1,2\ncafé,3\n".encode("cp1252"), {}, "line 3: not utf-8 text.*--encoding"),
        (CLEAN.encode("utf-16-le"), {"encoding": "utf-8"}, "--encoding"),
        (CLEAN, {"encoding": "utf-16"}, "--encoding"),
        (CLEAN, {"encoding": "klingon"}, "--encoding"),
        (CLEAN + "1" * 1_000_001, {}, "line 5: longer than 1,000,000"),
        ("c," * 10_000 + "y\n", {}, "limit is 10,000"),
        (zipped(CLEAN, ["one", "two"]), {}, "2 files"),
        (zipped("", ["[Content_Types].xml"]), {}, "spreadsheet"),
        ("a,y\n1,\n", {}, "--task"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "",
)
def test_an_unusable_log_gets_one_line_with_the_cause(read, content, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(content, **options)
    assert str(caught.value).isprintable()


def test_a_missing_file_is_reported_before_any_is_read(write, tmp_path):
    with pytest.raises(ValueError, match="gone: cannot be read"):
        replay([write("broken"), tmp_path / "gone"], "y")


def test_a_long_log_is_streamed(write, progress):
    (_, first), *_, last = progress(write(CLEAN + BODY * 10_239))
    assert 0 < first < 0.1
    assert last == ("30,720 rows", 1)


def test_parquet_reads_like_json(read, tmp_path):
    rows = [
        {"at": datetime(2024, 3, 1), "wind": {"speed": 3}, "price": Decimal("1.5"), "y": 0.5},
        {"at": datetime(2024, 3, 2), "wind": None, "price": None, "y": None},
    ]
    path = tmp_path / "log"
    parquet.write_table(arrow.Table.from_pylist(rows), path)
    assert read(path) == [({"wind.speed": 3, "price": 1.5}, 0.5), ({}, None)]
    with pytest.raises(ValueError, match="not readable as Parquet"):
        read(path.read_bytes()[:-20])


@pytest.mark.parametrize(
    "cell",
    ["x" * 1_000_001, b"x" * 1_000_001, ["x" * 1_000] * 1_001],
    ids=["text", "bytes", "list"],
)
def test_a_parquet_row_has_the_limit_of_a_line(read, tmp_path, cell):
    parquet.write_table(arrow.table({"c": [cell[:900], cell], "y": [0.5, 1.5]}), tmp_path / "log")
    with pytest.raises(ValueError, match="line 2: longer than 1,000,000 characters"):
        read(tmp_path / "log")


def test_the_sample_is_bounded_by_its_flattened_names_too(monkeypatch):
    class Impatient(logs.Counter):
        def predict_one(self, x):
            raise KeyboardInterrupt

    line = '{"' + "k" * 9_000 + '": [' + "0," * 99 + '0], "y": 0.5}\n'
    pipe = io.BytesIO(line.encode() * 200)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
    with pytest.raises(KeyboardInterrupt):
        replay("-", "y", model=Impatient())
    assert 0 < pipe.tell() < 0.6 * len(pipe.getvalue())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_byte_order_mark_is_no_part_of_a_name_whatever_the_encoding(read, encoding):
    assert read(("\ufeff" + CLEAN).encode(encoding), encoding=encoding) == EVENTS
    with pytest.raises(ValueError, match="empty"):
        read("\ufeff".encode(encoding), encoding=encoding)


@pytest.mark.parametrize("first", ["1,2", '"1",2'])
def test_the_mark_with_which_dos_ends_a_file_is_no_row_whatever_its_neighbours(
    write, resumes, first
):
    assert resumes(write(f"a,y\n{first}\n\x1a,\n3,4\n")) == [2, 4]
