"""Why an event was held or dropped."""

from __future__ import annotations

import dataclasses
import reprlib
from collections.abc import Hashable
from typing import Any

from online_curriculum._store import stored_in

# A float has no more digits that mean anything.
_FEWEST_DIGITS, _MOST_DIGITS = 3, 17
_VALUE_DIGITS = 7


@stored_in("online_curriculum")
@dataclasses.dataclass(frozen=True)
class Explanation:
    """What a gate saw when it held or dropped an event. As text, it is one sentence.

    Attributes
    ----------
    column
        The feature's name, or "target". The commands give the target's own name. It is
        "difficulty" under a fixed pacing, and "score" for a score of your own.
    value
        The event's value there.
    low, high
        The limits at that moment. None is no limit: a label has none, nor has the warm-up.
    prediction
        What the model made of the event's features, or None if there is no model to ask.

    Examples
    --------
    >>> from online_curriculum import Explanation
    >>> print(Explanation("temp", -9999.0, 2.1234, 19.4321, 11.3))
    temp is -9999, outside 2.12 to 19.4; the model expected 11.3

    """

    column: Hashable
    value: Any
    low: float | None
    high: float | None
    prediction: Any

    def __str__(self) -> str:
        digits = self._digits()
        low, high, expected = (_spelled(v, digits) for v in (self.low, self.high, self.prediction))
        name = self.column if isinstance(self.column, str) else f"feature {self.column!r}"
        found = f"{name} is {_spelled(self.value, max(digits, _VALUE_DIGITS))}"
        if self.low is not None and self.high is not None:
            found += f", outside {low} to {high}"
        elif self.low is not None or self.high is not None:
            found += f", below {low}" if self.high is None else f", above {high}"
        elif self.prediction is None:
            return f"{found}, and there is too little to compare it with yet"
        elif self.prediction == self.value:
            return f"{found}, as the model expected, but it came among errors"
        return found if self.prediction is None else f"{found}; the model expected {expected}"

    def _digits(self) -> int:
        """Enough to tell the value and the limits apart."""
        numbers = {v for v in (self.value, self.low, self.high) if isinstance(v, float | int)}
        for digits in range(_FEWEST_DIGITS, _MOST_DIGITS):
            if len({f"{number:.{digits}g}" for number in numbers}) == len(numbers):
                return digits
        return _MOST_DIGITS


def _spelled(value: Any, digits: int) -> str:
    if isinstance(value, float):
        return f"{float(f'{value:.{digits}g}'):.15g}"
    return reprlib.repr(value) if isinstance(value, str) else str(value)
