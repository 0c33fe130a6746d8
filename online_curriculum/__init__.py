"""A gate, curricula and optimisers for River models."""

from online_curriculum import aio, checkpoint, difficulty, models, pacing, teachers
from online_curriculum.aio import AsyncGate
from online_curriculum.dataset import CurriculumDataset
from online_curriculum.gate import Event, Explanation, Gate, Stats
from online_curriculum.learners import (
    CurriculumClassifier,
    CurriculumForecaster,
    CurriculumMultiTargetRegressor,
    CurriculumRegressor,
    DivergenceWarning,
    Verdict,
)

__version__ = "0.4.0"

__all__ = [
    "AsyncGate",
    "CurriculumClassifier",
    "CurriculumDataset",
    "CurriculumForecaster",
    "CurriculumMultiTargetRegressor",
    "CurriculumRegressor",
    "DivergenceWarning",
    "Event",
    "Explanation",
    "Gate",
    "Stats",
    "Verdict",
    "aio",
    "checkpoint",
    "difficulty",
    "models",
    "pacing",
    "teachers",
]
