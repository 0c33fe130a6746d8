"""What every teacher shares: River's many ways to call `step`, reduced to one, and the clock."""

from __future__ import annotations

import abc
import math
import warnings
from typing import Any, TypeAlias

import numpy as np
from river import optim
from river.utils import VectorDict

from ._annealing import Annealing
from ._parameters import Checked, Configured, rate_or_schedule

# Weights or gradients by feature: a dict or a VectorDict, of floats or of arrays.
Table: TypeAlias = Any

BATCHES = (
    "cannot see how many rows learn_many was given, so its rate counts each batch as one event. "
    "Give halve_after in batches, or use learn_one."
)
LATENTS = (
    "is not told where an event ends when it steps latent factors. It counts a new event when a "
    "feature repeats, so events with no feature in common count as one. For an exact count, pass "
    "this same teacher object as weight_optimizer too, or start each event with the same feature."
)


class Teacher(Configured, optim.base.Optimizer, abc.ABC):
    """An optimiser whose `n_iterations` counts events, and whose state is kept by feature."""

    def __init__(self) -> None:
        # River's constructor is skipped: it would wrap `lr` in a scheduler.
        self.n_iterations = 0
        self._warned: list[str] = []
        # Latent vectors arrive without their feature's name, so they are told apart by identity.
        self._latents: list[Any] = []
        self._latent_numbers: dict[int, int] = {}
        self._latent_events: dict[int, int] = {}

    @abc.abstractmethod
    def _update(self, w: Table, g: Table, event: int) -> None:
        """Move the weights of the features in `g`, in place. `event` counts from 0."""

    @abc.abstractmethod
    def _rate(self, event: int) -> float:
        """The rate for the event with this number."""

    @abc.abstractmethod
    def restart(self) -> None:
        """Put the rate back to where it began, without moving any weight."""

    @property
    def learning_rate(self) -> float:
        return self._rate(self.n_iterations)

    @property
    def _rate_follows_events(self) -> bool:
        return False

    @property
    def _needs_event_count(self) -> bool:
        return self._rate_follows_events

    def step(self, w: Table, g: Table) -> Table:
        """Update the weights `w` in place, given the gradient `g`, and return them."""
        if type(g) is not VectorDict:
            if isinstance(w, np.ndarray):
                return self._step_array(w, g)
            if type(w) is VectorDict and self._rate_follows_events:
                self._warn_once(BATCHES)
        self._update(w, g, self.n_iterations)
        self.n_iterations += 1
        return w

    def _step_array(self, w: Any, g: Any) -> Any:
        if isinstance(g, np.ndarray):  # A whole model, rather than one feature's latent vector.
            w[:] = list(self.step(dict(enumerate(w)), dict(enumerate(g))).values())
            return w

        if self.n_iterations == 0 and self._needs_event_count:
            self._warn_once(LATENTS)
        number = self._latent_numbers.setdefault(id(w), len(self._latents))
        if number == len(self._latents):
            self._latents.append(w)
        # An event steps each of its vectors once, so a repeat belongs to the next event,
        # unless a step of the linear weights has already counted that event.
        if self.n_iterations == 0 or self._latent_events.get(number) == self.n_iterations:
            self.n_iterations += 1
        self._latent_events[number] = self.n_iterations

        key = ("latent", number)
        table = {key: w}
        gradient = np.array([g.get(factor, 0.0) for factor in range(len(w))])
        self._update(table, {key: gradient}, self.n_iterations - 1)
        w[:] = table[key]
        return w

    def _warn_once(self, limit: str) -> None:
        if limit not in self._warned:
            warnings.warn(f"teachers.{type(self).__name__} {limit}", stacklevel=2)
            self._warned.append(limit)

    def __getstate__(self) -> dict[str, Any]:
        # Identities differ from run to run, and mean nothing in a copy.
        return {name: value for name, value in vars(self).items() if name != "_latent_numbers"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._latent_numbers = {id(vector): n for n, vector in enumerate(self._latents)}


class ScheduledTeacher(Teacher):
    """A teacher whose `lr` is a number or any River scheduler."""

    lr = Checked(rate_or_schedule)  # type: ignore[assignment]

    def __init__(self, lr: float | optim.base.Scheduler) -> None:
        super().__init__()
        self.lr = lr

    @property
    def _rate_follows_events(self) -> bool:
        return not isinstance(self.lr, float)

    def _rate(self, event: int) -> float:
        return self.lr if isinstance(self.lr, float) else self.lr.get(event)

    def restart(self) -> None:
        if isinstance(self.lr, Annealing):
            self.lr.restart()


class AnnealedTeacher(Annealing, Teacher):  # type: ignore[misc]
    """A teacher whose rate is `lr / (1 + n / halve_after)`."""

    def __init__(self, lr: float, halve_after: float, floor: float) -> None:
        Annealing.__init__(self, lr, halve_after, floor)
        Teacher.__init__(self)

    @property
    def _rate_follows_events(self) -> bool:
        return self.halve_after < math.inf
