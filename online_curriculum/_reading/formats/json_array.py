"""The elements of a JSON array, one at a time, as the text that a JSON Lines file would have."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator

from .._limits import MAX_LINE
from .._messages import TOO_DEEP
from .._rows import TOO_LONG, InputError

OPENING = re.compile(r"\s*\[\s*\{")

_NEXT = re.compile(r"[^\s,\ufeff]|\Z")
_BLOCK = 16_384
# This only finds where an element ends. `read_message` judges it.
_SCAN = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).raw_decode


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
