"""What every way in shares. A source brings rows to an `Engine`, and carries outcomes away."""

from online_curriculum._engine._delay import Delay, LateLabels, Waiting
from online_curriculum._engine._steps import Engine, Outcome, row_of

__all__ = ["Delay", "Engine", "LateLabels", "Outcome", "Waiting", "row_of"]
