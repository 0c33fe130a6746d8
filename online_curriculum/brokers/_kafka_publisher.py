"""Writes predictions to a Kafka topic. Its methods block."""

from __future__ import annotations

import functools
import hashlib
import logging
from collections.abc import Sequence
from typing import Any

from online_curriculum.brokers._protocol import REPLY_SECONDS, Message, spell

_log = logging.getLogger("online_curriculum.brokers")


class Publisher:
    def __init__(self, kafka: Any, settings: dict[str, Any]) -> None:
        self._kafka = kafka
        self._producer = kafka.Producer({"enable.idempotence": True} | settings)

    def publish(self, topic: str, predictions: Sequence[Message]) -> None:
        for prediction in self._send(topic, predictions):
            # The broker refuses a batch as a whole, so this one may fit by itself.
            if not self._send(topic, [prediction]):
                continue
            # Unlike no key, a digest keeps equal keys together, and suits a compacted topic.
            digest = hashlib.sha256(prediction.key or b"").hexdigest().encode()
            if self._send(topic, [prediction._replace(key=digest)]):
                raise self._error("MSG_SIZE_TOO_LARGE", f"a prediction is too large for {topic}")
            _log.warning(
                "%s, offset %s: the key is too large for %s, so the prediction has its SHA-256",
                *(prediction.partition, spell(prediction.offset), topic),
            )

    def close(self) -> None:
        self._producer.purge()

    def _send(self, topic: str, predictions: Sequence[Message]) -> list[Message]:
        """Wait until the predictions are stored, and return those that were too large."""
        too_large, errors = [], []

        def note(prediction: Message, error: Any, _: Any = None) -> None:
            if error and error.name() in ("MSG_SIZE_TOO_LARGE", "RECORD_LIST_TOO_LARGE"):
                too_large.append(prediction)
            elif error:
                errors.append(error)

        def enqueue(prediction: Message) -> bool:
            report = functools.partial(note, prediction)
            try:
                self._producer.produce(topic, prediction.value, prediction.key, on_delivery=report)
            except self._kafka.KafkaException as error:
                report(error.args[0])
            except BufferError:
                return False
            return True

        for prediction in predictions:
            if not enqueue(prediction):
                self._flush(topic)
                if not enqueue(prediction):  # Not even into an empty queue.
                    too_large.append(prediction)
        self._flush(topic)
        if errors:
            raise self._kafka.KafkaException(errors[0])
        return too_large

    def _flush(self, topic: str) -> None:
        if self._producer.flush(REPLY_SECONDS):
            raise self._error("_TIMED_OUT", f"the predictions sent to {topic} are not confirmed")

    def _error(self, name: str, text: str) -> Any:
        error = self._kafka.KafkaError
        return self._kafka.KafkaException(error(getattr(error, name), text))
