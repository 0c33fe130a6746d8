"""From a record's raw cells to an observation."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import hypot, nan
from operator import itemgetter
from typing import Any, Literal, Self

from online_curriculum._soundness import is_code

from .._limits import (
    FEW_INDICATORS,
    MAX_INDICATORS,
    MAX_LATE_COLUMNS,
    MAX_MISSING_WORDS,
    MAX_NUMBER,
    REPEAT_ROWS,
    SAMPLE_ROWS,
)
from .._messages import read_message
from .._names import fold
from .._options import ReadOptions
from .._rows import (
    RESERVED,
    BadRow,
    InputError,
    Record,
    Row,
    as_text,
    bad_cell,
    listed,
    printable,
    quoted,
    warn,
)
from . import kinds
from .cells import is_missing, is_number, is_range, is_word
from .columns import Column, MissingValues, could_be_codes, may_mean_missing
from .doubts import Misfit, Refuted, Revision
from .findings import Findings
from .inference import infer
from .kinds import EMPTY, FEATURE_KINDS, NUMBER, Choices, Declared
from .targets import REGRESSION, TASKS, Classes
from .times import StackedSeries, join_time, read_time

# JSON events with optional keys come in many shapes; remember how to read this many.
_PLANS = 256
# A data frame writes whole numbers so when their column has gaps.
_WHOLE = re.compile(r"\d+\.0")
TOTALS = frozenset({"Total", "TOTAL", "total", "Totals", "Grand Total", "Sum", "SUM"})

_AnyRow = Row | Mapping[Any, Any]


@dataclass(slots=True)
class Observation:
    x: dict[str, Any]
    y: Any
    truth: Any = None
    time: float | None = None
    key: str | None = None
    id: str | None = None
    # The seconds by which the clock that wrote the time is ahead of UTC.
    utc_offset: float = 0.0


@dataclass(slots=True)
class _Plan:
    """Where things are in records that have one tuple of names."""

    features: list[tuple[int, Column]]
    # By the column's name.
    roles: dict[str, int]
    # Columns that the schema gains if such a record turns out good.
    late: list[Column]
    # Whether the first column dates or counts the rows, so that "Total" there is no value.
    starts_with_stamp: bool = False
    # Whether reading a feature depends on no other cell, and teaches the schema nothing.
    is_plain: bool = False
    # Set if every feature is a number that `float` can read.
    names: tuple[str, ...] = ()
    numbers: Callable[[Sequence[Any]], Sequence[Any]] | None = None
    target: int = 0


@dataclass(eq=False)
class Schema(Findings):
    """Reads rows, and learns from them. The package's docstring has the contract."""

    # A run's settings, which are not saved: the number that the truth column has for no value,
    # whether the model tells an indicator at 0 from an absent one, and `Log.lines_before`.
    missing_truth: float | None = None
    needs_zeros: bool = True
    lines_before: Mapping[str, int] | None = None
    # The rows that were sampled, and what to do when a later one refutes a guess. To "raise" is
    # for a log that can be read again. To "adapt" changes a column in place, but not the task.
    sample_rows: int = SAMPLE_ROWS
    when_refuted: Literal["raise", "adapt"] | None = None
    news: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._times = [name for role, name in self.roles if role == "time"]
        self._missing = MissingValues(self.options.missing, self.missing_words)
        self._has_gaps = bool(self.options.missing or self.missing_words)
        self._choices = Choices(self.options, self.by_name, self.envelope)
        self._only_target = len(self.roles) == 1
        self._is_regression = self.task == REGRESSION
        self._plans: dict[tuple[str, ...], _Plan] = {}
        self._last: tuple[tuple[str, ...] | None, _Plan] = None, _Plan([], {}, [])
        self._targets: dict[Any, Any] = {}
        self._stack = None if self.options.key or self.options.id else StackedSeries()
        # The model's value for --default-label.
        label, name = self.options.default_label, self.options.target
        self.default_y = self.target.read(label, name, self.notation, {})

    @classmethod
    def infer(
        cls,
        sample: Iterable[_AnyRow],
        options: ReadOptions,
        declared: Declared | None = None,
        *,
        raw_categories: bool = False,
    ) -> Self:
        rows = (row if isinstance(row, Record | BadRow) else read_message(row) for row in sample)
        records = [row for row in rows if isinstance(row, Record)]
        schema = cls(**infer(records, options, declared or {}, raw_categories))
        if raw_categories:
            schema.use_repeating(records)
        return schema

    def use_repeating(self, rows: Sequence[Row]) -> None:
        """Thousands of sites or users show few repeats in a sample, but identifiers show none."""
        for name in self.identifiers:
            cells = (row.cells.get(name) for row in rows if isinstance(row, Record))
            texts = [as_text(cell) for cell in cells if not is_missing(cell)]
            if len(set(texts)) < len(texts):
                self.by_name[name].kind = kinds.CATEGORY

    def roll_back(self, state: Mapping[str, Any]) -> None:
        """Forget the categories, classes, columns and words that have come since `to_state`."""
        earlier = self.from_state(state)
        self.by_name, self.target = earlier.by_name, earlier.target
        self.missing_words, self.doubts = earlier.missing_words, earlier.doubts
        self.rows_read = earlier.rows_read
        self.__post_init__()

    def revise(self, revision: Revision, *, is_learned: bool = False) -> None:
        """Take a better reading. `is_learned` says if a model knows the column as it was."""
        name, kind, evidence = revision
        if kind in TASKS:
            self.target = self.target.as_task(
                kind, name, self.notation, any(map(is_range, evidence))
            )
            self.doubts.misfits = []
            self.by_name[name].has_codes = False
        else:
            was_number = is_learned and name in self.quantities
            self.by_name[name] = Column(name, kind, is_guessed=False, was_number=was_number)
        if kind == NUMBER:
            words = [cell for cell in evidence if is_word(cell)]
            self.missing_words = sorted({*self.missing_words, *map(str.casefold, words)})
            self.by_name[name].remark = f"; taken as missing: {listed(words)}"
        self.__post_init__()

    def take_news(self) -> dict[str, str]:
        """How each column is read that has got its kind since this was last asked."""
        news, self.news = self.news, []
        return {
            printable(name): self.by_name[name].describe() for name in news if name in self.by_name
        }

    def _heed(self, revision: Revision | None) -> bool:
        """Whether a column has changed its kind, so that the row must be read again."""
        if revision is None:
            return False
        if self.when_refuted == "raise" or revision.kind in TASKS:
            raise Refuted(revision)
        self.revise(revision, is_learned=True)
        warn(f"{revision} from here on", "")
        return True

    def _number_of(self, row: Record) -> int:
        before = self.lines_before
        return self.rows_read if before is None else before.get(row.file, 0) + row.line

    def time(self, cell: Any, column: str) -> float:
        return self._time_and_offset(cell, column)[0]

    def _time_and_offset(self, cell: Any, column: str) -> tuple[float, float]:
        pattern = self.options.date_format or (self.digit_format if is_number(cell) else None)
        time, offset = read_time(cell, column, pattern, self.day_first, self.notation)
        return time, offset if self.has_local_clock else 0.0

    def time_cell(self, row: Record) -> Any:
        """A row's time as the log spells it, also if that takes several columns."""
        roles = self._plan(row.names).roles
        return self._joined_time({name: row.values[index] for name, index in roles.items()})

    def time_of(self, row: Row) -> float | None:
        """Whatever is wrong with a row that has none is found when it is read."""
        with contextlib.suppress(InputError):
            if isinstance(row, Record) and (cell := self.time_cell(row)) is not None:
                return self.time(cell, "--time")
        return None

    def _joined_time(self, cells: Mapping[str, Any]) -> Any:
        parts = [cells.get(name) for name in self._times]
        return join_time(parts, self.options.date_format) if parts else None

    def portable(self, name: str, cell: Any) -> Any:
        """The cell, spelled so that it means the same away from the rest of its log."""
        if (column := self.column(name)) is None:
            return cell
        if column.name in (self.options.target, self.options.truth):
            numeric = self.target.style == "number"
        else:
            numeric = column.kind == NUMBER or column.name in self._times
        if self._is_found_gap(cell, column):
            return "NA"
        return self.notation.unambiguous(column.without_unit(cell)) if numeric else cell

    def plain_places(self, names: tuple[str, ...]) -> tuple[dict[str, int], dict[str, int]] | None:
        """Where the features are, and the columns with a role, if each feature's cell can be read
        alone: by `float` for one of the `quantities`, and otherwise by `plain_value`."""
        try:
            plan = self._plan(names)
        except InputError:
            return None
        features = {column.name: index for index, column in plan.features}
        return (features, plan.roles) if plan.is_plain else None

    def plain_value(self, name: str, cell: Any) -> float | str | None:
        """A cell as it is in an event with raw categories, or None if the event goes without."""
        column = self.by_name[name]
        is_gap = self._has_gaps and self._is_gap(cell, column)
        value = None if is_gap else column.read(cell, self.notation)
        if isinstance(value, str) and (
            column.needs_indicators or self._is_new_evidence(column, value)
        ):
            return None
        return column.category(value) if isinstance(value, str) else value

    def _is_new_evidence(self, column: Column, text: str) -> bool:
        """Whether a category could yet show that its column is numbers."""
        cells = self.doubts.cells.get(column.name, ())
        return (
            bool(self.when_refuted and column.is_guessed)
            and cells is not None
            and text not in cells
        )

    def event(self, row: _AnyRow) -> Observation:
        if not isinstance(row, Record):
            row = row if isinstance(row, BadRow) else read_message(row)
            if isinstance(row, BadRow):
                raise row.error()
        if self.lines_before is None and self.when_refuted:
            self.rows_read += 1
            self._watch_identifiers(row)
        return self._event(row)

    def _watch_identifiers(self, row: Record) -> None:
        """A short sample may have no repeats of a shop or a user."""
        if self.rows_read > REPEAT_ROWS + 1 or self.when_refuted != "adapt":
            return
        for name in self.identifiers:
            if self.by_name[name].is_guessed and not is_missing(cell := row.cells.get(name)):
                self._heed(
                    self.doubts.of_identifier(name, cell, self.rows_read, self.raw_categories)
                )

    def _event(self, row: Record) -> Observation:
        names, plan = self._last
        values = row.values
        try:
            if row.names is not names:
                plan = self._plan(row.names)
            if plan.starts_with_stamp and values[0] in TOTALS:
                raise InputError("this is a row of totals, not an event", advice="remove it")
            # Clean numbers and a known target take a few calls that loop in C.
            if numbers := plan.numbers:
                try:
                    x = dict(zip(plan.names, map(float, numbers(values))))  # noqa: B905
                    if self._is_regression:
                        y = float(values[plan.target])
                        size = hypot(y, *x.values())
                    else:
                        y = self._targets[values[plan.target]]
                        size = hypot(*x.values())
                except (ValueError, TypeError, OverflowError, KeyError):
                    size = nan
                if size <= MAX_NUMBER:
                    if self._only_target:
                        return Observation(x, y)
                    return self._with_roles(x, plan, row)
            try:
                return self._careful_event(plan, row)
            except InputError as error:
                if event := self._event_with_new_gaps(row, error):
                    return event
                raise
        except InputError as error:
            raise error.at(row.file, row.line) from None

    def _event_with_new_gaps(self, row: Record, error: InputError) -> Observation | None:
        """After the sample, a new word among numbers means no value, unless its row is bad.

        Where the sample was short, the word must come twice while a replay's would still last.
        """
        if not self.when_refuted or self._number_of(row) <= self.sample_rows:
            return None
        words, quantities = {}, set(self.quantities) - set(self._of(EMPTY))
        for name, cell in row.cells.items():
            is_word = may_mean_missing(cell, name) and not is_missing(cell)
            column = self.column(name) if is_word else None
            if column and column.name in quantities and not self._is_gap(cell, column):
                words[cell.strip().casefold()] = column.name
        every = sorted({*self.missing_words, *words})
        if not (words and len(every) <= MAX_MISSING_WORDS):
            return None
        event = replace(self, missing_words=every, when_refuted=None).event(row)
        is_sure = self._number_of(row) > SAMPLE_ROWS or self.missing_words
        if not (is_sure or self.doubts.have_recurred(words)):
            raise Misfit(error.cause, advice=error.advice)
        self.missing_words = every
        self.__post_init__()
        for word, name in words.items():
            cause = f"{quoted(word)} in column {quoted(name)} is taken as missing"
            warn(cause, f"if it is a fault, pass --number {quoted(name)}", row.file, row.line)
        return event

    def _is_refuted_by(self, cell: Any, column: Column) -> bool:
        if not (self.when_refuted and column.is_guessed) or is_missing(cell):
            return False
        if column.kind == NUMBER:
            # Only a consumer's sample can have missed what a replay's would have shown.
            is_early = self.sample_rows < self.rows_read <= SAMPLE_ROWS
            is_answer = is_early and column.has_codes and is_range(cell)
            return is_answer and self._heed(self.doubts.of_range(column.name, cell))
        is_text = column.kind in (kinds.CATEGORY, kinds.TRUTH) or (
            column.kind == EMPTY and is_word(cell)
        )
        if not is_text or self._is_gap(cell, column):
            return False
        return self._heed(self.doubts.of_category(column.name, cell))

    def _careful_event(self, plan: _Plan, row: Record) -> Observation:
        readings, indicators, values = [], 0, row.values
        for index, column in plan.features:
            reader, cell = column, values[index]
            if self._is_refuted_by(cell, column):
                return self._event(row)
            if self._has_gaps and self._is_gap(cell, column):
                continue
            if column.kind == EMPTY:
                if is_missing(cell):
                    continue
                reader = Column(column.name, kinds.infer_kind(column.name, [cell]))
            value = reader.read(cell, self.notation) if reader.kind in FEATURE_KINDS else None
            readings.append((column, reader.kind, value))
            if isinstance(value, str):
                indicators += len(column.categories)
        if self.needs_zeros and indicators >= MAX_INDICATORS:
            _refuse_new_categories(readings)
        is_bare = self.options.id is not None and all(value is None for _, _, value in readings)
        event = self._with_roles({}, plan, row, is_bare)
        # The row is good, so the schema may now learn from it.
        changed = bool(plan.late)
        for column in plan.late:
            self.by_name[column.name] = column
            self._folded.setdefault(fold(column.name), column)
        for column, kind, value in readings:
            if column.kind != kind:
                column.kind, column.has_codes, changed = kind, could_be_codes([value]), True
                self.news.append(column.name)
            if isinstance(value, str) and self.raw_categories and not column.needs_indicators:
                event.x[column.name] = column.category(value)
            elif isinstance(value, str):
                feature = column.indicator(value)
                if self.needs_zeros or indicators <= FEW_INDICATORS:
                    event.x.update(dict.fromkeys(column.categories.values(), 0))
                event.x[feature] = 1
            elif value is not None:
                event.x[column.name] = value
        if changed:
            self._plans.clear()
            self._last = None, plan
        return event

    def _with_roles(
        self, x: dict[str, float], plan: _Plan, row: Record, is_bare: bool = False
    ) -> Observation:
        cells = {name: row.values[index] for name, index in plan.roles.items()}
        options, labels = self.options, self.target
        target = self._label_cell(cells, options.target)
        new: Classes = {}
        event = Observation(x, self._target(target, row, new))
        if options.truth is not None:
            truth = self._label_cell(cells, options.truth)
            if not self._is_no_truth(truth):
                event.truth = labels.read(truth, options.truth, self.notation, new)
        if options.id is not None and not is_missing(cells.get(options.id)):
            text = as_text(cells[options.id])
            event.id = text.removesuffix(".0") if _WHOLE.fullmatch(text) else text
        # A label's own row leaves the time and the key to the row that it joins.
        is_label = is_bare and event.id is not None and event.y is not None
        if options.time is not None:
            time = cells[options.time] if options.time in cells else self._joined_time(cells)
            if not (is_label and is_missing(time)):
                event.time, event.utc_offset = self._time_and_offset(time, options.time)
                if self._stack and not self._stack.watch(row, event.time):
                    self._stack = None
        if options.key is not None:
            # "NA" may well be a region, so only a cell with nothing in it is no key.
            key = cells.get(options.key)
            event.key = None if key is None or key != key else as_text(key) or None
            if event.key is None and not is_label:
                cause = f"the key in column {quoted(options.key)} is missing"
                raise InputError(cause, advice="fill it in")
        labels.classes.update(new)
        if not self._is_regression and len(self._targets) < _PLANS:
            self._targets[cells.get(options.target)] = event.y
        return event

    def _target(self, cell: Any, row: Record, new: Classes) -> Any:
        """Read a target, and see whether it bears out a task that was guessed."""
        target, name, task = self.target, self.options.target, self.options.task
        is_guessed = task in (None, "classification") and self.by_name[name].is_guessed
        if self._is_regression or not (is_guessed and self.when_refuted):
            return target.read(cell, name, self.notation, new)
        may_regress = task is None and target.style == "number"
        is_answer = target.style == "number" and is_range(cell)
        key = cell if is_answer else target.key(cell, name, self.notation)
        try:
            y = target.read(cell, name, self.notation, new)
        except InputError as error:
            if key is None or (not isinstance(key, str) and is_code(key)):
                raise
            self._heed(self.doubts.of_misfit(name, key, self._number_of(row), target, may_regress))
            raise Misfit(error.cause, advice=error.advice) from None
        if new and may_regress:
            self._heed(self.doubts.of_classes(name, [*target.classes, *new]))
        return y

    def _label_cell(self, cells: Mapping[str, Any], name: str) -> Any:
        column, cell = self.by_name[name], cells.get(name)
        return None if self._has_gaps and self._is_gap(cell, column) else column.without_unit(cell)

    def _is_gap(self, cell: Any, column: Column) -> bool:
        is_given = self._missing.is_given(column.without_unit(cell), self.notation)
        return is_given or self._is_found_gap(cell, column)

    def _is_found_gap(self, cell: Any, column: Column) -> bool:
        if not self._missing.is_found(cell) or self._choices.kind(column.name) == NUMBER:
            return False
        if column.name in (self.options.target, self.options.truth):
            return self.target.style == "number"
        return column.kind in (NUMBER, EMPTY)

    def _is_no_truth(self, cell: Any) -> bool:
        """Asked before the cell is read as a label, or the number would become a class."""
        if self.missing_truth is None or not is_number(cell):
            return False
        return self.notation.read(cell, self.options.truth or "") == self.missing_truth

    def _plan(self, names: tuple[str, ...]) -> _Plan:
        if (plan := self._plans.get(names)) is None:
            if len(self._plans) == _PLANS:
                self._plans.clear()
            plan = self._plans[names] = self._new_plan(names)
        self._last = names, plan
        return plan

    def _new_plan(self, names: tuple[str, ...]) -> _Plan:
        plan, present = _Plan([], {}, []), set(names)
        for index, name in enumerate(names):
            if name.startswith(RESERVED):
                continue
            column = self.column(name)
            if column is None or (column.name != name and column.name in present):
                chosen = self._choices.kind(name, is_late=True)
                column = Column(name, chosen or EMPTY, is_guessed=not chosen)
                if column.kind in kinds.UNWANTED:
                    continue
                plan.late.append(column)
            present.add(column.name)
            plan.roles |= {name: index for _, name in self.roles if name == column.name}
            plan.starts_with_stamp |= index == 0 and column.kind in (kinds.TIMESTAMP, kinds.COUNTER)
            if column.kind in FEATURE_KINDS:
                plan.features.append((index, column))
        if len(self.by_name) + len(plan.late) > self.sampled_columns + MAX_LATE_COLUMNS:
            name = plan.late[-1].name
            raise InputError(
                f"{quoted(name)} is past the limit of {MAX_LATE_COLUMNS:,} columns that first "
                "appear later in the log",
                advice=f"pass --ignore {quoted(name.partition('.')[0])}",
            )
        numeric = all(column.kind == NUMBER for _, column in plan.features)
        settled = plan.features and not plan.late and self.options.target in plan.roles
        if settled and "." in self.notation.decimals and not self._missing.codes:
            is_raw = self.raw_categories and all(one.kind != EMPTY for _, one in plan.features)
            plan.is_plain = numeric or is_raw
        if numeric and plan.is_plain:
            plan.target = plan.roles[self.options.target]
            plan.names = tuple(column.name for _, column in plan.features)
            # The spare index makes a tuple of a single feature too; `zip` stops short of it.
            plan.numbers = itemgetter(*(index for index, _ in plan.features), 0)
        return plan


def _refuse_new_categories(readings: Iterable[tuple[Column, str, Any]]) -> None:
    for column, _, value in readings:
        if isinstance(value, str) and column.is_new(value):
            problem = f"is past this model's limit of {MAX_INDICATORS:,} categories in all columns"
            advice = "pass --model linear, or leave some columns out with --ignore"
            raise bad_cell(value, column.name, problem, advice)
