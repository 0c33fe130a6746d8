"""Ways to spoil a stream. Each takes `(x, y)` pairs and gives `(x, y as logged, true y)`."""

from __future__ import annotations

import random
import statistics
from collections.abc import Callable
from typing import Any

Clean = list[tuple[dict, Any]]
Logged = list[tuple[dict, Any, Any]]
Trouble = Callable[[Clean, random.Random], Logged]

SENTINEL = -9999.0


def _deviation(events: Clean) -> float:
    return statistics.pstdev(y for _, y in events)


def _renaming(events: Clean) -> Callable[[Any], Any]:
    classes = sorted({y for _, y in events})
    return lambda y: classes[classes.index(y) - 1]


def _in_bursts(events: Clean, rng: random.Random, spoil: Callable[[Any], Any]) -> Logged:
    """One run of 40 to 140 events somewhere in the second half of every 600."""
    logged = clean(events, rng)
    for block in range(0, len(events), 600):
        start = block + rng.randrange(300, 460)
        run = slice(start, start + rng.randrange(40, 140))
        logged[run] = [(x, spoil(y), y) for x, y in events[run]]
    return logged


def _from_halfway(events: Clean, change: Callable[[Any], Any]) -> Logged:
    half = len(events) // 2
    changed = events[:half] + [(x, change(y)) for x, y in events[half:]]
    return [(x, y, y) for x, y in changed]


def clean(events: Clean, rng: random.Random) -> Logged:
    return [(x, y, y) for x, y in events]


def spikes(events: Clean, rng: random.Random) -> Logged:
    size = _deviation(events)

    def spike() -> float:
        return size * rng.uniform(5, 20) * rng.choice((1, -1))

    return [(x, y + spike() if rng.random() < 0.05 else y, y) for x, y in events]


def sentinel_targets(events: Clean, rng: random.Random) -> Logged:
    return [(x, SENTINEL if rng.random() < 0.01 else y, y) for x, y in events]


def sentinel_features(events: Clean, rng: random.Random) -> Logged:
    return [
        (x | {rng.choice(list(x)): SENTINEL} if rng.random() < 0.02 else x, y, y) for x, y in events
    ]


def offset_bursts(events: Clean, rng: random.Random) -> Logged:
    offset = 10 * _deviation(events)
    return _in_bursts(events, rng, lambda y: y + offset)


def shift(deviations: float) -> Trouble:
    def shifted(events: Clean, rng: random.Random) -> Logged:
        offset = deviations * _deviation(events)
        return _from_halfway(events, lambda y: y + offset)

    return shifted


def wrong_labels(events: Clean, rng: random.Random) -> Logged:
    classes = sorted({y for _, y in events})

    def another(y: Any) -> Any:
        return classes[classes.index(y) - rng.randrange(1, len(classes))]

    return [(x, another(y) if rng.random() < 0.2 else y, y) for x, y in events]


def label_bursts(events: Clean, rng: random.Random) -> Logged:
    return _in_bursts(events, rng, _renaming(events))


def renamed_classes(events: Clean, rng: random.Random) -> Logged:
    return _from_halfway(events, _renaming(events))
