"""Keys spread over processes give what one process gives."""

import itertools
import os
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

import pytest
from river import dummy, stats

from online_curriculum.replay import _speed, replay
from tests.fast import logs

pytestmark = pytest.mark.slow


class Fussy(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


class Troubled(dummy.StatisticRegressor):
    """Makes its trouble once it is in another process."""

    def __init__(self, trouble):
        super().__init__(stats.Mean())
        self.trouble, self.home = trouble, os.getpid()

    def learn_one(self, x, y):
        if os.getpid() == self.home:
            pass
        elif self.trouble == "raises":
            raise Fussy("no", "good")
        elif self.trouble == "dies":
            os._exit(3)
        else:
            print("a remark")
            warnings.warn("a doubt", stacklevel=1)
        super().learn_one(x, y)


@pytest.fixture(autouse=True)
def workers_always_pay(monkeypatch):
    monkeypatch.setattr(_speed, "_SLOW_ROW", 0)
    monkeypatch.setattr(_speed, "_LONG_REST", 0)


@pytest.fixture
def log():
    return logs.write("log.csv", faults={"spikes", "categories"}, damage={"cells"}, keys=5)


@pytest.mark.parametrize(
    "options", [{"model": "linear", "passes": 2}, {"model": "tree", "compare": True}], ids=str
)
def test_two_jobs_give_the_same_outputs(log, options):
    assert logs.everything(log, key="site", jobs=2, **options) == logs.everything(
        log, key="site", **options
    )


def test_a_checkpoint_of_several_jobs_resumes_in_one(log):
    whole = logs.everything(log, key="site")
    options = {"key": "site", "checkpoint": "saved", "checkpoint_every": 900, "keep_checkpoints": 3}
    assert logs.everything(log, jobs=2, **options) == whole
    Path("saved.at-1800").replace("saved")
    assert logs.everything(log, **options) == whole


@pytest.mark.parametrize("options", [{"engine": "fast"}, {"model": Troubled("dies")}], ids=len)
def test_workers_that_would_not_pay_are_not_started(log, options, monkeypatch, caplog):
    monkeypatch.setattr(_speed, "_LONG_REST", 0 if "engine" in options else 1e6)
    monkeypatch.setattr(subprocess, "Popen", None)
    replay(log, "y", key="site", jobs=2, **options)
    assert "--jobs was not used" in caplog.text


@pytest.mark.parametrize(
    ("is_sorted", "cores", "is_used"), [(False, 2, True), (True, 2, False), (False, 1, False)]
)
def test_workers_need_cores_and_keys_that_take_turns(
    is_sorted, cores, is_used, monkeypatch, caplog
):
    keys = [i // 1000 if is_sorted else i % 3 for i in range(3000)]
    rows = [f"{key},{i % 7},{i % 5}" for i, key in enumerate(keys)]
    Path("log.csv").write_text("\n".join(["site,a,y", *rows, ""]))
    # By this clock, the 256 rows between two reviews take a second.
    monkeypatch.setattr(_speed, "time", mock.Mock(process_time=itertools.count().__next__))
    monkeypatch.setattr(_speed, "_SLOW_ROW", 400e-6)
    monkeypatch.setattr(_speed, "_cores", lambda: cores)
    replay("log.csv", "y", key="site", task="regression", model="linear", jobs=2)
    assert ("--jobs was not used" not in caplog.text) == is_used


def test_jobs_need_keys(log):
    with pytest.raises(ValueError, match="needs --key"):
        replay(log, "y", jobs=2)
    with pytest.raises(ValueError, match="--jobs"):
        replay(log, "y", key="site", jobs=0)


def test_an_option_that_needs_one_process_gets_it_with_a_warning(log):
    with pytest.warns(UserWarning, match="--delay needs one process"):
        assert replay(log, "y", key="site", jobs=2, delay=3) == replay(
            log, "y", key="site", delay=3
        )


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ("raises", r"line \d+: the model failed: .*no good"),
        ("dies", "ended before its work was done"),
    ],
)
def test_a_failure_in_another_process_is_reported(trouble, message):
    with pytest.raises(RuntimeError, match=message):
        replay(
            logs.write("log.csv", keys=1, rows=900),
            "y",
            key="site",
            jobs=2,
            model=Troubled(trouble),
        )


def test_a_model_may_print_and_warn_in_another_process():
    with pytest.warns(UserWarning, match="a doubt"):
        replay(logs.write("log.csv", keys=1, rows=900), "y", key="site", jobs=2, model=Troubled(""))


def test_a_model_from_the_main_script_is_refused_clearly(log):
    program = """if True:
        from river import dummy, stats
        from online_curriculum.replay import _speed, replay
        _speed._SLOW_ROW = _speed._LONG_REST = 0
        class Own(dummy.StatisticRegressor): pass
        replay("log.csv", "y", key="site", jobs=2, model=Own(stats.Mean()))
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "--jobs cannot send the model to another process" in done.stderr
