"""The distribution of a single outcome, and mixtures of them over states and draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.random import Generator
from scipy import special

from sojourn.arrays import FloatArray, IntArray
from sojourn.model.families.choice import Choice
from sojourn.model.families.warped.distribution import Warped

# With so many quantiles, a normal forecast's mean CRPS is overstated by under 0.3%.
CRPS_LEVELS = (np.arange(20) + 0.5) / 20


class Marginal(Protocol):
    """A NamedTuple of arrays that all begin with the same axes, one distribution a cell."""

    def __init__(self, *arrays: FloatArray) -> None: ...

    def __iter__(self) -> Iterator[FloatArray]: ...

    @property
    def discrete(self) -> bool:
        """Whether values have mass. Except in a `Choice`, they are then whole numbers."""

    def moments(self) -> tuple[FloatArray, FloatArray]:
        """The mean and the variance."""

    def cdf(self, value: FloatArray) -> FloatArray:
        """Pr(outcome <= value)."""

    def log_density(self, value: FloatArray) -> FloatArray:
        """The log of the density or mass at `value`."""

    def draw(self, rng: Generator) -> FloatArray:
        """One value from each cell."""


@dataclass(frozen=True)
class Mixture:
    """For each row, a weighted mixture of the distributions along the second axis."""

    weights: FloatArray
    parts: Marginal

    @classmethod
    def join(cls, mixtures: Sequence[Self]) -> Self:
        """All the components of several mixtures, whose weights together sum to 1."""
        fields = zip(*(mixture.parts for mixture in mixtures), strict=True)
        joined = (np.ascontiguousarray(np.concatenate(field, axis=1)) for field in fields)
        parts = type(mixtures[0].parts)(*joined)
        return cls(np.concatenate([mixture.weights for mixture in mixtures], axis=1), parts)

    def _average(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.einsum("rc,rc->r", self.weights, values))

    def moments(self) -> tuple[FloatArray, FloatArray]:
        """Each row's mean and variance."""
        return self._moments

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        means, variances = self.parts.moments()
        mean = self._average(means)
        return mean, self._average(variances + (means - mean[:, None]) ** 2)

    def cdf(self, value: FloatArray) -> FloatArray:
        """Pr(outcome <= value) in each row."""
        return self._average(self.parts.cdf(value[:, None]))

    def log_density(self, value: FloatArray) -> FloatArray:
        """The log density or mass of each row's value."""
        with np.errstate(divide="ignore", invalid="ignore"):
            terms = np.log(self.weights) + self.parts.log_density(value[:, None])
            top = np.maximum(terms.max(axis=1), -1e300)
            return np.asarray(top + np.log(np.exp(terms - top[:, None]).sum(axis=1)))

    def as_choice(self) -> Choice | None:
        """Each row's categories and their probabilities, if the outcome has categories."""
        return self.parts.mixed(self.weights) if isinstance(self.parts, Choice) else None

    def quantile(self, level: float) -> FloatArray:
        """The least value whose CDF reaches `level`, in each row."""
        if (choice := self.as_choice()) is not None:
            return choice.quantile(level)
        mean, variance = self.moments()
        # Cantelli's inequality brackets any quantile.
        low = mean - np.sqrt(variance * (1 - level) / level)
        high = mean + np.sqrt(variance * level / (1 - level))
        if self.parts.discrete:
            return self._bisect(level, np.floor(low) - 1, np.ceil(high))
        guess = mean + special.ndtri(level) * np.sqrt(variance)
        if isinstance(self.parts, Warped):
            return self._bounded(level, self.parts.limits[:, 0].T, low, high, guess)
        return self._newton(level, low, high, guess)

    def _bounded(self, level: float, limits: FloatArray, *bracket: FloatArray) -> FloatArray:
        """The masses at a floor and a ceiling are steps, which Newton's method cannot find."""
        floor, first, last, ceiling = limits
        result = np.full(len(floor), np.nan)
        if np.isfinite(floor).all():
            result = np.where(self.cdf(floor) >= level, floor, result)
        if np.isfinite(ceiling).all():
            result = np.where(self.cdf(np.nextafter(ceiling, -np.inf)) < level, ceiling, result)
        rows = np.flatnonzero(np.isnan(result))
        inside = (np.clip(x, first, last)[rows] for x in bracket)
        result[rows] = self.at(rows)._newton(level, *inside)
        return result

    def at(self, rows: IntArray) -> Self:
        """Those of some rows."""
        return type(self)(self.weights[rows], type(self.parts)(*(x[rows] for x in self.parts)))

    def crps(self, value: FloatArray) -> FloatArray:
        """The continuous ranked probability score: twice the mean loss of the quantiles."""
        misses = value - np.array([self.quantile(level) for level in CRPS_LEVELS])
        return np.asarray(2 * (misses * (CRPS_LEVELS[:, None] - (misses < 0))).mean(axis=0))

    def _bisect(self, level: float, low: FloatArray, high: FloatArray) -> FloatArray:
        for _ in range(int(np.ceil(np.log2((high - low).max(initial=1))))):
            middle = np.ceil((low + high) / 2)
            reached = self.cdf(middle) >= level - 1e-12
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return high + 0.0

    def _newton(
        self, level: float, low: FloatArray, high: FloatArray, value: FloatArray
    ) -> FloatArray:
        """Newton's method inside the bracket, each row stopping on its own."""
        result, todo, left = value.copy(), np.arange(len(value)), self
        for _ in range(100):
            miss = left.cdf(value) - level
            going = np.abs(miss) > 1e-7
            if not going.any():
                break
            if not going.all():
                value, miss, low, high = (x[going] for x in (value, miss, low, high))
                todo = todo[going]
                parts = type(left.parts)(*(array[going] for array in left.parts))
                left = type(self)(left.weights[going], parts)
            low, high = np.where(miss < 0, value, low), np.where(miss < 0, high, value)
            with np.errstate(divide="ignore", over="ignore"):
                guess = value - miss / left._average(np.exp(left.parts.log_density(value[:, None])))
            result[todo] = value = np.where((low < guess) & (guess < high), guess, (low + high) / 2)
        return result
