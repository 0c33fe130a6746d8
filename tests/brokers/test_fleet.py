"""A learner for each key, and one clock across partitions."""

import json
import random

import pytest

from online_curriculum import checkpoint
from online_curriculum.brokers import Message
from online_curriculum.replay import replay
from tests.brokers.helpers import Endless, Listed, is_done, letters, run, running, until
from tests.brokers.test_any_source import Crashing
from tests.brokers.test_operating import command
from tests.replay.test_late_labels import split

KEYED = {"key": "machine", "time": "at"}


def fleet(count, machines="pqr", start=0):
    rng = random.Random(start)
    for at in range(start, start + count):
        machine, a = machines[at % len(machines)], round(rng.gauss(0, 1), 3)
        y = -9999 if at % 97 == 96 else round(ord(machine) % 7 * a + rng.gauss(0, 0.1), 3)
        yield {"machine": machine, "at": at, "a": a, "y": y}


def replayed(folder, rows, **options):
    (log := folder / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return replay(log, "y", **options).learner


def settled(learners):
    found = {}
    for key, one in learners.items() if isinstance(learners, dict) else [(None, learners)]:
        one.flush()
        answer = one.forecast(2) if hasattr(one, "forecast") else one.predict_one({"a": 1.0})
        found[key] = one.stats, answer
    return found


def last_status(caplog):
    return [record.status for record in caplog.records if hasattr(record, "status")][-1]


class Partitioned(Listed):
    """A backlog that comes one whole partition after another."""

    group = None

    def __init__(self, rows, count):
        super().__init__([])
        rng = random.Random(0)
        self.all = sorted(Message(f"p{rng.randrange(count)}", n, row) for n, row in enumerate(rows))

    async def open(self, progress):
        self.progress, self.next, positions = progress, 0, progress.positions
        self.messages = [m for m in self.all if m.offset > positions.get(m.partition, -1)]

    async def fetch(self):
        batch = await super().fetch()
        left = {message.partition for message in self.messages[self.next :]}
        self.progress.report_partitions({m.partition: m.partition not in left for m in self.all})
        return batch


@pytest.mark.parametrize("options", [{}, {"forecast": True, "horizon": 2}, {"gate": False}])
def test_the_models_are_a_keyed_replays_also_after_a_kill_and_a_restart_without_flags(
    tmp_path, options
):
    rows = [*fleet(300), *fleet(200, "pqrs", 300)]
    (folder := tmp_path / "live").mkdir()
    Crashing(rows, 70, 3).run(folder, checkpoint_every=100, **KEYED, **options)
    learners = run(Listed(rows), folder / "model")
    assert settled(learners) == settled(replayed(tmp_path, rows, **KEYED, **options))


def test_a_keyed_replay_is_started_from_and_a_new_key_starts_untrained(path, tmp_path):
    replayed(tmp_path, fleet(300), checkpoint=tmp_path / "start", window=50, **KEYED)
    learners = run(Listed(fleet(40, "ps", 300)), path, warm_start=tmp_path / "start")
    assert {k: v.stats.seen for k, v in learners.items()} == {"p": 120, "q": 100, "r": 100, "s": 20}
    assert learners["s"].window == 50


def test_every_key_can_start_from_one_model_but_a_consumers_own_cannot_gain_keys(path, tmp_path):
    run(Listed(fleet(150, "p")), start := tmp_path / "start", ignore=["machine", "at"])
    learners = run(Listed(fleet(40, "ps")), path, warm_start=start, key="machine")
    assert [one.stats.seen for one in learners.values()] == [170, 170]
    with pytest.raises(checkpoint.CheckpointError, match="--key was not given"):
        run(Listed([]), start, key="machine")


def test_predictions_and_dead_letters_name_the_key_and_the_time(path):
    run(
        source := Listed([*fleet(1500), {"at": 400, "a": 1, "y": 1}]),
        path,
        predictions="p",
        **KEYED,
    )
    assert [(one["key"], one["time"]) for one in source.published[:2]] == [("p", 0), ("q", 1)]
    found = {(letter.get("machine"), letter["at"]) for letter in letters(path)}
    assert {("p", 96), (None, 400)} <= found


def test_a_silence_of_the_whole_stream_retires_no_key(path):
    learners = run(Listed([*fleet(30), *fleet(30, start=999)]), path, retire_after=10, **KEYED)
    assert [one.stats.seen for one in learners.values()] == [20, 20, 20]


async def test_an_operator_settles_one_keys_events(path, capsys):
    async with running(Endless(fleet(30)), path, sample=5, **KEYED):
        await until(lambda: is_done(path, 30))
        assert await command("held", path, "--key", "q") == 0
        assert [line[0] for line in capsys.readouterr().out.splitlines()] == ["q"] * 10
        assert await command("drop", path, 3) == 1
        assert "pass --key" in capsys.readouterr().err
        assert await command("drop", path, "--key", "q", 3) == 0
        assert await command("release", path, "--key", "r") == 0
        assert [one.stats.held for one in checkpoint.load(path).values()] == [10, 9, 0]
    assert [letter["at"] for letter in letters(path)] == [10]


@pytest.mark.parametrize("options", [{"forecast": True}, {"id": "id", "label_timeout": 40}])
def test_a_backlog_on_several_partitions_is_learned_as_on_one(tmp_path, options):
    rows = list(fleet(700, "p"))
    if "id" in options:
        halves = split([row | {"b": 0.5} for row in rows], 10)
        rows = [half | {"at": n} for n, half in enumerate(halves)]
    one, three = (
        run(Partitioned(rows, count), tmp_path / str(count), time="at", **options)
        for count in (1, 3)
    )
    assert one.stats.seen == 700
    assert settled(three) == settled(one)


def test_a_restart_waits_for_the_partitions_that_it_has_yet_to_read(tmp_path):
    class Stopping(Partitioned):
        async def fetch(self):
            if self.next >= 300:
                raise InterruptedError
            return await super().fetch()

    rows, options = list(fleet(600, "p")), {"time": "at", "forecast": True}
    with pytest.raises(InterruptedError):
        run(Stopping(rows, 3), tmp_path / "broken", **options)
    resumed = run(Partitioned(rows, 3), tmp_path / "broken")
    assert settled(resumed) == settled(run(Listed(rows), tmp_path / "whole", **options))


def test_a_partition_that_moves_is_never_silent(path, caplog):
    class Moving(Listed):
        group = "fleet"

        async def open(self, progress):
            await super().open(progress)
            progress.report_partitions({"list": True, "other": True})
            progress.report_partitions({"list": True})

    run(Moving(fleet(10)), path, **KEYED)
    assert "list, other came to this member" in caplog.text
    assert "other moved to another member" in caplog.text


@pytest.mark.parametrize("wrong", [{"probabilities": True}, {"retire_after": 5}])
def test_a_flag_that_the_sample_shows_to_be_wrong_loses_no_message(path, wrong):
    with pytest.raises(ValueError, match=r"is for classes|needs --key"):
        run(Listed(fleet(150)), path, **wrong)
    assert run(Listed(fleet(150)), path).stats.seen == 150
