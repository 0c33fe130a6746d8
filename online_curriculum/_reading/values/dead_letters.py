"""Writes the rows that were not learned, in a form that can be replayed."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from .._rows import MORE, REASON, RESERVED, TEXT, BadRow, Row
from .cells import escape_cell
from .schema import Schema

_FILE, _LINE, _EXPLANATION = (RESERVED + name for name in ("file", "line", "explanation"))
# JSON spends up to 12 characters on one, and the letter must fit in a line that can be read back.
_MAX_TEXT = 80_000


def dead_letter(
    schema: Schema, row: Row, reason: str, explanation: object = None
) -> dict[str, Any]:
    """A row's cells, or its text if it has none, with its source and `reason`."""
    source = {_FILE: row.file, _LINE: row.line, REASON: reason}
    if explanation is not None:
        source[_EXPLANATION] = str(explanation)
    if isinstance(row, BadRow):
        return {**source, TEXT: row.text[:_MAX_TEXT]}
    cells = {}
    for name, cell in row.cells.items():
        if isinstance(cell, float) and not math.isfinite(cell):
            cell = str(cell)  # JSON has no spelling for these.
        if not name.startswith(RESERVED):
            cells[name] = schema.portable(name, cell)
    return cells | source


def csv_header(schema: Schema) -> list[str]:
    return [*schema.columns, _FILE, _LINE, REASON, TEXT, MORE, _EXPLANATION]


def csv_row(letter: Mapping[str, Any], header: Sequence[str]) -> list[str]:
    """Escaped cells in the order of `header`. Any that it lacks share one cell, as JSON."""
    known = set(header)
    more = {name: cell for name, cell in letter.items() if name not in known}
    cells = {**letter, MORE: json.dumps(more) if more else ""}
    return [escape_cell(cells.get(name)) for name in header]
