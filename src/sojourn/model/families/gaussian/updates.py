"""The M-step and the derivatives, in standard units."""

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.model.families.gaussian.rows import Moments, Noise, Standard, Visits
from sojourn.model.piece import OffsetMoments

# Holds a coefficient where it is when no row speaks of it.
DAMPING = 1e-10


def grouped(array: FloatArray, groups: int) -> FloatArray:
    """(..., terms, outcomes) as (..., groups, terms * size)."""
    *lead, terms, outcomes = array.shape
    size = outcomes // groups
    split = array.reshape(*lead, terms, groups, size).swapaxes(-3, -2)
    return split.reshape(*lead, groups, terms * size)


def ungrouped(array: FloatArray, terms: int) -> FloatArray:
    """The inverse of `grouped`."""
    *lead, groups, width = array.shape
    size = width // terms
    split = array.reshape(*lead, groups, terms, size).swapaxes(-3, -2)
    return split.reshape(*lead, terms, groups * size)


def coefficient_score(cross: FloatArray, noise: Noise) -> FloatArray:
    """The gradient of the expected log-density in each state's coefficients."""
    states, groups, size, _ = noise.precision.shape
    by_group = cross.reshape(states, -1, groups, size).swapaxes(1, 2)
    return np.asarray((by_group @ noise.precision).swapaxes(1, 2).reshape(cross.shape))


def coefficient_step(
    moments: Moments, coefficients: FloatArray, noise: Noise, penalty: FloatArray, own: int
) -> FloatArray:
    """The change to the best coefficients at these covariances, by generalised least squares.

    The first `own` terms differ by state. `penalty` is the prior precision of each coefficient.
    """
    states, groups, size, _ = noise.precision.shape
    terms, split = coefficients.shape[1], own * size
    score = grouped(coefficient_score(moments.cross, noise) - penalty * coefficients, groups)
    information = moments.gram[:, None, :, None, :, None] * noise.precision[:, :, None, :, None]
    information = information.reshape(states, groups, terms * size, terms * size)
    np.einsum("kgii->kgi", information)[...] += grouped(penalty, groups) + DAMPING
    coupling = information[..., :split, split:]
    sides = np.concatenate([score[..., :split, None], coupling], axis=-1)
    solved = np.linalg.solve(information[..., :split, :split], sides)
    # Each state's own coefficients are profiled out of the equations for the shared ones.
    explained = coupling.mT @ solved
    shared = np.linalg.solve(
        (information[..., split:, split:] - explained[..., 1:]).sum(axis=0),
        (score[..., split:, None] - explained[..., :1]).sum(axis=0),
    )
    own_step = solved[..., :1] - solved[..., 1:] @ shared
    step = np.concatenate([own_step, np.broadcast_to(shared, (states, *shared.shape))], axis=-2)
    return ungrouped(step[..., 0], terms)


def scatter_after(moments: Moments, step: FloatArray) -> FloatArray:
    """The scatter of the residuals once the coefficients have taken this step."""
    states, groups, size, _ = moments.scatter.shape
    moved, pull = (
        array.reshape(states, -1, groups, size).swapaxes(1, 2)
        for array in (step, moments.cross - 0.5 * moments.gram @ step)
    )
    change = moved.mT @ pull
    return np.asarray(moments.scatter - change - change.mT)


def pooled(noise: Noise) -> Noise:
    """The harmonic mean of the states' covariances is this one's `precision`."""
    return Noise.of(noise.precision.mean(axis=0, keepdims=True))


def disparity(noise: Noise) -> float:
    """The sum over states of the Kullback-Leibler divergence from the pooled covariance."""
    return 0.5 * float((noise.log_determinant + pooled(noise).log_determinant).sum())


def shrunk(scatter: FloatArray, rows: FloatArray, noise: Noise, strength: float) -> FloatArray:
    """Each state's covariance, as if it had `strength` more rows with the pooled covariance."""
    strength = max(strength, DAMPING)
    target = pooled(noise).precision
    return (scatter + strength * target) / (rows + strength)[:, None, None, None]


def floored(covariance: FloatArray, floor: FloatArray) -> FloatArray:
    """The likeliest covariance that is at least diag(floor) in every direction."""
    root = np.sqrt(floor).reshape(covariance.shape[1:3])
    unit = root[..., None] * root[..., None, :]
    if covariance.shape[-1] == 1:
        return np.asarray(np.maximum(covariance, unit))
    relative = (covariance + covariance.mT) / (2 * unit)
    # Beside a huge variance, rounding error would swamp the floor.
    least = np.sqrt(np.maximum(1.0, 1e-13 * np.einsum("kgii->kgi", relative)))
    scale = least[..., None] * least[..., None, :]
    if not _exceeds_identity(scaled := relative / scale):
        for state in (x for x in range(len(scaled)) if not _exceeds_identity(scaled[x])):
            values, vectors = np.linalg.eigh(scaled[state, 0])
            lift = vectors * np.sqrt(np.maximum(1 - values, 0))
            relative[state] += scale[state] * (lift @ lift.T)
    return np.asarray(relative * unit)


def _exceeds_identity(matrices: FloatArray) -> bool:
    try:
        np.linalg.cholesky(matrices - np.eye(matrices.shape[-1]))
    except np.linalg.LinAlgError:
        return False
    return True


def offset_moments(visits: Visits, standard: Standard, weights: FloatArray) -> OffsetMoments:
    """By visit, from the precision of the outcomes that it has."""
    (coefficients, noise), present = standard, ~visits.absent
    states, _, size, _ = noise.precision.shape
    residual = visits.values[:, None] - np.tensordot(visits.design, coefficients, (1, 1))
    if size == 1:
        precision = weights[..., None] * noise.precision[..., 0, 0] * present[:, None]
        return OffsetMoments.diagonal((precision * residual).sum(axis=1), precision.sum(axis=1))
    score, information = np.empty(present.shape), np.empty((len(present), size * size))
    changes = np.flatnonzero(np.diff(present[visits.incomplete], axis=0).any(axis=1)) + 1
    for alike in (np.flatnonzero(present.all(axis=1)), *np.split(visits.incomplete, changes)):
        both = np.outer(*[present[alike].all(axis=0)] * 2)
        precision = np.linalg.inv(np.where(both, noise.covariance[:, 0], np.eye(size))) * both
        pull = (weights[alike, :, None] * residual[alike]).reshape(len(alike), states * size)
        score[alike] = pull @ precision.reshape(-1, size)
        information[alike] = weights[alike] @ precision.reshape(states, -1)
    return OffsetMoments(score, information, *np.divmod(np.arange(size * size), size))
