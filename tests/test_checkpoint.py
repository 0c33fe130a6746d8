import copy
import errno
import operator
import os
import pickle

import pytest
from river import datasets, linear_model, preprocessing

from online_curriculum import CurriculumClassifier, Gate, checkpoint, pacing, teachers
from tests import checkpoints

EVENTS = list(datasets.Phishing().take(400))


def taught(learner, events):
    for x, y in events:
        learner.learn_one(x, y)
    return learner


@pytest.fixture
def learner():
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression(teachers.Momentum())
    return taught(CurriculumClassifier(model, pacing.Competence(), scale="rank"), EVENTS[:200])


@pytest.fixture
def path(tmp_path, learner):
    checkpoint.save(learner, tmp_path / "model.ckpt")
    return tmp_path / "model.ckpt"


def test_a_loaded_learner_goes_on_as_the_original_does(learner, path):
    assert learner.stats.held
    taught(learner, EVENTS[200:])
    for source in (path, path.read_bytes()):
        loaded = taught(checkpoint.load(source), EVENTS[200:])
        assert (loaded.model[-1].weights, loaded.stats) == (
            learner.model[-1].weights,
            learner.stats,
        )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "checksum"),
        (lambda data: data.replace(b"is_popular", b"is_popuIar"), "checksum"),
        (lambda data: data.replace(b'"format": 4', b'"format": 99'), "newer format 99"),
        (lambda data: b"", "not a checkpoint"),
        (lambda data: b"\x80[1]\n" + data, "not a checkpoint"),
    ],
)
def test_an_unusable_file_is_refused(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(checkpoint.CheckpointError, match=message):
        checkpoint.load(path)


@pytest.mark.parametrize("kind", ["learner", "gate"])
def test_a_plain_pickle_of_a_newer_format_is_refused(kind, learner):
    data = checkpoints.pickled_in_format(learner if kind == "learner" else Gate(operator.is_), 99)
    message = f"the {kind} has the newer format 99, and this release reads up to 4; upgrade"
    with pytest.raises(checkpoint.CheckpointError, match=message):
        pickle.loads(data)


@pytest.mark.parametrize("base", [Gate, CurriculumClassifier])
def test_a_subclass_may_store_its_attributes_as_they_are(base):
    class Own(base):
        def __getstate__(self):
            return dict(vars(self))

    first = operator.is_ if base is Gate else linear_model.LogisticRegression()
    original = Own(first, pacing.Adaptive(wait=180))
    for x, y in EVENTS[:10]:
        (original.offer if base is Gate else original.learn_one)(x, y)
    twin = copy.deepcopy(original)
    assert twin.stats == original.stats
    assert base is Gate or twin.pacing.wait == 180


def test_a_full_disk_leaves_the_last_checkpoint_whole(learner, path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="space"):
        checkpoint.save(taught(learner, EVENTS[200:]), path)
    assert checkpoint.load(path).stats.seen == 200
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_a_private_file_private(learner, path):
    path.chmod(0o600)
    checkpoint.save(learner, path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_lambda_is_named_as_the_obstacle(learner, path):
    learner.on_drop = lambda event, reason: None
    with pytest.raises(checkpoint.CheckpointError, match="lambda"):
        checkpoint.save(learner, path)


def test_a_save_waits_for_a_reader_that_locks_the_file(tmp_path, monkeypatch):
    refusals, replace = iter(range(2)), os.replace

    def as_on_windows(*paths):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        replace(*paths)

    monkeypatch.setattr(os, "replace", as_on_windows)
    checkpoint.save("a model", tmp_path / "model")
    assert checkpoint.load(tmp_path / "model") == "a model"
