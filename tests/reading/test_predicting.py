import io
import sys

import pytest

from online_curriculum import cli
from online_curriculum.replay import replay
from tests.reading.recording import EVENTS, recorder

NAMED = "a,b,good,y\n1.5,2,0.5,0.5\n2.5,4,1.5,1.5\n"


@pytest.fixture
def trained(write):
    def trained(text=NAMED, **options):
        options = options or {"target": "y", "truth": "good"}
        replay(write(text, "old.csv"), checkpoint="model", **recorder(), **options)
        return "model"

    return trained


def features(path, checkpoint):
    """The rows as `predict` hands them to the model."""
    EVENTS.clear()
    assert cli.main(["predict", checkpoint, str(path), "--traceback"]) == 0
    return [x for x, _ in EVENTS]


@pytest.mark.parametrize(
    "text",
    ["a,b\n7,8\n", "B;A\n8;7\n", "Values of a\n\nb\ty\ta\n8\t\t7\n", "a b\n7 8", '{"b":8,"a":7}'],
)
def test_a_trained_model_reads_a_file_without_the_target(trained, write, text):
    assert features(write(text), trained()) == [{"a": 7, "b": 8}]


@pytest.mark.parametrize("text", ["9,7,8\n", "7,8\n", "7;8\n"])
def test_a_file_without_a_header_may_leave_out_the_target(trained, write, text):
    model = trained("0.5,1.5,2\n1.5,2.5,4\n", target="1")
    assert features(write(text), model) == [{"column2": 7, "column3": 8}]


def test_absent_columns_are_named(trained, write, capsys):
    model = trained()
    with pytest.raises(ValueError, match='the model\'s columns, which are "a", "b"'):
        features(write("p,q\n1,2\n"), model)
    assert features(write("a\n1\n"), model) == [{"a": 1}]
    assert capsys.readouterr().err.splitlines()[0].endswith('without "b"')


class Pipe(io.RawIOBase):
    """Has a line only once the one before is predicted, and fails where a real pipe would wait."""

    def __init__(self, lines):
        self.lines, self.sent = lines, 0

    def readable(self):
        return True

    def readinto(self, buffer):
        assert len(EVENTS) == self.sent, "asked for more than has arrived"
        if self.sent == len(self.lines):
            return 0
        line = self.lines[self.sent].encode()
        buffer[: len(line)] = line
        self.sent += 1
        return len(line)


@pytest.mark.parametrize(
    ("header", "line"),
    [("b,a\n", "8,{}\n"), ("\ufeffa;b\r\n", '"{}";8\r\n'), ("", '{{"a": {}, "b": 8}}\n')],
)
def test_a_row_from_a_pipe_comes_as_soon_as_its_line(trained, monkeypatch, header, line):
    pipe = Pipe([header + line.format(0), line.format(1), line.format(2)])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(pipe)))
    assert features("-", trained()) == [{"a": a, "b": 8} for a in range(3)]
