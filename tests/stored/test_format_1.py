"""What the present rule makes of a learner that format 1 stored."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from online_curriculum import _store, checkpoint, pacing
from online_curriculum._store import _retired
from tests.stored import states

FOLDER = Path(__file__).with_name("v1-states")
X = {"a": 0.25, "b": 0.75}


def opened(name):
    return states.opened(FOLDER / name)[0]


def dropped_from_now_on(learner, fault):
    dropped = set()
    learner.on_drop = lambda event, reason: dropped.add(event.index)
    classifies = isinstance(learner, states.CurriculumClassifier)
    for x, y, label in list(states.events(fault, states.ALL))[learner.stats.seen :]:
        learner.learn_one(x, label if classifies else y)
    return dropped


@pytest.mark.parametrize(
    ("name", "wait"),
    [
        ("lead.pickle", None),
        ("value-quarantine.pickle", None),
        ("replay-interrupted.ckpt", None),
        ("replay-model.ckpt", None),
        ("consume-opening.ckpt", None),
        ("wait.pickle", 50),
        ("replay-keys.ckpt", 50),
    ],
)
def test_the_default_pacing_becomes_the_new_default_and_another_wait_stays(name, wait):
    learner = opened(name)
    assert (learner.pacing or pacing.Adaptive()).wait == wait
    # Only under the default does a copy answer during a run.
    learner.flush()
    for x, y, _ in states.events("none", 40):
        learner.learn_one(x, y - 80)
    assert learner.stats.state == "quarantine"
    assert (learner.predict_one(X) != learner.model.predict_one(X)) == (wait is None)


def test_a_replay_with_the_default_pacing_takes_another_wait(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path(shutil.copy(FOLDER / "replay-interrupted.ckpt", "."))
    with pytest.warns(UserWarning, match="--pacing was"):
        states.replayed(pacing=pacing.Adaptive(wait=50))(path, states.ALL)
    assert checkpoint.load(path).pacing.wait == 50


def test_a_copy_still_answers_during_the_opening():
    learner = opened("opening.pickle")
    assert learner.model.predict_one(X) == 0
    assert 0 < abs(learner.predict_one(X)) < 2


@pytest.mark.parametrize("name", ["value-quarantine.pickle", "label-quarantine.pickle"])
def test_a_run_that_was_held_is_dropped_once_it_ends(name):
    learner = opened(name)
    assert learner.stats.state == "quarantine"
    assert dropped_from_now_on(learner, "run") >= set(states.RUN[15:-5])
    assert learner.stats.state == "open"


def test_a_held_fault_does_not_pass_for_a_one_off():
    assert dropped_from_now_on(opened("tails.pickle"), "wild") >= {44, 85, 126}


def test_a_subclass_keeps_its_attributes_and_its_callback():
    learner = opened("subclass.pickle")
    assert (learner.name, learner._drops) == ("mine", learner.stats.dropped)
    assert learner._drops
    assert learner.on_drop.__self__ is learner


@pytest.mark.slow
def test_pickle_alone_opens_a_learner_in_a_new_process():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).stats.seen)"
    data = (FOLDER / "lead.pickle").read_bytes()
    assert int(subprocess.check_output([sys.executable, "-c", code], input=data)) == states.EARLY


def test_every_retired_class_is_in_some_stored_file(monkeypatch):
    named = set()
    find = _retired.Format1Unpickler.find_class

    def spy(self, module, name):
        named.add((module.removeprefix("online_curriculum."), name))
        return find(self, module, name)

    monkeypatch.setattr(_retired.Format1Unpickler, "find_class", spy)
    for path in [*FOLDER.glob("*.ckpt"), *FOLDER.with_name("v1").glob("*.ckpt")]:
        if state := _store.read(path).get("resume"):
            _store.loads(state, path.name)
    for path in [*FOLDER.glob("*.pickle"), *FOLDER.with_name("v1").glob("*.pickle")]:
        with path.open("rb") as file:
            _retired.Format1Unpickler(file).load()
    retired = _retired._RETIRED | _retired._OF_CHECKPOINTS
    assert {(module, name) for module in retired for name in retired[module]} - named == set()
