"""The rows of a JSON array or an API's reply, as the text that a JSON Lines file would have."""

from __future__ import annotations

import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from typing import Any

from .._limits import MAX_DEPTH, MAX_DOCUMENT, MAX_LINE
from .._messages import DECODER, TOO_DEEP, read_message
from .._names import fold
from .._rows import TOO_LONG, BadRow, InputError, Record, listed

ARRAY_START = re.compile(r"\s*\[\s*\{")

_NEXT = re.compile(r"[^\s,\ufeff]|\Z")
_BLOCK = 16_384
# This only finds where an element ends. `read_message` judges it.
_SCAN = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).raw_decode

_Object = dict[str, Any]
# Its labels, and its rows.
_Series = tuple[_Object, list[_Object]]


def elements(text: str, read: Callable[[int], str]) -> Iterator[str]:
    """`text` is what was read already. Arrays that were joined with `cat` follow each other."""
    at, is_open = 0, False
    while text:
        at = next(_NEXT.finditer(text, at)).start()
        if at == len(text):
            text, at = read(_BLOCK), 0
        elif text[at] == ("]" if is_open else "["):
            at, is_open = at + 1, not is_open
        elif is_open:
            text, start, at = _element(text, at, read)
            yield text[start:at]
        else:
            raise InputError("there is text after the JSON array", advice="remove it")
    if is_open:
        raise InputError(
            "the JSON array is not closed", advice="copy the file again, or end it with ]"
        )


def _element(text: str, start: int, read: Callable[[int], str]) -> tuple[str, int, int]:
    """The text, with more of it if need be, and where the element starts and ends in that."""
    while True:
        try:
            end = _SCAN(text, start)[1]
            # A number may go on in the next block.
            if text[end - 1] == "}" or text[end : end + 1] not in ".eE":
                return text, start, end
            problem = "the file ends in a value"
        except json.JSONDecodeError as error:
            problem = error.msg.removesuffix(" at").removesuffix(" starting")
            if len(text) - start > MAX_LINE and (
                error.pos - start > MAX_LINE or problem == "Unterminated string"
            ):
                raise InputError(TOO_LONG) from None
        except RecursionError:
            raise InputError(TOO_DEEP) from None
        size = len(text) - start
        if size > MAX_LINE or not (more := read(max(_BLOCK, size))):
            raise InputError(
                f"broken JSON in this element of the array: {problem}", advice="fix it"
            )
        text, start = text[start:] + more, 0


def peek_reply(text: str, reader: io.TextIOWrapper, wanted: Collection[str]) -> tuple[str, bool]:
    """`text` with what more had to be read, and whether it starts a reply and not JSON Lines."""
    text, document, end = _document(text, reader)
    spans_lines = "\n" in text[:end].strip() or text.lstrip().startswith("{\n")
    return text, spans_lines or bool(_rows(document, wanted, ()))


def reply_rows(
    text: str, reader: io.TextIOWrapper, wanted: Collection[str], named: Collection[str]
) -> Iterator[str]:
    """Replies may follow each other, as pages do. One with no list of rows is a row itself."""
    while text := text.lstrip() or reader.read(_BLOCK):
        if not text[0].isspace():
            text, document, end = _document(text, reader)
            if not end:
                raise InputError(f"broken JSON in this reply: {document}", advice="fetch it again")
            rows = _rows(document, wanted, named)
            if not rows and isinstance(read_message(document), BadRow):
                raise InputError(f"this reply has no list of rows with {listed([*wanted])}")
            yield from map(json.dumps, rows or [document])
            text = text[end:]


def _document(text: str, reader: io.TextIOWrapper) -> tuple[str, Any, int]:
    """The text with enough more; its first value, or what is wrong; where that ends, or 0."""
    while True:
        text += "" if text.endswith("\n") else reader.readline(MAX_DOCUMENT)
        try:
            return text, *DECODER.raw_decode(text, len(text) - len(text.lstrip()))
        except (ValueError, RecursionError) as error:
            if len(text) > MAX_DOCUMENT:
                cause = f"longer than {MAX_DOCUMENT:,} characters, which is the limit for a reply"
                raise InputError(cause, advice="convert it to JSON Lines, as jq -c does") from None
            # No string or number spans lines, so only an error at the very end asks for more.
            is_cut = getattr(error, "pos", 0) >= len(text.rstrip())
            if not (is_cut and (more := reader.read(len(text)))):
                return text, error, 0
            text += more


def _rows(reply: Any, wanted: Collection[str], named: Collection[str]) -> list[_Object]:
    """The rows that have a `wanted` column, unless the reply has it as one row would.

    They gain the labels that tell their series apart, and those that a flag has `named`.
    """
    names, row = set(map(fold, wanted)), read_message(reply)
    if isinstance(row, Record) and not names.isdisjoint(map(fold, row.names)):
        return []
    found = list(_series(reply, {}, names | {name.split(".")[0] for name in names}, MAX_DEPTH))
    pairs = {pair for labels, _ in found for pair in labels.items()}
    counts, named = Counter(name for name, _ in pairs), set(map(fold, named))
    kept = sorted(name for name, count in counts.items() if count > 1 or fold(name) in named)
    return [{n: labels.get(n) for n in kept} | row for labels, rows in found for row in rows]


def _series(value: Any, labels: _Object, names: set[str], depth: int) -> Iterator[_Series]:
    """Each list of rows with one of the `names`, and the labels of the objects around it."""
    if not (depth and isinstance(value, dict)):
        return
    if value.get("resultType") in ("matrix", "vector") and "result" in value:
        yield from _prometheus(value["result"])
        return
    labels = labels | {n: v for n, v in value.items() if not isinstance(v, dict | list)}
    lists = {name: inner for name, inner in value.items() if inner and isinstance(inner, list)}
    if len(lists) > 1 and len(set(map(len, lists.values()))) == 1 and names & set(map(fold, lists)):
        # A list for each column.
        yield (
            labels,
            [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)],
        )
        return
    for name, inner in value.items():
        rows = [item for item in lists.get(name, [inner]) if isinstance(item, dict)]
        nested = [series for row in rows for series in _series(row, labels, names, depth - 1)]
        if not nested and name in lists and not names.isdisjoint(map(fold, set(chain(*rows)))):
            yield labels, [row if isinstance(row, dict) else {name: row} for row in inner]
        yield from nested


def _prometheus(result: Any) -> list[_Series]:
    """A column for each metric, and a row for each time at which its labels have a sample."""
    rows: dict[tuple[Any, ...], dict[float, _Object]] = defaultdict(dict)
    try:
        for series in result:
            labels = dict(series["metric"])
            name, by_time = labels.pop("__name__", "value"), rows[tuple(sorted(labels.items()))]
            for time, sample in series["values"] if "values" in series else [series["value"]]:
                by_time.setdefault(time, {"time": time})[name] = sample
        return [(dict(labels), [r[t] for t in sorted(r)]) for labels, r in rows.items()]
    except (KeyError, TypeError, ValueError):
        raise InputError("a series from Prometheus has no [time, value] pairs") from None
