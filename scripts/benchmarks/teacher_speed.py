"""Time the teachers' `learn_one` beside River's optimisers. Exits with 1 if a limit is missed."""

from __future__ import annotations

import itertools
import random
import sys
from collections.abc import Callable, Iterator

from river import linear_model, optim
from timing import Comparison, compare

from online_curriculum import teachers

# Low enough that no model diverges, since arithmetic on infinities is not what users run.
LR = 1e-4
EVENTS_PER_ROUND = 1000
ROUNDS = 41
SPARSE_FEATURES = 20
FEW_KNOWN, MANY_KNOWN = 1000, 1_000_000
MANY_KNOWN_LIMIT = 2.0

# Ours, its peer, and the most that our time over the peer's may be.
DENSE = [
    (teachers.AnnealedGradientDescent, optim.SGD, 1.1),
    (teachers.Momentum, optim.Momentum, 1.05),
    (teachers.Nesterov, optim.NesterovMomentum, 0.8),
    (teachers.AdaGrad, optim.AdaGrad, 1.0),
]
SPARSE = [
    teachers.AnnealedGradientDescent(LR),
    teachers.Momentum(LR),
    teachers.Nesterov(LR),
    teachers.AdaGrad(LR),
    teachers.Cocob(),
]

Event = tuple[dict[str, float], float]


def event(rng: random.Random, names: list[str]) -> Event:
    x = {name: rng.gauss(0, 1) for name in names}
    return x, sum(x.values()) + rng.gauss(0, 1)


def learning(
    model: linear_model.LinearRegression, rounds: Iterator[list[Event]]
) -> Callable[[], None]:
    def learn_a_round() -> None:
        for x, y in next(rounds):
            model.learn_one(x, y)

    return learn_a_round


def dense(optimizer: optim.base.Optimizer, features: int) -> Callable[[], None]:
    rng = random.Random(0)
    names = [f"x{i}" for i in range(features)]
    events = [event(rng, names) for _ in range(EVENTS_PER_ROUND)]
    return learning(linear_model.LinearRegression(optimizer), itertools.repeat(events))


def knowing(optimizer: optim.base.Optimizer, names: list[str]) -> linear_model.LinearRegression:
    rng = random.Random(0)
    model = linear_model.LinearRegression(optimizer.clone())
    for start in range(0, len(names), SPARSE_FEATURES):
        model.learn_one(*event(rng, names[start : start + SPARSE_FEATURES]))
    return model


def sparse(model: linear_model.LinearRegression, names: list[str]) -> Callable[[], None]:
    rng = random.Random(0)
    rounds = [
        [event(rng, rng.sample(names, SPARSE_FEATURES)) for _ in range(EVENTS_PER_ROUND)]
        for _ in range(ROUNDS + 1)
    ]
    return learning(model, iter(rounds))


def rows() -> Iterator[tuple[str, str, Comparison, float | None]]:
    for (ours, peer, limit), features in itertools.product(DENSE, (10, 100)):
        result = compare(dense(ours(LR), features), dense(peer(LR), features), rounds=ROUNDS)
        yield f"{ours.__name__}, {features} dense features", f"optim.{peer.__name__}", result, limit

    many = [f"x{i}" for i in range(MANY_KNOWN)]
    first, spread = many[:FEW_KNOWN], many[:: MANY_KNOWN // FEW_KNOWN]
    # All three do the same work, but miss the processor's cache more and more often. Each gives
    # the features that events use with many known, those with few known, and the limit.
    cases = {
        "the same events, on the first features seen": (first, first, MANY_KNOWN_LIMIT),
        "the same events, on features spread among them": (spread, spread, MANY_KNOWN_LIMIT),
        "events drawn from all of them": (many, spread, None),
    }
    # River's SGD keeps no state, so its rows show what the model's own weights cost.
    for optimizer in [optim.SGD(LR), *SPARSE]:
        large = knowing(optimizer, many)
        for case, (used, few, limit) in cases.items():
            small = knowing(optimizer, few)
            result = compare(sparse(large, used), sparse(small, few), rounds=ROUNDS)
            work = f"{type(optimizer).__name__}, {MANY_KNOWN:,} features known, {case}"
            yield work, f"{FEW_KNOWN:,} known", result, limit if optimizer in SPARSE else None


def main() -> int:
    print("| Work | Peer | Ours, µs | Peer, µs | Ratio (quartiles) | Limit |")
    print("|---|---|---|---|---|---|")
    missed = False
    for work, peer, result, limit in rows():
        ours, theirs = (
            seconds / EVENTS_PER_ROUND * 1e6
            for seconds in (result.our_seconds, result.peer_seconds)
        )
        print(
            f"| {work} | {peer} | {ours:.1f} | {theirs:.1f} | {result} | {limit or ''} |",
            flush=True,
        )
        missed |= limit is not None and result.ratio > limit
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
