import math
import pickle
import random

import pandas as pd
import pytest
from river import evaluate, linear_model, metrics, multioutput, preprocessing

from online_curriculum import CurriculumRegressor as Gated


def chain():
    return multioutput.RegressorChain(
        preprocessing.StandardScaler() | linear_model.LinearRegression(intercept_lr=0.1)
    )


def events(count, step_at=math.inf):
    rng = random.Random(0)
    for n in range(count):
        a, b = rng.gauss(0, 1), rng.gauss(0, 1)
        small = a / 100 + rng.gauss(0, 0.001) + 0.5 * (n >= step_at)
        yield {"a": a, "b": b}, {"small": small, "large": 1000 + 100 * b + rng.gauss(0, 10)}


def error(model, stream, faults=()):
    total = 0.0
    for n, (x, y) in enumerate(stream):
        total += abs(model.predict_one(x).get("small", 0) - y["small"]) * (n > 200)
        model.learn_one(x, y | {"small": 3.0} if n in faults else y)
    return total


def test_a_fault_in_the_smallest_target_is_dropped_and_named():
    faults, dropped = {0, 12, *range(300, 1000, 40)}, []
    learner = Gated(chain(), on_drop=lambda event, _: dropped.append(event))
    assert error(learner, events(1000), faults) < 1.1 * error(chain(), events(1000))
    learner.flush()
    assert faults <= {event.index for event in dropped}
    assert len(dropped) <= len(faults) + 3
    assert str(dropped[-1].explanation).startswith("small is 3, outside -0.0")


def test_a_real_change_is_followed():
    learner, step = Gated(chain()), 0.5
    # A run shows itself after three events, and a copy follows it from then on.
    assert error(learner, events(1500, 500)) < error(chain(), events(1500, 500)) + 3 * step
    assert learner.stats.learned > 1480


def test_it_works_in_rivers_evaluation_and_after_pickling():
    def score(model):
        metric = metrics.multioutput.MicroAverage(metrics.MAE())
        return evaluate.progressive_val_score(events(500), model, metric).get()

    learner = Gated(chain()).clone()
    assert score(learner) == pytest.approx(score(chain()), rel=0.1)
    assert score(pickle.loads(pickle.dumps(learner))) == score(learner)


def test_the_targets_may_be_a_data_frame():
    one, many = Gated(chain()), Gated(chain())
    error(one, events(60))
    many.learn_many(*map(pd.DataFrame, zip(*events(60), strict=True)))
    assert many.predict_one({"a": 1.0}) == one.predict_one({"a": 1.0})


@pytest.mark.parametrize("y", [1.0, {}, {"small": math.nan}, {"small": "1"}])
def test_a_bad_target_raises_and_changes_nothing(y):
    learner = Gated(chain())
    with pytest.raises(ValueError, match="the target"):
        learner.learn_one({"a": 1.0}, y)
    assert learner.stats.seen == 0
