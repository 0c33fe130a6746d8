"""Infers the task, and turns a target's cells into the values that River's models take."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from online_curriculum._soundness import is_code, is_negative_code
from online_curriculum._store import Part

from .._limits import MAX_CLASSES
from .._rows import InputError, as_text, bad_cell, listed, quoted
from .cells import Notation, as_name, as_truth, is_missing, is_number, is_range, mostly
from .kinds import FEW, are_exact

REGRESSION, BINARY, MULTICLASS = "regression", "binary", "multiclass"
TASKS = (REGRESSION, BINARY, MULTICLASS)

# Whole numbers are classes if there are no more than the ten digits, and each comes up often.
NUMBERED_CLASSES = 10
_ROWS_PER_CLASS = 3
# The share of words or codes in a numbered target that still passes for faults.
_STRAY_SHARE = 0.1

# A class without its spelling: 1, "1.0" and "TRUE" are 1 in a true-or-false column.
ClassKey = int | float | str
# For each class, the model's value and the log's first spelling.
Classes = dict[ClassKey, tuple[Any, Any]]


@dataclass(slots=True)
class TargetReader(Part):
    """The task, and the classes that the target has had so far."""

    task: str
    # How cells become keys: "number", "truth", "text", or "exact" for text as it is declared.
    style: str = "number"
    classes: Classes = field(default_factory=dict)

    stored_as = "target"

    @classmethod
    def infer(
        cls,
        column: str,
        cells: Sequence[Any],
        task: str | None,
        notation: Notation,
        exact: bool = False,
    ) -> Self:
        """The reader that a sample of the target's cells calls for, within any given `task`."""
        present = [cell for cell in cells if not is_missing(cell)]
        if task == REGRESSION:
            return cls(REGRESSION)
        if not present and task is None:
            raise InputError(
                f"column {quoted(column)} has no value at the start of the log, so the task is "
                "unknown",
                advice="check --target, or pass --task",
            )
        target = cls(MULTICLASS, "exact" if exact else style(present))
        spellings: dict[ClassKey, Any] = {}
        counts: Counter[ClassKey] = Counter()
        for cell in cells:
            with contextlib.suppress(InputError):  # It is a bad row when its turn comes.
                if (key := target.key(cell, column, notation)) is not None:
                    spellings.setdefault(key, cell)
                    counts[key] += 1
        for code in _codes_among_two_classes(counts) if task != MULTICLASS else ():
            del spellings[code], counts[code]
        if task is None and target.style == "number" and not _are_classes(spellings, len(present)):
            return cls(REGRESSION)
        if task is None and len(spellings) > max(FEW, len(present) / 2):
            raise InputError(
                f"column {quoted(column)} has mostly distinct text, such as {quoted(present[0])}, "
                "which is neither numbers nor classes",
                advice="check --target, or pass --task multiclass",
            )
        one_of_two = bool(spellings) and set(spellings) <= {0, 1, -1} and len(spellings) < 3
        if task == BINARY or (task != MULTICLASS and (len(spellings) == 2 or one_of_two)):
            target.task = BINARY
        # The commonest, so that a fault in the first row does not take a real class's place.
        room = 2 if target.task == BINARY else MAX_CLASSES
        keys = sorted((key for key, _ in counts.most_common(room)), key=_order)
        if target.task == BINARY and len(keys) == 2:
            for key, value in zip(keys, (False, True), strict=True):
                target.classes[key] = value, _spelling(spellings[key])
        else:
            for key in keys:
                target.read(spellings[key], column, notation, target.classes)
        return target

    @classmethod
    def declared(
        cls, column: str, classes: Sequence[str], task: str | None, notation: Notation
    ) -> Self:
        """The reader for a file that lists its classes, some of which its first rows may lack."""
        if task in (None, "classification"):
            task = BINARY if len(classes) == 2 else MULTICLASS
        # Repeated, since a word that comes up once among numbers would pass for a fault.
        return cls.infer(column, [*classes] * _ROWS_PER_CLASS, task, notation, are_exact(classes))

    def read(self, cell: Any, column: str, notation: Notation, new: Classes) -> Any:
        """The model's value for a cell. A class not seen before goes in `new`."""
        if self.task == REGRESSION:
            return notation.read(cell, column, "fix it, or pass --task multiclass")
        if (key := self.key(cell, column, notation)) is None:
            return None
        if known := self.classes.get(key) or new.get(key):
            return known[0]
        new[key] = self._new_value(key, cell, column, self.classes | new), _spelling(cell)
        return new[key][0]

    def as_task(self, task: str, column: str, notation: Notation, has_text: bool) -> TargetReader:
        """A reader for another task, which knows the same classes."""
        is_text = has_text or self.style == "truth"
        style = "number" if task == REGRESSION else "text" if is_text else self.style
        other = TargetReader(task, style)
        for _, spelling in self.classes.values():
            other.read(spelling, column, notation, other.classes)
        return other

    def take_default(self, label: str, column: str, notation: Notation, task: str | None) -> None:
        """Take --default-label as a class.

        Beside at most one other class it makes the task binary, and is the negative class unless it
        means yes.
        """
        if self.read(label, column, notation, self.classes) is None:
            raise InputError(f"--default-label {quoted(label)} means no value", advice="try 0")
        if self.task != REGRESSION and task != MULTICLASS and len(self.classes) <= 2:
            own, is_positive = self.key(label, column, notation), bool(as_truth(label))
            self.task = BINARY
            self.classes = {k: ((k == own) == is_positive, s) for k, (_, s) in self.classes.items()}

    def key(self, cell: Any, column: str, notation: Notation) -> ClassKey | None:
        """A cell's class without its spelling, or None if it is missing."""
        if self.style == "exact":
            return None if cell is None else as_text(cell) or None
        # Among named classes "none" is one more; Python's own "None" is still a gap.
        if is_missing(cell) and not (self.style == "text" and as_text(cell) in ("none", "NONE")):
            return None
        takes_truths = self.style == "truth" or (self.style == "number" and self.task == BINARY)
        if takes_truths and (truth := as_truth(cell)) is not None:
            return int(truth)
        if self.style != "number":
            return as_name(cell).casefold()
        number = notation.read(cell, column, "fix it")
        return int(number) if number is not None and number.is_integer() else number

    def _new_value(self, key: ClassKey, cell: Any, column: str, known: Classes) -> Any:
        """The model's value for a new class. It raises if the task has no room for one."""
        if isinstance(key, float) and known and all(isinstance(other, int) for other in known):
            raise bad_cell(cell, column, "is not a class like the others", "pass --task regression")
        if self.task == MULTICLASS:
            if len(known) >= MAX_CLASSES:
                problem = f"is past the limit of {MAX_CLASSES:,} classes"
                raise bad_cell(cell, column, problem, "check --target and --task")
            return key if self.style == "number" else as_text(cell)
        if isinstance(key, int) and is_negative_code(key):
            problem = "is a code for no value, and not a class"
            raise bad_cell(cell, column, problem, f"fix it, or pass --missing {key}")
        taken = [value for value, _ in known.values()]
        if len(taken) == 2:
            others = listed([spelling for _, spelling in known.values()])
            advice = "fix it, or pass --task multiclass"
            advice += " or --task regression" if self.style == "number" else ""
            raise bad_cell(cell, column, f"is a third class, after {others}", advice)
        return not taken[0] if taken else key == 1 or as_truth(key) is True

    def spell(self, value: Any) -> Any:
        """A value of the model's, as the log spells it."""
        if self.task != BINARY or value is None:
            return value
        for known, spelling in self.classes.values():
            if known == value:
                return spelling
        # A model can predict the class that the log has yet to show.
        return int(value) if self.style == "number" else bool(value)

    def describe(self) -> str:
        if self.task == REGRESSION:
            return REGRESSION
        spellings = [spelling for _, spelling in self.classes.values()]
        positive = f"; positive: {quoted(self.spell(True))}" if self.task == BINARY else ""
        return f"{self.task} ({listed(spellings, 10) or 'no class yet'}{positive})"


