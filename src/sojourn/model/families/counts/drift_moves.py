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
    COUNTED,
    DIRECTION,
    LOG_MEAN,
    LOWER,
    MEAN,
    RESCORE,
    SLOPE,
    STRETCH,
    WEIGHT,
    Conditional,
    arrive,
    dispersion,
    drift_shape,
    log_prior,
    set_mean,
    slice_move,
)
from sojourn.model.families.counts.mass import log_kernel

# Rows of the working space: the proposed change, and the factorised Newton system.
CHANGE, PIVOT, PULL = range(3)


@internal
def _expand(
    chain: Conditional, bounds: IntArray, work: FloatArray, start: int, end: int, rough: bool
) -> float:
    """The block's log posterior at drift + change, and the Newton system there."""
    drift, cells, last = chain.drift, chain.cells, len(chain.drift) - 1
    size, zero = dispersion(chain, 0.0)
    sd, rho = drift_shape(chain, 0.0)
    link, total = -rho / sd**2, 0.0
    for node in range(start, end):
        change = work[CHANGE, node]
        here, factor = drift[node] + change, math.exp(change) if change else 1.0
        left = drift[node - 1] + work[CHANGE, node - 1] if node else 0.0
        right = drift[node + 1] + work[CHANGE, node + 1] if node < last else 0.0
        own = ((1 if node else 1 - rho**2) + (rho**2 if node < last else 0)) / sd**2
        total -= here * (own * here / 2 + link * (left + (right if node == end - 1 else 0.0)))
        pull, pivot = -own * here - link * (left + right), own * (1 + 1e-9)
        for cell in range(bounds[node], bounds[node + 1]):
            count, mean, weight = (
                cells[cell, COUNTED],
                cells[cell, MEAN] * factor,
                cells[cell, WEIGHT],
            )
            value = log_kernel(count, change, mean, size, zero)
            total += weight * value
            weight *= 1 - zero * math.exp(-value) if zero > 0 and count == 0 else 1.0
            weight /= 1 + mean / size
            pull += weight * (count - mean)
            pivot += weight * (max(mean, count) if rough else mean)
        if node > start:
            pivot -= link**2 / work[PIVOT, node - 1]
            pull -= link / work[PIVOT, node - 1] * work[PULL, node - 1]
        work[PIVOT, node], work[PULL, node] = pivot, pull
    return total


@merged
def _redraw_block(
    chain: Conditional,
    bounds: IntArray,
    work: FloatArray,
    start: int,
    end: int,
    level: float,
    rough: bool,
    rng: Generator,
) -> float:
    """One Metropolis-Hastings step. Gives the new `level`, the mean of a CAR drift."""
    sd, rho = drift_shape(chain, 0.0)
    link = -rho / sd**2
    gain, log_proposal, lift = -_expand(chain, bounds, work, start, end, rough), 0.0, 0.0
    for node in range(end - 1, start - 1, -1):
        pivot, noise = work[PIVOT, node], rng.standard_normal()
        pull = work[PULL, node] - link * work[CHANGE, node + 1]
        work[CHANGE, node] = pull / pivot + noise / math.sqrt(pivot)
        log_proposal -= (math.log(pivot) - noise**2) / 2
        lift += 0.0 if chain.stationary else work[CHANGE, node] / len(chain.drift)
    gain += _expand(chain, bounds, work, start, end, rough)
    gain += log_prior(chain, level + lift) - log_prior(chain, level)
    for node in range(start, end):
        pivot = work[PIVOT, node]
        miss = pivot * work[CHANGE, node] + link * work[CHANGE, node + 1] + work[PULL, node]
        log_proposal += (math.log(pivot) - miss**2 / pivot) / 2
    # Far from the posterior the step back is too unlikely, so early warm-up takes any gain.
    accepted = gain + log_proposal > -rng.standard_exponential() or (rough and gain > 0)
    for node in range(start, end):
        if accepted:
            chain.drift[node] += work[CHANGE, node]
            for cell in range(bounds[node], bounds[node + 1]):
                set_mean(chain.cells, cell, chain.cells[cell, LOG_MEAN] + work[CHANGE, node])
        work[CHANGE, node] = 0.0
    return level + lift if accepted else level


@internal
def redraw_drift(
    chain: Conditional, bounds: IntArray, work: FloatArray, rough: bool, rng: Generator
) -> None:
    """Move the drift, its level against the rates, and its sd and correlation.

    A node's cells are bounds[node] to bounds[node + 1].
    """
    drift, direction = chain.drift, chain.vectors[DIRECTION]
    nodes, none, steps = len(drift), np.int64(0), np.int64(3)
    for state in range(chain.states):
        direction[state] = 1.0
    length = int(2 * nodes ** rng.random())
    start, level = -int(length * rng.random()), 0.0
    while start < nodes:
        first, end = max(start, 0), min(start + length, nodes)
        level = _redraw_block(chain, bounds, work, first, end, level, rough, rng)
        start = end
    if chain.stationary:
        level = slice_move(chain, none, np.int64(LOWER), 1.0, steps, rng)
    else:
        arrive(chain, level)  # the rates take up the drift's mean, so that it sums to zero again
    for node in range(nodes):
        drift[node] -= level
    place = chain.shapes_place + chain.states
    for parameter in range(place, place + 1 + chain.stationary):
        direction[parameter] = 1.0
        slice_move(chain, none, np.int64(RESCORE), 4 / math.sqrt(nodes), steps, rng)
    # Given the drift, its sd can hardly move. Stretching the two together lets it.
    direction[place] = 1.0
    for node in range(nodes):
        for cell in range(bounds[node], bounds[node + 1]):
            chain.cells[cell, SLOPE] = drift[node]
    stretch = math.exp(slice_move(chain, bounds[nodes], np.int64(STRETCH), 3.0, np.int64(1), rng))
    for node in range(nodes):
        drift[node] *= stretch
