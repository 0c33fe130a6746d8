"""The predictions and the dead letters: files that a resumed run continues byte for byte."""

from __future__ import annotations

import csv
import io
import os
import zlib
from collections.abc import Iterable
from typing import Any

from online_curriculum import _reading
from online_curriculum._engine import (
    ALERT_COLUMNS,
    Batch,
    Extras,
    Outcome,
    Raised,
    alert_cells,
    json_line,
    naming,
    row_writer,
    separator_of,
    spelled,
)
from online_curriculum._reading import Row, escape_cell
from online_curriculum._store import CheckpointError
from online_curriculum.gate import Unlearned
from online_curriculum.replay._scores import Array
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


def prediction_header(settings: ReplaySettings, *, is_json: bool = False) -> list[str]:
    options = settings.options
    wanted = {
        "file": len(settings.logs) > 1,
        "line": True,
        "pass": settings.passes > 1,
        "time": options.time is not None,
        "key": options.key is not None,
        "id": options.id is not None,
        "target": True,
        "truth": options.truth is not None,
        "prediction": True,
        **dict.fromkeys(settings.extras.columns(is_json=is_json), True),
        "ungated_prediction": len(settings.recipes) > 1,
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]


def prediction_cells(
    row: Any, outcome: Outcome, state: ReplayState, extras: Extras
) -> dict[str, Any]:
    schema, event = state.schema, outcome.event
    assert event
    return {
        "file": row.file,
        "line": row.line,
        "pass": state.passes_done + 1,
        "time": schema.options.time and schema.time_cell(row),
        "key": event.key,
        "id": event.id,
        "target": spelled(event.y, schema),
        "truth": spelled(event.truth, schema),
        "ungated_prediction": spelled(outcome.predictions[-1], schema),
        **extras.cells(outcome, schema),
    }


class Predictions(Output):
    def __init__(self, path: str, settings: ReplaySettings, state: ReplayState) -> None:
        super().__init__(path, "--predictions", state)
        header = prediction_header(settings, is_json=self._is_json)
        self._header = state.headers.setdefault(self._flag, header)
        self.write = row_writer(self._text, path, self._header, is_new=self._is_new)

    def write_all(self, batch: Batch, rows: range, answers: Array) -> None:
        """For plain lines that the block path took. They have no time, truth or id."""
        classifies = self._state.schema.task != "regression"
        predictions = (answers > 0.5 if classifies else answers).tolist()
        first, ys = batch.row(rows.start), batch.ys[rows.start : rows.stop]
        columns: dict[str, Any] = {
            "file": [first.file] * len(rows),
            "line": range(first.line, first.line + len(rows)),
            "pass": [self._state.passes_done + 1] * len(rows),
            "key": batch.keys[rows.start : rows.stop],
            "target": ys,
            "prediction": predictions,
        }
        worded = ["file", "key"]
        if classifies:
            spellings = {label: spelled(label, self._state.schema) for label in (False, True)}
            worded += ["target", "prediction"]
            columns |= {name: list(map(spellings.get, columns[name])) for name in worded[2:]}
        if self._is_json:
            for cells in zip(*map(columns.__getitem__, self._header), strict=True):
                self._text.write(json_line(dict(zip(self._header, cells, strict=True))))
            return
        for name in set(worded).intersection(self._header):
            escaped = {v: escape_cell(v) if type(v) is str else v for v in set(columns[name])}
            columns[name] = map(escaped.get, columns[name])
        self._csv.writerows(zip(*map(columns.__getitem__, self._header), strict=True))


class DeadLetters(Output):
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
