"""URLs and client options that are refused before any connection is made."""

import sys

import pytest

from online_curriculum.cli import main


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["127.0.0.1:1/events"], "must start with"),
        (["redis://:hunter2@127.0.0.1:1"], "names no stream"),
        (["redis://:hunter2@127.0.0.1:1/0"], "names no stream"),
        (["redis://:hunter2/x@127.0.0.1:1/events"], "percent-encoded"),
        (["redis://:hunter2#x@127.0.0.1:1/events"], "percent-encoded"),
        (["redis://:hunter2?x@127.0.0.1:1/events"], "percent-encoded"),
        (["redis://:[hunter2]@127.0.0.1:x/events"], "percent-encoded"),
        (["redis://127.0.0.1:hunter2/events"], "must look like"),
        (["kafka://user:hunter2@127.0.0.1:1/events"], "sasl.password"),
        (["kafka://127.0.0.1:1"], "must look like"),
        (["kafka://127.0.0.1:1/events?enable.auto.commit=true"], "unsaved events"),
        (["kafka://127.0.0.1:1/events", "--client-option", "sasl.password:hunter2"], "KEY=VALUE"),
    ],
)
def test_the_message_names_the_cause_and_not_the_password(path, capsys, arguments, message):
    assert main(["consume", *arguments, "--target", "y", "--checkpoint", str(path)]) == 1
    error = capsys.readouterr().err
    assert message in error and "hunter2" not in error
    assert not path.exists()


@pytest.mark.parametrize(
    ("extra", "module"), [("redis", "redis.asyncio"), ("kafka", "confluent_kafka")]
)
def test_a_missing_extra_is_named_and_changes_nothing(path, capsys, monkeypatch, extra, module):
    monkeypatch.setitem(sys.modules, module, None)
    url = f"{extra}://127.0.0.1:1/events"
    assert main(["consume", url, "--target", "y", "--checkpoint", str(path)]) == 1
    assert f"[{extra}]" in capsys.readouterr().err
    assert not list(path.parent.iterdir())
