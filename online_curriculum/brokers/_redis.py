"""Redis and Valkey Streams, through a consumer group.

The server keeps each entry that it delivers pending under the consumer's name, until XACK.
XREADGROUP with an ID gives that consumer's pending entries after it, without their fields if they
have been trimmed since. With ">" it gives new entries, and passes over trimmed ones in silence.

XCLAIM and XAUTOCLAIM can put entries of any age under our name, so one position cannot say what has
been read. The checkpoint also holds the spans of IDs that have. Only those are acknowledged, and
what is pending for us between them is read, whether a claim or a crash left it there.
"""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from online_curriculum._extras import require
from online_curriculum._reading import MAX_LINE, is_number
from online_curriculum.brokers._client import BATCH, FETCH_SECONDS, Address, check_destination, log
from online_curriculum.brokers._protocol import Message, Progress, Source, spell
from online_curriculum.brokers._redis_connection import SCHEMES, connect, explained

_FORM = "redis://[USER:PASSWORD@]HOST[:PORT][/DB]/STREAM"
_START = (0, 0)

_Id = tuple[int, int]
# The first and the last ID of each run of entries, in order and apart.
_Spans = tuple[tuple[_Id, _Id], ...]

_DESCRIBE = """
local stream, group = KEYS[1], ARGV[1]
local function named(list)
    local fields = {}
    for i = 1, #list, 2 do fields[list[i]] = list[i + 1] end
    return fields
end
local found, removed, last_id = nil, 0, '0-0'
if redis.call('EXISTS', stream) == 1 then
    local info = named(redis.call('XINFO', 'STREAM', stream))
    removed, last_id = (info['entries-added'] or 0) - info.length, info['last-generated-id']
    for _, other in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
        if named(other).name == group then found = named(other) end
    end
end
"""
# A group of our own is ahead of the checkpoint if that is an older copy: the next entry has been
# delivered, and is not pending. Such a group starts again. Returns the stream's last ID.
_JOIN = f"""{_DESCRIBE}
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
# Once all that the group has read is gone, any more entries removed than read went unread. Setting
# the group's counter reports them once. XDEL can void the counter, which gives a count of -1.
_COUNT_LOST = f"""{_DESCRIBE}
if not found then return redis.error_reply('NOGROUP the consumer group is gone') end
local delivered, read, lost = found['last-delivered-id'], found['entries-read'], 0
if removed > (read or 0) and #redis.call('XRANGE', stream, '-', delivered, 'COUNT', 1) == 0 then
    if read then lost = removed - read elseif delivered ~= last_id then lost = -1 end
    redis.call('XGROUP', 'SETID', stream, group, delivered, 'ENTRIESREAD', removed)
