"""A column, and the features that it gives."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from .._limits import MAX_CATEGORIES
from .._rows import InputError, listed, quoted
from . import kinds
from .cells import Notation, as_name, as_truth, is_missing, is_number, is_word, mostly, unit_of

_OTHER = "(other)"


@dataclass(slots=True)
class Column:
    name: str
    kind: str
    # The feature for each category, by its text without letter case.
    categories: dict[str, str] = field(default_factory=dict)
    unit: str = ""
    # What was guessed about its cells, for the description.
    remark: str = ""

    def to_state(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value or key != "remark"}

    def without_unit(self, cell: Any) -> Any:
        if self.unit and isinstance(cell, str):
            number = cell.replace(self.unit, "", 1).strip()
            return number if is_number(number) else cell
        return cell

    def read(self, cell: Any, notation: Notation) -> float | str | None:
        """A number, the text of a category, or None for a missing value."""
        if self.kind == kinds.NUMBER:
            try:
                return notation.read(self.without_unit(cell) if self.unit else cell, self.name)
            except InputError:
                pass  # Putting the advice together takes longer than reading a number.
            return notation.read(self.without_unit(cell), self.name, self._cure(cell))
        if is_missing(cell):
            return None
        if self.kind == kinds.TRUTH and (truth := as_truth(cell)) is not None:
            return float(truth)
        return as_name(cell)

    def _cure(self, cell: Any) -> str:
        if self.unit and unit_of(cell):
            return f"convert it to the column's unit, {quoted(self.unit)}"
        name = self.name if re.fullmatch(r"[\w.]+", self.name) else f'"{self.name}"'
        return f"fix it, or pass --ignore {name} or --category {name}"

    def is_new(self, text: str) -> bool:
        return len(self.categories) < MAX_CATEGORIES and text.casefold() not in self.categories

    def indicator(self, text: str) -> str:
        """The feature for a category, which is noted if it is new."""
        key = text.casefold()
        if key not in self.categories:
            if len(self.categories) >= MAX_CATEGORIES:
                key = text = _OTHER
                if key not in self.categories:
                    self._warn_if_numbers()
            self.categories.setdefault(key, f"{self.name}={text}")
        return self.categories[key]

    def _warn_if_numbers(self) -> None:
        """A sensor may have been out for the whole sample."""
        first, *rest = self.categories
        if is_word(first) and mostly(sum(map(is_number, rest)), rest):
            warnings.warn(
                f"column {quoted(self.name)} began with words, so its numbers are read as "
                f"categories; if those mean no value, pass --missing {quoted(first)}",
                stacklevel=2,
            )

    def reserve_commonest(self, cells: Sequence[Any]) -> None:
        """If there is no room for every category, give it to the commonest, not the first."""
        counts = Counter(as_name(cell).casefold() for cell in cells)
        if len(counts) > MAX_CATEGORIES:
            for text, _ in counts.most_common(MAX_CATEGORIES):
                self.indicator(text)

    def describe(self) -> str:
        if self.unit:
            return f"number, in {quoted(self.unit)}"
        if self.kind != kinds.CATEGORY:
            return kinds.DESCRIPTIONS.get(self.kind, self.kind)
        values = [feature[len(self.name) + 1 :] for feature in self.categories.values()]
        return f"category, so far {listed(values, 5)}" if values else "category"
