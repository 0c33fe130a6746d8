"""The gate, which decides for each event whether a model learns it now, later or never.

`_core` scores an event, a rule (`_adaptive` or `_fixed`) judges it, and the ledger in `_books`
holds, releases or drops it. The names outside `__all__` are for the rest of this library.
"""
# ruff: noqa: F401

from online_curriculum.gate._adaptive import ANY_VALUE, usual_error, without_dates
from online_curriculum.gate._copying import copy_of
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
from online_curriculum.gate._rule import Assessment, FeatureTable, OrdinaryBounds, Trial, Window
from online_curriculum.gate._selection import reads
from online_curriculum.gate._settings import GATE_SETTINGS, Range, checked_range, checked_settings

__all__ = ["Event", "Explanation", "Gate", "Stats"]
