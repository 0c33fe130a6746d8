"""Hold and release."""

from online_curriculum.gate._gate import Gate
from online_curriculum.gate._records import Event, Stats

__all__ = ["Event", "Gate", "Stats"]
