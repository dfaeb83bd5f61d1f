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
from sojourn.model.families.counts.conditional import EXTRA_VARIATION
from sojourn.model.families.counts.priors import LogNormalRates
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params

# The proposal has correlations among one coordinate for this many draws. More would be noise.
DRAWS_A_COORDINATE = 10
# Comparing more draws than this costs more than the precision that it adds.
MOST_COMPARED = 400
# The fixed point is reached to many digits in this many iterations.
ITERATIONS = 30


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
        log_evidence += above - np.logaddexp.reduce(special.log_expit(log_evidence - posterior))
    return float(log_evidence)


def log_evidence(estimate: Estimate, prepared: Prepared, seed: int) -> float:
    """For one diary's negative binomial states with log-normal rates, terms and any CAR drift."""
    assert estimate.draws is not None
    space = _Coordinates(prepared)
    return bridge(space.of(estimate.draws), space.log_joint, np.random.default_rng([seed, 6]))


class _Coordinates:
    """Coordinates without constraints, in which the posterior is roughly normal.

    They are the lowest log rate, the logs of the gaps above it, the coefficients, log size, the
    chain's log-odds, the log of the drift's sd, and the drift's cosine transform, slowest first.
    A random walk's cosine terms are independent, so they are scaled to standard normals.
    """

    def __init__(self, prepared: Prepared) -> None:
        emission, self.drift = prepared.model.counts, prepared.model.random_drift
        self.prepared, self.emission, self.states = prepared, emission, emission.states
        nodes = self.drift.nodes if self.drift else 1
        self.roughness = 2 * np.sin(np.pi * np.arange(1, nodes) / (2 * nodes))

    def of(self, draws: Params) -> FloatArray:
        """The coordinates of a stack of parameters."""
        packed = self.emission.pack(draws)
        packed[..., 1 : self.states] = np.log(np.diff(packed[..., : self.states]))
        table = np.concatenate([draws["initial"][..., None, :], draws["transition"]], axis=-2)
        logits = np.log(table[..., 1:] / table[..., :1])
        parts = [packed, logits.reshape(*packed.shape[:-1], -1)]
        if self.drift:
            sd = draws["drift_sd"][..., None]
            cosines = fft.dct(draws["drift"], norm="ortho")[..., 1:]
            parts += [np.log(sd), cosines * self.roughness / sd]
        return np.concatenate(parts, axis=-1)

    def log_joint(self, points: FloatArray) -> FloatArray:
        """The log of likelihood times prior at each point, with every constant and Jacobian."""
        emission, states, prior = self.emission, self.states, self.emission.prior
        assert isinstance(prior, LogNormalRates)
        packed, logits, drift = np.split(
            points.copy(), [emission.size, emission.size + states**2 - 1], axis=1
        )
        total = packed[:, 1:states].sum(axis=1) + math.lgamma(states + 1)
        packed[:, 1:states] = packed[:, :1] + np.cumsum(np.exp(packed[:, 1:states]), axis=1)
        precision = np.append([prior.precision or 1.0] * states, emission.effect_precision())
        centre = np.log(prior.median or 1.0) * (np.arange(len(precision)) < states)
        standard = (packed[:, :-1] - centre) * np.sqrt(precision)
        total += (_log_normal(standard) + np.log(precision) / 2).sum(axis=1)
        variation = np.exp(-packed[:, -1] / 2) / EXTRA_VARIATION
        total += np.log(variation / 2) - variation
        logits = logits.reshape(len(points), states + 1, states - 1)
        log_table = special.log_softmax(np.pad(logits, [(0, 0), (0, 0), (1, 0)]), axis=2)
        total += log_table.sum(axis=(1, 2)) + (states + 1) * math.lgamma(states)
        sets = emission.unpack(packed)
        sets |= {"initial": np.exp(log_table[:, 0]), "transition": np.exp(log_table[:, 1:])}
        if self.drift:
            sd = np.exp(drift[:, :1])
            relative = sd[:, 0] / self.drift.scale
            total += _log_normal(relative) + np.log(2 * relative)
            total += _log_normal(drift[:, 1:]).sum(axis=1)
            cosines = np.pad(drift[:, 1:] * sd / self.roughness, [(0, 0), (1, 0)])
            sets["drift"] = fft.idct(cosines, norm="ortho")
        return np.asarray(total + log_likelihoods(self.prepared, sets))


def _log_normal(standard: FloatArray) -> FloatArray:
    return np.asarray(-(standard**2 + math.log(2 * math.pi)) / 2)
