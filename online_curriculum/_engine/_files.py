"""Checks, locks and writes a run's output files, as CSV or as JSON Lines."""

from __future__ import annotations

import contextlib
import csv
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import filelock

from online_curriculum._reading import STDIN, Schema, escape_cell
from online_curriculum._store import CheckpointError


def check_outputs(
    outputs: Mapping[str, str | None], checkpoint: str | None, inputs: Mapping[str, str]
) -> None:
    """Raise if an output cannot be written, or would overwrite an input or another output.

    `outputs` are paths by flag, and `inputs` describe each path that must be kept.
    """
    owners = {_identity(path): owner for path, owner in inputs.items()}
    if checkpoint is not None:
        real = os.path.realpath(checkpoint)
        beside = {"--checkpoint's draft": f"{real}.partial", "--checkpoint's lock": f"{real}.lock"}
        outputs = {"--checkpoint": checkpoint, **beside, **outputs}
    for flag, path in outputs.items():
        if path is None:
            continue
        if path in (STDIN, "") or os.path.isdir(path):
            raise ValueError(f"{flag} is {path!r}; give the name of a file")
        if not Path(path).resolve().parent.is_dir():
            raise ValueError(f"{flag} {path}: its folder does not exist; create it first")
        if os.path.exists(path) and not os.path.isfile(path):
            if checkpoint:
                raise ValueError(f"{flag} {path} must be an ordinary file, to be resumed")
        elif (owner := owners.setdefault(_identity(path), flag)) != flag:
            raise ValueError(f"{flag} {path} would overwrite {owner}; choose another name")


@contextlib.contextmanager
def exclusive(checkpoint: str | None) -> Iterator[None]:
    """Lock the checkpoint, so that a second run cannot overwrite it and the outputs."""
    with contextlib.ExitStack() as held:
        if checkpoint is not None:
            lock = filelock.FileLock(f"{os.path.realpath(checkpoint)}.lock", timeout=0)
            try:
                held.enter_context(lock)
            except filelock.Timeout:
                raise CheckpointError(
                    f"another consumer or replay is using {checkpoint}; "
                    "wait for it to end, or give each its own checkpoint"
                ) from None
        yield


@contextlib.contextmanager
def naming(path: str, remark: str = "") -> Iterator[None]:
    """Add `path` to any `OSError`, since that of a full disk does not name the file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror}{remark}", path) from error


def separator_of(path: str) -> str | None:
    """The separator of cells for an output with this name, or None if it is JSON Lines."""
    if path.lower().endswith((".jsonl", ".ndjson", ".json")):
        return None
    return "\t" if path.lower().endswith(".tsv") else ","


def row_writer(
    file: IO[str], path: str, header: Sequence[str], *, is_new: bool = True, end: str = "\r\n"
) -> Callable[[Mapping[str, Any]], object]:
    """A function that writes a row's cells under `header`, in the format that `path` names."""
    if (separator := separator_of(path)) is None:
        return lambda cells: file.write(json_line({name: cells.get(name) for name in header}))
    table = csv.writer(file, delimiter=separator, lineterminator=end)
    if is_new:
        table.writerow(header)
    return lambda cells: table.writerow(
        [escape_cell(cell) if type(cell) is str else cell for cell in map(cells.get, header)]
    )


def spelled(y: Any, schema: Schema | None) -> Any:
    """A target or a prediction as it is written: a class as in the log, and None for NaN or inf."""
    if isinstance(y, float):
        return float(y) if y - y == 0 else None
    return schema.label(y) if schema else y


def json_line(cells: Mapping[str, Any]) -> str:
    return json.dumps(cells, ensure_ascii=False, default=str) + "\n"


def _identity(path: str) -> object:
    """A value that is equal for all names of one file, such as links and redirected input."""
    try:
        status = os.fstat(0) if path == STDIN else os.stat(path)
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino
