import os
import re
from pathlib import Path

import pytest

from online_curriculum.replay import replay
from tests import needs
from tests.replay import logs

MARKUP = '</td><img src=x onerror="document.title=1">'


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
        row[MARKUP] = [MARKUP, "<script>alert(1)</script>"][i % 2]
        if i >= 1500:
            row["clean"] += 30
            row["y"] += 30 * (row["y"] != logs.SPIKE)
    rows[700]["a"] = MARKUP
    return rows


@pytest.mark.browser
def test_a_browser_draws_the_report_and_runs_nothing_from_the_log(browser):
    result = replay(logs.write("log.csv", drifting()), "y", truth="clean", report="report.html")
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address := Path("report.html").resolve().as_uri())

    assert (requests, complaints) == ([address], [])
    assert page.title() == "Replay of log.csv"
    assert page.inner_text("#verdict").startswith("The gate helped")
    assert page.inner_text("#dropped") == f"{result.events['dropped']:,}"
    charts = ["Error", "Not learned", "Held", "Competence", "Learning rate"]
    assert page.locator("figure:has(svg) h3").all_inner_texts() == charts
    error = page.locator("svg").first
    gated, ungated = (
        error.locator(f".line.{side}").bounding_box() for side in ("gated", "ungated")
    )
    assert min(gated["width"], ungated["width"]) > 700
    assert gated["y"] + gated["height"] > ungated["y"] + ungated["height"]
    assert error.locator(".mark.quarantine").count() >= 1
    assert error.locator(".mark.drift").count() >= 1
    assert page.locator("#worst tr").count() == 21
    assert page.locator("#worst td").nth(2).inner_text() == str(logs.SPIKE)

    assert page.locator("img, script").count() == 0
    page.click("text=How each column was read")
    assert MARKUP in page.inner_text("#columns")
    assert MARKUP in page.inner_text("#rejections")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.slow
def test_the_report_does_not_grow_with_the_log():
    sizes = []
    for count in (1500, 24_000):
        replay(logs.write("log.csv", logs.plain(count)), "y", report="report.html")
        sizes.append(os.path.getsize("report.html"))
    assert sizes[1] < 1.5 * sizes[0] < 100_000


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (logs.plain(1), {}),
        (logs.plain(300), {"model": logs.Diverged()}),
        (logs.plain(300), {"gate": False}),
        ([{"a": 1, "y": 0.0}] * 50, {"task": "regression"}),
        ([{"a": 1, "y": ""}] * 50, {"task": "regression"}),
        ([{"a": i % 3, "k": i % 2, "y": "xyz"[i % 3]} for i in range(99)], {"key": "k"}),
    ],
)
def test_odd_runs_draw_only_finite_points(rows, options):
    replay(logs.write("log.csv", rows), "y", report="report.html", **options)
    paths = re.findall(r' d="([^"]*)"', Path("report.html").read_text(encoding="utf-8"))
    assert paths
    assert all(re.fullmatch(r"[MLHVhlz\d. -]*", path) for path in paths)
