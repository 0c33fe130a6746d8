"""One connection to Kafka, through confluent-kafka.

The client blocks, so it runs in a thread. It calls the rebalance callbacks from inside `poll`, and
gives up a partition only once `on_revoke` has returned: that is the time to save and to commit.
Its position moves as it fetches, so it must commit nothing by itself.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from online_curriculum.brokers._address import Address
from online_curriculum.brokers._protocol import (
    BATCH,
    FETCH_SECONDS,
    REPLY_SECONDS,
    Message,
    Progress,
)

_log = logging.getLogger("online_curriculum.brokers")
_T = TypeVar("_T")

# How often a consumer outside a group looks for new partitions.
_REFRESH_SECONDS = 30.0
# A smaller read-ahead than the client's 64 MB, refilled sooner than after its one second.
_READ_AHEAD = {"queued.max.messages.kbytes": 16_384, "fetch.queue.backoff.ms": 50}
# With "error", the client tells us that an offset is gone, instead of jumping.
_FIXED = {"enable.auto.commit": False, "auto.offset.reset": "error"}
# We start again from the bootstrap servers ourselves. The client would, without backing off.
_RECOVERY = {"metadata.recovery.strategy": "none"}
_FROM_END = ("latest", "largest", "end")
# Parts of the names of errors that no retry cures.
_REFUSALS = ("AUTHENTICATION", "AUTHORIZATION", "SASL", "INVALID_ARG", "TOO_LARGE", "EXCEPTION")


class Session:
    """The clients, from one `open` to its `close`. Its plain methods block: give them to `run`."""

    def __init__(self, kafka: Any, address: Address, group: str | None, progress: Progress) -> None:
        self._kafka, self._address, self._group, self._progress = kafka, address, group, progress
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._consumer: Any = None
        self._producer: Any = None
        # The names of the partitions that are ours, by number.
        self._owned: dict[int, str] = {}
        # Where we began to read each. To commit less would undo another member's progress.
        self._starts: dict[int, int] = {}
        self._refresh_at = 0.0
        self._refusal: Any = None
        self.topic = address.path[0]
        self.batch: list[Message] = []
        self.has_joined = self.is_closing = False

    async def run(self, work: Callable[..., None], *arguments: Any) -> None:
        done: concurrent.futures.Future[None] = concurrent.futures.Future()
        done.set_running_or_notify_cancel()

        def attempt() -> None:
            with self._lock:
                try:
                    work(*arguments)
                except self._kafka.KafkaException as error:
                    done.set_exception(self._explain(self._refusal or error.args[0]))
                except Exception as error:
                    done.set_exception(error)
                else:
                    done.set_result(None)

        # Not in a pool, whose threads would keep the process waiting for a broker that is gone.
        threading.Thread(target=attempt, daemon=True).start()
        await asyncio.wrap_future(done)

    def start(self) -> None:
        ours = {"group.id": self._group or self._progress.name, "on_commit": self._on_commit}
        self._consumer = self._kafka.Consumer(_READ_AHEAD | self._settings() | _FIXED | ours)
        self._refresh(is_first=True)
        if self._group:
            self._consumer.subscribe([self.topic], self._on_assign, self._on_revoke, self._on_lost)

    def poll(self) -> None:
        if time.monotonic() >= self._refresh_at:
            self._refresh()
        # One at a time, so that a rebalance can take back what was fetched before it.
        wait = FETCH_SECONDS
        while len(self.batch) < BATCH and (record := self._consumer.poll(wait)) is not None:
            wait = 0
            if error := record.error():
                if error.name() != "_PARTITION_EOF":
                    # An offset out of range comes this way too. The next `open` counts the loss.
                    raise self._kafka.KafkaException(error)
            elif name := self._owned.get(record.partition()):
                self.batch.append(
                    Message(name, record.offset(), record.value() or b"", record.key())
                )
        if self._refusal:
            raise self._kafka.KafkaException(self._refusal)

    def commit(self, positions: Mapping[str, Any], *, wait: bool = False) -> None:
        # Kafka stores the next offset to read. The metadata says whose checkpoint covers the rest.
        offsets = [
            self._kafka.TopicPartition(self.topic, number, positions[name] + 1, self._progress.name)
            for number, name in self._owned.items()
            if name in positions and positions[name] + 1 >= self._starts[number]
        ]
        if offsets:
            self._consumer.commit(offsets=offsets, asynchronous=not wait)

    def publish(self, topic: str, predictions: Sequence[Message]) -> None:
        if self._producer is None:
            self._producer = self._kafka.Producer({"enable.idempotence": True} | self._settings())
        errors = []
        for _, _, value, key in predictions:
            self._producer.produce(topic, value, key, on_delivery=lambda e, _: errors.append(e))
        if self._producer.flush(REPLY_SECONDS):
            raise ConnectionError(f"Kafka has not confirmed the predictions sent to {topic}")
        for error in filter(None, errors):
            raise self._kafka.KafkaException(error)

    def close(self) -> None:
        if self._producer is not None:
            self._producer.purge()
        if self._consumer is not None:
            self._consumer.close()  # This waits for the commits that are under way.
        self._consumer = self._producer = None

    def _settings(self) -> dict[str, Any]:
        defaults = {
            "bootstrap.servers": self._address.parts.netloc,
            "logger": _log.getChild("librdkafka"),
        }
        return defaults | _RECOVERY | self._address.options | {"error_cb": self._on_error}

    def _refresh(self, *, is_first: bool = False) -> None:
        """Check that the topic can be reached and, outside a group, take its new partitions."""
        deadline = time.monotonic() + REPLY_SECONDS
        while True:
            try:
                topic = self._consumer.list_topics(self.topic, FETCH_SECONDS * 4).topics[self.topic]
                break
            except self._kafka.KafkaException:
                if is_first:  # Later, this could take a message.
                    self._consumer.poll(0)  # The reason arrives through `_on_error`.
                if self._refusal or self.is_closing or time.monotonic() > deadline:
                    raise
        if topic.error:
            raise self._kafka.KafkaException(topic.error)
        self._refresh_at = time.monotonic() + _REFRESH_SECONDS
        if not self._group and (new := topic.partitions.keys() - self._owned.keys()):
            self._consumer.incremental_assign(
                [self._take(self._kafka.TopicPartition(self.topic, n)) for n in sorted(new)]
            )
            self.has_joined = True

    def _take(self, committed: Any) -> Any:
        """Own a partition, and return the place in it to read from."""
        number, progress = committed.partition, self._progress
        name = f"{self.topic}/{number}"
        place = self._kafka.TopicPartition(self.topic, number)
        if (ends := self._consumer.get_watermark_offsets(place, REPLY_SECONDS)) is None:
            raise ConnectionError(f"Kafka has not told the offsets of {name}")
        low, high = ends
        starts = [progress.positions[name] + 1] if name in progress.positions else []
        # A commit of our own is ahead only of an older copy of the checkpoint, which must catch up.
        if committed.offset >= 0 and committed.metadata != progress.name:
            starts.append(committed.offset)
        from_end = self._address.options.get("auto.offset.reset") in _FROM_END
        start = max(starts, default=high if from_end else low)
        if start > high:
            raise ValueError(
                f"{name} ends at offset {high}, but was read up to {start}, so the topic has been "
                "replaced or cut short; to keep the model, give this checkpoint as --warm-start, "
                "with a new --checkpoint"
            )

        def note() -> None:
            progress.positions[name] = max(start, low) - 1
            if start < low:
                progress.report_loss(name, low - start)

        self._on_loop(note)
        self._owned[number] = name
        place.offset = self._starts[number] = max(start, low)
        return place

    def _on_assign(self, consumer: Any, partitions: list[Any]) -> None:
        if self.is_closing:
            return
        places = []
        for committed in consumer.committed(partitions, REPLY_SECONDS) if partitions else ():
            if committed.error:
                raise self._kafka.KafkaException(committed.error)
            places.append(self._take(committed))
        options = self._address.options
        is_incremental = options.get("group.protocol") == "consumer" or (
            "cooperative" in options.get("partition.assignment.strategy", "")
        )
        (consumer.incremental_assign if is_incremental else consumer.assign)(places)
        self.has_joined = True
        _log.info("Reading %s", ", ".join(sorted(self._owned.values())) or "no partition")

    def _on_revoke(self, consumer: Any, partitions: list[Any]) -> None:
        if not self.is_closing:
            try:
                self.commit(self._on_loop(self._progress.save), wait=True)
            except self._kafka.KafkaException as error:
                self._warn_of_overlap(error.args[0].str())
        self._give_up(partitions)

    def _on_lost(self, consumer: Any, partitions: list[Any]) -> None:
        self._warn_of_overlap("the group has already moved on")
        self._give_up(partitions)

    def _give_up(self, partitions: list[Any]) -> None:
        names = {self._owned.pop(partition.partition, None) for partition in partitions}
        self.batch[:] = [message for message in self.batch if message.partition not in names]

    def _warn_of_overlap(self, reason: str) -> None:
        _log.warning(
            "Partitions were given up without a commit (%s); if another member takes them, it "
            "reads what came after the last commit too",
            reason,
        )

    def _on_commit(self, error: Any, partitions: list[Any]) -> None:
        if error := error or next((p.error for p in partitions if p.error), None):
            _log.warning("A commit failed, which the next checkpoint makes up for: %s", error.str())

    def _on_error(self, error: Any) -> None:
        if error.fatal() or _is_refusal(error):
            self._refusal = error
        elif error.name() == "_ALL_BROKERS_DOWN":
            self._refresh_at = 0.0  # The client reconnects by itself. See whether it can.

    def _on_loop(self, work: Callable[[], _T]) -> _T:
        """The consumer's state belongs to the event loop's thread."""

        async def call() -> _T:
            if self.is_closing:
                raise ConnectionError("the source is closed")
            return work()

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    def _explain(self, error: Any) -> Exception:
        text = self._address.redact(f"Kafka, topic {self.topic}: {error.str()}")
        if error.fatal() or _is_refusal(error):
            return RuntimeError(f"{text}; check the URL and the client options")
        return ConnectionError(text)


def _is_refusal(error: Any) -> bool:
    return any(part in error.name() for part in _REFUSALS)
