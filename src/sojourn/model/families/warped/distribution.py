"""The distribution of a measurement whose transform is normal, or Student's t plus a normal."""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy import special

from sojourn.arrays import FloatArray
from sojourn.kernels.warp import mapped, warped_moments
from sojourn.model.priors import LOG_2PI

# A t is a normal whose precision is gamma. These are logs of that precision, in its standard
# deviations: enough for the density to be within 1% out to ten scales from the centre.
NODES = np.linspace(2.4, -6.0, 8)
# The trapezoid rule for a standard normal, which kinks disturb less than they do Gauss's.
_POINTS = np.linspace(-4.4, 4.4, 23)
RULE = np.array([_POINTS, special.softmax(-(_POINTS**2) / 2)])


def scale_mixture(df: FloatArray) -> tuple[FloatArray, FloatArray]:
    """(..., nodes): the rising variances and the weights of normals that mix to a t."""
    shape = df[..., None] / 2
    logs = NODES / np.sqrt(shape)
    return np.exp(-logs), special.softmax(shape * (logs - np.exp(logs)), axis=-1)


def _flat(array: FloatArray, cells: tuple[int, ...]) -> FloatArray:
    """A line for each cell, as the kernels take it."""
    tail = array.shape[len(cells) :]
    # A broadcast view is read-only, and so would be copied even where nothing is repeated.
    whole = array if array.shape == cells + tail else np.broadcast_to(array, cells + tail)
    return np.require(whole.reshape(-1, *tail), float, ["C", "W"])


class Warped(NamedTuple):
    """In each cell the transform from `knots` to `heights` is a mixture of normals about `centre`.

    `limits` are as a `Transform` has them. A value at a bound has a mass, and others a density.
    """

    centre: FloatArray
    sds: FloatArray
    weights: FloatArray
    knots: FloatArray
    heights: FloatArray
    limits: FloatArray

    @property
    def discrete(self) -> bool:
        return False

    def widened(self, variance: FloatArray) -> Self:
        """With this much more variance on the transformed scale."""
        return self._replace(sds=np.sqrt(self.sds**2 + variance[..., None]))

    def _map(self, value: FloatArray, source: FloatArray, target: FloatArray) -> FloatArray:
        cells = self.centre.shape
        flat = _flat(value + np.zeros(cells), cells), _flat(source, cells), _flat(target, cells)
        return mapped(*flat).reshape(2, *cells)

    def _standard(self, value: FloatArray) -> tuple[FloatArray, FloatArray]:
        inside = np.clip(value, self.limits[..., 1], self.limits[..., 2])
        image, slope = self._map(inside, self.knots, self.heights)
        return (image - self.centre)[..., None] / self.sds, slope

    def distance(self, value: FloatArray) -> FloatArray:
        """From the centre, in standard deviations on the transformed scale, bounds aside."""
        image = self._map(value, self.knots, self.heights)[0]
        return np.asarray(
            np.abs(image - self.centre) / np.sqrt((self.weights * self.sds**2).sum(-1))
        )

    def value_at(self, image: FloatArray) -> FloatArray:
        """The measurement that has this transform."""
        value = self._map(image, self.heights, self.knots)[0]
        floor, low, high, ceiling = np.moveaxis(self.limits, -1, 0)
        return np.asarray(np.where(value <= low, floor, np.where(value >= high, ceiling, value)))

    def moments(self) -> tuple[FloatArray, FloatArray]:
        cells = self.centre.shape
        centre, sds, weights, knots, heights, limits = (_flat(x, cells) for x in self)
        found = warped_moments(centre, sds, weights, knots, heights, limits, RULE)
        mean, variance = found.reshape(2, *cells)
        return mean, variance

    def cdf(self, value: FloatArray) -> FloatArray:
        below = (self.weights * special.ndtr(self._standard(value)[0])).sum(axis=-1)
        return np.where(value >= self.limits[..., 3], 1.0, below * (value >= self.limits[..., 0]))

    def log_density(self, value: FloatArray) -> FloatArray:
        z, slope = self._standard(value)
        side = (value >= self.limits[..., 2]) * 1.0 - (value <= self.limits[..., 1])
        logs = np.log(slope[..., None] / self.sds) - (z**2 + LOG_2PI) / 2
        logs[side != 0] = special.log_ndtr(-side[side != 0, None] * z[side != 0])
        top = logs.max(axis=-1)
        return np.asarray(top + np.log((self.weights * np.exp(logs - top[..., None])).sum(axis=-1)))

    def draw(self, rng: Generator) -> FloatArray:
        passed = np.cumsum(self.weights[..., :-1], axis=-1) < rng.random((*self.centre.shape, 1))
        sd = np.take_along_axis(self.sds, passed.sum(axis=-1, keepdims=True), -1)[..., 0]
        return self.value_at(rng.normal(self.centre, sd))
