"""Entries that XAUTOCLAIM moves from one member of a group to another."""

import asyncio
import random

import pytest

from online_curriculum import checkpoint
from online_curriculum.brokers import RedisSource
from tests.brokers.helpers import HOLDING, Tally, letters, rows, run, running, saved, until

pytestmark = pytest.mark.broker

GROUP = "team"


def tallied():
    return {"model": Tally(), "pacing": HOLDING, "number": ["id"], "sample": 10}


def drain(stream, path):
    run(stream.source(group=GROUP), path, stop_when_idle=0, **tallied())


def strand(stream, events, member="crashed"):
    """Send events, which another member fetches and never acknowledges."""
    ids = stream.send(events)
    stream.client.xreadgroup(GROUP, member, {stream.name: ">"})
    return ids


def claim(stream, path, ids):
    stream.client.xclaim(stream.name, GROUP, saved(path)["name"], 0, ids, justid=True)


def learned(path):
    learner = checkpoint.load(path)
    learner.flush()
    return sorted(learner.model.ids)


def pending(stream):
    return stream.client.xpending(stream.name, GROUP)["pending"]


@pytest.fixture
def stranded(stream, path):
    """The IDs of 50 entries that lie behind a consumer's position, unread, among 200."""
    events = list(rows(200))
    stream.send(events[:100])
    drain(stream, path)
    ids = strand(stream, events[100:150])
    stream.send(events[150:])
    drain(stream, path)
    return ids


@pytest.mark.parametrize("justid", [False, True])
def test_claimed_entries_are_learned_before_they_are_acknowledged(stream, path, stranded, justid):
    assert pending(stream) == 50
    stream.client.xautoclaim(stream.name, GROUP, saved(path)["name"], 0, justid=justid)
    drain(stream, path)
    assert (learned(path), pending(stream)) == (list(range(200)), 0)


async def test_an_idle_consumer_reads_claims_in_any_order(stream, path):
    events, generator = list(rows(300)), random.Random(0)
    async with running(stream.source(group=GROUP), path, **tallied()):
        await until(lambda: stream.client.exists(stream.name))
        # One transaction, so that the consumer gets none of the first 200.
        transaction = stream.client.pipeline()
        for event in events[:200]:
            transaction.xadd(stream.name, event)
        ids = transaction.xreadgroup(GROUP, "crashed", {stream.name: ">"}).execute()[:-1]
        stream.send(events[200:])
        await until(lambda: stream.committed(GROUP) == 100)
        generator.shuffle(ids)
        for end in (70, 140, 200):
            claim(stream, path, ids[:end])
            await until(lambda: stream.committed(GROUP) == 100 + end)  # noqa: B023
    assert learned(path) == list(range(300))
    assert len(saved(path)["positions"]["events/read"]) == 1


def test_claimed_entries_that_were_saved_but_not_acknowledged_are_learned_once(
    stream, path, stranded, monkeypatch
):
    claim(stream, path, stranded[25:])
    with monkeypatch.context() as patch:
        patch.setattr(RedisSource, "commit", lambda *_: asyncio.sleep(0))
        drain(stream, path)
    assert pending(stream) == 50
    claim(stream, path, stranded)
    drain(stream, path)
    assert (learned(path), pending(stream)) == (list(range(200)), 0)


def test_claimed_entries_that_were_fetched_but_not_saved_are_read_again(stream, path, stranded):
    claim(stream, path, stranded)
    stream.client.xreadgroup(GROUP, saved(path)["name"], {stream.name: "0"})
    drain(stream, path)
    assert learned(path) == list(range(200))


def test_a_claimed_entry_that_is_gone_or_unreadable_is_accounted_for(stream, path, stranded):
    (bad,) = strand(stream, [b"rubbish"])
    stream.send([{"a": 1.5}])
    drain(stream, path)
    claim(stream, path, [*stranded, bad])
    stream.client.xdel(stream.name, *stranded[:5])
    drain(stream, path)
    assert (saved(path)["lost"], len(learned(path)), pending(stream)) == (5, 195, 0)
    assert [(found["_oc_file"], found["_oc_line"]) for found in letters(path)] == [
        ("events/claimed", bad.decode())
    ]
