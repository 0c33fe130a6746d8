import asyncio
import collections
import logging
import runpy
import uuid
from pathlib import Path

import pytest

from online_curriculum import checkpoint
from online_curriculum.brokers import KafkaSource, consume
from tests.brokers.helpers import (
    HOLDING,
    Tally,
    is_done,
    letters,
    payloads,
    run,
    running,
    saved,
    taken,
    until,
)
from tests.brokers.servers import MockCluster, Topic

pytestmark = pytest.mark.broker

TALLIED = {"model": Tally(), "pacing": HOLDING, "number": ["id"], "sample": 10}


def learned_ids(*paths):
    ids = collections.Counter()
    for learner in map(checkpoint.load, paths):
        learner.flush()
        ids.update(learner.model.ids)
    return ids


def labelled_ids(count):
    return collections.Counter(n for n in range(count) if n % 100 not in (10, 20))


@pytest.mark.parametrize(
    "options",
    [
        {"partition.assignment.strategy": "range"},
        {"partition.assignment.strategy": "cooperative-sticky"},
        {"group.protocol": "consumer"},
    ],
    ids=["eager", "cooperative", "consumer"],
)
async def test_members_come_and_go_while_events_are_held(cluster, tmp_path, caplog, options):
    caplog.set_level(logging.INFO, "online_curriculum")
    if "group.protocol" not in options and isinstance(cluster, MockCluster):
        # The mock takes a session's length to rebalance.
        options = options | {"session.timeout.ms": 3000, "heartbeat.interval.ms": 200}
    topic, group, messages = Topic(cluster, partitions=2), uuid.uuid4().hex, payloads(900)
    first, second = tmp_path / "first", tmp_path / "second"

    async def send(start, end):
        topic.send(messages[start:end])
        await until(lambda: topic.committed(group) == end)

    async with running(topic.source(group=group, options=options), first, **TALLIED):
        await send(0, 300)
        assert checkpoint.load(first).stats.held
        async with running(topic.source(group=group, options=options), second, **TALLIED):
            await until(lambda: second.exists() and saved(second)["positions"])
            await send(300, 600)
        await send(600, 900)
    assert taken(second) > 0
    assert learned_ids(first, second) == labelled_ids(900)


async def test_a_partition_is_saved_and_committed_before_it_is_given_up(
    cluster, tmp_path, monkeypatch
):
    # Nothing but the rebalance can bring on a checkpoint.
    monkeypatch.setattr("online_curriculum.brokers._run._SAVE_SECONDS", 3600)
    topic, group, messages = Topic(cluster, partitions=2), uuid.uuid4().hex, payloads(600)
    first, second, output = tmp_path / "first", tmp_path / "second", topic.output()

    def member(path):
        # The mock refuses any commit during a rebalance of the classic protocol.
        source = topic.source(group=group, options={"group.protocol": "consumer"})
        return running(source, path, predictions=output, **TALLIED)

    topic.send(messages[:300])
    async with member(first):
        await until(lambda: len(topic.read(output)) == 297)
        assert taken(first) == topic.committed(group) == 0
        async with member(second):
            await until(lambda: topic.committed(group) == taken(first) == 300)
            topic.send(messages[300:])
            await until(lambda: len(topic.read(output)) >= 594)
    assert learned_ids(first, second) == labelled_ids(600)
    assert sorted(int(p["key"]) for p in topic.read(output)) == [
        n for n in range(600) if n % 100 != 10
    ]


async def test_messages_that_retention_removed_are_counted_once(mock_cluster, path, caplog):
    topic = Topic(mock_cluster)
    topic.send(payloads(200))
    async with running(topic.source(), path):
        await until(lambda: is_done(path, 200))
    topic.send([b" " * 400_000 + message for message in payloads(20)])  # The mock keeps 5 MB.
    for _ in range(2):
        async with running(topic.source(), path):
            await until(lambda: topic.committed(saved(path)["name"]) == 220)
    assert 0 < saved(path)["lost"] == 220 - taken(path)
    assert caplog.text.count("retention removed") == 1


async def test_retention_is_noticed_when_it_overtakes_a_running_consumer(mock_cluster, path):
    topic = Topic(mock_cluster)
    topic.send(payloads(200))
    options = {"queued.min.messages": 1, "fetch.max.bytes": 1_000_000}
    async with running(topic.source(options=options), path):
        await until(lambda: is_done(path, 200))
        # This blocks the event loop, as a slow model would.
        topic.send([b" " * 400_000 + message for message in payloads(60)])
        await until(lambda: topic.committed(saved(path)["name"]) == 260)
    assert 0 < saved(path)["lost"] == 260 - taken(path)


async def test_a_topic_that_is_shorter_than_what_was_read_is_refused(mock_cluster, path):
    topic = Topic(mock_cluster)
    topic.send(payloads(200))
    async with running(topic.source(), path):
        await until(lambda: is_done(path, 200))
    other = MockCluster()
    try:
        other.create(topic.name, 1)
        with pytest.raises(ValueError, match="replaced or cut short"):
            await asyncio.to_thread(run, KafkaSource(f"kafka://{other.address}/{topic.name}"), path)
    finally:
        other.close()


async def test_a_new_consumer_can_start_at_the_end(cluster, path):
    topic = Topic(cluster)
    topic.send(payloads(50))
    async with running(topic.source(options={"auto.offset.reset": "latest"}), path):
        await until(lambda: path.exists() and saved(path)["positions"])
        topic.send([b"", b'{"a": 1, "y": 2}'])
        await until(lambda: topic.committed(saved(path)["name"]) == 52)
    assert (taken(path), len(letters(path))) == (2, 1)


def test_options_reach_the_client_and_secrets_reach_no_log(cluster, path, caplog):
    caplog.set_level(logging.DEBUG)
    topic = Topic(cluster)
    options = {"client.id": "named-by-us", "sasl.password": "hunter2", "debug": "conf"}
    run(topic.source(options=options), path, stop_when_idle=0.3)
    assert "named-by-us" in caplog.text
    assert "hunter2" not in caplog.text and b"hunter2" not in path.read_bytes()
    with pytest.raises(RuntimeError, match=r"security\.protocol") as refusal:
        run(topic.source(options=options | {"security.protocol": "hunter2"}), path)
    assert "hunter2" not in str(refusal.value)


def test_a_backlog_of_orders_gives_as_many_pairs_on_three_partitions(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(Path(__file__).parents[2] / "examples" / "make_logs.py")
    (topic := Topic(cluster, partitions=3)).send(Path("orders.jsonl").read_bytes().splitlines())
    options = {"id": "order", "time": "time", "label_timeout": "2h", "stop_when_idle": 5}
    learner = asyncio.run(consume(topic.source(), "minutes", checkpoint="state", **options))
    assert learner.stats.seen - learner.stats.rejected == 1990
