import pickle

import pytest
from river import (
    active,
    checks,
    datasets,
    evaluate,
    feature_extraction,
    forest,
    linear_model,
    metrics,
    model_selection,
    multiclass,
    naive_bayes,
    neighbors,
    preprocessing,
    tree,
    utils,
)

from online_curriculum import (
    CurriculumClassifier,
    CurriculumRegressor,
    difficulty,
    pacing,
    teachers,
)


def scaled(model):
    return preprocessing.StandardScaler() | model


def logistic():
    return scaled(linear_model.LogisticRegression(teachers.Momentum()))


def accuracy(model, count=600, **options):
    events = datasets.Phishing().take(count)
    return evaluate.progressive_val_score(events, model, metrics.Accuracy(), **options).get()


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner",
    [
        CurriculumClassifier(logistic()),
        CurriculumClassifier(logistic(), pacing.SelfPaced()),
        CurriculumClassifier(scaled(linear_model.SoftmaxRegression())),
        CurriculumRegressor(scaled(linear_model.LinearRegression())),
        CurriculumRegressor(scaled(linear_model.LinearRegression()), pacing.Competence()),
    ],
    ids=lambda learner: f"{learner}-{learner.pacing}",
)
def test_rivers_checks_pass_with_nothing_skipped(learner):
    assert learner._unit_test_skips() == set()
    checks.check_estimator(learner)


@pytest.mark.parametrize(
    "model",
    [
        tree.HoeffdingTreeClassifier(),
        forest.ARFClassifier(n_models=3, seed=1),
        naive_bayes.GaussianNB(),
        neighbors.KNNClassifier(engine=neighbors.LazySearch(window_size=50)),
        scaled(multiclass.OneVsRestClassifier(linear_model.LogisticRegression())),
    ],
    ids=str,
)
@pytest.mark.parametrize("paced", [None, pacing.Competence(0.5, 0.25)], ids=str)
def test_any_classifier_learns_behind_the_gate(model, paced):
    assert accuracy(CurriculumClassifier(model.clone(), paced)) > accuracy(model.clone()) - 0.1


def test_a_text_pipeline_takes_bare_documents():
    learner = CurriculumClassifier(feature_extraction.BagOfWords() | naive_bayes.MultinomialNB())
    for text, topic in [("rain and wind", "weather"), ("late goal", "sport")] * 20:
        learner.learn_one(text, topic)
    assert learner.predict_one("more rain") == "weather"


def test_labels_may_be_delayed():
    learner = CurriculumClassifier(logistic())
    assert accuracy(learner, delay=20) > 0.8
    assert learner.stats.seen == 600


def test_model_selection_chooses_among_pacings_and_rates():
    grid = {
        "pacing": [pacing.Competence(0, 0), pacing.Adaptive()],
        "model": {"LogisticRegression": {"intercept_lr": [0.0, 0.01]}},
    }
    learners = utils.expand_param_grid(CurriculumClassifier(logistic(), warmup=0), grid)
    assert [learner.model[-1].intercept_lr.get(0) for learner in learners] == [0, 0.01] * 2
    selector = model_selection.SuccessiveHalvingClassifier(learners, metrics.Accuracy(), budget=800)
    accuracy(selector)
    assert isinstance(selector.best_model.pacing, pacing.Adaptive)


@pytest.mark.parametrize(
    "copied",
    [lambda a: pickle.loads(pickle.dumps(a)), lambda a: a.clone(include_attributes=True)],
)
@pytest.mark.parametrize("cut", [10, 250])
@pytest.mark.parametrize("paced", [None, pacing.Competence()], ids=str)
def test_a_copy_made_mid_stream_goes_on_as_the_original_does(copied, cut, paced):
    learner = CurriculumClassifier(logistic(), paced)
    accuracy(learner, cut)
    twin = copied(learner)
    assert accuracy(twin) == accuracy(learner)
    assert twin.model[-1].weights == learner.model[-1].weights


def test_a_clone_scores_with_its_own_model():
    model = logistic()
    learner = CurriculumClassifier(model, pacing.Competence(), difficulty=difficulty.Loss(model))
    assert accuracy(learner.clone()) == accuracy(learner)


def test_mutate_reaches_the_model():
    learner = CurriculumClassifier(logistic())
    learner.mutate({"model": {"LogisticRegression": {"l2": 0.5}}})
    assert learner.model[-1].l2 == 0.5
    with pytest.raises(ValueError, match="windows"):
        learner.mutate({"windows": 5})


def test_the_wrong_kind_of_model_is_refused():
    with pytest.raises(TypeError, match="regressor"):
        CurriculumRegressor(logistic())


def test_an_active_learner_still_asks_for_labels():
    learner = CurriculumClassifier(active.EntropySampler(logistic(), seed=1))
    hits = []
    for x, y in datasets.Phishing().take(600):
        prediction, wants_label = learner.predict_one(x)
        hits.append(prediction == y)
        if wants_label:
            learner.learn_one(x, y)
    assert 30 < learner.stats.learned < 600
    assert sum(hits) > 0.8 * 600
