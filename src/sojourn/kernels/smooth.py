"""Forward-backward: state probabilities given the whole series, and expected moves."""

import math

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.abreast import grouped, smooth_abreast
from sojourn.kernels.compile import compiled, inlined, internal
from sojourn.kernels.lanes import WIDTH, load, repeat, store
from sojourn.kernels.recursions import (
    IN_LANES,
    IN_REGISTERS,
    MATRIX,
    SCALED,
    TRANSPOSE,
    Trellis,
    leave_logs,
    make_trellis,
    refresh,
    run_forward,
    weigh_sources,
    weighted_rows,
)
from sojourn.kernels.triples import add_scaled, combine, matrix_of, row_of, scaled, times


@inlined
def _register_backward(
    trellis: Trellis,
    start: int,
    end: int,
    share: float,
    slots: IntArray,
    weights: FloatArray,
    counts: FloatArray,
) -> None:
    """`_scaled_backward` for up to three states and one matrix."""
    mass, states = trellis.mass, len(trellis.initial)
    transpose = matrix_of(trellis.small, TRANSPOSE)
    later, gain, smoothed = (share, share, share), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    from_first = from_second = from_third = (0.0, 0.0, 0.0)
    for back in range(end - start):
        step, row = np.uint64(end - start - 1 - back), np.uint64(end - 1 - back)
        scale, slot = trellis.scale[step], np.uint64(slots[row])
        filtered = scaled(row_of(mass, step), scale)
        from_first = add_scaled(from_first, gain, filtered[0])
        from_second = add_scaled(from_second, gain, filtered[1])
        from_third = add_scaled(from_third, gain, filtered[2])
        smoothed = times(filtered, later)
        weights[slot, 0] += smoothed[0]
        if states > 1:
            weights[slot, 1] += smoothed[1]
        if states > 2:
            weights[slot, 2] += smoothed[2]
        gain = times(scaled(row_of(trellis.density, np.uint64(trellis.codes[row])), scale), later)
        later = combine(gain, transpose)
    pairs = from_first, from_second, from_third
    for source in range(states):
        trellis.spare[1, source] = smoothed[source]
        for to in range(states):
            counts[0, source, to] += pairs[source][to] * trellis.matrices[0, source, to]


@inlined
def _lanes_backward(
    trellis: Trellis,
    start: int,
    end: int,
    share: float,
    slots: IntArray,
    weights: FloatArray,
    counts: FloatArray,
) -> None:
    """The same for more states. Spare rows 0 and 2 take turns to hold the recursion."""
    small, spare, states = trellis.small, trellis.spare, np.uint64(len(trellis.initial))
    width, pairs = small.shape[1], np.uint64(3)
    for to in range(states):
        for first in range(0, width, WIDTH):
            store(spare, pairs + to, first, repeat(0.0))
    for back in range(end - start):
        step, row = np.uint64(end - start - 1 - back), np.uint64(end - 1 - back)
        scale, now, last = trellis.scale[step], 2 * (back & 1), np.uint64(2 - 2 * (back & 1))
        for first in range(0, width, WIDTH):
            filtered, later = load(trellis.mass, step, first) * scale, repeat(share)
            if back:
                later = weighted_rows(spare, last, small, MATRIX + width, first)
                for to in range(states):
                    before = load(spare, pairs + to, first)
                    store(spare, pairs + to, first, before + spare[last, to] * filtered)
            gain = load(trellis.density, trellis.codes[row], first) * scale * later
            store(spare, now, first, gain)
            store(spare, 1, first, filtered * later)
        for state in range(states):
            weights[np.uint64(slots[row]), state] += spare[1, state]
    for source in range(states):
        for to in range(states):
            counts[0, source, to] += spare[pairs + to, source] * trellis.matrices[0, source, to]


@inlined
def _scaled_backward(
    trellis: Trellis,
    start: int,
    end: int,
    share: float,
    slots: IntArray,
    weights: FloatArray,
    counts: FloatArray,
) -> None:
    """Like its twins, this leaves the first row's smoothed probabilities in spare[1]."""
    mass, matrices, links, spare = trellis.mass, trellis.matrices, trellis.links, trellis.spare
    states = np.uint64(len(trellis.initial))
    for state in range(states):
        spare[1, state] = share
    for back in range(end - start):
        step, row = np.uint64(end - start - 1 - back), np.uint64(end - 1 - back)
        line, move = np.uint64(trellis.codes[row]), np.uint64(trellis.moves[row])
        slot, scale, before = np.uint64(slots[row]), trellis.scale[step], step - np.uint64(1)
        for to in range(states):
            # An unreachable state's backward value could overflow, and is never needed.
            later = spare[1, to] * scale if mass[step, to] > 0 else 0.0
            spare[0, to], spare[1, to] = trellis.density[line, to] * later, mass[step, to] * later
            weights[slot, to] += mass[step, to] * later
        for source in range(states if step else np.uint64(0)):
            filtered, later = mass[before, source] * trellis.scale[before], 0.0
            for place in range(np.uint64(links[states + source, states])):
                target = np.uint64(links[states + source, place])
                onward = matrices[move, source, target] * spare[0, target]
                counts[move, source, target] += filtered * onward
                later += onward
            spare[1, source] = later


