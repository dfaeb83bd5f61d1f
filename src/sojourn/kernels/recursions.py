"""The forward and backward passes over one series.

The scaled pass is fast but loses a path whose mass underflows, and that path may win later. So it
gives up as soon as a reachable state's predicted mass falls below `SAFE`, and the series is redone
in log space. Densities are held above `FLOOR` only so that "reachable" can be read off as "not
zero": what that adds is at most FLOOR / SAFE**2 of any mass that is used.
"""

import math
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.compile import allocating, inlined, internal
from sojourn.kernels.lanes import WIDTH, Lanes, add_up, if_less, load, repeat, store
from sojourn.kernels.powers import exp
from sojourn.kernels.triples import combine, matrix_of, row_of, scaled, times

SAFE = 1e-95
FLOOR = 1e-210
LOG_FLOOR = math.log(FLOOR)

# How a series was filtered, which decides how it is passed over backward.
IN_REGISTERS, IN_LANES, SCALED, IN_LOGS = range(4)
# Rows of Trellis.small: the initial distribution, the least safe mass, and from then on the matrix
# and its transpose. For up to three states, that begins at TRANSPOSE.
INITIAL, LEAST, MATRIX = range(3)
TRANSPOSE = MATRIX + WIDTH


class Trellis(NamedTuple):
    """The inputs of a pass and its working space, which can be reused from call to call.

    Working arrays are a whole number of lanes wide, with zeros for states that are not there.
    """

    log_density: FloatArray  # (distinct rows, states)
    codes: IntArray  # each row's line of log_density
    initial: FloatArray
    matrices: FloatArray  # (distinct matrices, states, states)
    moves: IntArray  # the matrix that leads into each row
    density: FloatArray  # exp(log_density - peak)
    peak: FloatArray
    links: IntArray  # each state's sources, then each state's targets, ending in their number
    small: FloatArray  # the chain with its first matrix, as wide as the working arrays
    mass: FloatArray  # filtered mass of the series in hand: unnormalised, or normalised logs
    scale: FloatArray  # what normalises each row of mass, or the log of each normaliser
    spare: FloatArray  # three rows, and a square


