"""The copy of the model that answers while the real one is kept from the events."""

import pickle
import random
import threading

import pytest

from online_curriculum import CurriculumRegressor, pacing
from tests.gate.adaptive import spells
from tests.gate.adaptive.test_no_harm import error, linear, predictions

USUAL = spells.stream([("steady", 10, 600)], seed=0)
RAISED = spells.stream([("steady", 40, 400)], seed=1)


def trained(*arguments):
    learner = CurriculumRegressor(linear(), *arguments)
    predictions(learner, USUAL)
    return learner


def test_a_copy_follows_a_run_while_the_real_model_learns_none_of_it():
    learner = trained()
    before = pickle.dumps(learner.model[-1].weights), learner.model[-1].intercept
    bare = linear()
    predictions(bare, USUAL)
    assert error(learner, RAISED[:150]) < 1.05 * error(bare, RAISED[:150])
    assert (pickle.dumps(learner.model[-1].weights), learner.model[-1].intercept) == before
    assert (learner.stats.state, learner.stats.held) == ("quarantine", 150)


def test_when_the_run_ends_the_real_model_answers_again():
    learner = trained()
    predictions(learner, RAISED[:150] + USUAL[:10])
    assert error(learner, USUAL[10:60]) < 0.6


def test_when_the_run_lasts_the_users_own_model_learns_it():
    learner = trained()
    model = learner.model
    predictions(learner, RAISED)
    assert learner.model is model
    assert learner.predict_one({"a": 0}) == model.predict_one({"a": 0}) == pytest.approx(40, abs=1)
    assert learner.stats.learned == learner.stats.seen


def test_a_wait_sits_the_run_out_and_ends_with_the_same_model():
    following, waiting = trained(), trained(pacing.Adaptive(wait=180))
    predictions(following, RAISED)
    assert max(predictions(waiting, RAISED)[:180]) < 20
    assert waiting.model[-1].weights == following.model[-1].weights


def test_the_copy_does_not_answer_for_junk():
    for rng in map(random.Random, range(10)):
        junk = [(x, rng.uniform(-1e4, 1e4)) for x, _ in RAISED[:150]]
        assert all(0 < prediction < 20 for prediction in predictions(trained(), junk))


def test_a_copy_soon_follows_a_level_that_a_trained_model_finds_absurd():
    events = spells.stream([("steady", 600, 500)], seed=2)
    assert error(CurriculumRegressor(trained().model), events) < 1.2 * error(
        trained().model, events
    )


@pytest.mark.parametrize("code", [-9999, 9999, 5000])
@pytest.mark.parametrize("faults", [1, 3, 40, 185])
def test_a_trained_model_is_not_spoiled_by_its_warm_up(faults, code):
    model = trained().model
    usual_error = error(pickle.loads(pickle.dumps(model)), USUAL[-60:])
    learner = CurriculumRegressor(model)
    predictions(learner, [(x, code) for x, _ in USUAL[:faults]])
    assert error(learner, USUAL[-60:]) < 1.1 * usual_error


def test_a_model_that_cannot_be_copied_says_so_and_still_learns():
    model = linear()
    model.lock = threading.Lock()
    learner = CurriculumRegressor(model)
    with pytest.warns(UserWarning, match="cannot be copied"):
        predictions(learner, USUAL + RAISED)
    assert learner.predict_one({"a": 0}) == pytest.approx(40, abs=1)
