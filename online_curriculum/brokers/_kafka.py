"""Kafka as a source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from online_curriculum._extras import require
from online_curriculum.brokers._address import Address
from online_curriculum.brokers._kafka_session import Session
from online_curriculum.brokers._protocol import Message, Progress, Source

_FORM = "kafka://HOST:PORT[,HOST:PORT...]/TOPIC"


class KafkaSource(Source):
    """A Kafka topic whose values are JSON objects. Needs the extra `kafka`.

    Parameters
    ----------
    url
        `kafka://HOST:PORT[,HOST:PORT...]/TOPIC`.
    group
        Consumers in one group divide the partitions, and each has its own model. By default the
        consumer reads every partition, and commits under a name of its own.
    options
        librdkafka's properties, such as `security.protocol`. The URL's query can hold them too.

    Examples
    --------
    >>> from online_curriculum.brokers import KafkaSource
    >>> KafkaSource("kafka://localhost:9092/orders", options={"sasl.password": "secret"})
    KafkaSource(topic='orders')

    """

    def __init__(
        self, url: str, *, group: str | None = None, options: Mapping[str, Any] | None = None
    ) -> None:
        self._address = address = Address(url, options, ("kafka",), _FORM)
        if "@" in address.parts.netloc:
            raise ValueError("give Kafka's credentials as the options sasl.username, sasl.password")
        if len(address.path) != 1:
            raise address.misspelt
        if str(address.options.get("enable.auto.commit", False)).lower() not in ("false", "0"):
            raise ValueError("enable.auto.commit would commit unsaved events; leave it out")
        self._kafka = require("confluent_kafka", "kafka")
        self._group = group or address.options.get("group.id")
        self._session: Session | None = None

    def __repr__(self) -> str:
        return f"KafkaSource(topic={self._address.path[0]!r})"

    async def open(self, progress: Progress) -> None:
        self._session = session = Session(self._kafka, self._address, self._group, progress)
        await session.run(session.start)
        while not session.is_reading:
            await session.run(session.poll)

    async def fetch(self) -> list[Message]:
        assert self._session
        await self._session.run(self._session.poll)
        return self._session.hand_over()

    async def commit(self, positions: Mapping[str, Any]) -> None:
        assert self._session
        await self._session.run(self._session.commit, positions)

    async def publish(self, destination: str, predictions: Sequence[Message]) -> None:
        assert self._session
        if destination == self._session.topic:
            raise ValueError(f"predictions would be read back from {destination}; name another")
        await self._session.run(self._session.publish, destination, predictions)

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.is_closing = True
            await session.run(session.close)
