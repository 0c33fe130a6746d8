"""Learn from Kafka, Redis Streams or any other source, and lose no held event in a crash."""

from __future__ import annotations

from typing import Any

from online_curriculum import _options
from online_curriculum.brokers import _run
from online_curriculum.brokers._kafka import KafkaSource
from online_curriculum.brokers._protocol import Message, Progress, Source, spell  # noqa: F401
from online_curriculum.brokers._redis import RedisSource
from online_curriculum.brokers._requests import ask  # noqa: F401
from online_curriculum.brokers._settings import ConsumerSettings

__all__ = ["KafkaSource", "Message", "Progress", "RedisSource", "Source", "consume"]


@_options.takes(ConsumerSettings)
async def consume(source: Source, target: str, **options: Any) -> Any:
    """Predict each message, then learn it through a gate, as `online-curriculum consume` does.

    To stop, cancel the task: it writes a checkpoint first. If the source ends or is idle, the
    result is the learner, which still holds what it held, or None if no message could be read.
    With `key`, it is a dictionary of learners by key.

    Each keyword is a flag, and `checkpoint` is required. A message without the target gets a
    prediction only. `model`, `teacher` and `pacing` also take objects, as for `replay`. With a
    checkpoint, also one that `replay` wrote, the options that are given must agree with it.

    Parameters
    ----------
    source
        A `KafkaSource`, a `RedisSource`, or any other `Source`.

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
    settings = _options.build(ConsumerSettings, options | {"target": target})
    return await _run.run(source, settings)
