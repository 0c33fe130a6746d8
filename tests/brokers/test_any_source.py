"""The consumer's guarantees, with sources that need no server."""

import asyncio
import contextlib
import errno
import logging
import os
import re
import shutil
import tempfile
import time
import urllib.request
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import linear_model

from online_curriculum import CurriculumRegressor, checkpoint, pacing
from online_curriculum.brokers import Message, consume
from online_curriculum.checkpoint import CheckpointError
from tests.brokers.helpers import (
    HOLDING,
    Endless,
    Listed,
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
from tests.brokers.servers import free_port
from tests.spark.test_one_key import Brittle


class Crashing(Listed):
    """Stops at a given fetch, and puts the files back as a kill would have left them."""

    def __init__(self, values, batch, fetches):
        super().__init__(values, batch, rewinds=True)
        self.fetches = fetches

    async def fetch(self):
        self.fetches -= 1
        if self.fetches < 0:
            shutil.copytree(self.folder, f"{self.folder}.killed")
            raise InterruptedError
        return await super().fetch() or []

    def run(self, folder, **arguments):
        self.folder = folder
        with pytest.raises(InterruptedError):
            run(self, folder / "model", **arguments)
        shutil.rmtree(folder)
        os.rename(f"{folder}.killed", folder)


class Slow(linear_model.LinearRegression):
    def learn_one(self, x, y):
        time.sleep(0.01)
        super().learn_one(x, y)


class Fussy(linear_model.LinearRegression):
    def learn_one(self, x, y):
        if y == 13:
            raise ArithmeticError("unlucky")
        super().learn_one(x, y)


@pytest.mark.slow
@settings(max_examples=12)
@given(st.lists(st.tuples(st.integers(1, 90), st.integers(0, 6), st.integers(1, 99)), max_size=3))
def test_crashes_and_batch_sizes_change_neither_model_nor_dead_letters(crashes):
    messages = payloads(400)
    with tempfile.TemporaryDirectory() as name:
        unbroken, folder = Path(name, "unbroken"), Path(name, "broken")
        folder.mkdir()
        expected = run(Listed(messages), unbroken)
        for batch, fetches, every in crashes:
            Crashing(messages, batch, fetches).run(folder, checkpoint_every=every)
        assert fingerprint(run(Listed(messages, 7), folder / "model")) == fingerprint(expected)
        assert letters(folder / "model") == letters(unbroken) != []


def test_the_source_is_told_only_what_the_file_covers(path):
    commits = []

    class Checked(Listed):
        async def commit(self, positions):
            assert positions == saved(path)["positions"]
            assert taken(path) == positions.get("list", -1) + 1
            commits.append(taken(path))

    learner = run(Checked(payloads(600), 50), path, checkpoint_every=100, pacing=HOLDING)
    assert len(set(commits)) >= 6 and commits[-1] == 600
    assert checkpoint.load(path).stats.held == learner.stats.held > 0


def test_redelivered_messages_are_counted_and_not_learned(path):
    first = run(Listed(payloads(300)), path)
    assert fingerprint(run(Listed(payloads(300), rewinds=True), path)) == fingerprint(first)
    assert saved(path)["redelivered"] == 300


def test_each_partition_has_its_own_position(path):
    source = Listed(rows(300))
    source.messages = [Message(f"p{n % 3}", n // 3 * 5, row) for _, n, row, _ in source.messages]
    source.messages += source.messages[-10:]
    assert run(source, path).stats.seen == 300
    assert saved(path)["positions"] == {"p0": 495, "p1": 495, "p2": 495}


@pytest.mark.parametrize("place", [0, 150])
@pytest.mark.parametrize(
    "bad",
    [
        *(b"", b"\xff\xfe", b"[1]", b'{"a": ', b"[" * 99_999, b'{"a": "x", "y": 1}', None),
        *(b'{"a": 1, "y": 1e400}', b'{"a": "\\ud800"}', b'{"a": 1, "a": 2}', b" " * 1_000_001),
    ],
    ids=lambda bad: repr(bad)[:20],
)
def test_a_bad_message_becomes_a_dead_letter(path, bad, place):
    messages = list(rows(200))
    messages.insert(place, bad)
    stats = run(Listed(messages), path, gate=False).stats
    assert (stats.seen, stats.learned, stats.rejected) == (201, 200, 1)
    assert [(found["_oc_file"], found["_oc_line"]) for found in letters(path)] == [("list", place)]


@pytest.mark.parametrize("odd", [{"a": "1,234", "y": 1}, {"Y": 1, "y_": 2}])
def test_an_odd_message_in_the_sample_does_not_stop_the_consumer(path, odd):
    assert run(Listed([odd, *rows(200)]), path, gate=False).stats.learned >= 200


def test_a_stream_of_rubbish_is_all_kept_and_none_of_it_waits(path):
    assert run(Listed([b"rubbish"] * 3000), path) is None
    assert len(letters(path)) == 3000 and not saved(path)["sample"]


def test_an_event_that_the_model_fails_on_is_rejected(path):
    stats = run(
        Listed([{"a": 0.1, "y": y} for y in range(20)]), path, model=Fussy(), gate=False
    ).stats
    assert (stats.learned, stats.rejected) == (19, 1)
    assert "unlucky" in letters(path)[0]["_oc_reason"]


def test_an_unlabelled_event_gets_a_prediction_only(path, tmp_path):
    source = Listed([*rows(300), {"a": 1.0, "b": 0.0, "town": "Rye"}])
    learner = run(source, path, predictions="out")
    assert [p["offset"] for p in source.published] == list(range(301))
    x = {"a": 1.0, "b": 0.0, "town=Rye": 1, "town=Ely": 0}
    assert source.published[-1]["prediction"] == pytest.approx(learner.predict_one(x))
    assert fingerprint(learner) == fingerprint(run(Listed(rows(300)), tmp_path / "other"))


def test_classes_are_predicted_as_the_messages_spell_them(path):
    source = Listed([{"a": r["a"], "y": "up" if r["a"] > 0 else "down"} for r in rows(300)])
    run(source, path, predictions="out")
    assert {p["prediction"] for p in source.published} == {"up", "down"}


def test_outages_are_retried_after_growing_waits_and_lose_no_prediction(path):
    opened, failures = [], iter([False] + [True] * 3)

    class Flaky(Listed):
        async def open(self, progress):
            opened.append(time.monotonic())
            await super().open(progress)

        async def publish(self, destination, predictions):
            if next(failures, False):
                raise ConnectionResetError
            await super().publish(destination, predictions)

    source = Flaky(rows(500))
    assert run(source, path, predictions="out").stats.seen == 500
    assert [p["offset"] for p in source.published] == list(range(500))
    assert len(opened) == 4 and opened[3] - opened[2] >= 0.2


async def test_a_slow_model_slows_the_fetching_and_a_stop_keeps_the_rest(path):
    source = Endless([{"a": 0.1, "y": n / 7} for n in range(10_000)], batch=2000)
    async with running(source, path, model=Slow(), gate=False, checkpoint_every=1):
        await until(lambda: taken(path))
    assert source.next == taken(path) == 2000
    assert saved(path)["waiting"]


async def test_a_stop_finishes_the_batch_that_was_on_its_way(path):
    class Stopped(Listed):
        async def fetch(self):
            task.cancel()
            return await asyncio.sleep(0.01, await super().fetch())

    source = Stopped(rows(1000), batch=150)
    task = asyncio.create_task(consume(source, "y", checkpoint=path, predictions="out"))
    await asyncio.wait([task])
    assert task.cancelled() and is_done(path, 150)
    assert len(source.published) == 150 and not saved(path)["predictions"]


async def test_a_stop_while_predictions_are_on_their_way_repeats_none(path):
    class Stopped(Listed):
        async def publish(self, destination, predictions):
            await super().publish(destination, predictions)
            if not task.cancelling():
                task.cancel()
            await asyncio.sleep(0.01)

    source = Stopped(rows(1000), batch=150)
    task = asyncio.create_task(consume(source, "y", checkpoint=path, predictions="out"))
    await asyncio.wait([task])
    assert [p["offset"] for p in source.published] == list(range(150))


async def test_a_stop_before_the_sample_is_full_gives_a_model_and_changes_nothing(path, tmp_path):
    messages = payloads(300)
    async with running(Endless(messages[:15]), path):
        await until(lambda: taken(path) == 15)
    assert checkpoint.load(path).stats.seen == 15
    expected = await consume(Listed(messages), "y", checkpoint=tmp_path / "unbroken")
    assert fingerprint(await consume(Listed(messages), "y", checkpoint=path)) == fingerprint(
        expected
    )
    assert letters(path) == letters(tmp_path / "unbroken")


async def test_a_stop_is_heeded_even_if_the_source_swallows_it(path):
    class Deaf(Listed):
        async def commit(self, positions):
            if not self.next:
                task.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.sleep(0)

    task = asyncio.create_task(consume(Deaf(rows(1000)), "y", checkpoint=path))
    await asyncio.wait([task])
    assert task.cancelled() and taken(path) <= 100


def test_a_misspelt_target_is_named_and_can_be_put_right(path):
    with pytest.raises(ValueError, match=r'"why" is not a column; the columns are .*"y"'):
        asyncio.run(consume(Listed(rows(1500)), "why", checkpoint=path))
    assert run(Listed(rows(1500)), path).stats.seen == 1500


def test_a_short_stream_with_a_task_and_no_label_is_warned_of(path, caplog):
    asyncio.run(consume(Listed(rows(5)), "why", checkpoint=path, task="regression"))
    assert 'None of the first 5 messages has a value for --target "why"' in caplog.text


@pytest.mark.parametrize("written", [0, 9, None])
def test_dead_letters_that_a_kill_cut_short_are_completed(path, monkeypatch, written):
    def cut_short(descriptor, fsync=os.fsync):
        if not (file.exists() and os.fstat(descriptor).st_ino == file.stat().st_ino):
            return fsync(descriptor)
        os.truncate(file, file.stat().st_size if written is None else written)
        shutil.copy(path, f"{path}.killed")
        monkeypatch.undo()
        raise InterruptedError(errno.EINTR, "killed")

    file = Path(f"{path}.dead.jsonl")
    monkeypatch.setattr(os, "fsync", cut_short)
    with pytest.raises(InterruptedError):
        run(Listed(payloads(300)), path, gate=False, checkpoint_every=300)
    assert [found["_oc_line"] for found in letters(path)] == [10, 110, 210]
    os.replace(f"{path}.killed", path)
    if written is not None:
        os.truncate(f"{path}.dead.jsonl", written)
    run(Listed(payloads(300)), path, gate=False)
    assert [found["_oc_line"] for found in letters(path)] == [10, 110, 210]


def test_the_dead_letters_can_be_rotated(path):
    run(Listed(payloads(200)), path, gate=False)
    os.remove(f"{path}.dead.jsonl")
    run(Listed(payloads(300)), path, gate=False)
    assert [found["_oc_line"] for found in letters(path)] == [210]


async def test_a_checkpoint_serves_one_consumer_at_a_time(path):
    async with running(Endless([]), path):
        await until(path.exists)
        with pytest.raises(CheckpointError, match="another consumer"):
            await consume(Listed([]), "y", checkpoint=path)


def test_the_saved_learner_has_no_callback_of_the_consumer(path):
    learner = run(Listed(payloads(200)), path)
    assert learner.on_drop is checkpoint.load(path).on_drop is None


def test_a_learner_keeps_its_own_callback(path, capsys):
    model = CurriculumRegressor(linear_model.LinearRegression(), on_drop=print)
    learner = run(Listed([*rows(20), b"broken"]), path, model=model, ignore=["id"], sample=10)
    assert learner.on_drop is print
    assert "broken JSON" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"checkpoint_every": 0}, "--checkpoint-every"),
        ({"sample": 0}, "--sample"),
        ({"stop_when_idle": -1}, "--stop-when-idle"),
        ({"metrics_port": 70_000}, "--metrics-port"),
        ({"metrics_host": "localhost"}, "needs --metrics-port"),
        ({"dead_letter": "letters.csv"}, "JSON Lines"),
        ({"dead_letter": "model.ckpt"}, "would overwrite"),
        ({"dead_letter": "nowhere/letters.jsonl"}, "does not exist"),
    ],
)
def test_a_bad_argument_changes_nothing(path, monkeypatch, arguments, message):
    monkeypatch.chdir(path.parent)
    with pytest.raises(ValueError, match=message):
        run(Listed([]), path, **arguments)
    assert not list(path.parent.iterdir())


