"""The models that the commands build, and the parts that they add to River's own."""

from online_curriculum.models._defaults import classifier, forecaster, regressor
from online_curriculum.models._parts import Pair, Scaler, SteadyRegression
from online_curriculum.models._seasonal import SeasonalForecaster

__all__ = [
    "Pair",
    "Scaler",
    "SeasonalForecaster",
    "SteadyRegression",
    "classifier",
    "forecaster",
    "regressor",
]