@internal
def _log_backward(
    trellis: Trellis,
    start: int,
    end: int,
    share: float,
    slots: IntArray,
    weights: FloatArray,
    counts: FloatArray,
) -> None:
    """Overwrites each row of `mass` with its smoothed probabilities, last row first."""
    mass, spare = trellis.mass, trellis.spare
    states = len(trellis.initial)
    for state in range(states):
        spare[1, state] = share * math.exp(mass[end - start - 1, state])
    for step in range(end - start - 1, -1, -1):
        move = trellis.moves[start + step]
        for to in range(states):
            weights[slots[start + step], to] += spare[1, to]
            mass[step, to] = spare[1, to]
        if not step:
            break
        for to in range(states):
            spare[1, to] = 0.0
        leave_logs(trellis, step - 1)
        for to in range(states):
            if mass[step, to] > 0:
                weigh_sources(trellis, step - 1, move, to)
                for place in range(trellis.links[to, states]):
                    source = trellis.links[to, place]
                    pair = spare[0, source] * mass[step, to]
                    spare[1, source] += pair
                    counts[move, source, to] += pair


@internal
def add_smoothed(
    trellis: Trellis,
    start: int,
    end: int,
    share: float,
    slots: IntArray,
    weights: FloatArray,
    first: FloatArray,
    counts: FloatArray,
) -> float:
    """Add a `share` of one series' expectations to the totals, and return its log-likelihood."""
    log_likelihood, way = run_forward(trellis, start, end)
    if not log_likelihood > -math.inf:
        return log_likelihood
    if way == IN_REGISTERS:
        _register_backward(trellis, start, end, share, slots, weights, counts)
    elif way == IN_LANES:
        _lanes_backward(trellis, start, end, share, slots, weights, counts)
    elif way == SCALED:
        _scaled_backward(trellis, start, end, share, slots, weights, counts)
    else:
        _log_backward(trellis, start, end, share, slots, weights, counts)
    states = len(first)
    for state in range(states):
        first[state] += trellis.spare[1, state]
    return log_likelihood


def smooth(
    log_density: FloatArray,
    codes: IntArray,
    initial: FloatArray,
    matrices: FloatArray,
    moves: IntArray,
    ends: IntArray,
    slots: IntArray,
    size: int,
    shares: FloatArray | None = None,
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Each series' log-likelihood, and three sums of smoothed probabilities.

    They are: of states, each row adding to its own of `size` `slots` (its code gives weights for
    the table of densities, its number gives the smoothed probabilities); of first states; and of
    the moves made under each matrix. An impossible series gives -inf and adds nothing. Each series
    counts for its own of the `shares`, or else in full.
    """
    shares = np.ones(len(ends)) if shares is None else shares
    results = (
        np.full(len(ends), np.nan),
        np.zeros((size, len(initial))),
        np.zeros(len(initial)),
        np.zeros(matrices.shape),
    )
    if (order := grouped(initial, matrices, ends)) is not None:
        smooth_abreast(
            log_density, codes, initial, matrices[0], ends, slots, shares, order, *results
        )
    if order is None or np.isnan(results[0]).any():
        _smooth(log_density, codes, initial, matrices, moves, ends, slots, shares, *results)
    return results


@compiled
def _smooth(
    log_density: FloatArray,
    codes: IntArray,
    initial: FloatArray,
    matrices: FloatArray,
    moves: IntArray,
    ends: IntArray,
    slots: IntArray,
    shares: FloatArray,
    log_likelihood: FloatArray,
    weights: FloatArray,
    first: FloatArray,
    counts: FloatArray,
) -> None:
    """Add to the results those of each series whose `log_likelihood` is still NaN."""
    trellis = make_trellis(log_density, codes, initial, matrices, moves, ends)
    refresh(trellis)
    for series in range(len(ends)):
        start, end = ends[series - 1] if series else 0, ends[series]
        if math.isnan(log_likelihood[series]):
            log_likelihood[series] = add_smoothed(
                trellis, start, end, shares[series], slots, weights, first, counts
            )
