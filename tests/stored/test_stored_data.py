"""What a released format stored must keep opening whole, and go on.

Only within one release does it go on exactly as an unbroken run: a later rule may judge otherwise.
"""

import functools
import io
import json
import pickle
import shutil
from pathlib import Path

import pytest

from online_curriculum.replay import Watcher, replay
from tests.stored import makers, since_2, since_3, states

HERE = Path(__file__).parent
VERSIONS = sorted(folder.name for folder in HERE.glob("v?"))
# Each file's maker, and the counts of events at which it is stored and at which it ends.
KINDS = {name: (make, makers.STORED, makers.ALL) for name, make in makers.MAKERS.items()} | {
    name: (make, count, states.ALL) for name, (make, count) in states.MAKERS.items()
}
FILES = [HERE / version / name for version in VERSIONS for name in makers.MAKERS]
STATES = [HERE / f"{version}-states" / name for version in VERSIONS for name in states.MAKERS]
NEWER = [
    HERE / f"{version}-since-{first}" / name
    for first, kinds in ((2, since_2.MAKERS), (3, since_3.MAKERS))
    for version in VERSIONS[first - 1 :]
    for name in kinds
]
each = functools.partial(
    pytest.mark.parametrize, "stored", ids=lambda path: f"{path.parent.name}/{path.name}"
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recorded(stored):
    return json.loads(stored.with_name("contents.json").read_text())[stored.name]


def names_in(data):
    """The classes and functions of ours that a pickle or a checkpoint names."""
    names = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("online_curriculum"):
                names.add(f"{module}.{name}")
            return super().find_class(module, name)

    found = Spy(io.BytesIO(data.partition(b"\n")[2] if data.startswith(b"{") else data)).load()
    if isinstance(found, dict) and "resume" in found:
        names |= names_in(found["resume"])
    return names


def assert_only_public_names(data):
    names = names_in(data)
    assert names
    assert [name for name in names if "._" in name] == []


@each(FILES)
def test_it_opens_whole(stored):
    assert makers.fingerprint(states.opened(stored)) == pytest.approx(recorded(stored), rel=1e-9)


@each(STATES)
def test_it_opens_with_the_same_model_counts_and_held_events(stored):
    expected = [one | {"answer": pytest.approx(one["answer"])} for one in recorded(stored)]
    assert list(map(states.contents, states.opened(stored))) == expected


@each(FILES + STATES)
def test_it_resumes_with_balanced_books_and_is_stored_again(stored, monkeypatch):
    make, count, end = KINDS[stored.name]
    starts = []
    monkeypatch.setattr(Watcher, "started", lambda *arguments: starts.append(arguments[-1]))
    path = Path(shutil.copy(stored, "."))
    make(path, end)
    # A replay that began again would end with the same counts.
    assert starts == ([count] if stored.name.startswith("replay") else [])
    books = [learner.stats for learner in states.opened(path)]
    assert {stats.seen for stats in books} == {end // 2 if "keys" in stored.name else end}
    for stats in books:
        assert stats.seen == stats.learned + stats.held + stats.dropped + stats.rejected
    assert_only_public_names(path.read_bytes())


@each(NEWER)
def test_a_newer_kind_opens_whole_and_goes_on(stored):
    assert since_2.fingerprint(states.opened(stored)) == pytest.approx(recorded(stored), rel=1e-9)
    assert_only_public_names(stored.read_bytes())
    make = (since_2.MAKERS | since_3.MAKERS)[stored.name]
    for learner in make(Path(shutil.copy(stored, ".")), makers.ALL):
        stats = learner.stats
        assert stats.learned + stats.held + stats.dropped == makers.ALL


@pytest.mark.parametrize("name", KINDS)
def test_within_a_release_it_goes_on_like_an_unbroken_run(name):
    make, count, end = KINDS[name]
    make(Path(name), count)
    assert_only_public_names(Path(name).read_bytes())
    resumed, unbroken = make(Path(name), end), make(Path(f"unbroken-{name}"), end)
    assert list(map(states.contents, resumed)) == list(map(states.contents, unbroken))


def test_the_result_of_a_replay_is_pickled_under_public_names():
    Path("log.csv").write_text("a,y\n1,2.5\n2,4.5\n3,6.5\n")
    assert_only_public_names(pickle.dumps(replay("log.csv", "y")))


@pytest.mark.parametrize("version", VERSIONS)
def test_the_timer_of_a_reopened_stream_starts_again_with_each_window(version, monkeypatch):
    [stream] = states.opened(HERE / f"{version}-states" / "async.pickle")
    monkeypatch.setattr("time.monotonic", lambda: 0.0)
    assert stream._timer.seconds_left() == pytest.approx(0.02)
    monkeypatch.setattr("time.monotonic", lambda: 1.0)
    stream._gate.close_window()
    assert stream._timer.seconds_left() == pytest.approx(0.02)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_trained_regressor_has_an_interval_at_once(version):
    [learner] = states.opened(HERE / version / "replay.ckpt")
    assert learner.predict_one({"a": 0.25, "b": 0.75}, with_interval=True).width > 0.005
