"""Kill a command again and again, and compare what it leaves with an unbroken run's.

A moment is a count of calls, from the first row or the first save, so it is the same on each run of
a replay. Half of the kills count only the calls that write to a file or to the server, since that
is where a kill can do harm.
"""

import contextlib
import json
import multiprocessing
import os
import random
import signal
import sys
from pathlib import Path

from online_curriculum import checkpoint, models
from online_curriculum.cli import main
from tests.brokers import helpers
from tests.replay import logs

ROWS = 1000
# For each kill, up to a fair part of a whole run.
MOST_CALLS, MOST_IO_CALLS = 400_000, 150
WRITES = {"fsync", "replace", "socket.send"} | {
    f"Buffered{kind}.{name}"
    for kind in ("Writer", "Random")
    for name in ("write", "flush", "truncate")
}

# Forked from a process that has imported everything, so that a start takes no seconds.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [__name__, "numba", "redis.asyncio", "clevercsv", "dateutil.parser"]
)


def _command(arguments, folder, moment, is_io):
    def count(frame, event, function):
        nonlocal moment
        if event in ("c_call", "c_return") and (not is_io or function.__qualname__ in WRITES):
            moment -= 1
            if not moment:
                os.kill(os.getpid(), signal.SIGKILL)

    def begin_at(owner, name):
        def begin(*arguments):
            setattr(owner, name, original)
            sys.setprofile(count)
            return original(*arguments)

        original = getattr(owner, name)
        setattr(owner, name, begin)

    if moment:
        # Loading the compiled model takes more calls than a whole run does.
        models.regressor("blend").learn_one({"a": 1.0}, 1.0)
        begin_at(models.BlendRegressor, "predict_one")
        begin_at(os, "fsync")
    os.chdir(folder)
    with open("out", "w") as sys.stdout, open("err", "w") as sys.stderr:
        status = main(arguments)
    os._exit(status)


def _is_killed(arguments, folder, rng=None):
    is_io = bool(rng) and rng.random() < 0.5
    moment = rng.randint(1, MOST_IO_CALLS if is_io else MOST_CALLS) if rng else 0
    process = _processes.Process(target=_command, args=(arguments, folder, moment, is_io))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL), (folder / "err").read_text()
    return bool(process.exitcode)


def _soak(arguments, remains, folder, kills, seed):
    """`arguments` and `remains` take a run's number. Returns how many runs the kills fell on."""

    def run(number, most_kills):
        (own := folder / str(number)).mkdir()
        done = 0
        while _is_killed(arguments(number), own, rng if done < most_kills else None):
            done += 1
        with contextlib.chdir(own):
            return done, remains(number)

    rng, runs = random.Random(seed), 0
    _, expected = run(0, 0)
    while kills:
        done, found = run(runs := runs + 1, kills)
        assert found == expected, f"run {runs} of seed {seed} differs"
        kills -= done
    return runs


def soak_replay(folder, kills, seed=0):
    log = logs.write(folder / "log.csv", logs.eventful(ROWS))
    files = {"--predictions": "out.csv", "--dead-letter": "dead.jsonl", "--report": "report.html"}
    flags = "--target y --time at --truth clean --delay 200 --json --checkpoint-every 40"
    outputs = [word for pair in files.items() for word in pair]

    def remains(_):
        learner = checkpoint.load("state")
        written = [Path(name).read_bytes() for name in ("out", *files.values())]
        return logs.weights(learner), learner.stats, written

    arguments = ["replay", str(log), *flags.split(), *outputs, "--checkpoint", "state"]
    return _soak(lambda _: arguments, remains, folder, kills, seed)


def soak_consumer(stream, folder, kills, seed=0):
    """Every other run is in a group. Predictions may repeat, but must not differ."""
    stream.send(helpers.payloads(ROWS))
    flags = "--target y --ignore id --checkpoint state --checkpoint-every 40 --stop-when-idle 0.1"

    def arguments(number):
        group = ["--group", f"group{number}"] * (number % 2)
        return ["consume", stream.url, *flags.split(), "--predictions", f"out{number}", *group]

    def remains(number):
        predictions = {json.dumps(prediction) for prediction in stream.read(f"out{number}")}
        assert not number % 2 or stream.committed(f"group{number}") == ROWS
        letters = Path("state.dead.jsonl").read_bytes()
        return helpers.fingerprint(checkpoint.load("state")), letters, predictions

    return _soak(arguments, remains, folder, kills, seed)
