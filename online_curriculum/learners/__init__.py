"""The four public learners, each of which puts a gate around a River model through one `_core`.

The names outside `__all__` are for the rest of this library.
"""
# ruff: noqa: F401

from online_curriculum.learners._classifier import CurriculumClassifier
from online_curriculum.learners._core import LearnerCore
from online_curriculum.learners._divergence import DivergenceWarning
from online_curriculum.learners._forecaster import CurriculumForecaster
from online_curriculum.learners._forecasts import MAX_HORIZON
from online_curriculum.learners._frozen import FrozenRegressor
from online_curriculum.learners._learner import Learner, core_of
from online_curriculum.learners._multi_target import CurriculumMultiTargetRegressor
from online_curriculum.learners._regressor import CurriculumRegressor
from online_curriculum.learners._result import StepResult
from online_curriculum.learners._verdict import Verdict

__all__ = [
    "CurriculumClassifier",
    "CurriculumForecaster",
    "CurriculumMultiTargetRegressor",
    "CurriculumRegressor",
    "DivergenceWarning",
    "Verdict",
]
