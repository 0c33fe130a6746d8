"""What is known of a log's columns: the part of a schema that is stored and described."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

from online_curriculum._store import Part

from .._names import fold, parts
from .._options import ReadOptions
from .._rows import printable, quoted
from . import kinds
from .cells import Notation
from .columns import Column
from .doubts import Doubts
from .kinds import EMPTY, FEATURE_KINDS, NUMBER
from .targets import REGRESSION, TargetReader

_NEVER_REPEATS = "left out: its values never repeat (--category or --number keeps it)"


@dataclass(eq=False)
class Findings(Part):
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

    stored_as = "schema"

    def __post_init__(self) -> None:
        self.roles = self.options.role_columns(self.columns)
        self._folded = {fold(name): column for name, column in reversed(self.by_name.items())}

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
        columns = [column.to_state() for column in self.by_name.values()]
        return deepcopy(super().to_state() | {"columns": columns, "notation": (*self.notation,)})

    def reads_like(self, other: Self) -> bool:
        has_dates = self.takes_digit_dates and other.takes_digit_dates

        def outline(schema: Self) -> object:
            columns = [(c.name, c.kind, c.unit, c.categories) for c in schema.by_name.values()]
            digit_format = schema.digit_format if has_dates else None
            spelling = schema.notation, schema.day_first, digit_format, schema.missing_words
            return columns, schema.target, spelling, schema.has_label_rows

        return outline(self) == outline(other)

    def column(self, name: str) -> Column | None:
        return self.by_name.get(name) or self._folded.get(fold(name))

    def inheriting(self, trained: Self) -> Self:
        """This log's roles and spelling, with the classes and kinds that a trained model knows."""
        trained = deepcopy(trained)
        known = {fold(name): column for name, column in trained.by_name.items()}
        for _, name in trained.roles:
            if fold(name) in known:
                known[fold(name)].kind = kinds.IGNORED
        roles, columns = {fold(name) for _, name in self.roles}, {}
        for name, column in deepcopy(self.by_name).items():
            old = known.pop(fold(name), None)
            if old and fold(name) not in roles and column.kind not in kinds.UNWANTED:
                is_feature = old.kind in FEATURE_KINDS
                column = replace(old, unit=column.unit or old.unit) if is_feature else old
            columns[column.name] = column
        columns |= {column.name: column for column in known.values()}
        inherited = replace(self, target=trained.target, raw_categories=trained.raw_categories)
        inherited.has_local_clock = trained.has_local_clock
        if not trained.takes_digit_dates:
            inherited.takes_digit_dates, inherited.digit_format = False, None
        return replace(inherited, by_name=columns, sampled_columns=len(columns))

    def with_roles(self, **roles: str | None) -> Self:
        """A copy with other columns for these roles. One that loses its role is left out."""
        copy = deepcopy(self)
        for role, given in roles.items():
            if given is not None:
                names = parts(given, self.columns) if role == "time" else [given]
                names = [known.name if (known := self.column(n)) else n for n in names]
                copy.by_name |= {name: Column(name, kinds.ROLE) for name in names}
                roles[role] = ",".join(names)
        return replace(copy, options=replace(self.options, **roles))  # type: ignore[arg-type]

    def with_spelling(self, decimal: str | None, date_format: str | None) -> Self:
        """A copy for files that write numbers or dates otherwise. None changes nothing."""
        options = replace(self.options, date_format=date_format or self.options.date_format)
        notation = Notation.infer([], decimal) if decimal else self.notation
        return replace(deepcopy(self), options=options, notation=notation)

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
        return bool(self._of(NUMBER, kinds.TRUTH, kinds.CATEGORY, kinds.EXACT))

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

    def _of(self, *wanted: str) -> list[str]:
        return [name for name, column in self.by_name.items() if column.kind in wanted]

    def label(self, y: Any) -> Any:
        return self.target.spell(y)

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
