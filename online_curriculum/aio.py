"""The gate behind asyncio. It adds waiting, and nothing else."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import dataclasses
import math
import time
from collections.abc import AsyncIterable, Callable, Coroutine, Iterable
from typing import Any, Self

from river import metrics

from online_curriculum import _arguments, _store, learners
from online_curriculum.gate import Event, Gate, GateCore, Stats, core_of, own

__all__ = ["AsyncGate", "drive"]

# How long a busy task keeps the loop. A turn of the loop costs about 2% of this.
_SLICE_SECONDS = 0.001
# Any other attribute of an `AsyncGate` is a subclass's.
_REBUILT = "core", "timer", "room", "news", "putting", "reading"
_OWN = {f"_{name}" for name in (*_store.KEYS["async gate"], *_REBUILT)}


class _Slice:
    """A task that never has to wait would starve the loop, so it gives way now and then."""

    def __init__(self) -> None:
        self.ends = 0.0

    async def give_way(self) -> None:
        await asyncio.sleep(0)
        self.ends = time.monotonic() + _SLICE_SECONDS


class _WindowTimer:
    """Says how long the open window has left, whatever closed the one before."""

    def __init__(self, gate: GateCore, seconds: float) -> None:
        self._gate = gate
        self.seconds = _arguments.positive("window_seconds", seconds)
        self._window: int | None = None
        self._ends = math.inf

    def seconds_left(self) -> float:
        if self._window != self._gate.ledger.windows:
            self._window, self._ends = self._gate.ledger.windows, time.monotonic() + self.seconds
        return self._ends - time.monotonic()


def _unpack(item: tuple[Any, ...]) -> tuple[Any, Any, dict[str, Any]]:
    if len(item) == 2:
        return item[0], item[1], {}
    x, y, kwargs = item
    return x, y, kwargs


async def _until_one_ends(*jobs: Coroutine[Any, Any, None]) -> None:
    """Like a task group, but a failure is raised as it is, ungrouped."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


class AsyncGate:
    """A gate with many producers and one consumer.

    An event is scored only when the consumer asks for one, so the result equals the synchronous
    gate's however the tasks interleave. Cancelling a `put` or a read changes nothing. If the score
    fails, that event is rejected and the read raises; reading again goes on.

    Parameters
    ----------
    gate
        The gate that decides.
    inbox
        How many events can wait for the consumer before `put` waits too.
    window_seconds
        Also close a window once it is this old, so that a quiet stream strands no held event.
        The result then depends on timing.

    Examples
    --------
    >>> import asyncio
    >>> from online_curriculum import AsyncGate, Gate, pacing
    >>> async def main():
    ...     stream = AsyncGate(Gate(lambda x, y: y, pacing.Competence(0.5, 0.1), scale=None))
    ...     for y in (0.9, 0.2, 0.7):
    ...         await stream.put({}, y)
    ...     await stream.aclose()
    ...     return [event.y async for event in stream]
    >>> asyncio.run(main())
    [0.2, 0.7, 0.9]

    """

    def __init__(
        self, gate: Gate, *, inbox: int = 1000, window_seconds: float | None = None
    ) -> None:
        if not isinstance(gate, Gate):
            raise TypeError(f"gate must be a Gate, not {gate}; to feed a learner, use aio.drive")
        self._gate, self._core = gate, core_of(gate)
        self._timer = None if window_seconds is None else _WindowTimer(self._core, window_seconds)
        self._size = _arguments.count("inbox", inbox)
        # A semaphore serves waiting producers in turn, so that a fast one cannot shut out the rest.
        self._room = asyncio.Semaphore(self._size)
        self._news = asyncio.Event()
        self._inbox: collections.deque[Event] = collections.deque()
        self._outbox: collections.deque[Event] = collections.deque()
        self._putting, self._reading = _Slice(), _Slice()
        self._failure: Exception | None = None
        self._closed = self._drained = False

    @property
    def stats(self) -> Stats:
        """The gate's snapshot, in which an event that waits for the consumer counts as held."""
        stats, incoming, outgoing = self._gate.stats, len(self._inbox), len(self._outbox)
        return dataclasses.replace(
            stats,
            seen=stats.seen + incoming,
            learned=stats.learned - outgoing,
            held=stats.held + incoming + outgoing,
        )

    @property
    def held(self) -> tuple[Event, ...]:
        """The events that the gate holds, oldest first. Those in the inbox are not judged yet."""
        return self._gate.held

    def release(self, indices: Iterable[int] | None = None) -> None:
        """As `Gate.release`. The consumer gets the events with its next reads."""
        self._outbox.extend(self._gate.release(indices))
        self._news.set()

    def drop(self, indices: Iterable[int] | None = None) -> None:
        """As `Gate.drop`."""
        self._gate.drop(indices)

    async def put(self, x: Any, y: Any, *, tag: Any = None, **kwargs: Any) -> None:
        """Add an event, once the inbox has room. If this raises, the event was not taken."""
        self._core.check(x, y)
        if time.monotonic() >= self._putting.ends:
            await self._putting.give_way()
        await self._room.acquire()
        if self._closed:
            self._room.release()  # Wakes the next producer, to be told the same.
            raise RuntimeError("the stream is closed, so this event was not taken")
        self._inbox.append(Event(own(x), y, kwargs, tag))
        self._news.set()

    async def feed(self, source: AsyncIterable[tuple[Any, ...]]) -> None:
        """Put each `(x, y)` or `(x, y, kwargs)` of `source`, then close the stream.

        If the source fails, the consumer gets its exception, after the events that came before.
        """
        try:
            async for item in source:
                x, y, kwargs = _unpack(item)
                try:
                    await self.put(x, y, **kwargs)
                except BaseException as error:
                    # The source cannot take it back.
                    self._reject(Event(x, y, kwargs), repr(error))
                    raise
        except Exception as error:
            if self._closed:
                raise
            await self.aclose(error)
        else:
            await self.aclose()

    async def aclose(self, error: Exception | None = None) -> None:
        """Take no more events. The consumer gets the rest, held ones included, and then stops.

        A producer that has failed passes its `error`, which the consumer's last read raises.
        """
        self._failure = self._failure or error
        self._closed = True
        self._room.release()
        self._news.set()

    def __getstate__(self) -> dict[str, Any]:
        """Without readings of the clock, which mean nothing to another process."""
        return {
            "format": _store.FORMAT,
            **{key: getattr(self, f"_{key}") for key in _store.KEYS["async gate"]},
            "window_seconds": self._timer and self._timer.seconds,
            "attributes": {name: v for name, v in vars(self).items() if name not in _OWN},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _store.upgraded("async gate", state)
        AsyncGate.__init__(self, state["gate"], window_seconds=state["window_seconds"])
        vars(self).update({f"_{key}": state[key] for key in _store.KEYS["async gate"]})
        vars(self).update(state["attributes"])
        # A closed stream has a place to spare, with which to tell a producer so.
        self._room = asyncio.Semaphore(self._size - len(self._inbox) + self._closed)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        # No event is in hand across an `await`, which is what makes cancelling safe.
        while True:
            if time.monotonic() >= self._reading.ends:
                await self._reading.give_way()
            if self._outbox:
                return self._outbox.popleft()
            if self._timer and not self._closed and self._timer.seconds_left() <= 0:
                self._outbox.extend(self._gate.close_window())
            elif self._inbox:
                self._offer_next()
                if self._outbox:
                    return self._outbox.popleft()
            elif not self._closed:
                await self._wait_for_news()
            elif not self._drained:
                self._outbox.extend(self._gate.flush())
                self._drained = True
            else:
                failure, self._failure = self._failure, None
                raise failure or StopAsyncIteration

    def _offer_next(self) -> None:
        event, core = self._inbox.popleft(), self._core
        self._room.release()
        try:
            core.offer(event)
        except Exception as error:
            self._reject(event, str(error))
            raise
        self._outbox.extend(core.hand_over())

    def _reject(self, event: Event, problem: str) -> None:
        self._core.ledger.reject(self._core.ledger.counted(event), "error", problem)
        self._core.callbacks.report()

    async def _wait_for_news(self) -> None:
        self._news.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._timer.seconds_left() if self._timer else None):
                await self._news.wait()


