import gzip

import pytest

from online_curriculum.replay import replay

HEADER = """% A comment, with 'one quote

@RELATION 'a stream'
@attribute 'wind speed' REAL
@attribute day{1,2,3} % codes
@attribute site {'St. John\\'s', Ely}
@ATTRIBUTE\ty\tinteger [0, 9]

@data
"""
EVENTS = [
    ({"wind speed": 1.5, "day=2": 1, "site=Ely": 1}, 1),
    ({"wind speed": 0, "day=2": 0, "day=1": 1, "site=Ely": 0, "site=St. John's": 1}, 0),
    ({"day=2": 0, "day=1": 1}, None),
]
DENSE = "1.5,2,Ely,1,\n% between\n\n0\t1 'St. John\\'s', 0 % after\n?,1,?,?, {2}\n"
SPARSE = "{0 1.5, 1 2, 2 Ely, 3 1}\n{}\n{0 ?,2 ?,3 ?}, {2}\n"


@pytest.mark.parametrize("rows", [DENSE, SPARSE], ids=["dense", "sparse"])
def test_rows_are_read_by_their_declared_types(read, write, resumes, rows):
    assert repr(read(gzip.compress((HEADER + rows).encode()))[0][1]) == "1.0"
    assert read(HEADER + rows) == EVENTS
    lines = resumes([write(HEADER + rows), write(HEADER + rows, "more")])
    assert (len(lines), lines[0]) == (6, 10)


@pytest.mark.parametrize(
    ("classes", "task", "ys"),
    [("b,a", "binary", [False, True]), ("a,b,c", "multiclass", ["a", "b"])],
)
def test_the_task_comes_from_the_declared_classes(read, write, classes, task, ys):
    text = f"@relation r\n@attribute y {{{classes}}}\n@data\n" + "a\n" * 1100 + "b\n"
    assert replay(write(text), "y").task == task
    assert [y for _, y in read(text)[-2:]] == ys


def test_dates_follow_their_pattern_and_strings_are_never_numbers(read, write, predictions):
    text = "@relation r\n@attribute t date \"dd/MM/yyyy'T'HH\"\n@attribute zip string\n"
    path = write(text + "@attribute y real\n@data\n02/01/1970T01,'0123',0.5\n")
    assert read(path, time="t") == [({"zip=0123": 1}, 0.5)]
    assert predictions(path, time="t")[0]["time"] == "1970-01-02 01:00:00"


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("1,2,Ely", "3 values where 4"),
        ("1,2,'Ely,3", "not closed"),
        ("x,2,Ely,3", "not a number"),
        ("{999999999999 1}", "not an index from 0 to 3"),
        ("{0 1, 0 2}", "each index once"),
        ("{0 1", "sparse row"),
    ],
)
def test_a_bad_row_spares_its_neighbours(read, row, reason):
    bad, *rest = read(f"{HEADER}{row}\n{SPARSE}")
    assert (bad[:8], reason in bad, rest) == ("line 10:", True, EVENTS)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("@attribute y real\n", "put @data"),
        ("@attribute y relational\n@data\n", 'line 2: .* the type "relational"'),
        ("@attribute y real\n@attribute y real\n@data\n", "appears twice"),
        ("@attribute z real\n@data\n1\n", 'the columns are "z"'),
        ("".join(f"@attribute a{i} real\n" for i in range(10_001)), "10,000 columns"),
    ],
    ids=lambda text: text[-12:],
)
def test_an_unusable_header_gets_its_cause(read, header, message):
    with pytest.raises(ValueError, match=message):
        read("@relation r\n" + header)


def test_declared_values_are_taken_as_they_are_written(read):
    head = "@relation r\n@attribute c {a, A,\n % more\n NA}\n@attribute y\n{None, low,\nLow}\n"
    events = read(head + "@data\na,None\nA,low\nNA,Low\n?,?\n")
    assert [y for _, y in events] == ["None", "low", "Low", None]
    ones = [[name for name, value in x.items() if value] for x, _ in events]
    assert ones == [["c=a"], ["c=A"], ["c=NA"], []]


def test_a_list_that_never_ends_is_refused(read):
    with pytest.raises(ValueError, match='the attribute "y" has the type'):
        read("@relation r\n@attribute y {a, b\n@data\na\n")
