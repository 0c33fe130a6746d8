"""The models that the commands build, and the parts that they add to River's own."""

# ruff: noqa: F401  # What `__all__` leaves out is for our other packages.
from ._blend import BlendClassifier, BlendRegressor, blend_kernels, blend_of
from ._defaults import MODELS, TAUGHT, classifier, forecaster, is_race, leader, regressor
from ._parts import Pair, Scaler, SteadyRegression
from ._seasonal import EPOCH, SeasonalForecaster, forecast_kernels, series_of, steps_until

__all__ = [
    "BlendClassifier",
    "BlendRegressor",
    "Pair",
    "Scaler",
    "SeasonalForecaster",
    "SteadyRegression",
    "classifier",
    "forecaster",
    "regressor",
]
