import pickle
import random
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import compose, linear_model, preprocessing

from online_curriculum import models
from online_curriculum._reading import BadRow, InputError, ReadOptions, Schema, read_message


def infer(sample, **options):
    return Schema.infer(sample, ReadOptions(target="y", **options))


def features(cells, name="a", **options):
    rows = [{name: cell, "y": 0.5} for cell in cells]
    schema = infer(rows, **options)
    return [schema.event(row).x for row in rows]


@pytest.mark.parametrize(
    ("cells", "options", "numbers"),
    [
        (["1,5", "1,234"], {}, [1.5, 1.234]),
        (["1.5", "1,234"], {}, [1.5, 1234]),
        (["1.234,5", "1.234"], {}, [1234.5, 1234]),
        (["1 234,5", "\N{MINUS SIGN}2", "1e3"], {}, [1234.5, -2, 1000]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["$1,200.50", "-$3", "$4"], {}, [1200.5, -3, 4]),
        (["1,5 kg", "2 kg", "3kg"], {}, [1.5, 2, 3]),
        (["TRUE", "no", " Y", "0", False, "off"], {}, [1, 0, 1, 0, 0, 0]),
        ([np.float32(1.5), np.int64(2)], {}, [1.5, 2]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, options, numbers):
    assert features(cells, **options) == [{"a": number} for number in numbers]


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "NULL", "None", "NaN", "?", "-", None])
def test_a_missing_cell_is_no_feature_and_no_target(cell):
    event = infer([{"a": 1, "b": "red", "y": 0.5}]).event({"a": cell, "b": cell, "y": cell})
    assert (event.x, event.y) == ({}, None)


def test_another_unit_is_not_read_as_the_columns_own():
    schema = infer([{"a": f"{i} m", "y": 0.5} for i in range(5)])
    with pytest.raises(InputError, match="not a number"):
        schema.event({"a": "5 mm"})


def test_categories_are_indicators_whatever_their_case():
    assert features(["Red", "blue", " RED "]) == [
        {"a=Red": 1},
        {"a=Red": 0, "a=blue": 1},
        {"a=Red": 1, "a=blue": 0},
    ]
    assert features([7, 7.0, "7"], category=["A"]) == [{"a=7": 1}] * 3
    assert features(["192.168.100.200"]) == [{"a=192.168.100.200": 1}]


@pytest.mark.parametrize("scale_all", [True, False])
def test_categories_are_learnable_behind_a_scaler(scale_all):
    rng, effects = random.Random(0), {"red": -3, "green": 0.5, "blue": 4}
    rows = [{"c": c, "y": effects[c]} for c in rng.choices(list(effects), k=2000)]
    schema, scaler = infer(rows[:100]), preprocessing.StandardScaler()
    floats_only = (compose.SelectType(float) | scaler) + compose.SelectType(int)
    model = (scaler if scale_all else floats_only) | linear_model.LinearRegression()
    for event in map(schema.event, rows):
        model.learn_one(event.x, event.y)
    assert schema.has_features
    for colour, effect in effects.items():
        assert model.predict_one(schema.event({"c": colour}).x) == pytest.approx(effect, abs=0.2)


def wide_rows(columns, categories):
    return [{f"c{j}": f"v{i}" for j in range(columns)} | {"y": 0.5} for i in range(categories)]


def test_a_model_that_needs_no_zeros_gets_them_only_while_they_are_few():
    rows = wide_rows(columns=10, categories=40)
    usual, lean = infer(rows[:1]), infer(rows[:1])
    lean.needs_zeros = False
    full, short = ([schema.event(row).x for row in rows] for schema in (usual, lean))
    assert short[:30] == full[:30]
    assert len(full[-1]) == 400
    assert list(short[-1].items()) == [(name, 1) for name, value in full[-1].items() if value]
    assert lean.to_state() == usual.to_state()


@pytest.mark.parametrize("model", ["linear", "softmax", "knn"])
def test_a_model_behind_our_scaler_learns_the_same_without_zeros(model):
    def predictions(zeros):
        rng, learner, made = random.Random(0), models.classifier(model), []
        for _ in range(60):
            colour = rng.choice("rgb")
            x = {f"c={c}": int(c == colour) for c in "rgb" if zeros or c == colour}
            made.append(learner.predict_proba_one(x))
            learner.learn_one(x, colour == "r")
        return made

    assert predictions(zeros=True) == predictions(zeros=False)


