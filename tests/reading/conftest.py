import pickle

import pytest

from online_curriculum._reading import InputError, Log, ReadOptions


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
    """A log's rows as (x, y), and its bad rows as their messages."""

    def read(log, **options):
        paths = write(log) if isinstance(log, str | bytes) else log
        results = []
        with Log(paths, ReadOptions(**{"target": "y", **options})) as opened:
            schema = opened.infer_schema()
            for row in opened.rows():
                try:
                    event = schema.event(row)
                    results.append((event.x, event.y))
                except InputError as error:
                    results.append(f"line {row.line}: {error.reason}")
        return results

    return read


@pytest.fixture
def resumes():
    """Checks that a run goes on from the position after any of its rows, and gives the rows."""

    def resumes(paths):
        options = ReadOptions(target="y")
        with Log(paths, options) as log:
            log.infer_schema()
            steps = [(row, pickle.dumps(log.position)) for row in log.rows()]
        rows = [row for row, _ in steps]
        for count, (_, position) in enumerate(steps, 1):
            with Log(paths, options, pickle.loads(position)) as log:
                assert list(log.rows()) == rows[count:]
        return rows

    return resumes
