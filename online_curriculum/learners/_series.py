from online_curriculum.learners._forecaster_core import MAX_HORIZON  # ALIAS  # noqa: F401
from online_curriculum.learners._tutor import SeriesTutor  # ALIAS  # noqa: F401
