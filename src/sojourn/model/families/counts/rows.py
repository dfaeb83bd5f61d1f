"""The arithmetic of count regression, compiled so that whole engines can loop over it.

It works on the packed vector: each state's log rate, the shared coefficients, each state's own
coefficients, then log size and logit zero-probability where the model has them.
"""

import math
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.compile import allocating, compiled_methods, in_place, inlined, internal
from sojourn.kernels.linear import factor, solve_lower, solve_upper
from sojourn.model.families.counts.mass import log_kernel, log_rising, rising_slope
from sojourn.model.newton import MAX_STEP

# Beyond these a rate is as good as 0, and a size gives only zeros or Poisson counts.
LEAST_LOG_RATE = -60.0
LOG_SIZE_RANGE = (-9.0, 18.0)

# The columns of CountRows.lines. BASE is the mean at a rate of 1: exposure, times any drift.
COUNT, LOG_FACTORIAL, BASE, LOG_BASE, NODE, DESIGN = range(6)


@compiled_methods
class CountRows(NamedTuple):
    """The distinct rows of a cohort. From DESIGN on, `lines` holds the standardised terms."""

    codes: IntArray
    lines: FloatArray
    states: int
    shared: int
    dispersed: bool
    inflated: bool

    def fill_log_density(self, vector: FloatArray, table: FloatArray) -> None:
        """Set `table` to the log mass of each line in each state."""
        fill_log_density(self, vector, table)


@inlined
def size_and_zero(rows: CountRows, vector: FloatArray) -> tuple[float, float]:
    """The negative binomial size and the probability of a structural zero."""
    own = rows.lines.shape[1] - DESIGN - rows.shared
    place = rows.states * (1 + own) + rows.shared
    size = math.exp(vector[place]) if rows.dispersed else math.inf
    zero = 1 / (1 + math.exp(-vector[place + rows.dispersed])) if rows.inflated else 0.0
    return size, zero


@inlined
def coefficient_of(rows: CountRows, state: int, term: int) -> int:
    """The place in the vector of a term's coefficient in a state."""
    own = rows.lines.shape[1] - DESIGN - rows.shared
    return rows.states + term + (state * own if term >= rows.shared else 0)


@inlined
def line_mean(
    rows: CountRows, vector: FloatArray, line: int, state: int, rate: float
) -> tuple[float, float]:
    """The log mean and the mean of a line in a state whose `rate` is exp(vector[state])."""
    lines = rows.lines
    log_mean = vector[state] + lines[line, LOG_BASE]
    if lines.shape[1] == DESIGN:
        return log_mean, rate * lines[line, BASE]
    for term in range(lines.shape[1] - DESIGN):
        log_mean += lines[line, DESIGN + term] * vector[coefficient_of(rows, state, term)]
    return log_mean, math.exp(log_mean)


@in_place
def fill_log_density(rows: CountRows, vector: FloatArray, table: FloatArray) -> None:
    """Set `table` to the log mass of each line in each state, 0 where the count is missing."""
    lines = rows.lines
    size, zero = size_and_zero(rows, vector)
    for line in range(len(lines)):
        count = lines[line, COUNT]
        constant = log_rising(count, size) if rows.dispersed and count >= 0 else 0.0
        for state in range(rows.states):
            table[line, state] = constant - lines[line, LOG_FACTORIAL]
    for state in range(rows.states):
        rate = math.exp(vector[state])
        for line in range(len(lines)):
            if lines[line, COUNT] >= 0:
                log_mean, mean = line_mean(rows, vector, line, state, rate)
                table[line, state] += log_kernel(lines[line, COUNT], log_mean, mean, size, zero)


@inlined
def add_regression(
    rows: CountRows, line: int, state: int, weight: float, information: FloatArray
) -> None:
    """Add `weight` times the outer product of a cell's design to the lower triangle."""
    information[state, state] += weight
    for term in range(rows.lines.shape[1] - DESIGN):
        place, value = coefficient_of(rows, state, term), weight * rows.lines[line, DESIGN + term]
        information[place, state] += value
        for other in range(term + 1):
            column = coefficient_of(rows, state, other)
            information[place, column] += value * rows.lines[line, DESIGN + other]


