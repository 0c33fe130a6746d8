import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from online_curriculum._reading.formats import json_documents

ROWS = [{"a": {"b": 1.5}, "y": 0.5}, {"a": {"b": 2}, "y": 1.5}]
EVENTS = [({"a.b": 1.5}, 0.5), ({"a.b": 2}, 1.5)]
VALUES = st.recursive(
    st.none() | st.floats(allow_nan=False) | st.text('a"\\]},', max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("k]"), inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_reads_like_json_lines(read, write, resumes, indent):
    text = "\ufeff\n" + json.dumps(ROWS, indent=indent)
    assert read(text) == read(text.encode("utf-16-le"), encoding="utf-16-le") == EVENTS
    assert read(text + text) == EVENTS * 2
    assert resumes([write(text), write(text, "more")]) == [1, 2, 1, 2]


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.lists(VALUES, max_size=4), st.integers(1, 9))
def test_the_elements_do_not_depend_on_where_blocks_end(values, size):
    stream = io.StringIO(json.dumps(values))
    texts = json_documents.elements(stream.read(1), lambda _: stream.read(size))
    assert list(map(json.loads, texts)) == values


@pytest.mark.slow
def test_one_long_line_is_streamed(write, progress):
    (_, first), *_, (rows, _) = progress(write(json.dumps(ROWS * 20_096)))
    assert first < 0.1
    assert rows == "40,192 rows"


@pytest.mark.parametrize("element", ["7", '{"y": 1, "y": 2}', '{"y": ' + "9" * 5000 + "}"], ids=len)
def test_a_bad_element_spares_its_neighbours(read, element):
    first, bad, last = read(f"[{json.dumps(ROWS[0])}, {element}, {json.dumps(ROWS[1])}]")
    assert ([first, last], bad[:7]) == (EVENTS, "line 2:")


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("", "not closed"),
        ('{"y": ', "line 2: broken JSON"),
        ("{y: 1}," + '{"y": 1},' * 200_000, "line 2: broken JSON"),
        ("] more", "text after"),
        ('{"y": "' + "x" * 3_000_000, "line 2: longer than 1,000,000"),
        ("[" * 100_000, "32 levels"),
    ],
    ids=lambda text: text[:12],
)
def test_a_broken_array_ends_the_run(read, rest, message):
    with pytest.raises(ValueError, match=message):
        read('[{"y": 0.5},' + rest)
