"""Offsets that hold no event, and partitions whose leader does not answer."""

import asyncio
import contextlib
import uuid

import pytest

from online_curriculum import checkpoint
from online_curriculum.brokers import consume
from tests.brokers.helpers import is_done, letters, payloads, running, saved, taken, until
from tests.brokers.servers import MockCluster, Topic

pytestmark = pytest.mark.broker

# The mock keeps 5 MiB of a partition.
BULKY = b'{"a": 1, "y": 2}'.rjust(900_000)


async def read_to(topic, path, offset, **arguments):
    async with running(topic.source(**arguments), path):
        await until(lambda: path.exists() and topic.committed(saved(path)["name"]) == offset)


@pytest.mark.parametrize("before", [0, 120])
@pytest.mark.parametrize("request_", ["ListOffsets", "Fetch"])
async def test_a_not_leader_reply_skips_nothing(mock_cluster, path, before, request_):
    topic, messages = Topic(mock_cluster), payloads(420)
    topic.send(messages[:before])
    await read_to(topic, path, before)
    topic.send(messages[before:])
    mock_cluster.fail(request_, "NOT_LEADER_FOR_PARTITION")
    await read_to(topic, path, 420)
    assert (taken(path), saved(path)["lost"]) == (420, 0)


@pytest.mark.parametrize("is_grouped", [False, True])
async def test_a_partition_without_a_leader_holds_up_no_other(
    mock_cluster, path, caplog, is_grouped
):
    topic = Topic(mock_cluster, partitions=3)
    topic.send(payloads(600))
    mock_cluster.set_leader(topic.name, 1, exists=False)
    async with running(topic.source(group=uuid.uuid4().hex if is_grouped else None), path):
        await until(lambda: is_done(path, 400))
        assert "leader for partitions [1]" in caplog.text
        mock_cluster.set_leader(topic.name, 1, exists=True)
        await until(lambda: is_done(path, 600))


async def test_a_topic_without_any_leader_is_not_idle(mock_cluster, path, caplog):
    topic = Topic(mock_cluster)
    topic.send(payloads(200))
    mock_cluster.set_leader(topic.name, 0, exists=False)
    async with running(topic.source(), path, stop_when_idle=0) as task:
        await until(lambda: "Waiting for a leader" in caplog.text)
        await asyncio.sleep(1)
        assert not task.done()


async def test_tombstones_are_passed_over_and_committed(cluster, path):
    topic = Topic(cluster)
    topic.send([None, *(m for n in range(150) for m in (b'{"a": %d, "y": 2}' % n, None))])
    await read_to(topic, path, 301)
    assert checkpoint.load(path).stats.seen == 150
    assert not [found for found in letters(path) if found["_oc_reason"].startswith("invalid")]


async def test_a_transactions_marker_is_no_lost_message(mock_cluster, path, caplog):
    topic = Topic(mock_cluster)
    for _ in range(2):
        topic.send(payloads(100))
        mock_cluster.write_marker(topic.name)
    await read_to(topic, path, 202)
    # These fill the partition so exactly that they push out the marker, and none of themselves.
    topic.send([BULKY] * 5 + [BULKY[-742_400:]])
    assert topic.oldest() == 202
    await read_to(topic, path, 208)
    assert (taken(path), saved(path)["lost"]) == (206, 0)
    assert "retention" not in caplog.text


async def test_a_loss_is_counted_even_if_the_latest_fetch_failed(mock_cluster, path, monkeypatch):
    import confluent_kafka

    class Forgetful(confluent_kafka.Consumer):
        def get_watermark_offsets(self, place, *timeout, cached=False):
            # What a real broker's error reply leaves in the cache.
            return (-1, -1) if cached else super().get_watermark_offsets(place, *timeout)

    topic = Topic(mock_cluster)
    topic.send(payloads(200))
    await read_to(topic, path, 200)
    topic.send([BULKY] * 8)
    monkeypatch.setattr(confluent_kafka, "Consumer", Forgetful)
    mock_cluster.fail("ListOffsets", "NOT_LEADER_FOR_PARTITION")
    await read_to(topic, path, 208)
    assert 0 < saved(path)["lost"] == 208 - taken(path)


async def test_a_position_past_the_end_of_a_replaced_topic_is_not_committed(mock_cluster, path):
    topic = Topic(mock_cluster)
    topic.send(payloads(200))
    await read_to(topic, path, 200)
    with contextlib.closing(MockCluster()) as other:
        replaced = Topic(other, name=topic.name)
        replaced.send(payloads(50))
        with pytest.raises(ValueError, match="replaced or cut short"):
            await consume(replaced.source(), "y", checkpoint=path)
        assert (replaced.committed(saved(path)["name"]), taken(path)) == (0, 200)


async def test_a_commit_that_the_last_run_missed_is_made_up_for(mock_cluster, path):
    topic = Topic(mock_cluster, partitions=2)
    topic.send(payloads(200))
    await read_to(topic, path, 200)
    with contextlib.closing(MockCluster()) as other:
        uncommitted = Topic(other, partitions=2, name=topic.name)
        uncommitted.send(payloads(200))
        await read_to(uncommitted, path, 200)
