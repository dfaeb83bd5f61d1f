"""Adaptive multiple importance sampling (Cornuet and colleagues, 2012).

Each proposal is a Student's t with the moments of the weighted draws so far, and every draw is
weighed against the mixture of all the proposals.
"""

from math import lgamma
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray

# Heavy tails keep the weights bounded where the posterior is skewed.
DEGREES = 7


class Proposal(NamedTuple):
    """A multivariate t, whose density is scaled by the number of draws taken from it."""

    mean: FloatArray
    whitening: FloatArray
    log_constant: float

    def log_density(self, points: FloatArray) -> FloatArray:
        """At each of the points."""
        standard = (points - self.mean) @ self.whitening
        squares = np.einsum("ij,ij->i", standard, standard)
        power = (DEGREES + len(self.mean)) / 2
        return np.asarray(self.log_constant - power * np.log1p(squares / DEGREES))


class AdaptiveSampler:
    """Weighted draws of the `free` coordinates of a vector whose others are 0."""

    def __init__(self, free: BoolArray, mean: FloatArray, covariance: FloatArray) -> None:
        self.free, self.mean, self.covariance = free, mean, covariance
        self.proposals: list[Proposal] = []
        self.points = np.empty((0, len(mean)))
        self.log_prior = self.log_likelihood = self.log_mixture = np.empty(0)

    def given_zero(self, free: BoolArray) -> "AdaptiveSampler":
        """A new sampler, which starts from this one's proposal given that the rest are 0."""
        precision = np.linalg.inv(self.covariance)
        covariance = np.asarray(np.linalg.inv(precision[np.ix_(free, free)]), dtype=float)
        return AdaptiveSampler(free, covariance @ (precision @ self.mean)[free], covariance)

    def whole(self, points: FloatArray) -> FloatArray:
        """The points as whole vectors."""
        return np.asarray(points @ np.eye(len(self.free))[self.free])

    def propose(self, count: int, rng: Generator) -> FloatArray:
        """New vectors, to be handed to `add` with their densities."""
        size, factor = len(self.mean), np.linalg.cholesky(self.covariance)
        constant = lgamma((DEGREES + size) / 2) - lgamma(DEGREES / 2) + np.log(count)
        constant -= size / 2 * np.log(DEGREES * np.pi) + np.log(np.diag(factor)).sum()
        self.proposals.append(Proposal(self.mean, np.linalg.inv(factor).T.astype(float), constant))
        scale = np.sqrt(DEGREES / rng.chisquare(DEGREES, (count, 1)))
        return self.whole(self.mean + scale * rng.standard_normal((count, size)) @ factor.T)

    def add(self, vectors: FloatArray, log_prior: FloatArray, log_likelihood: FloatArray) -> None:
        """Take in the vectors that were last proposed."""
        possible = log_prior + log_likelihood > -np.inf
        fresh = vectors[possible][:, self.free]
        self.log_mixture = np.append(
            np.logaddexp(self.log_mixture, self.proposals[-1].log_density(self.points)),
            np.logaddexp.reduce([each.log_density(fresh) for each in self.proposals]),
        )
        self.points = np.vstack([self.points, fresh])
        self.log_prior = np.append(self.log_prior, log_prior[possible])
        self.log_likelihood = np.append(self.log_likelihood, log_likelihood[possible])

    def log_weights(self, power: float | FloatArray = 1.0) -> FloatArray:
        """For the likelihood to this power. The weights sum to the evidence."""
        return self.log_prior - self.log_mixture + power * self.log_likelihood

    def adapt(self, power: float = 1.0) -> None:
        """Move the proposal to the weighted moments, as far as they can be trusted."""
        weights = normalised(self.log_weights(power))
        # The last proposal counts as one draw for each coordinate, in case few draws have weight.
        trust = 1 / (1 + len(self.mean) * (weights @ weights)) if len(weights) else 0.0
        centre = weights @ self.points
        spread = (self.points - centre).T * weights @ (self.points - centre)
        self.mean = self.mean + trust * (centre - self.mean)
        self.covariance = self.covariance + trust * (spread - self.covariance)


def normalised(log_weights: FloatArray) -> FloatArray:
    """Weights that sum to 1 along the last axis."""
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True, initial=-np.inf))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
