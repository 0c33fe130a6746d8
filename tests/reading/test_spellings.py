from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from online_curriculum.replay import replay
from tests.reading.recording import Rejected, Trained, recorder, timed
from tests.replay import logs

READINGS = [f"{i}.25" for i in range(12)]


def trained(cells, column="a", **options):
    return Trained([{"y": 0.5, column: cell} for cell in cells], **options)


@pytest.mark.parametrize("words", [["MM"] * 2, ["Ice"] * 90 + ["Eqp"], ["#DIV/0!", "***"] * 2])
@pytest.mark.parametrize("unit", ["", " kg"])
def test_a_few_words_among_numbers_are_missing_and_said_to_be(words, unit):
    model = trained(words + [number + unit for number in READINGS])
    assert [model.x({"a": cell}) for cell in (words[-1], "2" + unit)] == [{}, {"a": 2}]
    assert f'taken as missing: "{words[0]}"' in model.result.columns["a"]


def test_a_target_with_such_words_is_unlabelled_and_its_classes_are_not():
    model = trained(["Ice"] * 30 + READINGS, "y")
    assert (model.result.task, model.y({"y": "ICE"})) == ("regression", None)
    assert trained(["1", "2", "more"] * 9, "y").y({"y": "more"}) == "more"


def test_a_word_is_missing_in_every_column_of_numbers_but_stays_a_category():
    rows = [{"a": a, "b": 1, "dead": "MM", "c": "XL", "y": 0.5} for a in ["MM", "MM", *READINGS]]
    model = Trained(rows)
    assert model.x({"a": "MM", "b": "MM", "dead": "MM", "c": "MM"}) == {"c=XL": 0, "c=MM": 1}
    assert model.x({"dead": "4"}) == {"dead": 4}


@pytest.mark.parametrize(
    ("cells", "options"),
    [(["Ice"], {}), (["Ice", "Ice"], {"number": "a"}), (["Ice", *"pqrst"] * 2, {})],
    ids=["once", "overruled", "many words"],
)
def test_without_evidence_a_word_is_a_fault_that_names_the_flag(cells, options):
    with pytest.raises(Rejected, match='pass --missing "Ice"'):
        trained(cells + READINGS * 2, **options).event({"a": "Ice"})


def test_a_few_numbers_among_words_are_categories():
    assert trained(["low", "high", "low", "2"] * 5).x({"a": "low"}) == {
        "a=low": 1,
        "a=high": 0,
        "a=2": 0,
    }


@pytest.mark.parametrize("cell", [-9999, "-9999.00", " -9999", "-9,999", "Void"])
def test_the_flag_adds_words_and_numbers_for_features_and_targets(cell):
    model = trained(["1,234.5", "-9999"], missing=[-9999, "void"])
    assert model.event({"a": cell, "y": cell}) == ({}, None)


def test_a_missing_code_is_no_class():
    assert trained([0, 1, -9] * 4, "y", missing=-9).result.task == "binary"


def test_a_dead_letter_keeps_its_gaps_and_its_faults(read):
    def letters(*words):
        log = logs.write("log.jsonl", [{"a": a, "y": 0.5} for a in [*words, *READINGS]])
        replay(log, "y", skip="1..", dead_letter="letters.jsonl", **recorder())
        return Path("letters.jsonl").read_text()

    # In any other log, a word that comes twice would be taken as missing.
    found = read(letters("MM", "MM") + letters("oops") * 2)
    assert found[:2] == [({}, 0.5)] * 2
    assert "not a number" in found[2 + len(READINGS)]


@settings(deadline=None, derandomize=True, max_examples=50)
@given(st.integers(1, 10**9), st.sampled_from(["'-{}", "({})", "{}-", " ( {} ) "]))
def test_a_negative_number_reads_the_same_in_any_style(cents, style):
    cell = style.format(f"{cents / 100:,.2f}")
    assert trained([cell, "0.5"]).x({"a": cell}) == {"a": -cents / 100}


