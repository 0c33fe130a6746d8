"""Reads InfluxDB's line protocol: `roof,site=north temp=2.5,load=48i 1715644800000000000`."""

from __future__ import annotations

import re
from typing import NamedTuple

from .._messages import read_message, unique
from .._rows import BadRow, InputError, Row

_NAME = r"(?:\\.|[^\\,= \t])++"
_TAG = rf"({_NAME})=((?:\\.|[^\\, ])++)"
_FIELD = rf'({_NAME})=("(?:\\.|[^\\"])*+"|[-+\d.][-+\d.eEiu]*+|(?i:true|false|t|f))'
POINT = re.compile(
    rf"(?P<name>(?![{{\[]){_NAME})(?P<tags>(?:,{_TAG})*+) +(?P<fields>{_FIELD}(?:,{_FIELD})*+)"
    r"(?: +(?P<time>-?\d{1,19}))?\s*$"
)
# An export starts by making its database.
NO_POINT = ("#", "CREATE DATABASE ")
_ESCAPE = re.compile(r'\\([,= "\\])')
_FIELDS = re.compile(_FIELD)


class Outline(NamedTuple):
    """A line without its values. The series is its measurement and tags, in any order."""

    series: frozenset[str]
    fields: set[str]
    time: int


def outline(text: str) -> Outline | None:
    """A line's series, fields and time, or None unless it is a point with a time."""
    point = POINT.match(text.lstrip("\ufeff \t"))
    if not (point and point["time"]) or point["name"].startswith("#"):
        return None
    series = frozenset((point["name"] + point["tags"]).split(","))
    fields = {name for name, _ in _FIELDS.findall(point["fields"])}
    return Outline(series, fields, int(point["time"]))


def read_point(text: str, file: str, line: int) -> Row | None:
    """The row on a line, or None for a comment."""
    if text.startswith(NO_POINT):
        return None
    if not (point := POINT.match(text)):
        reason = "not InfluxDB's line protocol; write it as name,tag=a field=1.5 TIME"
        return BadRow(file, line, text, reason)
    pairs = [("measurement", point["name"]), *re.findall("," + _TAG, point["tags"])]
    for name, value in _FIELDS.findall(point["fields"]):
        pairs.append((name, value[1:-1] if value[0] == '"' else value.rstrip("iu")))
    pairs += [("time", point["time"])] if point["time"] else []
    try:
        cells = unique([(_ESCAPE.sub(r"\1", name), _ESCAPE.sub(r"\1", v)) for name, v in pairs])
    except InputError as error:
        return BadRow(file, line, text, error.reason)
    return read_message(cells, file, line)
