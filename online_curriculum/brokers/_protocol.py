"""What a source of messages and the consumer ask of each other."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

Offset = int | tuple[int, ...]


class Message(NamedTuple):
    """One message, and its place in the source.

    Attributes
    ----------
    partition
        The name of the ordered log that it is in. This is saved and logged.
    offset
        An integer, or a tuple of them, that grows along the partition and is the same each time
        the message is delivered. There may be gaps.
    value
        A JSON object, as bytes or text, or a dictionary.
    key
        Passed on to the message's prediction.

    Examples
    --------
    >>> from online_curriculum.brokers import Message
    >>> Message("orders", 7, b'{"size": 2, "price": 9.5}').offset
    7

    """

    partition: str
    offset: Offset
    value: bytes | str | Mapping[str, Any]
    key: bytes | None = None


class Progress(Protocol):
    """The consumer, as its source sees it. Most sources need only `positions`.

    Examples
    --------
    >>> from online_curriculum.brokers import Progress, Source
    >>> class Orders(Source):
    ...     async def open(self, progress: Progress):
    ...         self.last = progress.positions.get("orders", 0)
    ...         if self.last < await self.oldest_kept() - 1:
    ...             progress.report_loss("orders", None)

    """

    @property
    def name(self) -> str:
        """A name that no other consumer has, and that lasts as long as the checkpoint."""

    @property
    def positions(self) -> dict[str, Any]:
        """The last offset taken from each partition, which the source may change.

        Raise one to pass over messages, or remove it to go back. Under a name that no partition
        has, a source can keep a tuple of its own, which is saved and committed with the rest.
        """

    def save(self) -> Mapping[str, Any]:
        """Write a checkpoint now, as before giving up a partition, and return its positions."""

    def report_loss(self, partition: str, count: int | None) -> None:
        """Log and count messages that were removed unread. None is an unknown number."""

    def report_partitions(self, at_end: Mapping[str, bool]) -> Collection[str]:
        """Name the partitions that the source has now, and whether each has been read to its end.

        Call this as `fetch` returns, and the consumer merges a backlog by time and notices a
        partition that moves. It returns those to fetch no more from until the next call.
        """


class Source(Protocol):
    """Where `consume` gets its messages. Subclass this, or just have these methods.

    Only `fetch` has no default. When a method raises `ConnectionError` or `TimeoutError`, the
    consumer closes the source, backs off and opens it again. Any other error ends the run.

    Examples
    --------
    >>> import asyncio, tempfile
    >>> from online_curriculum.brokers import Message, Source, consume
    >>> class Orders(Source):
    ...     rows = [{"size": n % 5, "price": 2.5 * (n % 5)} for n in range(200)]
    ...
    ...     async def open(self, progress):
    ...         self.next = progress.positions.get("orders", -1) + 1
    ...
    ...     async def fetch(self):
    ...         batch = list(enumerate(self.rows))[self.next : self.next + 50]
    ...         self.next += len(batch)
    ...         return [Message("orders", offset, row) for offset, row in batch] or None
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     asyncio.run(consume(Orders(), "price", checkpoint=f"{folder}/model")).stats.seen
    200

    """

    async def open(self, progress: Progress) -> None:
        """Get ready to deliver what follows `progress.positions`. To start earlier is harmless."""

    async def fetch(self) -> Sequence[Message] | None:
        """The next messages, in order within each partition, or None at the end of the source.

        If nothing arrives for a second or so, return an empty list. No checkpoint comes between
        the return and the taking of these messages.
        """
        raise NotImplementedError

    async def commit(self, positions: Mapping[str, Any]) -> None:
        """A checkpoint covers each partition up to and including these offsets."""

    async def publish(self, destination: str, predictions: Sequence[Message]) -> None:
        """Return once these are stored. Needed only for `predictions=` and `alerts=`."""
        raise NotImplementedError(f"{type(self).__name__} cannot publish; leave out predictions")

    async def close(self) -> None:
        """Let go of whatever `open` took, even if `open` failed halfway."""


def spell(offset: Any) -> Any:
    """An offset for output. A tuple is written as Redis writes an entry's ID."""
    return "-".join(map(str, offset)) if isinstance(offset, tuple) else offset
