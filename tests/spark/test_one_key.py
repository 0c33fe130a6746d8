"""What an executor does with one key's rows. These need no Spark."""

import dataclasses
import json
import math
import sys
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import base, compose, dummy, stats

from online_curriculum import CurriculumRegressor, checkpoint, pacing
from online_curriculum._engine import Extras
from online_curriculum._fast import _choice
from online_curriculum.spark import _columns, _job, learn_by_key
from online_curriculum.spark._keyed import Keyed
from tests import checkpoints
from tests.fast import streams
from tests.spark import sensors

TYPES = {"sensor": "string", "step": "long", "a": "double", "b": "double", "y": "double"}


class Run:
    """Micro-batches, with nothing but the state's bytes kept between them."""

    def __init__(self, learner=None, order="step", types=TYPES, horizon=1, extras=None, **options):
        self.types = types
        self.state = _job.first_state(learner or sensors.new_learner(), horizon)
        columns = _columns.choose(types, self.state, "sensor", order, "y", None)
        options["extras"] = Extras(**extras or {})
        defaults = {"omits_missing": False, "rejects_late": True, "idle_milliseconds": 1}
        self.job = _job.Job(first_state=self.state, columns=columns, **defaults | options)

    def batch(self, rows, flush=False):
        keyed = Keyed(self.job, self.state)
        keyed.take([json.dumps(dict(zip(self.types, row, strict=True))) for row in rows])
        if flush:
            keyed.flush()
        results = keyed.results()
        self.state = keyed.state()
        return results

    @property
    def learner(self):
        return checkpoint.load(self.state)


def open_gate(model=None, **options):
    model = model or dummy.StatisticRegressor(stats.Mean())
    return CurriculumRegressor(model, pacing.Competence(1, 0), warmup=0, **options)


def at(step, a=1.0, y=1.0):
    return "s", step, a, 1.0, y


def statuses(results):
    return [result.gate_status for result in results]


@settings(max_examples=15)
@given(st.lists(st.integers(0, 450), max_size=6))
def test_any_cut_into_batches_gives_the_predictions_and_model_of_a_plain_loop(cuts):
    rows, run, results = sensors.readings(1, 450), Run(), []
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), 450], strict=True):
        results += run.batch(sensors.shuffled(rows[start:end]))
    results += run.batch([], flush=True)

    dropped, predictions = {}, []
    plain = sensors.new_learner(on_drop=lambda event, why: dropped.update({event.index: why}))
    for *_, a, b, y in rows:
        predictions.append(plain.predict_one({"a": a, "b": b}))
        plain.learn_one({"a": a, "b": b}, y)
    plain.flush()
    assert dropped and sensors.fingerprint(run.learner) == sensors.fingerprint(plain)
    assert [float(r.prediction) for r in results if not r.gate_follow_up] == predictions
    final = [
        (json.loads(r.row)["step"], float(r.prediction), r.gate_status, r.gate_reason)
        for r in results
        if r.gate_status != "held"
    ]
    assert sorted(final) == [
        (step, prediction, "dropped" if step in dropped else "learned", dropped.get(step))
        for step, prediction in enumerate(predictions)
    ]


def test_a_late_event_is_predicted_and_rejected_but_a_tie_is_not_late():
    run = Run(open_gate())
    run.batch([at(5, y=3.0)])
    late, tie = run.batch([at(4), at(5)])
    assert late[1:4] == ("3.0", "rejected", "late: its key had already reached 5")
    assert tie.gate_status == "learned"
    assert (run.learner.stats.seen, run.learner.stats.rejected) == (3, 1)


def test_a_late_event_can_be_learned_instead():
    run = Run(open_gate(), rejects_late=False)
    assert statuses(run.batch([at(5)]) + run.batch([at(4)])) == ["learned", "learned"]


def test_a_rejected_row_makes_no_other_late():
    run = Run(open_gate())
    assert statuses(run.batch([at(98, y=None), at(99, a="NaN")])) == ["rejected", "rejected"]
    assert statuses(run.batch([at(1)])) == ["learned"]


def test_a_restart_with_another_order_column_makes_nothing_late():
    run = Run(open_gate())
    run.batch([at(99)])
    run.job = Run(order="a").job
    assert statuses(run.batch([at(100, a=1.0)])) == ["learned"]


def test_ties_are_broken_the_same_way_however_they_arrive_and_not_by_value():
    rows = [at(0, y=float(y)) for y in range(10, 50)]
    results = Run(open_gate()).batch(rows)
    assert results == Run(open_gate()).batch(sensors.shuffled(rows))
    targets = [json.loads(result.row)["y"] for result in results]
    assert targets != sorted(targets)


