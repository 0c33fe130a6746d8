"""Splits a JSON array or an API's reply into the texts that a JSON Lines file would have."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from .._limits import MAX_DOCUMENT, MAX_LINE
from .._messages import DECODER, TOO_DEEP, read_message
from .._rows import TOO_LONG, BadRow, InputError
from . import failures
from .replies import Replies

ARRAY_START = re.compile(r"\s*\[\s*\{")

_NEXT = re.compile(r"[^\s,\ufeff]|\Z")
_BLOCK = 16_384
# This only finds where an element ends. `read_message` judges it.
_SCAN = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).raw_decode


def elements(text: str, read: Callable[[int], str]) -> Iterator[str]:
    """Yield the text of each element of an array, of which `text` has been read already.

    Arrays that were joined with `cat` follow each other.
    """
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
    """Read on to the end of an element. Returns the text, and the element's start and end in it."""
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


def peek_reply(text: str, reader: io.TextIOWrapper, replies: Replies) -> tuple[str, bool]:
    """Find whether a file that starts with `text` is an API's reply, and not JSON Lines.

    Returns all the text that has been read by then, and the answer.
    """
    text, document, end = _document(text, reader)
    if not replies.is_event(document) and failures.is_only_error(document):
        # With more after it, this could be an event that lacks its target.
        while not text[end:].strip():
            if not (more := reader.readline(_BLOCK)):
                failures.refuse_failure(document, has_rows=False)
                break
            text += more
    spans_lines = "\n" in text[:end].strip() or text.lstrip().startswith("{\n")
    return text, spans_lines or replies.is_reply(document)


def reply_rows(text: str, reader: io.TextIOWrapper, replies: Replies) -> Iterator[str]:
    """Yield the JSON of each row in a file of replies.

    Plain events are streamed. Replies are held to the end, since a later one may add columns to any
    row.
    """
    held = 0
    while text := text.lstrip() or reader.read(_BLOCK):
        if not text[0].isspace():
            text, document, end = _document(text, reader)
            if not end:
                raise InputError(f"broken JSON in this reply: {document}", advice="fetch it again")
            if held or replies.is_reply(document):
                _check_size(held := held + end)
                replies.add(document)
            elif isinstance(read_message(document), BadRow):
                raise replies.no_rows
            else:
                yield json.dumps(document)
            text = text[end:]
    yield from map(json.dumps, replies.rows() if held else ())


def _document(text: str, reader: io.TextIOWrapper) -> tuple[str, Any, int]:
    """Read on until the text holds one whole JSON value.

    Returns the text, the value and where it ends. For broken JSON it returns the text, the error
    and 0.
    """
    while True:
        text += "" if text.endswith("\n") else reader.readline(MAX_DOCUMENT)
        try:
            return text, *DECODER.raw_decode(text, len(text) - len(text.lstrip()))
        except (ValueError, RecursionError) as error:
            _check_size(len(text))
            # No string or number spans lines, so only an error at the very end asks for more.
            is_cut = getattr(error, "pos", 0) >= len(text.rstrip())
            if not (is_cut and (more := reader.read(len(text)))):
                return text, error, 0
            text += more


def _check_size(size: int) -> None:
    if size > MAX_DOCUMENT:
        cause = f"longer than {MAX_DOCUMENT:,} characters, which is the limit for a reply's pages"
        raise InputError(cause, advice="save them in several files, or convert them to JSON Lines")
