"""The posterior and the evidence of a small model, by adaptive importance sampling.

The first proposal is a Student's t around the posterior mode. Each later one takes the moments of
the weighted draws so far, and all draws are weighed against the mixture of all the proposals.
"""

from math import lgamma

import numpy as np
from scipy import optimize, special, stats

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.inference.sample.joint import JointPosterior
from sojourn.kernels.forward import log_likelihoods
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import systematic

ROUNDS = 3
# Heavy tails keep the weights bounded where the posterior is skewed.
DEGREES = 5
# The least curvature at the mode: no direction is wider than a weak prior, of sd 3.
LEAST_INFORMATION = 1 / 9


def importance_posterior(model: Model, data: Cohort, seed: int = 0, draws: int = 1500) -> Estimate:
    """Weighted draws with states in order. `extras` has `log_evidence` and `effective_draws`."""
    if model.latents:
        raise ModelError("Importance sampling takes no personal effects or drift. Use sample().")
    joint, rng = JointPosterior(model, data), np.random.default_rng([seed, 4])
    mean, covariance = _laplace(joint, model.pack(model.start(data, rng, 0)))
    proposals, vectors, log_target = [], np.empty((0, model.size)), np.empty(0)
    for _ in range(ROUNDS):
        proposals.append(stats.multivariate_t(mean, covariance, df=DEGREES, seed=rng))
        fresh = proposals[-1].rvs(draws // ROUNDS).reshape(-1, model.size)
        vectors = np.vstack([vectors, fresh])
        log_target = np.append(log_target, _log_posterior(joint.prepared, fresh))
        logs = [each.logpdf(vectors) for each in proposals]
        log_weight = log_target - special.logsumexp(logs, axis=0, b=1 / len(logs))
        weights = special.softmax(log_weight)
        effective = 1 / (weights @ weights)
        # The last proposal counts as many draws as there are parameters, in case few have weight.
        trust = effective / (effective + model.size)
        centre = weights @ vectors
        spread = (vectors - centre).T * weights @ (vectors - centre)
        mean, covariance = (
            mean + trust * (centre - mean),
            covariance + trust * (spread - covariance),
        )
    kept = weights > 0
    return Estimate(
        model=model,
        point=model.unpack(np.median(vectors[systematic(weights, draws)], axis=0)),
        method="MCMC",
        draws=model.unpack(vectors[None, kept]),
        uncertainty="posterior",
        weights=weights[None, kept],
        observations=data.observations,
        seed=seed,
        extras={
            "log_evidence": np.asarray(special.logsumexp(log_weight, b=1 / len(log_weight))),
            "effective_draws": np.asarray(effective),
        },
    )


def _laplace(joint: JointPosterior, start: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The mode, with its states in order, and the inverse of the information there."""

    def loss(vector: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = joint(vector)
        return -max(value, -1e12), -gradient

    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-5})
    mode, step = joint.model.pack(joint.model.in_order(joint.params(found.x))), 1e-4
    slopes = np.array([joint(mode + row)[1] for row in step * np.eye(len(mode))]) - joint(mode)[1]
    values, axes = np.linalg.eigh(-(slopes + slopes.T) / (2 * step))
    return mode, axes / np.maximum(values, LEAST_INFORMATION) @ axes.T


def _log_posterior(prepared: Prepared, vectors: FloatArray) -> FloatArray:
    """Not normalised. Where states could swap labels, all the mass goes to those in order."""
    model, logs = prepared.model, np.full(len(vectors), -np.inf)
    with np.errstate(all="ignore"):
        ordered, labellings = np.ones(len(vectors), bool), 0.0
        if not model.labels_fixed:
            levels = model.emission.level(model.unpack(vectors))
            ordered, labellings = (
                np.diff(levels).min(axis=-1, initial=0) >= 0,
                lgamma(model.living + 1),
            )
        own = vectors[ordered]
        logs[ordered] = _log_likelihoods(prepared, own) + model.log_prior(own) + labellings
    return np.where(np.isnan(logs), -np.inf, logs)


def _log_likelihoods(prepared: Prepared, vectors: FloatArray) -> FloatArray:
    model, codes, ends = prepared.model, prepared.codes, prepared.ends
    sets = model.unpack(vectors)
    tables = model.emission.log_densities(sets, prepared.rows, len(vectors))
    initial, matrices, moves = model.transition.chains(sets, prepared.moves, len(vectors))
    each = zip(map(prepared.inner_table, tables), initial, matrices, strict=True)
    return np.array([log_likelihoods(x, codes, a, b, moves, ends).sum() for x, a, b in each])
