"""Recognises a server's report that it has failed, or has sent only part of the data."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any

from .._rows import InputError, warn

# The header of Flux's table of errors.
FLUX_ERRORS = re.compile(r"\W+error\W+reference\W*$")
# The lists in which CloudWatch and Prometheus remark on their data.
REMARKS = ("Messages", "warnings")

# The keys of a reply that only reports an error, in lower case: its words, and what goes with them.
_WORDS = {"error", "errors", "message"}
_DETAILS = {"status", "errortype", "data", "warnings", "infos"}  # Prometheus
_DETAILS |= {"code", "__type", "responsemetadata"}  # InfluxDB and AWS
# Enough for a server's explanation, but not for its stack trace.
_SHOWN = 1_000


def flux_failure(text: str, following: Iterable[str]) -> InputError:
    """The error in the table that `text` heads, or in the JSON that came instead of a table."""
    return _failure(text if text[0] == "{" else " ".join(next(csv.reader(following), [])))


def is_only_error(document: dict[str, Any]) -> bool:
    """Whether it has an error's keys and no others, unlike an event with an `error` column."""
    keys = set(map(str.lower, document))
    return bool(keys & _WORDS) and keys <= _WORDS | _DETAILS


def refuse_failure(reply: dict[str, Any], *, has_rows: bool) -> None:
    """Raise the error that a reply reports. Beside rows, `error` may be only a label."""
    for result in _cloudwatch_results(reply):
        if result.get("StatusCode") in ("InternalError", "Forbidden"):
            raise _failure({name: result.get(name) for name in ("Label", "StatusCode", "Messages")})
    said = {name.lower() for name, value in reply.items() if value}
    is_message = "message" in said and not any(isinstance(v, dict | list) for v in reply.values())
    has_error = is_message or said & {"error", "errors"} or reply.get("status") == "error"
    if "errortype" in said or (has_error and not has_rows):
        raise _failure({name: value for name, value in reply.items() if name != "data"})


def warn_of_gaps(replies: Sequence[dict[str, Any]], file: str) -> None:
    """Warn of remarks by Prometheus or CloudWatch, and of pages that were never fetched."""
    remarks, statuses = [], {}
    for reply in replies:
        remarks.append(reply.get("Messages" if _cloudwatch_results(reply) else "warnings"))
        for result in _cloudwatch_results(reply):
            remarks.append(result.get("Messages"))
            statuses[f"{result.get('Id')} ({result.get('Label')})"] = result.get("StatusCode")
    remarks += [f"PartialData for {name}" for name, s in statuses.items() if s == "PartialData"]
    if replies[-1].get("NextToken"):
        remarks.append("the last page has a NextToken")
    if words := "; ".join(dict.fromkeys(map(_words, filter(None, remarks)))):
        warn(f"the reply may be incomplete: {words[:_SHOWN]}", "", file)


def _cloudwatch_results(reply: dict[str, Any]) -> list[dict[str, Any]]:
    results = reply.get("MetricDataResults")
    return [one for one in results if isinstance(one, dict)] if isinstance(results, list) else []


def _failure(report: object) -> InputError:
    cause = f"the server reports a failure: {_words(report)[:_SHOWN]}"
    return InputError(cause, advice="fetch the data again")


def _words(report: object) -> str:
    """The texts in a value of JSON, without the quotes and escapes that would hide them."""
    if isinstance(report, dict):
        return ", ".join(f"{name}: {_words(value)}" for name, value in report.items() if value)
    return ", ".join(map(_words, report)) if isinstance(report, list) else str(report).strip()
