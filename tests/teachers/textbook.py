"""Each teacher's rule written out for one weight, with no shortcuts, as the tests' reference."""

import math
import random

import pytest

from online_curriculum import teachers

TEACHERS = [
    teachers.GradientDescent(0.02),
    teachers.AnnealedGradientDescent(0.03, 20),
    teachers.Momentum(0.005, 20, 0.8),
    teachers.Nesterov(0.005, 20, 0.8),
    teachers.Nesterov(0.005, 20, 0.8, lagged=True),
    teachers.AdaGrad(0.1, 0.5),
    teachers.AdaGrad(0.1, 10.0, lagged=True),
    teachers.Cocob(),
]
COASTING = [teacher for teacher in TEACHERS if hasattr(teacher, "inertia")]


def each(templates):
    """Run a test with a fresh copy of each template as `teacher`."""
    return pytest.mark.parametrize("teacher", templates, ids=repr, indirect=True)


def stream(events, *, present=1.0, seed=0):
    """A noisy linear stream, in which each feature is there with probability `present`."""
    rng = random.Random(seed)
    slopes = {"a": 1.0, "b": -2.0, "c": 0.5, "d": 1.5}
    for _ in range(events):
        x = {name: rng.gauss(0, 1) for name in slopes if rng.random() < present}
        yield x, sum(slopes[name] * value for name, value in x.items()) + rng.gauss(0, 0.1)


def with_zeros(x):
    return dict.fromkeys("abcd", 0.0) | x


class Weight:
    """One weight, to be given a gradient (0 if its feature is absent) on every event."""

    def __init__(self, teacher, start):
        self.teacher = teacher
        self.value = self.start = start
        self.velocity = self.squares = self.total = self.pull = self.winnings = 0.0
        self.largest = 1e-8

    @property
    def probe(self):
        """Where the next gradient is to be taken."""
        jumps = isinstance(self.teacher, teachers.Nesterov) and not self.teacher.lagged
        return self.value + self.velocity if jumps else self.value

    def learn(self, g, n):
        teacher = self.teacher
        if isinstance(teacher, teachers.Cocob):
            return self.bet(-g)
        rate = teacher.lr / (1 + n / getattr(teacher, "halve_after", math.inf))
        if isinstance(teacher, teachers.Momentum):
            self.velocity = teacher.inertia * self.velocity - rate * g
            self.value += self.velocity
        elif isinstance(teacher, teachers.Nesterov):
            self.value += self.velocity - rate * g
            self.velocity = teacher.inertia * self.velocity - rate * g
        elif isinstance(teacher, teachers.AdaGrad):
            squares = self.squares if teacher.lagged else self.squares + g * g
            self.value -= rate * g / math.sqrt(teacher.epsilon + squares)
            self.squares += g * g
        else:
            self.value -= rate * g

    def bet(self, coin):
        self.largest = max(self.largest, abs(coin))
        self.total += abs(coin)
        self.winnings = max(self.winnings + (self.value - self.start) * coin, 0)
        self.pull += coin
        cautious = max(self.total + self.largest, self.teacher.alpha * self.largest)
        share = self.pull / (self.largest * cautious)
        self.value = self.start + share * (self.largest + self.winnings)
