"""What the driver sends to the executors."""

from __future__ import annotations

import dataclasses
import io
import pickle
from typing import Any

from online_curriculum import _arguments, _store, checkpoint, models
from online_curriculum._engine import Extras
from online_curriculum.learners import (
    MAX_HORIZON,
    CurriculumForecaster,
    CurriculumRegressor,
    Learner,
    core_of,
)
from online_curriculum.spark._columns import Columns


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job:
    # Bytes, so that keys on one executor can share nothing.
    first_state: bytes
    columns: Columns
    omits_missing: bool
    rejects_late: bool
    idle_milliseconds: int | None
    extras: Extras = Extras()
    has_alerts: bool = False
    sensitivity: float = 1.0


class _ExecutorUnpickler(pickle.Unpickler):
    """Fails on the driver, and clearly, where an executor would fail later."""

    def find_class(self, module: str, name: str) -> Any:
        if module == "__main__":
            raise checkpoint.CheckpointError(
                f"the learner uses {name} from the main script or notebook, which executors "
                "cannot import; move it to a module that is installed on them"
            )
        return super().find_class(module, name)


def forecaster(learner: Any) -> Any:
    if learner is None:
        return CurriculumForecaster(models.forecaster())
    if isinstance(learner, CurriculumRegressor):
        settings = dict(core_of(learner).settings)
        settings["model"] = models.SeasonalForecaster(learner.model)
        return CurriculumForecaster(
            **settings, on_drop=learner.on_drop, on_change=learner.on_change
        )
    if isinstance(learner, Learner) and not isinstance(learner, CurriculumForecaster):
        raise ValueError("forecast is for quantities; give a CurriculumRegressor, or no learner")
    return learner


def first_state(learner: Any, horizon: int = 1) -> bytes:
    """The checkpoint that every key starts from."""
    if not isinstance(learner, Learner):
        raise TypeError(
            "learner must be a CurriculumClassifier, CurriculumRegressor or CurriculumForecaster, "
            f"not {type(learner).__name__}; wrap your model in one"
        )
    _, _, pickled = _store.dumps({"learner": learner}).partition(b"\n")
    sections = _ExecutorUnpickler(io.BytesIO(pickled)).load()
    sections["learner"].when_invalid = "reject"
    _arguments.number("horizon", _arguments.count("horizon", horizon), 1, MAX_HORIZON)
    if forecasts := core_of(sections["learner"]).forecasts:
        forecasts.horizon = horizon
    elif horizon > 1:
        raise ValueError("horizon needs forecast=True, or a CurriculumForecaster")
    return _store.dumps(sections)
