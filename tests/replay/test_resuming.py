import errno
import os
import pickle
import re
from pathlib import Path

import pytest
from river import ensemble, linear_model, optim, preprocessing

from online_curriculum import CurriculumRegressor, checkpoint, cli, models, pacing
from online_curriculum.replay import replay
from online_curriculum.serving import Predictor
from tests.replay import logs

DEFAULTS = {"time": "at", "truth": "clean", "checkpoint": "state", "checkpoint_every": 170}
FILES = {"predictions": "out.csv", "dead_letter": "dead.csv", "report": "report.html"}
SETTINGS = [
    {},
    {"delay": 300},
    {"key": "site", "delay": 45},
    {"passes": 2, "pacing": "root:ramp=3", "capacity": 50},
]


def run(log="log.csv", **options):
    """Everything that a run leaves behind."""
    result = replay(log, "y", **DEFAULTS | FILES | options)
    learners = checkpoint.load("state")
    learners = learners if isinstance(learners, dict) else {None: learners}
    served = {key: (logs.weights(one), one.stats) for key, one in learners.items()}
    return result, served, [Path(name).read_bytes() for name in FILES.values()]


def unbroken(log="log.csv", **options):
    outcome = run(log, **options)
    for name in ("state", *FILES.values()):
        os.remove(name)
    return outcome


def after_learning(monkeypatch, count, action):
    """Have the default model call `action` as it comes to learn one more than `count` rows."""
    rows, learn = set(), models.BlendRegressor.learn_one

    def spy(self, x, *others, **options):
        rows.add(x["a"])
        if len(rows) > count:
            rows.clear()
            action()
        learn(self, x, *others, **options)

    monkeypatch.setattr(models.BlendRegressor, "learn_one", spy)


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture
def resume(capsys):
    """Goes on with the command, and gives the count of rows that it passed over."""

    def resume(**options):
        flags = [f"--{k.replace('_', '-')}={v}" for k, v in (DEFAULTS | FILES | options).items()]
        assert cli.main(["replay", "log.csv", "--target", "y", *flags]) == 0
        found = re.search(r"Resuming after row ([\d,]+)\.", capsys.readouterr().err)
        return int(found[1].replace(",", "")) if found else 0

    return resume


@pytest.mark.slow
@pytest.mark.parametrize("options", SETTINGS)
def test_an_interrupted_run_resumes_to_the_same_end(options, monkeypatch):
    logs.write("log.csv", logs.eventful(1200))
    expected = unbroken(**options)
    after_learning(monkeypatch, 290, interrupt)
    for interruptions in range(20):
        try:
            assert run(**options) == expected
            assert interruptions >= 3
            return
        except KeyboardInterrupt:
            continue
    pytest.fail("the runs made no progress")


@pytest.mark.parametrize("options", SETTINGS)
def test_a_finished_run_gives_the_same_again_without_redoing_it(options, resume):
    logs.write("log.csv", logs.eventful(500))
    expected = run(**options)
    assert run(**options) == expected
    assert resume(**options) == 500 * options.get("passes", 1)


