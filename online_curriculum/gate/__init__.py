"""Hold and release. The names outside `__all__` are for the rest of this library."""
# ruff: noqa: F401

from online_curriculum.gate._adaptive._band import including, reach
from online_curriculum.gate._adaptive._run import FAR
from online_curriculum.gate._adaptive._stuck import is_code
from online_curriculum.gate._core import GateCore
from online_curriculum.gate._explanation import Explanation
from online_curriculum.gate._gate import Gate, core_of
from online_curriculum.gate._records import (
    Change,
    Event,
    GateState,
    OnChange,
    OnDrop,
    Policy,
    Report,
    Stats,
    Unlearned,
    own,
)
from online_curriculum.gate._rule import TARGET, FeatureTable, OrdinaryBounds, Trial
from online_curriculum.gate._settings import GATE_SETTINGS, Range, checked_range, checked_settings

__all__ = ["Event", "Explanation", "Gate", "Stats"]
