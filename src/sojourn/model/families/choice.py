"""The distribution of an outcome with a few possible values."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray


class Choice(NamedTuple):
    """Each of the `values` along the last axis has this `probability`."""

    probability: FloatArray
    values: FloatArray

    @property
    def discrete(self) -> bool:
        return True

    def _mean(self, values: FloatArray) -> FloatArray:
        return np.asarray((self.probability * values).sum(axis=-1))

    def moments(self) -> tuple[FloatArray, FloatArray]:
        mean = self._mean(self.values)
        return mean, self._mean((self.values - mean[..., None]) ** 2)

    def cdf(self, value: FloatArray) -> FloatArray:
        return self._mean(np.heaviside(value[..., None] - self.values, 1.0))

    def log_density(self, value: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            return np.log(self._mean(1 - np.abs(np.sign(value[..., None] - self.values))))

    def draw(self, rng: Generator) -> FloatArray:
        return self.quantile(rng.random((*self.values.shape[:-1], 1)))

    def quantile(self, level: float | FloatArray) -> FloatArray:
        """The first value, in the categories' order, by which the probability reaches `level`."""
        short = np.cumsum(self.probability[..., :-1], axis=-1) < level - 1e-12
        return np.take_along_axis(self.values, short.sum(axis=-1, keepdims=True), -1)[..., 0]

    def mixed(self, weights: FloatArray) -> "Choice":
        """Each row's mixture of the distributions along the second axis."""
        return Choice(np.einsum("rc,rcv->rv", weights, self.probability), self.values[:, 0])
