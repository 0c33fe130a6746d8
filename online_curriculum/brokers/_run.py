"""The course of a consumer: fetch, work, save, and only then tell the broker."""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
import random
import time
from collections.abc import Awaitable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from online_curriculum._engine import Checkpoints, exclusive, naming
from online_curriculum._store import CheckpointError
from online_curriculum.brokers import _requests
from online_curriculum.brokers._client import log
from online_curriculum.brokers._protocol import Message, Source
from online_curriculum.brokers._settings import ConsumerSettings
from online_curriculum.brokers._state import ConsumerState, first_state
from online_curriculum.brokers._status import Status
from online_curriculum.brokers._worker import Worker

_T = TypeVar("_T")

# How long the model may keep the event loop to itself, if its events are short.
_SLICE_SECONDS = 0.05
# A change is saved this soon, unless saving would then take more than a tenth of the time.
_SAVE_SECONDS = 1.0
_SAVE_SHARE = 0.1
# Dead letters wait in memory for the next checkpoint, which this many bytes bring forward.
_MAX_LETTERS = 1 << 20
# The wait after an outage doubles from the first to the last.
_FIRST_BACKOFF, _LAST_BACKOFF = 0.1, 10.0
# How long a stop waits for the model, and for each last word with the broker. The checkpoint does
# not depend on them.
_GRACE_SECONDS = 2.0
_OUTAGES = (ConnectionError, TimeoutError)


async def run(source: Source, settings: ConsumerSettings) -> Any:
    with exclusive(settings.checkpoint):
        state = first_state(settings)
        with contextlib.closing(Status(state)) as status:
            if settings.metrics_port:
                status.serve(settings.metrics_host, settings.metrics_port)
            await _Consumer(source, settings, state, status).run()
        return state.served


