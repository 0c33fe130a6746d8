"""The gate around a River model."""

from online_curriculum.learners._classifier import CurriculumClassifier
from online_curriculum.learners._divergence import DivergenceWarning
from online_curriculum.learners._forecaster import CurriculumForecaster
from online_curriculum.learners._multi_target import CurriculumMultiTargetRegressor
from online_curriculum.learners._regressor import CurriculumRegressor

__all__ = [
    "CurriculumClassifier",
    "CurriculumForecaster",
    "CurriculumMultiTargetRegressor",
    "CurriculumRegressor",
    "DivergenceWarning",
]
