"""Charts as inline SVG. The drawing stretches to any width, while its text keeps its size."""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from online_curriculum.replay._report._axes import Axis, Diagonal, Timeline, labels

# The drawing's own width and height, in which a whole number is fine enough.
_SIZE = 2000


@dataclasses.dataclass(frozen=True)
class Series:
    """A line and bars have a value for each stretch, and a band a pair, or None for a gap.

    Rules are places on the timeline, and dots are pairs of a place and a value.
    """

    name: str
    style: str
    values: Sequence[Any]
    shape: Literal["line", "bars", "band", "dots", "rules"] = "line"


def chart(
    title: str,
    note: str,
    timeline: Timeline | Diagonal,
    series: Sequence[Series],
    *,
    height: int = 80,
    unit: Literal["number", "share", "error"] = "number",
    axis: Axis | None = None,
) -> str:
    """The HTML of a chart, with the first series on top.

    A series with nothing to draw is left out of the legend, and a chart with none is empty.
    """
    if axis is None:
        values = [v for one in series if one.shape != "rules" for v in one.values if v is not None]
        axis = Axis.from_zero(values, height // 40, may_be_logarithmic=unit == "error")
    names = [f"{100 * tick:.3g}%" for tick in axis.ticks] if unit == "share" else labels(axis.ticks)
    texts = [
        f'<text x="-8" y="{1 - axis.share(tick):.1%}" dy="4" text-anchor="end">{name}</text>'
        for tick, name in zip(axis.ticks, names, strict=True)
    ]
    ticks = timeline.ticks()
    for number, (place, name) in enumerate(ticks):
        # A phone has room for every other one.
        style = "minor" if len(ticks) > 3 and number % 2 == 0 else "major"
        anchor = "end" if place > 0.97 else "middle"
        texts.append(
            f'<text class="{style}" x="{place:.1%}" y="100%" dy="20" text-anchor="{anchor}">'
            f"{name}</text>"
        )
    pen = _Pen(timeline, axis)
    drawn = [(one, path) for one in series if (path := pen.path(one))]
    if not drawn:
        return ""
    paths = [("grid", "".join(f"M0 {pen.y(tick)}H{_SIZE}" for tick in axis.ticks))]
    paths += [(f"{one.shape} {one.style}", path) for one, path in reversed(drawn)]
    drawing = "".join(f'<path class="{style}" d="{path}"/>' for style, path in paths)
    legend = "".join(
        f'<span class="key key-{one.shape} {one.style}">{one.name}</span>'
        for one, _ in drawn
        if len(series) > 1
    )
    note += " The scale is logarithmic." if axis.is_logarithmic else ""
    return (
        f"<figure><figcaption><h3>{html.escape(title)}</h3>{legend}<p>{html.escape(note)}</p>"
        f'</figcaption><svg height="{height}" role="img" aria-label="{html.escape(title)}">'
        f'{"".join(texts)}<svg viewBox="0 0 {_SIZE} {_SIZE}" preserveAspectRatio="none">'
        f"{drawing}</svg></svg></figure>"
    )


class _Pen:
    """Has a method for each shape, which yields the pieces of its path."""

    def __init__(self, timeline: Timeline | Diagonal, axis: Axis) -> None:
        self._timeline, self._axis = timeline, axis
        self._spans = [(_x(start), _x(end)) for start, end in timeline.spans]

    def path(self, series: Series) -> str:
        return "".join(getattr(self, series.shape)(series.values))

    def y(self, value: float) -> int:
        return round(_SIZE * (1 - self._axis.share(value)))

    def line(self, values: Sequence[float | None]) -> Iterator[str]:
        is_drawing = False
        for span, pause, value in zip(self._spans, self._timeline.pauses, values, strict=True):
            if value is not None:
                # The stroke of no length keeps a point between two gaps visible.
                point = f"{sum(span) // 2} {self.y(value)}"
                yield f"L{point}" if is_drawing and not pause else f"M{point}h0"
            is_drawing = value is not None

    def bars(self, values: Sequence[float]) -> Iterator[str]:
        # However small, a count stays visible.
        least = self._axis.high / 50
        return self.band([(0, max(value, least)) if value else None for value in values])

    def band(self, values: Sequence[tuple[float, float] | None]) -> Iterator[str]:
        for (start, end), pair in zip(self._spans, values, strict=True):
            if pair:
                low, high = map(self.y, pair)
                yield f"M{start} {low}V{high}H{max(end, start + 1)}V{low}z"

    def dots(self, values: Sequence[tuple[float, float]]) -> Iterator[str]:
        return (f"M{_x(place)} {self.y(value)}h0" for place, value in values)

    def rules(self, places: Sequence[float]) -> Iterator[str]:
        return (f"M{_x(place)} 0V{_SIZE}" for place in places)


def _x(place: float) -> int:
    return round(_SIZE * place)
