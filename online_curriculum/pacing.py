"""When the gate releases an event.

`Adaptive`, the default, follows the data. The others are fixed schedules: pure functions of `k`,
the number of windows closed so far. Difficulty and competence are both in [0, 1].
"""

from __future__ import annotations

import abc
import math
from typing import Any

from river import base

from online_curriculum import _arguments, _specs

__all__ = ["Adaptive", "Annealing", "Competence", "Pacing", "Root", "SelfPaced"]

# A threshold that is met on paper (0.7 + 0.1 against 0.8) must not be missed by rounding.
_ROUNDING = 1e-12


def _clamp(value: float) -> float:
    return min(1.0, max(0.0, value))


class Adaptive(base.Base):
    """The default. It holds only events that look like faults, by limits that follow the data.

    Parameters
    ----------
    wait
        By default, a copy of the model learns a run of suspect events, and answers while it
        predicts better. Give a number if you know that shorter runs are faults: the model then sits
        a run out for that many events, with no copy. Either way the model itself learns a run only
        once it has lasted, which by default is 180 events.

    Examples
    --------
    >>> from online_curriculum import Gate, pacing
    >>> gate = Gate(lambda x, y: abs(y), pacing=pacing.Adaptive())
    >>> for i in range(1000):
    ...     _ = gate.offer({}, -9999.0 if i == 500 else i % 7 - 3.0)
    >>> gate.stats.learned, gate.stats.dropped
    (999, 1)

    """

    def __init__(self, wait: int | None = None) -> None:
        self.wait = None if wait is None else _arguments.count("wait", wait)


class Pacing(base.Base, abc.ABC):
    """A fixed schedule. Subclass it and define `competence` to write your own.

    Examples
    --------
    >>> from online_curriculum import pacing
    >>> class Halving(pacing.Pacing):
    ...     def competence(self, k):
    ...         return 1 - 0.5 ** (k + 1)
    >>> Halving().admits(0.7, k=0), Halving().admits(0.7, k=1)
    (False, True)

    """

    @abc.abstractmethod
    def competence(self, k: int) -> float:
        """The highest difficulty within reach once `k` windows have closed."""

    def admits(self, d: float, k: int) -> bool:
        """Whether an event of difficulty `d` is within reach."""
        return d <= self.competence(k) + _ROUNDING

    def weight(self, d: float, k: int) -> float:
        """The weight with which an event of difficulty `d` is learned."""
        return float(self.admits(d, k))


class Competence(Pacing):
    """Competence that grows by the same step with each window.

    Parameters
    ----------
    initial
        Competence in the first window.
    increment
        What each closed window adds.

    Examples
    --------
    >>> from online_curriculum import pacing
    >>> [round(pacing.Competence(0.2, 0.1).competence(k), 9) for k in (0, 1, 2, 100)]
    [0.2, 0.3, 0.4, 1.0]

    """

    def __init__(self, initial: float = 0.2, increment: float = 0.1) -> None:
        self.initial = _arguments.number("initial", initial, 0, 1)
        self.increment = _arguments.number("increment", increment, 0)

    def competence(self, k: int) -> float:
        return _clamp(self.initial + k * self.increment)


class Annealing(Pacing):
    """Competence that moves in a straight line from `start` to `end`, and stays there.

    Parameters
    ----------
    start
        Competence in the first window.
    end
        Competence once the ramp is over.
    ramp
        How many windows the move takes.

    Examples
    --------
    >>> from online_curriculum import pacing
    >>> [round(pacing.Annealing(0.1, 1.0).competence(k), 9) for k in (0, 50, 100, 200)]
    [0.1, 0.55, 1.0, 1.0]

    """

    def __init__(self, start: float = 0.1, end: float = 1.0, ramp: float = 100) -> None:
        self.start = _arguments.number("start", start, 0, 1)
        self.end = _arguments.number("end", end, 0, 1)
        self.ramp = _arguments.positive("ramp", ramp)

    def competence(self, k: int) -> float:
        if k >= self.ramp:
            return self.end
        return _clamp(self.start + (self.end - self.start) * k / self.ramp)


class SelfPaced(Pacing):
    """Weights that fall with difficulty, under a threshold that grows with each window.

    With `L = lam * growth ** k`, an event weighs `1 - d / L` and is admitted above one half.

    Parameters
    ----------
    lam
        The difficulty at which the weight reaches 0 in the first window.
    growth
        The factor by which that threshold grows with each window.

    Examples
    --------
    >>> from online_curriculum import pacing
    >>> paced = pacing.SelfPaced(0.4)
    >>> paced.admits(0.19, 0), paced.admits(0.2, 0), paced.weight(0.1, 0)
    (True, False, 0.75)

    """

    def __init__(self, lam: float = 0.4, growth: float = 1.2) -> None:
        self.lam = _arguments.number("lam", lam, 0)
        self.growth = _arguments.positive("growth", growth)

    def _threshold(self, k: int) -> float:
        try:
            return self.lam * math.pow(self.growth, k)
        except OverflowError:  # A stream never ends.
            return math.inf if self.lam else 0.0

    def competence(self, k: int) -> float:
        return _clamp(self._threshold(k) / 2)

    def admits(self, d: float, k: int) -> bool:
        return self.weight(d, k) > 0.5 + _ROUNDING

    def weight(self, d: float, k: int) -> float:
        threshold = self._threshold(k)
        return _clamp(1 - d / threshold) if threshold else 0.0


class Root(Pacing):
    """Competence that grows fast at first, then gives each harder slice more time.

    Parameters
    ----------
    initial
        Competence in the first window.
    ramp
        How many windows it takes to reach 1.
    power
        1 is a straight line; higher powers rise sooner.

    Examples
    --------
    >>> from online_curriculum import pacing
    >>> [round(pacing.Root(0.0, 100).competence(k), 9) for k in (0, 25, 100)]
    [0.0, 0.5, 1.0]

    References
    ----------
    [^1]: Platanios et al., 2019. Competence-based Curriculum Learning for Neural Machine
        Translation. NAACL.

    """

    def __init__(self, initial: float = 0.1, ramp: float = 100, power: float = 2) -> None:
        self.initial = _arguments.number("initial", initial, 0, 1)
        self.ramp = _arguments.positive("ramp", ramp)
        self.power = _arguments.positive("power", power)

    def competence(self, k: int) -> float:
        if k >= self.ramp:
            return 1.0
        start = math.pow(self.initial, self.power)
        return _clamp(math.pow(start + (1 - start) * k / self.ramp, 1 / self.power))


PACINGS: dict[str, Any] = {
    "adaptive": Adaptive,
    "competence": Competence,
    "annealing": Annealing,
    "self-paced": SelfPaced,
    "root": Root,
}


def new_pacing(given: Any) -> Any:
    """The pacing that words such as "competence:initial=0.3" name. Any other stays as it is."""
    return _specs.from_spec("pacing", given, PACINGS) if isinstance(given, str) else given
