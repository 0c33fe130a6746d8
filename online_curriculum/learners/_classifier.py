"""The gate around a River classifier."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from river import base, compose, linear_model, preprocessing

from online_curriculum import _river, _soundness
from online_curriculum._store import stored_in
from online_curriculum.gate import Gate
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
        Whether to "raise" a `ValueError` on a NaN, infinite or overflowing value, or to "reject"
        the event and count it. Either way nothing is learned. A prediction leaves the value out.
    restart_annealing
        Whether confirmed drift puts the model's annealed rates back to their start.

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

    def _stand_behind(self, gate: Gate) -> None:
        super()._stand_behind(gate)
        # Then asking for the probabilities, which the gate needs too, costs a prediction nothing.
        last = _river.final_step(self.model) if type(self.model) is compose.Pipeline else self.model
        self._picks_likeliest = type(last).predict_one is base.Classifier.predict_one

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        if self._picks_likeliest:
            return super().predict_one(x, **kwargs)
        model, x = self._tutor.ready(x)
        return model.predict_one(x, **kwargs)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> Any:
        if not kwargs and self._tutor.is_plain(x):
            answer = self.model.predict_proba_one(x)
            if isinstance(answer, dict):  # An active learner's is a pair.
                self._tutor.asked, self._tutor.answer = x.copy(), dict(answer)
            return answer
        model, x = self._tutor.ready(x)
        return model.predict_proba_one(x, **kwargs)

    def _target_problem(self, y: Any) -> str | None:
        if y is True or y is False:
            return None
        if y is None or not isinstance(y, Hashable):
            return f"is {y!r}, not a class"
        if y in (0, 1, -1):
            return None
        # River would take any text, "0" too, for the positive class, and -9999 for a huge weight.
        if isinstance(_river.final_step(self.model), linear_model.LogisticRegression):
            return f"is {y!r}, but the model needs True or False"
        return _soundness.number_problem(y)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": preprocessing.StandardScaler() | linear_model.LogisticRegression()}
