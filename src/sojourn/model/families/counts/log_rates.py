"""The priors on rates as densities of the log rates, for the engines other than Gibbs sampling."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from sojourn.arrays import FloatArray
from sojourn.model.families.counts.conditional import BETA_SHAPE
from sojourn.model.families.counts.priors import GammaRates, LogNormalRates
from sojourn.model.priors import Normal, Prior

# Log shapes at which the trapezoid rule integrates the gamma prior's shape out, to 1e-6 or better.
SPACING = 0.5
LOG_SHAPES = np.arange(-14, 4, SPACING)


@dataclass(frozen=True)
class Truncated(Prior):
    """A normal between two bounds."""

    normal: Normal
    low: float
    high: float

    def log_density(self, free: FloatArray) -> FloatArray:
        bounds = (np.array([self.low, self.high]) - self.normal.mean) / self.normal.sd
        constant = free.shape[-1] * np.log(np.diff(special.ndtr(bounds))[0])
        inside = ((self.low <= free) & (free <= self.high)).all(axis=-1)
        return np.where(inside, self.normal.log_density(free) - constant, -np.inf)

    def gradient(self, free: FloatArray) -> FloatArray:
        return self.normal.gradient(free)


class BetaPrimeMixture(Prior):
    """A gamma rate whose scale and shape are both integrated out."""

    def _by_shape(self, free: FloatArray) -> FloatArray:
        shape, log_rate = np.exp(LOG_SHAPES), free[..., None]
        weight = LOG_SHAPES - shape + np.log(SPACING) - special.betaln(shape, BETA_SHAPE)
        return np.asarray(
            weight + shape * log_rate - (shape + BETA_SHAPE) * np.logaddexp(0, log_rate)
        )

    def log_density(self, free: FloatArray) -> FloatArray:
        return np.asarray(special.logsumexp(self._by_shape(free), axis=-1).sum(axis=-1))

    def gradient(self, free: FloatArray) -> FloatArray:
        shape = special.softmax(self._by_shape(free), axis=-1) @ np.exp(LOG_SHAPES)
        return np.asarray(shape - (shape + BETA_SHAPE) * special.expit(free))


def on_log_rates(prior: LogNormalRates | GammaRates) -> Prior:
    """Each state's, with the states in no order."""
    if isinstance(prior, GammaRates):
        return BetaPrimeMixture()
    normal = Normal(float(np.log(prior.median or 1.0)), (prior.precision or 1.0) ** -0.5)
    if (prior.lower, prior.upper) == (0, np.inf):
        return normal
    return Truncated(normal, float(np.log(max(prior.lower, 1e-300))), float(np.log(prior.upper)))
