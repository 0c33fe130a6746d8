"""A gate that keeps broken events away from River models, and annealed optimisers."""

from online_curriculum import checkpoint, difficulty, pacing, teachers
from online_curriculum.gate import Event, Gate, Stats
from online_curriculum.learners import CurriculumClassifier, CurriculumRegressor

__all__ = [
    "CurriculumClassifier",
    "CurriculumRegressor",
    "Event",
    "Gate",
    "Stats",
    "checkpoint",
    "difficulty",
    "pacing",
    "teachers",
]
