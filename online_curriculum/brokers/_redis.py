"""Redis and Valkey Streams, through a consumer group.

The server keeps each entry that it delivers pending under the consumer's name, until XACK.
XREADGROUP with an ID gives that consumer's pending entries after it, without their fields if they
have been trimmed since. With ">" it gives new entries, and passes over trimmed ones in silence.
"""

from __future__ import annotations

import contextlib
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

from online_curriculum._extras import require
from online_curriculum._reading._cells import is_number
from online_curriculum._reading._limits import MAX_LINE
from online_curriculum.brokers._address import Address
from online_curriculum.brokers._protocol import (
    BATCH,
    FETCH_SECONDS,
    REPLY_SECONDS,
    Message,
    Progress,
    Source,
    spell,
)

_log = logging.getLogger("online_curriculum.brokers")

_SCHEMES = {"redis": "redis", "rediss": "rediss", "valkey": "redis", "valkeys": "rediss"}
_FORM = "redis://[USER:PASSWORD@]HOST[:PORT][/DB]/STREAM"
_START = (0, 0)
# What a server answers for a while as it restarts, fails over, or loses the stream.
_PASSING = ("NOGROUP", "UNBLOCKED", "BUSY ", "LOADING", "MASTERDOWN", "READONLY", "no such key")

_LUA_HELPERS = """
local stream, group = KEYS[1], ARGV[1]
local function named(list)
    local fields = {}
    for i = 1, #list, 2 do fields[list[i]] = list[i + 1] end
    return fields
end
local function describe()
    if redis.call('EXISTS', stream) == 0 then return nil, 0, '0-0' end
    local info, found = named(redis.call('XINFO', 'STREAM', stream)), nil
    for _, other in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
        if named(other).name == group then found = named(other) end
    end
    return found, (info['entries-added'] or 0) - info.length, info['last-generated-id']
end
local found, removed, last_id = describe()
"""
# A group of our own is ahead of the checkpoint if that is an older copy: the next entry has been
# delivered, and is not pending. Such a group starts again. Returns the stream's last ID.
_JOIN = (
    _LUA_HELPERS
    + """
local is_private, after = ARGV[2] == '1', '(' .. ARGV[3]
if found and is_private then
    local entry = redis.call('XRANGE', stream, after, found['last-delivered-id'], 'COUNT', 1)[1]
    if entry and #redis.call('XPENDING', stream, group, entry[1], entry[1], 1) == 0 then
        redis.call('XGROUP', 'DESTROY', stream, group)
        found = nil
    end
end
if not found then
    redis.call('XGROUP', 'CREATE', stream, group, '0', 'MKSTREAM', 'ENTRIESREAD', removed)
end
return last_id
"""
)
# Once all that the group has read is gone, any more entries removed than read went unread. Setting
# the group's counter reports them once. XDEL can void the counter, which gives a count of -1.
_COUNT_LOST = (
    _LUA_HELPERS
    + """
if not found then return redis.error_reply('NOGROUP the consumer group is gone') end
local delivered, read, lost = found['last-delivered-id'], found['entries-read'], 0
if removed > (read or 0) and #redis.call('XRANGE', stream, '-', delivered, 'COUNT', 1) == 0 then
    if read then lost = removed - read elseif delivered ~= last_id then lost = -1 end
    redis.call('XGROUP', 'SETID', stream, group, delivered, 'ENTRIESREAD', removed)
end
return {lost, delivered}
"""
)
# Asking the server what is pending also covers what was delivered before a crash.
_ACKNOWLEDGE = """
local pending = redis.call('XPENDING', KEYS[1], ARGV[1], '-', ARGV[3], ARGV[4], ARGV[2])
for i, entry in ipairs(pending) do pending[i] = entry[1] end
return #pending > 0 and redis.call('XACK', KEYS[1], ARGV[1], unpack(pending)) or 0
"""


