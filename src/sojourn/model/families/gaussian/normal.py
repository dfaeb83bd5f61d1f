"""The normal distribution of a single outcome."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from sojourn.arrays import FloatArray
from sojourn.model.priors import LOG_2PI


class Normal(NamedTuple):
    """A normal distribution in each cell."""

    mean: FloatArray
    sd: FloatArray

    @property
    def discrete(self) -> bool:
        return False

    def moments(self) -> tuple[FloatArray, FloatArray]:
        return self.mean, self.sd**2

    def cdf(self, value: FloatArray) -> FloatArray:
        return np.asarray(special.ndtr((value - self.mean) / self.sd))

    def log_density(self, value: FloatArray) -> FloatArray:
        return np.asarray(-0.5 * (((value - self.mean) / self.sd) ** 2 + LOG_2PI) - np.log(self.sd))

    def draw(self, rng: Generator) -> FloatArray:
        return rng.normal(self.mean, self.sd)
