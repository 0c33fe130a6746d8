"""An export with one field on a line replays like the table with the same data."""

import csv
import io
import random
import re
import sys
from datetime import UTC, datetime

import pytest

from online_curriculum._reading.formats import influx_exports
from online_curriculum.replay import replay

FLUX_HEADER = "#group,false,false\n,result,table,_start,_time,_value,_field,_measurement,site\n"
FLUX_ERROR = '#datatype,string,string\n#default,,\n,error,reference\n,"out of memory, sorry",897\n'


def points(count=40):
    rng = random.Random(count)
    return [
        {"site": site, "time": 1_700_000_000 + n, "a": (a := rng.randint(1, 99)), "y": 2 * a + 0.5}
        for n in range(count)
        for site in "pq"
    ]


def line(point, *fields):
    cells = ",".join(f"{field}={point[field]}" for field in fields)
    return f"roof,site={point['site']} {cells} {point['time']}\n"


def export(rows, fields="ay", spell=line):
    return "".join(spell(p, f) for site in "pq" for f in fields for p in rows if p["site"] == site)


def flux_line(point, field):
    time = datetime.fromtimestamp(point["time"], UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return (
        f",,{ord(field)},2023-01-01T00:00:00Z,{time},{point[field]},{field},roof,{point['site']}\n"
    )


def outcome(log, **options):
    result = replay(log, "y", key="site", features="a", model="linear", **options)
    return result.events, result.unlabelled, result.metrics


@pytest.fixture
def twin(write):
    return lambda rows: outcome(write("".join(line(p, "a", "y") for p in rows), "twin.lp"))


@pytest.mark.parametrize(
    "spell",
    [
        export,
        lambda rows: "# DDL\nCREATE DATABASE d\n# writing tsm data\n" + export(rows, "ya"),
        lambda rows: export(rows[:50]) + "# writing wal data\n" + export(rows[30:]),
        lambda rows: "".join(line(p, field) for field in "ay" for p in rows),
        lambda rows: "".join(line(p, field) for p in rows for field in "ya"),
        lambda rows: (
            export(rows, "a").replace("f,", "f,z=1,") + export(rows, "y").replace(" y", ",z=1 y")
        ),
        lambda rows: FLUX_HEADER + export(rows, spell=flux_line),
        lambda rows: re.sub(r"[^,\n]+", r'"\g<0>"', FLUX_HEADER + export(rows, spell=flux_line)),
        lambda rows: "\n".join(FLUX_HEADER + export(rows, field, flux_line) for field in "ya"),
    ],
)
def test_the_fields_of_a_point_are_one_row(write, twin, spell):
    assert outcome(write(spell(points()))) == twin(points())


def test_the_second_field_may_come_after_the_sample_in_a_file_or_a_pipe(write, twin, monkeypatch):
    text = export(rows := points(1100), "ya")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert outcome(write(text)) == outcome("-") == twin(rows)


def test_a_point_that_lacks_a_field_keeps_its_place_in_time(write, tmp_path):
    log = write("m a=1 1\nm a=3 3\nm a=\nm y=1.5 1\nm y=2.5 2\nm y=3.5 3\n")
    result = replay(log, "y", predictions=tmp_path / "out.csv")
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [row["target"] for row in rows] == ["1.5", "2.5", "3.5"]
    assert "line 3: not InfluxDB" in result.first_rejections[0]


@pytest.mark.parametrize("fields", [[("a", "y")], ["a", "y"], ["y"]])
def test_a_log_that_has_grown_is_resumed(write, tmp_path, fields):
    lines = [line(point, *some) for point in points(600) for some in fields]
    options = {"key": "site", "model": "linear", "checkpoint": tmp_path / "run.ckpt"}
    replay(write("".join(lines[:-21])), "y", **options)
    resumed = replay(log := write("".join(lines)), "y", **options)
    assert resumed.metrics == replay(log, "y", key="site", model="linear").metrics


def test_a_file_may_follow_an_export_that_was_finished(write, twin, tmp_path):
    rows = points(600)
    logs = [write(export(part), str(n)) for n, part in enumerate([rows[:1100], rows[1100:1150]])]
    outcome(logs, checkpoint=tmp_path / "run.ckpt")
    logs.append(write(export(rows[1150:])))
    assert outcome(logs, checkpoint=tmp_path / "run.ckpt") == twin(rows)


def test_only_an_export_has_a_limit(write, monkeypatch):
    monkeypatch.setattr(influx_exports, "MAX_DOCUMENT", 2_000)
    assert replay(write(export(points(), "y")), "y", key="site").events["seen"] == 80
    with pytest.raises(ValueError, match="the limit for an export"):
        outcome(write(export(points())))


def test_fields_that_come_after_their_rows_were_streamed_end_the_run(write):
    text = "".join(line(point, "a", "y") for point in points(600))
    with pytest.raises(ValueError, match=r"log\.csv, line 1201: these fields belong to rows"):
        outcome(write(text + "roof,site=p b=1 1700000000\n"))


@pytest.mark.parametrize("target", ["y", "_value"])
@pytest.mark.parametrize(
    ("count", "error"),
    [(0, FLUX_ERROR), (3, FLUX_ERROR), (2000, '{"code":"x","message":"out of memory, sorry"}')],
)
def test_an_error_from_flux_ends_the_run(write, target, count, error):
    page = FLUX_HEADER + export(points(count), spell=flux_line) + "\n" if count else ""
    with pytest.raises(ValueError, match=r"the server reports a failure: .*out of memory, sorry"):
        replay(write(page + error), target, model="linear")


def test_a_table_may_have_the_columns_of_an_error(write):
    assert replay(write(",error,reference\n0,1.5,2\n1,2.5,3\n"), "error").events["seen"] == 2
