"""Weighted values of each patient's effects that stand for their posterior.

For a few effects they are a lattice spread over all its mass, on which the trapezoid rule converges
faster than any power of the spacing, whatever the number of modes. For more, they are fixed
importance samples around the modes.
"""

import zlib
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from sojourn.arrays import FloatArray, IntArray
from sojourn.inference.integrate.nodes.integrand import Integrand
from sojourn.inference.integrate.nodes.modes import find_modes

# A lattice of one more dimension would need some 20,000 points for each patient.
LATTICE_EFFECTS = 3

# By number of effects: the lattice's spacing in posterior standard deviations, and how far below
# the mode's log density it stops spreading.
SPACING = {1: 0.8, 2: 1.0, 3: 1.2}
DEPTH = {1: 16.0, 2: 13.0, 3: 10.0}

# However weak the data, the likelihood turns within about this much log rate or log-odds.
COARSEST = 0.6

# A lattice point's key packs its patient and coordinates into one integer.
SPAN = {1: 2**40, 2: 2**21, 3: 2**14}

# A mode this far below the best, in log mass, is not drawn from.
MODE_DEPTH = 12.0


class Nodes(NamedTuple):
    """Sorted by patient. `log_mass` is a node's share of the prior; `share`, of the posterior.

    `log_likelihood` and its Monte Carlo `error` are each patient's, effects integrated out.
    """

    patient: IntArray
    scores: FloatArray
    log_mass: FloatArray
    share: FloatArray
    log_likelihood: FloatArray
    error: FloatArray

    @property
    def rank(self) -> IntArray:
        """Each node's place among its patient's."""
        return np.arange(len(self.patient)) - np.searchsorted(self.patient, self.patient)

    def mean(self, values: FloatArray) -> FloatArray:
        """Each patient's posterior mean of (nodes, columns) values."""
        return np.add.reduceat(values * self.share[:, None], np.flatnonzero(self.rank == 0))


def integrate(integrand: Integrand, chosen: IntArray | None = None, fineness: float = 1.0) -> Nodes:
    """Nodes for the `chosen` patients or all: `fineness` times as close, or as many if sampled."""
    chosen = np.arange(len(integrand.lengths)) if chosen is None else chosen
    exact = integrand.size <= LATTICE_EFFECTS
    found = (_lattice if exact else _samples)(integrand, chosen, fineness)
    order = np.argsort(found[0], kind="stable")
    patient = found[0][order]
    scores, log_mass, log_likelihood = (array[order] for array in found[1:])
    log_joint, starts = log_mass + log_likelihood, np.unique(patient, return_index=True)[1]
    highest = np.maximum(np.maximum.reduceat(log_joint, starts), -1e300)
    share = np.exp(log_joint - highest[patient])
    total = np.add.reduceat(share, starts)
    share /= np.maximum(total, 1)[patient]
    excess = np.add.reduceat(share**2, starts) - 1 / np.bincount(patient)
    error = np.sqrt(np.maximum(excess, 0)) * (not exact)
    with np.errstate(divide="ignore"):
        return Nodes(chosen[patient], scores, log_mass, share, highest + np.log(total), error)


def _log_normal(values: FloatArray) -> FloatArray:
    return np.asarray(-((values**2).sum(axis=-1) + values.shape[-1] * np.log(2 * np.pi)) / 2)


@cache
def _ball(size: int, radius: float) -> IntArray:
    """The lattice points within `radius` of the origin."""
    points = np.indices((2 * int(radius) + 1,) * size).reshape(size, -1).T - int(radius)
    return np.asarray(points[(points**2).sum(axis=1) <= radius**2])


