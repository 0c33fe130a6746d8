"""The gate around a River classifier."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from river import base, linear_model, preprocessing

from online_curriculum._store import stored_in
from online_curriculum.learners import _frames
from online_curriculum.learners._learner import Learner


@stored_in("online_curriculum")
class CurriculumClassifier(Learner, base.Classifier):
    """A classifier behind a gate that keeps wrong labels and wild features from it.

    Parameters
    ----------
    model
        Any River classifier, or a pipeline that ends in one. It learns in place.
    pacing, scale, window, capacity, max_hold, when_full, when_overdue, warmup, budget
        As for `Gate`.
    on_drop, on_change, valid_target, valid_features
        As for `Gate`.
    difficulty
        The score of an event. The default is the model's own `difficulty.Loss`.
    when_invalid
        Whether to "raise" a `ValueError` on an infinite or overflowing value, or a missing one that
        the model cannot take, or to "reject" the event and count it. Either way nothing is
        learned. A prediction does without the value.
    restart_annealing
        Whether confirmed drift puts the model's annealed rates back to their start.
    confidence_level
        It is for the learners that have intervals, and has no effect here.
    check_releases
        Under a fixed pacing, whether held events are first tried on a copy of the model. Those
        that make it worse stay held, and in the end are dropped as "harmful". False gives the
        pure schedule.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, metrics, preprocessing
    >>> from online_curriculum import CurriculumClassifier
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    >>> learner = CurriculumClassifier(model)
    >>> evaluate.progressive_val_score(datasets.Phishing(), learner, metrics.Accuracy())
    Accuracy: 89.28%

    """

    _kind = base.Classifier
    _task = "class"

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        # The gate will need the probabilities, so the label is taken from them where it can be.
        answers = self._core.answers
        if answers.picks_likeliest:
            probabilities = self.predict_proba_one(x, **kwargs)
            return max(probabilities, key=probabilities.get) if probabilities else None
        model, x = answers.answering(x)
        return model.predict_one(x, **kwargs)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> Any:
        return self._core.answers.predict_proba(x, kwargs)

    def predict_proba_many(self, X: Any, **kwargs: Any) -> Any:
        """`predict_proba_one` for each row of `X`, as a data frame with a column for each class."""
        answers = [self.predict_proba_one(x, **kwargs) for x in _frames.rows(X)]
        return _frames.probabilities(answers, like=X)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": preprocessing.StandardScaler() | linear_model.LogisticRegression()}
