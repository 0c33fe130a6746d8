"""The schema: what is known of a log's columns, and the reading of each row by it."""

from __future__ import annotations

import contextlib
import functools
import pickle
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from math import hypot
from typing import Any, Literal, Self

from online_curriculum._store import Part

from .._limits import MAX_MISSING_WORDS, MAX_NUMBER, REPEAT_ROWS, SAMPLE_ROWS
from .._messages import read_message
from .._options import ReadOptions
from .._rows import BadRow, InputError, Record, Row, as_text, listed, printable, quoted, warn
from . import kinds
from .cells import Notation, is_missing, is_range, is_total, is_word
from .columns import Column, could_be_codes
from .doubts import Doubts, Misfit, Refuted, Revision
from .features import FeatureReader, Reading
from .gaps import Gaps, may_mean_missing
from .guesses import GuessChecker
from .inference import infer
from .kinds import EMPTY, FEATURE_KINDS, NUMBER, ColumnFlags, Declared
from .plans import Plan, Plans
from .roles import Observation, RoleReader
from .targets import REGRESSION, TASKS, Classes, TargetReader
from .times import TimeReader

_NEVER_REPEATS = "left out: its values never repeat (--category or --number keeps it)"

_AnyRow = Row | Mapping[Any, Any]


@dataclass(eq=False)
class Schema(Part):
    """Turns rows into observations, and learns categories, classes and columns from them.

    It holds what is known, and is the one that changes a column's kind. Its parts find the cells
    (`plans`), read them (`feature_reader`, `role_reader`, `times`, `gaps`) and check them against
    what was guessed (`guesses`). The package's docstring has the contract.
    """

    # Here the options name each column as the log does.
    options: ReadOptions
    by_name: dict[str, Column]
    target: TargetReader
    notation: Notation
    day_first: bool | None
    sampled_columns: int
    # Whether the log's first rows had either features or a label.
    has_label_rows: bool
    missing_words: list[str]
    # Whether a category is handed over as its text, for a model that hashes it.
    raw_categories: bool
    # The object around the target, outside which nothing is a feature by default.
    envelope: str = ""
    doubts: Doubts = field(default_factory=Doubts)
    # How many rows have been read, where they have no lines to go by.
    rows_read: int = 0
    # The pattern of times that are dates written as digits alone.
    digit_format: str | None = None
    # Whether seasons go by the clock that a time's offset gives, and not by UTC.
    has_local_clock: bool = True
    # Whether a later log's times may be read as dates if they are digits alone.
    takes_digit_dates: bool = True

    # A run's settings, which are not saved: the number that the truth column has for no value,
    # whether the model tells an indicator at 0 from an absent one, and `Log.lines_before`.
    missing_truth: float | None = None
    needs_zeros: bool = True
    lines_before: Mapping[str, int] | None = None
    # The rows that were sampled, and what to do when a later one refutes a guess. To "raise" is
    # for a log that can be read again. To "adapt" changes a column in place, but not the task.
    sample_rows: int = SAMPLE_ROWS
    when_refuted: Literal["raise", "adapt"] | None = None
    # The columns that were empty and have got a kind, since `take_news` was last called.
    news: list[str] = field(default_factory=list)

    stored_as = "schema"

    def __post_init__(self) -> None:
        """Make the parts. This is done again whenever what they were made from has changed."""
        options, target, notation = self.options, self.target, self.notation
        self.roles = options.role_columns(self.columns)
        choices = ColumnFlags(options, self.by_name, self.envelope)
        role_names = {name for _, name in self.roles}
        self.plans = Plans(self.by_name, role_names, choices, self.sampled_columns)
        self.gaps = Gaps(options, self.missing_words, choices, notation, target.style == "number")
        self.times = TimeReader(
            [name for role, name in self.roles if role == "time"],
            options.date_format,
            self.digit_format,
            self.day_first,
            notation,
            self.has_local_clock,
        )
        self.guesses = GuessChecker(self.doubts, options, target, notation, self.gaps)
        self.feature_reader = FeatureReader(notation, self.gaps, self.raw_categories)
        self.role_reader = RoleReader(
            options, self.by_name, target, notation, self.gaps, self.times, self._read_target
        )
        # Whether any cell that `float` can read means just that number.
        self._trusts_float = "." in notation.decimals and not self.gaps.codes
        # The model's value for --default-label.
        self.default_y = target.read(options.default_label, options.target, notation, {})

    # Making and storing

    @classmethod
    def infer(
        cls,
        sample: Iterable[_AnyRow],
        options: ReadOptions,
        declared: Declared | None = None,
        *,
        raw_categories: bool = False,
    ) -> Self:
        """The schema that a sample of rows or mappings shows."""
        rows = (row if isinstance(row, Record | BadRow) else read_message(row) for row in sample)
        records = [row for row in rows if isinstance(row, Record)]
        schema = cls(**infer(records, options, declared or {}, raw_categories))
        if raw_categories:
            schema.promote_repeating_identifiers(records)
        return schema

    def promote_repeating_identifiers(self, rows: Sequence[Row]) -> None:
        """Make a category of each column of identifiers in which these rows repeat a value.

        Thousands of sites or users show few repeats in a sample, but identifiers show none.
        """
        for name in self.identifiers:
            cells = (row.cells.get(name) for row in rows if isinstance(row, Record))
            texts = [as_text(cell) for cell in cells if not is_missing(cell)]
            if len(set(texts)) < len(texts):
                self.by_name[name].kind, self.by_name[name].is_guessed = kinds.CATEGORY, False

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        fields = deepcopy(dict(state))
        fields["options"] = ReadOptions(**fields["options"])
        fields["by_name"] = {column["name"]: Column(**column) for column in fields.pop("columns")}
        fields["target"] = TargetReader(**fields["target"])
        fields["doubts"] = Doubts(**fields.get("doubts", {}))
        fields["notation"] = Notation(*fields["notation"])
        return cls(**fields)

    def to_state(self) -> dict[str, Any]:
        return pickle.loads(self.snapshot())  # type: ignore[no-any-return]

    def snapshot(self) -> bytes:
        """The state as a pickle, which takes a tenth of the time of a deep copy."""
        columns = [column.to_state() for column in self.by_name.values()]
        own = {"columns": columns, "notation": (*self.notation,)}
        return pickle.dumps(super().to_state() | own)

    def roll_back(self, snapshot: bytes) -> None:
        """Forget the categories, classes, columns and words that have come since a `snapshot`."""
        earlier = self.from_state(pickle.loads(snapshot))
        self.by_name, self.target = earlier.by_name, earlier.target
        self.missing_words, self.doubts = earlier.missing_words, earlier.doubts
        self.rows_read = earlier.rows_read
        self.__post_init__()

    # What is known

    @property
    def task(self) -> str:
        return self.target.task

    @property
    def columns(self) -> list[str]:
        return list(self.by_name)

    @property
    def inputs(self) -> list[str]:
        """The columns that a row needs in order to be predicted."""
        return self._of(*FEATURE_KINDS) + [n for role, n in self.roles if role in ("time", "key")]

    @property
    def has_features(self) -> bool:
        return bool(self._of(NUMBER, kinds.BOOLEAN, kinds.CATEGORY, kinds.EXACT))

    @property
    def quantities(self) -> list[str]:
        """The target and the features that are numbers, or may turn out to be."""
        return [self.options.target] * (self.task == REGRESSION) + self._of(NUMBER, EMPTY)

    @property
    def categories(self) -> list[str]:
        return self._of(kinds.CATEGORY, kinds.EXACT)

    @property
    def identifiers(self) -> list[str]:
        """The columns that are left out for their many values, but not an id that joins labels."""
        return [] if self.has_label_rows and not self.options.id else self._of(kinds.IDENTIFIER)

    @property
    def indicator_count(self) -> int:
        """How many categories have an indicator, in all the columns."""
        return sum([len(column.categories) for column in self.by_name.values()])

    def _of(self, *wanted: str) -> list[str]:
        return [name for name, column in self.by_name.items() if column.kind in wanted]

    def label(self, y: Any) -> Any:
        """A target or a prediction, as the log spells it."""
        return self.target.spell(y)

    def column(self, name: str) -> Column | None:
        return self.plans.column(name)

    @property
    def other_reading(self) -> str | None:
        """A sentence on the task that was not chosen, if the target is small whole numbers."""
        name, classes = self.options.target, self.target.classes.keys()
        if self.options.task or not self.by_name[name].is_guessed or self.target.style != "number":
            return None
        if self.task != REGRESSION and not (classes <= {0, 1} or classes <= {-1, 1}):
            chosen, advice = "classes", "counts or scores, pass --task regression"
        elif self.task == REGRESSION and self.by_name[name].has_codes:
            chosen, advice = "quantities", "classes, pass --task multiclass"
        else:
            return None
        return f"The whole numbers in {quoted(name)} were taken for {chosen}. If they are {advice}."

    def describe(self) -> dict[str, str]:
        """How each column is read, in words."""
        descriptions = {name: column.describe() for name, column in self.by_name.items()}
        if self.raw_categories:
            descriptions |= dict.fromkeys(self.identifiers, _NEVER_REPEATS)
        descriptions |= {name: f"the {role}" for role, name in self.roles}
        if self.digit_format and self.options.time:
            descriptions[self.options.time] = f"the time, as dates written {self.digit_format}"
        descriptions[self.options.target] = f"the target: {self.target.describe()}"
        if "," in self.notation.decimals:
            commas = "number, with decimal commas"
            descriptions = {k: commas if v == NUMBER else v for k, v in descriptions.items()}
        return {printable(k): text + self.by_name[k].remark for k, text in descriptions.items()}

    def take_news(self) -> dict[str, str]:
        """How each column is read that has got its kind since this was last asked."""
        news, self.news = self.news, []
        return {
            printable(name): self.by_name[name].describe() for name in news if name in self.by_name
        }

    # Reading

    def event(self, row: _AnyRow) -> Observation:
        """A row's observation. A bad row raises `InputError`."""
        if not isinstance(row, Record):
            row = row if isinstance(row, BadRow) else read_message(row)
            if isinstance(row, BadRow):
                raise row.error()
        if self.lines_before is None and self.when_refuted:
            self.rows_read += 1
            self._watch_identifiers(row)
        return self._event(row)

    def time(self, cell: Any, column: str) -> float:
        """Parse a cell as a time."""
        return self.times.read(cell, column)[0]

    def time_cell(self, row: Record) -> Any:
        """A row's time as the log spells it, also if that takes several columns."""
        roles = self.plans.of(row.names).roles
        return self.times.cell({name: row.values[index] for name, index in roles.items()})

    def time_of(self, row: Row) -> float | None:
        """A row's time, or None if it has no good one. Nothing is learned from the row."""
        with contextlib.suppress(InputError):
            if isinstance(row, Record) and (cell := self.time_cell(row)) is not None:
                return self.time(cell, "--time")
        return None

    def portable(self, name: str, cell: Any) -> Any:
        """The cell, spelled so that it means the same away from the rest of its log."""
        if (column := self.column(name)) is None:
            return cell
        if column.name in (self.options.target, self.options.truth):
            numeric = self.target.style == "number"
        else:
            numeric = column.kind == NUMBER or column.name in self.times.columns
        if self.gaps.is_found_word(cell, column):
            return "NA"
        return self.notation.unambiguous(column.without_unit(cell)) if numeric else cell

    def _event(self, row: Record) -> Observation:
        try:
            plan = self.plans.of(row.names)
            if plan.starts_with_stamp and is_total(row.values[0]):
                raise InputError("this is a row of totals, not an event", advice="remove it")
            return self._numeric_event(plan, row) or self._any_event(plan, row)
        except InputError as error:
            raise error.at(row.file, row.line) from None
        except Refuted as refuted:
            revision = refuted.revision
        self._heed(revision)
        return self._event(row)

    def _numeric_event(self, plan: Plan, row: Record) -> Observation | None:
        """Read a row of clean numbers, and any familiar target, in a few calls that loop in C."""
        if not (plan.numbers and self._trusts_float):
            return None
        try:
            x = dict(zip(plan.names, map(float, plan.numbers(row.values))))  # noqa: B905
            place = plan.roles.get(self.options.target)
            if place is None:  # A row that is only to be predicted.
                y, size = None, hypot(*x.values())
            elif self.target.task == REGRESSION:
                y = float(row.values[place])
                size = hypot(y, *x.values())
            else:
                y = self.role_reader.spellings[row.values[place]]
                if self.is_evidence(y):
                    return None
                size = hypot(*x.values())
        except (ValueError, TypeError, OverflowError, KeyError):
            return None
        if not size <= MAX_NUMBER:
            return None
        if len(self.roles) == 1:
            return Observation(x, y)
        return self.role_reader.read(x, plan, row, self.missing_truth, is_bare=False)

    def _any_event(self, plan: Plan, row: Record) -> Observation:
        """Read a row cell by cell, and learn from it if it is good."""
        check = functools.partial(self._check_feature, row) if self.when_refuted else None
        try:
            readings = self.feature_reader.read(plan, row.values, self.needs_zeros, check)
            may_be_label = self.has_label_rows and not _has_known_feature(readings)
            is_bare = may_be_label or all(value is None for _, _, value in readings)
            event = self.role_reader.read({}, plan, row, self.missing_truth, is_bare)
        except InputError as error:
            if with_gaps := self._event_with_new_gaps(row, error):
                return with_gaps
            raise
        if may_be_label and event.y is not None:
            readings = [_of_a_label(*reading) for reading in readings]
        filled = [reading for reading in readings if reading[0].kind != reading[1]]
        for column, kind, value in filled:
            column.kind, column.has_codes = kind, could_be_codes([value])
            self.news.append(column.name)
        if filled or plan.late:
            self.plans.renew(plan.late)
        event.x = self.feature_reader.features(readings, self.needs_zeros)
        return event

    # Changing what was guessed on the sample

    def revise(self, revision: Revision, *, is_learned: bool = False) -> None:
        """Change a column's kind or the task. `is_learned` says if a model knows it as it was."""
        name, kind, evidence = revision
        if kind in TASKS:
            self.target = self.target.as_task(
                kind, name, self.notation, any(map(is_range, evidence))
            )
            self.doubts.misfits, self.doubts.surplus = [], []
            self.by_name[name].has_codes = False
        else:
            was_number = is_learned and name in self.quantities
            is_numbered = name in self.identifiers and self.by_name[name].is_numbered
            self.by_name[name] = Column(
                name, kind, is_guessed=False, was_number=was_number, is_numbered=is_numbered
            )
        if kind == NUMBER:
            words = [cell for cell in evidence if is_word(cell)]
            self.missing_words = sorted({*self.missing_words, *map(str.casefold, words)})
            self.by_name[name].remark = f"; taken as missing: {listed(words)}"
        self.__post_init__()

    def _check_feature(self, row: Record, column: Column, cell: Any) -> None:
        is_early = self.sample_rows < self.rows_read <= SAMPLE_ROWS
        self.guesses.check_feature(column, cell, self._number_of(row), is_early)

    def is_evidence(self, y: Any) -> bool:
        """Whether each row with this target must be read by `event`, as it may refute the task."""
        column = self.by_name[self.options.target]
        return bool(self.when_refuted) and self.guesses.is_doubtful_class(column, y)

    def _read_target(self, cell: Any, row: Record, new: Classes) -> Any:
        column = self.by_name[self.options.target]
        if self.when_refuted:
            return self.guesses.read_target(column, cell, new, self._number_of(row))
        return self.target.read(cell, column.name, self.notation, new)

    def _watch_identifiers(self, row: Record) -> None:
        """Look for repeats in the columns that were left out as identifiers.

        A short sample may have had none for a shop or a user.
        """
        if self.rows_read > REPEAT_ROWS + 1 or self.when_refuted != "adapt":
            return
        for name in self.identifiers:
            if self.by_name[name].is_guessed and not is_missing(cell := row.cells.get(name)):
                try:
                    self.doubts.note_identifier(name, cell, self.rows_read, self.raw_categories)
                except Refuted as refuted:
                    self._heed(refuted.revision)

    def _event_with_new_gaps(self, row: Record, error: InputError) -> Observation | None:
        """Read a bad row again, with its new words among numbers taken as missing.

        It gives None if the row has no such words, or is in the sample. Among the first
        `SAMPLE_ROWS`, a word must come twice, unless the log already has words for no value.
        """
        if not self.when_refuted or self._number_of(row) <= self.sample_rows:
            return None
        words, quantities = {}, set(self.quantities) - set(self._of(EMPTY))
        for name, cell in row.cells.items():
            is_word = may_mean_missing(cell, name) and not is_missing(cell)
            column = self.column(name) if is_word else None
            if column and column.name in quantities and not self.gaps.is_gap(cell, column):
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

    def _heed(self, revision: Revision) -> None:
        """Act on a revision: change its column in place, or raise `Refuted`."""
        if self.when_refuted == "raise" or revision.kind in TASKS:
            raise Refuted(revision)
        self.revise(revision, is_learned=True)
        warn(f"{revision} from here on", "")

    def _number_of(self, row: Record) -> int:
        """A row's place in the whole log."""
        before = self.lines_before
        return self.rows_read if before is None else before.get(row.file, 0) + row.line


def _has_known_feature(readings: Sequence[Reading]) -> bool:
    return any(column.kind != EMPTY and value is not None for column, _, value in readings)


def _of_a_label(column: Column, kind: str, value: float | str | None) -> Reading:
    """A reading from a label's own row. A column that first has a value there is no feature."""
    return column, kind if value is None else kinds.OF_LABELS, None
