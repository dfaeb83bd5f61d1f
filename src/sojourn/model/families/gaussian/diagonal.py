"""Densities and moments of independent outcomes. Loops run along visits, a tile at a time."""

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.kernels.compile import compiled, internal
from sojourn.kernels.dense import ONE, add_rows, dot
from sojourn.model.families.gaussian.rows import Moments, Noise, Visits

TILE = 512


def log_density(visits: Visits, coefficients: FloatArray, noise: Noise) -> FloatArray:
    """(visits, states), less the constant."""
    precision = noise.precision.reshape(noise.log_determinant.shape)
    return _log_density(*visits.columns, _negated(coefficients), precision, noise.log_determinant)


def moments(visits: Visits, coefficients: FloatArray, noise: Noise, weights: FloatArray) -> Moments:
    """An absent item counts as a residual of 0 with the state's own variance."""
    variance = noise.covariance.reshape(noise.log_determinant.shape)
    weights = np.ascontiguousarray(weights)
    scatter, cross, gram = _moments(*visits.columns, _negated(coefficients), variance, weights)
    return Moments(scatter[..., None, None], cross, gram)


def _negated(coefficients: FloatArray) -> FloatArray:
    return np.ascontiguousarray(-coefficients.mT)


@internal
def _residuals(
    values: FloatArray, design: FloatArray, negated: FloatArray, start: int, out: FloatArray
) -> None:
    intercept, tile = negated[0], values[start:]
    for visit in range(len(out)):
        out[visit] = tile[visit] + intercept
    add_rows(out, negated[1:], design, ONE, start)


@compiled
def _log_density(
    values: FloatArray,
    design: FloatArray,
    negated: FloatArray,
    precision: FloatArray,
    log_variance: FloatArray,
) -> FloatArray:
    (outcomes, visits), states = values.shape, len(negated)
    table, total, room = np.empty((visits, states)), np.empty(TILE), np.empty(TILE)
    for start in range(0, visits, TILE):
        residual = room[: min(TILE, visits - start)]
        for state in range(states):
            for visit in range(TILE):
                total[visit] = 0.0
            for outcome in range(outcomes):
                _residuals(values[outcome], design, negated[state, outcome], start, residual)
                weight, constant = precision[state, outcome], log_variance[state, outcome]
                for visit in range(len(residual)):
                    miss = residual[visit]
                    total[visit] += miss * miss * weight + constant if miss == miss else 0.0
            for visit in range(len(residual)):
                table[start + visit, state] = -0.5 * total[visit]
    return table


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
    gram, weighted, room = np.zeros((states, terms, terms)), np.empty((terms, TILE)), np.empty(TILE)
    for start in range(0, visits, TILE):
        size = min(TILE, visits - start)
        residual, weight = room[:size], weighted[0]
        for state in range(states):
            for term in range(terms):
                for visit in range(size):
                    row = np.uint64(start + visit)
                    weighted[term, visit] = weights[row, state] * design[term, row]
                for other in range(terms):
                    gram[state, term, other] += dot(weighted[term][:size], design[other][start:])
            for outcome in range(outcomes):
                _residuals(values[outcome], design, negated[state, outcome], start, residual)
                squares, unknown = 0.0, variance[state, outcome]
                for visit in range(size):
                    miss = residual[visit]
                    squares += weight[visit] * (miss * miss if miss == miss else unknown)
                    residual[visit] = miss if miss == miss else 0.0
                scatter[state, outcome] += squares
                for term in range(terms):
                    cross[state, term, outcome] += dot(residual, weighted[term])
    return scatter, cross, gram
