"""The arguments of a gate, checked, and with their defaults filled in."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

from online_curriculum import _arguments
from online_curriculum.difficulty import Loss
from online_curriculum.gate import _ranges
from online_curriculum.gate._scales import SCALES
from online_curriculum.pacing import Adaptive, Pacing

NAMES = (
    *("difficulty", "pacing", "scale", "window", "capacity", "max_hold", "when_full"),
    *("when_overdue", "warmup", "budget", "valid_target", "valid_features"),
)

# A model's loss means little until it has learned something, and a median needs as many events.
_WARMUP = 30
# In windows. A fixed schedule reaches an event in the end; a fault that the model still
# disputes after a few looks will stay one.
_MAX_HOLD_FIXED = 1000
_MAX_HOLD_ADAPTIVE = 3


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    settings = {name: given[name] for name in NAMES}
    difficulty, pacing, warmup = given["difficulty"], given["pacing"], given["warmup"]
    if not callable(difficulty):
        raise TypeError(f"difficulty must be callable as (x, y), not {difficulty!r}")
    settings["pacing"] = pacing = Adaptive() if pacing is None else pacing
    if not isinstance(pacing, (Pacing, Adaptive)):
        raise TypeError(f"pacing must come from online_curriculum.pacing, not {pacing!r}")
    adaptive = isinstance(pacing, Adaptive)
    _arguments.choice("scale", given["scale"], SCALES)
    for name in ("when_full", "when_overdue"):
        _arguments.choice(name, given[name], ("release", "drop", None))
    if given["max_hold"] is None:
        settings["max_hold"] = _MAX_HOLD_ADAPTIVE if adaptive else _MAX_HOLD_FIXED
    for name in ("capacity", "max_hold", "budget", *["window"] * (given["window"] is not None)):
        settings[name] = _arguments.count(name, settings[name])

    capacity = settings["capacity"]
    if warmup is None:
        warmup = _WARMUP if adaptive or isinstance(difficulty, Loss) else 0
    elif _arguments.count("warmup", warmup, low=0) > capacity and adaptive:
        warnings.warn(
            f"the warm-up is held, so it ends at capacity={capacity} and not at "
            f"warmup={warmup}; raise capacity, or lower warmup",
            stacklevel=3,
        )
    settings["warmup"] = min(int(warmup), capacity) if adaptive else int(warmup)

    if given["valid_target"] is not None:
        settings["valid_target"] = _ranges.checked("valid_target", given["valid_target"])
    features = {} if given["valid_features"] is None else given["valid_features"]
    if not isinstance(features, Mapping):
        raise TypeError(f"valid_features must be {{name: (low, high)}}, not {features!r}")
    settings["valid_features"] = {
        name: _ranges.checked(f"valid_features[{name!r}]", valid)
        for name, valid in features.items()
    }
    return settings
