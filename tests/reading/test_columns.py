"""How cells become features, targets, times, keys and ids."""

import random
import warnings
from datetime import UTC, datetime

import numpy as np
import pytest
from river import base, compose, linear_model, preprocessing

from online_curriculum import models
from online_curriculum.replay import replay
from online_curriculum.serving import Predictor
from tests.brokers import helpers
from tests.reading.recording import (
    EVENTS,
    RecordingRegressor,
    Rejected,
    Trained,
    recorder,
    records,
    timed,
)
from tests.replay import logs


def features(cells, name="a", **options):
    return [x for x, _ in Trained([{name: cell, "y": 0.5} for cell in cells], **options).events]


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
        (["1 day", *(f"{n} days" for n in range(2, 12))], {}, range(1, 12)),
        (["1,5 kg", "2 kg", "3kg"], {}, [1.5, 2, 3]),
        (["TRUE", "no", " Y", "0", False, "off"], {}, [1, 0, 1, 0, 0, 0]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, options, numbers):
    assert features(cells, **options) == [{"a": number} for number in numbers]


def test_numpys_numbers_are_numbers():
    rows = [{"a": cell, "y": 0.5} for cell in (np.float32(1.5), np.int64(2))]
    EVENTS.clear()
    helpers.run(helpers.Listed(rows), "state", **recorder())
    assert EVENTS == [({"a": 1.5}, 0.5), ({"a": 2}, 0.5)]


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "NULL", "None", "NaN", "?", "-", None])
def test_a_missing_cell_is_no_feature_and_no_target(cell):
    event = Trained([{"a": 1, "b": "red", "y": 0.5}]).event({"a": cell, "b": cell, "y": cell})
    assert event == ({}, None)


def test_another_unit_is_not_read_as_the_columns_own():
    model = Trained([{"a": f"{i} m", "y": 0.5} for i in range(5)])
    with pytest.raises(Rejected, match="not a number"):
        model.event({"a": "5 mm"})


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
    scaler = preprocessing.StandardScaler()
    floats_only = (compose.SelectType(float) | scaler) + compose.SelectType(int)
    model = (scaler if scale_all else floats_only) | linear_model.LinearRegression()
    with warnings.catch_warnings(action="error"):  # As when no column becomes a feature.
        replay(logs.write("log.csv", rows), "y", model=model, gate=False, checkpoint="state")
    for colour, effect in effects.items():
        assert Predictor("state").predict_one({"c": colour}) == pytest.approx(effect, abs=0.2)


def wide_rows(columns, categories):
    return [{f"c{j}": f"v{i}" for j in range(columns)} | {"y": 0.5} for i in range(categories)]


class Unscaled(models.Scaler):
    def learn_one(self, x):
        pass

    def transform_one(self, x):
        return x


def without_zeros(rows):
    """A model behind our scaler needs no zeros."""
    return Trained(rows, model=Unscaled() | RecordingRegressor(), gate=False)


def test_a_model_that_needs_no_zeros_gets_them_only_while_they_are_few():
    rows = wide_rows(columns=10, categories=40)
    usual, lean = Trained(rows[:1]), without_zeros(rows[:1])
    full, short = ([x for x, _ in one.read(*rows, *rows)] for one in (usual, lean))
    assert short[:30] == full[:30]
    assert len(full[39]) == 400
    assert [list(x.items()) for x in short[39:]] == [
        [(name, 1) for name, value in x.items() if value] for x in full[39:]
    ]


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
    usual, lean = Trained(rows[:1]), without_zeros(rows[:1])
    usual.read(*rows)
    with pytest.raises(Rejected, match="limit of 3,000 categories"):
        usual.read(last)
    assert len(usual.x(rows[0])) == 3_000
    lean.read(*rows)
    assert len(lean.x(last)) == 100


def test_the_number_of_categories_is_bounded():
    model = Trained([{"a": "first", "y": 0.5}])
    xs = [x for x, _ in model.read(*({"a": f"v{i}"} for i in range(500)))]
    assert len(xs[-1]) == 101
    assert xs[-1]["a=(other)"] == sum(xs[-1].values()) == 1


