import pytest

from online_curriculum.replay import replay

BODY = "2024-05-14 00:00,1.5,-2,0.25\n2024-05-14 01:00,2.5,4,1.75\n"
EVENTS = [({"a": 1.5, "b": -2}, 0.25), ({"a": 2.5, "b": 4}, 1.75)]
NAMES = "when,a,b,y\n"
LOGGER = NAMES + '"TS","Deg C","m/s","kW"\n"","Avg","Smp","Avg"\n'
SPACED = "1.5  -2  0.25\n2.5   4  1.75\n"
TABLES = {
    "units": NAMES + "UTC,°C,m3/s,[%]\n" + BODY,
    "some units": NAMES + ",,-,kW\n" + BODY,
    "no units": NAMES + ",-,-,-\n" + BODY,
    "a ratio's unit": NAMES + "UTC,1,m,kW\n" + BODY,
    "units after a gap": NAMES + "\nUTC,m,m,m\n\n" + BODY,
    "a unit for the time alone": NAMES + "UTC,,,\n" + BODY,
    "logger": '"TOA5","Roof","CR1000","1234","OS","CPU:a","5","y"\n' + LOGGER + BODY,
    "logger as wide as its station line": '"TOA5","y","CR1000","12"\n' + LOGGER + BODY,
    "gauge": ('# a, b, "y\n' * 150 + NAMES + "20d,14n,14n,14n\n" + BODY).replace(",", "\t"),
    "buoy": "#a  b  y\n#m  s  kW\n" + SPACED,
    "names behind a lone mark": "# the y values\n# a b y\n# m s kW\n" + SPACED,
    "comment under the names": NAMES + "# checked\n" + BODY,
    "ruled": "a    b   y\n---  --  ----\n" + SPACED,
    "two levels": "Measure,a,b,y\nSite,north,north,north\nwhen,,,\n" + BODY,
    "names in the lower level": "Site,north,north,south\nMeasure,a,b,y\nwhen,,,\n" + BODY,
    "a level of numbers": ",a,b,y\n,10,20,10\nwhen,,,\n" + BODY,
    "a line break in a name": '"when\n(UTC)",a,b,y\n' + BODY,
    "joined files": LOGGER + BODY.replace("0.25\n", "0.25\n" + LOGGER),
}


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_a_header_of_several_rows_reads_like_one(read, write, resumes, text):
    assert read(text) == EVENTS
    assert len(resumes(write(text))) == 2


@pytest.mark.parametrize("name", ["two levels", "names in the lower level", "a level of numbers"])
def test_a_data_frames_index_keeps_its_name(read, name):
    assert read(TABLES[name], time="when") == EVENTS


@pytest.mark.parametrize("top", [",a,a,y", ",a,,y"], ids=["repeated", "merged"])
def test_a_name_that_repeats_takes_its_other_level(read, top):
    text = f"{top}\n,min,max,mean\nwhen,,,\n{BODY}"
    assert read(text)[0] == ({"a_min": 1.5, "a_max": -2}, 0.25)
    assert read(text, target="y mean")[0] == ({"a_min": 1.5, "a_max": -2}, 0.25)
    with pytest.raises(ValueError, match='the columns are "when", "a_min", "a_max", "y"'):
        read(text, target="a")


def test_a_lower_level_that_repeats_takes_the_one_above(read):
    text = f",north,south,south\n,a,a,y\nwhen,,,\n{BODY}"
    assert read(text)[0] == ({"north_a": 1.5, "south_a": -2}, 0.25)


@pytest.mark.parametrize(
    "rows",
    [
        "Ely,MM,MM\nYork,1.5,MM\nBath,MM,2.5\n",
        "Ely,lost,gone\nEly,1.5,0.5\nBath,2.5,2.5\n",
        "Ely,oops,\nYork,1.5,0.5\nBath,2.5,2.5\n",
        "Ely,,\nYork,1.5,0.5\nBath,2.5,2.5\n",
        "Ely,<0.5,<0.1\nYork,1.5,0.5\nBath,2.5,2.5\n",
        "Ely,1.5,0.5\nYork,,\nBath,2.5,2.5\n",
    ],
)
def test_a_first_row_without_numbers_is_not_taken_for_units(read, rows):
    assert len(read("site,a,y\n" + rows)) == 3


def test_a_gauges_formats_show_that_a_column_of_words_has_numbers(read):
    text = "site\ta\ty\n5s\t14n\t14n\n" + "Ely\tIce\tIce\n" * 1100 + "Ely\t3\t4\n"
    assert read(text)[-2:] == [({"site=Ely": 1}, None), ({"site=Ely": 1, "a": 3}, 4)]


def test_the_header_is_described_and_a_flag_overrules_it(description, read, write):
    printed = description(write(TABLES["logger"]))
    assert "header of 3 rows up to line 4 (--header-rows" in printed
    assert read(TABLES["units"], header_rows=1)[0].startswith("line 2: ")
    assert read(NAMES + "0,10,20,10\n" + BODY, header_rows=2) == EVENTS


