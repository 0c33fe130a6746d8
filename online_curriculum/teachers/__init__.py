"""River optimisers whose rate anneals as events arrive, after the Rust crate vikos."""

from ._adagrad import AdaGrad
from ._annealing import AnnealedRate
from ._cocob import Cocob
from ._descent import AnnealedGradientDescent, GradientDescent
from ._momentum import Momentum, Nesterov

__all__ = [
    "AdaGrad",
    "AnnealedGradientDescent",
    "AnnealedRate",
    "Cocob",
    "GradientDescent",
    "Momentum",
    "Nesterov",
]
