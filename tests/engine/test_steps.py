import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import base, stream

from online_curriculum import CurriculumRegressor, pacing
from online_curriculum._engine import Delay, Runner, RunState, Side, row_of
from online_curriculum._engine._delay import LateLabels, Waiting
from online_curriculum._engine._runner import read
from online_curriculum._reading import ReadOptions, Schema, read_message


class Touchy(base.Regressor):
    def __init__(self):
        self.learned = []

    def predict_one(self, x):
        return 0.0 / (x["a"] != 13)

    def learn_one(self, x, y):
        self.learned.append(y / (x["a"] != 17))


def new_schema():
    return Schema.infer([{"a": 0.5, "y": 0.5}], ReadOptions(target="y", task="regression"))


def runner_with(*arguments, **options):
    learner = CurriculumRegressor(Touchy(), *arguments, when_invalid="reject", **options)
    return Runner(RunState(schema=new_schema(), sides=[Side({None: learner})])), learner


def step(runner, row):
    return runner.take(row, read(new_schema(), row))


def test_an_outcome_tells_of_the_row_and_of_what_it_released():
    runner, _ = runner_with(pacing.Competence(0.2, 0.5), scale=None, warmup=0, window=2)
    first, second = (step(runner, read_message({"a": 1, "y": y})) for y in (0.6, 0.1))
    assert (first.predictions, first.status, [*first.released]) == ([0.0], "held", [])
    assert (second.status, [event.index for event in second.released]) == ("learned", [1, 0])


cells = st.sampled_from([1, 2, 3, 13, 17, "junk"])
targets = st.sampled_from([0.5, 1.5, 2.5, -9999, None, "junk"])


@given(st.lists(st.fixed_dictionaries({"a": cells, "y": targets}), max_size=120), st.booleans())
def test_the_outcomes_account_for_every_row_once_whatever_fails(rows, callback_fails):
    heard = []
    runner, learner = runner_with(
        warmup=5, window=7, on_drop=lambda *report: heard.append(report) or 1 / (not callback_fails)
    )
    outcomes = [step(runner, read_message(row, "log", line)) for line, row in enumerate(rows)]
    outcomes += runner.engine.flush()
    unlearned = [report for outcome in outcomes for report in outcome.unlearned]
    lines = [row_of(report.event, "y").line for report in unlearned]
    unlabelled = sum(outcome.status == "unlabelled" for outcome in outcomes)
    assert len(set(lines)) == len(lines) == len(rows) - unlabelled - learner.stats.learned
    assert len(learner.model.learned) == learner.stats.learned
    assert heard == [(report.event, report.reason) for report in unlearned]
    assert any(outcome.callback_error for outcome in outcomes) == bool(callback_fails and heard)
    assert sum(report.status == "rejected" for report in unlearned) == learner.stats.rejected


@pytest.mark.parametrize("seed", range(5))
def test_late_labels_come_in_rivers_order_even_across_a_restart(seed):
    rng = random.Random(seed)
    moments = [number + rng.randrange(-9, 9) for number in range(200)]
    rows = [({"at": moment}, True) for moment in moments]
    expected = [(i, y) for i, _, y in stream.simulate_qa(rows, "at", lambda x, y: 6)]
    waiting, found = {}, []
    for number, moment in enumerate(moments):
        labels = LateLabels(Delay.parse(6), waiting)
        arrived = list(labels.due(moment))
        labels.add(Waiting(number, moment, None, {}, True, None, {}))
        found += [*((row.number, True) for row in arrived), (number, None)]
    assert found + [(row.number, True) for row in labels.due(1e9)] == expected