class Brittle(base.Regressor):
    """Cannot predict a = 13, or learn a = 14. After y = 15, it cannot predict a = 16."""

    def __init__(self):
        self.unpredictable = {13}

    def predict_one(self, x):
        if x["a"] in self.unpredictable:
            raise ArithmeticError("cannot predict")
        return 0.0

    def learn_one(self, x, y):
        if x["a"] == 14:
            raise ArithmeticError("cannot learn")
        if y == 15:
            self.unpredictable.add(16)


def test_an_event_that_the_model_fails_on_is_rejected():
    results = Run(open_gate(Brittle())).batch([at(0, a=13.0), at(1, a=14.0), at(2)])
    assert [result[1:4] for result in results] == [
        (None, "rejected", "error: cannot predict"),
        ("0.0", "rejected", "error: cannot learn"),
        ("0.0", "learned", None),
    ]


def test_held_events_that_can_no_longer_be_scored_take_no_other_with_them():
    run = Run(
        CurriculumRegressor(
            Brittle(),
            pacing.Competence(0.6, 0),
            scale="rank",
            check_releases=False,
            warmup=0,
            window=10,
        )
    )
    rows = [at(step, y=20.0 + step % 2) for step in range(3)]
    rows += [at(3, a=16.0, y=90.0), at(4, a=16.0, y=99.0)]
    assert statuses(run.batch(rows))[3:] == ["held", "held"]
    results = run.batch([at(step, y=15.0) for step in range(5, 20)], flush=True)
    assert [json.loads(r.row)["step"] for r in results if r.gate_status != "learned"] == [3, 4]


@dataclasses.dataclass
class Reasons:
    seen: list

    def __call__(self, event, reason):
        self.seen.append(reason)


def test_each_key_has_its_own_callback_and_the_users_learner_is_untouched():
    learner = open_gate(on_drop=Reasons([]))
    run = Run(learner)
    for _ in range(2):
        run.state = run.job.first_state
        run.batch([at(0, y=None)])
        assert run.learner.on_drop.seen == ["invalid: the target 'y' is null"]
    assert (learner.on_drop.seen, learner.stats.seen, learner.when_invalid) == ([], 0, "raise")


def test_a_failing_callback_is_not_taken_for_a_bad_row():
    with pytest.raises(TypeError, match="divmod"):
        Run(open_gate(on_drop=divmod)).batch([at(0, a="NaN")])


def test_a_trained_learner_is_the_start_and_its_own_held_events_are_no_rows():
    learner = sensors.new_learner()
    learner.learn_one({"a": 1.0, "b": 1.0}, 1.0)
    run = Run(learner)
    assert statuses(run.batch([at(0)], flush=True)) == ["learned"]
    assert run.learner.stats.learned == 2


def test_state_from_a_newer_release_is_refused():
    state = Run(open_gate()).state.replace(b'"format": 4', b'"format": 99', 1)
    with pytest.raises(checkpoint.CheckpointError, match="upgrade"):
        Keyed(Run().job, state)


def test_a_learner_that_executors_could_not_open_is_refused(monkeypatch):
    def double(x):
        return x

    learner = open_gate(compose.FuncTransformer(double) | Brittle())
    with pytest.raises(checkpoint.CheckpointError, match="local functions"):
        _job.first_state(learner)
    double.__module__, double.__qualname__ = "__main__", "double"
    monkeypatch.setattr(sys.modules["__main__"], "double", double, raising=False)
    with pytest.raises(checkpoint.CheckpointError, match="double from the main script"):
        _job.first_state(learner)


def test_without_pyspark_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark.sql", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[spark\]"):
        learn_by_key(None, open_gate(), **sensors.ROLES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classifies", "seed", "most_in_python"),
    # With seed 0, so many labels are wrong that a picky copy races, which only Python can teach.
    [(False, 0, 0.5), (True, 2, 0.5), (True, 0, 0.8)],
)
def test_the_block_path_gives_the_same_rows_and_state(
    classifies, seed, most_in_python, monkeypatch
):
    events = streams.stream(seed, classifies, {"spikes", "missing", "burst"}, rows=1500)
    rows = [("s", step, x.get("a"), x.get("b"), y) for step, (x, y) in enumerate(events)]
    rows[900:903] = [
        ("s", 5, 1.0, 1.0, True),
        ("s", None, 1.0, 1.0, True),
        ("s", 902, 1.0, 1.0, None),
    ]
    monkeypatch.setitem(TYPES, "y", "boolean" if classifies else "double")

    def results(worth):
        monkeypatch.setattr(_choice, "WORTH_ROWS", worth)
        run = Run(streams.learner("annealed", classifies, is_rivers=True))
        found = run.batch(rows[:700]), run.batch(rows[700:], flush=True)
        return found, streams.contents(checkpoints.sections(run.state))

    plain = results(math.inf)
    with mock.patch.object(Keyed, "_take_one", autospec=True, side_effect=Keyed._take_one) as one:
        assert results(0) == plain
    assert one.call_count < most_in_python * len(rows)
