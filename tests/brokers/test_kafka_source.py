"""What a `KafkaSource` tells its consumer, and how it takes the client's options."""

import asyncio
import contextlib

import pytest

from online_curriculum.brokers import Message, Progress
from tests.brokers.servers import PATIENCE, Topic, silent_port

pytestmark = pytest.mark.broker

INCREMENTAL = {"group.protocol": "consumer"}
# The mock takes a session's length to rebalance.
EAGER = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 200}


class Member(Progress):
    """A consumer without a model."""

    name = positions = None

    def __init__(self, name="member"):
        self.name, self.positions = name, {}
        self.messages, self.reports, self.paused = [], [], set()

    def save(self):
        return dict(self.positions)

    def report_partitions(self, at_end):
        self.reports.append(dict(at_end))
        return set(self.paused)

    @contextlib.asynccontextmanager
    async def reading(self, topic, **arguments):
        self.source = topic.source(**arguments)
        try:
            async with asyncio.timeout(PATIENCE):
                await self.source.open(self)
                yield self
        finally:
            await self.source.close()

    async def fetch(self):
        for message in await self.source.fetch():
            self.messages.append(message)
            self.positions[message.partition] = message.offset

    async def until(self, condition):
        while not condition():
            await self.fetch()

    async def to_the_end(self):
        await self.fetch()
        await self.until(lambda: self.reports and all(self.reports[-1].values()))

    def offsets(self, partition=None):
        return [m.offset for m in self.messages if partition in (None, m.partition)]


async def test_a_partition_is_at_its_end_only_once_all_of_it_has_been_handed_over(cluster):
    topic = Topic(cluster, partitions=3)
    async with Member().reading(topic) as member:
        await member.to_the_end()
        assert member.reports[-1] == {f"{topic.name}/{n}": True for n in range(3)}
        topic.send([b"{}"] * 3000)
        await asyncio.sleep(1.5)  # As a slow model would, while the client reads ahead.
        while len(member.messages) < 3000:
            await member.fetch()
            for partition, is_at_end in member.reports[-1].items():
                assert is_at_end == (len(member.offsets(partition)) == 1000)


async def test_a_partition_that_ends_in_a_marker_ends_but_one_without_a_leader_does_not(
    mock_cluster,
):
    topic = Topic(mock_cluster, partitions=2)
    topic.send([b"{}"] * 10)
    mock_cluster.write_marker(topic.name)
    mock_cluster.set_leader(topic.name, 1, exists=False)
    async with Member().reading(topic) as member:
        await member.until(lambda: member.reports and member.reports[-1][f"{topic.name}/0"])
        assert not member.reports[-1][f"{topic.name}/1"]


async def test_a_paused_partition_waits_and_then_goes_on_from_where_it_was(cluster):
    topic, member = Topic(cluster, partitions=2), Member()
    topic.send([b"{}"] * 4000)
    first, second = f"{topic.name}/0", f"{topic.name}/1"
    member.positions[first], member.paused = 99, {first}
    async with member.reading(topic):
        await member.until(lambda: len(member.offsets(second)) == 2000)
        for _ in range(3):
            await member.fetch()
        assert len(member.offsets(first)) <= 501 and not member.reports[-1][first]
        member.paused = set()
        await member.to_the_end()
    assert member.offsets(first) == list(range(100, 2000))


@pytest.mark.parametrize("options", [EAGER, INCREMENTAL], ids=["eager", "incremental"])
async def test_only_a_partition_that_moves_is_missing_from_a_report(mock_cluster, options):
    topic, first = Topic(mock_cluster, partitions=2), Member("first")
    first.paused = {f"{topic.name}/0", f"{topic.name}/1"}

    async def visit():
        async with Member("second").reading(topic, group="team", options=options) as second:
            await second.until(lambda: second.reports and len(first.reports[-1]) == 1)
            return second.reports[-1].keys() | first.reports[-1].keys()

    async with first.reading(topic, group="team", options=options):
        await first.to_the_end()
        topic.send([b"{}"] * 20)
        await first.until(lambda: len(first.messages) == 2)
        visitor = asyncio.create_task(visit())
        await first.until(lambda: visitor.done() and len(first.reports[-1]) == 2)
        assert visitor.result() == first.paused and all(first.reports)
        first.paused = set()
        await first.until(lambda: len(first.messages) == 20)


