"""Turns JSON lines, broker messages and other nested mappings into flat records."""

from __future__ import annotations

import contextlib
import functools
import json
import numbers
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any

from ._limits import MAX_COLUMNS, MAX_DEPTH, MAX_LINE
from ._rows import INVALID, PREFIX, REASON, RESERVED, TEXT, BadRow, InputError, Record, Row, quoted

_SCALARS = frozenset({str, int, float, bool, type(None)})
_SHAPES = 16
# The most that Parquet has.
_DECIMAL_DIGITS = 76
# Schema Registry starts a message with a zero byte and the four bytes of a schema's number.
_REGISTRY_BYTES = 5
# A console consumer prints a topic or key first, and a key may be a JSON object itself.
_BEFORE = re.compile(r"(?:\{.*?\}[\t|:;-]\s*+|[^{}]++)(?=\{)")
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, which is the limit"


def read_message(payload: bytes | str | Mapping[Any, Any], source: str = "", line: int = 0) -> Row:
    """A JSON object or a mapping as a flat record. Whatever is wrong with it gives a `BadRow`.

    >>> read_message(b'{"wind": {"speed": 3}, "gusts": [4, 6]}').cells
    {'wind.speed': 3, 'gusts.0': 4, 'gusts.1': 6}
    >>> read_message(r'site/roof {"payload": "{\\"load\\": 4}"}').cells
    {'payload.load': 4, 'before_json': 'site/roof'}
    """
    try:
        cells: dict[str, Any] = {}
        opened: list[str] = []
        message = _decode(payload) if isinstance(payload, (bytes, str)) else payload
        if not isinstance(message, (dict, Mapping)):
            raise InputError(
                "not a JSON object", advice='each event must look like {"name": value}'
            )
        types = set(map(type, values := list(message.values())))
        is_flat = types <= _SCALARS and not (str in types and _may_hold_json(payload, values))
        if is_flat and (names := _plain(tuple(message))):
            return Record(source, line, names, values)
        _flatten(message.items(), "", 1, cells, opened, MAX_LINE)
    except InputError as error:
        return BadRow(source, line, _raw_text(payload), error.reason)
    record = Record(source, line, tuple(cells), list(cells.values()), opened)
    return revive(record) if TEXT in cells else record


def _may_hold_json(payload: object, values: list[Any]) -> bool:
    """Whether any of a message's values could be a string that holds a JSON object."""
    if isinstance(payload, str):  # Quotes inside a string are escaped.
        return "\\" in payload
    return any(value[:1] == "{" for value in values if type(value) is str)


@functools.lru_cache(maxsize=_SHAPES)
def _plain(keys: tuple[Any, ...]) -> tuple[str, ...] | None:
    """The keys, if they can be column names as they are. Most messages repeat the last one's."""
    are_names = all(type(key) is str and key == key.strip() for key in keys)
    return keys if are_names and len(keys) <= MAX_COLUMNS and TEXT not in keys else None


def _raw_text(payload: object) -> str:
    """A bad message as text that is safe to write."""
    if isinstance(payload, bytes):
        return payload[:MAX_LINE].decode(errors="backslashreplace")
    try:
        return str(payload)[:MAX_LINE].encode(errors="backslashreplace").decode()
    except RecursionError:
        return "{...}"


def _repeated(name: str) -> InputError:
    return InputError(f"the key {quoted(name)} appears twice", advice="rename one")


def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a dictionary. A repeated key raises `InputError`."""
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _repeated(Counter(name for name, _ in pairs).most_common(1)[0][0])
    return members


DECODER = json.JSONDecoder(object_pairs_hook=unique)


def _decode(payload: bytes | str) -> Any:
    """Parse a message's JSON, also behind Schema Registry's prefix, a topic or a key."""
    if len(payload) > MAX_LINE:
        raise InputError(f"longer than {MAX_LINE:,} characters, which is the limit")
    if isinstance(payload, bytes) and payload[:1] == b"\0" and len(payload) > _REGISTRY_BYTES:
        payload = payload[_REGISTRY_BYTES:]
        if not payload.lstrip().startswith(b"{"):
            cause = "Avro or Protobuf behind Schema Registry's five-byte prefix"
            raise InputError(cause, advice="have the producer write JSON")
    try:
        text = payload.decode("utf-8-sig") if isinstance(payload, bytes) else payload
        try:
            message = DECODER.decode(text)
        except json.JSONDecodeError:
            if not (before := _BEFORE.match(text.lstrip())):
                raise
            # Spaces in its place keep the count of characters right, for an error.
            message = DECODER.decode(text.lstrip()[before.end() :].rjust(len(text)))
            message.setdefault(PREFIX, before[0].strip(" \t|:;,=-"))
        if type(message) is str:
            message = _opened(message)
        if "\\ud" in text or "\\uD" in text:
            # Half a surrogate pair decodes, but could never be written out again.
            json.dumps(message, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        raise InputError(f"broken JSON: {problem} at character {error.pos + 1}") from None
    except UnicodeError:
        raise InputError("not valid UTF-8 text") from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except InputError:
        raise
    except ValueError:
        raise InputError("a number has too many digits") from None
    return message


def _opened(text: str) -> Any:
    """The object in a string of JSON. Any other text stays as it is."""
    with contextlib.suppress(InputError):
        return _decode(text) if text.startswith("{") else text
    return text


def _flatten(
    members: Iterable[tuple[Any, Any]],
    prefix: str,
    depth: int,
    cells: dict[str, Any],
    opened: list[str],
    room: int,
) -> int:
    """Fill `cells` and `opened`, and return what is left of the `room` for the cells' names."""
    if depth > MAX_DEPTH:
        raise InputError(TOO_DEEP)
    for key, value in members:
        name = f"{prefix}{key}".strip()
        # A key is repeated in the name of all that it holds, so a short line can have long names.
        if (room := room - len(name)) < 0:
            raise InputError(
                f"the names of its columns, such as {quoted(name)}, come to more than "
                f"{MAX_LINE:,} characters, which is the limit",
                advice="shorten the keys",
            )
        if type(value) is str and value[:1] == "{" and not name.startswith(RESERVED):
            value = _opened(value)
            opened.append(name)
        if type(value) not in _SCALARS:
            if hasattr(value, "tolist"):  # A NumPy number or array.
                value = value.tolist()
            if isinstance(value, Mapping | list | tuple):
                inner = value.items() if isinstance(value, Mapping) else enumerate(value)
                room = _flatten(inner, name + ".", depth + 1, cells, opened, room)
                continue
            value = as_cell(value)
        if name in cells:
            raise _repeated(name)
        if len(cells) == MAX_COLUMNS:
            raise InputError(f"more than {MAX_COLUMNS:,} columns, which is the limit")
        cells[name] = value
    return room


def as_cell(value: Any) -> Any:
    """A value from Parquet or Python as JSON would have it."""
    if type(value) in _SCALARS:
        return value
    if (differs := value != value) is True or differs is value:  # NaT, or the NA of pandas.
        return None
    if isinstance(value, Decimal) and value.is_finite() and value.adjusted() < _DECIMAL_DIGITS:
        # As floats, long keys would collide.
        return int(value) if value == int(value) else float(value)
    if isinstance(value, numbers.Real | Decimal):
        return float(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def revive(record: Record) -> Row:
    """The bad row that a dead letter was made from if it had no cells, or else the record."""
    cells = record.cells
    if cells.get(TEXT) and all(v in ("", None) for k, v in cells.items() if RESERVED not in k):
        reason = str(cells.get(REASON)).removeprefix(INVALID)
        return BadRow(record.file, record.line, str(cells[TEXT]), reason)
    return record
