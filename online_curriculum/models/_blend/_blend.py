"""The filters with the names of their columns and classes: from River's events to arrays."""

from __future__ import annotations

import collections
import decimal
import functools
import importlib
import math
import numbers
import random
import re
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from online_curriculum import _arguments
from online_curriculum._store import Part

from ._state import Array, Filters, K, empty_table, untrained, widened

# A cell's code is its number's column, or this for a new number, or a category's hash over _HASHED.
_NEW, _HASHED = -1, 1 << 62
# These bound the memory on a stream whose names never end.
_MOST_COLUMNS, _MOST_CLASSES = 10_000, 1000
# About how many predictions `influence` makes.
_SHUFFLES = 10_000
# Once frozen, a filter's share is its error to the power of minus this.
_FROZEN_SHARPNESS = 4
# A blend owes its record to learning if its errors without are this many times as large.
_STALE = 1.2
# A stream that wanders and comes back leaves older events less than this many times as far off.
_MOVED_AWAY = 3
_NUMBERS = (int, float, np.bool_, decimal.Decimal, numbers.Real)
_PLAIN_NUMBERS = frozenset({float, int})
# A number in quotes would silently become a category of its own.
_NUMERAL = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)

_Events = Iterable[tuple[Mapping[Any, Any], float]]


@functools.cache
def blend_kernels() -> Any:
    """The compiled functions, whose import loads numba."""
    return importlib.import_module("._kalman", __package__)


