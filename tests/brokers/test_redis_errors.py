"""Which of Redis's errors are outlasted, and which end the run. A real server gives each."""

import asyncio
import shlex
from pathlib import Path

import pytest

from online_curriculum.brokers import consume
from tests.brokers.helpers import is_done, payloads, running, saved, until
from tests.brokers.servers import PATIENCE, silent_port

pytestmark = pytest.mark.broker


@pytest.fixture
def port():
    with silent_port() as port:
        yield port


@pytest.fixture(params=["MASTERDOWN", "READONLY", "OOM", "NOREPLICAS", "MISCONF"])
def lapse(request, stream, port):
    """The commands that bring on a condition, those that end it, and a word of its message."""
    follow, lead = f"REPLICAOF 127.0.0.1 {port}", "REPLICAOF NO ONE"
    if request.param == "MISCONF":  # A snapshot cannot replace a directory.
        (Path(stream.client.config_get("dir")["dir"]) / "dump.rdb").mkdir()
    return {
        "MASTERDOWN": (["CONFIG SET replica-serve-stale-data no", follow], lead, "is down"),
        "READONLY": ([follow], lead, "read only"),
        "OOM": (["CONFIG SET maxmemory 1"], "CONFIG SET maxmemory 0", "maxmemory"),
        "NOREPLICAS": (
            ["CONFIG SET min-replicas-to-write 1"],
            "CONFIG SET min-replicas-to-write 0",
            "NOREPLICAS",
        ),
        "MISCONF": (
            ["CONFIG SET save '3600 1'", "BGSAVE"],
            "CONFIG SET stop-writes-on-bgsave-error no",
            "MISCONF",
        ),
    }[request.param]


@pytest.mark.parametrize("before", [0, 150], ids=["at the start", "later"])
async def test_a_condition_that_passes_is_outlasted(stream, path, caplog, lapse, before):
    beginning, end, word = lapse
    messages, output = payloads(300), stream.output()

    def order(*commands):
        for command in commands:
            stream.client.execute_command(*shlex.split(command))

    stream.send(messages[:before])
    async with running(stream.source(), path, predictions=output):
        if before:
            await until(lambda: is_done(path, before))
        # These block the event loop, so the consumer meets the condition before it can publish.
        stream.send(messages[before:])
        order(*beginning)
        await until(lambda: word in caplog.text)
        order(end)
        await until(lambda: stream.committed(saved(path)["name"]) == 300)
    assert is_done(path, 300) and len({p["offset"] for p in stream.read(output)}) == 297


@pytest.mark.parametrize("denied", ["xreadgroup", "xadd", "eval"])
async def test_a_missing_permission_ends_the_run(stream, path, denied):
    stream.send(payloads(200))
    stream.client.execute_command("ACL", "SETUSER", "default", f"-{denied}")
    with pytest.raises(RuntimeError, match=denied):
        async with asyncio.timeout(PATIENCE):
            await consume(stream.source(), "y", checkpoint=path, predictions=stream.output())


async def test_a_code_in_the_data_is_not_taken_for_the_servers(stream, path):
    stream.send(payloads(200))
    stream.client.set("LOADING dock", "text")
    with pytest.raises(RuntimeError, match="WRONGTYPE"):
        async with asyncio.timeout(PATIENCE):
            await consume(stream.source(), "y", checkpoint=path, predictions="LOADING dock")
