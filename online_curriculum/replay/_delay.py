"""Labels that arrive late, through River's `stream.simulate_qa`."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from river import stream

from online_curriculum.replay._state import Waiting

# Each waiting row is kept in memory, and in every checkpoint.
MAX_WAITING = 1_000_000


def interleave(
    rows: Iterable[tuple[Waiting, Any]], waiting: dict[int, Waiting], lag: float
) -> Iterator[tuple[Waiting, Any]]:
    """Yield `(row, question)` when a row is to be predicted, and `(row, None)` when it is labelled.

    River keeps its queue inside a generator, where no checkpoint reaches, so `waiting` mirrors it.
    To resume, those rows are fed in again. None is answered early, since none was the first time.
    """
    resumed = [(row, None) for row in waiting.values()]
    # River takes a label of None for a question, so each row stands in for its own label.
    dataset: Any = ((pair, True) for pair in itertools.chain(resumed, rows))
    # Given a function for the delay, River sorts its queue, so rows out of order block no others.
    steps: Any = stream.simulate_qa(dataset, _moment, lambda x, y: lag, copy=False)
    for _, (row, question), is_answer in steps:
        if is_answer:
            del waiting[row.number]
            yield row, None
        elif question is not None:
            waiting[row.number] = row
            if len(waiting) > MAX_WAITING:
                raise ValueError(
                    f"more than {MAX_WAITING:,} rows are waiting for their labels; "
                    "check --time, or give a shorter --delay"
                )
            yield row, question


def _moment(pair: Any) -> Any:
    return pair[0].moment
