"""Format 1 was a pickle of the private objects of its day. Each opens as plain data."""

from __future__ import annotations

import pickle
import pkgutil
import sys
import types
from typing import Any


class _Object(dict[Any, Any]):
    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.update(attributes)


class _Tuple:
    def __new__(cls, *fields: Any) -> Any:
        return fields


def _objects(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), _Object)


# A learner may be opened with `pickle` itself, which has to find these modules. A text is the
# present name of what has only moved.
_RETIRED: dict[str, dict[str, Any]] = {
    "gate._adaptive.alarm": _objects("Alarm Quarantine"),
    "gate._adaptive.band": {"Band": _Tuple},
    "gate._adaptive.ceiling": _objects("Ceiling"),
    "gate._adaptive.express": _objects("Express"),
    "gate._adaptive.features": _objects("Bands FeatureWatch"),
    "gate._adaptive.fence": _objects("Fence Series"),
    "gate._adaptive.labels": _objects("LabelGuard"),
    "gate._adaptive.lag": _objects("Lag"),
    "gate._adaptive.markers": _objects("Markers _Lead"),
    "gate._adaptive.opening": _objects("Opening"),
    "gate._adaptive.pockets": _objects("Pockets WildClasses") | {"_Suspect": _Tuple},
    "gate._adaptive.record": _objects("Record"),
    "gate._adaptive.rule": _objects("AdaptiveRule"),
    "gate._adaptive.run": _objects("Run"),
    "gate._adaptive.screen": _objects("Screen"),
    "gate._adaptive.tails": _objects("Tails"),
    "gate._ledger": _objects("Ledger"),
    # Only the name of its class says which scale it is.
    "gate._scales": {name: type(name, (_Object,), {}) for name in ("Rank", "MinMax", "Unscaled")},
    "gate._scheduled": _objects("ScheduledRule"),
    "learners._understudy": _objects("Understudy"),
    "learners._validity": _objects("FeatureCheck"),
    "teachers._velocity": _objects("Velocities"),
    "_recipe._parts": {
        "Pair": "online_curriculum.models:Pair",
        "Scaler": "online_curriculum.models:Scaler",
        "SteadyRegression": "online_curriculum.models:SteadyRegression",
        "no_difficulty": "operator:is_",
    },
}
# These were only ever in checkpoints.
_OF_CHECKPOINTS: dict[str, dict[str, Any]] = {
    "_reading._schema": _objects("Schema"),
    "replay._history": _objects("History Stretch Tally") | {"Dropped": _Tuple},
    "replay._lane": _objects("Lane"),
    "replay._scores": _objects("Confusion Errors"),
    "replay._state": {"Waiting": _Tuple},
}


class _RetiredModule(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        found = _RETIRED[self.__name__.removeprefix("online_curriculum.")].get(name)
        if found is None:
            raise AttributeError(name)
        return pkgutil.resolve_name(found) if isinstance(found, str) else found


for _name in _RETIRED:
    sys.modules[f"online_curriculum.{_name}"] = _RetiredModule(f"online_curriculum.{_name}")


class Format1Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        retired = _OF_CHECKPOINTS.get(module.removeprefix("online_curriculum."), {})
        return retired.get(name) or super().find_class(module, name)
