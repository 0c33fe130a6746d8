"""The teachers that give each weight a velocity."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from river.utils import VectorDict

from online_curriculum._store import stored_in

from ._annealing import DEFAULT_HALVE_AFTER, DEFAULT_LR
from ._base import AnnealedTeacher, Table
from ._coasting import Velocities
from ._dense import Array, Dense, Row
from ._parameters import Checked, flag, fraction

DEFAULT_INERTIA = 0.9
# Inertia multiplies the distance that a gradient moves a weight, so this matches plain descent.
DEFAULT_COASTING_LR = DEFAULT_LR / 10
# Softmax shows `look_ahead` all of a class's weights, but not the event. Up to this many, moving
# them all is cheap and exact. Beyond it, each event would pay for every feature ever seen.
MOST_WEIGHTS_KEPT_AWAKE = 128

LATE_CATCH_UP = (
    "is not told by this model which features an event has until its gradient is taken, so a "
    "returning feature's weight catches up on its velocity just after the gradient, not before. "
    "AnnealedGradientDescent, AdaGrad and Cocob are exact here; so is this teacher in "
    "OneVsRestClassifier(LogisticRegression(...)), in place of a softmax with many features."
)


class CoastingTeacher(AnnealedTeacher):
    """Each event, every weight coasts on its velocity, and the gradient pushes both."""

    inertia = Checked(fraction)

    def __init__(self, lr: float, halve_after: float, inertia: float, floor: float) -> None:
        super().__init__(lr, halve_after, floor)
        self.inertia = inertia
        self._velocities = Velocities(self.inertia, self.inertia)
        self._event_is_awake = False  # Whether `look_ahead` has woken this event's features.

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_velocities": self._velocities.to_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._velocities = Velocities(self.inertia, self.inertia)
        self._velocities.restore(state["_velocities"])

    @property
    def _needs_event_count(self) -> bool:
        return self.inertia > 0 or self._rate_follows_events

    def look_ahead(self, w: Table) -> Table:
        """Bring the weights `w` to where the next gradient is to be taken, in place."""
        self._event_is_awake = False  # The last event may have failed before its step.
        if isinstance(w, np.ndarray):
            w[:] = list(self.look_ahead(dict(enumerate(w))).values())
        else:
            self._prepare(w)
        return w

    def _prepare(self, w: Table) -> None:
        # A linear model with nothing asleep is up to date, and reading its mask takes time.
        if self._velocities.asleep or type(w) is not VectorDict:
            self._wake(w)

    def _wake(self, w: Table) -> None:
        if type(w) is VectorDict:
            # Iterating over a masked VectorDict visits every known feature; a product does not.
            features = (w * 1.0).keys()
        elif len(w) <= MOST_WEIGHTS_KEPT_AWAKE:
            features = w.keys()
        else:
            return
        if features != self._velocities.awake.keys():
            self._velocities.focus(w, features)
        self._event_is_awake = True

    def _move(self, w: Table, g: Table, event: int, carry: float, due: int, reach: float) -> None:
        """Finish an event whose gradient needed weights that had coasted through `due` events."""
        velocities, inertia = self._velocities, self.inertia
        if self._event_is_awake:
            self._event_is_awake = False
        elif g.keys() != velocities.awake.keys():
            if inertia and LATE_CATCH_UP not in self._warned and velocities.any_behind(g, due):
                self._warn_once(LATE_CATCH_UP)
            velocities.focus(w, g.keys())
        if velocities.inertia != inertia or velocities.carry != carry:
            velocities.retune(inertia, carry)
        if velocities.coasted <= event:
            if carry == inertia and reach == 1.0 and type(w) is type(g) is VectorDict:
                velocities.coast_and_push(w, g, self._rate(event))
                return
            velocities.coast(w)
        velocities.push(w, g, self._rate(event), reach)


@stored_in("online_curriculum.teachers")
class Momentum(CoastingTeacher):
    """Annealed descent in which each weight keeps part of its last move.

    `v = inertia * v - rate * g`, then `w += v`, where `rate = lr / (1 + n / halve_after)` after
    `n` events. A weight whose feature is absent goes on moving, and catches up when it returns.

    Parameters
    ----------
    lr
        The rate at the first event. A steady gradient moves a weight about `1 / (1 - inertia)`
        times as far as in plain descent, so start that much lower.
    halve_after
        The rate is half of `lr` after this many events, and a third after twice as many.
    inertia
        The share of its velocity that a weight keeps from one event to the next.
    floor
        The rate never falls below this, so that the model can still follow drift.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, metrics, preprocessing
    >>> from online_curriculum import teachers

    >>> teacher = teachers.Momentum(lr=0.01, halve_after=500, inertia=0.9)
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression(teacher)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.F1())
    F1: 87.96%

    """

    def __init__(
        self,
        lr: float = DEFAULT_COASTING_LR,
        halve_after: float = DEFAULT_HALVE_AFTER,
        inertia: float = DEFAULT_INERTIA,
        *,
        floor: float = 0.0,
    ) -> None:
        super().__init__(lr, halve_after, inertia, floor)

    def _update(self, w: Table, g: Table, event: int) -> None:
        self._move(w, g, event, carry=self.inertia, due=event, reach=1.0)


@stored_in("online_curriculum.teachers")
class Nesterov(CoastingTeacher):
    """Momentum that takes the gradient where the velocity leads, and so overshoots less.

    `w += v`, take `g` there, then `d = -rate * g`, `w += d` and `v = inertia * v + d`. River's
    `reco` and `facto` models never call `look_ahead`, so in them the stored weights are `w + v`,
    the point at which the next gradient is due.

    Parameters
    ----------
    lr
        The rate at the first event. A steady gradient moves a weight about `1 / (1 - inertia)`
        times as far as in plain descent, so start that much lower.
    halve_after
        The rate is half of `lr` after this many events, and a third after twice as many.
    inertia
        The share of its velocity that a weight keeps from one event to the next.
    lagged
        Take the gradient before `w += v`, as vikos does.
    floor
        The rate never falls below this, so that the model can still follow drift.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, metrics, preprocessing
    >>> from online_curriculum import teachers

    >>> teacher = teachers.Nesterov(lr=0.01, halve_after=500, inertia=0.9)
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression(teacher)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.F1())
    F1: 87.89%

    """

    lagged = Checked(flag, is_mutable=False)

    def __init__(
        self,
        lr: float = DEFAULT_COASTING_LR,
        halve_after: float = DEFAULT_HALVE_AFTER,
        inertia: float = DEFAULT_INERTIA,
        lagged: bool = False,
        *,
        floor: float = 0.0,
    ) -> None:
        super().__init__(lr, halve_after, inertia, floor)
        self.lagged = lagged
        self._model_looks_ahead = False

    def _prepare(self, w: Table) -> None:
        if self.lagged:
            super()._prepare(w)
            return
        self._model_looks_ahead = True
        self._wake(w)
        velocities = self._velocities
        if velocities.inertia != self.inertia or velocities.carry != 1.0:
            velocities.retune(self.inertia, carry=1.0)
        if velocities.coasted <= self.n_iterations:  # A failed event has jumped already.
            velocities.coast(w)

    def _update(self, w: Table, g: Table, event: int) -> None:
        if self.lagged:
            self._move(w, g, event, carry=1.0, due=event, reach=1.0)
        # Softmax skips `look_ahead` for a class that has no weights yet, but calls it from then on.
        elif self._model_looks_ahead or not w:
            self._move(w, g, event, carry=1.0, due=event + 1, reach=1.0)
        else:
            # The stored weight is u = w + v, and the rule for w makes u += inertia * v + 2 * d.
            self._move(w, g, event, carry=self.inertia, due=event, reach=2.0)


# The orders in which a linear model's weights coast and are pushed.
_TOGETHER, _AFTER_GRADIENT, _BEFORE_GRADIENT = 0.0, 1.0, 2.0
# A feature's row: its velocity, whether it is awake, and then its entry among the sleepers.
_VELOCITY, _AWAKE, _LEFT, _SINCE, _OWED = range(5)


class DenseCoasting(Dense):
    def settings(self, names: Sequence[Any]) -> tuple[float, float] | None:
        teacher, order = self.teacher, _TOGETHER
        own = vars(teacher)
        if isinstance(teacher, Nesterov):
            order = _AFTER_GRADIENT if teacher.lagged else _BEFORE_GRADIENT
        velocities, inertia = own["_velocities"], teacher.inertia
        tuned = inertia, inertia if order == _TOGETHER else 1.0, teacher.n_iterations
        is_ready = (
            (velocities.inertia, velocities.carry, velocities.coasted) == tuned
            and (order != _BEFORE_GRADIENT or own["_model_looks_ahead"])
            and velocities.awake.keys() <= set(names)
        )
        return (inertia, order) if is_ready else None

    def load(self, names: Sequence[Any]) -> list[Row]:
        velocities, never = vars(self.teacher)["_velocities"], (0.0, -1.0, 0.0)
        awake, asleep = velocities.awake, velocities.asleep
        return [
            (awake.get(n, 0.0 if n in asleep else math.nan), n in awake, *asleep.get(n, never))
            for n in names
        ]

    def store(self, names: Sequence[Any], state: Array, last: list[Any], events: int) -> None:
        velocities = vars(self.teacher)["_velocities"]
        rows = dict(zip(names, state.tolist(), strict=True))
        velocities.awake = {name: rows[name][_VELOCITY] for name in last}
        velocities.coasted += events
        for name, (_, _, left, since, owed) in rows.items():
            if since >= 0:
                velocities.asleep[name] = left, int(since), owed

    @staticmethod
    def look_ahead(w: Array, state: Array, settings: Row, slots: Array, event: float) -> None:
        inertia, order = settings[0], settings[1]
        full_glide = (inertia if order == _TOGETHER else 1.0) / (1 - inertia)
        for slot in slots:
            if not state[slot, _AWAKE]:
                velocity = state[slot, _LEFT]
                state[slot, _VELOCITY] = left = velocity * inertia ** (event - state[slot, _SINCE])
                w[slot] += state[slot, _OWED] + full_glide * (velocity - left)
            state[slot, _AWAKE] = 2.0
        # That leaves 1 on the features that were awake, and that this event lacks.
        for slot in range(len(state)):
            if state[slot, _AWAKE] == 1.0:
                state[slot, _LEFT] = state[slot, _VELOCITY]
                state[slot, _SINCE], state[slot, _OWED] = event, 0.0
            state[slot, _AWAKE] = state[slot, _AWAKE] == 2.0
        if order == _BEFORE_GRADIENT:
            for slot in slots:
                w[slot] += state[slot, _VELOCITY]
                state[slot, _VELOCITY] *= inertia

    @staticmethod
    def step(w: Array, state: Array, settings: Row, slots: Array, g: Array, rate: float) -> None:
        inertia, order = settings[0], settings[1]
        for i, slot in enumerate(slots):
            velocity, change = state[slot, _VELOCITY], rate * g[i]
            if order == _AFTER_GRADIENT:
                w[slot] += velocity
            if order != _BEFORE_GRADIENT:
                velocity *= inertia
            state[slot, _VELOCITY] = velocity = velocity - change
            w[slot] += velocity if order == _TOGETHER else -change
