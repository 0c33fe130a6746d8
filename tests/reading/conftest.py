import shutil
import sys
from pathlib import Path
from unittest import mock

import pytest

from online_curriculum import cli
from online_curriculum.replay import replay
from tests.reading.recording import EVENTS, recorder, records, replayed, task_of


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """Replays a log. Gives its rows as the model gets them, (x, y), and its bad rows' messages."""

    def read(log, target="y", **options):
        log = write(log) if isinstance(log, str | bytes) else log
        options |= recorder(task_of(log, target, **options))
        EVENTS.clear()
        replay(log, target, predictions="predictions.jsonl", dead_letter="dead.jsonl", **options)
        lines = [prediction["line"] for prediction in records("predictions.jsonl")]
        results = list(zip(lines, EVENTS, strict=True))
        for letter in records("dead.jsonl"):
            line, reason = letter["_oc_line"], letter["_oc_reason"].removeprefix("invalid: ")
            results.append((line, f"line {line}: {reason}"))
        # The rows of several files have the same lines, and are in order already.
        if len(results) > len(EVENTS):
            results.sort(key=lambda result: result[0])
        return [result for _, result in results]

    return read


@pytest.fixture
def predictions():
    """Replays a log, and gives the rows of its file of predictions."""

    def predictions(log, **options):
        replay(log, "y", model="linear", predictions="predictions.jsonl", **options)
        return records("predictions.jsonl")

    return predictions


@pytest.fixture
def description(capsys):
    """Replays a log with the command, and gives all that it prints."""

    def description(log):
        assert cli.main(["replay", str(log), "--target", "y", "--model", "linear"]) == 0
        return "".join(capsys.readouterr())

    return description


@pytest.fixture
def resumes():
    """Checks that a replay goes on from its checkpoint after any row, and gives the rows' lines."""

    def resumes(log):
        # Every row is skipped, so that the dead letters show its cells.
        options = recorder(task_of(log)) | {"skip": "1.."}
        Path("state").unlink(missing_ok=True)
        every = {"checkpoint_every": 1, "keep_checkpoints": 1000}
        events, predictions, letters = replayed(log, checkpoint="state", **every, **options)
        files = list(map(str, log)) if isinstance(log, list) and len(log) > 1 else None
        good = {(row.get("file"), row["line"]) for row in predictions}
        places = good | {(files and row["_oc_file"], row["_oc_line"]) for row in letters}
        places = sorted(places, key=lambda place: (files and files.index(place[0]), place[1]))
        shutil.copy("state", f"state.at-{len(places)}")
        for count in range(1, len(places) + 1):
            rest = events[len(good.intersection(places[:count])) :]
            found = replayed(log, checkpoint=f"state.at-{count}", **options)
            assert found == (rest, predictions, letters)
        return [line for _, line in places]

    return resumes


@pytest.fixture
def progress(monkeypatch):
    """Replays a log on a terminal. Gives the count of rows and the share read at each update."""

    def progress(log):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        with mock.patch("tqdm.tqdm") as tqdm:
            bar = tqdm.return_value
            bar.n = 0
            flags = ["--target", "y", "--no-gate", "--model", "tests.replay.logs:Counter"]
            assert cli.main(["replay", str(log), *flags]) == 0
        updates = zip(bar.set_description_str.mock_calls, bar.update.mock_calls, strict=True)
        return [(rows.args[0], share.args[0]) for rows, share in updates]

    return progress
