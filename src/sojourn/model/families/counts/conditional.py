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
from sojourn.kernels.lanes import WIDTH, add_up, if_less, load, repeat, store
from sojourn.kernels.powers import exp, log1p
from sojourn.model.families.counts.mass import log_rising

# Callers wrap a constant in np.int64, or Numba would compile a version for each.
Integer: TypeAlias = int | np.int64

# 1 / sqrt(size), the variation beyond Poisson, is exponential with this mean. That is the
# penalised-complexity prior, which shrinks to Poisson and leaves sizes below 1 a chance of 0.14.
EXTRA_VARIATION = 0.5
# The paper's shape for the gamma prior on each beta. With beta integrated out a rate is beta prime.
BETA_SHAPE = 0.1
# A slice's interval halves on average with each rejection, so this many reach rounding error.
MOST_SHRINKS = 100

# Beyond these a log mean is as good as infinite, and within them nothing overflows.
LEAST_LOG_MEAN, MOST_LOG_MEAN = -700.0, 300.0
# Up to this count, the terms of `log_rising` are shared between rows.
SHARED_TERMS = 32

# Rows of `cells`. A cell is a line in a state, and a move adds s * SLOPE to its log mean. MEAN and
# LOG_MASS are as `evaluate` left them. The cells past those in use have no weight.
OBSERVED, WEIGHT, MEAN, LOG_MEAN, LOG_MASS, SLOPE, LINE, STATE = range(8)
# Rows of `vectors`.
CURRENT, DIRECTION, CENTRE, PRECISION = range(4)
# What else a move changes: nothing of the drift, its prior density, its level (against the
# rates), or its amplitude (with its sd).
DRIFT_FIXED, DRIFT_PRIOR, DRIFT_SHIFT, DRIFT_SCALE = range(4)


class Conditional(NamedTuple):
    """The state of one chain. The places of parameters that the model lacks are -1."""

    vectors: FloatArray
    cells: FloatArray
    tails: FloatArray  # small counts from 1 on, over how many rows exceed each
    large: FloatArray  # the distinct larger counts, over how many rows have each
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


