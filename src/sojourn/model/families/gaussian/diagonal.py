"""Densities and moments of independent outcomes. Loops run along visits, many at a time."""

import math

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.kernels.compile import compiled, inlined
from sojourn.kernels.dense import dot
from sojourn.kernels.lanes import WIDE, Lanes, add_up, if_less, load_wide, repeat_wide, store
from sojourn.model.families.gaussian.rows import Moments, Noise, Visits

# Visits whose weights and residuals stay in the nearest cache.
TILE = 16 * WIDE


def log_density(visits: Visits, coefficients: FloatArray, noise: Noise) -> FloatArray:
    """(visits, states), less the constant."""
    precision = noise.precision.reshape(noise.log_determinant.shape)
    table = np.empty((len(visits.values), len(coefficients)))
    _log_density(*visits.columns, _negated(coefficients), precision, noise.log_determinant, table)
    return table


def moments(visits: Visits, coefficients: FloatArray, noise: Noise, weights: FloatArray) -> Moments:
    """An absent item counts as a residual of 0 with the state's own variance."""
    variance = noise.covariance.reshape(noise.log_determinant.shape)
    weights = np.ascontiguousarray(weights)
    scatter, cross, gram = _moments(*visits.columns, _negated(coefficients), variance, weights)
    return Moments(scatter[..., None, None], cross, gram)


def _negated(coefficients: FloatArray) -> FloatArray:
    return np.ascontiguousarray(-coefficients.mT)


@inlined
def _residuals(
    values: FloatArray, design: FloatArray, negated: FloatArray, state: int, outcome: int, at: int
) -> Lanes:
    own = np.uint64(state), np.uint64(outcome)
    miss = load_wide(values, outcome, at) + negated[own[0], own[1], 0]
    for term in range(np.uint64(1), np.uint64(len(design))):
        miss += negated[own[0], own[1], term] * load_wide(design, term, at)
    return miss


@compiled
def _log_density(
    values: FloatArray,
    design: FloatArray,
    negated: FloatArray,
    precision: FloatArray,
    log_variance: FloatArray,
    table: FloatArray,
) -> None:
    visits, states = table.shape
    totals = np.empty((states, TILE))
    for start in range(0, visits, TILE):
        size = min(TILE, visits - start)
        for state in range(states):
            for at in range(0, size, WIDE):
                total = repeat_wide(0.0)
                for outcome in range(len(values)):
                    miss = _residuals(values, design, negated, state, outcome, start + at)
                    own = miss * miss * precision[state, outcome] + log_variance[state, outcome]
                    total += if_less(-math.inf, miss, own, 0.0)
                store(totals, state, at, -0.5 * total)
            for visit in range(np.uint64(size)):
                table[np.uint64(start) + visit, state] = totals[state, visit]


@compiled
def _moments(
    values: FloatArray,
    design: FloatArray,
    negated: FloatArray,
    variance: FloatArray,
    weights: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    (states, outcomes, terms), visits = negated.shape, len(weights)
    scatter, cross = np.zeros((states, outcomes)), np.zeros((states, terms, outcomes))
    gram, weighted = np.zeros((states, terms, terms)), np.empty((terms, TILE))
    residual = np.empty((1, TILE))
    for start in range(0, visits, TILE):
        size = min(TILE, visits - start)
        for state in range(states):
            store(weighted, 0, (size - 1) // WIDE * WIDE, repeat_wide(0.0))
            for visit in range(np.uint64(size)):
                weighted[0, visit] = weights[np.uint64(start) + visit, state]
            for term in range(terms):
                for at in range(0, size if term else 0, WIDE):
                    own = load_wide(weighted, 0, at) * load_wide(design, term, start + at)
                    store(weighted, term, at, own)
                for other in range(terms):
                    gram[state, term, other] += dot(weighted[term][:size], design[other][start:])
            for outcome in range(outcomes):
                squares = sums = repeat_wide(0.0)
                for at in range(0, size, WIDE):
                    miss = _residuals(values, design, negated, state, outcome, start + at)
                    weight, known = load_wide(weighted, 0, at), if_less(-math.inf, miss, miss, 0.0)
                    squares += weight * if_less(
                        -math.inf, miss, miss * miss, variance[state, outcome]
                    )
                    sums += weight * known
                    store(residual, 0, at, known)
                scatter[state, outcome] += add_up(squares)
                cross[state, 0, outcome] += add_up(sums)
                for term in range(1, terms):
                    cross[state, term, outcome] += dot(weighted[term][:size], residual[0])
    return scatter, cross, gram
