"""Kafka as a source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from online_curriculum._extras import require
from online_curriculum.brokers._client import Address, check_destination
from online_curriculum.brokers._kafka_connection import Connection, check_options
from online_curriculum.brokers._kafka_publisher import Publisher
from online_curriculum.brokers._kafka_reader import Reader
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
        check_options(address)
        self._kafka = require("confluent_kafka", "kafka")
        self.group = group or address.options.get("group.id")
        self._is_open = False

    def __repr__(self) -> str:
        return f"KafkaSource(topic={self._address.path[0]!r})"

    async def open(self, progress: Progress) -> None:
        # All new, since the last connection's thread may still be waiting for its broker.
        self._connection = connection = Connection(self._kafka, self._address)
        self._reader = Reader(connection, self.group, progress)
        self._publisher, self._is_open = Publisher(connection), True
        await connection.run(self._reader.start)

    async def fetch(self) -> list[Message]:
        await self._connection.run(self._reader.poll)
        return self._reader.hand_over()

    async def commit(self, positions: Mapping[str, Any]) -> None:
        await self._connection.run(self._reader.commit, positions)

    async def publish(self, destination: str, predictions: Sequence[Message]) -> None:
        check_destination(destination, self._connection.topic)
        await self._connection.run(self._publisher.publish, destination, predictions)

    async def close(self) -> None:
        if self._is_open:
            self._is_open, self._connection.is_closing = False, True
            await self._connection.run(_close, self._publisher, self._reader)


def _close(publisher: Publisher, reader: Reader) -> None:
    publisher.close()
    reader.close()
