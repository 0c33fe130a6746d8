"""Two executor processes against `replay --key`, through kills."""

import collections
import contextlib
import ipaddress
import math
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from online_curriculum import checkpoint
from tests.spark import sensors
from tests.spark.tripwire import Tripwire

pytestmark = pytest.mark.spark

KEYS, STEPS_PER_FILE = 12, 120
# Each file has an infinite value for each key, so `on_drop` is sure to be called.
ROWS = [
    (sensor, step, math.inf if step % STEPS_PER_FILE == 60 else a, b, y)
    for sensor, step, a, b, y in sensors.readings(KEYS, 3 * STEPS_PER_FILE)
]


class Cluster:
    def __init__(self, folder):
        self.folder, self.rows, self.tripwire = folder, [], Tripwire(folder)
        (folder / "input").mkdir()

    def start(self):
        import psutil

        with open(self.folder / "job.log", "a") as log:
            self.job = psutil.Popen(
                [sys.executable, "-m", "tests.spark.job", self.folder],
                cwd=Path(__file__).parents[2],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
            )

    def kill(self):
        import psutil

        if self.job.poll() is None:
            for process in [self.job, *self.job.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        self.job.communicate()

    def wait_for(self, condition):
        def met():
            assert self.job.poll() is None, (self.folder / "job.log").read_text()[-5000:]
            return condition()

        return sensors.wait_for(met)

    def feed(self):
        rows = ROWS[len(self.rows) :][: KEYS * STEPS_PER_FILE]
        self.rows += rows
        sensors.write_csv(self.folder / "input" / f"{len(self.rows)}.csv", sensors.shuffled(rows))

    def feed_and_stall(self):
        """The executors, once both are in the middle of the next micro-batch."""
        self.tripwire.arm()
        self.feed()
        self.wait_for(lambda: len(self.tripwire.stalled()) == 2)
        ours = {process.pid: process for process in self.job.children(recursive=True)}
        return [
            next(parent for parent in ours[worker].parents() if parent.name() == "java")
            for worker in self.tripwire.stalled()
        ]

    def listeners(self):
        import psutil

        addresses = []
        for process in self.job.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                addresses += [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
        return [ipaddress.ip_address(address.removeprefix("::ffff:")) for address in addresses]

    def check_against_replay(self):
        saved = self.folder / f"after-{len(self.rows)}"
        print(saved, file=self.job.stdin, flush=True)
        self.wait_for(saved.exists)
        states, output = pickle.loads(saved.read_bytes())
        learners = {key: checkpoint.load(state) for key, state in states.items()}

        arrivals = [(row["sensor"], row["step"]) for row in output if not row["gate_follow_up"]]
        assert sorted(arrivals) == sorted(row[:2] for row in self.rows)
        counts = collections.Counter((row["sensor"], row["gate_status"]) for row in output)
        assert any(learner.stats.held for learner in learners.values())
        for key, learner in learners.items():
            assert counts[key, "learned"] == learner.stats.learned
            assert counts[key, "dropped"] == learner.stats.dropped
            assert counts[key, "rejected"] == learner.stats.rejected
            learner.flush()
        expected = sensors.replayed(self.folder, self.rows)
        assert len(expected) == KEYS
        assert sensors.fingerprints(learners) == sensors.fingerprints(expected)


@pytest.fixture
def cluster(spark_is_installed, tmp_path):
    cluster = Cluster(tmp_path)
    cluster.start()
    yield cluster
    cluster.kill()


def test_every_model_equals_replays_also_after_an_executor_and_then_the_job_are_killed(cluster):
    cluster.feed()
    cluster.check_against_replay()
    listeners = cluster.listeners()
    assert listeners and all(address.is_loopback for address in listeners)

    first, second = cluster.feed_and_stall()
    assert first != second and "CoarseGrainedExecutorBackend" in " ".join(first.cmdline())
    first.kill()
    cluster.tripwire.armed.unlink()
    cluster.check_against_replay()

    cluster.feed_and_stall()
    cluster.kill()
    cluster.tripwire.armed.unlink()
    cluster.start()
    cluster.check_against_replay()
