"""For a log that is one data frame: its predictions and its dropped rows, as frames of its kind."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals

from online_curriculum._reading import Row
from online_curriculum.gate import Unlearned


class Frames:
    """Collects predictions and dropped rows. With pandas, each keeps its index from the log."""

    def __init__(self, frame: Any, header: Sequence[str]) -> None:
        self._frame = narwhals.from_native(frame, eager_only=True)
        self.header = header
        self._predictions: dict[str, list[Any]] = {name: [] for name in header}
        self._dropped: list[tuple[Any, ...]] = []

    def write(self, columns: Mapping[str, list[Any]]) -> None:
        """Add some predictions."""
        for name, column in self._predictions.items():
            column += columns[name]

    def add_dropped(self, row: Row, unlearned: Unlearned) -> None:
        why = unlearned.event.explanation
        self._dropped.append((row.line, unlearned.reason, None if why is None else str(why)))

    def predictions(self) -> Any:
        rows = self._rows(self._predictions["line"], self._predictions)
        return rows.select(*self._predictions).to_native()

    def dropped(self) -> Any:
        dropped = sorted(self._dropped, key=lambda row: row[0])
        lines, reasons, explanations = ([row[i] for row in dropped] for i in range(3))
        return self._rows(
            lines, {"_oc_reason": reasons, "_oc_explanation": explanations}
        ).to_native()

    def _rows(self, lines: list[int], columns: Mapping[str, list[Any]]) -> Any:
        library = self._frame.implementation
        added = (narwhals.new_series(n, _uniform(c), backend=library) for n, c in columns.items())
        return self._frame[[line - 1 for line in lines], :].with_columns(*added)


def _uniform(cells: list[Any]) -> list[Any]:
    """The cells in one type, as a column needs. A model may predict a class not yet spelled."""
    kinds = set(map(type, cells)) - {type(None)}
    kind = float if kinds == {int, float} else str
    return cells if len(kinds) < 2 else [None if cell is None else kind(cell) for cell in cells]