@internal
def _size_score(count: float, mean: float, size: float) -> float:
    share = mean / size
    return (
        rising_slope(count, size) + (count + size) * share / (1 + share) - size * math.log1p(share)
    )


@in_place
def fill_moments(
    rows: CountRows,
    vector: FloatArray,
    weights: FloatArray,
    score: FloatArray,
    information: FloatArray,
) -> None:
    """The gradient of sum(weights * log mass), and the lower triangle of its curvature."""
    lines, last = rows.lines, len(score) - 1
    size, zero = size_and_zero(rows, vector)
    for row in range(len(score)):
        score[row] = 0.0
        for column in range(len(score)):
            information[row, column] = 0.0
    for state in range(rows.states):
        rate = math.exp(vector[state])
        for line in range(len(lines)):
            count, weight = lines[line, COUNT], weights[line, state]
            if not (count >= 0 and weight > 1e-100):
                continue
            log_mean, mean = line_mean(rows, vector, line, state, rate)
            if rows.inflated:
                structural = 0.0
                if count == 0:
                    structural = zero * math.exp(-log_kernel(count, log_mean, mean, size, zero))
                score[last] += weight * (structural - zero)
                information[last, last] += weight * zero * (1 - zero)
                weight *= 1 - structural
            if rows.dispersed:
                place, slope = last - rows.inflated, _size_score(count, mean, size)
                score[place] += weight * slope
                curvature = (slope - _size_score(count, mean, size * 1.01)) * 100
                information[place, place] += weight * curvature
                weight /= 1 + mean / size
            score[state] += weight * (count - mean)
            for term in range(lines.shape[1] - DESIGN):
                value = lines[line, DESIGN + term]
                score[coefficient_of(rows, state, term)] += weight * (count - mean) * value
            add_regression(rows, line, state, weight * mean, information)


@in_place
def newton_step(
    vector: FloatArray,
    score: FloatArray,
    information: FloatArray,
    states: int,
    dispersed: bool,
    inflated: bool,
) -> None:
    """Move `vector` uphill, using up the moments. Exact for Poisson rates without terms."""
    terms = len(score) - dispersed - inflated
    for place in range(terms, len(score)):
        curvature = max(information[place, place], abs(score[place]) / MAX_STEP, 1e-300)
        vector[place] += score[place] / curvature
    if dispersed:
        vector[terms] = min(max(vector[terms], LOG_SIZE_RANGE[0]), LOG_SIZE_RANGE[1])
    if inflated:
        vector[len(score) - 1] = min(max(vector[len(score) - 1], -30.0), 30.0)
    if terms == states:
        for state in range(states):
            if information[state, state] > 1e-100:
                vector[state] += math.log(max(1 + score[state] / information[state, state], 1e-15))
                vector[state] = max(vector[state], LEAST_LOG_RATE)
        return
    factor(information, terms)
    solve_lower(information, score, terms)
    solve_upper(information, score, terms)
    longest = MAX_STEP
    for place in range(terms):
        longest = max(longest, abs(score[place]))
    for place in range(terms):
        vector[place] = max(vector[place] + score[place] * MAX_STEP / longest, LEAST_LOG_RATE)


@allocating
def subset(rows: CountRows, start: int, end: int) -> CountRows:
    """A run of rows, with only the lines that they use."""
    renamed, codes = np.zeros(len(rows.lines), np.int64), np.empty(end - start, np.int64)
    lines = np.empty((min(len(rows.lines), end - start), rows.lines.shape[1]))
    used = 0
    for row in range(start, end):
        line = rows.codes[row]
        if not renamed[line]:
            for column in range(lines.shape[1]):
                lines[used, column] = rows.lines[line, column]
            used += 1
            renamed[line] = used
        codes[row - start] = renamed[line] - 1
    return CountRows(codes, lines[:used], rows.states, rows.shared, rows.dispersed, rows.inflated)
