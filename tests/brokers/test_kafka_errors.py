"""Which of Kafka's errors are outlasted, and which end the run."""

import asyncio
import contextlib
import hashlib
import struct
import uuid

import pytest

from online_curriculum.brokers import KafkaSource, _kafka_connection, consume
from tests import needs
from tests.brokers.helpers import is_done, payloads, running, saved, until
from tests.brokers.servers import PATIENCE, Topic

pytestmark = pytest.mark.broker

API_VERSIONS, HANDSHAKE, AUTHENTICATE = 18, 17, 36
SASL = {
    "security.protocol": "SASL_PLAINTEXT",
    "sasl.mechanism": "PLAIN",
    "sasl.username": "pricing",
    "sasl.password": "hunter2",
}


async def refusal(source, path, **arguments):
    with pytest.raises(RuntimeError) as error:
        async with asyncio.timeout(PATIENCE):
            await consume(source, "y", checkpoint=path, **arguments)
    return str(error.value)


async def published(topic, path, count, **options):
    output = topic.output()
    async with running(topic.source(options=options), path, predictions=output, sample=1):
        await until(lambda: is_done(path, count) and not saved(path)["predictions"])
    return {prediction["offset"]: prediction["key"] for prediction in topic.read(output)}


def sasl_server(answers, unanswered):
    """Answers the requests that it has an answer to, and hangs up on any other."""
    versions = [(API_VERSIONS, 0, 3), (HANDSHAKE, 0, 1), (AUTHENTICATE, 0, 0), (3, 0, 4)]
    listed = b"".join(struct.pack(">hhhx", *version) for version in versions)
    answers = {API_VERSIONS: struct.pack(">hb", 0, len(versions) + 1) + listed + bytes(5)} | answers

    async def serve(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(EOFError, ConnectionError):
            while True:
                request = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
                if (kind := int.from_bytes(request[:2])) not in answers:
                    return unanswered.append(kind)
                reply = request[4:8] + answers[kind]
                writer.write(len(reply).to_bytes(4) + reply)

    needs.module("confluent_kafka", "kafka")
    return asyncio.start_server(serve, "127.0.0.1", 0)


def handshake(code):
    return {HANDSHAKE: struct.pack(">hih5s", code, 1, 5, b"PLAIN")}


def sasl_source(server):
    return KafkaSource(f"kafka://127.0.0.1:{server.sockets[0].getsockname()[1]}/t", options=SASL)


@pytest.mark.parametrize(("answers", "cut"), [({}, HANDSHAKE), (handshake(0), AUTHENTICATE)])
async def test_a_connection_cut_during_sasl_is_an_outage(path, caplog, monkeypatch, answers, cut):
    monkeypatch.setattr("online_curriculum.brokers._kafka_reader.REPLY_SECONDS", 0.5)
    async with (
        await sasl_server(answers, cuts := []) as server,
        running(sasl_source(server), path),
    ):
        await until(lambda: "will be tried again" in caplog.text)
    assert set(cuts) == {cut}


@pytest.mark.parametrize(
    "answers",
    [handshake(33), handshake(0) | {AUTHENTICATE: struct.pack(">hh2si", 58, 2, b"no", 0)}],
    ids=["mechanism", "password"],
)
async def test_a_refused_login_ends_the_run(path, answers):
    async with await sasl_server(answers, []) as server:
        assert "check the credentials" in await refusal(sasl_source(server), path)


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        ("Fetch", "NETWORK_EXCEPTION"),
        ("Fetch", "UNKNOWN"),
        ("Produce", "NETWORK_EXCEPTION"),
        ("Produce", "NOT_ENOUGH_REPLICAS"),
        ("Produce", "MSG_SIZE_TOO_LARGE"),  # Of a whole batch.
        ("OffsetCommit", "NETWORK_EXCEPTION"),
    ],
)
async def test_an_error_that_passes_costs_no_prediction(mock_cluster, path, request_, error):
    topic = Topic(mock_cluster)
    topic.send(payloads(200))
    mock_cluster.fail(request_, error)
    expected = {n: str(n) for n in range(200) if n % 100 != 10}
    assert await published(topic, path, 200) == expected


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        ("JoinGroup", "INVALID_SESSION_TIMEOUT"),
        ("JoinGroup", "INCONSISTENT_GROUP_PROTOCOL"),
        ("JoinGroup", "INVALID_GROUP_ID"),
        ("OffsetFetch", "GROUP_AUTHORIZATION_FAILED"),
        ("Fetch", "TOPIC_AUTHORIZATION_FAILED"),
        ("Fetch", "UNSUPPORTED_COMPRESSION_TYPE"),
        ("Produce", "INVALID_RECORD"),
        ("Produce", "INVALID_TIMESTAMP"),
        ("Produce", "MSG_SIZE_TOO_LARGE"),
        ("OffsetCommit", "GROUP_AUTHORIZATION_FAILED"),
    ],
)
async def test_an_error_that_would_come_again_ends_the_run(mock_cluster, path, request_, error):
    topic = Topic(mock_cluster)
    topic.send(payloads(200))
    mock_cluster.fail(request_, *[error] * 1000)
    source = topic.source(
        group=uuid.uuid4().hex if request_ in ("JoinGroup", "OffsetFetch") else None
    )
    assert error in await refusal(source, path, predictions=topic.output())


async def test_an_error_while_partitions_are_assigned_is_an_outage(mock_cluster, path, caplog):
    topic = Topic(mock_cluster)
    topic.send(payloads(200))
    mock_cluster.fail("OffsetFetch", "UNKNOWN")
    async with running(topic.source(group="team", options={"group.protocol": "consumer"}), path):
        await until(lambda: is_done(path, 200))
    assert "will be tried again" in caplog.text


async def test_a_full_producer_queue_is_waited_for(cluster, path):
    topic = Topic(cluster)
    topic.send(payloads(200))
    keys = await published(topic, path, 200, **{"queue.buffering.max.messages": 7})
    assert list(keys) == [n for n in range(200) if n % 100 != 10]


@pytest.mark.parametrize("limit", ["client", "broker"])
async def test_a_key_that_is_too_large_is_published_as_its_digest(mock_cluster, path, limit):
    topic, key = Topic(mock_cluster), b"k" * (1_000_000 if limit == "client" else 900_000)
    topic.send(payloads(1), key)
    if limit == "broker":
        mock_cluster.fail("Produce", "MSG_SIZE_TOO_LARGE", "MSG_SIZE_TOO_LARGE")
    assert await published(topic, path, 1) == {0: hashlib.sha256(key).hexdigest()}


def test_the_table_names_the_clients_errors():
    needs.module("confluent_kafka", "kafka")
    from confluent_kafka import KafkaError

    names = " ".join(_kafka_connection._STOP.values()).split()
    assert [KafkaError(getattr(KafkaError, name)).name() for name in names] == names
