"""Charts as inline SVG, on one shared axis of rows."""

from __future__ import annotations

import dataclasses
import html
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 960, 62, 26, 14, 24
# Values that span more than this factor are drawn on a logarithmic axis.
_WIDE_RANGE = 30
# Errors that have all but vanished, or exploded, would squeeze the rest into a line.
_MAX_DECADES = 12
_LARGEST = 1e300


@dataclasses.dataclass(frozen=True)
class Series:
    name: str
    style: str
    values: Sequence[float | None]
    shape: Literal["line", "bars"] = "line"


@dataclasses.dataclass(frozen=True)
class Mark:
    row: int
    style: str


@dataclasses.dataclass(frozen=True)
class _Axis:
    ticks: list[float]
    is_logarithmic: bool = False

    def share(self, value: float) -> float:
        """How far up the axis `value` is. Beyond either end, it is at that end."""
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        if self.is_logarithmic:
            value, low, high = map(math.log10, (value, low, high))
        return (value - low) / (high - low)


def _round_ticks(top: float, count: int, *, whole: bool) -> list[float]:
    """About `count` steps of 1, 2 or 5 times a power of ten, from 0 to at least `top`."""
    top = top if top > 1 / _LARGEST else 1.0
    power = 10.0 ** math.floor(math.log10(top / count))
    step = next(power * k for k in (1, 2, 5, 10, 20) if power * k * count >= top)
    step = max(step, 1.0) if whole else step
    return [step * i for i in range(math.ceil(top / step - 1e-9) + 1)]


def _axis(series: Sequence[Series], count: int, *, may_be_logarithmic: bool) -> _Axis:
    values = [v for one in series for v in one.values if v is not None and 0 < v < _LARGEST]
    top = max(values, default=0)
    if may_be_logarithmic and top > 1 / _LARGEST and top > _WIDE_RANGE * min(values):
        middle = math.floor(math.log10(sorted(values)[len(values) // 2]))
        low = max(math.floor(math.log10(min(values))), middle - _MAX_DECADES // 2, -300)
        high = max(low + 1, min(math.ceil(math.log10(top)), low + _MAX_DECADES))
        step = math.ceil((high - low) / (count + 1))
        return _Axis([10.0**power for power in range(low, high + step, step)], True)
    return _Axis(_round_ticks(top, count, whole=all(isinstance(v, int) for v in values)))


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= value < 1e8 else f"{value:.3g}"


def chart(
    title: str,
    note: str,
    rows: Sequence[int],
    series: Sequence[Series],
    *,
    marks: Sequence[Mark] = (),
    height: int = 130,
    unit: Literal["number", "share", "error"] = "number",
) -> str:
    """A figure in which each series has one value for each stretch that ends at one of `rows`."""
    axis = _axis(series, height // 50, may_be_logarithmic=unit == "error")
    floor = height - _BOTTOM

    def x(row: float) -> float:
        return round(_LEFT + (_WIDTH - _LEFT - _RIGHT) * row / max(rows[-1], 1), 1)

    def y(value: float) -> float:
        return round(floor - (floor - _TOP) * axis.share(value), 1)

    parts = []
    for tick in axis.ticks:
        label = f"{100 * tick:.3g}%" if unit == "share" else _number(tick)
        parts.append(
            f'<path class="grid" d="M{_LEFT} {y(tick)}H{_WIDTH - _RIGHT}"/>'
            f'<text x="{_LEFT - 8}" y="{y(tick) + 4:.1f}" text-anchor="end">{label}</text>'
        )
    parts += [
        f'<text x="{x(tick)}" y="{height - 6}" text-anchor="middle">{_number(tick)}</text>'
        for tick in _round_ticks(rows[-1], 10, whole=True)
        if tick <= rows[-1]
    ]
    parts += [
        f'<g class="mark {mark.style}"><title>{mark.style} at row {mark.row:,}</title>'
        f'<path class="rule" d="M{x(mark.row)} {_TOP}V{floor}"/>'
        f'<path d="M{x(mark.row)} {_TOP - 2}l-4 -8h8z"/></g>'
        for mark in marks
    ]
    edges = list(itertools.pairwise([0, *rows]))
    for one in reversed(series):
        draw = _bars if one.shape == "bars" else _line
        path = "".join(draw(edges, one.values, x, y))
        parts.append(f'<path class="{one.shape} {one.style}" d="{path}"/>')

    keys = [(one.style, one.name) for one in series if len(series) > 1]
    keys += [(f"mark {style}", style) for style in sorted({m.style for m in marks}, reverse=True)]
    legend = "".join(f'<span class="key {style}">{name}</span>' for style, name in keys)
    note += " The scale is logarithmic." if axis.is_logarithmic else ""
    return (
        f"<figure><figcaption><h3>{html.escape(title)}</h3>{legend}<p>{html.escape(note)}</p>"
        f'</figcaption><svg viewBox="0 0 {_WIDTH} {height}" role="img" '
        f'aria-label="{html.escape(title)}">{"".join(parts)}</svg></figure>'
    )


_Edges = Sequence[tuple[int, int]]
_Place = Callable[[float], float]


def _line(edges: _Edges, values: Sequence[float | None], x: _Place, y: _Place) -> Iterator[str]:
    is_drawing = False
    for (start, end), value in zip(edges, values, strict=True):
        if value is not None:
            # The stroke of no length keeps a point between two gaps visible.
            point = f"{x((start + end) / 2)} {y(value)}"
            yield f"L{point}" if is_drawing else f"M{point}h0"
        is_drawing = value is not None


def _bars(edges: _Edges, values: Sequence[float | None], x: _Place, y: _Place) -> Iterator[str]:
    for (start, end), value in zip(edges, values, strict=True):
        if value:
            yield f"M{x(start)} {y(0)}V{min(y(value), y(0) - 1):.1f}H{x(end)}V{y(0)}z"
