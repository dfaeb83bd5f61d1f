"""A chart as the pieces that a page's template sets: SVG paths, and text placed by percentage."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.report.chart import Chart, Dots, Limits, Line, Mark, Texts
from sojourn.report.coordinates import coordinates
from sojourn.report.readings import packed
from sojourn.report.ticks import MOST, ticks

# The SVG's side in its own units: fine enough to give each day of ten years its own bar.
SIDE = 10_000


class Shape(NamedTuple):
    """A mark, the name of its kind, and its SVG path."""

    mark: Mark
    kind: str
    path: str


class Text(NamedTuple):
    """A text and its place, as percentages from the left and from the top."""

    mark: Texts
    left: float
    top: float
    text: str


@dataclass(frozen=True)
class Inline:
    """A chart's parts. Each tick is a percentage from the left or the top, and its text."""

    shapes: list[Shape]
    texts: list[Text]
    across: list[tuple[float, str]]
    down: list[tuple[float, str]]
    readings: dict[str, Any]


def inline(chart: Chart) -> Inline:
    """Lay the chart out."""
    across, up = chart.limits()
    down = up[::-1]
    shapes, texts = [], []
    for mark, x, y in chart.placed():
        left, top = _share(x, across), _share(y, down)
        if isinstance(mark, Texts):
            places = zip(_percent(left), _percent(top), mark.texts, strict=True)
            texts += [Text(mark, *place) for place in places]
        else:
            shapes.append(_shape(mark, left, top))
    rows = min(MOST, max(2, round(chart.height / 2.1)))
    return Inline(
        shapes,
        texts,
        _placed(ticks(chart.x, across), across),
        _placed(ticks(chart.y, up, rows), down),
        _readings(chart, across, down),
    )


def _readings(chart: Chart, across: Limits, down: Limits) -> dict[str, Any]:
    """The columns, and the steps from each row's place in the SVG to the next one's."""
    readings = chart.readings or coordinates(chart)
    held: dict[str, Any] = {"columns": [packed(*each) for each in readings.columns.items()]}
    for name, values, limits in (("x", readings.x, across), ("y", readings.y, down)):
        if values is not None:
            shares = np.nan_to_num(_share(np.asarray(values, float), limits)).clip(0, 1)
            held[name] = np.diff(np.rint(shares * SIDE).astype(int), prepend=0).tolist()
    return held


def _share(values: FloatArray, limits: Limits) -> FloatArray:
    return (values - limits[0]) / (limits[1] - limits[0])


def _percent(shares: FloatArray) -> list[float]:
    return [round(share * 100, 2) for share in shares.tolist()]


def _placed(labelled: list[tuple[float, str]], limits: Limits) -> list[tuple[float, str]]:
    places = _percent(_share(np.array([value for value, _ in labelled]), limits))
    return [(place, text) for place, (_, text) in zip(places, labelled, strict=True)]


def _shape(mark: Mark, left: FloatArray, top: FloatArray) -> Shape:
    known = ~np.isnan(left + top)
    points = np.rint(np.nan_to_num(np.stack([left, top], -1)).clip(-9, 10) * SIDE).astype(int)
    if isinstance(mark, Dots):
        # A line of no length with round ends stays a disc however the SVG is stretched.
        spots = np.unique(points[known] // 10 * 10, axis=0).tolist()
        return Shape(mark, "dots", "".join(f"M{x} {y}h.1" for x, y in spots))
    if isinstance(mark, Line):
        pens = np.where(np.append(False, known[:-1]), "L", "M")[known]
        steps = zip(pens.tolist(), points[known].tolist(), strict=True)
        return Shape(mark, "line", "".join(f"{pen}{x} {y}" for pen, (x, y) in steps))
    outlines = points.reshape(len(points), 2 * points.shape[1]).tolist()
    path = "".join(f"M{' '.join(map(str, outline))}z" for outline in outlines if outline)
    return Shape(mark, "area", path)
