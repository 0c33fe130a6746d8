"""Parses single cells, as people spell numbers, quantities, truth values and missing values."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._limits import MAX_NUMBER
from .._rows import as_text, bad_cell, quoted

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil"}
    | {"undefined", "\\n", "?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}

_PLAIN = re.compile(r"[+-]?(?:(?:\d+(?:([.,])\d*)?|([.,])\d+)(?:e[+-]?\d+)?|inf|infinity)", re.I)
_NO_IP_ADDRESS = r"(?!(?:\d+\.){3}\d+$)"
_GROUPED = re.compile(
    _NO_IP_ADDRESS + r"[+-]?[1-9]\d{0,2}([.,' ])(?:\d{2,3}\1)*\d{3}(?:(?!\1)([.,])\d+)?"
)
# One thousand and something, or one and a bit: only the rest of the log can tell.
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
# What typesetting and spreadsheets put in a number.
_TYPESET = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '")
_ACCOUNTING = re.compile(r"\( ?([\d.,$€£¥₹][^()]*)\)|([\d.,$€£¥₹][^-]*)-")
# Any short text without a digit, and a spreadsheet's errors.
_WORD = re.compile(r"\D{1,40}|#DIV/0!|Err:\d{3}")
_TOTAL = re.compile(
    r"\W*(?:(?:grand |sub-?)?totals?|sum|average|mean|gesamt|summe|totaal|totale)"
    r"(?: \(.*| (?:for|of) .*|\W*)",
    re.I,
)
_QUANTITY = re.compile(r"[-+]?([$€£¥₹]) ?[-+\d.,()]+|[-+]?\d[\d.,]*\s?([^\d\s.,][^\d\s]{0,5})")
# An answer that stands for many numbers: <1, over 65, 5+, 3 or more, 2-10.
_AMOUNT = r"[$€£]?\d[\d.,]*k?"
_RANGE = re.compile(
    rf"(?:(?:[<>≤≥]=?|under|over|above|below|up to|(?:less|more|fewer) than) ?{_AMOUNT}"
    rf"|{_AMOUNT} ?(?:\+|(?:or|and) [a-z]+|(?:[-\N{{EN DASH}}]|to) ?{_AMOUNT}))(?: ?[a-z%]+)?",
    re.I,
)
_FORMULA_STARTS = ("=", "+", "-", "@")


def mostly(count: int, cells: Sequence[Any]) -> bool:
    """Whether `count` is at least half of the cells."""
    return 2 * count >= len(cells)


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in MISSING
    return cell is None or cell != cell


def as_name(cell: Any) -> str:
    """A category or class, without the differences of spacing and accents that nobody can see."""
    return unicodedata.normalize("NFC", " ".join(as_text(cell).split()))


def as_id(cell: Any) -> str:
    """A cell's text, without the ".0" that a data frame adds to whole numbers if any is missing."""
    text = as_text(cell)
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def as_truth(cell: Any) -> bool | None:
    return _TRUTHS.get(as_text(cell).lower())


def is_number(cell: Any) -> bool:
    """Whether a cell is a number with either decimal mark."""
    if not isinstance(cell, str):
        return isinstance(cell, int | float) and not isinstance(cell, bool)
    text = tidy(cell)
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def is_word(cell: Any) -> bool:
    """Whether a cell is a short text without digits, or a spreadsheet's error."""
    return isinstance(cell, str) and bool(_WORD.fullmatch(cell.strip())) and not is_number(cell)


def is_range(cell: Any) -> bool:
    """Whether a cell stands for many numbers, as "5+" and "2-10" do."""
    return isinstance(cell, str) and bool(_RANGE.fullmatch(cell.strip()))


def middle_of(answer: str, notation: Notation) -> float | None:
    """The number that stands for a range: its one end, or the middle of a rising pair."""
    ends = [notation.read(end.rstrip(".,"), "") or 0.0 for end in re.findall(r"\d[\d.,]*", answer)]
    return sum(ends) / len(ends) if ends == sorted(ends) and "k" not in answer.lower() else None


def is_total(cell: Any) -> bool:
    """Whether a cell is the label of a row that sums up the others."""
    return isinstance(cell, str) and bool(_TOTAL.fullmatch(cell))


def is_accounting(cell: Any) -> bool:
    """Whether a cell is a negative number written as "(3.50)" or "3.50-"."""
    return isinstance(cell, str) and cell.rstrip().endswith((")", "-")) and is_number(cell)


def is_doubtful(cell: Any) -> bool:
    """Whether a number's mark could be for decimals or for thousands, as in "1,234"."""
    return isinstance(cell, str) and bool(_EITHER.fullmatch(tidy(cell)))


def unit_of(cell: Any) -> str:
    """The unit or currency beside a cell's number, or ""."""
    match = _QUANTITY.fullmatch(tidy(cell)) if isinstance(cell, str) else None
    return match[1] or match[2] if match else ""


def singular(unit: str) -> str:
    """A unit such as "days" as it is written after 1. A short one, such as "ms", is no plural."""
    return unit.removesuffix("s") if len(unit) > 2 else unit


