"""A gate, curricula and optimisers for River models.

Each name is imported at its first use, since parts of River and SciPy are slow to import.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from online_curriculum import aio, checkpoint, difficulty, models, pacing, teachers
    from online_curriculum.aio import AsyncGate
    from online_curriculum.dataset import CurriculumDataset
    from online_curriculum.gate import Event, Explanation, Gate, Stats
    from online_curriculum.learners import (
        CurriculumClassifier,
        CurriculumForecaster,
        CurriculumMultiTargetRegressor,
        CurriculumRegressor,
        DivergenceWarning,
        Verdict,
    )

__version__ = "0.4.0"

__all__ = [
    "AsyncGate",
    "CurriculumClassifier",
    "CurriculumDataset",
    "CurriculumForecaster",
    "CurriculumMultiTargetRegressor",
    "CurriculumRegressor",
    "DivergenceWarning",
    "Event",
    "Explanation",
    "Gate",
    "Stats",
    "Verdict",
    "aio",
    "checkpoint",
    "difficulty",
    "models",
    "pacing",
    "teachers",
]

# The modules that define the classes, each of which imports only those before it.
_HOMES = ("gate", "learners", "dataset", "aio")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # A type checker would take any misspelled name for valid.

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name.islower():
            return importlib.import_module(f"{__name__}.{name}")
        homes = (importlib.import_module(f"{__name__}.{home}") for home in _HOMES)
        globals()[name] = found = next(vars(home)[name] for home in homes if name in vars(home))
        return found
