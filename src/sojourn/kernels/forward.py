"""The forward algorithm: state probabilities given the past alone."""

import math

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.compile import compiled
from sojourn.kernels.recursions import IN_LOGS, filtered_at, make_trellis, refresh, run_forward


def forward(
    log_density: FloatArray,
    codes: IntArray,
    initial: FloatArray,
    matrices: FloatArray,
    moves: IntArray,
    ends: IntArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each row's log-density given the rows before it, its predicted and its filtered states.

    Row `t` has log-densities `log_density[codes[t]]` and is reached by `matrices[moves[t]]`.
    Series lie end to end, and `ends` is one past the last row of each.
    """
    return _forward(log_density, codes, initial, matrices, moves, ends, len(codes))[1:]


def log_likelihoods(
    log_density: FloatArray,
    codes: IntArray,
    initial: FloatArray,
    matrices: FloatArray,
    moves: IntArray,
    ends: IntArray,
) -> FloatArray:
    """Each series' log-likelihood, without the rows' probabilities."""
    return _forward(log_density, codes, initial, matrices, moves, ends, 0)[0]


@compiled
def _forward(
    log_density: FloatArray,
    codes: IntArray,
    initial: FloatArray,
    matrices: FloatArray,
    moves: IntArray,
    ends: IntArray,
    rows: int,
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """One kernel serves both, with results for all `rows` or for none, and is compiled once."""
    trellis = make_trellis(log_density, codes, initial, matrices, moves, ends)
    refresh(trellis)
    log_likelihood, log_predictive, states = np.empty(len(ends)), np.empty(rows), len(initial)
    predicted, filtered = np.empty((rows, states)), np.empty((rows, states))
    for series in range(len(ends)):
        start, end = ends[series - 1] if series else 0, ends[series]
        log_likelihood[series], way = run_forward(trellis, start, end)
        for row in range(start, end if rows else start):
            scale = trellis.scale[row - start]
            log_predictive[row] = (
                scale if way == IN_LOGS else trellis.peak[codes[row]] - math.log(scale)
            )
            for to in range(states):
                filtered[row, to] = filtered_at(trellis, row - start, to, way)
                arriving = initial[to] if row == start else 0.0
                for place in range(0 if row == start else trellis.links[to, states]):
                    source = trellis.links[to, place]
                    arriving += filtered[row - 1, source] * matrices[moves[row], source, to]
                predicted[row, to] = arriving
    return log_likelihood, log_predictive, predicted, filtered
