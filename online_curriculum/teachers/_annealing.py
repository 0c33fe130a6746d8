"""The annealed rate, shared by the teachers and by the public scheduler."""

from __future__ import annotations

from river import optim

from online_curriculum._store import stored_in

from ._parameters import Checked, Configured, duration, fixed_rate, non_negative

# River's default rate, which suits standardised features.
DEFAULT_LR = 0.01
# Early enough to settle within a typical log, late enough to keep following slow drift.
DEFAULT_HALVE_AFTER = 5000.0


class Annealing(Configured):
    """The settings and the formula of a rate that falls as events are learned."""

    lr = Checked(fixed_rate)
    halve_after = Checked(duration)
    floor = Checked(non_negative)

    def __init__(self, lr: float, halve_after: float, floor: float) -> None:
        self.lr = lr
        self.halve_after = halve_after
        self.floor = floor
        if self.floor > self.lr:
            raise ValueError(f"floor must be at most lr ({self.lr}), got {floor!r}")
        self._started_at: int | None = 0

    def _rate(self, event: int) -> float:
        start, floor = self._started_at, self.floor
        if start is None:
            start = self._started_at = event
        rate = self.lr / (1.0 + (event - start) / self.halve_after) if event > start else self.lr
        return rate if rate > floor else floor

    def restart(self) -> None:
        """Put the rate back to `lr`."""
        # A scheduler has no count of its own, so the next event that it is asked about starts it.
        self._started_at = None


@stored_in("online_curriculum.teachers")
class AnnealedRate(Annealing, optim.base.Scheduler):
    """The rate `lr / (1 + n / halve_after)`, for an intercept or for any River optimiser.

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
    >>> from river import linear_model, optim
    >>> from online_curriculum import teachers

    >>> rate = teachers.AnnealedRate(lr=0.6, halve_after=100, floor=0.1)
    >>> [round(rate.get(n), 3) for n in (0, 100, 200, 10_000)]
    [0.6, 0.3, 0.2, 0.1]

    >>> model = linear_model.LinearRegression(optim.RMSProp(rate), intercept_lr=rate)

    """

    def __init__(
        self, lr: float = DEFAULT_LR, halve_after: float = DEFAULT_HALVE_AFTER, floor: float = 0.0
    ) -> None:
        super().__init__(lr, halve_after, floor)

    def get(self, t: int) -> float:
        """Return the rate after `t` events."""
        return self._rate(t)