@pytest.mark.parametrize(
    "pattern",
    ["2024-03-01T10:{:02}:00Z", "01/03/2024 10:{:02}", "18.00.{:02}", "1 Mar 20{:02}", "user-{}"],
)
def test_timestamps_and_identifiers_are_left_out_and_said_to_be(pattern):
    rows = [{"a": pattern.format(i), "y": 0.5} for i in range(50)]
    model = Trained(rows)
    assert model.x(rows[0]) == {}
    assert model.result.columns["a"].startswith("left out")


def test_a_row_counter_is_left_out_unless_the_table_is_all_numbers():
    rows = [{"n": i, "a": i % 3, "y": 0.5} for i in range(50)]
    dated = [row | {"day": "2024-03-01"} for row in rows]
    assert Trained(rows).x(rows[7]) == {"n": 7, "a": 1}
    assert Trained(dated).x(dated[7] | {"n": "\x117"}) == {"a": 1}
    assert Trained(dated, number=["n"]).x(dated[7]) == {"n": 7, "a": 1}


def test_empty_and_late_columns_take_their_kind_from_their_first_value():
    model = Trained([{"a": None, "y": 0.5}], ignore=["debug"])
    late = {"a": "2", "b": {"c": "red"}, "debug": {"x": 1}, "request_id": "k9", "_oc_line": 3}
    assert model.x(late) == {"a": 2, "b.c=red": 1}
    with pytest.raises(Rejected, match="not a number"):
        model.event({"a": "two"})


def test_a_sample_with_too_many_columns_is_refused_unless_they_are_ignored():
    sample = [{"seen": {f"user{i}": [0] * 5_001}, "y": 0.5} for i in range(2)]
    with pytest.raises(ValueError, match="more than 10,000 columns"):
        Trained(sample)
    assert list(Trained(sample, ignore=["Seen"]).result.columns) == ["y"]


def test_endless_new_keys_are_refused():
    model = Trained([{"y": 0.5}])
    model.read(*({"seen": {f"user{i}": 1}} for i in range(1000)))
    with pytest.raises(Rejected, match='--ignore "seen"'):
        model.event({"seen": {"one more": 1}})


