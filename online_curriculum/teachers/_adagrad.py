"""AdaGrad."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from river import optim

from online_curriculum._store import stored_in

from ._base import ScheduledTeacher, Table
from ._dense import Array, Dense, Row
from ._parameters import Checked, flag, positive


@stored_in("online_curriculum.teachers")
class AdaGrad(ScheduledTeacher):
    """Gives each weight its own rate, which falls as that weight's gradients add up.

    `G` starts at `epsilon`; then `G += g * g` and `w -= lr * g / sqrt(G)`.

    Parameters
    ----------
    lr
        The furthest that one event moves a weight. A number, or any River scheduler.
    epsilon
        A higher value makes each weight's first steps smaller.
    lagged
        Step before adding to `G`, as vikos does. The first step is then `lr * g / sqrt(epsilon)`,
        which is huge unless `epsilon` is raised to about `g * g`.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, metrics, preprocessing
    >>> from online_curriculum import teachers

    >>> teacher = teachers.AdaGrad(lr=0.3)
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression(teacher)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.F1())
    F1: 88.30%

    References
    ----------
    [^1]: Duchi, J., Hazan, E. and Singer, Y., 2011. Adaptive subgradient methods for online
        learning and stochastic optimization. JMLR 12.

    """

    epsilon = Checked(positive)
    lagged = Checked(flag)

    def __init__(
        self, lr: float | optim.base.Scheduler = 0.1, epsilon: float = 1e-8, lagged: bool = False
    ) -> None:
        super().__init__(lr)
        self.epsilon = epsilon
        self.lagged = lagged
        self._squares: dict[Any, Any] = {}

    def _update(self, w: Table, g: Table, event: int) -> None:
        rate, epsilon, lagged, squares = self._rate(event), self.epsilon, self.lagged, self._squares
        for feature, gradient in g.items():
            before = squares.get(feature, 0.0)
            squares[feature] = after = before + gradient * gradient
            w[feature] -= rate * gradient / (epsilon + (before if lagged else after)) ** 0.5

    def restart(self) -> None:
        super().restart()
        self._squares.clear()


class DenseAdaGrad(Dense):
    def settings(self, names: Sequence[Any]) -> tuple[float, float]:
        return self.teacher.epsilon, self.teacher.lagged

    def load(self, names: Sequence[Any]) -> list[Row]:
        squares = vars(self.teacher)["_squares"]
        # Given the power as a constant, the compiler takes a square root, whose last bit differs.
        return [(squares.get(name, math.nan), 0.5) for name in names]

    def store(self, names: Sequence[Any], state: Array, last: list[Any], events: int) -> None:
        squares = vars(self.teacher)["_squares"]
        for name, (square, _) in zip(names, state.tolist(), strict=True):
            if name in squares:
                squares[name] = square

    @staticmethod
    def step(w: Array, state: Array, settings: Row, slots: Array, g: Array, rate: float) -> None:
        epsilon, lagged = settings[0], settings[1]
        for i, slot in enumerate(slots):
            before, power = state[slot, 0], state[slot, 1]
            state[slot, 0] = after = before + g[i] * g[i]
            w[slot] -= rate * g[i] / (epsilon + (before if lagged else after)) ** power