def test_a_model_that_needs_zeros_is_refused_new_categories_past_a_limit():
    *rows, last = wide_rows(columns=100, categories=31)
    schema = infer(rows[:1])
    for row in rows:
        schema.event(row)
    assert "limit of 3,000 categories" in outcome(schema, last)
    assert len(schema.event(rows[0]).x) == 3_000
    schema.needs_zeros = False
    assert len(schema.event(last).x) == 100


def test_the_number_of_categories_is_bounded():
    schema = infer([{"a": "first", "y": 0.5}])
    xs = [schema.event({"a": f"v{i}"}).x for i in range(500)]
    assert len(xs[-1]) == 101
    assert xs[-1]["a=(other)"] == sum(xs[-1].values()) == 1


@pytest.mark.parametrize(
    "pattern",
    ["2024-03-01T10:{:02}:00Z", "01/03/2024 10:{:02}", "18.00.{:02}", "1 Mar 20{:02}", "user-{}"],
)
def test_timestamps_and_identifiers_are_left_out_and_said_to_be(pattern):
    rows = [{"a": pattern.format(i), "y": 0.5} for i in range(50)]
    schema = infer(rows)
    assert schema.event(rows[0]).x == {}
    assert schema.describe()["a"].startswith("left out")


def test_a_row_counter_is_left_out_unless_the_table_is_all_numbers():
    rows = [{"n": i, "a": i % 3, "y": 0.5} for i in range(50)]
    dated = [row | {"day": "2024-03-01"} for row in rows]
    assert infer(rows).event(rows[7]).x == {"n": 7, "a": 1}
    assert infer(dated).event(dated[7] | {"n": "\x117"}).x == {"a": 1}
    assert infer(dated, number=["n"]).event(dated[7]).x == {"n": 7, "a": 1}


def test_empty_and_late_columns_take_their_kind_from_their_first_value():
    schema = infer([{"a": None, "y": 0.5}], ignore=["debug"])
    late = {"a": "2", "b": {"c": "red"}, "debug": {"x": 1}, "request_id": "k9", "_oc_line": 3}
    assert schema.event(late).x == {"a": 2, "b.c=red": 1}
    with pytest.raises(InputError, match="not a number"):
        schema.event({"a": "two"})


def test_a_sample_with_too_many_columns_is_refused_unless_they_are_ignored():
    sample = [{"seen": {f"user{i}": [0] * 5_001}, "y": 0.5} for i in range(2)]
    with pytest.raises(InputError, match="more than 10,000 columns"):
        infer(sample)
    assert infer(sample, ignore=["Seen"]).columns == ["y"]


def test_endless_new_keys_are_refused():
    schema = infer([{"y": 0.5}])
    for i in range(1000):
        schema.event({"seen": {f"user{i}": 1}})
    with pytest.raises(InputError, match='--ignore "seen"'):
        schema.event({"seen": {"one more": 1}})


@pytest.mark.parametrize(
    ("cells", "task", "ys"),
    [
        (["0", "1.0", "1"], "binary", [False, True, True]),
        ([1, -1], "binary", [True, False]),
        (["Yes", "no", "TRUE"], "binary", [True, False, True]),
        (["UP", "DOWN", "up"], "binary", [True, False, True]),
        (["0"], "binary", [False]),
        ([True], "binary", [True]),
        (["cat"], "multiclass", ["cat"]),
        (["none", "minor", "major", "NA"], "multiclass", ["none", "minor", "major", None]),
        (["1", "2", "3.0"] * 3, "multiclass", [1, 2, 3] * 3),
        (["1", "2", "more"] * 3, "multiclass", ["1", "2", "more"] * 3),
        ([23], "regression", [23.0]),
        (["$1.50", "$2", "$3"], "regression", [1.5, 2.0, 3.0]),
        (["0", "0.5"], "regression", [0.0, 0.5]),
        (list(range(11)) * 9, "regression", [float(i) for i in range(11)] * 9),
    ],
)
def test_the_task_is_inferred_from_the_target(cells, task, ys):
    schema = infer([{"y": cell} for cell in cells])
    assert schema.task == task
    assert repr([schema.event({"y": cell}).y for cell in cells]) == repr(ys)


def test_binary_labels_map_back_to_the_logs_spelling():
    schema = infer([{"y": "spam"}], task="binary")
    assert [schema.event({"y": y}).y for y in ("spam", "Ham")] == [False, True]
    assert [schema.label(y) for y in (False, True, None)] == ["spam", "Ham", None]


