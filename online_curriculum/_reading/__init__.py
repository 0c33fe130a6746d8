"""From log files and broker messages to observations: `formats`, `layout` and `values`.

Every failure is an `InputError`, whose message is one line with its `cause` and `advice`.
`ReadOptions` holds every setting; each field is a flag (`skip_rows` is `--skip-rows`).

Files to rows
-------------
`Log(paths, options, position=None)` is a context manager that streams the files once, in order ("-"
is standard input, and a data frame counts as a file). For another pass, make another `Log`, if
`log.repeatable`. With `by_time=True` it reads all the rows first, and gives them in order of time.

- `log.infer_schema()` reads a bounded head sample, which `rows` still yields. A resumed run uses
  the schema in its checkpoint instead.
- `log.rows(at_end=None)` yields a `Record` (`file`, `line`, `cells`) or a `BadRow` (`file`, `line`,
  `text`, `reason`) per row. To stop at a bad row, `raise row.error()`. An `InputError` from `rows`
  itself, such as a truncated archive, ends the run.
- `log.rows_and_chunks(chunk_size, at_end=None)` yields the same rows, but those of CSV, JSON Lines,
  Parquet and frames come together where they can, in a `Chunk` of at most `chunk_size()` rows.
- `log.position` is the place after the last row yielded, in plain built-in types. Given to a new
  `Log`, it resumes there, also if the last file has grown or files were added after it. Any other
  change to what was read is refused.
- `at_end()` is called once, after the last row that can no longer change. **Save the final
  checkpoint in it, and none later.** It may be followed by a last line with no newline, which may
  be half written: this run uses that line, and a resumed run reads it again, whole.
- `log.progress` is the share of the log that has been read, or None for a pipe. `log.describe()`
  gives a line for each of the first files opened. A guess that comes up later, such as that a last
  row holds totals, is a warning.

`Log(paths, options, schema=schema)` reads new rows for a trained schema, in order to predict them.
The header is then the row that names the schema's columns, so the target and truth may be absent,
and the order and separator may differ; `describe` names any other column that is absent. A file
without a header has the columns of the schema's log, with or without those two, if that log had
no header or `options.header` is False. From a pipe, each row is yielded as soon as its line has
arrived. `options` says how these files are saved, so it need not be `schema.options`.

`read_message(payload, source, line)` makes the same rows from a JSON message or any mapping.

Rows to observations
--------------------
`Schema.infer(sample, options)` takes rows or mappings, one or more. It raises if it sees no
target value and `options.task` is not set, so a live consumer can wait for more and try again.

- `schema.event(row)` gives an `Observation` (`x`, `y`, `truth`, `time`, `key`, `id`). It raises
  `InputError` for a bad row, a `BadRow` included, and then changes nothing. The error's `reason` is
  its message without the place. `y` and `id` are None when missing, `time` is a float (seconds
  since 1970 for dates; see `ticks_per_second` for numbers), and `key` and `id` are strings. A
  label's own row, which has an id, a target and an empty `x`, may lack the time and the key too.
- `read_chunk(chunk, schema)` gives the same fields for a whole chunk, as `Values`, and marks the
  rows that `schema.event` must still read.
- `schema.task` is "regression" (`y` is a float), "binary" (a bool) or "multiclass" (an int or a
  string). `schema.label(y)` spells a target or a prediction as the log does. A third class in a
  binary task is a bad row that names `--task multiclass`.
- `schema.time_cell(row)` is a row's time as the log spells it. `options.time` may list several
  columns, so it need not be a key of `row.cells`.
- `schema.describe()` gives `{column: how it is read}`, for printing.
- A schema learns categories, classes and late columns as it reads, so give it each row once, in
  order, and save it with the position. It pickles; `to_state` and `from_state` use built-ins only.

`x` holds numbers only. A measurement is a `float`. A category is an `int` indicator for each value
seen so far, `{"colour=red": 1, "colour=blue": 0}`; the zeros let any model learn from it, even
behind a scaler. They take time, so their number has a limit. For a model that ignores them, set
`schema.needs_zeros = False`, also after `from_state`: a row with many then has only its ones.
With `raw_categories=True` at inference, a category is its text instead, `{"colour": "red"}`.

Dead letters
------------
`dead_letter(schema, row, reason)` gives a row's cells and, under names that start with `RESERVED`,
its file, line and reason. For JSON Lines, write that with `json.dumps`. For CSV, keep
`header = csv_header(schema)` for the life of the file, write `map(escape_cell, header)`, and then
`csv_row(letter, header)` for each letter, with `csv.writer`. Both read back to the same events.
`escape_cell` keeps text from running as a formula in any other CSV too.

Examples
--------
>>> messages = [{"size": 2, "shop": {"town": "Ely"}, "sold": "yes"}, {"size": "3,5", "sold": "no"}]
>>> schema = Schema.infer(messages, ReadOptions(target="sold"))
>>> schema.task, schema.label(True)
('binary', 'yes')
>>> [(event.x, event.y) for event in map(schema.event, messages)]
[({'size': 2.0, 'shop.town=Ely': 1}, True), ({'size': 3.5}, False)]
"""

# ruff: noqa: F401
from ._chunk import Chunk, Values
from ._limits import MAX_LINE, SAMPLE_ROWS
from ._log import Log, Position, TooLongToSort
from ._messages import read_message
from ._names import find, fold, unknown
from ._options import ReadOptions
from ._rows import BadRow, InputError, Record, Row, listed, printable, quoted
from .formats.files import STDIN, is_frame
from .values.cells import as_truth, escape_cell, is_missing, is_number
from .values.dead_letters import csv_header, csv_row, dead_letter
from .values.deriving import inheriting, reads_like, with_roles, with_spelling
from .values.doubts import Misfit, Refuted, Revision
from .values.roles import Observation
from .values.schema import Schema
from .values.times import in_seconds, ticks_per_second


def read_chunk(chunk: Chunk, schema: Schema) -> Values | None:
    """Read a chunk a column at a time, or give None if `schema.event` must read each row."""
    from .values.chunks import read_columns  # It imports pyarrow.

    columns = chunk.columns()
    return read_columns(columns, schema) if columns else None
