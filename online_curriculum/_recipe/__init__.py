"""From a user's choices to the learner for a log or a topic.

>>> from online_curriculum._reading import Options, Schema
>>> recipe = Recipe(teacher="momentum:inertia=0.5", pacing="root:ramp=20")
>>> options = recipe.reading(Options(target="y"))
>>> learner = recipe.learner(Schema.infer([{"a": 1, "y": 0.5}], options))
>>> type(learner).__name__, learner.pacing.ramp
('CurriculumRegressor', 20.0)
"""

from online_curriculum._recipe._recipe import Recipe
from online_curriculum._specs import PACINGS, TEACHERS
from online_curriculum.models._defaults import MODELS

__all__ = ["MODELS", "PACINGS", "TEACHERS", "Recipe"]
