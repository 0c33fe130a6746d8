"""Decides what kind of thing a column holds, by the flags or by a sample of its cells."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

from .._names import fold, matches, within
from .._options import ReadOptions
from .._rows import PREFIX, InputError, as_text, listed, quoted, warn
from . import times
from .cells import (
    Notation,
    as_name,
    as_truth,
    is_missing,
    is_number,
    mostly,
    singular,
    tidy,
    unit_of,
)

# Kinds are stored in checkpoints. A column that is EMPTY takes its kind from its first value.
NUMBER, BOOLEAN, CATEGORY, EMPTY = "number", "truth", "category", "empty"
IGNORED, TIMESTAMP, IDENTIFIER, COUNTER = "ignored", "timestamp", "identifier", "counter"
UNLISTED, OF_LABELS, OUTSIDE = "unlisted", "of labels", "outside"
# Categories that a file declares, of which some differ only in case or look like "no value".
EXACT = "exact category"
# The kind of the target, truth, time, key and id columns.
ROLE = "role"
UNWANTED = (IGNORED, UNLISTED, OUTSIDE)
FEATURE_KINDS = (NUMBER, BOOLEAN, CATEGORY, EXACT, EMPTY)

DESCRIPTIONS = {
    NUMBER: "number",
    BOOLEAN: "true or false, as 1 or 0",
    EMPTY: "empty so far",
    IGNORED: "left out (--ignore)",
    UNLISTED: "left out (not in --features)",
    PREFIX: "left out: the text before each message (--key or --category uses it)",
    OUTSIDE: "left out: outside the target's envelope (--features or --category uses it)",
    OF_LABELS: "left out: only the labels' rows have it",
    TIMESTAMP: "left out: dates or times",
    IDENTIFIER: "left out: identifiers or free text (--category or --number keeps it)",
    COUNTER: "left out: a row counter (--number keeps it)",
}
# What a file says of its columns: NUMBER, TIMESTAMP, CATEGORY, IDENTIFIER for any text, or the
# categories themselves.
Declared = Mapping[str, str | tuple[str, ...]]

_OF_FLAGS = {"ignore": IGNORED, "category": CATEGORY, "number": NUMBER}
# The keys under which brokers and change logs wrap an event.
_ENVELOPES = {"payload", "after", "body", "message", "detail"}
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid))$|[a-z]I[dD]$")
_TIME_NAME = re.compile(r"(?:^|[\W_])(?:ts|time|timestamp|epoch|at|date)(?:_?[mun]?s)?$", re.I)
_DATE_NAME = re.compile("date|time|day|stamp|datum", re.I)
_BASE64 = re.compile(r"(?:[A-Za-z\d+/]{4}){0,4}(?:[A-Za-z\d+/]{2}[A-Za-z\d+/=]=)?")
_HASH = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){2,}[0-9a-f]*", re.I)
# Unix time passed this in 2001; no duration in a log comes near it.
_UNIX_TIME = 1e9
# Fewer distinct values than this make cheap categories, whatever they are.
FEW = 20
# A shorter run of 1, 2, 3 may be hours, or days of the month.
_COUNTER_RUN = 32
_PREFIX = re.compile(r"^[pnuµμmcdhkKMGT]i?(?=.)")
# Fewer values with one ending, such as 3G and 4G, are as likely to be names.
_FEW_QUANTITIES = 3
# More endings than this are names too, as in "12 Main" and "7 High".
_FEW_UNITS = 4
# The share of cells that must fit a pattern, which allows for gaps and damage.
_NEARLY_ALL = 0.9


class ColumnFlags:
    """The columns that --features, --ignore, --category and --number choose, by name or by glob.

    What is the name of one of `columns` is no glob, and a name overrules any glob. Unless a flag
    chooses it, a column outside the target's `envelope` is left out.
    """

    def __init__(self, options: ReadOptions, columns: Collection[str], envelope: str = "") -> None:
        self._listed, self._envelope = bool(options.features), envelope
        self._names = options.choices
        self._globs = [
            (flag, text)
            for flag, text in self._names
            if not set("*?[").isdisjoint(text) and not any(within(c, text) for c in columns)
        ]
        self.has_globs = bool(self._globs)

    def naming(self, name: str, *, is_late: bool = False) -> list[str]:
        """The flags that name a column. The options cannot spell a late one exactly."""
        return [
            flag
            for flag, text in self._names
            if within(name, text) or (is_late and fold(name) == fold(text))
        ]

    def kind(self, name: str, *, is_late: bool = False) -> str | None:
        """The kind that the flags give to a column without a role."""
        named = self.naming(name, is_late=is_late)
        matched = [
            flag
            for flag, glob in self._globs
            if matches(name, glob) and not (named and flag == "ignore")
        ]
        flags = named + matched
        if self._listed and "features" not in flags and "ignore" not in flags:
            return UNLISTED
        if flags:
            return next((_OF_FLAGS[flag] for flag in flags if flag in _OF_FLAGS), None)
        if name == PREFIX:
            return PREFIX
        return OUTSIDE if self._envelope and not within(name, self._envelope) else None


def envelope_of(target: str, names: Collection[str], opened: Collection[str]) -> str:
    """The innermost object that wraps the target with other columns, or "".

    What lies outside it describes the message, and can give the target away, as its length or the
    row's earlier state does. An envelope has a usual name, or was `opened` from a string of JSON.
    """
    parent = target
    while parent := parent.rpartition(".")[0]:
        is_envelope = parent in opened or fold(parent.rpartition(".")[2]) in _ENVELOPES
        if is_envelope and any(within(name, parent) and name != target for name in names):
            return parent
    return ""


def names_an_id(name: str) -> bool:
    """Whether a column is named like `user_id`, so that its numbers measure nothing."""
    return bool(_ID_NAME.search(name))


def infer_kind(name: str, cells: Sequence[Any]) -> str:
    """The kind of a column, from cells that are not missing. A few bad ones do not change it."""
    if not cells:
        return EMPTY
    if mostly(sum(map(is_number, cells)), cells):
        spelled = all(as_truth(cell) is not None for cell in cells)
        return BOOLEAN if spelled and not all(map(is_number, cells)) else NUMBER
    return text_kind(name, cells)


def text_kind(name: str, cells: Sequence[Any]) -> str:
    """The kind of a column of text: truth values, timestamps, identifiers or categories."""
    texts = [as_text(cell).casefold() for cell in cells]
    distinct = set(texts)
    truths = set(map(as_truth, distinct))
    # A lone "F" or "N" is as likely to be female or north.
    if None not in truths and (len(truths) == 2 or any(len(text) > 1 for text in distinct)):
        return BOOLEAN
    if mostly(sum(map(times.is_timestamp, texts)), texts):
        return TIMESTAMP
    if _TIME_NAME.search(name) and mostly(sum(bool(times.PART.match(t)) for t in texts), texts):
        return TIMESTAMP
    if 2 * len(distinct) > len(texts) and (
        len(distinct) > FEW or names_an_id(name) or all(map(_HASH.fullmatch, distinct))
    ):
        return IDENTIFIER
    return CATEGORY


def are_exact(declared: Sequence[str]) -> bool:
    """Whether categories would be lost if they were read as a table's are."""
    folded = {as_name(value).casefold() for value in declared if not is_missing(value)}
    return len(folded) < len(set(declared))


