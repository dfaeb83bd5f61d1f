"""The posterior of the count parameters given a path, and slice sampling along a line through it.

The sampler's vector is the packed one, followed by each state's log gamma shape, the log of the
drift's sd and the inverse tanh of its correlation, whether or not the model uses them.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray
from sojourn.kernels.compile import inlined, internal
from sojourn.model.families.counts.mass import log_kernel, log_rising

# Callers wrap a constant in np.int64, or Numba would compile a version for each.
Whole: TypeAlias = int | np.int64

# 1 / sqrt(size), the variation beyond Poisson, is exponential with this mean.
EXTRA_VARIATION = 0.5
# The shape of the gamma prior on each beta. With beta integrated out a rate is beta prime.
BETA_SHAPE = 0.1

# Columns of `cells`. A cell is a line in a state, and a move adds s * SLOPE to its log mean.
COUNTED, WEIGHT, MEAN, LOG_MEAN, SLOPE, LINE, STATE = range(7)
# Rows of `vectors`.
CURRENT, DIRECTION, CENTRE, PRECISION = range(4)
# What a move does to the drift.
KEEP, RESCORE, LOWER, STRETCH = range(4)


class Conditional(NamedTuple):
    """The state of one chain. The places of parameters that the model lacks are -1."""

    vectors: FloatArray
    cells: FloatArray
    drift: FloatArray
    states: int
    regression: int
    size_place: int
    zero_place: int
    shapes_place: int
    gamma: bool
    stationary: bool
    least: float
    greatest: float
    drift_scale: float


@inlined
def set_mean(cells: FloatArray, cell: int, log_mean: float) -> None:
    """Give a cell a new mean."""
    cells[cell, LOG_MEAN], cells[cell, MEAN] = log_mean, math.exp(log_mean)


@inlined
def moved(chain: Conditional, place: int, distance: float) -> float:
    """One coordinate, `distance` along the direction."""
    value: float = chain.vectors[CURRENT, place] + distance * chain.vectors[DIRECTION, place]
    return value


@inlined
def dispersion(chain: Conditional, distance: float) -> tuple[float, float]:
    """The size and the probability of a structural zero."""
    size, zero = math.inf, 0.0
    if chain.size_place >= 0:
        size = math.exp(moved(chain, chain.size_place, distance))
    if chain.zero_place >= 0:
        zero = 1 / (1 + math.exp(-moved(chain, chain.zero_place, distance)))
    return size, zero


@internal
def drift_shape(chain: Conditional, distance: float) -> tuple[float, float]:
    """The sd of the drift's steps, and its correlation, which is 1 for a random walk."""
    place = chain.shapes_place + chain.states
    rho = math.tanh(moved(chain, place + 1, distance)) if chain.stationary else 1.0
    return math.exp(moved(chain, place, distance)), rho


@internal
def _softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))


@internal
def log_prior(chain: Conditional, distance: float) -> float:
    """The terms of the log prior that change along the direction, Jacobians included."""
    vectors, total = chain.vectors, 0.0
    for place in range(vectors.shape[1]):
        if vectors[DIRECTION, place] == 0:
            continue
        value, state = moved(chain, place, distance), place - chain.shapes_place
        if chain.gamma and (place < chain.states or 0 <= state < chain.states):
            state = place if place < chain.states else state
            log_rate = moved(chain, state, distance)
            shape = math.exp(moved(chain, chain.shapes_place + state, distance))
            total += shape * log_rate - (shape + BETA_SHAPE) * _softplus(log_rate)
            if place >= chain.states:
                total += math.lgamma(shape + BETA_SHAPE) - math.lgamma(shape) + value - shape
        elif place < chain.regression:
            if place < chain.states and not chain.least <= value <= chain.greatest:
                return -math.inf
            total -= vectors[PRECISION, place] * (value - vectors[CENTRE, place]) ** 2 / 2
        elif place == chain.size_place:
            total -= math.exp(-value / 2) / EXTRA_VARIATION + value / 2
        elif state == chain.states:  # the drift's sd is half-normal
            total += value - (math.exp(value) / chain.drift_scale) ** 2 / 2
        else:  # the zero probability and the drift's correlation are uniform
            value *= 1 if place == chain.zero_place else 2
            total += value - 2 * _softplus(value)
    return total


