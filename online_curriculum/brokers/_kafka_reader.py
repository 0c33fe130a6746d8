"""Reads a Kafka topic, through confluent-kafka.

The client blocks, so it runs in a thread. It calls the rebalance callbacks from inside `poll`, and
gives up a partition only once `on_revoke` has returned: that is the time to save and to commit.
Its position moves as it fetches, so it must commit nothing by itself.

A partition is assigned without asking its leader anything, so one that has none holds up no other.
Retention, and a log that was cut short, show in the offsets that then arrive.
"""

from __future__ import annotations

import asyncio
import dataclasses
import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from online_curriculum.brokers._client import BATCH, FETCH_SECONDS, REPLY_SECONDS, log
from online_curriculum.brokers._kafka_connection import FROM_END, Connection
from online_curriculum.brokers._protocol import Message, Progress

# How often to look for new partitions, and for another topic under the same name.
_REFRESH_SECONDS = 30.0
# A smaller read-ahead than the client's 64 MB, refilled sooner than after its one second.
_READ_AHEAD = {"queued.max.messages.kbytes": 16_384, "fetch.queue.backoff.ms": 50}
# A jump must pass over nothing that is left. The end of a partition is announced because it can lie
# past the last message, after a transaction's marker.
_FIXED = {
    "enable.auto.commit": False,
    "auto.offset.reset": "earliest",
    "enable.partition.eof": True,
}
_REPLACED = (
    "so the topic has been replaced or cut short; to keep the model, give this checkpoint as "
    "--warm-start, with a new --checkpoint"
)


@dataclasses.dataclass
class _Partition:
    number: int
    name: str
    # The offset to read next. None stands for one of the ends, wherever that is.
    next: int | None
    # The first offset that the leader gave. To commit less would undo another member's progress.
    first: int | None = None
    lost: int = 0
    # Whether the client's last word on it was its end, and whether we take that to hold now.
    has_ended: bool = False
    is_at_end: bool = False
    is_paused: bool = False


