import datetime
import itertools
import os
import re
from pathlib import Path

import pytest

from online_curriculum.replay import replay
from tests import needs
from tests.replay import logs

MARKUP = '</td><img src=x onerror="document.title=1">'
SCRIPT = "<script>alert(1)</script>"
START, HOUR = datetime.datetime(2024, 1, 1), datetime.timedelta(hours=1)


@pytest.fixture
def browser():
    chromium = needs.program("chromium", "chromium-browser")
    needs.module("playwright", "dev")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def drifting():
    rows = logs.readings(4000, spikes=0.02)
    for i, row in enumerate(rows):
        row[MARKUP] = [MARKUP, SCRIPT][i % 2]
        if i >= 1500:
            row["clean"] += 30
            row["y"] += 30 * (row["y"] != logs.SPIKE)
    rows[700]["a"] = MARKUP
    return rows


def report(rows, **options):
    replay(logs.write("log.csv", rows), "y", report="report.html", **options)
    return Path("report.html").read_text(encoding="utf-8")


def table(page, name):
    rows = re.search(f'<table id="{name}">(.*?)</table>', page)[1].split("<tr>")[2:]
    return [dict(re.findall(r'<td title="(.*?)">(.*?)</td>', row)) for row in rows]


def points(page, style):
    """In the first chart that has the style, as shares of its width and height from top left."""
    path = re.search(f'class="{style}" d="(.*?)"', page)[1]
    return [(int(x) / 2000, int(y) / 2000) for x, y in re.findall(r"[ML](\d+) (\d+)", path)]


@pytest.mark.browser
@pytest.mark.parametrize("width", [1000, 375])
def test_a_browser_draws_the_report_and_runs_nothing_from_the_log(browser, width):
    rows = [row | {"at": f"{START + i * HOUR}"} for i, row in enumerate(drifting())]
    for row in rows:
        row[SCRIPT] = row.pop("y")
    options = {"truth": "clean", "time": "at", "model": "linear", "report": "report.html"}
    result = replay(logs.write("log.csv", rows), SCRIPT, **options)
    page = browser.new_page(viewport={"width": width, "height": 700})
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address := Path("report.html").resolve().as_uri())

    assert (requests, complaints) == ([address], [])
    assert page.title() == "Replay of log.csv"
    assert page.inner_text("#verdict").startswith("The gate helped")
    assert page.inner_text("#dropped") == f"{result.events['dropped']:,}"
    charts = ["Target and predictions", "Error", "Not learned at once", "Competence"]
    assert page.locator("figure:has(svg) h3").all_inner_texts() == [*charts, "Learning rate"]
    plot = page.locator("figure").first
    for shape in (".line.target", ".line.gated", ".line.ungated", ".band.limits", ".dots.dropped"):
        assert 0.6 * width < plot.locator(shape).bounding_box()["width"] < width
    assert plot.locator(".line.target").bounding_box()["height"] > 100
    dates = [text.bounding_box() for text in plot.locator("text:visible", has_text="2024-").all()]
    assert len(dates) >= 3
    assert min(box["height"] for box in dates) >= 12
    assert all(a["x"] + a["width"] < b["x"] for a, b in itertools.pairwise(dates))
    assert page.locator(".rules.quarantine, .rules.drift").count() == 2
    for name in ("#spells", "#worst"):
        assert f"{SCRIPT} is -9999, outside" in page.inner_text(name)

    assert page.locator("img, script").count() == 0
    page.click("text=How each column was read")
    assert MARKUP in page.inner_text("#columns")
    assert MARKUP in page.inner_text("#rejections")
    overflows = "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
    assert page.locator("html, .scroll").evaluate_all(overflows) == 0