@pytest.mark.parametrize(
    ("cells", "task", "ys"),
    [
        (["0", "1.0", "1"], "binary", [False, True, True]),
        ([1, -1], "binary", [True, False]),
        (["Yes", "no", "TRUE"], "binary", [True, False, True]),
        (["UP", "DOWN", "up"], "binary", [True, False, True]),
        (["0"], "binary", [False]),
        ([0, 255] * 3, "binary", [False, True] * 3),
        ([0, 1, 255] * 3, "multiclass", [0, 1, 255] * 3),
        ([1, 2, 999] * 3, "multiclass", [1, 2, 999] * 3),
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
    model = Trained([{"y": cell} for cell in cells])
    assert model.result.task == task
    assert repr([y for _, y in model.events]) == repr(ys)


class Told(base.Classifier):
    """Predicts the class that the feature "a" gives, or none."""

    def learn_one(self, x, y):
        pass

    def predict_proba_one(self, x):
        return {bool(x["a"]): 1.0} if x else {}


def test_binary_labels_map_back_to_the_logs_spelling():
    model = Trained([{"y": "spam"}], task="binary")
    assert [model.y({"y": y}) for y in ("spam", "Ham")] == [False, True]
    told = Trained([{"a": 0.5, "y": "spam"}], task="binary", model=Told(), gate=False)
    told.read({"a": 1, "y": "Ham"})
    assert [Predictor(told.path).predict_one({"a": a}) for a in (0, 1, None)] == [
        "spam",
        "Ham",
        None,
    ]


def test_a_third_class_names_the_flag_that_admits_it():
    sample = [{"y": "cat"}, {"y": "dog"}]
    with pytest.raises(Rejected, match=r"third class.*--task multiclass"):
        Trained(sample, model="linear").read({"y": "eel"})
    model = Trained(sample, task="multiclass")
    assert model.y({"y": "eel"}) == "eel"
    later = Trained(sample * 550 + [{"y": "eel"}], task="multiclass")
    assert later.result.columns["y"] == 'the target: multiclass ("cat", "dog", "eel")'


def test_a_fraction_after_a_run_of_zeros_names_regression():
    with pytest.raises(Rejected, match="--task regression"):
        Trained([{"y": 0}] * 10, model="linear").read({"y": 0.3})


def test_time_truth_and_key_are_never_features():
    row = {"t": "5", "a": "1", "good": "2.5", "site": 7, "y": "9.5"}
    model = Trained([row], time="T", truth="good", key="site", predictions="out.jsonl")
    [written] = records("out.jsonl")
    assert (model.events, written["truth"], written["key"]) == ([({"a": 1}, 9.5)], 2.5, "7")
    assert timed(row, time="T", truth="good", key="site")[1].timestamp() == 5
    for name in ("t", "site"):
        with pytest.raises(Rejected, match="missing"):
            model.event(row | {name: ""})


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
    _, time = timed({"t": cell}, time="t", date_format=date_format)
    assert time == datetime(2024, 3, 13, 10, 30, tzinfo=UTC)


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(ValueError, match='--date-format "%d/%m/%Y %H:%M"'):
        Trained([{"t": "01/02/2024 10:30", "y": 0.5}], time="t")
    with pytest.raises(Rejected, match="not a time"):
        Trained([{"t": "13/02/2024", "y": 0.5}], time="t").event({"t": "02/13/2024"})


@pytest.mark.parametrize("payload", [b"", b"\xff", b"null", b"{", b" " * 1_000_001], ids=len)
def test_a_message_that_cannot_be_parsed_is_a_bad_row(payload):
    with pytest.raises(Rejected, match=r"^invalid: ") as rejected:
        Trained([{"y": 0.5}]).read(*[{"y": 0.5}] * 7, payload)
    letter = rejected.value.letter
    assert (letter["_oc_file"], letter["_oc_line"], "_oc_text" in letter) == ("list", 7, True)


def test_text_that_looks_the_same_is_one_category_and_one_class():
    spellings = ["caf\u00e9 noir", "cafe\u0301 noir", "Caf\u00e9\u00a0 noir"]
    assert features(spellings) == [{"a=caf\u00e9 noir": 1}] * 3
    model = Trained([{"y": cell} for cell in [*spellings, "tea"]])
    assert [model.y({"y": cell}) for cell in spellings] == [False] * 3


@pytest.mark.parametrize(
    ("sample", "code"),
    [([0, 1, -9999], -9999), ([0, 1] * 5 + [999], 999), ([0, -9999], -9999), ([0], -9999)],
)
def test_a_fault_code_takes_no_place_of_two_classes(sample, code):
    model = Trained([{"y": y} for y in sample * 9])
    assert model.result.task == "binary"
    with pytest.raises(Rejected, match=f'"{code}" in column "y"'):
        model.event({"y": code})
    assert [model.y({"y": y}) for y in (1, 0)] == [True, False]


def test_a_binary_task_takes_the_two_commonest_classes():
    model = Trained([{"y": y} for y in (7, 0, 1, 0, 1)], task="binary")
    assert [model.y({"y": y}) for y in (0, 1)] == [False, True]
    with pytest.raises(Rejected, match="third class"):
        model.event({"y": 7})


@pytest.mark.parametrize("name", ["column1", "Unnamed: 0", "__index_level_0__"])
def test_the_index_of_a_filtered_or_shuffled_data_frame_is_left_out(name):
    assert features([40, 3, 17, 5], name) == [{}] * 4
    assert features([0.5, 3.5], name) == [{name: 0.5}, {name: 3.5}]


def test_an_id_is_one_text_however_it_is_spelled_and_may_be_missing():
    ids = []
    for cell in (7, 7.0, " 7", "7.0", "", None):
        rows = [{"n": 6, "a": 1, "y": 0.5}, {"n": cell, "a": 1, "y": 0.5}]
        assert Trained(rows, id="n", predictions="out.jsonl").events[1] == ({"a": 1}, 0.5)
        ids.append(records("out.jsonl")[1]["id"])
    assert ids == ["7", "7", "7", "7", None, None]


def test_a_time_in_two_columns_has_one_spelling_for_outputs(predictions):
    log = logs.write("log.jsonl", [{"day": "2024-05-14", "at": "00:45", "y": 0.5}])
    assert predictions(log, time="day,at")[0]["time"] == "2024-05-14 00:45"
    assert "time" not in predictions(log)[0]
