"""The M-step, in standard units."""

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.model.families.gaussian.rows import Moments, Noise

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
    for matrix in relative[:, 0]:
        # Beside a huge variance, rounding error would swamp the floor.
        least = np.maximum(1.0, 1e-13 * np.diagonal(matrix))
        try:
            np.linalg.cholesky(matrix - np.diag(least))
        except np.linalg.LinAlgError:
            scale = np.sqrt(np.outer(least, least))
            values, vectors = np.linalg.eigh(matrix / scale)
            lift = vectors * np.sqrt(np.maximum(1 - values, 0))
            matrix += scale * (lift @ lift.T)
    return np.asarray(relative * unit)


def population_step(
    sums: dict[str, FloatArray],
    sd: FloatArray,
    coefficients: FloatArray,
    penalty: FloatArray,
    fold: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Regress the effects' departures from their prior mean on a constant and the traits.

    The constant moves into the coefficients, `fold[term]` for each unit, which changes no
    prediction and saves EM hundreds of iterations. Returns the (1 + traits, terms, outcomes)
    regression and the sum of squares that it leaves.
    """
    gram, cross = sums["trait_gram"], np.moveaxis(sums["effect_cross"], 0, -1)
    system = np.broadcast_to(gram + DAMPING * np.eye(len(gram)), (*sd.shape, *gram.shape)).copy()
    sides = cross.copy()
    system[..., 0, 0] += sd**2 * np.einsum("qkp,pd->qd", fold**2, penalty)
    sides[..., 0] -= sd**2 * np.einsum("qkp,kpd->qd", fold, penalty * coefficients)
    stuck = ~fold.any(axis=(1, 2))
    system[stuck, :, 0, 1:] = system[stuck, :, 1:, 0] = sides[stuck, :, 0] = 0.0
    fitted = np.asarray(np.linalg.solve(system, sides[..., None])[..., 0], dtype=float)
    left = sums["effect_squares"] - (fitted * (2 * cross - fitted @ gram)).sum(axis=-1)
    return np.moveaxis(fitted, -1, 0), np.maximum(left, 0)
