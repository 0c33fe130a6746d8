from online_curriculum.models._defaults import is_race as is_asked_for  # noqa: F401  # ALIAS
from online_curriculum.models._defaults import leader  # noqa: F401  # ALIAS