class Blend(Part):
    stored_as = "blend"

    def __init__(self, task: int) -> None:
        self.filters = untrained(task)
        self.columns: dict[Any, int] = {}
        self.classes: dict[Any, int] = {}
        # The names and the codes of the latest row whose features were all measurements.
        self._latest: tuple[Any, Array] = None, None

    @property
    def arrays(self) -> dict[str, Array]:
        """The filters as they are stored, without the table's free rows."""
        return self.filters._asdict() | {"table": self.filters.table[self.filters.keys != 0]}

    @arrays.setter
    def arrays(self, arrays: Mapping[str, Array]) -> None:
        _, table = empty_table(len(arrays["keys"]))
        table[arrays["keys"] != 0] = arrays["table"]
        self.filters = Filters(**{**arrays, "table": table})

    def predict(self, x: Mapping[Any, Any]) -> list[float]:
        answer = blend_kernels().step(self.filters[:], *self._row(x), 0.0, 0.0)
        return answer.tolist()  # type: ignore[no-any-return]

    def learn(self, x: Mapping[Any, Any], y: float, w: float) -> None:
        weight = w if type(w) is float and w == 1 else _arguments.number("w", w, 0)
        codes, values = self._row(x)
        while blend_kernels().step(self.filters[:], codes, values, y, weight) is None:
            if new := [name for name, code in zip(x, codes, strict=True) if code == _NEW]:
                self._meet(sorted(new, key=repr)[: _MOST_COLUMNS - len(self.columns)])
                codes, values = self._row(x)
            else:
                self.filters = blend_kernels().with_room(self.filters, len(codes))

    def learn_class(self, x: Mapping[Any, Any], y: Any, w: float) -> None:
        if y not in self.classes and _arguments.number("w", w, 0):
            if len(self.classes) == _MOST_CLASSES:
                raise ValueError(f"the blend takes at most {_MOST_CLASSES:,} classes; {y!r} is new")
            self._row(x)  # What cannot be read must change nothing.
            filters = widened(self.filters, len(self.classes) + 1, len(self.columns))
            self.filters, self.classes[y] = filters, len(self.classes)
        self.learn(x, float(self.classes.get(y, 0)), w)

    def freeze(self, events: _Events, older: _Events) -> None:
        """Weigh the filters for a regression that will learn no more, by their errors on `events`.

        While it learns, the quickest filter often wins by following the last few targets, and that
        is worth nothing once they stop coming. Tried as it now stands, it loses that edge. A blend
        that does about as well now as it did then has no such edge, and stays as it is. So
        does one that is far worse still on `older` events: its stream is moving away, as under a
        trend, and the quickest filter is the nearest to where it goes.
        """
        regret = self.filters.regret
        latest = [(self._row(x), y) for x, y in events]

        def error(rows: list[Any]) -> float:
            step = blend_kernels().step
            return float(
                np.mean([abs(y - step(self.filters[:], *row, 0.0, 0.0)[0]) for row, y in rows])
            )

        if (present := error(latest)) <= _STALE * self.filters.usual_error.min():
            return
        earlier = [(self._row(x), y) for x, y in older]
        if earlier and error(earlier) > _MOVED_AWAY * present:
            return
        errors = np.zeros(K)
        for k in range(K):
            regret[:] = np.where(np.arange(K) == k, 0, np.inf)
            errors[k] = error(latest)
        errors += 1e-9 * errors.max() or 1.0
        regret[:] = _FROZEN_SHARPNESS * np.log(errors / errors.min())

    def cell(self, name: Any, value: Any) -> tuple[int, float]:
        """A feature's code and value. Categories may also come as `Scaler` takes them."""
        if isinstance(value, np.ndarray) and not value.ndim:
            value = value.item()
        if value is None:
            return _HASHED, math.nan
        if isinstance(value, str) or not isinstance(value, _NUMBERS):
            return _category(f"{name}={value}"), 1.0
        if name in self.columns:
            return self.columns[name], float(value)
        if _is_indicator(name, value) or len(self.columns) == _MOST_COLUMNS:
            return _category(str(name)), float(value)
        return _NEW, float(value)

    def contributions(self, x: Mapping[Any, Any]) -> Array:
        return blend_kernels().contributions(self.filters, *self._row(x))

    def influence(self, xs: Iterable[Mapping[Any, Any]]) -> dict[Any, float]:
        """How far predictions move when a column's values are shuffled: shares, largest first."""
        rows = list(xs)
        columns = collections.defaultdict(set)
        for name, value in (cell for x in rows for cell in x.items()):
            columns[str(name).partition("=")[0] if _is_indicator(name, value) else name].add(name)
        others = random.Random(0).sample(rows, len(rows))
        moves = dict.fromkeys(columns, 0.0)
        for x, other in zip(rows[: 5 + _SHUFFLES // (len(columns) or 1)], others, strict=False):
            before = np.array(self.predict(x))
            for column, names in columns.items():
                swapped = {name: other.get(name) for name in names if name in x or name in other}
                if swapped:
                    moves[column] += float(abs(before - self.predict({**x, **swapped})).sum())
        whole = sum(moves.values()) or 1.0
        return {name: move / whole for name, move in collections.Counter(moves).most_common()}

    def _row(self, x: Mapping[Any, Any]) -> tuple[Array, Array]:
        """A row's codes and values. Plain numbers under the last row's names have its codes."""
        names, numbers = tuple(x), x.values()
        are_plain = _PLAIN_NUMBERS.issuperset(map(type, numbers))
        if are_plain and names == self._latest[0]:
            return self._latest[1], np.fromiter(numbers, np.float64, len(names))
        row = self._coded(x)
        if are_plain and not any("=" in str(name) for name in x.keys() - self.columns.keys()):
            self._latest = names, row[0]
        return row

    def _coded(self, x: Mapping[Any, Any]) -> tuple[Array, Array]:
        columns, codes, values = self.columns, [], []
        for name, value in x.items():
            if type(value) not in (float, int) or (code := columns.get(name)) is None:
                if isinstance(value, str) and name in columns and _NUMERAL.fullmatch(value):
                    raise TypeError(f"{name!r} is a measurement, so give a number, not {value!r}")
                code, value = self.cell(name, value)
            codes.append(code)
            values.append(value)
        return np.array(codes, np.int64), np.array(values, np.float64)

    def _meet(self, names: list[Any]) -> None:
        columns = self.columns | {name: n for n, name in enumerate(names, len(self.columns))}
        filters = widened(self.filters, len(self.filters.w), len(columns))
        self.filters, self.columns, self._latest = filters, columns, (None, None)


def _is_indicator(name: Any, value: Any) -> bool:
    is_number = type(value) is not float and isinstance(value, _NUMBERS)
    return is_number and value in (0, 1) and "=" in str(name)


def _category(text: str) -> int:
    """The column's hash comes first, so that a row's categories always sort by column."""
    name, equals, value = text.partition("=")
    # A log's reader ignores case, so a model that is trained on one must do so too.
    column = zlib.crc32(name.encode(errors="surrogatepass"))
    own = zlib.crc32((equals + value.casefold()).encode(errors="surrogatepass"), column)
    return _HASHED | column >> 2 << 32 | own