def style(cells: Sequence[Any]) -> str:
    """How a target's cells are to be compared: as "truth" values, as "number"s or as "text"."""
    truths = set(map(as_truth, cells))
    numbers = sum(map(is_number, cells))
    if numbers < len(cells) and None not in truths:
        return "truth"
    # A few words among many numbers are faults. A word that keeps coming up is a class.
    few_values = len(set(map(as_text, cells))) <= min(
        NUMBERED_CLASSES, len(cells) / _ROWS_PER_CLASS
    )
    has_ranges = sum(map(is_range, cells)) > 1
    if few_values and (has_ranges or len(cells) - numbers > _STRAY_SHARE * len(cells)):
        return "text"
    return "number" if cells and mostly(numbers, cells) else "text"


def _are_classes(keys: dict[ClassKey, Any], rows: int) -> bool:
    """Whether a target's different numbers are few and whole enough to be classes."""
    if not keys or not all(isinstance(key, int) for key in keys):
        return False
    if set(keys) <= {0, 1} or set(keys) == {-1, 1}:
        return True
    return 1 < len(keys) <= NUMBERED_CLASSES and rows >= _ROWS_PER_CLASS * len(keys)


def _codes_among_two_classes(counts: Counter[ClassKey]) -> list[float]:
    """The fault codes in a target that otherwise has two numbers, or has only had 0 or 1.

    A positive code such as 255 may be a class, so it is a fault only as a rare third value.
    """
    codes = [key for key in counts if not isinstance(key, str) and is_code(key)]
    classes = counts.keys() - codes
    if len(classes) == 2:
        return [code for code in codes if code < 0 or counts[code] <= _STRAY_SHARE * counts.total()]
    return [code for code in codes if code < 0] if classes in ({0}, {1}) else []


def _order(key: ClassKey) -> tuple[bool, bool, Any]:
    return isinstance(key, str), isinstance(key, str) and as_truth(key) is True, key


def _spelling(cell: Any) -> Any:
    return cell.strip() if isinstance(cell, str) else cell
