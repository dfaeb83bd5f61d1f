"""A Gaussian model's parameters as one unconstrained vector.

In order: each state's own coefficients, the shared ones, the covariances' Cholesky factors with
their diagonals as logs, the logs of the personal sds, and the coefficients of traits.
"""

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.model.families.gaussian.priors import Priors
from sojourn.model.families.gaussian.rows import Moments, Standard
from sojourn.model.families.gaussian.structure import Structure
from sojourn.model.families.gaussian.updates import coefficient_score, pooled
from sojourn.parameters import Params


def _free_sds(structure: Structure, priors: Priors) -> int:
    """For how many outcomes each personal term has an sd to estimate."""
    if priors.fixed_sd is not None:
        return 0
    return 1 if priors.common_sd else len(structure.outcomes)


def _lower(structure: Structure, standard: Standard) -> FloatArray:
    count = 1 if structure.covariance == "tied" else structure.states
    return np.asarray(np.linalg.cholesky(standard.noise.covariance[:count]), dtype=float)


def _joined(structure: Structure, coefficients: FloatArray, lower: FloatArray) -> FloatArray:
    own, shared = coefficients[:, : structure.own], coefficients[0, structure.own :]
    triangle = lower[:, :, *np.tril_indices(lower.shape[-1])]
    return np.concatenate([own.ravel(), shared.ravel(), triangle.ravel()])


def pack(structure: Structure, priors: Priors, standard: Standard) -> FloatArray:
    """The vector."""
    lower = _lower(structure, standard)
    diagonal = np.einsum("kgii->kgi", lower)
    diagonal[...] = np.log(diagonal)
    sd = np.log(standard.personal_sd[:, : _free_sds(structure, priors)])
    joined = _joined(structure, standard.coefficients, lower)
    return np.concatenate([joined, sd.ravel(), standard.personal_mean.ravel()])


def unpack(structure: Structure, priors: Priors, vector: FloatArray) -> Params:
    """The inverse of `pack`, also for a stack."""
    states, groups, unit = structure.states, structure.groups, structure.effect_unit
    outcomes = len(structure.outcomes)
    size = outcomes // groups
    shapes = [
        (states, structure.own, outcomes),
        (1, len(structure.shared.names), outcomes),
        (1 if structure.covariance == "tied" else states, groups, size * (size + 1) // 2),
        (len(unit), _free_sds(structure, priors)),
        (len(structure.traits.names), *unit.shape),
    ]
    parts = np.split(vector, np.cumsum([np.prod(shape) for shape in shapes])[:-1], axis=-1)
    stacked = (vector.shape[:-1] + shape for shape in shapes)
    own, shared, triangle, log_sd, centring = map(np.reshape, parts, stacked)
    lower = np.zeros((*triangle.shape[:-1], size, size))
    lower[..., *np.tril_indices(size)] = triangle
    diagonal = np.einsum("...ii->...i", lower)
    diagonal[...] = np.exp(diagonal)
    sd = np.exp(log_sd) if priors.fixed_sd is None else priors.fixed_sd
    sd = np.broadcast_to(sd, vector.shape[:-1] + sd.shape[-2:])
    if priors.common_sd:
        sd = sd * unit[:, :1] / unit
    coefficients = np.concatenate([own, shared.repeat(states, axis=-3)], axis=-2)
    return structure.named(coefficients, lower @ lower.mT, sd, centring)


def gradient(structure: Structure, standard: Standard, moments: Moments) -> FloatArray:
    """Of the expected log-density, in the places of the coefficients and covariances."""
    score = coefficient_score(moments.cross, standard.noise)
    rows = moments.gram[:, 0, 0, None, None, None]
    return _gradient(structure, standard, score, moments.scatter, rows)


def prior_gradient(structure: Structure, priors: Priors, standard: Standard) -> FloatArray:
    """Of the log prior. Shrinkage acts as so many rows with the pooled covariance."""
    score, rows = -priors.penalty * standard.coefficients, np.array(priors.shrinkage)
    return _gradient(structure, standard, score, rows * pooled(standard.noise).precision, rows)


def _gradient(
    structure: Structure,
    standard: Standard,
    score: FloatArray,
    scatter: FloatArray,
    rows: FloatArray,
) -> FloatArray:
    score[:, structure.own :] = score[:, structure.own :].sum(axis=0)
    precision = standard.noise.precision
    slope = precision @ scatter @ precision - rows * precision
    if structure.covariance == "tied":
        slope = slope.sum(axis=0, keepdims=True)
    lower = _lower(structure, standard)
    by_factor = slope @ lower
    np.einsum("kgii->kgi", by_factor)[...] *= np.einsum("kgii->kgi", lower)
    return _joined(structure, score, by_factor)