class RedisSource(Source):
    """A stream in Redis 7 or later, or in Valkey. Needs the extra `redis`.

    An entry's fields are the event's columns, or its only field holds the event as JSON.

    Parameters
    ----------
    url
        `redis://[USER:PASSWORD@]HOST[:PORT][/DB]/STREAM`, or `rediss://` for TLS.
    group
        Consumers in one group divide the entries, and each has its own model. By default the
        checkpoint has a group to itself, and so sees every entry.
    options
        Connection options of redis-py, such as `ssl_ca_certs`. The URL's query can hold them too.

    Examples
    --------
    >>> RedisSource("redis://:secret@localhost/orders")
    RedisSource(stream='orders')

    """

    def __init__(
        self, url: str, *, group: str | None = None, options: Mapping[str, Any] | None = None
    ) -> None:
        self._address = address = Address(url, options, _SCHEMES, _FORM)
        try:
            _ = address.parts.port
        except ValueError:
            raise address.misspelt from None
        has_db = bool(address.path) and address.path[0].isdecimal()
        self._db = address.path[0] if has_db else ""
        self._stream = "/".join(address.path[has_db:])
        if not self._stream:
            raise ValueError(f"the URL names no stream; it must look like {_FORM}")
        self._redis = require("redis.asyncio", "redis")
        self._shared_group = group
        self._client: Any = None

    def __repr__(self) -> str:
        return f"RedisSource(stream={self._stream!r})"

    async def open(self, progress: Progress) -> None:
        self._progress = progress
        self._group = self._shared_group or progress.name
        position = progress.positions.get(self._stream, _START)
        # While this is set, entries that were delivered but never saved are being read again.
        self._pending_after = spell(position)
        try:
            self._client = self._connect()
        except (TypeError, ValueError) as error:
            raise ValueError(f"bad Redis option: {self._address.redact(error)}") from None
        with self._errors():
            is_private = int(not self._shared_group)
            last_id = await self._script(self._client, _JOIN, is_private, spell(position))
        if _offset(last_id) < position:
            _log.warning(
                "%s ends at %s, before the checkpoint's %s, so the server has lost entries or is "
                "another one; entries up to the checkpoint's ID will count as redelivered",
                *(self._stream, last_id.decode(), spell(position)),
            )
        elif _offset(last_id) == _START:
            _log.warning("The stream %s has never had an entry; waiting for one", self._stream)

    async def fetch(self) -> list[Message]:
        with self._errors():
            entries = await self._read_pending() or await self._read_new()
        return [Message(self._stream, _offset(id_), _value(fields)) for id_, fields in entries]

    async def commit(self, positions: Mapping[str, Any]) -> None:
        arguments = self._progress.name, spell(positions.get(self._stream, _START)), BATCH
        with self._errors():
            while await self._script(self._client, _ACKNOWLEDGE, *arguments) == BATCH:
                pass

    async def publish(self, destination: str, predictions: Sequence[Message]) -> None:
        if destination == self._stream:
            raise ValueError(f"predictions would be read back from {destination}; name another")
        pipeline = self._client.pipeline(transaction=False)
        for prediction in predictions:
            pipeline.xadd(destination, {"data": prediction.value})
        with self._errors():
            await pipeline.execute()

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with self._errors():
                await client.aclose()

    def _connect(self) -> Any:
        # Replies are read in the older protocol's shape. The pool must know that from its start.
        parts, options = self._address.parts, {**self._address.options, "protocol": 2}
        # The client converts the options that it finds in a URL from text to their types.
        query = urlencode({name: v for name, v in options.items() if isinstance(v, str)})
        client = self._redis.from_url(
            f"{_SCHEMES[parts.scheme]}://{parts.netloc}/{self._db}?{query}",
            **{"socket_timeout": REPLY_SECONDS, "socket_connect_timeout": REPLY_SECONDS} | options,
        )
        # If the client sent a read again, the entries in the lost reply would be passed over.
        no_retry = self._redis.retry.Retry(require("redis.backoff", "redis").NoBackoff(), 0)
        pool = client.connection_pool
        pool.connection_kwargs.update(retry=no_retry, decode_responses=False)
        pool.make_connection()  # This refuses an unknown option, and does not connect.
        # Its own parser is slower, and would hide a field that appears twice.
        client.set_response_callback("XREADGROUP", lambda reply, **_: reply[0][1] if reply else [])
        return client

    def _script(self, client: Any, script: str, *arguments: Any) -> Any:
        return client.eval(script, 1, self._stream, self._group, *arguments)

    def _read(self, client: Any, after: Any) -> Any:
        return client.xreadgroup(self._group, self._progress.name, {self._stream: after}, BATCH)

    async def _read_pending(self) -> list[Any]:
        while self._pending_after:
            entries = await self._read(self._client, self._pending_after)
            self._pending_after = entries[-1][0] if entries else None
            if gone := [id_ for id_, fields in entries if not fields]:
                self._progress.report_loss(self._stream, len(gone))
                self._progress.save()
                await self._client.xack(self._stream, self._group, *gone)
            if len(gone) < len(entries):
                return [entry for entry in entries if entry[1]]
        return []

    async def _read_new(self, *, wait: bool = True) -> Any:
        # One transaction, so that nothing is trimmed between the count and the read.
        transaction = self._client.pipeline(transaction=True)
        self._script(transaction, _COUNT_LOST)
        self._read(transaction, ">")
        (lost, delivered), entries = await transaction.execute()
        if lost:
            self._progress.report_loss(self._stream, lost if lost > 0 else None)
        if entries or not wait:
            return entries
        # A transaction cannot block, so wait with a read that takes nothing from the group.
        arrived = await self._client.xread({self._stream: delivered}, 1, int(FETCH_SECONDS * 1000))
        return await self._read_new(wait=False) if arrived else []

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        redis = self._redis
        try:
            yield
        except redis.RedisError as error:
            text = f"Redis: {self._address.redact(error)}"
            if isinstance(error, redis.AuthenticationError):
                raise PermissionError(f"{text} Check the user and password.") from None
            if isinstance(error.__context__, FileNotFoundError):
                raise ValueError(
                    "bad Redis option: the file of ssl_ca_certs, ssl_certfile or ssl_keyfile "
                    "does not exist"
                ) from None
            lapses = redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError
            if isinstance(error, lapses) or any(word in str(error) for word in _PASSING):
                raise ConnectionError(text) from None
            raise RuntimeError(
                f"{text}; it takes Redis 7 or Valkey, keys that are streams, and the right to run "
                "stream commands and scripts"
            ) from None


def _offset(entry_id: bytes) -> tuple[int, int]:
    milliseconds, _, sequence = entry_id.partition(b"-")
    return int(milliseconds), int(sequence)


def _value(fields: list[bytes]) -> bytes | str | dict[str, str]:
    """An entry as a message. One that is malformed becomes one that fails for the same reason."""
    try:
        texts = list(map(bytes.decode, fields))
    except UnicodeDecodeError:
        return b" ".join(fields)
    names, values = texts[::2], texts[1::2]
    if len(values) == 1 and not is_number(values[0]):
        return fields[1]
    if len("".join(texts)) > MAX_LINE:
        return b" ".join(fields)
    cells = dict(zip(names, values))  # noqa: B905
    if len(cells) < len(names):
        members = (json.dumps({n: v})[1:-1] for n, v in zip(names, values, strict=True))
        return "{" + ", ".join(members) + "}"
    return cells
