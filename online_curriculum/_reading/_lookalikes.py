"""Text formats that are not read, and that would pass for tables."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ._rows import InputError

# The first features show the format.
_SEARCHED = 1_000
_NUMBER = r"[-+]?+[\d.]++(?:e[-+]?\d+)?+"
# 12:30 in a table is a time, and not feature 12.
_NO_CLOCK = r"(?!\d\d?:\d\d(?![\d.]))"
_FORMATS = {
    "libsvm": (
        re.compile(
            rf"{_NUMBER}(?:,{_NUMBER})*+(?:\s++(?:qid|\d++):{_NUMBER})*+\s*+(?:#.*)?$", re.I
        ),
        re.compile(rf"\s{_NO_CLOCK}\d++:"),
    ),
    "Vowpal Wabbit": (
        re.compile(r"(?:[-+\d.'][^|\t;]*+)?\|"),
        # A named value after a space, or a namespace and its first feature.
        re.compile(
            rf" {_NO_CLOCK}[^\s|:]++:{_NUMBER}(?!\S)|(?:^|\d |'\S++ ?)\|[^\W\d]\w*+ +[^\s|]"
        ),
    ),
}


def refuse(texts: Sequence[str], file: str) -> None:
    """`texts` are a file's first lines, stripped. A table's header fits neither format."""
    texts = [text for text in texts if text and not text.startswith("#")]
    for name, (shape, sign) in _FORMATS.items():
        if texts and shape.match(texts[0]):
            count = sum(bool(shape.match(text) and sign.search(text[:_SEARCHED])) for text in texts)
            if 2 * count >= len(texts):
                raise InputError(
                    f"this is {name} text, which is not a table; convert it to CSV or JSON Lines, "
                    "or pass --format csv if it is one",
                    file,
                )
