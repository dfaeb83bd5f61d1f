"""Redrawing AR(1) or CAR drift given a path.

The drift's prior precision is tridiagonal, so a Newton step and a Gaussian proposal around it cost
one pass over a block of nodes. Blocks have a random length: short ones are accepted where the
counts dominate, and long ones move the slow waves where the prior does.
"""

import math

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.compile import internal, merged
from sojourn.model.families.counts.conditional import (
    DIRECTION,
    DRIFT_PRIOR,
    DRIFT_SCALE,
    DRIFT_SHIFT,
    LOG_MASS,
    LOG_MEAN,
    MEAN,
    OBSERVED,
    SLOPE,
    WEIGHT,
    Conditional,
    apply_move,
    dispersion,
    drift_process,
    evaluate,
    log_prior,
    slice_move,
)

# Rows of the working space: the proposed increment, and the factorised Newton system.
INCREMENT, PIVOT, GRADIENT = range(3)
# Slice widths, a few posterior sds each: of an AR(1) drift's level, of log sd with the drift scaled
# along, and of log sd or the correlation given the drift, times the root of the number of nodes.
LEVEL_WIDTH, SCALE_WIDTH, PROCESS_WIDTH = 1.0, 3.0, 4.0
# Those widths are guesses, so a slice may step out to this many.
STEPS = 3
# A random walk's precision is singular, and this much on the diagonal lets it be factorised.
RIDGE = 1e-9


@internal
def _newton_system(
    chain: Conditional, bounds: IntArray, work: FloatArray, start: int, end: int, early: bool
) -> float:
    """The block's log posterior at drift + increment, and the Newton system there."""
    drift, cells, last = chain.drift, chain.cells, len(chain.drift) - 1
    size, zero = dispersion(chain, 0.0)
    sd, rho = drift_process(chain, 0.0)
    off_diagonal, inverse, total = -rho / sd**2, 1 / size, 0.0
    for node in range(start, end):
        for cell in range(np.uint64(bounds[node]), np.uint64(bounds[node + 1])):
            cells[SLOPE, cell] = work[INCREMENT, node]
    evaluate(cells, bounds[start], bounds[end], 1.0, size, zero)
    for node in range(start, end):
        here = drift[node] + work[INCREMENT, node]
        left = drift[node - 1] + work[INCREMENT, node - 1] if node else 0.0
        right = drift[node + 1] + work[INCREMENT, node + 1] if node < last else 0.0
        own = ((1 if node else 1 - rho**2) + (rho**2 if node < last else 0)) / sd**2
        total -= here * (
            own * here / 2 + off_diagonal * (left + (right if node == end - 1 else 0.0))
        )
        gradient, pivot = -own * here - off_diagonal * (left + right), own * (1 + RIDGE)
        for cell in range(np.uint64(bounds[node]), np.uint64(bounds[node + 1])):
            count, mean, weight = cells[OBSERVED, cell], cells[MEAN, cell], cells[WEIGHT, cell]
            value, cells[SLOPE, cell] = cells[LOG_MASS, cell], 0.0
            total += weight * value
            weight *= 1 - zero * math.exp(-value) if zero > 0 and count == 0 else 1.0
            weight /= 1 + mean * inverse
            gradient += weight * (count - mean)
            pivot += weight * (max(mean, count) if early else mean)
        if node > start:
            pivot -= off_diagonal**2 / work[PIVOT, node - 1]
            gradient -= off_diagonal / work[PIVOT, node - 1] * work[GRADIENT, node - 1]
        work[PIVOT, node], work[GRADIENT, node] = pivot, gradient
    return total


@merged
def _redraw_block(
    chain: Conditional,
    bounds: IntArray,
    work: FloatArray,
    start: int,
    end: int,
    level: float,
    early: bool,
    rng: Generator,
) -> float:
    """One Metropolis-Hastings step. Gives the new `level`, the mean of a CAR drift."""
    sd, rho = drift_process(chain, 0.0)
    off_diagonal = -rho / sd**2
    log_ratio, log_proposal, mean_shift = (
        -_newton_system(chain, bounds, work, start, end, early),
        0.0,
        0.0,
    )
    for node in range(end - 1, start - 1, -1):
        pivot, noise = work[PIVOT, node], rng.standard_normal()
        gradient = work[GRADIENT, node] - off_diagonal * work[INCREMENT, node + 1]
        work[INCREMENT, node] = gradient / pivot + noise / math.sqrt(pivot)
        log_proposal -= (math.log(pivot) - noise**2) / 2
        mean_shift += 0.0 if chain.stationary else work[INCREMENT, node] / len(chain.drift)
    log_ratio += _newton_system(chain, bounds, work, start, end, early)
    log_ratio += log_prior(chain, level + mean_shift) - log_prior(chain, level)
    for node in range(start, end):
        pivot = work[PIVOT, node]
        residual = (
            pivot * work[INCREMENT, node]
            + off_diagonal * work[INCREMENT, node + 1]
            + work[GRADIENT, node]
        )
        log_proposal += (math.log(pivot) - residual**2 / pivot) / 2
    # Far from the posterior the step back is too unlikely, so early warm-up takes any rise.
    accepted = log_ratio + log_proposal > -rng.standard_exponential() or (early and log_ratio > 0)
    for node in range(start, end):
        if accepted:
            chain.drift[node] += work[INCREMENT, node]
            for cell in range(bounds[node], bounds[node + 1]):
                chain.cells[LOG_MEAN, cell] += work[INCREMENT, node]
        work[INCREMENT, node] = 0.0
    return level + mean_shift if accepted else level


@internal
def redraw_drift(
    chain: Conditional, bounds: IntArray, work: FloatArray, early: bool, rng: Generator
) -> None:
    """Move the drift, its level against the rates, and its sd and correlation.

    A node's cells are bounds[node] to bounds[node + 1].
    """
    drift, direction = chain.drift, chain.vectors[DIRECTION]
    nodes, none, steps = len(drift), np.int64(0), np.int64(STEPS)
    for state in range(chain.states):
        direction[state] = 1.0
    # Block lengths are log-uniform, from 2 nodes to twice all of them.
    length = int(2 * nodes ** rng.random())
    start, level = -int(length * rng.random()), 0.0
    while start < nodes:
        first, end = max(start, 0), min(start + length, nodes)
        level = _redraw_block(chain, bounds, work, first, end, level, early, rng)
        start = end
    if chain.stationary:
        level = slice_move(chain, none, np.int64(DRIFT_SHIFT), LEVEL_WIDTH, steps, rng)
    else:
        apply_move(
            chain, level
        )  # the rates take up the drift's mean, so that it sums to zero again
    for node in range(nodes):
        drift[node] -= level
    place = chain.shapes_place + chain.states
    for parameter in range(place, place + 1 + chain.stationary):
        direction[parameter] = 1.0
        slice_move(chain, none, np.int64(DRIFT_PRIOR), PROCESS_WIDTH / math.sqrt(nodes), steps, rng)
    # Given the drift, its sd can hardly move. Scaling the two together (non-centred) lets it.
    direction[place] = 1.0
    for node in range(nodes):
        for cell in range(bounds[node], bounds[node + 1]):
            chain.cells[SLOPE, cell] = drift[node]
    scaling = math.exp(
        slice_move(chain, bounds[nodes], np.int64(DRIFT_SCALE), SCALE_WIDTH, np.int64(1), rng)
    )
    for node in range(nodes):
        drift[node] *= scaling
