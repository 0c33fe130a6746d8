"""Numbers that are written with a currency or a unit."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ._cells import tidy
from ._rows import InputError, listed, quoted

_QUANTITY = re.compile(r"[-+]?([$€£¥₹]) ?[-+\d.,()]+|[-+]?\d[\d.,]*\s?([^\d\s.,][^\d\s]{0,5})")
_PREFIX = re.compile(r"^[pnuµμmcdhkKMGT]i?(?=.)")
# Fewer values with one ending, such as 3G and 4G, are as likely to be names.
_FEW_QUANTITIES = 3
# More endings than this are names too, as in "12 Main" and "7 High".
_FEW_UNITS = 4
# The share of cells that must fit a pattern, which allows for gaps and damage.
NEARLY_ALL = 0.9


def unit_of(cell: Any) -> str:
    match = _QUANTITY.fullmatch(tidy(cell)) if isinstance(cell, str) else None
    return match[1] or match[2] if match else ""


def common_unit(cells: Sequence[Any]) -> str:
    """The currency or unit that nearly every cell has beside a number, as in "12 kg"."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str)}
    for unit, count in Counter(filter(None, map(unit_of, texts))).most_common(1):
        if count >= max(_FEW_QUANTITIES, NEARLY_ALL * len(set(cells))):
            return unit
    return ""


def refuse_mixed_units(name: str, cells: Sequence[Any]) -> None:
    """Seats such as 12A and 14C are no quantities: units stand apart, or differ by a prefix."""
    examples = {unit: cell for cell in reversed(cells) if (unit := unit_of(cell))}
    if not 1 < len(examples) <= _FEW_UNITS:
        return
    if sum(bool(unit_of(cell)) for cell in cells) < NEARLY_ALL * len(cells):
        return
    are_related = len({_PREFIX.sub("", unit) for unit in examples}) < len(examples)
    are_apart = all(" " in tidy(cell) or tidy(cell)[-1].isdigit() for cell in examples.values())
    if are_related or are_apart:
        raise InputError(
            f"column {quoted(name)} mixes units, as in {listed(sorted(examples.values()))}; "
            f"convert it to one unit, or pass --ignore {quoted(name)}"
        )
