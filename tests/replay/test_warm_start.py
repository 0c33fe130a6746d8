from pathlib import Path

import pytest

from online_curriculum import CurriculumRegressor, checkpoint
from online_curriculum.replay import replay
from tests import series
from tests.replay import logs


def run(rows, name="log.csv", **options):
    return replay(logs.write(Path(name), rows), "y", **options)


def test_two_logs_give_the_model_of_one_and_the_first_checkpoint_is_only_read():
    rows = logs.readings(400, spikes=0)
    run(rows[:200], checkpoint="first", ignore="clean")
    before = Path("first").read_bytes()
    shouted = [{name.upper(): row[name] for name in reversed(row)} for row in rows[200:]]
    result = run(shouted, warm_start="first", compare=True)
    weights, intercept = logs.weights(run(rows, ignore="clean").learner)
    assert logs.weights(result.learner) == (pytest.approx(weights), pytest.approx(intercept))
    assert result.events["seen"] == result.ungated["events"]["seen"] == 200
    assert Path("first").read_bytes() == before


def test_the_classes_keep_their_meaning():
    rows = [row | {"y": "cat" if row["y"] > 5 else "dog"} for row in logs.plain(400, spikes=0)]
    run(rows, checkpoint="first")
    for animal in ("cat", "dog"):
        only = [row for row in rows if row["y"] == animal][:20]
        assert run(only, warm_start="first").metrics["Accuracy"] > 0.8


def test_each_key_goes_on_from_its_own_model_or_from_the_shared_one():
    def at(site, count):
        return [row | {"site": site} for row in logs.plain(count, spikes=0)]

    run(at("p", 100) + at("q", 60), key="site", checkpoint="keyed")
    result = run(at("q", 40) + at("r", 50), key="site", warm_start="keyed")
    assert {k: one.stats.seen for k, one in result.learner.items()} == {"p": 100, "q": 100, "r": 50}
    assert result.events["seen"] == 90
    with pytest.raises(ValueError, match="pass --key"):
        run(at("q", 40), warm_start="keyed")
    run(logs.plain(100), checkpoint="shared")
    result = run(at("q", 40) + at("r", 50), key="site", warm_start="shared")
    assert [one.stats.seen for one in result.learner.values()] == [140, 150]


def test_a_resumed_run_needs_the_first_checkpoint_no_more():
    run(logs.plain(100, seed=1), checkpoint="first")
    rows = logs.plain(1300)
    whole = run(rows, warm_start="first")
    run(rows[:1100], warm_start="first", checkpoint="state")
    Path("first").unlink()
    assert run(rows, warm_start="first", checkpoint="state") == whole


def test_a_forecaster_and_a_learner_saved_in_python_can_be_started_from():
    rows = series.rows(series.daily(600))
    run(rows[:500], time="at", forecast=True, checkpoint="first")
    assert run(rows[500:], time="at", warm_start="first").metrics["MAE"] < 1.5
    checkpoint.save(CurriculumRegressor(logs.Counter()), "own")
    assert run(logs.plain(50, spikes=0), warm_start="own", window=7).learner.window == 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checkpoint": "first"}, "would overwrite"),
        ({"task": "multiclass"}, "for the task regression"),
        ({"forecast": True, "time": "a"}, "no forecaster"),
    ],
)
def test_a_wrong_option_is_explained(options, message):
    run(logs.plain(50), checkpoint="first")
    with pytest.raises(ValueError, match=message):
        run(
            [row | {"y": row["y"] // 5} for row in logs.plain(50, spikes=0)],
            warm_start="first",
            **options,
        )
