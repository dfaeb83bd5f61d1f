"""Priors, as densities of a parameter's free coordinates, so each includes its own Jacobian."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from sojourn.arrays import FloatArray
from sojourn.errors import ModelError
from sojourn.model.constraints import Covariance, Simplex

LOG_2PI = float(np.log(2 * np.pi))


class Prior(ABC):
    """`free` has the coordinates along its last axis, after any leading axes of a stack."""

    @abstractmethod
    def log_density(self, free: FloatArray) -> FloatArray:
        """Normalised, and summed over the coordinates."""

    @abstractmethod
    def gradient(self, free: FloatArray) -> FloatArray:
        """Of `log_density`, for one set of coordinates."""


class Penalty(Prior):
    """A prior on independent coordinates that `fit` applies too, to keep estimates finite."""

    @abstractmethod
    def penalty(self, free: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """What is added to the log-likelihood, its gradient, and a precision for Newton steps."""


@dataclass(frozen=True)
class Cauchy:
    """A heavy-tailed prior on a term's effect: half of its mass lies within `scale` of 0."""

    scale: float

    def __post_init__(self) -> None:
        if not 0 < self.scale < np.inf:
            raise ModelError(f"A Cauchy prior's scale must be positive, not {self.scale!r}.")


@dataclass(frozen=True, eq=False)
class Normal(Penalty):
    """Normal coordinates, but Cauchy where `heavy`. The fields are by coordinate, or for all."""

    mean: FloatArray | float = 0.0
    sd: FloatArray | float = 1.0
    heavy: FloatArray | bool = False

    def _kernel(self, free: FloatArray) -> FloatArray:
        squares = ((free - self.mean) / self.sd) ** 2
        return np.where(self.heavy, -np.log1p(squares), -squares / 2)

    def precision(self, free: FloatArray) -> FloatArray:
        """Of the normal with the same gradient here. For a Cauchy, a step under it is EM's."""
        return np.where(self.heavy, 2 / (self.sd**2 + (free - self.mean) ** 2), self.sd**-2.0)

    def log_density(self, free: FloatArray) -> FloatArray:
        constant = np.log(self.sd) + np.where(self.heavy, np.log(np.pi), LOG_2PI / 2)
        return np.asarray((self._kernel(free) - constant).sum(axis=-1))

    def gradient(self, free: FloatArray) -> FloatArray:
        return self.precision(free) * (self.mean - free)

    def penalty(self, free: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        precision = self.precision(free) + 0 * free
        return float(self._kernel(free).sum()), precision * (self.mean - free), precision


@dataclass(frozen=True)
class HalfNormal(Penalty):
    """For a standard deviation, which is free as its log."""

    scale: float

    def log_density(self, free: FloatArray) -> FloatArray:
        relative = free - np.log(self.scale)
        return np.asarray((relative - (np.exp(2 * relative) + np.log(np.pi / 2)) / 2).sum(axis=-1))

    def gradient(self, free: FloatArray) -> FloatArray:
        return 1 - (np.exp(free) / self.scale) ** 2

    def penalty(self, free: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """The density of the log sd, whose mode is never at an sd of 0 (Chung and others, 2013)."""
        return float(self.log_density(free)), self.gradient(free), 2 - 2 * self.gradient(free)


@dataclass(frozen=True)
class Exponential(Prior):
    """For a positive value, free as its log, whose `power` is exponential with this `mean`."""

    mean: float
    power: float = 1.0

    def log_density(self, free: FloatArray) -> FloatArray:
        logs = self.power * free - np.log(self.mean)
        return np.asarray((logs - np.exp(logs) + np.log(abs(self.power))).sum(axis=-1))

    def gradient(self, free: FloatArray) -> FloatArray:
        return self.power * (1 - np.exp(self.power * free) / self.mean)


@dataclass(frozen=True)
class Uniform(Prior):
    """For a probability or, with a `stretch` of 2, a correlation: free values are logistic."""

    stretch: float = 1.0

    def log_density(self, free: FloatArray) -> FloatArray:
        logit = self.stretch * free
        return np.asarray((logit - 2 * np.logaddexp(0, logit) + np.log(self.stretch)).sum(axis=-1))

    def gradient(self, free: FloatArray) -> FloatArray:
        return -self.stretch * np.tanh(self.stretch * free / 2)


@dataclass(frozen=True, eq=False)
class Dirichlet(Prior):
    """Flat on each group of a simplex, but for a concentration of `first` on its reference."""

    simplex: Simplex
    first: float = 1.0

    def _concentration(self) -> FloatArray:
        groups, cells = self.simplex.groups, np.zeros(self.simplex.size)
        cells[groups[self.simplex.listed]], cells[groups[:, 0]] = 1.0, self.first
        return cells

    def log_density(self, free: FloatArray) -> FloatArray:
        totals = self.simplex.listed.sum(axis=1) - 1 + self.first
        constant = (special.gammaln(totals) - special.gammaln(self.first)).sum()
        logs = special.xlogy(self._concentration(), self.simplex.constrained(free))
        return np.asarray(logs.sum(axis=-1) + constant)

    def gradient(self, free: FloatArray) -> FloatArray:
        return self.simplex.score(self.simplex.constrained(free), self._concentration())


@dataclass(frozen=True, eq=False)
class StickyDirichlet(Prior):
    """On each row of a transition matrix, an even mixture of two Dirichlet distributions.

    One is flat, and the other has this many `stays` added to the count on the diagonal.
    """

    simplex: Simplex
    stays: float

    def _log_odds(self, value: FloatArray) -> FloatArray:
        """By row, the second's density over the first's."""
        cells, staying = self.simplex.listed.sum(axis=1), value[..., self.simplex.groups[:, 0]]
        constant = special.gammaln(cells + self.stays) - special.gammaln(cells)
        return np.asarray(
            constant - special.gammaln(1 + self.stays) + special.xlogy(self.stays, staying)
        )

    def log_density(self, free: FloatArray) -> FloatArray:
        mixed = np.logaddexp(0, self._log_odds(self.simplex.constrained(free))) - np.log(2)
        return np.asarray(Dirichlet(self.simplex).log_density(free) + mixed.sum(axis=-1))

    def gradient(self, free: FloatArray) -> FloatArray:
        value, counts = self.simplex.constrained(free), np.zeros(self.simplex.size)
        counts[self.simplex.groups[:, 0]] = self.stays * special.expit(self._log_odds(value))
        return Dirichlet(self.simplex).gradient(free) + self.simplex.score(value, counts)


@dataclass(frozen=True, eq=False)
class Separation(Prior):
    """For covariances: log-normal standard deviations, and LKJ(2) correlations.

    The density falls steeply below `floor`, each outcome's least variance given the others, since
    tied values would otherwise make the posterior improper.
    """

    covariance: Covariance
    log_sd: Normal
    floor: FloatArray

    # LKJ's concentration: 2 keeps matrices off the singular boundary, and says little else.
    SHAPE = 2.0
    # The precision of the fall, in log sd: a thousand tied rows push a tenth of a unit into it.
    STEEPNESS = 1e4

    def _parts(self, free: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        lower = self.covariance.factor(free)
        logs = np.log(np.einsum("...ii->...i", lower))
        least = np.resize(np.log(self.floor) / 2, logs.shape[-2:])
        return lower, logs, np.log((lower**2).sum(axis=-1)) / 2, np.maximum(least - logs, 0)

    def _powers(self) -> tuple[FloatArray, float]:
        """Of the factor's diagonal, and of the sds, in LKJ's density times the Jacobians."""
        side = self.covariance.side
        return np.asarray(2 * self.SHAPE + side - 1 - np.arange(side)), 1 - 2 * self.SHAPE - side

    def log_density(self, free: FloatArray) -> FloatArray:
        (_, logs, log_sd, short), (own, spread) = self._parts(free), self._powers()
        later = np.arange(1, self.covariance.side)
        shape = self.SHAPE + (later - 1) / 2
        constant = later @ ((2 * shape - 1) * np.log(2) + special.betaln(shape, shape))
        each = (own * logs + spread * log_sd - self.STEEPNESS * short**2 / 2).sum(axis=-1)
        return np.asarray((each + self.log_sd.log_density(log_sd) - constant).sum(axis=-1))

    def gradient(self, free: FloatArray) -> FloatArray:
        (lower, logs, log_sd, short), (own, spread) = self._parts(free), self._powers()
        by_sd = (spread + self.log_sd.gradient(log_sd)) * np.exp(-2 * log_sd)
        by_factor = by_sd[..., None] * lower
        np.einsum("kii->ki", by_factor)[...] += (own + self.STEEPNESS * short) * np.exp(-logs)
        return self.covariance.score(lower, by_factor)
