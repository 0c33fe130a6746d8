"""Learn from Kafka, Redis Streams or any other source, and lose no held event in a crash."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from online_curriculum._reading import Options
from online_curriculum._recipe import Recipe
from online_curriculum.brokers import _run, _settings
from online_curriculum.brokers._kafka import KafkaSource
from online_curriculum.brokers._protocol import Message, Progress, Source
from online_curriculum.brokers._redis import RedisSource

__all__ = ["KafkaSource", "Message", "Progress", "RedisSource", "Source", "consume"]

_Path = str | os.PathLike[str]


async def consume(
    source: Source,
    target: str,
    *,
    checkpoint: _Path,
    checkpoint_every: int = _settings.CHECKPOINT_EVERY,
    warm_start: _Path | None = None,
    dead_letter: _Path | None = None,
    predictions: str | None = None,
    sample: int = _settings.SAMPLE,
    stop_when_idle: float | None = None,
    metrics_port: int | None = None,
    metrics_host: str = _settings.LOOPBACK,
    task: str | None = None,
    ignore: Iterable[str] = (),
    category: Iterable[str] = (),
    number: Iterable[str] = (),
    decimal: str | None = None,
    model: Any = "linear",
    teacher: Any = None,
    pacing: Any = None,
    gate: bool = True,
    window: int | None = None,
    capacity: int | None = None,
    max_hold: int | None = None,
    restart_annealing: bool = False,
) -> Any:
    """Predict each message, then learn it through a gate, as `online-curriculum consume` does.

    To stop, cancel the task: it writes a checkpoint first. If the source ends or is idle, the
    result is the learner, which still holds what it held, or None if no message could be read.

    Parameters
    ----------
    source
        A `KafkaSource`, a `RedisSource`, or any other `Source`.
    target
        The column to predict. A message without it gets a prediction only.
    checkpoint
        The file to save to, and to go on from if it exists, also if `replay` wrote it.
    checkpoint_every
        How many messages bring on a save. A second after a change, one comes anyway.
    warm_start
        A checkpoint to take the model from while `checkpoint` does not exist. It is only read.
    dead_letter
        The JSON Lines file for messages that are not learned: by default, the checkpoint's name
        followed by ".dead.jsonl".
    predictions
        The topic or stream that gets each message's prediction, at least once.
    sample
        How many labelled messages a new model waits for, to infer the columns from.
    stop_when_idle
        Return once the open source has given nothing for this many seconds.
    metrics_port, metrics_host
        Where to serve Prometheus metrics. Needs the extra `metrics`.
    task, ignore, category, number, decimal
        How to read the columns, as for `replay`.
    model, teacher, pacing, gate, window, capacity, max_hold, restart_annealing
        As for `replay`. With a checkpoint, those that are given must agree with it.

    Examples
    --------
    >>> import asyncio, tempfile
    >>> from river import datasets
    >>> from online_curriculum.brokers import Message, Source, consume
    >>> class Pages(Source):
    ...     rows = [{**x, "phishing": y} for x, y in datasets.Phishing()]
    ...
    ...     async def open(self, progress):
    ...         self.next = progress.positions.get("pages", -1) + 1
    ...
    ...     async def fetch(self):
    ...         batch = list(enumerate(self.rows[self.next : self.next + 100], self.next))
    ...         self.next += len(batch)
    ...         return [Message("pages", offset, row) for offset, row in batch] or None
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for run in range(2):
    ...         learner = asyncio.run(consume(Pages(), "phishing", checkpoint=f"{folder}/model"))
    ...         print(learner.stats.seen)
    1250
    1250

    """
    if not callable(getattr(source, "fetch", None)):
        raise TypeError("source must be a KafkaSource, a RedisSource or another Source")
    columns: dict[str, Any] = {"ignore": ignore, "category": category, "number": number}
    saved = os.fspath(checkpoint)
    settings = _settings.Settings(
        options=Options(target=target, task=task, decimal=decimal, **columns),
        recipe=Recipe(
            model=model,
            teacher=teacher,
            pacing=pacing,
            gate=gate,
            window=window,
            capacity=capacity,
            max_hold=max_hold,
            restart_annealing=restart_annealing,
        ),
        checkpoint=saved,
        checkpoint_every=checkpoint_every,
        warm_start=None if warm_start is None else os.fspath(warm_start),
        dead_letter=f"{saved}.dead.jsonl" if dead_letter is None else os.fspath(dead_letter),
        predictions=predictions,
        sample=sample,
        stop_when_idle=stop_when_idle,
        metrics_port=metrics_port,
        metrics_host=metrics_host,
    )
    return await _run.run(source, settings)