@pytest.mark.parametrize("options", [{}, {"delay": 25}, {"key": "site", "delay": 7}])
def test_a_held_stretch_is_listed_and_drawn_where_it_arrived(options):
    rows = [row | {"site": "NS"[i // 800]} for i, row in enumerate(logs.plain(1000, spikes=0))]
    for row in rows[500:510]:
        row["y"] = logs.SPIKE
    page = report(rows, **options)
    warm_up, burst, *_ = table(page, "spells")
    assert warm_up["lines"].startswith("2 to ")
    assert re.fullmatch(r"\d+ learned", warm_up["outcome"])
    assert (burst["lines"], burst["outcome"]) == ("502 to 511", "10 dropped")
    assert burst.get("key") == ("N" if "key" in options else None)
    for row in (burst, table(page, "worst")[0]):
        assert row["explanation"].startswith("y is -9999, outside ")
    if "key" in options:
        assert table(page, "keys")[0]["key"] == "N"
    else:
        assert {(round(x, 1), y) for x, y in points(page, "dots dropped")} == {(0.5, 1)}


def test_the_longest_stretch_outlasts_many_short_ones():
    rows = logs.plain(3000, spikes=0)
    for row in rows[200:208] + rows[300::20]:
        row["y"] = logs.SPIKE
    page = report(rows)
    assert "the 30 longest of 137." in page
    assert table(page, "spells")[0]["outcome"] == "8 dropped"


@pytest.mark.parametrize("wild", [lambda i: logs.SPIKE, lambda i: 1e12 * i])
def test_wild_values_do_not_flatten_the_plot(wild):
    rows = [{"a": i % 7, "y": wild(i) if i % 4 == 3 else 20 + i / 100} for i in range(800)]
    heights = [y for _, y in points(report(rows, task="regression"), "line target")]
    assert heights[0] - heights[-1] > 0.3


def test_the_axis_is_time_unless_the_rows_are_out_of_order():
    rows = [row | {"at": i + 600 * (i >= 200)} for i, row in enumerate(logs.plain(400))]
    page = report(rows, time="at")
    assert "by time" in page
    assert not any(0.21 < x < 0.79 for x, _ in points(page, "line target"))
    page = report(rows[::-1], time="at")
    assert "by row</h2>\n<p>The rows are not in order of time." in page


def test_a_panel_or_a_series_with_nothing_to_show_is_left_out():
    steady = [{"a": i % 7, "y": 2.0 * (i % 7)} for i in range(400)]
    page = report(steady, task="regression", pacing="competence:initial=1")
    assert "Competence and share admitted" in page
    assert "Rows held" not in page
    assert not re.search(r'<path class="[^"]*" d=""', page)
    assert "dropped" not in re.findall(r'<span class="key [^"]*">(.*?)</span>', page)
    assert "Rows held" in report(logs.plain(2000), pacing="competence:initial=0.1")


def test_a_class_stays_text():
    page = report([{"a": i % 3, "y": [SCRIPT, "b", "c"][i % 3]} for i in range(99)])
    assert "Target and predictions for the class &lt;script&gt;" in page
    assert "<script" not in page


@pytest.mark.slow
def test_the_report_does_not_grow_with_the_log():
    sizes = []
    for count in (1500, 24_000):
        replay(logs.write("log.csv", logs.plain(count)), "y", report="report.html")
        sizes.append(os.path.getsize("report.html"))
    assert sizes[1] < 1.5 * sizes[0] < 120_000


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (logs.plain(1), {}),
        (logs.plain(300), {"model": logs.Diverged()}),
        (logs.plain(300), {"gate": False}),
        (logs.eventful(300), {"time": "at", "skip": ["..300", "900..1500"]}),
        (logs.plain(300), {"passes": 2, "pacing": "root", "capacity": 20}),
        ([row | {"at": 5} for row in logs.plain(30)], {"time": "at"}),
        ([{"a": 1, "y": 0.0}] * 50, {"task": "regression"}),
        ([{"a": 1, "y": ""}] * 50, {"task": "regression"}),
        ([{"a": i % 3, "k": i % 2, "y": "xyz"[i % 3]} for i in range(99)], {"key": "k"}),
    ],
)
def test_odd_runs_draw_only_finite_points(rows, options):
    paths = re.findall(r' d="([^"]*)"', report(rows, **options))
    assert paths
    assert all(re.fullmatch(r"[MLHVhlz\d. -]*", path) for path in paths)