@pytest.mark.parametrize("cell", ["($3.50)", "$(3.50)", "$3.50-"])
def test_a_negative_amount_keeps_its_currency(cell):
    model = trained([cell, "$1", "$2.25"])
    assert model.x({"a": cell}) == {"a": -3.5}
    assert "is negative" in model.result.columns["a"]


@pytest.mark.parametrize(
    "units", [("{} W", "{} kW"), ("{}ms", "{}s"), ("${}", "€{}"), ("{} lb", "{} kg")]
)
@pytest.mark.parametrize("column", ["a", "y"])
def test_mixed_units_are_refused(units, column):
    cells = [units[i % 2].format(i) for i in range(30)]
    with pytest.raises(ValueError, match="mixes units"):
        trained(cells, column)
    assert trained(cells, ignore="a").x({"a": cells[0]}) == {}


def test_a_second_unit_in_many_rows_is_refused_though_it_has_few_values():
    cells = [f"{n} W" if n < 1000 else f"{n / 1000:.1f} kW" for n in range(0, 3000, 3)]
    with pytest.raises(ValueError, match="mixes units"):
        trained(cells)


def test_seats_and_sizes_are_not_mixed_units():
    assert trained([f"{i}{'AC'[i % 2]}" for i in range(30)]).x({"a": "1A"}) == {}
    assert trained(["500 ml", "1 l"] * 9).x({"a": "1 l"}) == {"a=500 ml": 0, "a=1 l": 1}


@pytest.mark.parametrize(
    ("cells", "date_format"),
    [
        (["Tue May 14 2024 01:45:00 GMT+0100"], None),
        (["Mon May 13 2024 19:45:00 GMT-0500 (Central Daylight Time)"], None),
        (["2024-05-14 06:15 UTC+5:30"], None),
        (["14 May 2024 02:45 GMT+2"], None),
        (["45426.03125"], "excel"),
        (["45426,031250"], "excel"),
        ([45426.031251], "excel"),
        (["2024-05-14 00:45"], "excel"),
        ([45426, 0.03125], "excel"),
        ([45426, "00:45"], "excel"),
        (["14/05/2024", "00.45.00"], None),
        (["5/14/2024", "12:45 AM"], None),
        (["2024-05-14 00:00:00", "00:45:00"], None),
        (["00:45", "2024-05-14"], None),
        ([20240514, "0045"], None),
        (["2024", "05", "14", "00", "45"], None),
        (["24|135", "45"], "%y|%j %M"),
    ],
)
def test_a_time_is_the_same_in_any_spelling_and_any_number_of_columns(cells, date_format):
    row = {f"t{i}": cell for i, cell in enumerate(cells)}
    found = timed(row, time=",".join(row).upper(), date_format=date_format)
    assert found == ({}, datetime(2024, 5, 14, 0, 45, tzinfo=UTC))


@pytest.mark.parametrize(("clock", "hours"), [(7, 7), ("24:00", 24), (2400, 24), (130, 1.5)])
def test_a_date_may_have_an_hour_beside_it(clock, hours):
    row = {"day": "1970-01-01", "hour": clock, "y": 0.5}
    assert timed(row, time="day,hour")[1].timestamp() == hours * 3600
    with pytest.raises(Rejected, match="missing"):
        Trained([row], time="day,hour").read(row | {"hour": ""})


def test_each_time_column_must_exist_unless_the_comma_is_in_a_name(read):
    with pytest.raises(ValueError, match='--time "clock" is not a column'):
        read("day,y\n2024-05-14,0.5\n", time="day,clock")
    assert read('"day,clock",y\n5,0.5\n', time="day,clock") == [({}, 0.5)]


def test_serial_dates_get_a_hint():
    with pytest.warns(UserWarning, match="--date-format excel"):
        trained(["45426.5", "45427"], time="a")


@pytest.mark.parametrize(
    ("name", "cell"), [("Date", "{}-May"), ("Time", "{}h45"), ("date", "5/{}")]
)
def test_part_of_a_date_is_no_category(name, cell):
    model = trained([cell.format(i % 9 + 1) for i in range(50)], name)
    assert model.result.columns[name] == "left out: dates or times"