async def test_a_topic_that_was_made_again_is_refused_however_long_it_is(mock_cluster):
    mock_cluster.tell_topic_ids()
    topic, member = Topic(mock_cluster), Member()
    for _ in range(2):
        topic.send([b"{}"] * 5)
        async with member.reading(topic):
            await member.to_the_end()
    mock_cluster.delete(topic.name)
    Topic(mock_cluster, name=topic.name).send([b"{}"] * 30)
    with pytest.raises(ValueError, match=r"another id.*--warm-start"):
        async with member.reading(topic):
            await member.to_the_end()
    assert member.offsets() == list(range(10))


@pytest.mark.parametrize(
    ("read", "reset", "start"), [(0, "earliest", 0), (0, "latest", 20), (5, "latest", 5)]
)
async def test_a_groups_commit_past_the_end_is_ignored(cluster, caplog, read, reset, start):
    topic, member = Topic(cluster), Member()
    topic.send([b"{}"] * 20)
    topic.commit("team", 500)
    if read:
        member.positions[f"{topic.name}/0"] = read - 1
    options = INCREMENTAL | {"auto.offset.reset": reset}
    async with member.reading(topic, group="team", options=options):
        await member.to_the_end()
    assert member.offsets() == list(range(start, 20))
    assert "that commit is ignored" in caplog.text


async def test_a_broker_that_is_far_away_is_reached(mock_cluster):
    topic = Topic(mock_cluster)
    topic.send([b"{}"])
    mock_cluster.delay(1200)
    async with Member().reading(topic) as member:
        await member.until(lambda: member.messages)
        mock_cluster.delay(0)
    assert member.offsets() == [0]


async def test_a_consumer_that_cannot_join_its_group_says_so(mock_cluster, caplog, monkeypatch):
    monkeypatch.setattr("online_curriculum.brokers._kafka_reader.REPLY_SECONDS", 0.3)
    topic = Topic(mock_cluster)
    mock_cluster.fail("JoinGroup", *["COORDINATOR_LOAD_IN_PROGRESS"] * 100_000)
    source = topic.source(group="team")
    opening = asyncio.create_task(source.open(Member()))
    async with asyncio.timeout(PATIENCE):
        while "waiting to join the group team" not in caplog.text:
            assert not opening.done()
            await asyncio.sleep(0.05)
    opening.cancel()
    await source.close()


async def test_the_case_of_an_options_value_does_not_matter(cluster):
    topic = Topic(cluster)
    topic.send([b"{}"] * 5)
    options = {"group.protocol": "CONSUMER", "auto.offset.reset": "LATEST"}
    async with Member().reading(topic, group=topic.name, options=options) as member:
        await member.to_the_end()
    assert (member.messages, member.positions[f"{topic.name}/0"]) == ([], 4)


async def test_an_option_may_list_the_urls_server_among_others(cluster):
    with silent_port() as port:
        options = {"bootstrap.servers": f"PLAINTEXT://{cluster.address}, 127.0.0.1:{port}"}
        async with Member().reading(Topic(cluster), options=options) as member:
            await member.to_the_end()
    assert list(member.reports[-1].values()) == [True]


async def test_a_key_lands_in_the_partition_that_java_would_give_it(cluster):
    # Murmur2 of each key, from the tests of Kafka's Java client.
    hashes = {b"21": -973932308, b"foobar": -790332482, b"abc": 479470107}
    topic, outputs = Topic(cluster), [Topic(cluster, partitions=7) for _ in range(2)]
    async with Member().reading(topic) as writer:
        for output in outputs:
            await writer.source.publish(output.name, [Message("p", 0, b"{}", k) for k in hashes])
    for output in outputs:
        async with Member().reading(output) as reader:
            await reader.to_the_end()
        assert {message.key: message.partition for message in reader.messages} == {
            key: f"{output.name}/{(value & 0x7FFFFFFF) % 7}" for key, value in hashes.items()
        }


async def test_a_missing_topic_to_write_to_ends_the_run(mock_cluster, monkeypatch):
    monkeypatch.setattr("online_curriculum.brokers._kafka_publisher.REPLY_SECONDS", 1)
    mock_cluster.hide("absent")
    async with Member().reading(Topic(mock_cluster)) as member:
        with pytest.raises(RuntimeError, match="no topic absent"):
            await member.source.publish("absent", [Message("p", 0, b"{}")])
