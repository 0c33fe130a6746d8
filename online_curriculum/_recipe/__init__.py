"""From a user's choices to the learner for a log or a topic.

>>> from online_curriculum._reading import ReadOptions, Schema
>>> recipe = Recipe(teacher="momentum:inertia=0.5", pacing="root:ramp=20")
>>> options = recipe.reading(ReadOptions(target="y"))
>>> learner = recipe.learner(Schema.infer([{"a": 1, "y": 0.5}], options))
>>> type(learner).__name__, learner.pacing.ramp
('CurriculumRegressor', 20.0)
"""

from online_curriculum._recipe._recipe import Recipe, horizon_of, is_same_task, untrained

__all__ = ["Recipe", "horizon_of", "is_same_task", "untrained"]
