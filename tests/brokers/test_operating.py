import asyncio
import logging

import pytest
from river import linear_model

from online_curriculum import DivergenceWarning, checkpoint
from online_curriculum.cli import main
from tests.brokers.helpers import Endless, Listed, is_done, letters, rows, run, running, until


def stepped(count=460):
    """The target is raised from event 400 on."""
    usual = [row for row in rows(600) if row["y"] != -9999][:count]
    return [row | {"y": row["y"] + 50 * (i >= 400)} for i, row in enumerate(usual)]


def command(*arguments):
    return asyncio.to_thread(main, list(map(str, arguments)))


async def test_an_operator_sees_drops_and_releases_what_a_running_consumer_holds(path, capsys):
    async with running(Endless(stepped()), path, ignore="id"):
        await until(lambda: is_done(path, 460))
        assert await command("held", path) == 0
        listed = capsys.readouterr().out.splitlines()
        assert len(listed) == 60 and listed[0].startswith("400  list:400  y is ")
        assert await command("drop", path, 400, 401, 7) == 1
        assert "not held: 7" in capsys.readouterr().err
        assert [letter["_oc_reason"] for letter in letters(path)] == ["manual"] * 2
        assert "outside" in letters(path)[0]["_oc_explanation"]
        assert await command("release", path) == 0
        stats = checkpoint.load(path).stats
        assert (stats.learned, stats.held, stats.state) == (458, 0, "open")
    assert await command("release", path) == 1
    assert "no consumer is running" in capsys.readouterr().err


def test_a_request_that_is_stale_or_damaged_is_not_carried_out(path):
    run(Listed(stepped()), path, ignore="id")
    (folder := path.with_name(f"{path.name}.requests")).mkdir()
    (folder / "old.asked").write_text('{"releases": true, "indices": null, "until": 0}')
    (folder / "torn.asked").write_text('{"rel')
    assert run(Listed([]), path).stats.held == 60
    assert not list(folder.glob("*.asked"))


def test_the_status_shows_the_live_error_and_the_copy(path, caplog):
    caplog.set_level(logging.INFO, "online_curriculum")
    run(Listed(stepped()), path, ignore="id")
    status = [record.status for record in caplog.records if hasattr(record, "status")][-1]
    assert (status["copy_answering"], status["diverged"]) == (1, 0)
    assert 0 < status["passed_error"] < 0.5 < status["error"] < 10
    assert "A run is being held: y is " in caplog.text


def test_a_changed_gate_setting_is_applied_and_then_kept(path, caplog):
    run(Listed(rows(200)), path, window=50)
    learner = run(Listed(rows(400)), path, valid=["y=-99..99"], capacity=70)
    assert "--capacity was not given, and is now 70" in caplog.text
    assert letters(path)[-1]["_oc_reason"] == "range"
    learner = run(Listed([]), path)
    assert (learner.window, learner.capacity, learner.valid_target) == (50, 70, (-99, 99))
    assert run(Listed([]), path, valid=["y=.."]).valid_target is None


def test_earlier_checkpoints_are_kept_some_messages_apart(path):
    run(Listed(rows(1000)), path, checkpoint_every=200, keep_checkpoints=2)
    kept = sorted(path.parent.glob("*.at-*"))
    earlier, later = (checkpoint.load(file).stats.seen for file in kept)
    assert 2 <= earlier // 200 < later // 200 < 5
    assert [file.suffix for file in kept] == [f".at-{earlier}", f".at-{later}"]


def test_predictions_of_a_model_that_has_diverged_say_so(path):
    source = Listed(row | {"a": 1e4 + row["a"]} for row in rows(200))
    with pytest.warns(DivergenceWarning):
        run(source, path, model=linear_model.LinearRegression(), predictions="out")
    assert "warning" not in source.published[0]
    assert "unscaled features" in source.published[-1]["warning"]
