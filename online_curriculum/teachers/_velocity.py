"""Velocities that keep every weight moving, at a cost set by each event's own features.

On every event each weight coasts: `w += carry * v`, then `v *= inertia`. Only the features in use
are *awake* and do so one event at a time. The rest *sleep*, and cover the whole distance in one
move when they wake. Coasting does not depend on the rate, so that move has a closed form.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from river.utils import VectorDict

from ._base import Table


class Velocities:
    """The velocity of each feature, and how many events it has coasted through."""

    def __init__(self, inertia: float, carry: float) -> None:
        self.inertia = inertia
        self.carry = carry
        self.awake: dict[Any, Any] = {}
        self.coasted = 0  # Events that the awake features have coasted through.
        # By feature: velocity, events coasted through, and distance owed from an earlier inertia.
        self.asleep: dict[Any, tuple[Any, int, Any]] = {}

    def focus(self, w: Table, features: Collection[Any]) -> None:
        """Wake `features`, bringing their weights up to date, and put the others to sleep."""
        awake, asleep, now = self.awake, self.asleep, self.coasted
        if awake.keys() == features:
            return
        self.awake = woken = {}
        for feature in features:
            if feature in awake:
                woken[feature] = awake.pop(feature)
            elif feature in asleep:
                velocity, since, owed = asleep[feature]
                distance, woken[feature] = self._glide(velocity, now - since)
                w[feature] += owed + distance
                del asleep[feature]
        for feature, velocity in awake.items():
            asleep[feature] = (velocity, now, 0.0)

    def coast(self, w: Table, until: int) -> None:
        """Move the awake weights on, until they have coasted through `until` events."""
        while self.coasted < until:
            self.coasted += 1
            if type(w) is VectorDict:
                velocities = VectorDict(self.awake)
                w.iadd_scaled(velocities, self.carry)
                velocities *= self.inertia
            else:
                awake, carry, inertia = self.awake, self.carry, self.inertia
                for feature, velocity in awake.items():
                    w[feature] += carry * velocity
                    awake[feature] = inertia * velocity

    def push(self, w: Table, g: Table, rate: float, reach: float) -> None:
        """Add `-rate * g` to the velocities, and `reach` times as much to the weights."""
        awake = self.awake
        if type(w) is VectorDict and type(g) is VectorDict:
            w.isub_scaled(g, reach * rate)
            VectorDict(awake).isub_scaled(g, rate)
        else:
            for feature, gradient in g.items():
                change = rate * gradient
                w[feature] -= reach * change
                awake[feature] = awake.get(feature, 0.0) - change

    def any_behind(self, features: Collection[Any], events: int) -> bool:
        """Whether any of `features` fell asleep before coasting through `events` events."""
        asleep = self.asleep
        return any(asleep[feature][1] < events for feature in features if feature in asleep)

    def retune(self, inertia: float, carry: float) -> None:
        """Change the settings from now on. What the sleepers have coasted so far stands."""
        if inertia == self.inertia and carry == self.carry:
            return
        for feature, (velocity, since, owed) in self.asleep.items():
            distance, velocity = self._glide(velocity, self.coasted - since)
            self.asleep[feature] = (velocity, self.coasted, owed + distance)
        self.inertia, self.carry = inertia, carry

    def _glide(self, velocity: Any, events: int) -> tuple[Any, Any]:
        """The distance covered over `events` with no gradient, and the velocity left."""
        kept = self.inertia**events
        return self.carry * (1 - kept) / (1 - self.inertia) * velocity, kept * velocity