class _Consumer:
    """This is also the `Progress` that the source is given."""

    def __init__(
        self, source: Source, settings: ConsumerSettings, state: ConsumerState, status: Status
    ) -> None:
        self._source, self._settings, self._state, self._status = source, settings, state, status
        self._worker = Worker(settings, state)
        self.name, self.positions = state.name, state.positions
        self._saved: Mapping[str, Any] = {}
        self._is_open = self._is_dirty = self._owes_commit = self._has_begun_letters = False
        # Saves come each second, which is too often for the kept ones to reach far back.
        self._checkpoints = Checkpoints(settings, state.messages, settings.rows_between_saves(1))
        self._unsaved_messages = 0
        self._save_at = 0.0
        self._backoff = _FIRST_BACKOFF

    def save(self, stand_in: Any = None) -> Mapping[str, Any]:
        state, started = self._state, time.monotonic()
        # Letters that a failed write has begun must go on from the same place.
        if not self._has_begun_letters:
            state.letters_start = _size(self._settings.letters)
        sections = self._worker.sections() | ({} if stand_in is None else {"learner": stand_in})
        try:
            self._checkpoints.save(sections, state.messages)
        except OSError as error:  # Some of these would pass for a broker's.
            raise CheckpointError(
                f"{error.filename} cannot be written: {error.strerror}"
            ) from error
        self._saved, self._owes_commit = dict(state.positions), True
        # The next checkpoint will say that these letters have been written.
        self._is_dirty, self._unsaved_messages = bool(state.letters), 0
        self._write_letters()
        now = time.monotonic()
        self._save_at = now + max(_SAVE_SECONDS, (now - started) / _SAVE_SHARE)
        return self._saved

    def report_loss(self, partition: str, count: int | None) -> None:
        self._state.lost += count or 0
        self._is_dirty = True
        log.warning(
            "%s: retention removed %s before they were read; keep messages for longer",
            partition,
            "an unknown number of messages, if any," if count is None else f"{count} messages",
        )

    def report_partitions(self, at_end: Mapping[str, bool]) -> Collection[str]:
        before, self._state.at_end = self._state.at_end.keys(), dict(at_end)
        if self._shares_keys and (left := sorted(before - at_end.keys())):
            log.warning(
                "%s moved to another member. The models of its keys stay in this checkpoint, and "
                "that member learns those keys anew",
                ", ".join(left),
            )
        if self._shares_keys and (came := sorted(at_end.keys() - before)):
            log.warning(
                "%s came to this member. Its keys go on without whatever another has learned",
                ", ".join(came),
            )
        return self._state.merge.ahead()

    @property
    def _shares_keys(self) -> bool:
        options = self._state.schema.options if self._state.schema else self._settings.options
        return bool(options.key and getattr(self._source, "group", None))

    async def run(self) -> None:
        self._write_letters()
        # Before the broker hears our name, which a restart must find again.
        self.save()
        if self._state.schema is None:
            log.info(
                "Learning and predictions begin once %d labelled messages (--sample) have shown "
                "how to read the columns",
                self._settings.sample,
            )
        if self._shares_keys:
            log.warning(
                "With --key and --group, a key's model learns only the messages that this member "
                "gets. Kafka keeps a key together if it is the message's key, and Redis does not"
            )
        try:
            while not await self._connect_and_consume():
                await self._back_off()
        except asyncio.CancelledError:
            await self._finish_batch()
            raise
        finally:
            await self._stop()

    async def _connect_and_consume(self) -> bool:
        """Return whether the run is over, as opposed to interrupted by an outage."""
        try:
            await self._source.open(self)
            self._is_open = self._owes_commit = True
            log.info("Connected as %s", self.name)
            await self._consume()
        except _OUTAGES as error:
            log.warning("The source is unavailable, and will be tried again: %s", error)
            return False
        return True

    async def _consume(self) -> None:
        patience = self._settings.stop_when_idle
        await self._work_off()
        idle_since = time.monotonic()
        while (messages := await _see_through(self._fetch())) is not None:
            await self._work_off()
            self._backoff = _FIRST_BACKOFF
            if messages:
                idle_since = time.monotonic()
            elif time.monotonic() - idle_since >= (math.inf if patience is None else patience):
                break
        self._worker.end_messages()
        await self._work_off()

    async def _fetch(self) -> Sequence[Message] | None:
        messages = await self._source.fetch()
        self._worker.take(messages or ())
        self._unsaved_messages += len(messages or ())
        self._is_dirty |= bool(messages) or self.positions != self._saved
        return messages

    async def _work_off(self) -> None:
        """Nothing is fetched until the last batch is done, so a slow model slows the fetching."""
        state = self._state
        while True:
            _heed_cancellation()
            has_more = self._worker.work(_SLICE_SECONDS)
            self._is_dirty |= self._worker.has_changed
            self._worker.has_changed = False
            self._heed_requests()
            self._status.update(connected=True)
            if state.predictions or state.alerts:
                await _see_through(self._publish())
            every = self._settings.rows_between_saves(len(state.learners), len(state.join.halves))
            if (
                self._unsaved_messages >= every
                or len(state.letters) >= _MAX_LETTERS
                or (self._is_dirty and time.monotonic() >= self._save_at)
            ):
                self.save()
            await self._commit()
            if not has_more:
                return
            await asyncio.sleep(0)

    async def _publish(self) -> None:
        state, settings = self._state, self._settings
        owed = (state.predictions, settings.predictions), (state.alerts, settings.alerts)
        for messages, destination in owed:
            if destination and (sent := messages[:]):
                await self._source.publish(destination, [Message(*fields) for fields in sent])
                del messages[: len(sent)]
                self._is_dirty = True

    async def _commit(self) -> None:
        if self._owes_commit:
            self._owes_commit = False
            await self._source.commit(self._saved)

    def _write_letters(self) -> None:
        """They go into a checkpoint first and into their file second, so that each comes once."""
        state, path = self._state, self._settings.letters
        if not state.letters:
            return
        self._has_begun_letters = True
        # Opened each time, so that the file can be rotated.
        with naming(path), open(path, "a+b") as file:
            file.seek(state.letters_start)
            present = file.read(len(state.letters))
            if _size(path) < state.letters_start or not state.letters.startswith(present):
                log.warning("%s has changed, so its latest letters are written again", path)
                present = b""
            file.write(state.letters[len(present) :])
            file.flush()
            os.fsync(file.fileno())
        state.letters, self._has_begun_letters = bytearray(), False

    def _heed_requests(self) -> None:
        for request in _requests.take(self._settings.checkpoint):
            settled = self._worker.overrule(request.key, request.indices, releases=request.releases)
            self.save()
            request.answer(settled)

    async def _back_off(self) -> None:
        self._heed_requests()
        if self._is_dirty:
            self.save()
        await self._close()
        _heed_cancellation()
        self._status.update(connected=False)
        # At random, so that a group's members do not all return at once. The generator is our own,
        # since a model may draw from the shared one.
        await asyncio.sleep(self._backoff * random.SystemRandom().uniform(0.5, 1))
        self._backoff = min(2 * self._backoff, _LAST_BACKOFF)

    async def _finish_batch(self) -> None:
        """No other member of a group will get these messages, and this one may never come back."""
        self._worker.work(_GRACE_SECONDS)
        if self._is_open:
            with contextlib.suppress(*_OUTAGES):
                await asyncio.wait_for(self._publish(), _GRACE_SECONDS)

    async def _stop(self) -> None:
        try:
            if self._worker.is_whole:
                self.save(stand_in := self._worker.stand_in())
                if self._is_dirty:
                    self.save(stand_in)
                if self._is_open:
                    with contextlib.suppress(*_OUTAGES):
                        await asyncio.wait_for(self._commit(), _GRACE_SECONDS)
                self._status.update(connected=False, is_last=True)
        finally:
            await self._close()

    async def _close(self) -> None:
        self._is_open = False
        with contextlib.suppress(*_OUTAGES):
            await asyncio.wait_for(self._source.close(), _GRACE_SECONDS)


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0


async def _see_through(step: Awaitable[_T]) -> _T:
    """Cut short by a stop, a fetch would leave entries pending, and a write would be repeated."""
    task = asyncio.ensure_future(step)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(task, _GRACE_SECONDS)
        raise


def _heed_cancellation() -> None:
    """In Python 3.11, a client's `asyncio.wait_for` swallows one that comes as its wait ends."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
