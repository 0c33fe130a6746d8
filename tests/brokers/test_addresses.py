"""URLs and client options that are refused before any connection is made."""

import sys

import pytest

from online_curriculum.cli import main
from tests.brokers.servers import silent_port


@pytest.fixture
def consume(path):
    """Runs the command, with addresses at which nothing answers."""
    with silent_port() as ours, silent_port() as other:
        addresses = {"ours": f"127.0.0.1:{ours}", "other": f"127.0.0.1:{other}"}
        flags = ["--target", "y", "--checkpoint", str(path)]
        yield lambda url, *more: main(["consume", url.format(**addresses), *more, *flags])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{ours}/events"], "must start with"),
        (["redis://:hunter2@{ours}"], "names no stream"),
        (["redis://:hunter2@{ours}/0"], "names no stream"),
        (["redis://:hunter2/x@{ours}/events"], "percent-encoded"),
        (["redis://:hunter2#x@{ours}/events"], "percent-encoded"),
        (["redis://:hunter2?x@{ours}/events"], "percent-encoded"),
        (["redis://:[hunter2]@127.0.0.1:x/events"], "percent-encoded"),
        (["redis://127.0.0.1:hunter2/events"], "must look like"),
        (["kafka://user:hunter2@{ours}/events"], "sasl.password"),
        (["kafka://{ours}"], "must look like"),
        (["kafka://{ours}/events?enable.auto.commit=true"], "unsaved events"),
        (["kafka://{ours}/events?auto.offset.reset=hunter2"], "earliest or latest"),
        (["kafka://{ours}/events?bootstrap.servers={other}"], "other servers"),
        (["kafka://{ours}/events?metadata.broker.list={other}"], "other servers"),
        (["redis://{ours}/0/events?db=1"], "another database"),
        (["kafka://{ours}/events", "--client-option", "sasl.password:hunter2"], "KEY=VALUE"),
    ],
)
def test_the_message_names_the_cause_and_not_the_password(
    consume, path, capsys, arguments, message
):
    assert consume(*arguments) == 1
    error = capsys.readouterr().err
    assert message in error and "hunter2" not in error
    assert not path.exists()


@pytest.mark.parametrize(
    ("extra", "module"), [("redis", "redis.asyncio"), ("kafka", "confluent_kafka")]
)
def test_a_missing_extra_is_named_and_changes_nothing(
    consume, path, capsys, monkeypatch, extra, module
):
    monkeypatch.setitem(sys.modules, module, None)
    assert consume(extra + "://{ours}/events") == 1
    assert f"[{extra}]" in capsys.readouterr().err
    assert not list(path.parent.iterdir())
