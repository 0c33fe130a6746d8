"""Plain gradient descent, at a fixed or an annealed rate."""

from __future__ import annotations

from river import optim
from river.utils import VectorDict

from online_curriculum._store import stored_in

from ._annealing import DEFAULT_HALVE_AFTER, DEFAULT_LR
from ._base import AnnealedTeacher, ScheduledTeacher, Table, Teacher
from ._dense import Array, Dense, Row


class Descent(Teacher):
    """`w -= rate * g`, touching only the features in `g`."""

    def step(self, w: Table, g: Table) -> Table:
        """Update the weights `w` in place, given the gradient `g`, and return them."""
        if type(g) is not VectorDict or type(w) is not VectorDict:
            return super().step(w, g)
        # A linear model's event is so cheap that two more calls would add a tenth to it.
        event = self.n_iterations
        w.isub_scaled(g, self._rate(event))
        self.n_iterations = event + 1
        return w

    def _update(self, w: Table, g: Table, event: int) -> None:
        rate = self._rate(event)
        for feature, gradient in g.items():
            w[feature] -= rate * gradient


class DenseDescent(Dense):
    @staticmethod
    def step(w: Array, state: Array, settings: Row, slots: Array, g: Array, rate: float) -> None:
        for i, slot in enumerate(slots):
            w[slot] -= rate * g[i]


@stored_in("online_curriculum.teachers")
class GradientDescent(ScheduledTeacher, Descent):
    """Gradient descent: `w -= lr * g`.

    Parameters
    ----------
    lr
        A higher rate follows drift sooner, and leaves more noise in the weights. A number, or any
        River scheduler.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, metrics, preprocessing
    >>> from online_curriculum import teachers

    >>> teacher = teachers.GradientDescent(lr=0.1)
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression(teacher)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.F1())
    F1: 87.85%

    """

    def __init__(self, lr: float | optim.base.Scheduler = DEFAULT_LR) -> None:
        super().__init__(lr)


@stored_in("online_curriculum.teachers")
class AnnealedGradientDescent(AnnealedTeacher, Descent):  # type: ignore[misc]
    """Gradient descent whose rate falls, so that the weights move fast at first and then settle.

    `w -= rate * g`, where `rate = lr / (1 + n / halve_after)` after `n` events.

    Parameters
    ----------
    lr
        The rate at the first event.
    halve_after
        The rate is half of `lr` after this many events, and a third after twice as many.
    floor
        The rate never falls below this, so that the model can still follow drift.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, metrics, preprocessing
    >>> from online_curriculum import teachers

    >>> teacher = teachers.AnnealedGradientDescent(lr=0.1, halve_after=500)
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression(teacher)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.F1())
    F1: 88.10%

    """

    def __init__(
        self,
        lr: float = DEFAULT_LR,
        halve_after: float = DEFAULT_HALVE_AFTER,
        *,
        floor: float = 0.0,
    ) -> None:
        super().__init__(lr, halve_after, floor)
