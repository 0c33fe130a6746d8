import asyncio
import collections
import subprocess

import pytest

from online_curriculum import checkpoint
from online_curriculum.brokers import RedisSource, consume
from tests import needs
from tests.brokers.helpers import (
    HOLDING,
    Listed,
    Tally,
    fingerprint,
    is_done,
    letters,
    payloads,
    rows,
    run,
    running,
    saved,
    taken,
    until,
)
from tests.brokers.servers import PATIENCE, Stream, free_port

pytestmark = pytest.mark.broker

PASSWORD = "hunter2/@#"
ENCODED = "hunter2%2F%40%23"


def drain(stream, path, **arguments):
    return run(stream.source(), path, stop_when_idle=0, **arguments)


def deliver_unsaved(stream, path, count):
    """As if the consumer had fetched these entries just before a kill."""
    name = saved(path)["name"]
    stream.client.xreadgroup(name, name, {stream.name: ">"}, count)


def test_fields_give_the_same_model_as_json(stream, path, tmp_path):
    stream.send(rows(300))
    assert fingerprint(drain(stream, path)) == fingerprint(run(Listed(rows(300)), tmp_path / "b"))


def test_malformed_entries_become_dead_letters(stream, path):
    stream.send(rows(150))
    ids = stream.send([{"a": b"\xff", "y": 1}, {"data": "rubbish"}, {"a": "x", "y": 1}])
    ids.append(stream.client.execute_command("XADD", stream.name, "*", "a", 1, "a", 2, "y", 1))
    stream.send([{"a": 1.5}])
    assert drain(stream, path, gate=False).stats.learned == 150
    # The word waits, in case it comes again and so means no value.
    ids.append(ids.pop(2))
    assert [found["_oc_line"].encode() for found in letters(path)] == ids
    assert saved(path)["unlabelled"] == 1


def test_an_entrys_fields_have_the_size_limit_of_any_message(stream, path):
    stream.send([*rows(150), {"a": 1, "town": "x" * 1_000_000, "y": 1}])
    assert drain(stream, path, gate=False).stats.learned == 150
    assert "which is the limit" in letters(path)[0]["_oc_reason"]


def test_a_stream_that_has_never_had_an_entry_is_warned_of(stream, path, caplog):
    drain(stream, path)
    stream.send(rows(1))
    drain(stream, path)
    assert caplog.text.count("events has never had an entry") == 1


@pytest.mark.parametrize("delivered", [0, 30, 80])
@pytest.mark.parametrize("kept", [0, 40, 100])
def test_entries_that_retention_removed_are_counted_once(stream, path, caplog, delivered, kept):
    stream.send(payloads(200))
    drain(stream, path)
    stream.send(payloads(100))
    if delivered:
        deliver_unsaved(stream, path, delivered)
    stream.client.xtrim(stream.name, kept, approximate=False)
    drain(stream, path)
    stream.send(payloads(5))
    stream.client.xtrim(stream.name, 5, approximate=False)
    drain(stream, path)
    assert (saved(path)["lost"], taken(path)) == (100 - kept, 205 + kept)
    assert ("retention removed" in caplog.text) == (kept < 100)
    assert stream.client.xpending(stream.name, saved(path)["name"])["pending"] == 0


def test_entries_removed_before_the_first_start_are_no_loss(stream, path, caplog):
    stream.send(payloads(200))
    stream.client.xtrim(stream.name, 120, approximate=False)
    drain(stream, path)
    assert taken(path) == 120 and "retention" not in caplog.text


async def test_a_reply_that_is_lost_on_the_way_is_read_again(stream, path):
    cuts = []

    async def relay(reader, writer, is_reply):
        while data := await reader.read(1 << 16):
            if is_reply and b"town" in data and not cuts:
                cuts.append(data)
                break
            writer.write(data)
        writer.close()

    async def proxy(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", stream.server.port)
        await asyncio.gather(relay(reader, far_writer, False), relay(far_reader, writer, True))

    stream.send(payloads(800))
    async with await asyncio.start_server(proxy, "127.0.0.1", port := free_port()):
        source = RedisSource(f"redis://127.0.0.1:{port}/{stream.name}?retry_on_timeout=true")
        async with running(source, path):
            await until(
                lambda: stream.committed(saved(path)["name"]) == 800 if path.exists() else 0
            )
    assert cuts and taken(path) == 800


async def test_a_server_that_comes_back_empty_is_read_on(stream, path):
    stream.send(payloads(200))
    async with running(stream.source(), path):
        await until(lambda: is_done(path, 200))
        stream.client.flushall()
        stream.send(payloads(50))
        await until(lambda: is_done(path, 250))
    assert saved(path)["redelivered"] == 0


async def test_members_of_a_group_divide_the_entries(stream, tmp_path):
    paths = tmp_path / "first", tmp_path / "second"
    arguments = {"model": Tally(), "pacing": HOLDING, "number": ["id"]}
    stream.send(rows(4000))
    async with (
        running(stream.source(group="team"), paths[0], **arguments),
        running(stream.source(group="team"), paths[1], **arguments),
    ):
        await until(lambda: stream.committed("team") == 4000)
    ids = collections.Counter()
    for learner in map(checkpoint.load, paths):
        assert learner.stats.seen
        learner.flush()
        ids.update(learner.model.ids)
    assert ids == collections.Counter(range(4000))


def test_tls_and_a_password_pass_through_and_the_password_is_kept_nowhere(
    redis_server, launch, path, tmp_path
):
    needs.program("openssl")
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    subprocess.run(
        [*request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    tls = "--tls-port", str(port), "--tls-key-file", key, "--tls-cert-file", certificate
    Stream(redis_server(*tls, "--tls-auth-clients", "no", password=PASSWORD)).send(rows(150))
    config = tmp_path / "client.properties"
    config.write_text(f"\ufeff# TLS\r\n\r\nssl_ca_certs = {certificate}\r\nsocket_timeout=30\r\n")
    flags = "--client-config", config, "--stop-when-idle", 0, "--traceback"
    for password, status in ((ENCODED, 0), (f"{ENCODED}x", 1)):
        process = launch(f"rediss://:{password}@127.0.0.1:{port}/0/events", path, *flags)
        assert process.wait(PATIENCE) == status
        assert "hunter2" not in process.log.read_text()
    assert "Check the user and password" in process.log.read_text()
    assert taken(path) == 150 and b"hunter2" not in path.read_bytes()


@pytest.mark.parametrize("url", ["redis://:{}@{}/events", "redis://{1}/events?password={0}"])
def test_a_password_keeps_its_plus_and_is_decoded_once(redis_server, path, url):
    stream = Stream(redis_server(password="a+b%41"))
    stream.send(rows(5))
    source = RedisSource(url.format("a+b%2541", f"127.0.0.1:{stream.server.port}"))
    assert run(source, path, stop_when_idle=0).stats.seen == 5


def test_a_key_that_is_no_stream_and_an_unknown_option_are_refused(stream, path):
    stream.client.set(stream.name, "text")
    with pytest.raises(RuntimeError, match="WRONGTYPE"):
        drain(stream, path)
    with pytest.raises(ValueError, match="colour"):
        run(stream.source(options={"colour": "red"}), path)


async def test_a_missing_certificate_file_is_no_outage(stream, path):
    url, options = stream.url.replace("redis", "rediss"), {"ssl_ca_certs": f"{path}.pem"}
    with pytest.raises(ValueError, match="ssl_ca_certs"):
        async with asyncio.timeout(PATIENCE):
            await consume(RedisSource(url, options=options), "y", checkpoint=path)
