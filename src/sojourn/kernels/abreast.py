"""Forward-backward over many series at once, each in a lane of its own.

A step of one series must wait for the step before. Side by side, they keep the processor busy. The
arithmetic is that of the scaled pass, and gives up where that might: see `recursions`.
"""

import math

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.compile import allocating, compiled, internal
from sojourn.kernels.lanes import WIDE, add_up, if_less, load_wide, repeat_wide, store
from sojourn.kernels.powers import exp, log1p
from sojourn.kernels.recursions import LOG_FLOOR, SAFE

# Rows of the table of a group's series.
LENGTH, SHARE, LOG_LIKELIHOOD = range(3)


def grouped(initial: FloatArray, matrices: FloatArray, ends: IntArray) -> IntArray | None:
    """The series from the longest down, or None where they are better taken one at a time."""
    if len(ends) < WIDE or len(matrices) > 1 or len(initial) == 1:
        return None
    matrix, lengths = matrices[0], ends.copy()
    lengths[1:] -= ends[:-1]
    order = np.argsort(-lengths, kind="stable")
    filled = WIDE * lengths[order[::WIDE]].sum() <= 2 * ends[-1]
    dense = WIDE * np.count_nonzero(matrix) >= matrix.size
    return order if filled and dense and (initial @ matrix).min() >= SAFE else None


@allocating
def _table(rows: int) -> FloatArray:
    """Zeros, with no load of a row straddling two of the processor's 64-byte cache lines."""
    room = np.zeros((rows + 1) * WIDE)
    first = int(-np.int64(room.ctypes.data) % 64 // 8)
    return room[first : first + rows * WIDE].reshape(rows, WIDE)


@internal
def _forward(
    initial: FloatArray,
    matrix: FloatArray,
    group: FloatArray,
    density: FloatArray,
    filtered: FloatArray,
) -> bool:
    """Whether all went safely. `density` comes as logs, and leaves divided by the normalisers."""
    states, length = len(initial), load_wide(group, LENGTH, 0)
    log_likelihood = repeat_wide(0.0)
    for step in range(int(group[LENGTH, 0])):
        here, peak, total = step * states, repeat_wide(-math.inf), repeat_wide(0.0)
        for state in range(states):
            value = load_wide(density, here + state, 0)
            peak = if_less(peak, value, value, peak)
        for to in range(states):
            predicted = repeat_wide(0.0 if step else initial[to])
            for source in range(states if step else 0):
                chance = matrix[np.uint64(source), np.uint64(to)]
                predicted += chance * load_wide(filtered, here - states + source, 0)
            if step or initial[to]:
                predicted = if_less(predicted, SAFE, math.nan, predicted)
            below = load_wide(density, here + to, 0) - peak
            share = if_less(below, -1e308, 0.0, exp(if_less(below, LOG_FLOOR, LOG_FLOOR, below)))
            store(density, here + to, 0, share)
            store(filtered, here + to, 0, predicted * share)
            total += predicted * share
        inverse = 1.0 / if_less(total, SAFE, math.nan, if_less(2.0, total, math.nan, total))
        log_likelihood += if_less(step, length, peak - log1p(inverse - 1.0), 0.0)
        for row in range(here, here + states):
            store(density, row, 0, if_less(step, length, load_wide(density, row, 0) * inverse, 0.0))
            mass = load_wide(filtered, row, 0) * inverse
            store(filtered, row, 0, if_less(step, length, mass, 0.0))
    store(group, LOG_LIKELIHOOD, 0, log_likelihood)
    return bool(add_up(log_likelihood) > -math.inf)


@internal
def _backward(
    matrix: FloatArray, group: FloatArray, density: FloatArray, mass: FloatArray, pairs: FloatArray
) -> None:
    """Turn the filtered `mass` into the smoothed, and add to the sums of `pairs` of states."""
    states, longest = len(matrix), int(group[LENGTH, 0])
    length, share = load_wide(group, LENGTH, 0), load_wide(group, SHARE, 0)
    for step in range(longest - 1, -1, -1):
        here = step * states
        for source in range(states):
            filtered = load_wide(mass, here + source, 0)
            later = if_less(step + 1, length, 0.0, share)
            for to in range(states if step + 1 < longest else 0):
                gain, pair = load_wide(density, here + states + to, 0), source * states + to
                later += matrix[np.uint64(source), np.uint64(to)] * gain
                store(pairs, pair, 0, load_wide(pairs, pair, 0) + filtered * gain)
            store(mass, here + source, 0, filtered * later)
            store(density, here + source, 0, load_wide(density, here + source, 0) * later)


@compiled
def smooth_abreast(
    log_density: FloatArray,
    codes: IntArray,
    initial: FloatArray,
    matrix: FloatArray,
    ends: IntArray,
    slots: IntArray,
    shares: FloatArray,
    order: IntArray,
    log_likelihood: FloatArray,
    weights: FloatArray,
    first: FloatArray,
    counts: FloatArray,
) -> None:
    """Add to the results of `smooth`. A group that is not safe is left as it was."""
    states = np.uint64(len(initial))
    longest = ends[order[0]] - (ends[order[0] - 1] if order[0] else 0)
    density, mass = _table(longest * len(initial)), _table(longest * len(initial))
    group, pairs = np.zeros((3, WIDE)), _table(matrix.size)
    for top in range(0, len(order), WIDE):
        lanes = np.uint64(min(WIDE, len(order) - top))
        store(group, LENGTH, 0, repeat_wide(0.0))
        for lane in range(lanes):
            series = order[np.uint64(top) + lane]
            start = np.uint64(ends[series - 1] if series else 0)
            length = np.uint64(ends[series]) - start
            group[LENGTH, lane], group[SHARE, lane] = length, shares[series]
            for state in range(states):
                for step in range(length):
                    line = np.uint64(codes[start + step])
                    density[step * states + state, lane] = log_density[line, state]
        if not _forward(initial, matrix, group, density, mass):
            continue
        _backward(matrix, group, density, mass, pairs)
        for lane in range(lanes):
            series = order[np.uint64(top) + lane]
            start = np.uint64(ends[series - 1] if series else 0)
            log_likelihood[series] = group[LOG_LIKELIHOOD, lane]
            for state in range(states):
                first[state] += mass[state, lane]
                for step in range(np.uint64(ends[series]) - start):
                    slot = np.uint64(slots[start + step])
                    weights[slot, state] += mass[step * states + state, lane]
    for source in range(len(matrix)):
        for to in range(len(matrix)):
            total = add_up(load_wide(pairs, source * len(matrix) + to, 0))
            counts[0, source, to] += total * matrix[source, to]
