"""Forecasts, alerts and a consumer's backlog give the same on the block path as in Python."""

import datetime
import math
import random
from pathlib import Path

import pytest

from online_curriculum import _fast
from online_curriculum.replay import replay
from tests.brokers import helpers
from tests.fast import logs, streams
from tests.replay.logs import write

pytestmark = pytest.mark.slow


def readings(count=2500, offset=lambda n: "", level=50):
    """Hourly rows of two hosts, with a gap, a shift, spikes, a stuck sensor and empty cells."""
    rng = random.Random(0)
    for n in range(count):
        at = datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=n + 30 * (n > 1500))
        heat = round(rng.gauss(20, 2), 2)
        y = level + 20 * math.sin(n * math.tau / 24) + heat + rng.gauss(0, 1) + 300 * (n % 611 == 0)
        y += 150 * (1050 < n < 1400)
        y = -9999 if 1800 < n < 1812 else round(y, 2)
        heat = "" if n % 301 == 0 else heat
        yield {"at": at.isoformat() + offset(n), "host": "ab"[n % 2], "heat": heat, "y": y}


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (readings(), {"ignore": ["host"]}),
        (readings(level=-15), {"ignore": ["host", "heat"], "compare": True}),
        (readings(offset=lambda n: "+01:00" if n < 2000 else "+02:00"), {"key": "host"}),
    ],
)
def test_a_forecast_gives_the_same_outputs_and_alerts(rows, options):
    write("log.csv", list(rows))
    options |= {"time": "at", "forecast": True, "interval": 0.9, "verdicts": True}
    found = [
        (
            logs.everything("log.csv", engine=engine, alerts="a.csv", **options),
            Path("a.csv").read_text(),
        )
        for engine in ("python", "fast")
    ]
    assert found[0] == found[1]
    assert "stuck" in found[0][1]


def test_the_loop_takes_most_steps_of_a_series(monkeypatch):
    handed, learn = [], _fast.Loop.learn
    monkeypatch.setattr(_fast.Loop, "learn", lambda o: (handed.append(r) or r for r in learn(o)))
    rows = list(readings())
    replay(write("log.csv", rows), "y", time="at", forecast=True, ignore=["host"], engine="fast")
    assert 0 < len(handed) < len(rows) / 2


@pytest.mark.parametrize(
    "options", [{}, {"key": "town", "interval": 0.9, "verdicts": True, "alerts": "alerts"}]
)
def test_a_consumer_takes_a_backlog_in_blocks_with_the_same_result(options, monkeypatch):
    blocks, of, found = [], _fast.Block.of, []
    monkeypatch.setattr(_fast.Block, "of", lambda *rows: blocks.append(rows) or of(*rows))
    for worth in (math.inf, 0):
        monkeypatch.setattr(_fast._choice, "WORTH_ROWS", worth)
        source = helpers.Listed(helpers.payloads(2000), batch=500)
        learner = helpers.run(source, f"{worth}", predictions="out", dead_letter="dead", **options)
        published = sorted(source.published, key=lambda one: ("phase" in one, one["offset"]))
        found.append((published, streams.contents(learner), Path("dead").read_text()))
        Path("dead").unlink()
        assert bool(blocks) == (worth == 0)
    assert found[0] == found[1]
