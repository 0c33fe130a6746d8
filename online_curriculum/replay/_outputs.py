"""Writes predictions, dead letters and alerts, in files that a resumed run continues exactly."""

from __future__ import annotations

import csv
import io
import os
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from online_curriculum import _reading
from online_curriculum._engine import (
    ALERT_COLUMNS,
    Raised,
    alert_cells,
    json_line,
    naming,
    row_writer,
    separator_of,
)
from online_curriculum._reading import Row, escape_cell
from online_curriculum._store import CheckpointError
from online_curriculum.gate import Unlearned
from online_curriculum.replay._predictions import prediction_header
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._state import ReplayState

_CHUNK = 1 << 20


class Output:
    """Rows of CSV or, by the file's suffix, JSON Lines. The file is untouched until a `flush`."""

    def __init__(self, path: str, flag: str, state: ReplayState) -> None:
        self._path, self._flag, self._state = path, flag, state
        separator = separator_of(path)
        self._is_json = separator is None
        self._text = io.StringIO()
        self._csv = csv.writer(self._text, delimiter=separator or ",")
        self._file: io.BufferedWriter | None = None
        self._is_new = flag not in state.written
        if not self._is_new:
            self._check(*state.written[flag])

    def flush(self, *, to_disk: bool = False) -> None:
        size, checksum = self._state.written.get(self._flag, (0, 0))
        data = self._text.getvalue().encode(errors="backslashreplace")
        with naming(self._path):
            if self._file is None:
                self._file = open(self._path, "ab" if size else "wb")  # noqa: SIM115
                if size:
                    self._file.truncate(size)
            self._file.write(data)
            self._file.flush()
            if to_disk:
                os.fsync(self._file.fileno())
        self._state.written[self._flag] = size + len(data), zlib.crc32(data, checksum)
        self._text.seek(0)
        self._text.truncate()

    def close(self) -> None:
        if self._file:
            self._file.raw.close()  # Whatever a failed write left in the buffer would fail again.

    def _check(self, size: int, checksum: int) -> None:
        """Raise unless the file begins with what had been written when the checkpoint was saved."""
        left, found = size, 0
        if os.path.exists(self._path):
            with open(self._path, "rb") as file:
                while chunk := file.read(min(left, _CHUNK)):
                    left, found = left - len(chunk), zlib.crc32(chunk, found)
        if left or found != checksum:
            raise CheckpointError(
                f"{self._flag} {self._path} is missing or has changed since the checkpoint, so it "
                "cannot be continued; restore it, or use a new checkpoint"
            )


class Predictions(Output):
    def __init__(self, path: str, settings: ReplaySettings, state: ReplayState) -> None:
        super().__init__(path, "--predictions", state)
        header = prediction_header(settings, is_json=self._is_json)
        self.header = state.headers.setdefault(self._flag, header)
        if self._is_new and not self._is_json:
            self._csv.writerow(self.header)

    def write(self, columns: Mapping[str, list[Any]]) -> None:
        cells = [columns[name] for name in self.header]
        if not self._is_json:
            self._csv.writerows(zip(*map(_escaped, cells), strict=True))
            return
        for row in zip(*cells, strict=True):
            self._text.write(json_line(dict(zip(self.header, row, strict=True))))


def _escaped(cells: list[Any]) -> list[Any]:
    """A column in which no text could be taken for a spreadsheet's formula."""
    if str not in set(map(type, cells)):
        return cells
    return [escape_cell(cell) if type(cell) is str else cell for cell in cells]


class DeadLetters(Output):
    """The file of the rows that were dropped or rejected, each with its reason."""

    def __init__(self, path: str, state: ReplayState) -> None:
        super().__init__(path, "--dead-letter", state)
        self._header = state.headers.setdefault(self._flag, _reading.csv_header(state.schema))
        if self._is_new and not self._is_json:
            self._csv.writerow(map(escape_cell, self._header))

    def write(self, row: Row, unlearned: Unlearned) -> None:
        letter = _reading.dead_letter(
            self._state.schema, row, unlearned.reason, unlearned.event.explanation
        )
        if self._is_json:
            self._text.write(json_line(letter))
        else:
            self._csv.writerow(_reading.csv_row(letter, self._header))


class AlertsFile(Output):
    def __init__(self, path: str, state: ReplayState) -> None:
        super().__init__(path, "--alerts", state)
        header = ["file", "line", *ALERT_COLUMNS]
        header = header if self._is_json else state.headers.setdefault(self._flag, header)
        self._write = row_writer(self._text, path, header, is_new=self._is_new)

    def write(self, raised: Iterable[Raised]) -> None:
        for one in raised:
            row, cells = alert_cells(one, self._state.schema)
            self._write(cells | ({"file": row.file, "line": row.line} if row else {}))