def test_a_third_class_names_the_flag_that_admits_it():
    sample = [{"y": "cat"}, {"y": "dog"}]
    with pytest.raises(InputError, match=r"third class.*--task multiclass"):
        infer(sample).event({"y": "eel"})
    schema = infer(sample, task="multiclass")
    assert schema.event({"y": "eel"}).y == "eel"
    assert schema.describe()["y"] == 'the target: multiclass ("cat", "dog", "eel")'


def test_a_fraction_after_a_run_of_zeros_names_regression():
    with pytest.raises(InputError, match="--task regression"):
        infer([{"y": 0}] * 10).event({"y": 0.3})


def test_time_truth_and_key_are_never_features():
    row = {"t": "5", "a": "1", "good": "2.5", "site": 7, "y": "9.5"}
    schema = infer([row], time="T", truth="good", key="site")
    event = schema.event(row)
    assert (event.x, event.y, event.truth, event.time, event.key) == ({"a": 1}, 9.5, 2.5, 5, "7")
    for name in ("t", "site"):
        with pytest.raises(InputError, match="missing"):
            schema.event(row | {name: ""})


@pytest.mark.parametrize(
    ("cell", "date_format"),
    [
        ("2024-03-13 10:30", None),
        ("2024-03-13T11:30:00+01:00", None),
        ("13/03/2024 10:30", None),
        ("3/13/24 10:30 AM", None),
        ("Wed, 13 Mar 2024 10:30:00 GMT", None),
        ("1710325800", None),
        ("202403131030", "%Y%m%d%H%M"),
    ],
)
def test_times_become_seconds(cell, date_format):
    row = {"t": cell, "y": 0.5}
    event = infer([row], time="t", date_format=date_format).event(row)
    assert event.time == datetime(2024, 3, 13, 10, 30, tzinfo=UTC).timestamp()


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(InputError, match='--date-format "%d/%m/%Y %H:%M"'):
        infer([{"t": "01/02/2024 10:30", "y": 0.5}], time="t")
    with pytest.raises(InputError, match="not a time"):
        infer([{"t": "13/02/2024", "y": 0.5}], time="t").event({"t": "02/13/2024"})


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


@pytest.mark.parametrize("payload", [b"", b"\xff", b"null", b"{", b" " * 1_000_001], ids=len)
def test_a_message_that_cannot_be_parsed_is_a_bad_row(payload):
    row = read_message(payload, "topic", 7)
    assert isinstance(row, BadRow)
    with pytest.raises(InputError, match="topic, line 7: "):
        infer([{"y": 0.5}]).event(row)


def test_text_that_looks_the_same_is_one_category_and_one_class():
    spellings = ["caf\u00e9 noir", "cafe\u0301 noir", "Caf\u00e9\u00a0 noir"]
    assert features(spellings) == [{"a=caf\u00e9 noir": 1}] * 3
    schema = infer([{"y": cell} for cell in [*spellings, "tea"]])
    assert [schema.event({"y": cell}).y for cell in spellings] == [False] * 3


def test_a_binary_task_takes_the_two_commonest_classes():
    schema = infer([{"y": y} for y in (-9999, 0, 1, 0, 1)], task="binary")
    assert [schema.event({"y": y}).y for y in (0, 1)] == [False, True]
    with pytest.raises(InputError, match="third class"):
        schema.event({"y": -9999})


@pytest.mark.parametrize("name", ["column1", "Unnamed: 0", "__index_level_0__"])
def test_the_index_of_a_filtered_or_shuffled_data_frame_is_left_out(name):
    assert features([40, 3, 17, 5], name) == [{}] * 4
    assert features([0.5, 3.5], name) == [{name: 0.5}, {name: 3.5}]


def test_an_id_is_one_text_however_it_is_spelled_and_may_be_missing():
    schema = infer([{"n": 7, "a": 1, "y": 0.5}], id="n")
    events = [schema.event({"n": cell, "a": 1}) for cell in (7, 7.0, " 7", "7.0", "", None)]
    assert [event.id for event in events] == ["7", "7", "7", "7", None, None]
    assert events[0].x == {"a": 1}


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


def test_a_time_in_two_columns_has_one_spelling_for_outputs():
    row = read_message({"day": "2024-05-14", "at": "00:45", "y": 0.5})
    assert infer([row], time="day,at").time_cell(row) == "2024-05-14 00:45"
    assert infer([row]).time_cell(row) is None