@pytest.mark.slow
@pytest.mark.parametrize("options", SETTINGS)
def test_a_log_that_has_grown_ends_like_an_unbroken_run(options, resume):
    whole = logs.write(Path("log.csv"), logs.eventful(1500)).read_bytes()
    expected = unbroken(**options)
    line_end = whole.index(b"\n", len(whole) * 3 // 4)
    for size in (line_end + 1, line_end + 30, whole.index(b"\n", line_end + 999)):
        Path("log.csv").write_bytes(whole[:size])
        run(**options)
    Path("log.csv").write_bytes(whole)
    assert resume(**options) > 1100 or "passes" in options
    assert run(**options) == expected


def test_a_short_log_whose_growth_changes_its_task_starts_again():
    rows = [row | {"y": i % 2 if i < 40 else row["y"]} for i, row in enumerate(logs.eventful(300))]
    logs.write("log.csv", rows)
    expected = unbroken(truth=None)
    logs.write("log.csv", rows[:40])
    assert run(truth=None)[0].task == "binary"
    logs.write("log.csv", rows)
    assert run(truth=None) == expected


def test_a_file_can_be_added_after_the_last():
    rows = logs.eventful(1300)
    files = [logs.write("1.csv", rows[:1100]), logs.write("2.csv", rows[1100:])]
    expected = unbroken(files)
    run(files[:1])
    assert run(files) == expected


@pytest.mark.parametrize("is_finished", [True, False])
def test_the_saved_learner_is_ready_to_serve(is_finished, monkeypatch):
    logs.write("log.csv", logs.eventful(900))
    if is_finished:
        assert run(delay=100)[0].events["seen"] == checkpoint.load("state").stats.seen
        assert checkpoint.load("state").stats.held == 0
    else:
        after_learning(monkeypatch, 760, interrupt)
        with pytest.raises(KeyboardInterrupt):
            run(delay=100)
    learner = checkpoint.load("state")
    assert b"online_curriculum.replay" not in pickle.dumps(learner)
    x = {"a": 1, "b": 0, "site": "N"}
    assert learner.predict_one(x) == Predictor("state").predict_one(x | {"at": 0})
    assert learner.predict_one(x | {"shade": "r"}) == pytest.approx(7, abs=0.3)
    seen = learner.stats.seen
    learner.learn_one(x, 7.0)
    assert learner.stats.seen == seen + 1


def snapshot():
    return {name: Path(name).read_bytes() for name in os.listdir()}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gate": False}, "--no-gate|--compare"),
        ({"ignore": ["b"]}, "--ignore"),
        ({"delay": 5}, "--delay"),
        ({"predictions": None}, "--predictions"),
        ({"predictions": "other.csv"}, "other.csv is missing or has changed"),
        ({"model": linear_model.LinearRegression(optim.SGD(0.002))}, "--model"),
    ],
)
def test_different_settings_are_refused(change, message):
    logs.write("log.csv", logs.eventful(200))
    options = {"model": linear_model.LinearRegression(optim.SGD(0.001)), "ignore": "at"}
    run(**options, time=None)
    before = snapshot()
    with pytest.raises(checkpoint.CheckpointError, match=message):
        run(**options | change, time=None)
    assert snapshot() == before


def linear(rate):
    return linear_model.LinearRegression(optim.SGD(rate))


@pytest.mark.parametrize(
    "options",
    [
        lambda value: {"model": linear(value)},
        lambda value: {"model": preprocessing.StandardScaler() | linear(value)},
        lambda value: {"model": ensemble.EWARegressor([linear(0.01), linear(value)])},
        lambda value: {"model": CurriculumRegressor(linear(0.01), pacing.Competence(0.5, value))},
        lambda value: {"teacher": optim.SGD(value)},
    ],
)
def test_numbers_that_river_prints_the_same_are_told_apart(options):
    logs.write("log.csv", logs.plain(60))
    for _ in range(2):
        replay("log.csv", "y", checkpoint="state", **options(1e-5))
    with pytest.raises(checkpoint.CheckpointError, match=r"was .*1e-05.* is now .*1\.4e-05"):
        replay("log.csv", "y", checkpoint="state", **options(1.4e-5))


def test_a_second_replay_on_one_checkpoint_is_refused_and_changes_nothing(monkeypatch):
    logs.write("log.csv", logs.eventful(600))
    expected, refusals = unbroken(), []
    os.symlink("state", "other name")

    def interfere():
        before = snapshot()
        with pytest.raises(checkpoint.CheckpointError, match="is using other name") as refusal:
            run(checkpoint="other name")
        refusals.append(refusal)
        assert snapshot() == before

    after_learning(monkeypatch, 400, interfere)
    assert run() == expected
    assert len(refusals) == 1


@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.parametrize("edit", [lambda rows: rows[:-9], lambda rows: rows[::-1]])
def test_a_different_log_is_refused(edit, passes):
    logs.write("log.csv", rows := logs.eventful(200))
    run(passes=passes)
    logs.write("log.csv", edit(rows))
    before = snapshot()
    with pytest.raises(ValueError, match="a different log"):
        run(passes=passes)
    assert snapshot() == before


def test_a_checkpoint_that_no_replay_wrote_or_a_newer_one_is_refused():
    logs.write("log.csv", logs.eventful(100))
    run()
    learner = checkpoint.load("state")
    Path("state").write_bytes(Path("state").read_bytes().replace(b'"format": ', b'"format": 9', 1))
    with pytest.raises(checkpoint.CheckpointError, match="newer"):
        run()
    checkpoint.save(learner, "state")
    with pytest.raises(checkpoint.CheckpointError, match="no replay to resume"):
        run()


def test_a_full_disk_leaves_a_checkpoint_to_resume_from(monkeypatch):
    logs.write("log.csv", logs.eventful(900))
    expected = unbroken()
    room = iter(range(10))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="checkpoint is still whole"):
        patch.setattr(os, "fsync", fsync)
        run()
    assert 0 < checkpoint.load("state").stats.seen < 800
    assert run() == expected