@allocating
def make_trellis(
    log_density: FloatArray,
    codes: IntArray,
    initial: FloatArray,
    matrices: FloatArray,
    moves: IntArray,
    ends: IntArray,
) -> Trellis:
    """Working space for the longest series. Call `refresh` before a pass."""
    lines, states = log_density.shape
    longest, width = ends[0], -(-states // WIDTH) * WIDTH
    for series in range(1, len(ends)):
        longest = max(longest, ends[series] - ends[series - 1])
    return Trellis(
        log_density,
        codes,
        initial,
        matrices,
        moves,
        np.empty((lines, width)),
        np.empty(lines),
        np.empty((2 * states, states + 1), np.int64),
        np.empty((MATRIX + 2 * width, width)),
        np.empty((longest, width)),
        np.empty(longest),
        np.empty((3 + width, width)),
    )


@internal
def refresh(trellis: Trellis) -> None:
    """Derive what the passes need from the log-densities and matrices as they now stand."""
    log_density, density, matrices = trellis.log_density, trellis.density, trellis.matrices
    links, small = trellis.links, trellis.small
    lines, states = log_density.shape
    width = density.shape[1]
    for line in range(lines):
        peak = -math.inf
        store(density, line, width - WIDTH, repeat(peak))
        for state in range(np.uint64(states)):
            value = density[np.uint64(line), state] = log_density[np.uint64(line), state]
            peak = value if value > peak else peak
        trellis.peak[line] = peak
    for line in range(lines):
        for first in range(0, width, WIDTH):
            below = load(density, line, first) - trellis.peak[line]
            share = exp(if_less(below, LOG_FLOOR, LOG_FLOOR, below))
            store(density, line, first, if_less(below, -1e308, 0.0, share))
    for source in range(width):
        small[INITIAL, source] = trellis.initial[source] if source < states else 0.0
        small[LEAST, source] = SAFE if source < states else 0.0
        for to in range(width):
            chance = matrices[0, source, to] if source < states and to < states else 0.0
            small[MATRIX + source, to] = small[MATRIX + width + to, source] = chance
    for place in range(2 * states):
        links[place, states] = 0
    for source in range(states):
        for to in range(states):
            for matrix in range(len(matrices)):
                if matrices[matrix, source, to] > 0:
                    links[to, links[to, states]] = source
                    links[states + source, links[states + source, states]] = to
                    links[to, states] += 1
                    links[states + source, states] += 1
                    break


@inlined
def _register_forward(trellis: Trellis, start: int, end: int) -> float:
    """`_scaled_forward` for up to three states and one matrix. It gives up on any small mass."""
    mass, density, states = trellis.mass, trellis.density, len(trellis.initial)
    matrix, predicted = matrix_of(trellis.small, MATRIX), row_of(trellis.small, np.uint64(INITIAL))
    second, third = SAFE * (states > 1), SAFE * (states > 2)
    # The recursion is rescaled only now and then, so that no step waits for a division.
    log_likelihood, before, inverse = 0.0, 1.0, 1.0
    for step in range(np.uint64(end - start)):
        line = np.uint64(trellis.codes[np.uint64(start) + step])
        joint = times(predicted, row_of(density, line))
        mass[step, 0], mass[step, 1], mass[step, 2] = scaled(joint, inverse)
        total = joint[0] + joint[1] + joint[2]
        inverse = 1 / total
        trellis.scale[step], before = before * inverse, total
        log_likelihood += trellis.peak[line]
        predicted = combine(joint, matrix)
        if not (predicted[0] >= SAFE and predicted[1] >= second and predicted[2] >= third):
            return math.nan
        if not 1e-25 < total < 1e25:
            predicted, before, inverse = scaled(predicted, inverse), 1.0, 1.0
            log_likelihood += math.log(total)
    return log_likelihood + math.log(before)


@inlined
def weighted_rows(
    weights: FloatArray, row: np.uint64, table: FloatArray, top: int, first: int
) -> Lanes:
    """Four cells of a `row` of weights times the square of `table` that begins at row `top`."""
    even = odd = repeat(0.0)
    for pair in range(np.uint64(table.shape[1] // 2)):
        at = pair + pair
        even += weights[row, at] * load(table, np.uint64(top) + at, first)
        odd += weights[row, at + np.uint64(1)] * load(table, np.uint64(top + 1) + at, first)
    return even + odd


@inlined
def _lanes_forward(trellis: Trellis, start: int, end: int) -> float:
    """`_register_forward` for more states. Two spare rows take turns to hold the recursion."""
    small, spare, width = trellis.small, trellis.spare, trellis.small.shape[1]
    log_likelihood, before, inverse = 0.0, 1.0, 1.0
    for step in range(np.uint64(end - start)):
        line, now = trellis.codes[np.uint64(start) + step], step & np.uint64(1)
        last, sums = np.uint64(1) - now, repeat(0.0)
        for first in range(0, width, WIDTH):
            predicted = load(small, INITIAL, first)
            if step:
                predicted = weighted_rows(spare, last, small, MATRIX, first)
                sums += if_less(predicted, load(small, LEAST, first), math.nan, 0.0)
            joint = predicted * load(trellis.density, line, first)
            store(spare, now, first, joint)
            store(trellis.mass, step, first, joint * inverse)
            sums += joint
        total = add_up(sums)
        inverse = 1 / total
        trellis.scale[step], before = before * inverse, total
        log_likelihood += trellis.peak[np.uint64(line)]
        if not 1e-25 < total < 1e25:
            if not total >= SAFE:
                return math.nan
            for first in range(0, width, WIDTH):
                store(spare, now, first, load(spare, now, first) * inverse)
            log_likelihood, before, inverse = log_likelihood + math.log(total), 1.0, 1.0
    return log_likelihood + math.log(before)


@inlined
def _scaled_forward(trellis: Trellis, start: int, end: int) -> float:
    """The log-likelihood, or NaN if it is not safe."""
    mass, matrices, links = trellis.mass, trellis.matrices, trellis.links
    states = np.uint64(len(trellis.initial))
    log_likelihood, product, inverse = 0.0, 1.0, 1.0
    for step in range(np.uint64(end - start)):
        row, before = np.uint64(start) + step, step - np.uint64(1)
        line, move = np.uint64(trellis.codes[row]), np.uint64(trellis.moves[row])
        total = 0.0
        for to in range(states):
            predicted = 0.0 if step else trellis.initial[to]
            sources = np.uint64(links[to, states] if step else 0)
            for place in range(sources):
                source = np.uint64(links[to, place])
                predicted += mass[before, source] * matrices[move, source, to]
            predicted *= inverse
            if predicted < SAFE:
                if predicted > 0:
                    return math.nan
                for place in range(sources):
                    source = np.uint64(links[to, place])
                    if mass[before, source] > 0 and matrices[move, source, to] > 0:
                        return math.nan
            joint = mass[step, to] = predicted * trellis.density[line, to]
            total += joint
        if not total >= SAFE:
            return math.nan
        inverse = trellis.scale[step] = 1 / total
        log_likelihood += trellis.peak[line]
        product *= total
        if not 1e-200 < product < 1e200:
            log_likelihood, product = log_likelihood + math.log(product), 1.0
    return log_likelihood + math.log(product)


@inlined
def leave_logs(trellis: Trellis, step: int) -> None:
    """Put the filtered probabilities at `step` in spare[2], for `weigh_sources`."""
    for state in range(len(trellis.initial)):
        value = trellis.mass[step, state]
        trellis.spare[2, state] = math.exp(value) if value > LOG_FLOOR else 0.0


@inlined
def weigh_sources(trellis: Trellis, step: int, move: int, to: int) -> float:
    """In log space: log Pr(next state is `to`). `leave_logs` must have been called for `step`.

    Leaves Pr(state at `step` | that) in spare[0], for the states that can move there alone.
    """
    matrices, share, sources = trellis.matrices, trellis.spare, trellis.links
    total, count = 0.0, sources[to, len(trellis.initial)]
    for place in range(count):
        source = sources[to, place]
        share[0, source] = share[2, source] * matrices[move, source, to]
        total += share[0, source]
    if not total >= SAFE:
        return _weigh_faint_sources(trellis, step, move, to)
    for place in range(count):
        share[0, sources[to, place]] /= total
    return math.log(total)


@internal
def _weigh_faint_sources(trellis: Trellis, step: int, move: int, to: int) -> float:
    """Measured against the likeliest of them, so that none that matters underflows."""
    mass, matrices, share, sources = trellis.mass, trellis.matrices, trellis.spare, trellis.links
    top, total, count = -math.inf, 0.0, sources[to, len(trellis.initial)]
    for place in range(count):
        source = sources[to, place]
        share[0, source] = 0.0
        if matrices[move, source, to] > 0:
            top = max(top, mass[step, source])
    if top == -math.inf:
        return top
    for place in range(count):
        source = sources[to, place]
        if matrices[move, source, to] > 0 and mass[step, source] - top > -745:
            share[0, source] = math.exp(mass[step, source] - top) * matrices[move, source, to]
            total += share[0, source]
    for place in range(count):
        share[0, sources[to, place]] /= total
    return top + math.log(total)


@internal
def _log_forward(trellis: Trellis, start: int, end: int) -> float:
    mass = trellis.mass
    states = len(trellis.initial)
    log_likelihood = 0.0
    for step in range(end - start):
        line, move = trellis.codes[start + step], trellis.moves[start + step]
        top, total = -math.inf, 0.0
        for to in range(states):
            if step:
                predicted = weigh_sources(trellis, step - 1, move, to)
            else:
                predicted = math.log(trellis.initial[to])
            mass[step, to] = predicted + trellis.log_density[line, to]
            top = max(top, mass[step, to])
        if top == -math.inf:  # the data are impossible from here on
            trellis.scale[step] = log_likelihood = top
            leave_logs(trellis, step)
            continue
        for to in range(states):
            mass[step, to] -= top
        leave_logs(trellis, step)
        for to in range(states):
            total += trellis.spare[2, to]
        log_total = math.log(total)
        for to in range(states):
            mass[step, to] -= log_total
            trellis.spare[2, to] /= total
        trellis.scale[step] = top + log_total
        log_likelihood += top + log_total
    return log_likelihood


@internal
def run_forward(trellis: Trellis, start: int, end: int) -> tuple[float, int]:
    """Filter one series in the quickest way that is exact: its log-likelihood, and that way."""
    states, moves, simple = len(trellis.initial), 0, len(trellis.matrices) == 1
    for state in range(states):
        moves += trellis.links[state, states]
        simple &= not 0 < trellis.initial[state] < SAFE
    if simple and states <= 3:
        log_likelihood = _register_forward(trellis, start, end)
        if not math.isnan(log_likelihood):
            return log_likelihood, IN_REGISTERS
    elif simple and WIDTH * moves >= states * states:  # a sparser chain's links are quicker
        log_likelihood = _lanes_forward(trellis, start, end)
        if not math.isnan(log_likelihood):
            return log_likelihood, IN_LANES
    log_likelihood = _scaled_forward(trellis, start, end)
    if not math.isnan(log_likelihood):
        return log_likelihood, SCALED
    return _log_forward(trellis, start, end), IN_LOGS


@inlined
def filtered_at(trellis: Trellis, step: int, state: int, way: int) -> float:
    """A filtered probability of the series in hand."""
    mass: float = trellis.mass[step, state]
    return math.exp(mass) if way == IN_LOGS else mass * trellis.scale[step]
