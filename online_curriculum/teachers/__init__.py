"""River optimisers whose rate anneals as events arrive, after the Rust crate vikos."""

# ruff: noqa: F401  # What `__all__` leaves out is for our other packages.
from ._adagrad import AdaGrad, DenseAdaGrad
from ._annealing import AnnealedRate
from ._cocob import Cocob, DenseCocob
from ._dense import Array, Dense, Row, constant, rate_at, schedule_of
from ._descent import AnnealedGradientDescent, DenseDescent, GradientDescent
from ._momentum import DenseCoasting, Momentum, Nesterov
from ._names import TEACHERS, new_teacher, spelled
from ._restart import current_rate, restart_annealing

__all__ = [
    "AdaGrad",
    "AnnealedGradientDescent",
    "AnnealedRate",
    "Cocob",
    "GradientDescent",
    "Momentum",
    "Nesterov",
]
