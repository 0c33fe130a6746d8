import datetime

import pytest

from online_curriculum import checkpoint
from online_curriculum.spark import learn_by_key
from tests.spark import sensors

pytestmark = pytest.mark.spark


class Stream:
    def __init__(self, spark, folder):
        self.spark, self.folder, self.state = spark, folder, str(folder / "state")
        (folder / "input").mkdir()
        self.events = spark.readStream.csv(str(folder / "input"), sensors.SCHEMA, header=True)

    def feed(self, name, rows):
        sensors.write_csv(self.folder / "input" / name, rows)

    def start(self, trigger, **options):
        results = learn_by_key(self.events, sensors.new_learner(), **sensors.ROLES, **options)
        writer = results.writeStream.trigger(**trigger).option("checkpointLocation", self.state)
        self.schema = results.schema
        return writer.start(str(self.folder / "output"), "parquet")

    def catch_up(self, **options):
        assert self.start({"availableNow": True}, **options).awaitTermination(sensors.PATIENCE)

    def output(self):
        return self.spark.read.schema(self.schema).parquet(str(self.folder / "output")).collect()

    def learners(self):
        states = self.spark.read.format("statestore").load(self.state)
        pairs = states.select("key.key", "value.groupState.checkpoint").collect()
        return {key: checkpoint.load(state) for key, state in pairs}


@pytest.fixture
def stream(spark, tmp_path):
    yield Stream(spark, tmp_path)
    for query in spark.streams.active:
        query.stop()


def test_an_idle_keys_held_events_are_settled_and_its_model_stays(stream, tmp_path):
    rows = sensors.readings(2, 60)
    stream.feed("1.csv", rows)
    query = stream.start({"processingTime": "1 second"}, idle_timeout=datetime.timedelta(seconds=1))

    def settled():
        assert query.isActive, query.exception()
        output = stream.output() if query.lastProgress else []
        return output if sum(row.gate_status != "held" for row in output) == len(rows) else None

    faults = [row for row in sensors.wait_for(settled) if row.y == sensors.FAULT]
    # The output is written a moment before the state is committed.
    batch = query.lastProgress.batchId
    sensors.wait_for(lambda: query.lastProgress.batchId > batch)
    fates = sorted((row.sensor, row.gate_follow_up, row.gate_status) for row in faults)
    assert fates == [(key, *f) for key in ("s0", "s1") for f in [(0, "held"), (1, "dropped")]]
    expected = sensors.replayed(tmp_path, rows)
    assert sensors.fingerprints(stream.learners()) == sensors.fingerprints(expected)


def test_late_and_keyless_events_are_rejected_across_runs(stream):
    stream.feed("1.csv", [("s", 5, 1.0, 1.0, 1.0), (None, 5, 1.0, 1.0, 1.0)])
    stream.catch_up(idle_timeout=None)
    stream.feed("2.csv", [("s", 4, 1.0, 1.0, 1.0), (None, 6, 1.0, 1.0, 1.0)])
    stream.catch_up(idle_timeout=None)
    assert {(row.sensor, row.step): row.gate_reason for row in stream.output()} == {
        ("s", 5): None,
        ("s", 4): "late: its key had already reached 5",
        (None, 5): "invalid: the key 'sensor' is null",
        (None, 6): "invalid: the key 'sensor' is null",
    }
    assert list(stream.learners()) == ["s"]


def test_a_watermark_upstream_loses_no_event(stream):
    seen = stream.events.selectExpr("*", "timestamp_seconds(step) seen")
    stream.events = seen.withWatermark("seen", "1 second")
    for step in (900, 800, 700):
        stream.feed(f"{step}.csv", [("s", step, 1.0, 1.0, 1.0)])
        stream.catch_up(idle_timeout=None, when_late="learn")
    assert stream.learners()["s"].stats.held == len(stream.output()) == 3
