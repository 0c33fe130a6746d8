"""What a released format stored must keep opening, and go on as if it had never been stored."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

from online_curriculum import checkpoint
from tests.stored import makers

each_file = pytest.mark.parametrize(
    "stored",
    [Path(__file__).with_name(version) / name for version in ["v1"] for name in makers.MAKERS],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)


@each_file
def test_it_opens_whole(stored):
    if stored.suffix == ".pickle":
        learners = pickle.loads(stored.read_bytes())
    else:
        learners = [checkpoint.load(stored)]
    contents = json.loads(stored.with_name("contents.json").read_text())
    assert makers.fingerprint(learners) == pytest.approx(contents[stored.name], rel=1e-9)


@each_file
def test_it_goes_on_like_an_unbroken_run(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make = makers.MAKERS[stored.name]
    resumed = make(Path(shutil.copy(stored, "resumed")), makers.ALL)
    unbroken = make(Path("unbroken"), makers.ALL)
    assert {learner.stats.seen for learner in resumed} == {makers.ALL}
    assert makers.fingerprint(resumed) == pytest.approx(makers.fingerprint(unbroken), rel=1e-9)
