"""Finds the rows in an API's replies, and the labels that tell their series apart."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from .._limits import MAX_DEPTH
from .._messages import read_message
from .._names import fold
from .._rows import InputError, Record, listed
from ..values.times import is_timestamp
from . import failures, prometheus

_Object = dict[str, Any]
# Its labels, and its rows.
_Series = tuple[_Object, list[_Object]]
_Found = _Series | prometheus.Series

_PAGING = re.compile("token|cursor|next|prev|page|offset|status|request_?id", re.I)


class Replies:
    """The replies in one file. Rows have a `wanted` column, and gain the `named` labels."""

    def __init__(self, file: str, target: str, wanted: Sequence[str], named: Sequence[str]) -> None:
        self._file, self._target, self._wanted = file, fold(target), set(map(fold, wanted))
        self._named = self._wanted | set(map(fold, named))
        self.no_rows = InputError(f"this reply has no list of rows with {listed(wanted)}")
        self._pages: list[_Object] = []
        self._series: list[_Series] = []
        self._metrics: list[prometheus.Series] = []
        # The labels that differ within a reply.
        self._differing: set[str] = set()

    def is_event(self, document: Any) -> bool:
        """Whether a document is a single row, which it is if it has a wanted column.

        Text counts only in the target's column, since elsewhere it may be the label of a series.
        """
        row = read_message(document)
        cells = row.cells.items() if isinstance(row, Record) else ()
        names = {fold(n) for n, cell in cells if type(cell) is not str or fold(n) == self._target}
        return not (isinstance(document, dict) and self._wanted.isdisjoint(names))

    def is_reply(self, document: Any) -> bool:
        """Whether it has rows, or is an empty or failed page from a server that we know."""
        if self.is_event(document):
            return False
        match document:
            case {"MetricDataResults": _} | {"Datapoints": _} | {"data": {"resultType": _}}:
                return True
            case {"jsonrpc": _, "result": list()} | {"jsonrpc": _, "error": dict()}:
                return True
            case {"status": "error", "errorType": _} if failures.is_only_error(document):
                return True
        return bool(self._find(document))

    def add(self, document: Any) -> None:
        """Keep a reply's series. Any other document is a row itself, unless it is an error."""
        is_reply = self.is_reply(document)
        found = self._find(document) if is_reply else []
        if not self.is_event(document):
            failures.refuse_failure(document, has_rows=bool(found))
            self._pages.append(document)
        self._metrics += [one for one in found if isinstance(one, prometheus.Series)]
        series = [one for one in found if not isinstance(one, prometheus.Series)]
        self._differing |= prometheus.differing([labels for labels, _ in series])
        self._series += series if is_reply else [({}, [document])]

    def rows(self) -> Iterator[_Object]:
        """The rows of all the replies that were added, each with the labels of its series."""
        failures.warn_of_gaps(self._pages, self._file)
        if not (self._series or self._metrics):
            raise self.no_rows
        every = [labels for labels, _ in self._series if labels]
        kept = self._differing | prometheus.differing(list(map(_without_paging, every)))
        kept |= {name for name in chain(*every) if fold(name) in self._named}
        yield from prometheus.rows(self._metrics, self._target, self._named)
        for labels, rows in self._series:
            cells = {name: labels.get(name) for name in sorted(kept)}
            yield from (cells | row for row in rows)

    def _find(self, reply: _Object) -> list[_Found]:
        names = self._wanted | {name.split(".")[0] for name in self._wanted}
        return list(_series(reply, {}, names, MAX_DEPTH))


def _without_paging(labels: _Object) -> _Object:
    """The labels that all pages of a series share, unlike counts, times and a request's id."""
    texts = {n: v for n, v in labels.items() if type(v) is str and not is_timestamp(v)}
    shared = {name: text for name, text in texts.items() if not _PAGING.search(name)}
    return shared | {"id": None} if "jsonrpc" in labels else shared


def _series(value: Any, labels: _Object, names: set[str], depth: int) -> Iterator[_Found]:
    """Each list of rows with one of the `names`, and the labels of the objects around it."""
    if not (depth and isinstance(value, dict)):
        return
    if value.get("resultType") in ("matrix", "vector") and "result" in value:
        yield from prometheus.read_series(value["result"])
        return
    labels = labels | {n: v for n, v in value.items() if not isinstance(v, dict | list)}
    lists = {name: inner for name, inner in value.items() if inner and isinstance(inner, list)}
    columns = {name: inner for name, inner in lists.items() if name not in failures.REMARKS}
    is_table = len(columns) > 1 and len(set(map(len, columns.values()))) == 1
    if is_table and names & set(map(fold, columns)):
        cells = zip(*columns.values(), strict=True)
        yield labels, [dict(zip(columns, row, strict=True)) for row in cells]
        return
    for name, inner in value.items():
        rows = [item for item in lists.get(name, [inner]) if isinstance(item, dict)]
        nested = [series for row in rows for series in _series(row, labels, names, depth - 1)]
        if not nested and name in lists and not names.isdisjoint(map(fold, set(chain(*rows)))):
            yield labels, [row if isinstance(row, dict) else {name: row} for row in inner]
        yield from nested
