"""The start of a file: its format, its layout, and where its rows begin."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from . import _arff, _excel, _layout, _lookalikes
from ._columns import NUMBER
from ._files import PARQUET, START, TEXT, WORKSHEET, Line, Source, wrong_encoding
from ._headings import are_formats
from ._inference import Declared
from ._json import read_message
from ._layout import Layout
from ._limits import HEAD_LINES, MAX_COMMENTS, SAMPLE_SIZE
from ._names import fold
from ._options import Options
from ._rows import REASON, InputError, listed, printable, quoted
from ._schema import Schema
from ._tables import Entry, Table

_JSON_NAME = re.compile(r"\.(?:jsonl?|ndjson)(?:\.(?:gz|bz2|xz|zst|zip))?$", re.I)


class Opening:
    """`lines` are those after `start`. A new run calls `lay_out`, and a resumed one skips on.

    `layout` is at first that of the file before, or the one that a checkpoint has for this one.
    """

    def __init__(
        self, source: Source, options: Options, layout: Layout | None, schema: Schema | None
    ) -> None:
        self._source, self._options, self._schema = source, options, schema
        self.lines, self.start, self.layout = source.lines, START, layout
        self.arff: _arff.Arff | None = None
        if source.kind == TEXT:
            self.lines, is_arff = _arff.recognise(self.lines, options)
            if is_arff:
                self.arff = _arff.Arff(self.lines, options, source.name)
                self.start = self.arff.last_line

    @property
    def has_fixed_columns(self) -> bool:
        return bool(self.layout or self.arff) or self._source.kind == PARQUET

    @property
    def declared(self) -> Declared:
        if self.arff:
            return self.arff.declared
        if self.layout:
            formats = self.layout.get("under", ("",))[0].split("\t")
            if are_formats(formats):
                pairs = zip(self.layout["names"], formats, strict=False)
                return {name: NUMBER for name, format in pairs if format.lower().endswith("n")}
        return {}

    def lay_out(self) -> None:
        source = self._source
        if self.arff or source.kind not in (TEXT, WORKSHEET):
            self.layout = None
            return
        head = self._read_head()
        if source.kind == WORKSHEET:
            self._options = dataclasses.replace(self._options, separator=_excel.SEPARATOR)
        elif self._is_json(head):
            self.lines, self.layout = chain(head, self.lines), None
            return
        elif not self._options.format and not self._options.separator:
            _lookalikes.refuse([text.strip() for _, text, _ in head], source.name)
        if (layout := self._find_layout(head)) is None:
            assert self._schema
            raise InputError(
                f"no header names the model's columns, which are {listed(self._schema.inputs)}; "
                "add one, or pass --no-header if the cells are in the order of the model's log",
                source.name,
            )
        above = [self.start] + [line for line in head if line[0] <= layout["start"]]
        self.lines = chain(head[len(above) - 1 :], self.lines)
        self.start, self.layout = above[-1], layout

    def entries(self, sheet_rows: Callable[[], int]) -> Iterable[Entry]:
        if self.layout:
            return Table(self.lines, self.layout, self._source, sheet_rows)
        return self._row_by_line()

    def describe(self) -> str:
        layout, text = self.layout, self._source.title
        if self._source.kind == TEXT:
            text = "ARFF" if self.arff else "JSON Lines"
            text = f"separated by {quoted(layout['separator'])}" if layout else text
            text = "one column" if layout and len(layout["names"]) == 1 else text
        if layout:
            text += f", {_layout.describe_header(layout)}"
        if layout and self._schema:
            present = set(map(fold, layout["names"]))
            if absent := [name for name in self._schema.inputs if fold(name) not in present]:
                text += f", without {listed(absent)}"
        return printable(f"{self._source.name}: {text}")

    def _read_head(self) -> list[Line]:
        head: list[Line] = []
        size = comments = 0
        for line in self.lines:
            if line[0] == 1 and REASON in line[1]:
                # Dead letters have our layout, whatever flags the log they came from needs.
                self._options = Options(
                    target=self._options.target, encoding=self._options.encoding
                )
            if line[0] <= self._options.skip_rows or not (head or line[1].strip()):
                self.start = line
                continue
            if comments == len(head) < MAX_COMMENTS and line[1].startswith("#"):
                comments += 1
            head.append(line)
            size += len(line[1])
            if len(head) - comments == HEAD_LINES or size > SAMPLE_SIZE:
                break
            if self._source.is_live and comments < len(head) and self._is_enough(head):
                break
        options, file = self._options, self._source.name
        if not head:
            after = f" after --skip-rows {options.skip_rows}" if options.skip_rows else ""
            raise InputError(f"the file is empty{after}", file)
        if "\0" in head[0][1]:
            raise wrong_encoding(options.encoding, file, head[0][0])
        return head

    def _is_enough(self, head: list[Line]) -> bool:
        return self._is_json(head) or self._find_layout(head) is not None

    def _find_layout(self, head: list[Line]) -> Layout | None:
        arguments = head, self._options, self._source.name, self.layout
        if self._schema:
            return _layout.find_known_layout(*arguments, self._schema)
        return _layout.find_layout(*arguments)

    def _is_json(self, head: list[Line]) -> bool:
        format, file = self._options.format, self._source.name
        if format not in (None, "json", "jsonl"):
            return False
        texts = [text.strip() for _, text, _ in head]
        if texts[0] in ("[", "{"):
            raise InputError(
                "this JSON document is neither an array of objects nor JSON Lines, which has an "
                "object on each line; convert it, for example with jq -c",
                file,
            )
        objects = sum(text.startswith("{") for text in texts)
        return bool(format or _JSON_NAME.search(file)) or 2 * objects >= sum(map(bool, texts))

    def _row_by_line(self) -> Iterator[Entry]:
        arff, file, is_text = self.arff, self._source.name, self._source.kind != PARQUET
        for line in self.lines:
            number, content, _ = line
            if is_text:
                if content[-1] != "\n":
                    yield None, line
                if not (content := content.strip().removeprefix("\ufeff")):
                    continue
            if row := arff.row(content, number) if arff else read_message(content, file, number):
                yield row, line
