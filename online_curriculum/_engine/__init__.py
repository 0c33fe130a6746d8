"""What every way in shares. A source brings rows to an `Engine`, and carries outcomes away."""

from online_curriculum._engine._by_id import JoiningEngine
from online_curriculum._engine._delay import Delay, LateLabels, Waiting
from online_curriculum._engine._joining import Join, Unjoined
from online_curriculum._engine._steps import Engine, Outcome, row_of

__all__ = [
    "Delay",
    "Engine",
    "Join",
    "JoiningEngine",
    "LateLabels",
    "Outcome",
    "Unjoined",
    "Waiting",
    "row_of",
]
