"""Negative binomial regression of one total a patient, with HC3 errors."""

from typing import NamedTuple

import numpy as np
from scipy import special

from sojourn.analysis.trial.arms import Contrast
from sojourn.arrays import FloatArray

# From all but Poisson, beyond which differences of digammas lose their digits, to absurdly wide.
LOG_SIZES = (-5.0, 11.0)
TOLERANCE, MOST_ITERATIONS = 1e-7, 200
# Keeps finite the coefficient of a stratum without one seizure, and moves no other.
RIDGE = 1e-8
# A patient who alone decides a coefficient has a leverage of 1 and a residual of 0.
MOST_LEVERAGE = 0.999


class Regression(NamedTuple):
    """Coefficients on the log rate, each patient's `influence` on them, and the size."""

    coefficients: FloatArray
    influence: FloatArray
    size: float
    df: int

    @property
    def covariance(self) -> FloatArray:
        """The HC3 covariance of the coefficients."""
        return self.influence.T @ self.influence

    def difference(self, arm: int) -> tuple[float, float]:
        """The coefficient of an arm less that of the control, and its variance."""
        own = self.covariance
        variance = own[arm, arm] + own[0, 0] - 2 * own[0, arm]
        return float(self.coefficients[arm] - self.coefficients[0]), float(variance)

    def ratio(self, arm: int) -> Contrast:
        """An arm's rate over the control's."""
        return Contrast.wald(*self.difference(arm), self.df).exp()


def negative_binomial(counts: FloatArray, exposure: FloatArray, design: FloatArray) -> Regression:
    """Maximum likelihood, by Newton steps in the coefficients and the log size in turn."""
    seen = exposure > 0
    counts, exposure, design = counts[seen], exposure[seen], design[seen]
    ridge = RIDGE * np.eye(design.shape[1])
    coefficients = np.asarray(np.linalg.lstsq(design, np.log((counts + 0.5) / exposure))[0])
    log_size = 1.0
    for _ in range(MOST_ITERATIONS):
        mean = exposure * np.exp(design @ coefficients)
        before, log_size = log_size, _next_log_size(counts, mean, log_size)
        size = np.exp(log_size)
        damping = size / (size + mean)
        curvature = (design.T * (mean * damping * (size + counts) / (size + mean))) @ design
        score = design.T @ ((counts - mean) * damping) - RIDGE * coefficients
        step = np.linalg.solve(curvature + ridge, score)
        # No rate moves more than e-fold at once, or an outlier would throw the fit far off.
        coefficients = coefficients + step / max(1.0, np.abs(design @ step).max())
        if max(np.abs(step).max(), abs(log_size - before) / (1 + size)) < TOLERANCE:
            break
    weights = mean * damping
    spread = design @ np.linalg.inv((design.T * weights) @ design + ridge)
    leverage = np.minimum(weights * (spread * design).sum(axis=1), MOST_LEVERAGE)
    influence = np.zeros((len(seen), len(coefficients)))
    influence[seen] = spread * ((counts - mean) * damping / (1 - leverage))[:, None]
    return Regression(coefficients, influence, size, len(counts) - len(coefficients))


def _next_log_size(counts: FloatArray, mean: FloatArray, log_size: float) -> float:
    """A Newton step of at most 1, uphill even where the likelihood is not concave."""
    size = np.exp(log_size)
    total = size + mean
    first = special.digamma(counts + size) - special.digamma(size) - np.log1p(mean / size)
    second = special.zeta(2, counts + size) - special.zeta(2, size) + mean / (size * total)
    gradient = size * (first + (mean - counts) / total).sum()
    hessian = gradient + size**2 * (second + (counts - mean) / total**2).sum()
    step = gradient / max(-hessian, abs(gradient), 1e-12)
    return float(np.clip(log_size + step, *LOG_SIZES))