def test_a_failed_write_of_dead_letters_names_the_file(path, monkeypatch):
    def full(descriptor):
        if os.fstat(descriptor).st_ino == letters_file.stat().st_ino:
            raise OSError(errno.ENOSPC, "No space left on device")

    (letters_file := path.with_name("letters.jsonl")).touch()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*letters\.jsonl"):
        run(Listed(payloads(200)), path, dead_letter=letters_file)


def scrape(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/metrics") as reply:
        found = re.findall(r"^online_curriculum_(\S+) (\S+)", reply.read().decode(), re.M)
    return {name.removesuffix("_total"): float(value) for name, value in found}


async def test_operators_see_the_same_figures_in_the_log_and_the_metrics(path, caplog, prometheus):
    caplog.set_level(logging.INFO, "online_curriculum")
    port = free_port()
    teacher = "sgd:lr=0.02"
    source = Endless(payloads(300))
    async with running(source, path, pacing=HOLDING, teacher=teacher, metrics_port=port):
        await until(lambda: is_done(path, 300))
        await until(lambda: scrape(port)["oldest_held_seconds"] > 0.1)
        metrics = await asyncio.to_thread(scrape, port)
    stats, record = checkpoint.load(path).stats, caplog.records[-1]
    expected = {name: getattr(stats, name) for name in ("seen", "learned", "held", "rejected")}
    expected |= {"unlabelled": 3, "competence": 0.7, "learning_rate": 0.02}
    assert expected.items() <= metrics.items() and expected.items() <= record.status.items()
    assert metrics['state{state="open"}'] == 1 and "state=open" in record.getMessage()


async def test_the_counters_of_a_restarted_consumer_start_from_zero(path, prometheus):
    port = free_port()
    await consume(Listed(payloads(300)), "y", checkpoint=path)
    async with running(Endless(payloads(400)), path, metrics_port=port):
        await until(lambda: is_done(path, 400))
        assert (await asyncio.to_thread(scrape, port))["seen"] == 99


def test_a_held_event_that_can_no_longer_be_scored_takes_no_other_with_it(path):
    model = CurriculumRegressor(
        Brittle(),
        pacing.Competence(0.6, 0),
        scale="rank",
        check_releases=False,
        warmup=0,
        window=10,
    )
    values = [{"a": 1.0, "y": 20.0 + step % 2} for step in range(3)] + [{"a": 16.0, "y": 90.0}]
    run(Listed(values + [{"a": 1.0, "y": 15.0}] * 15), path, model=model)
    assert [(letter["a"], letter["_oc_reason"]) for letter in letters(path)] == [
        (16.0, "error: cannot predict")
    ]
