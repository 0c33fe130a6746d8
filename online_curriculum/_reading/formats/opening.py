"""Reads a file: finds its format and its layout from its start, and then gives its rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, dropwhile
from typing import Any, NamedTuple

from .._chunk import Chunk
from .._limits import HEAD_LINES, MAX_COMMENTS, SAMPLE_SIZE
from .._messages import read_message
from .._names import find, fold
from .._options import ReadOptions
from .._rows import REASON, START, InputError, Line, Record, Row, listed, printable, quoted
from ..layout.finding import Layout, describe_header, find_known_layout, find_layout
from ..layout.head import are_formats
from ..values.cells import mostly
from ..values.kinds import CATEGORY, COUNTER, NUMBER, Declared
from ..values.schema import Schema
from . import arff, excel, failures, influx, influx_exports, json_lines
from .files import COLUMNAR, LINES, WORKSHEET, OpenFile, wrong_encoding
from .tables import INFLUX_COLUMNS, Entry, Table

_JSON_NAME = re.compile(r"\.(?:jsonl?|ndjson)(?:\.(?:gz|bz2|xz|zst|zip))?$", re.I)
_BY_LINE: dict[str | None, str] = {
    "arff": "ARFF",
    "influx": "InfluxDB line protocol",
    "export": "InfluxDB export, with the fields of each point joined",
}
# The first features show the format.
_SEARCHED = 1_000
_NUMBER = r"[-+]?+[\d.]++(?:e[-+]?\d+)?+"
# 12:30 in a table is a time, and not feature 12.
_NO_CLOCK = r"(?!\d\d?:\d\d(?![\d.]))"
# Text formats that are not read, and that would pass for tables.
_LOOKALIKES = {
    "libsvm": (
        re.compile(
            rf"{_NUMBER}(?:,{_NUMBER})*+(?:\s++(?:qid|\d++):{_NUMBER})*+\s*+(?:#.*)?$", re.I
        ),
        re.compile(rf"\s{_NO_CLOCK}\d++:|^\+\S+\s+\d+:|\s[1-9]\d*:\S+\s+[1-9]\d*:"),
    ),
    "Vowpal Wabbit": (
        re.compile(r"(?:[-+\d.'][^|\t;]*+)?\|"),
        # A named value after a space, a namespace and its first feature, or several words.
        re.compile(
            rf" {_NO_CLOCK}[^\s|:]++:{_NUMBER}(?!\S)|(?:^|\d |'\S++ ?)\|[^\W\d]\w*+ +[^\s|]"
            r"|^[^|]*+\| +[^\W\d][^\s|]*+ +[^|]++$"
        ),
    ),
}


class FileSummary(NamedTuple):
    """How a file is read, in words."""

    description: str
    # The columns of a trained schema that the file lacks.
    absent: list[str]


class FileReader:
    """Finds how an open file is to be read, and then gives its rows in `batches`.

    `lines` are those after `start`. A new run calls `lay_out`, and a resumed one skips to its
    place. `layout` is at first that of the file before, or the one that a checkpoint has for this
    one.
    """

    def __init__(
        self, source: OpenFile, options: ReadOptions, layout: Layout | None, schema: Schema | None
    ) -> None:
        self._source, self._options, self._schema = source, options, schema
        self.lines, self.start, self.layout = source.lines, START, layout
        self._arff: arff.Arff | None = None
        self._format = options.format
        self._wanted = set(map(fold, schema.columns if schema else [options.target]))
        if source.kind == LINES:
            self._format = self._format or self._recognise()
            if self._format == "arff":
                self._arff = arff.Arff(self.lines, options)
                self.start = self._arff.last_line
            elif self._format == "flux" or (self._format == "influx" and self._has_split_points()):
                self._format, self.lines = "export", influx_exports.join(self._parts_of_points())

    def _recognise(self) -> str | None:
        """Name the format if the first line that is no comment shows it: ARFF or InfluxDB's."""
        seen, size, text = [], 0, ""
        for line in self.lines:
            seen.append(line)
            size, text = size + len(line[1]), line[1].lstrip()
            is_comment = not text or text.startswith(("%", '"#', *influx.NO_POINT))
            if size > SAMPLE_SIZE or (line[0] > self._options.skip_rows and not is_comment):
                break
        after, self.lines = self.lines, chain(iter(seen), self.lines)
        if re.match(r"@(relation|attribute)\s", text, re.I):
            return "arff"
        if failures.FLUX_ERRORS.match(text) and not self._names_target(text):
            raise failures.flux_failure(text, (line[1] for line in after))
        if influx_exports.FLUX_HEADER.match(text):
            is_column = find(self._options.target, re.split(r"[,;|\t]", text.replace('"', "")))
            return None if is_column else "flux"
        # A table's title, such as "Logger interval=5", has neither a time nor the target.
        point = influx.POINT.match(text)
        return "influx" if point and (point["time"] or self._names_target(text)) else None

    def _has_split_points(self) -> bool:
        if self._source.is_live:
            return False
        self.lines, ahead = self._source.fork(self.lines)
        return influx_exports.SplitPoints(self._wanted).are_in(self._after_skipped(ahead))

    def _parts_of_points(self) -> Iterator[influx_exports.Part]:
        """The rows of one of InfluxDB's exports, each with the point that it belongs to."""
        source, lines = self._source, influx_exports.hold(self.lines)
        if self._format == "influx":
            return influx_exports.protocol_parts(self._after_skipped(lines), source.name)
        source.lines = lines
        table = FileReader(
            source, replace(self._options, target="_value", format="csv"), None, None
        )
        table.lay_out()
        rows = (row for batch in table.batches(lambda: 0) for row, _ in batch)
        return (influx_exports.flux_part(row) for row in rows if isinstance(row, Row))

    def _after_skipped(self, lines: Iterator[Line]) -> Iterator[Line]:
        return dropwhile(lambda line: line[0] <= self._options.skip_rows, lines)

    def _names_target(self, text: str) -> bool:
        return not self._wanted.isdisjoint(map(fold, re.split(r"[\s,;|=\"]", text)))

    @property
    def has_fixed_columns(self) -> bool:
        return bool(self.layout or self._arff) or self._source.kind == COLUMNAR

    @property
    def declared(self) -> Declared:
        """The kinds that the file itself gives to its columns."""
        if self.layout and (under := self.layout["under"]) and are_formats(under[0].split("\t")):
            pairs = zip(self.layout["names"], under[0].lower().split("\t"), strict=False)
            return {name: NUMBER for name, format in pairs if format.endswith("n")}
        if self.layout and self.layout["names"][1:3] == INFLUX_COLUMNS:
            return dict.fromkeys(INFLUX_COLUMNS, COUNTER)
        if self._arff:
            return self._arff.declared
        return dict.fromkeys(self._source.categorical, CATEGORY)

    def lay_out(self) -> None:
        """Find the layout if the file is a table, and move `lines` on to its first row."""
        previous, self.layout, kind = self.layout, None, self._source.kind
        if self._format == "influx":
            self.lines = self._after_skipped(self.lines)
        if self._format in _BY_LINE or kind not in (LINES, WORKSHEET):
            return
        head = self._read_head(previous)
        if kind == WORKSHEET:
            self._options = replace(self._options, separator=excel.SEPARATOR)
        elif self._is_json(head):
            self.lines = chain(head, self.lines)
            return
        elif not self._options.format and not self._options.separator:
            _refuse_lookalikes([text.strip() for _, text, _ in head])
        if (layout := self._find_layout(head, previous)) is None:
            assert self._schema
            raise InputError(
                f"no header names the model's columns, which are {listed(self._schema.inputs)}",
                advice="add one, or pass --no-header if the cells are in the order of the "
                "model's log",
            )
        above = [self.start] + [line for line in head if line[0] <= layout["start"]]
        self.lines = chain(head[len(above) - 1 :], self.lines)
        self.start, self.layout = above[-1], layout

    def batches(self, chunk_size: Callable[[], int]) -> Iterable[Iterable[Entry]]:
        """The file's entries in groups. Each is a row, a chunk or a marker, with its last line."""
        if self.layout:
            return Table(self.lines, self.layout, self._source, chunk_size).batches()
        if self._format == "influx":
            self.lines = influx_exports.SplitPoints(self._wanted).refuse(
                self.lines, self._source.name
            )
        return [self._joined_rows() if self._format == "export" else self._row_by_line(chunk_size)]

    def describe(self) -> FileSummary:
        layout, text, absent = self.layout, self._source.title, []
        if self._source.kind == LINES:
            text = _BY_LINE.get(self._format, "JSON Lines")
            text = f"separated by {quoted(layout['separator'])}" if layout else text
            text = "one column" if layout and len(layout["names"]) == 1 else text
        if layout:
            text += f", {describe_header(layout)}"
        if layout and self._schema:
            present = set(map(fold, layout["names"]))
            absent = [name for name in self._schema.inputs if fold(name) not in present]
        text += f", without {listed(absent)}" if absent else ""
        return FileSummary(printable(f"{self._source.name}: {text}"), absent)

    def _read_head(self, previous: Layout | None) -> list[Line]:
        """Read the lines that show the layout. A live file gives no more than it must."""
        head: list[Line] = []
        size = comments = 0
        target, encoding = self._options.target, self._options.encoding
        for line in self.lines:
            if line[0] == 1 and REASON in line[1]:
                # Dead letters have our layout, whatever flags the log they came from needs.
                self._options = ReadOptions(target=target, encoding=encoding)
            if line[0] <= self._options.skip_rows or not (head or line[1].strip()):
                self.start = line
                continue
            if comments == len(head) < MAX_COMMENTS and line[1].startswith("#"):
                comments += 1
            head.append(line)
            size += len(line[1])
            if len(head) - comments == HEAD_LINES or size > SAMPLE_SIZE:
                break
            may_end = self._source.is_live and comments < len(head)
            if may_end and (self._is_json(head) or self._find_layout(head, previous)):
                break
        if not head:
            skipped = self._options.skip_rows
            raise InputError("the file is empty" + f" after --skip-rows {skipped}" * bool(skipped))
        if "\0" in head[0][1]:
            raise wrong_encoding(encoding, head[0][0])
        return head

    def _find_layout(self, head: list[Line], previous: Layout | None) -> Layout | None:
        if self._schema:
            return find_known_layout(head, self._options, previous, self._schema)
        return find_layout(head, self._options, previous)

    def _is_json(self, head: list[Line]) -> bool:
        """Whether the file is JSON Lines, by the flag, its name or its first lines."""
        format, file = self._options.format, self._source.name
        if format not in (None, "json", "jsonl"):
            return False
        texts = [text.strip() for _, text, _ in head]
        if texts[0] == "[":
            advice = "convert it, for example with jq -c"
            raise InputError("this JSON array does not hold objects", advice=advice)
        texts = list(filter(None, texts))
        if format or _JSON_NAME.search(file) or mostly(sum(t[0] == "{" for t in texts), texts):
            return True
        # Messages behind a topic or key. A table with JSON in a cell has the target in its header.
        rows = [row for row in map(read_message, texts) if isinstance(row, Record)]
        is_headed = "{" not in texts[0] and self._names_target(texts[0])
        has_target = any(self._wanted.intersection(map(fold, row.names)) for row in rows)
        is_topic = all(re.match(r"[^\s,;|]+\s*\{", text) for text in texts)
        return mostly(len(rows), texts) and not is_headed and (has_target or is_topic)

    def _joined_rows(self) -> Iterator[Entry]:
        for line in self.lines:
            row, may_change = line[1]
            if may_change:
                yield None, line
            yield row, line

    def _row_by_line(self, chunk_size: Callable[[], int]) -> Iterator[Entry]:
        """Read a format that has one row on each line."""
        read: Callable[[Any, str, int], Row | None]
        read = influx.read_point if self._format == "influx" else read_message
        read, file = self._arff.row if self._arff else read, self._source.name
        is_text = self._source.kind != COLUMNAR
        stream = (self._source.text or self._source.columnar) if read is read_message else None
        for line in self.lines:
            number, content, _ = line
            if is_text:
                if content[-1] != "\n":
                    yield None, line
                content = content.strip().removeprefix("\ufeff")
            if content != "" and (row := read(content, file, number)):
                yield row, line
            # A chunk comes straight from the file, once the lines that were read ahead are used up.
            if stream and number == stream.last[0]:
                while (wanted := chunk_size()) and (chunk := self._next_chunk(wanted)):
                    yield chunk, stream.last

    def _next_chunk(self, most: int) -> Chunk | None:
        source = self._source
        if source.columnar:
            return source.columnar.next_chunk(most)
        return json_lines.next_chunk(source.text, source.name, most) if source.text else None


def _refuse_lookalikes(texts: Sequence[str]) -> None:
    """Raise if a file's first lines, stripped, are libsvm or Vowpal Wabbit text.

    A table's header fits neither format.
    """
    texts = [text for text in texts if text and not text.startswith("#")]
    for name, (shape, sign) in _LOOKALIKES.items():
        signs = (shape.match(text) and sign.search(text[:_SEARCHED]) for text in texts)
        if texts and shape.match(texts[0]) and mostly(sum(map(bool, signs)), texts):
            advice = "convert it to CSV or JSON Lines, or pass --format csv if it is one"
            raise InputError(f"this is {name} text, which is not a table", advice=advice)
