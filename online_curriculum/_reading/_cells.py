"""# ALIAS module"""

from .values.cells import Notation, is_number  # noqa: F401
