import io
import sys

import pytest

from online_curriculum._reading import InputError, Log, ReadOptions

NAMED = "a,b,good,y\n1.5,2,0.5,0.5\n2.5,4,1.5,1.5\n"


@pytest.fixture
def trained(write):
    def trained(text=NAMED, **options):
        options = options or {"target": "y", "truth": "good"}
        with Log(write(text, "old.csv"), ReadOptions(**options)) as log:
            return log.infer_schema()

    return trained


def features(path, schema):
    with Log(path, schema.options, schema=schema) as log:
        return [schema.event(row).x for row in log.rows()]


@pytest.mark.parametrize(
    "text",
    ["a,b\n7,8\n", "B;A\n8;7\n", "Values of a\n\nb\ty\ta\n8\t\t7\n", "a b\n7 8", '{"b":8,"a":7}'],
)
def test_a_trained_schema_reads_a_file_without_the_target(trained, write, text):
    assert features(write(text), trained()) == [{"a": 7, "b": 8}]


@pytest.mark.parametrize("text", ["9,7,8\n", "7,8\n", "7;8\n"])
def test_a_file_without_a_header_may_leave_out_the_target(trained, write, text):
    schema = trained("0.5,1.5,2\n1.5,2.5,4\n", target="1")
    assert features(write(text), schema) == [{"column2": 7, "column3": 8}]


def test_absent_columns_are_named(trained, write):
    schema = trained()
    with pytest.raises(InputError, match='the model\'s columns, which are "a", "b"'):
        features(write("p,q\n1,2\n"), schema)
    with Log(write("a\n1\n"), schema.options, schema=schema) as log:
        assert len(list(log.rows())) == 1
        assert log.describe()[0].endswith('without "b"')


class Pipe(io.RawIOBase):
    """Fails where a real pipe would wait."""

    def __init__(self):
        self.waiting = b""

    def readable(self):
        return True

    def readinto(self, buffer):
        assert self.waiting, "asked for more than has arrived"
        size, buffer[: len(self.waiting)], self.waiting = len(self.waiting), self.waiting, b""
        return size


@pytest.mark.parametrize(
    ("header", "line"),
    [("b,a\n", "8,{}\n"), ("\ufeffa;b\r\n", '"{}";8\r\n'), ("", '{{"a": {}, "b": 8}}\n')],
)
def test_a_row_from_a_pipe_comes_as_soon_as_its_line(trained, monkeypatch, header, line):
    schema, pipe = trained(), Pipe()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(pipe)))
    pipe.waiting = header.encode()
    with Log("-", schema.options, schema=schema) as log:
        rows = log.rows()
        for a in range(3):
            pipe.waiting += line.format(a).encode()
            assert schema.event(next(rows)).x == {"a": a, "b": 8}