@pytest.mark.parametrize(
    "text",
    [
        "Sales, by day\n" + NAMES + BODY,
        "Report,2024,,\nsite,Ely,,\n" + NAMES + BODY,
        *(TABLES[name] for name in ("logger", "gauge", "two levels", "units")),
    ],
    ids=lambda text: text[:12],
)
def test_an_unknown_target_is_told_the_columns_under_any_title(read, text):
    with pytest.raises(ValueError, match=r'the columns are "when", "a", "b", "y"$'):
        read(text, target="z")


@pytest.mark.parametrize(
    "footer",
    [
        "Total,4,2,2\n",
        "Grand total:,4,2,2",
        '\n"TOTAL",,,2\nAverage,2,1,1\n,,,\n',
        ",Sum,2\n",
        "Totals for March 2024,4,2,2\n",
        "Total (400 rows),4,2,2\n",
    ],
)
@pytest.mark.parametrize("repeats", [1, 32])
def test_last_rows_of_totals_are_not_events(read, footer, repeats):
    with pytest.warns(UserWarning, match="taken for totals"):
        assert read(NAMES + BODY * repeats + footer) == EVENTS * repeats


@pytest.mark.parametrize("engine", ["python", "fast"])
def test_the_label_of_the_totals_may_be_in_any_column_on_either_path(write, engine):
    path = write("y,site\n" + "0.5,Ely\n" * 5000 + "3.5,Total\n")
    with pytest.warns(UserWarning, match='--category "site"'):
        assert replay(path, "y", model="linear", engine=engine).events["seen"] == 5000


@pytest.mark.parametrize("label", ["Total", "Subtotal:", "Average"])
def test_totals_between_rows_are_a_bad_row(read, label):
    assert "row of totals" in read(f"{NAMES}{BODY}{label},4,2,2\n{BODY}")[2]


def test_a_category_named_total_stays_an_event(read):
    assert len(read("brand,y\nTotal,0.5\nShell,1.5\nTotal,2.5\n")) == 3
    assert len(read("brand,y\nShell,1.5\nTotal,2.5\n", category="brand")) == 2
    assert len(read("y,a\nPoor,1.5\nAverage,2.5\n")) == 2
    assert len(read("brand,fuel,y\nShell,gas,1.5\nTotal,gas,2.5\n")) == 2


@pytest.mark.parametrize(
    "row",
    [
        '1,0.5,"was:\n7,7.5,ok\nchecked"',
        '1,0.5,"was ""7"":\n' + "7,7.5,ok\n" * 500 + '"',
        '1,0.5,"a\n\na,y,note\nTotal,3,4\nb"',
    ],
    ids=["like a row", "long", "like a header"],
)
def test_lines_in_a_quoted_cell_are_no_events(read, row):
    assert read(f"a,y,note\n{row}\n2,1.5,ok\n", ignore="note") == [({"a": 1}, 0.5), ({"a": 2}, 1.5)]


def test_a_quoted_cell_that_could_be_rows_is_one_cell_and_a_warning(read):
    with pytest.warns(UserWarning, match="line 2: a quoted cell takes in 1 more lines"):
        assert len(read('a,y,note\n1,0.5,"was:\n7,7.5,ok"\n2,1.5,ok\n')) == 2


@pytest.mark.parametrize("end", ['end",extra', "x" * 140_000 + '"'], ids=["ragged", "too long"])
def test_a_bad_row_of_several_lines_is_one_bad_row(read, end):
    bad, good = read(f'a,y,note\n1,0.5,"was:\n7,7.5,ok\n{end}\n2,1.5,ok\n', ignore="note")
    assert (bad[:7], good) == ("line 2:", ({"a": 2}, 1.5))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("+1 1:0.5 3:-2e-3\n-1 2:1 # note\n", "libsvm"),
        ("2 qid:7 11:1 40:1\n0\n", "libsvm"),
        ("+1 1:23 2:45\n-1 1:12 2:30\n", "libsvm"),
        ("1.5 | a b c\n0.5 | b d\n", "Vowpal"),
        ("0.5 | a:1.5 b:2\n1.5 | a:2\n", "Vowpal"),
        ("1 2.0 'tag|text the cat\n-1 |text a dog |size n:3\n", "Vowpal"),
    ],
)
@pytest.mark.parametrize("target", ["y", "1"])
def test_sparse_text_is_named_and_not_misread(read, text, name, target):
    with pytest.raises(ValueError, match=name):
        read(text, target=target)


@pytest.mark.parametrize("text", ["0.5 12:30\n1.5 13:45\n", "0.5 | 12:30 | a\n1.5 | 13:45 | b\n"])
def test_a_table_with_times_is_not_sparse_text(read, text):
    assert [y for _, y in read(text, target="1")] == [0.5, 1.5]


@pytest.mark.parametrize("engine", ["python", "fast"])
@pytest.mark.parametrize("header", ["y,a", "Y,A", " y, a"])
def test_a_header_that_comes_again_in_another_order_ends_the_run(write, header, engine):
    log = write("a,y\n" + "1.5,0.25\n" * 3000 + f"{header}\n" + "0.25,1.5\n" * 100)
    with pytest.raises(ValueError, match=r"line 3002: .* in another order"):
        replay(log, "y", model="linear", engine=engine)
