import json

import pytest
from river import linear_model, optim, preprocessing

from online_curriculum import CurriculumRegressor, checkpoint, pacing
from online_curriculum.checkpoint import CheckpointError
from online_curriculum.replay import replay
from tests import checkpoints
from tests.brokers.helpers import HOLDING, Listed, fingerprint, letters, payloads, rows, run, saved


@pytest.fixture
def log(tmp_path):
    file = tmp_path / "log.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows(600)))
    return file


def test_the_same_messages_give_the_same_model_as_a_replay(path, tmp_path):
    messages = payloads(1500)
    (tmp_path / "log.jsonl").write_bytes(b"\n".join([*messages, b""]))
    learner = run(Listed(messages), path)
    learner.flush()
    assert fingerprint(learner) == fingerprint(replay(tmp_path / "log.jsonl", "y").learner)


def test_a_replays_checkpoint_is_taken_over_with_its_settings(log, path):
    replay(log, "y", checkpoint=path, window=50)
    assert fingerprint(run(Listed([]), path)) == fingerprint(replay(log, "y", window=50).learner)
    source = Listed(rows(3, seed=1))
    learner = run(source, path, predictions="out", task="regression")
    assert (learner.stats.seen, learner.window, len(source.published)) == (603, 50, 3)
    with pytest.raises(CheckpointError, match="no replay to resume"):
        replay(log, "y", checkpoint=path, window=50)


def test_a_warm_start_is_read_once_and_never_written(log, path, tmp_path):
    replay(log, "y", checkpoint=(start := tmp_path / "replayed"))
    before = start.read_bytes()
    for _ in range(2):
        assert run(Listed(rows(10, seed=1)), path, warm_start=start).stats.seen == 610
    assert start.read_bytes() == before


def test_a_warm_start_from_a_consumer_forgets_its_name_and_positions(path, tmp_path):
    run(Listed(rows(200)), first := tmp_path / "first")
    assert run(Listed(rows(50, seed=1)), path, warm_start=first).stats.seen == 250
    assert saved(path)["name"] != saved(first)["name"]


@pytest.mark.parametrize("taken", [50, 200], ids=["still sampling", "learning"])
def test_a_warm_start_takes_none_of_the_other_consumers_messages(path, tmp_path, taken):
    run(Listed(rows(200)), first := tmp_path / "first")
    sections = checkpoints.sections(first)
    message = "list", 900, {"a": 1.0, "y": 2.0}, None
    own = {"waiting": [message], "predictions": [("list", 899, b"{}", None)], "lost": 3}
    if taken < 100:
        own |= {"sides": [{"learners": {}, "keyless": 1}], "sample": [message]}
        sections["schema"] = None
    sections["consume"] |= own
    checkpoints.write(first, sections)
    learner = run(source := Listed(rows(120, seed=1)), path, warm_start=first, predictions="out")
    assert learner.stats.seen == 120 + (200 if taken >= 100 else 0)
    assert [prediction["offset"] for prediction in source.published] == list(range(120))
    assert saved(path)["lost"] == 0


def test_a_rate_that_river_prints_the_same_is_still_another(path):
    def model(rate):
        return linear_model.LinearRegression(optim.SGD(rate))

    run(Listed(rows(200)), path, model=model(1e-5))
    run(Listed([]), path, model=model(1e-5))
    with pytest.raises(CheckpointError, match=r"1\.4e-05"):
        run(Listed([]), path, model=model(1.4e-5))


def test_live_messages_need_no_time_column(log, path):
    replay(log, "y", checkpoint=path, time="id", gate=False)
    assert run(Listed([{"a": 1, "b": 2, "y": 0}]), path).stats.learned == 601


@pytest.mark.parametrize("file", ["", "log.csv"], ids=["from learn_one", "from a log"])
def test_an_event_held_before_the_warm_start_can_become_a_dead_letter(path, file, monkeypatch):
    monkeypatch.chdir(path.parent)
    model = preprocessing.StandardScaler() | linear_model.LinearRegression()
    closed = pacing.Competence(0, 0)
    learner = CurriculumRegressor(
        model, closed, scale="rank", warmup=0, capacity=1, when_full="drop"
    )
    if file:
        # A replay that reached the end of its log would settle the event.
        (path.parent / file).write_text("a,y\n0.5,99\nbroken\n")
        options = {"task": "regression", "bad_rows": "stop", "checkpoint_every": 1}
        with pytest.raises(ValueError, match="line 3"):
            replay(file, "y", model=learner, checkpoint="stopped", **options)
        learner = checkpoint.load("stopped")
    else:
        learner.learn_one({"a": 0.5}, 99.0)
    assert learner.stats.held == 1
    checkpoint.save(learner, path)
    run(Listed([{"a": 0.1, "y": 1000 + n} for n in range(3)]), path)
    first = letters(path)[0]
    assert (float(first["y"]), first["_oc_file"]) == (99, file)


@pytest.mark.parametrize("changed", [{"ignore": "a"}, {"model": "tree"}, {"task": "binary"}])
def test_a_setting_that_disagrees_with_the_checkpoint_is_refused(log, path, changed):
    replay(log, "y", checkpoint=path, pacing=HOLDING)
    for _ in ("the replay's checkpoint", "the consumer's"):
        before = path.read_bytes()
        with pytest.raises(CheckpointError, match=f"--{next(iter(changed))} was"):
            run(Listed([]), path, **changed)
        assert path.read_bytes() == before
        run(Listed([]), path, pacing=HOLDING)
