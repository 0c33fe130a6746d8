from online_curriculum.gate._settings import Range  # ALIAS  # noqa: F401
from online_curriculum.gate._settings import checked_range as checked  # ALIAS  # noqa: F401
