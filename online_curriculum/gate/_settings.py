"""Checks a gate's arguments and fills in their defaults, and finds values outside valid ranges."""

from __future__ import annotations

import math
import numbers
import warnings
from collections.abc import Hashable, Mapping
from typing import Any

from online_curriculum import _arguments, _soundness
from online_curriculum.difficulty import Loss
from online_curriculum.gate._records import Event
from online_curriculum.gate._rule import TARGET, Finding
from online_curriculum.pacing import Adaptive, Pacing, new_pacing

# The values that the user says are possible.
Range = tuple[float | None, float | None]

GATE_SETTINGS = (
    *("difficulty", "pacing", "scale", "window", "capacity", "max_hold", "when_full"),
    *("when_overdue", "warmup", "budget", "valid_target", "valid_features", "check_releases"),
)

# A model's loss means little until it has learned something, and a median needs as many events.
ENOUGH = 30
# In windows. A fixed schedule reaches an event in the end; a fault that the model still
# disputes after a few looks will stay one.
_MAX_HOLD_FIXED = 1000
_MAX_HOLD_ADAPTIVE = 3


def checked_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    settings = {name: given[name] for name in GATE_SETTINGS}
    difficulty, pacing, warmup = given["difficulty"], given["pacing"], given["warmup"]
    if not callable(difficulty):
        raise TypeError(f"difficulty must be callable as (x, y), not {difficulty!r}")
    settings["pacing"] = pacing = Adaptive() if pacing is None else new_pacing(pacing)
    if not isinstance(pacing, (Pacing, Adaptive)):
        raise TypeError(
            f"pacing must be a name, or come from online_curriculum.pacing, not {pacing!r}"
        )
    adaptive = isinstance(pacing, Adaptive)
    _arguments.choice("scale", given["scale"], ("surprise", "rank", "minmax", None))
    _arguments.choice("check_releases", given["check_releases"], (True, False))
    for name in ("when_full", "when_overdue"):
        _arguments.choice(name, given[name], ("release", "drop", None))
    if given["max_hold"] is None:
        settings["max_hold"] = _MAX_HOLD_ADAPTIVE if adaptive else _MAX_HOLD_FIXED
    for name in ("capacity", "max_hold", "budget", *["window"] * (given["window"] is not None)):
        settings[name] = _arguments.count(name, settings[name])

    capacity = settings["capacity"]
    if warmup is None:
        warmup = ENOUGH if adaptive or isinstance(difficulty, Loss) else 0
    elif _arguments.count("warmup", warmup, low=0) > capacity and adaptive:
        warnings.warn(
            f"the warm-up is held, so it ends at capacity={capacity} and not at "
            f"warmup={warmup}; raise capacity, or lower warmup",
            stacklevel=3,
        )
    settings["warmup"] = min(int(warmup), capacity) if adaptive else int(warmup)

    if given["valid_target"] is not None:
        settings["valid_target"] = checked_range("valid_target", given["valid_target"])
    features = {} if given["valid_features"] is None else given["valid_features"]
    if not isinstance(features, Mapping):
        raise TypeError(f"valid_features must be {{name: (low, high)}}, not {features!r}")
    settings["valid_features"] = {
        name: checked_range(f"valid_features[{name!r}]", valid) for name, valid in features.items()
    }
    for name in ("on_drop", "on_change"):
        _arguments.callback(name, given.get(name))
    return settings


def checked_range(name: str, given: Any) -> Range:
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if not (is_pair and all(end is None or _is_number(end) for end in given)):
        raise ValueError(f"{name} must be (low, high), each a number or None, not {given!r}")
    low, high = (None if end is None else float(end) for end in given)
    if (low is not None and high is not None and low > high) or math.inf in (low, -(high or 0)):
        raise ValueError(f"{name} is {given!r}, which leaves no value; give the low end first")
    return None if low == -math.inf else low, None if high == math.inf else high


def outside(x: Any, ranges: Mapping[Hashable, Range]) -> list[Hashable]:
    """The names of the features that are outside their valid ranges."""
    if not isinstance(x, Mapping):
        return []
    return [name for name, valid in ranges.items() if _is_outside(x.get(name), valid)]


def breach(
    event: Event, target: Range | None, features: Mapping[Hashable, Range]
) -> Finding | None:
    """An event's first value that is outside its valid range, with that range, or None."""
    if target and _is_outside(event.y, target):
        return TARGET, event.y, *target
    for name in outside(event.x, features):
        return name, event.x[name], *features[name]
    return None


def _is_outside(raw: Any, valid: Range) -> bool:
    value, (low, high) = _soundness.number(raw), valid
    if value is None:
        return False
    return (low is not None and value < low) or (high is not None and value > high)


def _is_number(end: Any) -> bool:
    return isinstance(end, numbers.Real) and not isinstance(end, bool) and not math.isnan(end)
