"""The report: one HTML page of bounded size, with no script and nothing to fetch."""

from __future__ import annotations

import html
import itertools
import os
import statistics
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources

from online_curriculum import _options
from online_curriculum._reading._rows import printable
from online_curriculum.replay import _summary
from online_curriculum.replay._history import History, Stretch, Tally
from online_curriculum.replay._report._charts import Mark, Series, chart
from online_curriculum.replay._result import Result
from online_curriculum.replay._settings import Settings

# These keep the page small, whatever the log holds.
_TEXT_LENGTH = 1000
_TABLE_ROWS = 100
# A second guard, behind the escaping: the browser runs nothing and fetches nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def page(settings: Settings, result: Result, history: History) -> str:
    first, *others = settings.paths
    name = "standard input" if first == "-" else os.path.basename(first)
    title = _text(f"Replay of {name}" + (f" and {len(others):,} more" if others else ""))
    style = resources.files(__name__).joinpath("_style.css").read_text(encoding="utf-8")
    verdict = _summary.verdict(result)
    target = _text(settings.options.target)
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{style}</style></head><body><h1>{title}</h1>",
            f"<p>Target: {target} ({result.task}). Each row was predicted, then learned.</p>",
            f'<p id="verdict">{_text(verdict)}</p>' if verdict else "",
            _overview(settings, result),
            "<h2>Over the log, by row</h2>",
            *_charts(settings, result, history),
            *_not_learned(settings, result, history),
            *_details(settings, result),
            "</body></html>\n",
        ]
    )


def _text(value: object) -> str:
    """The one way in which anything from a log reaches the page."""
    text = str(value)
    return html.escape(printable(text[:_TEXT_LENGTH])) + "..." * (len(text) > _TEXT_LENGTH)


def _table(name: str, titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(f"<th>{title}</th>" for title in titles)
    cells = ["".join(f"<td>{_text(cell)}</td>" for cell in row) for row in rows]
    body = "".join(f"<tr>{row}</tr>" for row in cells[:_TABLE_ROWS])
    more = f"<p>And {len(cells) - _TABLE_ROWS:,} more.</p>" if len(cells) > _TABLE_ROWS else ""
    return f'<div class="scroll"><table id="{name}"><tr>{head}</tr>{body}</table></div>{more}'


def _sides(settings: Settings) -> list[tuple[str, str]]:
    sides = [("with the gate", "gated"), ("without the gate", "ungated")]
    return sides if settings.recipe.gate else sides[1:]


def _overview(settings: Settings, result: Result) -> str:
    counts = "".join(
        f'<div><dt>{name}</dt><dd id="{name}">{count:,}</dd></div>'
        for name, count in result.events.items()
    )
    remarks = "".join(f"<p>{_text(remark)}</p>" for remark in _summary.remarks(result))
    titles = ["metric", *(name for name, _ in _sides(settings))]
    metrics = _table("metrics", titles, _summary.metric_rows(result))
    return f'<div class="overview"><div><dl>{counts}</dl>{remarks}</div><div>{metrics}</div></div>'


def _charts(settings: Settings, result: Result, history: History) -> Iterator[str]:
    stretches = history.stretches
    rows = [stretch.row for stretch in stretches]
    each = f"for each {history.stretch_rows:,} rows"
    marks = [
        Mark(stretch.changes[change], change)
        for change in ("quarantine", "drift")
        for stretch in stretches
        if change in stretch.changes
    ]
    classifies = result.task != "regression"
    errors = [
        Series(name, style, [_error(stretch.tallies[side], classifies) for stretch in stretches])
        for side, (name, style) in enumerate(_sides(settings))
    ]
    measure = "The share of wrong predictions" if classifies else "The median absolute error"
    reference = "the truth column" if result.truth_metrics else "the log's labels, faults included"
    note = f"{measure} {each}, against {reference}."
    yield chart(
        "Error",
        note,
        rows,
        errors,
        marks=marks,
        height=270,
        unit="share" if classifies else "error",
    )

    lost = [
        Series("dropped", "dropped", _increases([s.dropped for s in stretches]), "bars"),
        Series("rejected", "plain", _increases([s.rejected for s in stretches]), "bars"),
    ]
    note = f"Dropped as faults, or rejected as invalid, {each}. A drop follows a spell on hold."
    yield chart("Not learned", note, rows, lost)
    keyed = result.keys is not None
    if settings.recipe.gate:
        held = Series("held", "gated", [stretch.held for stretch in stretches], "bars")
        yield chart("Held", "Events waiting for a verdict.", rows, [held])
        competence = Series("competence", "gated", [stretch.competence for stretch in stretches])
        note = "How open the gate is, from 0 to 1" + ", averaged over keys" * keyed + "."
        yield chart("Competence", note, rows, [competence])
    yield _rate_chart(stretches, rows, keyed=keyed)


def _rate_chart(stretches: Sequence[Stretch], rows: Sequence[int], *, keyed: bool) -> str:
    rates = [stretch.rate for stretch in stretches]
    if all(rate is None for rate in rates):
        return "<figure><h3>Learning rate</h3><p>This model has none.</p></figure>"
    note = "The teacher's rate" + " for the first key" * keyed + "."
    return chart("Learning rate", note, rows, [Series("rate", "plain", rates)])


def _error(tally: Tally, classifies: bool) -> float | None:
    if not tally.count:
        return None
    return tally.total / tally.count if classifies else statistics.median(tally.sample)


def _increases(totals: Sequence[int]) -> list[int]:
    return [after - before for before, after in itertools.pairwise([0, *totals])]


def _not_learned(settings: Settings, result: Result, history: History) -> Iterator[str]:
    yield "<h2>The worst dropped rows</h2>"
    if history.worst:
        several = len(settings.paths) > 1
        yield (
            f"<p>The {len(history.worst)} with the highest loss, of {history.drops:,}. "
            "<code>--dead-letter FILE</code> writes them all.</p>"
        )
        rows = (
            (
                f"{os.path.basename(row.file)}:{row.line}" if several else row.line,
                *(row.reason, row.target, _summary.figure(row.difficulty), row.cells),
            )
            for row in sorted(history.worst, reverse=True)
        )
        yield _table("worst", ("line", "reason", "target", "loss", "row"), rows)
    else:
        yield "<p>No row was dropped.</p>"
    if result.first_rejections:
        yield "<h2>The first rejected rows</h2>"
        yield _table("rejections", ["place and reason"], zip(result.first_rejections))


def _details(settings: Settings, result: Result) -> Iterator[str]:
    yield "<details><summary>How each column was read</summary>"
    yield _table("columns", ("column", "read as"), result.columns.items())
    yield "</details><details><summary>Settings</summary>"
    saved = _options.saved(settings).items()
    given = [(flag, v[0] if isinstance(v, tuple) else v) for flag, v in saved if v]
    yield _table("settings", ("flag", "value"), given)
    yield "</details>"
