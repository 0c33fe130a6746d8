"""Continuous coin betting."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from online_curriculum._store import stored_in

from ._base import Table, Teacher
from ._dense import Array, Dense, Row, Schedule
from ._parameters import Checked, positive

# Stands in for the largest gradient until one that is not zero arrives, to avoid 0 / 0.
SMALLEST_GRADIENT = 1e-8

# One weight's record: where it started, the largest |g|, the sum of |g|, the sum of -g, its
# winnings, and its rate (the bet for each unit of that last sum).
Account: TypeAlias = tuple[Any, Any, Any, Any, Any, Any]


@stored_in("online_curriculum.teachers")
class Cocob(Teacher):
    """COCOB-Backprop, which has no learning rate to tune.

    Each weight bets on the sign of its next gradient. It stakes more as it wins, so it speeds up
    while its gradients agree and slows down when they do not.

    Parameters
    ----------
    alpha
        A weight's first step is `1 / alpha`. A higher value makes the start more cautious.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, metrics, preprocessing
    >>> from online_curriculum import teachers

    >>> teacher = teachers.Cocob()
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression(teacher)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.F1())
    F1: 87.78%

    References
    ----------
    [^1]: Orabona, F. and Tommasi, T., 2017. Training deep networks without learning rates through
        coin betting. NeurIPS 30, Algorithm 2.

    """

    alpha = Checked(positive)

    def __init__(self, alpha: float = 100.0) -> None:
        super().__init__()
        self.alpha = alpha
        self._accounts: dict[Any, Account] = {}
        self._last_features: list[Any] = []

    def _rate(self, event: int) -> float:
        """The lowest rate among the last event's weights, by which River scales `l1`.

        An average would let one feature with tiny gradients, and so a huge rate, wipe out the rest.
        """
        accounts = (self._accounts[feature] for feature in self._last_features)
        # Latent vectors, whose records are arrays, are never scaled by this.
        rates = (rate for _, _, total, _, _, rate in accounts if np.isscalar(total) and total)
        return float(min(rates, default=0.0))

    def _update(self, w: Table, g: Table, event: int) -> None:
        accounts, alpha = self._accounts, self.alpha
        for feature, gradient in g.items():
            weight = w[feature]
            larger: Any = np.maximum if type(gradient) is np.ndarray else max
            # `+weight` copies an array, which the model goes on changing in place.
            account = accounts.get(feature) or (+weight, SMALLEST_GRADIENT, 0.0, 0.0, 0.0, 0.0)
            start, largest, total, pull, winnings, rate = account
            last_bet = rate * pull

            size = abs(gradient)
            largest = larger(largest, size)
            total = total + size
            pull = pull - gradient
            winnings = larger(winnings - (weight - start) * gradient, 0.0)
            rate = (1 + winnings / largest) / larger(total + largest, alpha * largest)

            accounts[feature] = (start, largest, total, pull, winnings, rate)
            # Moving by the change in the bet, rather than to the bet, keeps what `l1` took off.
            w[feature] = weight + (rate * pull - last_bet)
        self._last_features = list(g)

    def restart(self) -> None:
        self._accounts.clear()
        self._last_features = []


class DenseCocob(Dense):
    def schedule(self) -> Schedule:
        return 0.0, math.inf, 0.0, 0.0

    def settings(self, names: Sequence[Any]) -> tuple[float, float]:
        return self.teacher.alpha, 0.0

    def load(self, names: Sequence[Any]) -> list[Row]:
        accounts, unmet = vars(self.teacher)["_accounts"], (math.nan,) * 6
        return [accounts.get(name, unmet) for name in names]

    def store(self, names: Sequence[Any], state: Array, last: list[Any], events: int) -> None:
        own = vars(self.teacher)
        accounts, own["_last_features"] = own["_accounts"], last
        for name, account in zip(names, state.tolist(), strict=True):
            if name in accounts:
                accounts[name] = tuple(account)

    @staticmethod
    def step(w: Array, state: Array, settings: Row, slots: Array, g: Array, rate: float) -> None:
        alpha = settings[0]
        for i, slot in enumerate(slots):
            gradient, weight, start = g[i], w[slot], state[slot, 0]
            last_bet = state[slot, 5] * state[slot, 3]
            state[slot, 1] = largest = max(state[slot, 1], abs(gradient))
            state[slot, 2] = total = state[slot, 2] + abs(gradient)
            state[slot, 3] = pull = state[slot, 3] - gradient
            state[slot, 4] = winnings = max(state[slot, 4] - (weight - start) * gradient, 0.0)
            state[slot, 5] = rate = (1 + winnings / largest) / max(total + largest, alpha * largest)
            w[slot] = weight + (rate * pull - last_bet)
