"""The first messages, which show how to read the columns.

The sample ends after a count of messages, never after a time, so that it is the same in each run.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools

from online_curriculum._reading import (
    InputError,
    ReadOptions,
    Record,
    Schema,
    find,
    is_missing,
    listed,
    quoted,
    unknown,
)
from online_curriculum.brokers._client import log

# Unlabelled messages wait with the sample, up to this many times its size.
_PATIENCE = 10
# A small sample is no reason to give up sooner on a target that is often missing.
_LEAST_PATIENCE = 1000


class Sample:
    def __init__(self, options: ReadOptions, size: int, *, raw_categories: bool) -> None:
        self._options, self._size = options, size
        self._infer = functools.partial(Schema.infer, raw_categories=raw_categories)
        self._records: list[Record] = []
        self._labelled = 0

    def add(self, record: Record) -> None:
        self._records.append(record)
        with contextlib.suppress(InputError):  # Several of its columns could be the target.
            target = find(self._options.target, list(record.names))
            self._labelled += target is not None and not is_missing(record.cells[target])
        if len(self._records) == self._size:
            self.warn_if_unlabelled()

    def warn_if_unlabelled(self) -> None:
        if not self._labelled:
            log.warning(
                "None of the first %d messages has a value for --target %s; the last has %s",
                *(len(self._records), quoted(self._options.target)),
                listed(self._records[-1].names),
            )

    @property
    def is_usable(self) -> bool:
        return bool(self._labelled or (self._records and self._needs_no_label))

    @property
    def _needs_no_label(self) -> bool:
        return bool(self._options.task) or self._options.default_label is not None

    @property
    def is_full(self) -> bool:
        most = max(_PATIENCE * self._size, _LEAST_PATIENCE)
        return self._labelled >= self._size or len(self._records) >= most

    def schema(self) -> Schema:
        options = self._options
        names = list(dict.fromkeys(name for record in self._records for name in record.names))
        if not self._needs_no_label and find(options.target, names) is None:
            problem = unknown("target", options.target, names)
            raise InputError(f"{problem}; if labels are yet to come, pass --task")
        try:
            return self._infer(self._records, options)
        except InputError:
            # One odd message must not stop the consumer. It is rejected when its turn comes.
            sound = list(filter(self._is_sound, self._records))
            if not sound:
                raise
            return self._infer(sound, options)

    def _is_sound(self, record: Record) -> bool:
        try:
            Schema.infer([record], dataclasses.replace(self._options, task="regression"))
        except InputError:
            return False
        return True
