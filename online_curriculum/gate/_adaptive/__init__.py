"""The default rule. docs/how-the-gate-decides.md explains it, and `_rule` joins its parts.

1. A band says whether a value is wild for its column: `_band`, `_limits`.
2. One test says whether an event is expected, by the model or as a kind: `_surprise`, `_kinds`.
3. One run, with one sum of evidence, decides between a burst, a stuck value and a change: `_run`.
4. One picky copy of the model finds scattered faults: `_picky`.
5. The warm-up is a run that starts before there are bands: `_warm_up`.

A value's *excess* is its distance from its band's centre, in units that put the limit at 1.
"""

from online_curriculum.gate._adaptive._band import MISS, ends, including, reach
from online_curriculum.gate._adaptive._limits import ANY_VALUE, LATEST
from online_curriculum.gate._adaptive._rule import AdaptiveRule
from online_curriculum.gate._adaptive._run import FULL_LEAD
from online_curriculum.gate._adaptive._surprise import usual_error

__all__ = [
    "ANY_VALUE",
    "FULL_LEAD",
    "LATEST",
    "MISS",
    "AdaptiveRule",
    "ends",
    "including",
    "reach",
    "usual_error",
]
