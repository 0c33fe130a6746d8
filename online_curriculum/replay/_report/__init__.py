"""The report: one HTML page of bounded size, with no script and nothing to fetch."""

from __future__ import annotations

import collections
import html
import os
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources

from online_curriculum import _options
from online_curriculum._reading import printable
from online_curriculum.models import blend_of
from online_curriculum.replay import _summary
from online_curriculum.replay._history import History, clip
from online_curriculum.replay._report import _plots
from online_curriculum.replay._report._axes import Timeline
from online_curriculum.replay._result import Result
from online_curriculum.replay._scores import figure
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._state import ReplayState

# These keep the page small, whatever the log holds.
_TEXT_LENGTH = 1000
_TABLE_ROWS = 100
_INFLUENCES = 10
_KEY_ROWS, _KEYS_DRAWN = 20, 4
# A second guard, behind the escaping: the browser runs nothing and fetches nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MEANINGS = {
    "seen": "All rows that had a target, or could not be read. The other four counts add up to it.",
    "learned": "Rows that the model learned, at once or after the gate had held them.",
    "held": "Rows that the gate has yet to decide about.",
    "dropped": "Rows that the gate did not let through, mostly as faults. The others were kept.",
    "rejected": "Rows that could not be used, such as one with a word in place of a number.",
    "MAE": "The mean absolute error, in the target's units. Lower is better.",
    "RMSE": "The root mean squared error, in which large errors count for more.",
    "MedianAE": "The median absolute error, which a few faults hardly move.",
    "Coverage": "The share of targets that were inside their interval.",
    "Accuracy": "The share of predictions that were right.",
    "MacroF1": "The mean of the classes' F1 scores, in which a rare class counts like any other.",
    "LogLoss": "The error of the predicted probabilities. Lower is better.",
    "ROCAUC": "The chance that a positive row got a higher probability than a negative one.",
}


def page(settings: ReplaySettings, result: Result, state: ReplayState) -> str:
    history = state.scoreboard.history
    assert history
    first, *others = settings.paths
    name = "standard input" if first == "-" else os.path.basename(first)
    title = _text(f"Replay of {name}" + (f" and {len(others):,} more" if others else ""))
    style = resources.files(__name__).joinpath("_style.css").read_text(encoding="utf-8")
    timeline = Timeline(history.stretches, has_dates=bool(state.scoreboard.has_dates))
    target, sides = _text(settings.options.target), _sides(settings)
    calibration = _plots.calibration(state.scoreboard.scores, sides)
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{style}</style></head><body><h1>{title}</h1>",
            f"<p>The model predicted the column <b>{target}</b> ({result.task}). "
            "It predicted each row before it learned it, as a live model would.</p>",
            *_keys(result, state),
            _verdict(result.comparison["summary"]) if result.comparison else "",
            _overview(result, sides),
            f"<h2>Over the log, by {'time' if timeline.is_by_time else 'row'}</h2>",
            "<p>The rows are not in order of time.</p>" * timeline.is_out_of_order,
            *(
                ()
                if result.keys
                else _plots.target(history, timeline, sides, result, state.schema.label)
            ),
            *_plots.course(history, timeline, sides, result),
            *_curriculum(settings, history),
            *_influences(state, history),
            *(f"<h2>The probabilities</h2>{plot}" for plot in calibration),
            *_spells(settings, history, timeline),
            *_not_learned(settings, result, history),
            *_details(settings, result),
            "</body></html>\n",
        ]
    )


def _text(value: object) -> str:
    """The one way in which anything from a log reaches the page."""
    text = str(value)
    return html.escape(printable(text[:_TEXT_LENGTH])) + "..." * (len(text) > _TEXT_LENGTH)


def _verdict(summary: str) -> str:
    headline, _, reasons = summary.partition(". ")
    return f'<p id="verdict"><b>{_text(headline)}.</b> {_text(reasons)}</p>'


def _table(
    name: str, titles: Sequence[str], rows: Iterable[Sequence[object]], most: int = _TABLE_ROWS
) -> str:
    head = "".join(f"<th>{title}</th>" for title in titles)
    # On a phone a wide table's cells are stacked, each after its title.
    cells = [
        "".join(f'<td title="{t}">{_text(cell)}</td>' for t, cell in zip(titles, row, strict=True))
        for row in rows
    ]
    body = "".join(f"<tr>{row}</tr>" for row in cells[:most])
    more = f"<p>And {len(cells) - most:,} more.</p>" if len(cells) > most else ""
    return f'<div class="scroll"><table id="{name}"><tr>{head}</tr>{body}</table></div>{more}'


def _sides(settings: ReplaySettings) -> _plots.Sides:
    sides = [("with the gate", "gated"), ("without the gate", "ungated")]
    return sides[: len(settings.recipes)] if settings.recipe.gate else sides[1:]


def _overview(result: Result, sides: _plots.Sides) -> str:
    counts = "".join(
        f'<div><dt>{name}</dt><dd id="{name}">{count:,}</dd></div>'
        for name, count in result.events.items()
    )
    remarks = "".join(f"<p>{_text(remark)}</p>" for remark in _summary.remarks(result))
    titles = ["metric", *(name for name, _ in sides)]
    metrics = _table("metrics", titles, _summary.metric_rows(result))
    return f'<div class="overview"><div><dl>{counts}</dl>{remarks}</div><div>{metrics}</div></div>'


