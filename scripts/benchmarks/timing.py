"""Time our work beside a peer's, interleaved, so that a busy machine slows both alike."""

from __future__ import annotations

import resource
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Comparison(NamedTuple):
    """Our time over the peer's, as the median and quartiles of the rounds, and the median times."""

    ratio: float
    low: float
    high: float
    our_seconds: float
    peer_seconds: float

    def __str__(self) -> str:
        return f"{self.ratio:.2f} ({self.low:.2f} to {self.high:.2f})"


def cpu_seconds() -> float:
    """CPU time of this process, and of the child processes that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds_taken(work: Callable[[], object]) -> float:
    start = cpu_seconds()
    work()
    return cpu_seconds() - start


def compare(
    ours: Callable[[], object], peer: Callable[[], object], *, rounds: int = 21, warm_up: int = 1
) -> Comparison:
    """Call each once a round, taking turns to go first. `rounds` must be at least 2."""
    for _ in range(warm_up):
        ours()
        peer()
    our_times, peer_times = [], []
    turns = [(ours, our_times), (peer, peer_times)]
    for _ in range(rounds):
        for work, times in turns:
            times.append(seconds_taken(work))
        turns.reverse()
    ratios = [mine / theirs for mine, theirs in zip(our_times, peer_times, strict=True)]
    low, ratio, high = statistics.quantiles(ratios, n=4, method="inclusive")
    return Comparison(ratio, low, high, statistics.median(our_times), statistics.median(peer_times))