def _lattice(
    integrand: Integrand, chosen: IntArray, fineness: float
) -> tuple[IntArray, FloatArray, FloatArray, FloatArray]:
    """Spread from each mode to the neighbours of every point that has mass, until none are left."""
    modes, size = find_modes(integrand, chosen, tolerance=0.3), integrand.size
    patients, span, spacing = np.arange(len(modes.scores)), SPAN[size], SPACING[size] / fineness
    sharpest = np.linalg.slogdet(modes.precision)[1].argmax(axis=1)
    precision = modes.precision[patients, sharpest]
    precision += np.eye(size) * (integrand.spread[chosen, None] / COARSEST) ** 2
    root = np.linalg.cholesky(precision) / spacing
    origin, axes = modes.scores[patients, sharpest], np.linalg.inv(root)
    log_volume, digits = -np.linalg.slogdet(root)[1], span ** np.arange(size)
    seeds = np.rint((modes.scores - origin[:, None]) @ root).clip(-span // 4, span // 4)
    keys = patients[:, None] * span**size + (seeds.astype(np.int64) + span // 2) @ digits
    # Wide strides spend a few needless points to save rounds.
    first = _ball(size, np.sqrt(2 * DEPTH[size]) / spacing + (size == 1) * 2) @ digits
    later = _ball(size, 4 * fineness if size == 1 else 1) @ digits
    fresh = pd.unique((np.unique(keys)[:, None] + first).ravel())
    tried, highest, parts = fresh, np.full(len(patients), -np.inf), []
    while len(fresh):
        patient = fresh // span**size
        point = (fresh[:, None] // digits % span - span // 2).astype(float)
        scores = origin[patient] + np.einsum("np,npq->nq", point, axes[patient])
        log_mass = _log_normal(scores) + log_volume[patient]
        parts.append((patient, scores, log_mass, integrand.log_likelihood(chosen[patient], scores)))
        log_joint = log_mass + parts[-1][3]
        np.fmax.at(highest, patient, log_joint)
        beside = (fresh[log_joint > highest[patient] - DEPTH[size], None] + later).ravel()
        known = len(tried)
        tried = pd.unique(np.concatenate([tried, beside]))
        fresh = tried[known:]
    patient, scores, log_mass, log_likelihood = map(np.concatenate, zip(*parts, strict=True))
    return patient, scores, log_mass, log_likelihood


def _standard_draws(size: int, count: int, first_row: FloatArray, mode: int) -> FloatArray:
    """Antithetic normal draws whose covariance is exactly the identity.

    They are seeded by a patient's first row, so that errors differ between patients and yet owe
    nothing to their order or to later rows.
    """
    seed = zlib.crc32(np.nan_to_num(first_row, nan=-1).tobytes()), mode
    half = np.random.default_rng(seed).standard_normal((max(count // 2, size + 1), size))
    half = np.linalg.solve(np.linalg.cholesky(half.T @ half / len(half)), half.T).T
    return np.vstack([half, -half])


def _samples(
    integrand: Integrand, chosen: IntArray, fineness: float
) -> tuple[IntArray, FloatArray, FloatArray, FloatArray]:
    """Draws from an equal mixture of a normal at each distinct mode that matters."""
    (centres, precision), size = find_modes(integrand, chosen, tolerance=0.1), integrand.size
    patients, seeds = centres.shape[:2]
    root = np.linalg.cholesky(precision)
    log_scale = np.log(np.diagonal(root, axis1=2, axis2=3)).sum(axis=2)
    at_modes = integrand.log_likelihood(chosen.repeat(seeds), centres.reshape(-1, size))
    log_joint = at_modes.reshape(patients, seeds) + _log_normal(centres) - log_scale
    apart = (((centres[:, None] - centres[:, :, None]) @ root) ** 2).sum(axis=3)
    kept = log_joint >= log_joint.max(axis=1, keepdims=True) - MODE_DEPTH
    for seed in range(1, seeds):
        kept[:, seed] &= ~(kept[:, :seed] & (apart[:, seed, :seed] < 1)).any(axis=1)
    data, count = (
        integrand.prepared.data,
        int(fineness * (256 if size <= 16 else max(128, 4 * size))),
    )
    owner, mode = np.nonzero(kept)
    firsts = data.values[data.starts[chosen[owner]]]
    draws = np.array(
        [_standard_draws(size, count, *own) for own in zip(firsts, mode.tolist(), strict=True)]
    )
    scores = centres[kept][:, None] + draws @ np.linalg.inv(root[kept])
    log_proposal = special.logsumexp(
        [
            _log_normal((scores - centres[owner, seed, None]) @ root[owner, seed])
            + np.where(kept, log_scale, -np.inf)[owner, seed, None]
            for seed in range(seeds)
        ],
        axis=0,
    )
    log_mass = (_log_normal(scores) - log_proposal - np.log(draws.shape[1])).ravel()
    patient, scores = owner.repeat(draws.shape[1]), scores.reshape(-1, size)
    return patient, scores, log_mass, integrand.log_likelihood(chosen[patient], scores)