def _keys(result: Result, state: ReplayState) -> Iterator[str]:
    """A table of the keys, worst first, and a chart of each of the worst few."""
    board = state.scoreboard
    if not (result.keys and board.keys):
        return
    traces, ratios = board.keys, board.error_ratios()
    dropped = {
        key: counts["dropped"] / max(1, counts["seen"]) for key, counts in result.keys.items()
    }

    def trouble(key: str) -> tuple[float, ...]:
        alerts = len(traces.open.get(key, ())), traces.of(key).alerts
        return *alerts, round(dropped[key], 2), ratios.get(key, 0.0)

    keys = sorted(result.keys, key=trouble, reverse=True)
    rows = (
        (
            *(clip(key), ", ".join(traces.open.get(key, ())), traces.of(key).alerts),
            *(f"{dropped[key]:.1%}", f"{ratios[key]:.2f}" if key in ratios else ""),
        )
        for key in keys
    )
    yield "<h2>Which key is in trouble?</h2>"
    yield (
        "<p>Keys with open alerts come first, then those with the most alerts and dropped rows. "
        "The relative error is the model's error divided by that of a simple baseline, such as "
        "the last value. Below 1, the model is the better one.</p>"
    )
    titles = "key", "open alerts", "all alerts", "rows dropped", "relative error"
    yield _table("keys", titles, rows, most=_KEY_ROWS)
    classifies, has_dates = result.task != "regression", bool(board.has_dates)
    for key in keys[:_KEYS_DRAWN]:
        if traces.of(key).rows:
            yield _plots.of_key(key, traces.of(key), classifies=classifies, has_dates=has_dates)
    yield "<h2>All keys together</h2>"


def _curriculum(settings: ReplaySettings, history: History) -> Iterator[str]:
    if history.windows and settings.recipe.gate:
        yield "<h2>The curriculum, by window</h2>"
        yield from _plots.curriculum(history)


def _influences(state: ReplayState, history: History) -> Iterator[str]:
    """The columns that move the default model's predictions most, each with its share."""
    rows = collections.defaultdict(list)
    for key, x in history.latest:
        rows[key].append(x)
    shares: dict[str, float] = collections.defaultdict(float)
    for key, xs in rows.items():
        if key in state.learners and (blend := blend_of(state.learners[key].model)):
            for column, share in blend.influence(xs).items():
                shares[column] += share * len(xs) / len(history.latest)
    if largest := sorted(shares, key=shares.__getitem__, reverse=True)[:_INFLUENCES]:
        yield "<h2>The columns that matter most</h2>"
        yield (
            "<p>Each column was shuffled in turn among the latest rows. The more the predictions "
            "moved, the larger is that column's share.</p>"
        )
        yield _table("influences", ("column", "share"), ((c, f"{shares[c]:.0%}") for c in largest))


def _line(settings: ReplaySettings, file: str, line: int) -> str:
    return f"{os.path.basename(file)}:{line}" if len(settings.paths) > 1 else str(line)


def _spells(settings: ReplaySettings, history: History, timeline: Timeline) -> Iterator[str]:
    spells = history.spells
    if not spells.count:
        return
    options, rows = settings.options, []
    for spell in map(spells.kept.__getitem__, spells.longest()):
        ends = dict.fromkeys((spell.first, spell.last))
        cells = {"lines": " to ".join(_line(settings, file, line) for file, line, _ in ends)}
        if options.time is not None:
            cells["time"] = " to ".join(timeline.spell(time or 0) for *_, time in ends)
        if options.key is not None:
            cells["key"] = clip(spell.key)
        cells["outcome"] = ", ".join(f"{n:,} {fate}" for fate, n in sorted(spell.fates.items()))
        rows.append(cells | {"explanation": spell.explanation})
    yield "<h2>Stretches that were held</h2>"
    which = f"These are the {len(rows)} longest of {spells.count:,}. " * (len(rows) < spells.count)
    yield (
        f"<p>Each is a stretch of the log that the gate did not let through at once. {which}"
        "The explanation is for one of its rows, and for a dropped one if there is any.</p>"
    )
    yield _table("spells", list(rows[0]), (list(row.values()) for row in rows))


def _not_learned(settings: ReplaySettings, result: Result, history: History) -> Iterator[str]:
    if history.worst:
        yield "<h2>The worst dropped rows</h2>"
        yield (
            f"<p>Of {history.drops:,} dropped rows, these are the {len(history.worst)} on which "
            "the model's error was largest. <code>--dead-letter FILE</code> writes them all.</p>"
        )
        rows = (
            (
                _line(settings, row.file, row.line),
                *(row.reason, row.target, figure(row.difficulty), row.explanation, row.cells),
            )
            for row in sorted(history.worst, reverse=True)
        )
        yield _table("worst", ("line", "reason", "target", "error", "explanation", "row"), rows)
    if result.first_rejections:
        yield "<h2>The first rejected rows</h2>"
        yield _table("rejections", ["place and reason"], zip(result.first_rejections))


def _details(settings: ReplaySettings, result: Result) -> Iterator[str]:
    yield "<details><summary>What the counts and metrics mean</summary>"
    names = (name for name in (*result.events, *result.metrics) if name in _MEANINGS)
    yield _table("meanings", ("name", "meaning"), ((name, _MEANINGS[name]) for name in names))
    yield "</details><details><summary>How each column was read</summary>"
    yield _table("columns", ("column", "read as"), result.columns.items())
    yield "</details><details><summary>Settings</summary>"
    saved = _options.saved(settings).items()
    given = [(flag, v[0] if isinstance(v, tuple) else v) for flag, v in saved if v]
    yield _table("settings", ("flag", "value"), given)
    yield "</details>"
