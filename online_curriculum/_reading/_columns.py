"""# ALIAS module"""

from .values.kinds import FEATURE_KINDS, IGNORED, UNWANTED  # noqa: F401