class Reader:
    """All of its methods block, but for `hand_over`."""

    def __init__(self, connection: Connection, group: str | None, progress: Progress) -> None:
        self._connection, self._group, self._progress = connection, group, progress
        self._kafka, self._topic = connection.kafka, connection.topic
        self._loop = asyncio.get_running_loop()
        self._consumer: Any = None
        self._owned: dict[int, _Partition] = {}
        self._batch: list[Message] = []
        self._saved: Mapping[str, Any] = {}
        self._ahead: Collection[str] = ()
        self._topic_id: tuple[int, int] | None = None
        self._id_key = f"{self._topic}/id"
        self._refresh_at, self._has_joined = 0.0, not group
        self._is_incremental = connection.address.choice("group.protocol") == "consumer" or (
            "cooperative" in connection.address.choice("partition.assignment.strategy")
        )

    def hand_over(self) -> list[Message]:
        """The polled messages. This belongs in the event loop's thread."""
        batch, self._batch = self._batch, []
        busy = {message.partition for message in batch}
        for partition in self._owned.values():
            if partition.lost:
                self._progress.report_loss(partition.name, partition.lost)
                partition.lost = 0
            # Past tombstones and markers, but only once the messages before them have been taken.
            if partition.name not in busy and partition.first is not None:
                assert partition.next is not None
                self._progress.positions[partition.name] = partition.next - 1
        if self._topic_id and any(partition.next for partition in self._owned.values()):
            self._progress.positions[self._id_key] = self._topic_id
        # Not in a rebalance, as most partitions will come back.
        if self._has_joined:
            at_end = {partition.name: partition.is_at_end for partition in self._owned.values()}
            self._ahead = self._progress.report_partitions(at_end)
        return batch

    def start(self) -> None:
        """Return once a leader has answered, or the group has left us nothing to read."""
        ours = {"group.id": self._group or self._progress.name, "on_commit": self._on_commit}
        connection = self._connection
        self._consumer = self._kafka.Consumer(_READ_AHEAD | connection.settings | _FIXED | ours)
        self._refresh(is_first=True)
        if self._group:
            # The client's own exception would come out of a callback as one that nothing catches.
            on_assign = connection.explained()(self._on_assign)
            self._consumer.subscribe([self._topic], on_assign, self._on_revoke, self._on_lost)
        while not connection.is_closing and all(p.first is None for p in self._owned.values()):
            if self._has_joined and not self._owned:
                return
            self.poll()

    def poll(self) -> None:
        # The client reconnects by itself. See whether it can.
        if self._connection.may_be_down or time.monotonic() >= self._refresh_at:
            self._refresh()
        for paused in self._owned.values():
            if paused.name not in self._ahead:
                self._set_paused(paused, False)
        # One at a time, so that a rebalance can take back what was fetched before it.
        wait = FETCH_SECONDS
        while len(self._batch) < BATCH and not self._connection.is_closing:
            if (record := self._consumer.poll(wait)) is None:
                break
            wait = 0
            if (error := record.error()) and error.name() != "_PARTITION_EOF":
                raise self._kafka.KafkaException(error)
            if partition := self._owned.get(record.partition()):
                self._receive(partition, record)
        self._connection.check(self._connection.refusal)
        for partition in self._owned.values():
            # The client announces an end only after an idle fetch, and behind all that it has read.
            place = self._place(partition.number)
            _, end = self._consumer.get_watermark_offsets(place, cached=True)
            is_level = partition.first is not None and 0 <= end <= (partition.next or 0)
            partition.is_at_end = is_level or (partition.has_ended and len(self._batch) < BATCH)

    def commit(self, positions: Mapping[str, Any], *, wait: bool = False) -> None:
        self._saved = positions
        self._commit(self._owned.values(), wait=wait)

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()  # This waits for the commits that are under way.
        self._consumer = None

    def _refresh(self, *, is_first: bool = False) -> None:
        """Check that the topic can be reached and, outside a group, take its new partitions."""
        connection, cluster = self._connection, self._metadata(is_first=is_first)
        connection.check((topic := cluster.topics[self._topic]).error)
        if found := connection.topic_id(cluster):
            if self._progress.positions.get(self._id_key, found) != found:
                raise ValueError(f"{self._topic} has another id than it had, {_REPLACED}")
            self._topic_id = found
        if not (self._has_joined or is_first):
            log.warning("Still waiting to join the group %s", self._group)
        wait = _REFRESH_SECONDS if self._has_joined else REPLY_SECONDS
        self._refresh_at, connection.may_be_down = time.monotonic() + wait, False
        if leaderless := [n for n, found in topic.partitions.items() if found.leader < 0]:
            log.warning("Waiting for a leader for partitions %s of %s", leaderless, self._topic)
        if not self._group and (new := topic.partitions.keys() - self._owned.keys()):
            self._consumer.incremental_assign([self._take(self._place(n)) for n in sorted(new)])

    def _metadata(self, *, is_first: bool) -> Any:
        """A short try hears of a refusal soon, and longer ones reach a broker that is far away."""
        connection, wait, deadline = self._connection, 1.0, time.monotonic() + REPLY_SECONDS
        while True:
            try:
                return self._consumer.list_topics(self._topic, wait)
            except self._kafka.KafkaException:
                if is_first:  # Later, this could take a message.
                    self._consumer.poll(0)  # The reason arrives through a callback.
                if connection.refusal or connection.is_closing or time.monotonic() > deadline:
                    raise
                wait = min(2 * wait, REPLY_SECONDS)

    def _place(self, number: int, *offset_and_metadata: Any) -> Any:
        return self._kafka.TopicPartition(self._topic, number, *offset_and_metadata)

    def _take(self, committed: Any) -> Any:
        """Own a partition, and return the place in it to read from."""
        self._connection.check(committed.error)
        number, progress = committed.partition, self._progress
        name = f"{self._topic}/{number}"
        starts = [progress.positions[name] + 1] if name in progress.positions else []
        # A commit of our own is ahead only of an older copy of the checkpoint, which must catch up.
        if committed.offset >= 0 and committed.metadata != progress.name:
            starts.append(committed.offset)
        self._owned[number] = _Partition(number, name, max(starts, default=None))
        from_end = self._connection.address.choice("auto.offset.reset") in FROM_END
        end = self._kafka.OFFSET_END if from_end else self._kafka.OFFSET_BEGINNING
        return self._place(number, max(starts, default=end))

    def _receive(self, partition: _Partition, record: Any) -> None:
        offset = record.offset()
        expected = offset if partition.next is None else partition.next
        if offset < expected:
            return self._start_again(partition, expected)
        if offset > expected:  # Compaction and transactions leave gaps too, but inside the log.
            partition.lost += max(0, min(offset, self._oldest(partition)) - expected)
        if partition.first is None:
            partition.first = offset
            self._commit([partition])  # The last run may have saved more than it committed.
        partition.has_ended = bool(record.error())
        partition.next = offset if partition.has_ended else offset + 1
        if not partition.has_ended and (value := record.value()) is not None:
            self._batch.append(Message(partition.name, offset, value, record.key()))
            # Only after a message, since that is where the client resumes.
            if partition.name in self._ahead:
                self._set_paused(partition, True)

    def _set_paused(self, partition: _Partition, is_paused: bool) -> None:
        if partition.is_paused != is_paused:
            partition.is_paused = is_paused
            switch = self._consumer.pause if is_paused else self._consumer.resume
            switch([self._place(partition.number)])

    def _start_again(self, partition: _Partition, expected: int) -> None:
        """The partition ends before `expected`. Only the group's offset can be done without."""
        problem = f"{partition.name} was read up to offset {expected}, but ends before that"
        is_ours = self._progress.positions.get(partition.name) == expected - 1
        if is_ours or partition.first is not None:
            raise ValueError(f"{problem}, {_REPLACED}")
        log.warning("By the group's commit, %s, so that commit is ignored", problem)
        self._consumer.seek(self._take(self._place(partition.number)))

    def _oldest(self, partition: _Partition) -> int:
        place = self._place(partition.number, self._kafka.OFFSET_BEGINNING)
        # From the latest fetch, unless that failed. Uncached, this call can mix up the two ends.
        oldest, _ = self._consumer.get_watermark_offsets(place, cached=True)
        if oldest < 0:
            oldest = self._consumer.offsets_for_times([place], REPLY_SECONDS)[0].offset
        if oldest < 0:
            raise ConnectionError(f"Kafka has not told where {partition.name} begins")
        return int(oldest)

    def _commit(self, partitions: Iterable[_Partition], *, wait: bool = False) -> None:
        # Kafka stores the next offset to read. The metadata says whose checkpoint covers the rest.
        offsets = [
            self._place(p.number, following, self._progress.name)
            for p in partitions
            if p.first is not None and p.name in self._saved
            if (following := self._saved[p.name] + 1) >= p.first
        ]
        if offsets:
            self._consumer.commit(offsets=offsets, asynchronous=not wait)

    def _on_assign(self, consumer: Any, partitions: list[Any]) -> None:
        if self._connection.is_closing:
            return
        committed = consumer.committed(partitions, REPLY_SECONDS) if partitions else ()
        places = list(map(self._take, committed))
        (consumer.incremental_assign if self._is_incremental else consumer.assign)(places)
        self._has_joined = True
        names = sorted(partition.name for partition in self._owned.values())
        log.info("Reading %s", ", ".join(names) or "no partition")

    def _on_revoke(self, consumer: Any, partitions: list[Any]) -> None:
        if not self._connection.is_closing:
            try:
                saving = asyncio.run_coroutine_threadsafe(self._save(), self._loop)
                self.commit(saving.result(), wait=True)
            except self._kafka.KafkaException as error:
                self._warn_of_overlap(error.args[0].str())
        self._give_up(partitions)

    def _on_lost(self, consumer: Any, partitions: list[Any]) -> None:
        self._warn_of_overlap("the group has already moved on")
        self._give_up(partitions)

    def _give_up(self, partitions: list[Any]) -> None:
        for place in partitions:
            if partition := self._owned.pop(place.partition, None):
                self._set_paused(partition, False)  # Or it would still be paused if it came back.
        self._has_joined = self._is_incremental
        names = {partition.name for partition in self._owned.values()}
        self._batch[:] = [message for message in self._batch if message.partition in names]

    def _warn_of_overlap(self, reason: str) -> None:
        log.warning(
            "Partitions were given up without a commit (%s); if another member takes them, it "
            "reads what came after the last commit too",
            reason,
        )

    def _on_commit(self, error: Any, partitions: list[Any]) -> None:
        if error := error or next((p.error for p in partitions if p.error), None):
            log.warning("A commit failed, which the next checkpoint makes up for: %s", error.str())
            self._connection.on_error(error)

    async def _save(self) -> Mapping[str, Any]:
        """A coroutine, since the consumer's state belongs to the event loop's thread."""
        if self._connection.is_closing:
            raise ConnectionError("the source is closed")
        return self._progress.save()
