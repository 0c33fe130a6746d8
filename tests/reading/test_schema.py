"""The interface of `Schema`: what it gives for a record, and when its state may change."""

import pickle
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from online_curriculum._reading import InputError, Log, ReadOptions, Schema


def infer(sample, **options):
    return Schema.infer(sample, ReadOptions(target="y", **options))


CELLS = st.none() | st.booleans() | st.floats() | st.integers() | st.text("01.,-e aT/:", max_size=8)
RECORDS = st.lists(st.dictionaries(st.sampled_from("abAty"), CELLS), min_size=1, max_size=12)


def outcome(schema, record):
    before = schema.to_state()
    try:
        return schema.event(record)
    except InputError as error:
        assert schema.to_state() == before
        return str(error)


@settings(deadline=None, derandomize=True, max_examples=100)
@given(
    RECORDS, st.sampled_from(["regression", "binary", "multiclass"]), st.sampled_from([None, "t"])
)
def test_any_record_gives_finite_numbers_or_changes_nothing(records, task, time):
    try:
        schema = infer(records[:3], task=task, time=time)
    except InputError:
        return
    for record in records:
        restored = pickle.loads(pickle.dumps(schema))
        result = outcome(schema, record)
        assert result == outcome(restored, record)
        assert isinstance(result, str) or all(abs(value) <= 1e150 for value in result.x.values())


@pytest.mark.parametrize("blank", [{}, {"t": "", "site": "", "a": ""}])
def test_only_a_labels_own_row_may_lack_the_time_and_the_key(blank):
    first, label = {"n": 1, "t": 5, "site": "p", "a": 2}, blank | {"n": 1, "y": 0.5}
    schema = infer([first, label], id="n", time="t", key="site")
    event = schema.event(label)
    assert (event.x, event.y, event.time, event.key, event.id) == ({}, 0.5, None, None, "1")
    assert schema.event(label | {"t": 9}).time == 9
    for change in ({"a": 2}, {"n": ""}, {"y": ""}):
        with pytest.raises(InputError, match="missing"):
            schema.event(label | change)


@pytest.mark.parametrize(
    ("numbers", "is_used"),
    [
        (random.Random(0).choices(range(50_000), k=3000), True),
        ([*range(2500)] * 2, True),
        (range(2000), False),
    ],
)
@pytest.mark.parametrize(("name", "spelling"), [("site", "s{}"), ("user_id", "{}")])
def test_raw_categories_add_nothing_to_the_state(write, numbers, is_used, name, spelling):
    values = list(map(spelling.format, numbers))
    text = f"{name},colour,y\n" + "".join(f"{value},Red,0.5\n" for value in values)
    with Log(write(text), ReadOptions(target="y")) as log:
        schema = Schema.from_state(log.infer_schema(raw_categories=True).to_state())
        before = schema.to_state()
        found = [schema.event(row).x.get(name) for row in log.rows()]
    assert found == [value if is_used else None for value in values]
    assert schema.to_state() == before
