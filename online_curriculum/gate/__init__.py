"""Hold and release."""

from online_curriculum.gate._explanation import Explanation
from online_curriculum.gate._gate import Gate
from online_curriculum.gate._records import Event, Stats

__all__ = ["Event", "Explanation", "Gate", "Stats"]