def tallied(counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """`tails` and `large` of the recorded counts."""
    values, rows = np.unique(counts[counts > 1], return_counts=True)
    small = values <= SHARED_TERMS
    steps = np.arange(1, WIDTH * np.ceil(values[small].max(initial=0) / WIDTH) + 1)
    tails = (values[small] > steps[:, None]) @ rows[small]
    return np.array([steps, tails]), np.array([values[~small], rows[~small]])


@internal
def evaluate(
    cells: FloatArray, start: Integer, end: Integer, move: float, size: float, zero: float
) -> float:
    """Set some cells' means and `log_kernel` after a move, and give the latter's weighted sum.

    It takes whole lanes, and so up to three cells more.
    """
    total, inverse = repeat(0.0), 1 / size
    for cell in range(start, end, WIDTH):
        log_mean = load(cells, LOG_MEAN, cell) + move * load(cells, SLOPE, cell)
        log_mean = if_less(log_mean, LEAST_LOG_MEAN, LEAST_LOG_MEAN, log_mean)
        log_mean = if_less(MOST_LOG_MEAN, log_mean, MOST_LOG_MEAN, log_mean)
        count, mean = load(cells, OBSERVED, cell), exp(log_mean)
        loss = mean if size == math.inf else (count + size) * log1p(mean * inverse)
        value = count * log_mean - loss
        if zero > 0:
            kept = exp(if_less(value, LEAST_LOG_MEAN, LEAST_LOG_MEAN, value))
            none = math.log(zero) + log1p(kept * ((1 - zero) / zero))
            value = if_less(0.0, count, value + math.log1p(-zero), none)
        store(cells, MEAN, cell, mean)
        store(cells, LOG_MASS, cell, value)
        total += load(cells, WEIGHT, cell) * value
    return float(add_up(total))


@inlined
def _total_rising(chain: Conditional, size: float) -> float:
    """The sum of `log_rising` over the rows, whatever their states."""
    shared, rest = repeat(0.0), 0.0
    for step in range(0, chain.tails.shape[1], WIDTH):
        shared += load(chain.tails, 1, step) * log1p(load(chain.tails, 0, step) * (1 / size))
    for at in range(chain.large.shape[1]):
        rest += chain.large[1, at] * log_rising(chain.large[0, at], size)
    return float(add_up(shared) + rest)


@inlined
def coordinate_at(chain: Conditional, place: int, distance: float) -> float:
    """One coordinate, `distance` along the direction."""
    value: float = chain.vectors[CURRENT, place] + distance * chain.vectors[DIRECTION, place]
    return value


@inlined
def dispersion(chain: Conditional, distance: float) -> tuple[float, float]:
    """The size and the probability of a structural zero."""
    size, zero = math.inf, 0.0
    if chain.size_place >= 0:
        size = math.exp(coordinate_at(chain, chain.size_place, distance))
    if chain.zero_place >= 0:
        zero = 1 / (1 + math.exp(-coordinate_at(chain, chain.zero_place, distance)))
    return size, zero


@internal
def drift_process(chain: Conditional, distance: float) -> tuple[float, float]:
    """The sd of the drift's steps, and its correlation, which is 1 for a random walk."""
    place = chain.shapes_place + chain.states
    rho = math.tanh(coordinate_at(chain, place + 1, distance)) if chain.stationary else 1.0
    return math.exp(coordinate_at(chain, place, distance)), rho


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
        value, state = coordinate_at(chain, place, distance), place - chain.shapes_place
        if chain.gamma and (place < chain.states or 0 <= state < chain.states):
            state = place if place < chain.states else state
            log_rate = coordinate_at(chain, state, distance)
            shape = math.exp(coordinate_at(chain, chain.shapes_place + state, distance))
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
def _log_drift_prior(chain: Conditional, distance: float, shift: float) -> float:
    drift = chain.drift
    sd, rho = drift_process(chain, distance)
    squares = (1 - rho**2) * (drift[0] - shift) ** 2
    for node in range(1, len(drift)):
        squares += (drift[node] - shift - rho * (drift[node - 1] - shift)) ** 2
    first = math.log(math.sqrt(1 - rho**2) / sd) if chain.stationary else 0.0
    return float(first - (len(drift) - 1) * math.log(sd) - squares / (2 * sd**2))


@internal
def _log_posterior(
    chain: Conditional, used: Integer, drift_move: Integer, distance: float
) -> float:
    total = log_prior(chain, distance)
    if drift_move in (DRIFT_PRIOR, DRIFT_SHIFT):
        total += _log_drift_prior(chain, distance, distance if drift_move == DRIFT_SHIFT else 0.0)
    if used:
        size, zero = dispersion(chain, distance)
        move = math.expm1(distance) if drift_move == DRIFT_SCALE else distance
        total += evaluate(chain.cells, np.int64(0), used, move, size, zero)
        if chain.size_place >= 0 and chain.vectors[DIRECTION, chain.size_place] != 0:
            total += _total_rising(chain, size)
    return total


@internal
def slice_move(
    chain: Conditional,
    used: Integer,
    drift_move: Integer,
    width: float,
    steps: Integer,
    rng: Generator,
) -> float:
    """Neal's slice sampler along the direction, which it then clears. Gives the distance moved.

    Only the first `used` cells count. The interval grows to at most `steps` widths.
    """
    slice_height = _log_posterior(chain, used, drift_move, 0.0) - rng.standard_exponential()
    low = -width * rng.random()
    high, leftward = low + width, int(steps * rng.random()) if steps > 1 else 0
    for _ in range(leftward):
        if not _log_posterior(chain, used, drift_move, low) > slice_height:
            break
        low -= width
    for _ in range(steps - 1 - leftward):
        if not _log_posterior(chain, used, drift_move, high) > slice_height:
            break
        high += width
    distance = 0.0
    for _ in range(MOST_SHRINKS):
        trial = low + (high - low) * rng.random()
        if _log_posterior(chain, used, drift_move, trial) > slice_height:
            distance = trial
            break
        low, high = (trial, high) if trial < 0 else (low, trial)
    cells, move = chain.cells, math.expm1(distance) if drift_move == DRIFT_SCALE else distance
    for cell in range(0, used, WIDTH):
        store(cells, LOG_MEAN, cell, load(cells, LOG_MEAN, cell) + move * load(cells, SLOPE, cell))
        store(cells, SLOPE, cell, repeat(0.0))
    apply_move(chain, distance)
    return distance


@internal
def apply_move(chain: Conditional, distance: float) -> None:
    """Move `distance` along the direction, and clear it."""
    for place in range(chain.vectors.shape[1]):
        chain.vectors[CURRENT, place] = coordinate_at(chain, place, distance)
        chain.vectors[DIRECTION, place] = 0.0
