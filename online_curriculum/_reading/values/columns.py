"""A column of a log: its kind, its unit, and the categories that it has had."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from online_curriculum._store import Part

from .._limits import MAX_CATEGORIES
from .._rows import InputError, as_text, listed, quoted, warn
from . import kinds
from .cells import (
    Notation,
    as_id,
    as_name,
    as_truth,
    is_missing,
    is_number,
    is_range,
    is_word,
    middle_of,
    mostly,
    singular,
    unit_of,
)

_OTHER = "(other)"
# Up to this many whole numbers may be categories, like the words among them.
_FEW_CODES = 10
_FRACTION = re.compile(r"[.,]\d*[1-9]")


@dataclass(slots=True)
class Column(Part):
    """What is known of one column, and how its cells are read."""

    name: str
    kind: str
    # The feature for each category, by its text without letter case.
    categories: dict[str, str] = field(default_factory=dict)
    unit: str = ""
    # What was guessed about its cells, for the description.
    remark: str = ""
    # Whether later cells may overturn its kind. One from a flag or the file's own types stands.
    is_guessed: bool = True
    # Whether its numbers so far could be the names of categories.
    has_codes: bool = False
    # Whether a model has learned it as numbers before it became a category.
    was_number: bool = False
    # Whether its cells are whole numbers. As categories, 104 and 104.0 are then one.
    is_numbered: bool = False

    stored_as = "column"

    @property
    def needs_indicators(self) -> bool:
        """Whether its categories become indicators even for a model that takes them as text.

        They do if the model may have learned this column as a number.
        """
        return self.was_number or self.kind == kinds.BOOLEAN

    def without_unit(self, cell: Any) -> Any:
        if self.unit and isinstance(cell, str):
            unit = self.unit if self.unit in cell else singular(self.unit)
            number = cell.replace(unit, "", 1).strip()
            return number if is_number(number) else cell
        return cell

    def read(self, cell: Any, notation: Notation) -> float | str | None:
        """A number, the text of a category, or None for a missing value."""
        if self.kind == kinds.NUMBER:
            try:
                return notation.read(self.without_unit(cell) if self.unit else cell, self.name)
            except InputError:
                if is_range(cell) and (middle := middle_of(cell, notation)) is not None:
                    return middle
            # Putting the advice together takes longer than reading a number.
            return notation.read(self.without_unit(cell), self.name, self._cure(cell))
        if self.kind == kinds.EXACT:
            return None if cell is None else as_text(cell) or None
        if is_missing(cell):
            return None
        if self.kind == kinds.BOOLEAN and (truth := as_truth(cell)) is not None:
            return float(truth)
        return self._name(cell)

    def _name(self, cell: Any) -> str:
        return as_name(as_id(cell) if self.is_numbered else cell)

    def _cure(self, cell: Any) -> str:
        """The advice for a cell that is not a number."""
        if self.unit and unit_of(cell):
            return f"convert it to the column's unit, {quoted(self.unit)}"
        name = self.name if re.fullmatch(r"[\w.]+", self.name) else f'"{self.name}"'
        return f"fix it, or pass --ignore {name} or --category {name}"

    def category(self, text: str) -> str:
        """A category's text in the form that tells it from the others."""
        return text if self.kind == kinds.EXACT else text.casefold()

    def knows(self, text: str) -> bool:
        """Whether a category has an indicator already: its own, or the one that the rest share."""
        is_full = len(self.categories) >= MAX_CATEGORIES and _OTHER in self.categories
        return is_full or self.category(text) in self.categories

    def is_new(self, text: str) -> bool:
        """Whether a category would get an indicator of its own, which it does not have yet."""
        return len(self.categories) < MAX_CATEGORIES and self.category(text) not in self.categories

    def indicator(self, text: str) -> str:
        """The feature for a category, which is noted if it is new."""
        key = self.category(text)
        if key not in self.categories:
            if len(self.categories) >= MAX_CATEGORIES:
                key = text = _OTHER
                if key not in self.categories:
                    self._warn_of_overflow()
            self.categories.setdefault(key, f"{self.name}={text}")
        return self.categories[key]

    def _warn_of_overflow(self) -> None:
        cause = f"has more than {MAX_CATEGORIES} categories, and this model takes the rest for one"
        warn(f"column {quoted(self.name)} {cause}", "--model blend tells them all apart")

    def reserve_commonest(self, cells: Sequence[Any]) -> None:
        """Give the indicators to the commonest categories, if there are too few for them all."""
        counts = Counter(self._name(cell).casefold() for cell in cells)
        if len(counts) > MAX_CATEGORIES:
            for text, _ in counts.most_common(MAX_CATEGORIES):
                self.indicator(text)

    def describe(self) -> str:
        if self.unit:
            return f"number, in {quoted(self.unit)}"
        if self.kind not in (kinds.CATEGORY, kinds.EXACT):
            return kinds.DESCRIPTIONS.get(self.kind, self.kind)
        values = [feature[len(self.name) + 1 :] for feature in self.categories.values()]
        return f"category, so far {listed(values, 5)}" if values else "category"


def are_measurements(cells: Sequence[Any]) -> bool:
    """Whether the cells that are not words vary too much to be the names of categories."""
    texts = {as_text(cell) for cell in cells if not is_word(cell)}
    return len(texts) > (2 if any(map(_FRACTION.search, texts)) else _FEW_CODES)


def could_be_codes(cells: Sequence[Any]) -> bool:
    """Whether the numbers among the cells are whole, and few enough to be categories."""
    texts = {as_text(cell) for cell in cells if is_number(cell)}
    return len(texts) <= kinds.FEW and not any(map(_FRACTION.search, texts))


def are_numbered(cells: Sequence[Any]) -> bool:
    """Whether most of the cells are numbers, and none of those has a fraction."""
    numbers = [as_text(cell) for cell in cells if is_number(cell)]
    return bool(numbers) and mostly(len(numbers), cells) and not any(map(_FRACTION.search, numbers))


def are_answers(cells: Sequence[Any]) -> bool:
    """Whether a column has ranges such as "5+" among whole numbers, as a survey's answers do."""
    return sum(map(is_range, cells)) > 1 and could_be_codes(cells)
