"""Says what is new about a row that has beaten a record."""

from __future__ import annotations

from . import _state as state
from ._state import BLOCK_ROWS, BLOCKS, ERROR, HIGH, VALUE, Records

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
# Times that start after this are dates, and others may be in any unit.
_EARLIEST_DATE = 1e8


def explain(r: Records, name: str, y: float, prediction: float) -> str:
    """The sentence for the row that the detector has just found to beat a record."""
    signal, place, side = (int(r.figures[n]) for n in (state.SIGNAL, state.SPAN, state.SIDE))
    span, sign = int(r.spans[place]), 1 if side == HIGH else -1
    mean = r.means[signal, place, r.counts[signal] % r.means.shape[2]]
    # The most extreme block that the row is beyond, and how many it is not.
    extremes = r.extremes[signal, place, side]
    beaten = max(extremes[extremes < sign * mean].max(), r.bars[signal, place, side])
    record, rivals = sign * float(beaten), int((extremes >= sign * mean).sum())
    how_often = ("never", "only once", "only twice")[min(rivals, 2)]
    period, origin = _period(r), r.figures[state.ORIGIN]
    if not state.is_of_quantity(r):
        wrong = f"{mean:.0%} of about the last {span} predictions of {name} are wrong"
        return f"{wrong}, and that was {how_often} above {record:.0%} in {period}"
    way, found = "above" if sign > 0 else "below", f"{name} is {_figure(y)}"
    subject = f"and its mean over {span} rows was" if span > 1 else "and was"
    if signal == VALUE:
        return f"{found}, {subject} {how_often} {way} {_figure(record + origin)} in {period}"
    if signal == ERROR:
        found += f" where the model expected {_figure(prediction)}"
    else:
        found += f" where {_figure(r.figures[state.USUAL] + origin)} is usual at this time of day"
    distance = f"more than {_figure(sign * record)} {way}" if sign * record > 0 else way
    return f"{found}, {subject} {how_often} {distance} that in {period}"


def duration(seconds: float) -> str:
    unit, length = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), _UNITS[-1])
    count = int(seconds // length)
    return f"{count:,} {unit}{'s' * (count != 1)}"


def _period(r: Records) -> str:
    """How far back the records reach."""
    first, last, rows = (r.figures[n] for n in (state.FIRST_TIME, state.LAST_TIME, state.ROWS))
    kept = min(rows - 1, (BLOCKS - 1) * BLOCK_ROWS)
    if _EARLIEST_DATE < first < last:
        return duration((last - first) * kept / (rows - 1))
    return f"{kept:,.0f} rows"


def _figure(value: float) -> str:
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{float(f'{value:.4g}'):.15g}"
