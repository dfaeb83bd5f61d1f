"""The marginal likelihood of a count model from its Gibbs draws, by bridge sampling.

The method is that of Meng and Wong (1996), with a normal proposal fitted to other draws than those
that it is compared with.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import fft, linalg, special

from sojourn.arrays import FloatArray
from sojourn.inference.integrate.particles import log_likelihoods
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared

# The proposal has correlations among one coordinate for this many draws. More would be noise.
DRAWS_A_COORDINATE = 10
# Comparing more draws than this costs more than the precision that it adds.
MOST_COMPARED = 400
# The fixed point is reached to many digits in a few iterations, and at the most in so many.
ITERATIONS, SETTLED = 30, 1e-8


def bridge(
    draws: FloatArray, log_joint: Callable[[FloatArray], FloatArray], rng: Generator
) -> float:
    """The log of the integral of exp(log_joint), given (chains, draws, coordinates) from it."""
    fitted, held = (np.concatenate(half) for half in np.array_split(draws, 2, axis=1))
    held = held[:: -(-len(held) // MOST_COMPARED)]
    centre, covariance = fitted.mean(axis=0), np.atleast_2d(np.cov(fitted.T))
    leading = np.arange(len(centre)) < len(fitted) // DRAWS_A_COORDINATE
    factor = np.linalg.cholesky(
        covariance * np.maximum(np.outer(leading, leading), np.eye(len(centre)))
    )
    points = np.concatenate([held, centre + rng.standard_normal(held.shape) @ factor.T])
    standard = linalg.solve_triangular(factor, (points - centre).T, lower=True)
    log_proposal = _log_normal(standard).sum(axis=0) - np.log(np.diag(factor)).sum()
    with np.errstate(all="ignore"):
        posterior, proposed = np.split(np.fmax(log_joint(points), -np.inf) - log_proposal, 2)
    log_evidence = float(np.median(posterior))
    for _ in range(ITERATIONS):
        above = np.logaddexp.reduce(special.log_expit(proposed - log_evidence))
        step = above - np.logaddexp.reduce(special.log_expit(log_evidence - posterior))
        log_evidence += step
        if abs(step) < SETTLED:
            break
    return float(log_evidence)


def log_evidence(estimate: Estimate, prepared: Prepared, seed: int) -> float:
    """For one patient's counts under a plain Markov chain, with any drift.

    The posterior is nearer normal with the ordered log rates as the lowest and the logs of the
    gaps, and with a drift's innovations rotated into sine waves, slowest first, since the data
    say little of the fast ones.
    """
    model, states = estimate.model, estimate.model.states
    rotation = np.eye(model.size)
    for each, place in model.coordinates:
        if each.random:
            waves = fft.dst(rotation[place, place], type=1, norm="ortho")
            rotation[place, place] = waves
            rotation = np.column_stack([np.delete(rotation, place, 1), rotation[:, place]])

    def log_joint(points: FloatArray) -> FloatArray:
        vectors, gaps = points @ rotation.T, points[:, 1:states]
        vectors[:, 1:states] = points[:, :1] + np.cumsum(np.exp(gaps), axis=1)
        log_prior = model.log_prior(vectors) + gaps.sum(axis=1) + math.lgamma(states + 1)
        return np.asarray(log_prior + log_likelihoods(prepared, model.unpack(vectors)))

    assert estimate.draws is not None
    points = model.pack(estimate.draws) @ rotation
    points[..., 1:states] = np.log(np.diff(points[..., :states]))
    return bridge(points, log_joint, np.random.default_rng([seed, 6]))


def _log_normal(standard: FloatArray) -> FloatArray:
    return np.asarray(-(standard**2 + math.log(2 * math.pi)) / 2)