end
return {{lost, delivered}}
"""
# Asking the server what is pending also covers what was delivered before a crash.
_ACKNOWLEDGE = """
local pending = redis.call('XPENDING', KEYS[1], ARGV[1], ARGV[4], ARGV[5], ARGV[3], ARGV[2])
for i, entry in ipairs(pending) do pending[i] = entry[1] end
return #pending > 0 and redis.call('XACK', KEYS[1], ARGV[1], unpack(pending)) or 0
"""
# For each pair of bounds, how many entries are pending for us, or -1 if none is for anyone.
_SURVEY = """
local counts = {}
for i = 4, #ARGV, 2 do
    local function count(...)
        return #redis.call('XPENDING', KEYS[1], ARGV[1], ARGV[i], ARGV[i + 1], ...)
    end
    counts[#counts + 1] = count(1) == 0 and -1 or count(ARGV[3], ARGV[2])
end
return counts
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
    >>> from online_curriculum.brokers import RedisSource
    >>> RedisSource("redis://:secret@localhost/orders")
    RedisSource(stream='orders')

    """

    def __init__(
        self, url: str, *, group: str | None = None, options: Mapping[str, Any] | None = None
    ) -> None:
        self._address = address = Address(url, options, SCHEMES, _FORM)
        try:
            _ = address.parts.port
        except ValueError:
            raise address.misspelt from None
        has_db = bool(address.path) and address.path[0].isdecimal()
        self._db = address.path[0] if has_db else ""
        self._stream = "/".join(address.path[has_db:])
        if has_db and str(address.options.get("db", self._db)) != self._db:
            raise ValueError("the option db names another database than the URL; leave one out")
        if not self._stream:
            raise ValueError(f"the URL names no stream; it must look like {_FORM}")
        # Names in the positions: the partition of claimed entries, and the place of the spans.
        self._claimed, self._spans_key = f"{self._stream}/claimed", f"{self._stream}/read"
        self._redis = require("redis.asyncio", "redis")
        self._explained = functools.partial(explained, self._redis, address)
        self.group = group
        self._client: Any = None

    def __repr__(self) -> str:
        return f"RedisSource(stream={self._stream!r})"

    async def open(self, progress: Progress) -> None:
        self._progress = progress
        self._group_name = self.group or progress.name
        position = progress.positions.get(self._stream, _START)
        self._client = connect(self._redis, self._address, self._db)
        with self._explained():
            is_private = int(not self.group)
            last_id = await self._script(self._client, _JOIN, is_private, spell(position))
        if _offset(last_id) < position:
            log.warning(
                "%s ends at %s, before the checkpoint's %s, so the server has lost entries or is "
                "another one; entries up to the checkpoint's ID will count as redelivered",
                *(self._stream, last_id.decode(), spell(position)),
            )
        elif _offset(last_id) == _START:
            log.warning("The stream %s has never had an entry; waiting for one", self._stream)

    async def fetch(self) -> list[Message]:
        with self._explained():
            while entries := await self._read_pending():
                # Others' entries may lie between these, so each is a span by itself.
                if messages := self._take(entries, zip(entries, entries, strict=True)):
                    return messages
            entries = await self._read_new()
        return self._take(entries, [(entries[0], entries[-1])]) if entries else []

    async def commit(self, positions: Mapping[str, Any]) -> None:
        with self._explained():
            for first, last in self._spans(positions):
                arguments = self._progress.name, BATCH, spell(first), spell(last)
                while await self._script(self._client, _ACKNOWLEDGE, *arguments) == BATCH:
                    pass

    async def publish(self, destination: str, predictions: Sequence[Message]) -> None:
        check_destination(destination, self._stream)
        pipeline = self._client.pipeline(transaction=False)
        for prediction in predictions:
            pipeline.xadd(destination, {"data": prediction.value})
        with self._explained():
            await pipeline.execute()

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with self._explained():
                await client.aclose()

    def _script(self, client: Any, script: str, *arguments: Any) -> Any:
        return client.eval(script, 1, self._stream, self._group_name, *arguments)

    def _spans(self, positions: Mapping[str, Any]) -> _Spans:
        return positions.get(self._spans_key) or ((_START, positions.get(self._stream, _START)),)

    def _take(self, entries: list[Any], runs: Iterable[tuple[Any, Any]]) -> list[Message]:
        """Note the runs of entries as read, and make messages of the entries that are left."""
        positions, messages, gone = self._progress.positions, [], 0
        spans, position = self._spans(positions), positions.get(self._stream, _START)
        for entry_id, fields in entries:
            offset = _offset(entry_id)
            is_new = offset > spans[-1][1] or not any(a <= offset <= b for a, b in spans)
            if fields:
                partition = self._claimed if is_new and offset <= position else self._stream
                messages.append(Message(partition, offset, _value(fields)))
            elif is_new:
                gone += 1
        if gone:
            self._progress.report_loss(self._stream, gone)
        positions.pop(self._claimed, None)  # Claims come in any order.
        read = [(_offset(first[0]), _offset(last[0])) for first, last in runs]
        positions[self._spans_key] = _united([*spans, *read])
        return messages

    def _read(self, client: Any, after: str, count: int = BATCH) -> Any:
        return client.xreadgroup(
            self._group_name, self._progress.name, {self._stream: after}, count
        )

    async def _read_pending(self) -> Any:
        """Our oldest entries between the spans. A gap in which nothing is pending is closed."""
        positions = self._progress.positions
        spans = self._spans(positions)
        gaps = [(before[1], after[0]) for before, after in itertools.pairwise(spans)]
        bounds = [f"({spell(end)}" for gap in gaps for end in gap]
        bounds += f"({spell(spans[-1][1])}", "+"
        counts = await self._script(self._client, _SURVEY, self._progress.name, BATCH, *bounds)
        if closed := [gap for gap, count in zip(gaps, counts, strict=False) if count < 0]:
            positions[self._spans_key] = _united([*spans, *closed])
        for (_, last), count in zip(spans, counts, strict=True):
            if count > 0:
                return await self._read(self._client, spell(last), count)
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


def _united(spans: Iterable[tuple[_Id, _Id]]) -> _Spans:
    united: list[tuple[_Id, _Id]] = []
    for first, last in sorted(spans):
        if united and first <= united[-1][1]:
            united[-1] = united[-1][0], max(last, united[-1][1])
        else:
            united.append((first, last))
    return tuple(united)


def _offset(entry_id: bytes) -> _Id:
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
