"""The normal posterior of each patient's effects, given their state probabilities.

Everything is first worked out through BLAS as if no item were absent, and then corrected. Matrices
over the effects are held as (groups, patients, terms, terms, size, size).
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from sojourn.arrays import FloatArray
from sojourn.inference.integrate.gaussian import corrections
from sojourn.inference.integrate.gaussian.corrections import UNLIKELY
from sojourn.inference.integrate.gaussian.records import Records, Setting, fill_residual
from sojourn.kernels.compile import compiled
from sojourn.kernels.dense import ZERO, eliminate, invert, solve_upper
from sojourn.parallel import checkpoint

# A state this far below a visit's best, in logs, may keep a log-density that is a little too low.
HOPELESS = 30.0


class Posterior(NamedTuple):
    """The effects' distribution, and the log-densities that it expects."""

    mean: FloatArray
    covariance: FloatArray
    resolved: FloatArray  # the share of each effect's prior variance that the data remove
    divergence: FloatArray  # each patient's, Kullback-Leibler, from the prior
    offsets: FloatArray  # (draws, patients, ...): departures from the mean
    table: FloatArray


def posterior(setting: Setting, weights: FloatArray, pairs: int = 0) -> Posterior:
    """`weights` is (rows, states). There is an offset for each of `pairs` antithetic draws."""
    checkpoint()
    records, prior = setting.records, setting.records.prior_variance
    weights = setting.at_visits(weights)
    matrices, linear = _information(records, weights)
    mean, variance, log_determinant, offsets = _solve(
        matrices, linear, prior, _normals(pairs, prior.shape)
    )
    left = (variance + mean**2) / prior - 1 + np.log(prior)
    divergence = 0.5 * (left.sum(axis=(1, 2)) + log_determinant)
    mean += records.prior_mean
    table = setting.table(mean)
    spread = _spread(records, matrices)
    if len(records.incomplete):
        best = setting.at_visits(table)
        matters = (weights > UNLIKELY) | (
            best > (best - spread / 2).max(1, keepdims=True) - HOPELESS
        )
        corrections.correct_spread(records, matters, matrices, spread)
    table -= 0.5 * setting.rows.at_rows(spread)
    return Posterior(mean, matrices, 1 - variance / prior, divergence, offsets, table)


def effect_scatter(setting: Setting, weights: FloatArray, covariance: FloatArray) -> FloatArray:
    """What not knowing the effects adds to each state's scatter of residuals."""
    records, (groups, *_, size) = setting.records, covariance.shape
    weights = setting.at_visits(weights)
    pairs = _pairs(records, weights).reshape(-1, weights.shape[1])
    sums = (pairs.T @ covariance.reshape(groups, -1, size * size)).swapaxes(0, 1)
    scatter = np.ascontiguousarray(sums).reshape(records.precision.shape)
    if len(records.incomplete):
        corrections.correct_scatter(records, weights, covariance, scatter)
    return scatter


def _normals(pairs: int, shape: tuple[int, ...]) -> FloatArray:
    """Half of some fixed antithetic draws: each coordinate is stratified and has variance 1."""
    if not pairs:
        return np.empty((0, *shape))
    rng = np.random.default_rng(0)
    sizes = special.ndtri(0.5 + (np.arange(pairs) + 0.5) / (2 * pairs))
    sizes = np.repeat(sizes / np.sqrt(np.mean(sizes**2)), np.prod(shape)).reshape(pairs, *shape)
    return np.asarray(rng.permuted(sizes, axis=0) * rng.choice([-1.0, 1.0], sizes.shape))


def _flat_precision(records: Records) -> FloatArray:
    """(groups, states, size * size)."""
    return records.precision.reshape(*records.precision.shape[:2], -1).swapaxes(0, 1)


def _gate_pairs(records: Records) -> FloatArray:
    """(terms, terms, states)."""
    return records.gates.T[:, None] * records.gates.T


def _pairs(records: Records, weights: FloatArray) -> FloatArray:
    """(patients, terms, terms, states): the weighted sums of products of personal terms."""
    return _sum_pairs(records, weights) * _gate_pairs(records)