@internal
def _log_drift_prior(chain: Conditional, distance: float, lowered: float) -> float:
    drift = chain.drift
    sd, rho = drift_shape(chain, distance)
    squares = (1 - rho**2) * (drift[0] - lowered) ** 2
    for node in range(1, len(drift)):
        squares += (drift[node] - lowered - rho * (drift[node - 1] - lowered)) ** 2
    first = math.log(math.sqrt(1 - rho**2) / sd) if chain.stationary else 0.0
    return float(first - (len(drift) - 1) * math.log(sd) - squares / (2 * sd**2))


@internal
def _log_posterior(chain: Conditional, used: Whole, effect: Whole, distance: float) -> float:
    total = log_prior(chain, distance)
    if effect in (RESCORE, LOWER):
        total += _log_drift_prior(chain, distance, distance if effect == LOWER else 0.0)
    cells = chain.cells
    size, zero = dispersion(chain, distance)
    resized = chain.size_place >= 0 and chain.vectors[DIRECTION, chain.size_place] != 0
    reshaped = resized or (
        chain.zero_place >= 0 and chain.vectors[DIRECTION, chain.zero_place] != 0
    )
    reach = math.expm1(distance) if effect == STRETCH else distance
    slope, factor = 0.0, 1.0
    for cell in range(used):
        if cells[cell, SLOPE] == 0 and not reshaped:
            continue
        if cells[cell, SLOPE] != slope:
            slope = cells[cell, SLOPE]
            factor = math.exp(reach * slope) if reach else 1.0
        count, mean = cells[cell, COUNTED], cells[cell, MEAN] * factor
        if not 1e-100 < factor < 1e100:  # an empty state's mean may have underflowed
            mean = math.exp(cells[cell, LOG_MEAN] + reach * slope)
        value = log_kernel(count, reach * slope, mean, size, zero)
        total += cells[cell, WEIGHT] * (value + log_rising(count, size) if resized else value)
    return total


@internal
def slice_move(
    chain: Conditional, used: Whole, effect: Whole, width: float, steps: Whole, rng: Generator
) -> float:
    """Neal's slice sampler along the direction, which it then clears. Gives the distance moved.

    Only the first `used` cells count. The interval grows to at most `steps` widths.
    """
    floor = _log_posterior(chain, used, effect, 0.0) - rng.standard_exponential()
    low = -width * rng.random()
    high, leftward = low + width, int(steps * rng.random()) if steps > 1 else 0
    for _ in range(leftward):
        if not _log_posterior(chain, used, effect, low) > floor:
            break
        low -= width
    for _ in range(steps - 1 - leftward):
        if not _log_posterior(chain, used, effect, high) > floor:
            break
        high += width
    distance = 0.0
    for _ in range(100):
        trial = low + (high - low) * rng.random()
        if _log_posterior(chain, used, effect, trial) > floor:
            distance = trial
            break
        low, high = (trial, high) if trial < 0 else (low, trial)
    reach = math.expm1(distance) if effect == STRETCH else distance
    for cell in range(used):
        if chain.cells[cell, SLOPE] != 0:
            set_mean(
                chain.cells, cell, chain.cells[cell, LOG_MEAN] + reach * chain.cells[cell, SLOPE]
            )
            chain.cells[cell, SLOPE] = 0.0
    arrive(chain, distance)
    return distance


@internal
def arrive(chain: Conditional, distance: float) -> None:
    """Move `distance` along the direction, and clear it."""
    for place in range(chain.vectors.shape[1]):
        chain.vectors[CURRENT, place] = moved(chain, place, distance)
        chain.vectors[DIRECTION, place] = 0.0
