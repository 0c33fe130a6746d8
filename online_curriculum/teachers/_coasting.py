"""Velocities that keep every weight moving, at a cost set by each event's own features.

On every event each weight coasts: `w += carry * v`, then `v *= inertia`. Only the features in use
are *awake* and do so one event at a time. The rest *sleep*, and cover the whole distance in one
move when they wake. Coasting does not depend on the rate, so that move has a closed form.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from river.utils import VectorDict

from online_curriculum._store import Part

from ._base import Table


class Velocities(Part):
    """The velocity of each feature, and how many events it has coasted through."""

    stored_as = "velocities"

    def __init__(self, inertia: float, carry: float) -> None:
        self.inertia = inertia
        self.carry = carry
        self.awake: dict[Any, Any] = {}
        self.coasted = 0  # Events that the awake features have coasted through.
        # Each feature as it last fell asleep: its velocity, the events that it had coasted through,
        # and any distance owed under an earlier inertia. Waking leaves the entry to be overwritten,
        # because deleting would make Python rebuild the whole dict from time to time.
        self.asleep: dict[Any, tuple[Any, int, Any]] = {}

    def focus(self, w: Table, features: Collection[Any]) -> None:
        """Wake `features`, bringing their weights up to date, and put the others to sleep."""
        awake, asleep, now, inertia = self.awake, self.asleep, self.coasted, self.inertia
        full_glide = self.carry / (1 - inertia)
        self.awake = woken = {}
        for feature in features:
            if feature in awake:
                woken[feature] = awake.pop(feature)
            elif feature in asleep:
                velocity, since, owed = asleep[feature]
                woken[feature] = left = velocity * inertia ** (now - since)
                w[feature] += owed + full_glide * (velocity - left)
        for feature, velocity in awake.items():
            asleep[feature] = (velocity, now, 0.0)

    def coast(self, w: Table) -> None:
        """Move the awake weights on by one event."""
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

    def coast_and_push(self, w: Table, g: Table, rate: float) -> None:
        """Both at once, in fewer passes, for VectorDicts when `carry` equals `inertia`."""
        self.coasted += 1
        velocities = VectorDict(self.awake)
        velocities *= self.inertia
        w.iadd_scaled(velocities.isub_scaled(g, rate), 1.0)

    def any_behind(self, features: Collection[Any], events: int) -> bool:
        """Whether any of `features` is asleep, and has yet to coast through `events` events."""
        sleepers = (name for name in features if name in self.asleep and name not in self.awake)
        return any(self.asleep[name][1] < events for name in sleepers)

    def retune(self, inertia: float, carry: float) -> None:
        """Change the settings from now on. What the sleepers have coasted so far stands."""
        full_glide = self.carry / (1 - self.inertia)
        for feature, (velocity, since, owed) in self.asleep.items():
            left = velocity * self.inertia ** (self.coasted - since)
            self.asleep[feature] = (left, self.coasted, owed + full_glide * (velocity - left))
        self.inertia, self.carry = inertia, carry