def _information(records: Records, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The data's precision for the effects, and its pull away from their prior mean."""
    (states, groups, size, _), pairs = records.precision.shape, _pairs(records, weights)
    matrices = pairs.reshape(-1, states) @ _flat_precision(records)
    matrices = matrices.reshape(groups, *pairs.shape[:3], size, size)
    pulls = _sum_residuals(records, weights).reshape(-1, states, groups, size)
    stacked = records.precision.swapaxes(0, 1).reshape(groups, -1, size)
    linear = np.moveaxis(pulls, 2, 0).reshape(groups, -1, states * size) @ stacked
    linear = linear.reshape(groups, len(pairs), -1, size)
    if len(records.incomplete):
        corrections.correct_information(records, weights, matrices, linear)
    if records.prior_mean.any():
        centre = records.prior_mean.swapaxes(0, 1).reshape(linear.shape)
        linear -= (matrices @ centre[:, :, None, :, :, None]).sum(axis=3)[..., 0]
    return matrices, linear


def _spread(records: Records, covariance: FloatArray) -> FloatArray:
    """(visits, states): what not knowing the effects adds to the deviance."""
    groups, patients, terms, _, size, _ = covariance.shape
    flat = np.moveaxis(covariance.reshape(groups, -1, size * size), 0, 1).reshape(
        -1, groups * size**2
    )
    traces = flat @ records.precision.reshape(len(records.gates), -1).T
    return _at_visits(records, traces.reshape(patients, terms, terms, -1) * _gate_pairs(records))


@compiled
def _sum_pairs(records: Records, weights: FloatArray) -> FloatArray:
    states, terms = records.gates.shape
    pairs = np.zeros((len(records.prior_mean), terms, terms, states))
    for visit, patient in enumerate(records.patient):
        for q in range(terms):
            for r in range(terms):
                pair = records.terms[visit, q] * records.terms[visit, r]
                for state in range(states):
                    pairs[patient, q, r, state] += pair * weights[visit, state]
    return pairs


@compiled
def _at_visits(records: Records, traces: FloatArray) -> FloatArray:
    states, terms = records.gates.shape
    spread = np.zeros((len(records.patient), states))
    for visit, patient in enumerate(records.patient):
        for q in range(terms):
            for r in range(terms):
                pair = records.terms[visit, q] * records.terms[visit, r]
                for state in range(states):
                    spread[visit, state] += pair * traces[patient, q, r, state]
    return spread


@compiled
def _sum_residuals(records: Records, weights: FloatArray) -> FloatArray:
    (states, terms), outcomes = records.gates.shape, records.values.shape[1]
    pulls = np.zeros((len(records.prior_mean), terms, states, outcomes))
    residual = np.empty(outcomes)
    for visit, patient in enumerate(records.patient):
        for state in range(states):
            if weights[visit, state] > 1e-30:
                fill_residual(records, visit, state, ZERO, residual)
                for q in range(terms):
                    weight = (
                        weights[visit, state] * records.terms[visit, q] * records.gates[state, q]
                    )
                    for outcome in range(outcomes):
                        pulls[patient, q, state, outcome] += weight * residual[outcome]
    return pulls


@compiled
def _solve(
    matrices: FloatArray, linear: FloatArray, prior_variance: FloatArray, normals: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Add the prior's precision to each matrix, and invert it in place.

    Returns the means, the variances, each patient's log-determinant of precision, and the offsets.
    """
    groups, patients, terms, size = linear.shape
    width = terms * size
    mean, variance = np.empty((patients, groups, width)), np.empty((patients, groups, width))
    log_determinant, offsets = np.zeros(patients), np.empty((len(normals), patients, groups, width))
    system, inverse, right = np.empty((width, width + 1)), np.empty((width, width)), np.empty(width)
    for group in range(groups):
        for patient in range(patients):
            own = matrices[group, patient]
            for q in range(terms):
                for item in range(size):
                    place = q * size + item
                    for r in range(q, terms):
                        for other in range(size):
                            system[np.uint64(place), np.uint64(r * size + other)] = own[
                                q, r, item, other
                            ]
                    system[place, place] += 1 / prior_variance[group, place]
                    system[place, width] = linear[group, patient, q, item]
            log_determinant[patient] += eliminate(system, width, width, width + 1, right)
            invert(system, width, inverse)
            for place in range(width):
                right[place], variance[patient, group, place] = (
                    system[place, width],
                    inverse[place, place],
                )
            solve_upper(system, right, mean[patient, group])
            for draw in range(len(normals)):
                solve_upper(system, normals[draw, group], offsets[draw, patient, group])
            for q in range(terms):
                for r in range(terms):
                    for item in range(size):
                        row = inverse[q * size + item][r * size :]
                        for other in range(size):
                            own[q, r, item, other] = row[other]
    return mean, variance, log_determinant, offsets
