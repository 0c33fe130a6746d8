"""The default rule, which holds only suspected faults. docs/how-the-gate-decides.md explains it.

`_rule.AdaptiveRule` takes each event and returns a decision. It is made of these parts.

    _limits      the bands of ordinary values: `_band`, `_memory`, `_target`, `_features`, `_stuck`
    _residuals   the model's recent errors, and what counts as a large one
    _outliers    the test of one event against the bands and the residuals
    _kinds       rare but real kinds of event, which that test lets through
    _seasons     peaks that keep to the calendar, which it lets through too
    _run         suspects that come one after another: a burst, a stuck sensor or a real change
    _shadow      a shadow model, which shows whether scattered misses are faults
    _warm_up     the first events, which come before there are any bands

`_admission` lets ordinary events past all of these with a few comparisons.

A *suspect* is an event that may be a fault. A value is *wild* if it is much farther out than any
ordinary one goes by chance. A *code* is what a sensor writes for no reading, such as -9999.
"""

from online_curriculum.gate._adaptive._admission import Admission
from online_curriculum.gate._adaptive._band import MISS
from online_curriculum.gate._adaptive._features import ANY_VALUE
from online_curriculum.gate._adaptive._memory import LATEST, without_dates
from online_curriculum.gate._adaptive._residuals import usual_error
from online_curriculum.gate._adaptive._rule import AdaptiveRule

__all__ = [
    "ANY_VALUE",
    "LATEST",
    "MISS",
    "AdaptiveRule",
    "Admission",
    "usual_error",
    "without_dates",
]
