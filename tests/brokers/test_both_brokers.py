"""What holds for Redis and Kafka alike, mostly through the command line."""

import collections
import random
import signal
import time

import pytest

from online_curriculum import checkpoint
from online_curriculum.brokers import consume
from tests.brokers.helpers import (
    HOLDING,
    Listed,
    fingerprint,
    is_done,
    letters,
    payloads,
    placeless,
    run,
    running,
    saved,
    taken,
    until,
)
from tests.brokers.servers import PATIENCE, Topic, wait_until

pytestmark = pytest.mark.broker

KILLS, PART = 3, 1500


def consume_through_kills(broker, launch, path, *flags):
    """Each run is killed at a random moment of its work on a backlog. The last gets SIGTERM."""
    messages, generator = payloads((KILLS + 1) * PART), random.Random(0)
    for start in range(0, len(messages), PART):
        broker.send(messages[start : start + PART])
        before = taken(path)
        process = launch(broker.url, path, "--checkpoint-every", 400, *flags)
        if start < KILLS * PART:
            wait_until(lambda: taken(path) > before)  # noqa: B023
            time.sleep(generator.uniform(0, 0.08))
            process.kill()
            process.wait()
            assert broker.committed(saved(path)["name"]) <= taken(path)
    wait_until(lambda: is_done(path, len(messages)))
    process.send_signal(signal.SIGTERM)
    assert process.wait(PATIENCE) == 0
    assert broker.committed(saved(path)["name"]) == len(messages)
    return messages


def test_after_kills_the_model_and_dead_letters_are_those_of_an_unbroken_run(
    broker, launch, path, tmp_path
):
    output = broker.output()
    messages = consume_through_kills(broker, launch, path, "--predictions", output)
    source, unbroken = Listed(messages), tmp_path / "unbroken"
    expected = run(source, unbroken, predictions="out")
    assert fingerprint(checkpoint.load(path)) == fingerprint(expected)
    assert placeless(letters(path)) == placeless(letters(unbroken))
    # At least once, and a repeat is the same prediction.
    distinct = dict.fromkeys((p["offset"], p["prediction"]) for p in broker.read(output))
    assert [value for _, value in distinct] == [p["prediction"] for p in source.published]


def test_after_kills_each_event_of_several_partitions_is_accounted_for_once(cluster, launch, path):
    flags = "--model", "tests.brokers.helpers:Tally", "--pacing", HOLDING, "--number", "id"
    messages = consume_through_kills(Topic(cluster, partitions=3), launch, path, *flags)
    learner = checkpoint.load(path)
    assert learner.stats.held
    learner.flush()
    labelled = [n for n in range(len(messages)) if n % 100 not in (10, 20)]
    assert collections.Counter(learner.model.ids) == collections.Counter(labelled)
    places = {(found["_oc_file"], found["_oc_line"]) for found in letters(path)}
    assert len(places) == len(letters(path)) == saved(path)["unlabelled"] == len(messages) // 100


@pytest.mark.parametrize("kind", ["redis", "kafka"])
async def test_a_broker_restart_changes_nothing(kind, request, path, tmp_path, caplog):
    get = request.getfixturevalue
    broker = get("stream") if kind == "redis" else Topic(get("mock_cluster"))
    messages = payloads(600)
    broker.send(messages[:300])
    async with running(broker.source(), path, pacing=HOLDING):
        await until(lambda: is_done(path, 300))
        broker.server.stop()
        await until(lambda: "unavailable" in caplog.text or "Connection refused" in caplog.text)
        broker.server.start()
        broker.send(messages[300:])
        await until(lambda: broker.committed(saved(path)["name"]) == 600)
    expected = await consume(Listed(messages), "y", checkpoint=tmp_path / "whole", pacing=HOLDING)
    assert fingerprint(checkpoint.load(path)) == fingerprint(expected)


@pytest.mark.parametrize("kind", ["redis", "kafka"])
def test_sigterm_saves_and_exits_while_the_broker_is_down(kind, request, launch, path):
    get = request.getfixturevalue
    broker = get("stream") if kind == "redis" else Topic(get("mock_cluster"))
    broker.send(payloads(300))
    process = launch(broker.url, path)
    wait_until(lambda: is_done(path, 300))
    broker.server.stop()
    process.send_signal(signal.SIGTERM)
    assert process.wait(PATIENCE) == 0
    assert "Traceback" not in process.log.read_text()
    assert "seen=297" in process.log.read_text().rpartition("Connected")[2]


@pytest.mark.parametrize("kind", ["redis", "kafka", "kafka group"])
async def test_an_older_copy_of_the_checkpoint_catches_up(kind, request, path):
    get = request.getfixturevalue
    broker = get("stream") if kind == "redis" else Topic(get("cluster"))
    group = {"group": broker.name, "options": {"group.protocol": "consumer"}}
    source = broker.source(**group if kind == "kafka group" else {})
    messages, models = payloads(600), []
    broker.send(messages[:300])
    async with running(source, path):
        await until(lambda: is_done(path, 300))
    older = path.read_bytes()
    broker.send(messages[300:])
    for _ in range(2):
        path.write_bytes(older)
        async with running(source, path):
            await until(lambda: is_done(path, 600))
        models.append(fingerprint(checkpoint.load(path)))
    assert models[0] == models[1]


async def test_without_a_group_each_checkpoint_sees_every_message(broker, path, tmp_path):
    broker.send(payloads(300))
    other = tmp_path / "other"
    async with running(broker.source(), path), running(broker.source(), other):
        await until(lambda: is_done(path, 300) and is_done(other, 300))
    assert fingerprint(checkpoint.load(path)) == fingerprint(checkpoint.load(other))


def test_predictions_cannot_go_to_the_input(broker, path):
    broker.send(payloads(200))
    with pytest.raises(ValueError, match="read back"):
        run(broker.source(), path, predictions=broker.name)
