"""A learned monotone transform, with the floor and ceiling of an outcome."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.registry import register

# Straight pieces: with so many, the log of values that span a 400-fold range is within 1%.
PIECES = 20
# The log of the slope is a line, as for Box and Cox's powers, plus waves in the value's rank.
SHAPES = ("power", "wave 1", "wave 2", "wave 3")
# A bound shows as a pile of at least so many rows, and such a share of them, at the last value.
PILE, PILE_SHARE = 3, 0.01
# Where the next value is tied too, rounding alone often puts three to five rows on the last.
TIED_PILE = 6


def inferred_limits(values: FloatArray) -> tuple[float, float]:
    """The extreme values where rows pile up on them. Otherwise 0, if none is negative."""
    distinct, counts = np.unique(values, return_counts=True)
    piled = counts >= max(PILE, PILE_SHARE * len(values))
    # Coarse rounding ties the extremes of any distribution, but leaves them rarer than the next.
    low, high = (
        piled[end]
        and 3 * counts[end] >= counts[by]
        and (counts[by] == 1 or counts[end] >= TIED_PILE)
        for end, by in ((0, 1), (-1, -2))
    )
    floor = distinct[0] if low else 0.0 if distinct[0] >= 0 else -np.inf
    return float(floor), float(distinct[-1] if high else np.inf)


@dataclass(frozen=True, eq=False)
class Transform:
    """Straight between `knots` and beyond them. It leaves two `anchors` where they are, so that
    transformed values keep the outcome's units.

    Attributes:
        basis: (pieces, SHAPES): what the shape's coefficients add to the log of each slope.
        limits: The floor, the values below and above which one is at a bound, and the ceiling.
    """

    knots: FloatArray
    basis: FloatArray
    anchors: FloatArray
    limits: FloatArray

    @classmethod
    def learn(cls, values: FloatArray, floor: float, ceiling: float) -> Self:
        """For these recorded values, of which at least two differ."""
        distinct, counts = np.unique(values, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2) / len(values)
        base = np.log(distinct) if distinct[0] > 0 else distinct
        if distinct[0] == 0:
            base = np.log(distinct + np.interp(0.5, ranks, distinct) / 4 + distinct[1])
        # Knots follow the ranks through the bulk, and the values through the tails.
        spacing = ranks + (base - base[0]) / np.ptp(base)
        even = np.linspace(spacing[0], spacing[-1], PIECES + 1)
        knots, middles = np.interp(even, spacing, distinct), (even[1:] + even[:-1]) / 2
        centre = np.average(base, weights=counts)
        sd = np.sqrt(np.average((base - centre) ** 2, weights=counts))
        line = np.clip((np.interp(middles, spacing, base) - centre) / sd, -4, 4)
        waves = np.cos(np.pi * np.interp(middles, spacing, ranks)[:, None] * np.arange(1, 4))
        # A whole-number score stands for anything that rounds to it.
        half = 0.5 * (distinct == np.rint(distinct)).all()
        limits = np.array([floor, floor + half, ceiling - half, ceiling])
        anchors = np.interp(np.quantile(ranks[[0, -1]], [0.15, 0.85]), ranks, distinct)
        return cls(knots, np.column_stack([line, waves]), anchors, limits)

    def locate(self, values: FloatArray) -> tuple[IntArray, FloatArray]:
        """Each value's piece, and the share of the way along it."""
        piece = np.clip(np.searchsorted(self.knots, values, "right") - 1, 0, PIECES - 1)
        return piece, (values - self.knots[piece]) / np.diff(self.knots)[piece]

    @cached_property
    def _below_anchors(self) -> FloatArray:
        return np.asarray(np.clip(self.anchors[:, None] - self.knots[:-1], 0, np.diff(self.knots)))

    def heights(self, shape: FloatArray) -> FloatArray:
        """(..., knots): their images under these coefficients."""
        slopes = np.exp(shape @ self.basis.T)
        low, high = (slopes @ below for below in self._below_anchors)
        rises = np.cumsum(slopes * np.diff(self.knots), axis=-1)
        rises = np.concatenate([0 * rises[..., :1], rises], axis=-1) - low[..., None]
        return np.asarray(self.anchors[0] + rises * np.ptp(self.anchors) / (high - low)[..., None])


register("transform", Transform, "knots basis anchors limits")
