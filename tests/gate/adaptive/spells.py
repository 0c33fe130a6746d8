"""Streams made of spells: real changes and faults, in any order, and then a clean stretch."""

import random

SENTINEL = -9999.0


def _usual(level, x, rng):
    return level + 2 * x["a"] + rng.gauss(0, 0.5)


def _sometimes(share, change):
    def law(level, x, rng, n):
        y = _usual(level, x, rng)
        return change(y, rng) if rng.random() < share else y

    return law


def _wild_feature(level, x, rng, n):
    y = _usual(level, x, rng)
    if rng.random() < 0.3:
        x["a"] = SENTINEL
    return y


# Each takes the level, the features, a generator and the event's place in the spell.
CLEAN = {
    "steady": lambda level, x, rng, n: _usual(level, x, rng),
    "rounded": lambda level, x, rng, n: round(_usual(level, x, rng)),
    "ramp": lambda level, x, rng, n: _usual(level + n / 10, x, rng),
    "idle": lambda level, x, rng, n: 0.0,
    "constant": lambda level, x, rng, n: float(level),
    "on and off": lambda level, x, rng, n: _usual(level, x, rng) * (n % 120 < 60),
    "mostly zero": lambda level, x, rng, n: rng.expovariate(0.02) * (rng.random() < 0.1),
    "heavy tail": lambda level, x, rng, n: level + rng.lognormvariate(1, 1.2),
    "louder": lambda level, x, rng, n: level + 30 * _usual(0, x, rng),
}
FAULTY = {
    "spikes": _sometimes(0.1, lambda y, rng: y + rng.choice((-2, 2)) * rng.uniform(5, 20)),
    "sentinels": _sometimes(0.65, lambda y, rng: SENTINEL),
    "stuck": _sometimes(1, lambda y, rng: SENTINEL),
    "junk": _sometimes(0.4, lambda y, rng: rng.uniform(-1e4, 1e4)),
    "wild feature": _wild_feature,
}
LAWS = CLEAN | FAULTY
LEVELS = [0, 3, 10, 40, -25, 100, 600]


def stream(spells, seed):
    """`spells` are `(name, level, length)`."""
    rng, events = random.Random(seed), []
    for name, level, length in spells:
        for n in range(length):
            x = {"a": rng.gauss(0, 1), "b": rng.random()}
            events.append((x, LAWS[name](level, x, rng, n)))
    return events
