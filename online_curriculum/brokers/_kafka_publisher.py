"""Writes messages to Kafka. Its methods block."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from typing import Any

from online_curriculum.brokers._client import REPLY_SECONDS, log
from online_curriculum.brokers._kafka_connection import Connection
from online_curriculum.brokers._protocol import Message, spell

# Java's partitioner, so that a key lands where most producers put it, and topics can be joined.
_DEFAULTS = {"enable.idempotence": True, "partitioner": "murmur2_random"}


class Publisher:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._kafka = connection, connection.kafka
        self._producer: Any = None

    def publish(self, topic: str, messages: Sequence[Message]) -> None:
        if self._producer is None:
            self._producer = self._kafka.Producer(_DEFAULTS | self._connection.settings)
        for message in self._send(topic, messages):
            # The broker refuses a batch as a whole, so this one may fit by itself.
            if not self._send(topic, [message]):
                continue
            # Unlike no key, a digest keeps equal keys together, and suits a compacted topic.
            digest = hashlib.sha256(message.key or b"").hexdigest().encode()
            if self._send(topic, [message._replace(key=digest)]):
                self._fail("MSG_SIZE_TOO_LARGE", f"a message is too large for {topic}")
            log.warning(
                "%s, offset %s: the key is too large for %s, so the result has its SHA-256",
                *(message.partition, spell(message.offset), topic),
            )

    def close(self) -> None:
        if self._producer is not None:
            self._producer.purge()
        self._producer = None

    def _send(self, topic: str, messages: Sequence[Message]) -> list[Message]:
        """Wait until the messages are stored, and return those that were too large."""
        too_large, errors = [], []

        def note(message: Message, error: Any, _: Any = None) -> None:
            if error and error.name() in ("MSG_SIZE_TOO_LARGE", "RECORD_LIST_TOO_LARGE"):
                too_large.append(message)
            elif error:
                errors.append(error)

        def enqueue(message: Message) -> bool:
            report = functools.partial(note, message)
            try:
                self._producer.produce(topic, message.value, message.key, on_delivery=report)
            except self._kafka.KafkaException as error:
                report(error.args[0])
            except BufferError:
                self._flush(topic)
                return False
            return True

        for message in messages:
            if not (enqueue(message) or enqueue(message)):  # Not even into an empty queue.
                too_large.append(message)
        self._flush(topic)
        self._connection.check(next(iter(errors), None))
        return too_large

    def _flush(self, topic: str) -> None:
        if self._producer.flush(REPLY_SECONDS):
            error = self._producer.list_topics(topic, REPLY_SECONDS).topics[topic].error
            if error and error.name() == "UNKNOWN_TOPIC_OR_PART":
                raise RuntimeError(f"Kafka has no topic {topic} to write to; create it")
            self._fail("_TIMED_OUT", f"the messages sent to {topic} are not confirmed")

    def _fail(self, name: str, text: str) -> None:
        self._connection.check(self._kafka.KafkaError(getattr(self._kafka.KafkaError, name), text))