def tidy(text: str) -> str:
    """Undo what typesetting and spreadsheets do to a number.

    >>> [tidy(text) for text in ("'-3.5", "(3.50)", "3.50-")]
    ['-3.5', '-3.50', '-3.50']
    """
    text = (text if text.isascii() else text.translate(_TYPESET)).strip().removeprefix("'")
    if text.endswith((")", "-")) and (match := _ACCOUNTING.fullmatch(text)):
        return "-" + (match[1] or match[2]).rstrip()
    return text


def _decimal_mark(text: str) -> str:
    """The decimal mark that a number shows beyond doubt, if any."""
    if _EITHER.fullmatch(text):
        return ""
    if match := _PLAIN.fullmatch(text):
        return match[1] or match[2] or ""
    if match := _GROUPED.fullmatch(text):
        return match[2] or {".": ",", ",": "."}.get(match[1], "")
    return ""


class Notation(NamedTuple):
    """The marks that a log is known to use for decimals, and for groups of thousands."""

    decimals: str = "."
    groups: str = ""

    @classmethod
    def infer(cls, cells: Iterable[Any], decimal: str | None) -> Notation:
        """The notation that --decimal gives, or else the one that the cells show."""
        if decimal:
            return cls(decimal, ".,".replace(decimal, ""))
        texts = {tidy(cell) for cell in cells if isinstance(cell, str)}
        clear = Counter(map(_decimal_mark, texts))
        doubtful = Counter(match[1] for match in map(_EITHER.fullmatch, texts) if match)
        grouped = Counter(match[1] for match in map(_GROUPED.fullmatch, texts) if match)
        # A stray "2,5" must not settle what many a "1,234" means.
        commas = clear[","] > 0 and (not clear["."] or clear[","] >= doubtful[","])
        if not commas:
            return cls(".", "," if clear["."] and grouped[","] and not clear[","] else "")
        if clear["."]:
            return cls(".,")
        return cls(",", "." if grouped["."] > doubtful["."] else "")

    def read(self, cell: Any, column: str, cure: str = "") -> float | None:
        """The number in a cell, or None if it is missing. `cure` is the advice for other text."""
        if isinstance(cell, str) and ("," in cell or "." not in self.decimals):
            cell = self.plain(cell, column)
        try:
            number = float(cell)
        except OverflowError:
            number = math.inf
        except (TypeError, ValueError):
            if is_missing(cell):
                return None
            if is_number(cell) and (plain := self.plain(cell, column)) != cell:
                return self.read(plain, column, cure)
            if cure and is_word(cell):
                cure += f"; if it means no value, pass --missing {quoted(cell.strip())}"
            raise bad_cell(cell, column, "is not a number", cure) from None
        if abs(number) > MAX_NUMBER:
            shown = cell if isinstance(cell, str) else number
            problem = f"is infinite or beyond {MAX_NUMBER:g}"
            raise bad_cell(shown, column, problem, "fix it, or leave the cell empty")
        return number if number == number else None

    def plain(self, cell: str, column: str) -> str:
        """A number as Python spells it. Other text comes back as it is."""
        text = tidy(cell)
        if match := _EITHER.fullmatch(text):
            if match[1] in self.groups:
                return text.replace(match[1], "")
            if match[1] not in self.decimals:
                problem = "could have a decimal mark or a thousands mark"
                raise bad_cell(cell, column, problem, 'pass --decimal "," or --decimal "."')
            return text.replace(",", ".")
        mark = _decimal_mark(text)
        if mark and mark in self.groups:
            problem = f"does not have the log's decimal mark, {quoted(self.decimals)}"
            raise bad_cell(cell, column, problem, "fix it, or check --decimal")
        if _PLAIN.fullmatch(text):
            return text.replace(",", ".")
        if match := _GROUPED.fullmatch(text):
            return text.replace(match[1], "").replace(",", ".")
        return cell

    def unambiguous(self, cell: Any) -> Any:
        """Respell "1,234" as "1234" or "1,2340", which need no other cell to explain them."""
        if isinstance(cell, str) and (match := _EITHER.fullmatch(text := tidy(cell))):
            if match[1] in self.groups:
                return text.replace(match[1], "")
            if match[1] in self.decimals and (match[1] == "," or "," in self.decimals):
                return text + "0"
        return cell


def escape_cell(cell: Any) -> str:
    """A cell for a CSV file: an apostrophe keeps a spreadsheet from running text as a formula.

    >>> [escape_cell(cell) for cell in ("=1+1", "-2,5", -3.0, None)]
    ["'=1+1", '-2,5', '-3.0', '']
    """
    text = "" if cell is None else str(cell)
    risky = text.startswith(("'", "\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_STARTS)
    is_plain_number = risky and text[0] != "'" and text[-1].isdigit() and is_number(text)
    return "'" + text if risky and not is_plain_number else text


def unescape_cell(text: str) -> str:
    return text.removeprefix("'")
