"""The zero-inflated negative binomial distribution. An infinite size makes it Poisson."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from sojourn.arrays import FloatArray
from sojourn.kernels.compile import compiled, inlined, internal


@inlined
def log_kernel(count: float, log_mean: float, mean: float, size: float, zero: float) -> float:
    """The log mass, less `log_rising(count, size) - log(count!)`, which ignores the mean."""
    value = -mean if size == math.inf else -(count + size) * math.log1p(mean / size)
    if count > 0:
        return value + count * log_mean + (math.log1p(-zero) if zero > 0 else 0.0)
    return math.log(zero + (1 - zero) * math.exp(value)) if zero > 0 else value


@internal
def log_rising(count: float, size: float) -> float:
    """log Gamma(count + size) / (Gamma(size) size^count), which vanishes as size grows."""
    if size == math.inf or count <= 1:
        return 0.0
    if count <= 12:
        product = 1.0
        for step in range(1, int(count)):
            product *= 1 + step / size
        return math.log(product)
    if size < 1e3:
        return math.lgamma(count + size) - math.lgamma(size) - count * math.log(size)
    # Stirling's series, as the difference above would lose its digits.
    total = size + count
    return (total - 0.5) * math.log1p(count / size) - count - count / (12 * size * total)


@internal
def rising_slope(count: float, size: float) -> float:
    """The derivative of `log_rising` in log size."""
    slope, exact = 0.0, min(count, 16.0)
    for step in range(1, int(exact)):
        slope -= step / (size + step)
    if count > exact:  # the rest of that sum, by the asymptotic series of the digamma function
        low, high = size + exact, size + count
        gap = math.log1p((count - exact) / low) + (count - exact) / (2 * low * high)
        gap += (low**-2 - high**-2) / 12 - (low**-4 - high**-4) / 120
        slope += size * gap - (count - exact)
    return slope


@compiled
def _log_masses(cells: FloatArray) -> FloatArray:
    result = np.empty(cells.shape[1])
    for cell in range(len(result)):
        count, mean, size, zero = cells[0, cell], cells[1, cell], cells[2, cell], cells[3, cell]
        constant = log_rising(count, size) - math.lgamma(count + 1) if count >= 0 else math.nan
        result[cell] = constant + log_kernel(count, math.log(mean), mean, size, zero)
    return result


class CountMarginal(NamedTuple):
    """With probability `zero` a count is 0. Otherwise it has this `mean` and `size`."""

    mean: FloatArray
    size: FloatArray
    zero: FloatArray

    @property
    def discrete(self) -> bool:
        return True

    def moments(self) -> tuple[FloatArray, FloatArray]:
        mean = (1 - self.zero) * self.mean
        return mean, mean * (1 + self.mean * (1 / self.size + self.zero))

    def cdf(self, value: FloatArray) -> FloatArray:
        count, mean, size = np.broadcast_arrays(np.floor(value), self.mean, self.size)
        below, plain, mixed = np.zeros(mean.shape), size > 1e9, size <= 1e9
        below[plain] = special.pdtr(count[plain], mean[plain])
        below[mixed] = special.betainc(size[mixed], count[mixed] + 1, 1 / (1 + mean / size)[mixed])
        return np.where(count >= 0, self.zero + (1 - self.zero) * below, 0.0)

    def log_density(self, value: FloatArray) -> FloatArray:
        cells = np.array(np.broadcast_arrays(value, *self), dtype=float, order="C")
        return _log_masses(cells.reshape(4, -1)).reshape(cells.shape[1:])

    def draw(self, rng: Generator) -> FloatArray:
        mean = self.mean
        if np.isfinite(self.size).any():
            size = np.minimum(self.size, 1e12)
            mean = mean * rng.gamma(size, 1 / size)
        if self.zero.any():
            mean = mean * (rng.random(mean.shape) >= self.zero)
        return np.asarray(rng.poisson(np.minimum(mean, 1e15)), dtype=float)
