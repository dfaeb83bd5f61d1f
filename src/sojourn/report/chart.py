"""A figure, described once. `inline` sets it in a page and `axes` draws it with Matplotlib.

A picture that is scaled to fit a phone takes its text down with it. So a page gets the marks as
SVG that stretches, under text that does not.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sojourn.arrays import FloatArray
from sojourn.report.palette import INK, MUTED, NEUTRAL
from sojourn.report.readings import Readings

Limits: TypeAlias = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Mark:
    """Points in the axes' units. NaN leaves a gap, and an infinity reaches the edge."""

    x: ArrayLike
    y: ArrayLike
    colour: str = NEUTRAL
    label: str = ""
    opacity: float = 1.0

    def points(self) -> tuple[FloatArray, FloatArray]:
        """Every x and every y, in two arrays of one shape."""
        x, y = _together(self.x, self.y)
        return x, y


@dataclass(frozen=True, eq=False, kw_only=True)
class Line(Mark):
    """A line through the points, `width` pixels wide."""

    width: float = 2.0
    dashed: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Dots(Mark):
    """A disc at each point, `size` pixels across."""

    size: float = 6.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Texts(Mark):
    """A short text centred on each point.

    It is `backed` with paper if it must hide a line, and left out on a phone if `crowded`.
    """

    texts: Sequence[str]
    colour: str = INK
    backed: bool = False
    crowded: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Band(Mark):
    """The area from `y` up to `top`."""

    top: ArrayLike

    def points(self) -> tuple[FloatArray, FloatArray]:
        x, y, top = _together(self.x, self.y, self.top)
        known = ~np.isnan(y + top)
        x, y, top = x[known], y[known], top[known]
        return np.concatenate([x, x[::-1]])[None], np.concatenate([y, top[::-1]])[None]


@dataclass(frozen=True, eq=False, kw_only=True)
class Boxes(Mark):
    """Rectangles from (`x`, `y`) to (`right`, `top`)."""

    right: ArrayLike
    top: ArrayLike

    def points(self) -> tuple[FloatArray, FloatArray]:
        sides = np.array(_together(self.x, self.right, self.y, self.top))
        left, right, y, top = sides[:, ~np.isnan(sides).any(axis=0) & (sides[2] != sides[3])]
        return np.column_stack([left, right, right, left]), np.column_stack([y, y, top, top])


@dataclass(frozen=True)
class Axis:
    """What an axis measures. An end that is None follows the marks.

    Attributes:
        dated: Values are days since 1970.
        percent: Values are shares, shown as percentages.
        whole: Only whole numbers are marked.
        names: Labels for 0, 1, 2 and so on. On the y axis they read downwards. Empty for none.
    """

    label: str = ""
    low: float | None = None
    high: float | None = None
    dated: bool = False
    percent: bool = False
    whole: bool = False
    names: Sequence[str] | None = None

    def limits(self, values: Sequence[FloatArray]) -> Limits:
        """The range that shows these values, with a margin at any end that is not set."""
        if self.names:
            return -0.5, len(self.names) - 0.5
        ends = [end for end in (self.low, self.high) if end is not None]
        shown = np.concatenate([np.array(ends, dtype=float), *(part.ravel() for part in values)])
        shown = shown[np.isfinite(shown)]
        low, high = (float(shown.min()), float(shown.max())) if shown.size else (0.0, 1.0)
        high = max(high, low + 1) if self.whole else high
        margin = 0.05 * (high - low) or max(abs(high) * 0.05, 1.0)
        low = low - margin if self.low is None else self.low
        high = high + margin if self.high is None else self.high
        return (low, high) if high > low else (low, low + 1)


@dataclass(frozen=True, eq=False)
class Chart:
    """Marks on two axes.

    Attributes:
        description: What the figure shows, for a reader who cannot see it.
        height: Of the plotting area, in lines of text.
        readings: The table behind it. By default, the coordinates of its marks.
    """

    title: str
    description: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    height: float = 11.0
    readings: Readings | None = None

    def limits(self) -> tuple[Limits, Limits]:
        """The x axis from left to right, and the y axis from bottom to top."""
        points = [mark.points() for mark in self.marks]
        low, high = self.y.limits([y for _, y in points])
        return self.x.limits([x for x, _ in points]), (high, low) if self.y.names else (low, high)

    def placed(self) -> list[tuple[Mark, FloatArray, FloatArray]]:
        """Each mark with its points, infinities brought to the edge."""
        across, up = self.limits()
        points = ((mark, *mark.points()) for mark in self.marks)
        return [(mark, _bounded(x, across), _bounded(y, up)) for mark, x, y in points]

    def adding(self, *marks: Mark) -> Self:
        """The same chart with more on top."""
        return replace(self, marks=[*self.marks, *marks])

    def recoloured(self, colours: Mapping[str, str]) -> Self:
        """The same chart with these colours changed for those."""
        marks = [replace(mark, colour=colours.get(mark.colour, mark.colour)) for mark in self.marks]
        return replace(self, marks=marks)


def level(y: float, label: str = "") -> Line:
    """A dashed line across the chart, for reference."""
    return Line([-np.inf, np.inf], y, MUTED, label, width=1, dashed=True)


def upright(x: float, label: str = "") -> Line:
    """A dashed line up the chart, for reference."""
    return Line(x, [-np.inf, np.inf], INK, label, width=1.2, dashed=True)


def diagonal(low: float, high: float, label: str = "") -> Line:
    """The line on which x equals y."""
    return Line([low, high], [low, high], MUTED, label, width=1, dashed=True)


def strokes(start: ArrayLike, end: ArrayLike) -> FloatArray:
    """One coordinate of separate segments, for a `Line`."""
    return np.column_stack(_together(start, end, np.nan)).ravel()


def _together(*values: ArrayLike) -> tuple[FloatArray, ...]:
    return np.broadcast_arrays(*(np.atleast_1d(np.asarray(each, dtype=float)) for each in values))


def _bounded(values: FloatArray, limits: Limits) -> FloatArray:
    return np.nan_to_num(values, nan=np.nan, neginf=min(limits), posinf=max(limits))