def _predictor(learner: Any, metric: Any) -> Callable[[Any], Any]:
    """The kind of prediction that `metric` takes."""
    if not isinstance(metric, metrics.base.Metric):
        raise TypeError(f"metric must be a River metric, such as metrics.MAE(), not {metric!r}")
    forecasts = isinstance(learner, learners.CurriculumForecaster)
    if forecasts and isinstance(metric, metrics.base.RegressionMetric):
        return lambda x: learner.forecast(1, [x])[0]
    if not metric.works_with(learner):
        raise ValueError(
            f"the metric {type(metric).__name__} does not suit {type(learner).__name__}"
        )
    takes_labels = getattr(metric, "requires_labels", True)
    return learner.predict_one if takes_labels else learner.predict_proba_one  # type: ignore[no-any-return]


async def drive(
    learner: learners.Learner,
    source: AsyncIterable[tuple[Any, ...]],
    *,
    window_seconds: float | None = None,
    metric: Any = None,
) -> None:
    """Teach `learner` each `(x, y)` or `(x, y, kwargs)` of `source`, then flush it.

    Other tasks can predict meanwhile. If the source fails or the call is cancelled, held events
    stay in the learner, and driving it again goes on from there.

    Parameters
    ----------
    learner
        The learner to teach.
    source
        Any async iterable.
    window_seconds
        As for `AsyncGate`.
    metric
        A River metric. Each event is then predicted before it is learned, and updates the metric.

    Examples
    --------
    >>> import asyncio
    >>> from river import linear_model
    >>> from online_curriculum import CurriculumRegressor, aio
    >>> async def readings():
    ...     for i in range(200):
    ...         yield {"a": i % 5}, 2.0 * (i % 5)
    >>> learner = CurriculumRegressor(linear_model.LinearRegression())
    >>> asyncio.run(aio.drive(learner, readings()))
    >>> learner.stats.learned
    200

    """
    if not isinstance(learner, learners.Learner):
        raise TypeError(
            f"learner must have a gate, and {type(learner).__name__} has none; wrap it in "
            "CurriculumRegressor, CurriculumClassifier or CurriculumForecaster"
        )
    predict = None if metric is None else _predictor(learner, metric)

    async def learn() -> None:
        turn = _Slice()
        async for item in source:
            x, y, kwargs = _unpack(item)
            prediction, rejected = predict and predict(x), predict and learner.stats.rejected
            learner.learn_one(x=x, y=y, **kwargs)  # A forecaster takes `y` first.
            if prediction not in (None, {}) and learner.stats.rejected == rejected:
                metric.update(y, prediction)
            if time.monotonic() >= turn.ends:
                await turn.give_way()

    async def close_windows(timer: _WindowTimer) -> None:
        while True:
            await asyncio.sleep(timer.seconds_left())
            if timer.seconds_left() <= 0:
                learner.close_window()

    if window_seconds is None:
        await learn()
    else:
        timer = _WindowTimer(learners.core_of(learner).gate, window_seconds)
        await _until_one_ends(learn(), close_windows(timer))
    learner.flush()