def are_serial_dates(name: str, cells: Sequence[Any]) -> bool:
    """Whether a column is named like a time, and counts days in order as a spreadsheet does."""
    is_named = _DATE_NAME.search(name) or _TIME_NAME.search(name)
    days = times.serial_dates(cells, Notation(".,")) if is_named else []
    return bool(days) and sum(a <= b for a, b in pairwise(days)) >= _NEARLY_ALL * (len(days) - 1)


def warn_of_packed_numbers(name: str, cells: Sequence[Any], is_announced: bool) -> None:
    """Warn if a column looks like Debezium's decimals, whose bytes it writes in base64.

    They cannot be read, since their scale is not in the cell.
    """
    texts = list(map(as_text, cells))
    signs = (text.endswith("=") or (is_announced and not text.isalpha()) for text in texts)
    if all(map(_BASE64.fullmatch, texts)) and any(signs):
        cause = f"column {quoted(name)} has base64 text such as {quoted(texts[0])}, not numbers"
        warn(cause, "if these are Debezium's decimals, set decimal.handling.mode=double")


def bookkeeping_kind(
    name: str, cells: Sequence[Any], *, is_first: bool, hashes: bool
) -> str | None:
    """The kind of a number column that counts, names or dates its rows, and measures nothing."""
    texts = [as_text(cell) for cell in cells]
    if _TIME_NAME.search(name) and all(
        text.replace(".", "", 1).isdecimal() and float(text) > _UNIX_TIME for text in texts
    ):
        return TIMESTAMP
    if names_an_id(name) and (hashes or 2 * len(set(texts)) > len(texts)):
        return IDENTIFIER
    if is_first and len(texts) >= _COUNTER_RUN:
        numbers = [float(text) for text in texts if text.isdecimal()]
        steps = sum(after - before == 1 for before, after in pairwise(numbers))
        return COUNTER if steps >= _NEARLY_ALL * (len(texts) - 1) else None
    return None


def common_unit(cells: Sequence[Any]) -> str:
    """The currency or unit that nearly every cell has beside a number, as in "12 kg"."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str)}
    for unit, count in Counter(filter(None, map(unit_of, texts))).most_common(1):
        # A few different cells in another unit may still be a good part of the rows.
        others = sum(unit_of(cell) not in ("", unit, singular(unit)) for cell in cells)
        is_alone = others <= (1 - _NEARLY_ALL) * len(cells)
        if is_alone and count >= max(_FEW_QUANTITIES, _NEARLY_ALL * len(set(cells))):
            return unit
    return ""


def refuse_mixed_units(name: str, cells: Sequence[Any]) -> None:
    """Raise if a column has quantities in several units, such as 950 W and 1.2 kW.

    Seats such as 12A and 14C are no quantities: units stand apart from their numbers, or differ by
    a prefix.
    """
    # A few sizes, such as 500 ml and 1 l, are categories.
    if len(set(cells)) <= min(FEW, max(3, len(cells) / 2)):
        return
    examples = {unit: cell for cell in reversed(cells) if (unit := unit_of(cell))}
    if not 1 < len(examples) <= _FEW_UNITS:
        return
    if sum(bool(unit_of(cell)) for cell in cells) < _NEARLY_ALL * len(cells):
        return
    are_related = len({_PREFIX.sub("", unit) for unit in examples}) < len(examples)
    are_apart = all(" " in tidy(cell) or tidy(cell)[-1].isdigit() for cell in examples.values())
    if are_related or are_apart:
        raise InputError(
            f"column {quoted(name)} mixes units, as in {listed(sorted(examples.values()))}",
            advice=f"convert it to one unit, or pass --ignore {quoted(name)}",
        )
