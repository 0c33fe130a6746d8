from pathlib import Path

import pytest

from online_curriculum.replay import replay
from tests.replay import logs


def baseline(targets, **options):
    rows = [{"a": n % 3, "k": "pq"[n % 2], "y": y} for n, y in enumerate(targets)]
    result = replay(logs.write(Path("log.csv"), rows), "y", **options)
    assert list(result.to_dict()["baseline"]) == list(result.metrics)
    return result.baseline_name, next(iter(result.baseline.values()))


@pytest.mark.parametrize(
    ("targets", "options", "name", "score"),
    [
        ([n / 2 for n in range(100)], {}, "the last value", 0.495),
        ([n / 2 for n in range(100)], {"delay": 10}, "the last value", 4.725),
        ([0.0, 1.5] * 500, {"task": "regression"}, "the running mean", 0.75),
        ([0.0, 1.5] * 500, {"task": "regression", "key": "k"}, "the last value", 0.0015),
        (["on"] * 50 + ["off"] * 50, {}, "the last label", 0.98),
        (["on", "on", "on", "off"] * 25, {}, "the commonest label", 0.74),
    ],
)
def test_it_is_the_better_guess_from_the_labels_that_have_arrived(targets, options, name, score):
    assert baseline(targets, **options) == (name, pytest.approx(score, abs=0.011))


def test_the_report_says_when_the_model_loses():
    baseline([n / 2 for n in range(300)], model="linear", report="report.html")
    assert "The model loses to a simple baseline" in Path("report.html").read_text()


def with_faults():
    rows = logs.plain(900, spikes=0)
    for row in rows[300:340] + rows[400::97]:
        row["y"] = logs.SPIKE
    return logs.write(Path("log.csv"), rows)


def test_the_summary_leads_with_the_rows_passed_and_names_the_code():
    first, second, third, *_ = logs.remarks(with_faults())
    assert first.startswith("The model beats a simple baseline. On the rows that the gate kept")
    assert second.startswith("With the dropped rows counted too")
    assert "pass --missing -9999" in third


def test_the_summary_says_in_words_why_rows_were_not_learned():
    rows = logs.plain(900, spikes=0)
    for row in rows[300:340]:
        row["y"] = logs.SPIKE
    rows[500]["a"] = "12 kg"
    assert logs.remarks(logs.write("log.csv", rows))[-3:] == [
        '40 rows were not learned, because the target looked like a fault (reason "target").',
        '1 row was not learned, because a value could not be used (reason "invalid").',
        "The gate held 1 run of suspect rows, and 1 turned out to be a passing burst of faults.",
    ]


@pytest.mark.parametrize("options", [{}, {"delay": 3}, {"compare": True}])
def test_on_the_rows_passed_the_baseline_neither_repeats_nor_learns_a_fault(options):
    result = replay(with_faults(), "y", predictions="out.csv", interval=0.9, **options)
    rows = [row for row in logs.read("out.csv") if float(row["target"]) != logs.SPIKE]
    errors = [abs(float(row["target"]) - float(row["prediction"])) for row in rows]
    ranged = [row for row in rows if row["low"]]
    inside = [float(row["low"]) <= float(row["target"]) <= float(row["high"]) for row in ranged]
    assert result.passed["metrics"]["MAE"] == pytest.approx(sum(errors) / len(rows))
    assert result.passed["metrics"]["Coverage"] == sum(inside) / len(ranged)
    assert result.metrics["Coverage"] == sum(inside) / (900 - len(rows) + len(ranged))
    without = replay("log.csv", "y", missing="-9999", **options)
    assert without.passed is None
    assert result.passed["baseline"] == pytest.approx(without.baseline, rel=0.05)


@pytest.mark.parametrize("options", [{}, {"key": "site"}])
def test_the_rows_passed_are_scored_alike_on_the_block_path(options):
    log = logs.write("log.csv", logs.eventful(1500))
    ignored = ["at", "clean", "shade", *(["site"] * (not options))]
    fast, slow = (
        replay(log, "y", model="linear", ignore=ignored, engine=engine, **options).passed
        for engine in ("fast", "python")
    )
    assert fast == slow
    assert fast["metrics"]["MAE"] < 1


def test_drops_of_many_values_are_no_code():
    rows = logs.plain(900, spikes=0)
    for n, row in enumerate(rows[100::50]):
        row["y"] = 1000.0 + n
    assert replay(logs.write("log.csv", rows), "y").passed["repeated_target"] is None
