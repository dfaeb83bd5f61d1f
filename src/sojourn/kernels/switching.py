"""A switching Kalman filter: one filter a state, merged by moments before each row.

This is the interacting multiple model filter of Blom and Bar-Shalom. The continuous state is each
factor's level, then its slope, then its decaying part. A row's outcomes are taken one at a time, so
any may be missing. Heavy-tailed or censored ones, and spells at risk of an event, update it by
their exact first two moments.
"""

import math
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.compile import allocating, compiled, internal
from sojourn.kernels.survival import spell

# Beyond so many standard deviations a normal tail underflows.
FURTHEST = 30.0
# The `side` of a spell at risk, to which its count of events is added. Such an outcome's residual
# is minus its log cumulative hazard, and it has no noise.
AT_RISK = 2.0


class Dynamics(NamedTuple):
    """Covariances at entry (`start`) and for a unit of time, and how the factors are seen."""

    start: FloatArray  # (2 factors, 2 factors): of levels and slopes
    walk: FloatArray  # (factors, factors): of the levels' steps
    bend: FloatArray  # (factors,): the variance of the slopes' steps
    decay: FloatArray  # (factors, factors): the decaying part's stationary covariance
    rate: FloatArray  # (factors,): how fast that decays
    pace: FloatArray  # (states, factors)
    curvature: FloatArray  # (factors,)
    volatility: FloatArray  # (states,): multiplies `walk`
    loadings: FloatArray  # (outcomes, factors)


class Noise(NamedTuple):
    """A mixture of normals, whose variances are `variance` times each of the rising `scales`."""

    variance: FloatArray  # (states, outcomes)
    scales: FloatArray  # (outcomes, nodes)
    weights: FloatArray  # (outcomes, nodes)


class Records(NamedTuple):
    """The rows, and the chain over inner states, each of which has an outer one as its owner."""

    residual: FloatArray  # (rows, states, outcomes): values less means, NaN where missing
    side: FloatArray  # (rows, outcomes): 1 at a ceiling, -1 at a floor, 0, or from AT_RISK
    gap: FloatArray  # (rows,): the time since the row before
    curve: FloatArray  # (rows,): what `curvature` multiplies over that time
    pins: FloatArray  # (rows, inner states): added to the log-densities
    owners: IntArray
    initial: FloatArray
    matrices: FloatArray
    moves: IntArray
    ends: IntArray


class Tape(NamedTuple):
    """One patient's filter by row and inner state, as the adjoint needs it."""

    mixed: FloatArray  # the mean after merging
    mean: FloatArray  # after the row
    covariance: FloatArray
    predicted: FloatArray  # the state's probability before the row
    filtered: FloatArray
    table: FloatArray  # the row's log-density in the state, given the past
    gains: FloatArray  # by outcome: the covariance times its loadings
    scalars: FloatArray  # by outcome: the error, the offset's variance, slope, curvature, density
    offsets: FloatArray  # by outcome: the offset's mean and variance before the row, then after


@allocating
def blank_tape(records: Records, factors: int) -> Tape:
    """Room for the longest record."""
    rows = records.ends[0]
    for patient in range(1, len(records.ends)):
        rows = max(rows, records.ends[patient] - records.ends[patient - 1])
    states, outcomes, size = len(records.owners), records.side.shape[1], 3 * factors
    return Tape(
        np.zeros((rows, states, size)),
        np.zeros((rows, states, size)),
        np.zeros((rows, states, size, size)),
        np.zeros((rows, states)),
        np.zeros((rows, states)),
        np.zeros((rows, states)),
        np.zeros((rows, states, outcomes, size)),
        np.zeros((rows, states, outcomes, 5)),
        np.zeros((rows, states, outcomes, 4)),
    )


@internal
def derivatives(
    error: float, variance: float, side: float, shift: float
) -> tuple[float, float, float, float, float]:
    """A normal's density or tail, times exp(shift), and four derivatives in its mean."""
    inverse = 1 / math.sqrt(variance)
    t = error * inverse
    if side * t > FURTHEST:
        t = side * FURTHEST
    density = math.exp(shift - t * t / 2) * inverse / math.sqrt(2 * math.pi)
    first, second = density * t * inverse, density * (t * t - 1) / variance
    third = first * (t * t - 3) / variance
    if side == 0:
        return density, first, second, third, density * (t * t * (t * t - 6) + 3) / variance**2
    tail = math.erfc(side * t / math.sqrt(2)) / 2
    return tail, side * density, side * first, side * second, side * third


@internal
def log_shift(error: float, widest: float, side: float) -> float:
    """What keeps a mixture's density from underflowing."""
    return error * error / widest / 2 if side == 0 else 0.0


@internal
def _merge(tape: Tape, at: int, state: int, matrix: FloatArray) -> None:
    mean, covariance, total = tape.mean[at, state], tape.covariance[at, state], 0.0
    for old in range(len(matrix)):
        total += tape.filtered[at - 1, old] * matrix[old, state]
    tape.predicted[at, state] = total
    for old in range(len(matrix)):
        joint = tape.filtered[at - 1, old] * matrix[old, state]
        if joint > 0:
            for i in range(len(mean)):
                mean[i] += joint / total * tape.mean[at - 1, old, i]
    for old in range(len(matrix)):
        joint = tape.filtered[at - 1, old] * matrix[old, state]
        if joint > 0:
            share, own, spread = joint / total, tape.mean[at - 1, old], tape.covariance[at - 1, old]
            for i in range(len(mean)):
                away = own[i] - mean[i]
                for j in range(len(mean)):
                    covariance[i, j] += share * (spread[i, j] + away * (own[j] - mean[j]))
    for i in range(len(mean)):
        tape.mixed[at, state, i] = mean[i]


@internal
def _advance(
    mean: FloatArray, covariance: FloatArray, on: Dynamics, state: int, gap: float, curve: float
) -> None:
    factors, size = len(on.rate), len(mean)
    for f in range(factors):
        for g in range(factors):
            covariance[2 * factors + f, 2 * factors + g] -= on.decay[f, g]
    for f in range(factors):
        slope, part, kept = factors + f, 2 * factors + f, math.exp(-on.rate[f] * gap)
        mean[f] += gap * (mean[slope] + on.pace[state, f]) + curve * on.curvature[f]
        mean[part] *= kept
        for i in range(size):
            covariance[f, i] += gap * covariance[slope, i]
            covariance[part, i] *= kept
        for i in range(size):
            covariance[i, f] += gap * covariance[i, slope]
            covariance[i, part] *= kept
    for f in range(factors):
        for g in range(factors):
            covariance[f, g] += gap * on.volatility[state] * on.walk[f, g]
            covariance[2 * factors + f, 2 * factors + g] += on.decay[f, g]
        covariance[f, f] += on.bend[f] * gap**3 / 3
        covariance[f, factors + f] += on.bend[f] * gap**2 / 2
        covariance[factors + f, f] += on.bend[f] * gap**2 / 2
        covariance[factors + f, factors + f] += on.bend[f] * gap


@internal
def _project(
    mean: FloatArray, covariance: FloatArray, loadings: FloatArray, gain: FloatArray
) -> tuple[float, float]:
    """An outcome's offset and its variance. `gain` is filled in."""
    away, offset, variance = 2 * len(loadings), 0.0, 0.0
    for i in range(len(gain)):
        gain[i] = 0.0
    for f in range(len(loadings)):
        if loadings[f] != 0:
            offset += loadings[f] * (mean[f] + mean[away + f])
            for i in range(len(gain)):
                gain[i] += loadings[f] * (covariance[f, i] + covariance[away + f, i])
    for f in range(len(loadings)):
        variance += loadings[f] * (gain[f] + gain[away + f])
    return offset, max(variance, 0.0)


@internal
def _observe(
    tape: Tape, at: int, inner: int, row: int, records: Records, on: Dynamics, noise: Noise
) -> float:
    mean, covariance = tape.mean[at, inner], tape.covariance[at, inner]
    state, log_density = records.owners[inner], 0.0
    for outcome in range(len(on.loadings)):
        residual = records.residual[row, state, outcome]
        if math.isnan(residual):
            continue
        gain, side = tape.gains[at, inner, outcome], records.side[row, outcome]
        offset, spread = _project(mean, covariance, on.loadings[outcome], gain)
        error, own, scales = (
            residual - offset,
            noise.variance[state, outcome],
            noise.scales[outcome],
        )
        shift = log_shift(error, spread + own * scales[-1], side)
        total = first = second = 0.0
        if side >= AT_RISK:
            log_total, first, second, _, _ = spell(-error, spread, side - AT_RISK)
            total, shift = 1.0, -log_total
        for node in range(len(scales) if side < AT_RISK else 0):
            terms = derivatives(error, spread + own * scales[node], side, shift)
            weight = noise.weights[outcome, node]
            total += weight * terms[0]
            first += weight * terms[1]
            second += weight * terms[2]
        slope = first / total
        curvature = slope * slope - second / total
        log_density += math.log(total) - shift
        kept = tape.scalars[at, inner, outcome]
        kept[0], kept[1], kept[2], kept[3], kept[4] = error, spread, slope, curvature, total
        for i in range(len(mean)):
            mean[i] += slope * gain[i]
            for j in range(len(mean)):
                covariance[i, j] -= curvature * (gain[i] * gain[j])
    return log_density


@internal
def _note_offsets(tape: Tape, at: int, inner: int, on: Dynamics, place: int) -> None:
    mean, covariance = tape.mean[at, inner], tape.covariance[at, inner]
    for outcome in range(len(on.loadings)):
        found = _project(mean, covariance, on.loadings[outcome], tape.gains[at, inner, outcome])
        kept = tape.offsets[at, inner, outcome]
        kept[place], kept[place + 1] = found


@internal
def run(
    tape: Tape,
    first: int,
    last: int,
    records: Records,
    on: Dynamics,
    noise: Noise,
    offsets: np.bool_,
) -> float:
    """Filter one record onto the tape, and return its log-likelihood.

    Noting the `offsets` overwrites the gains, so such a tape cannot be differentiated.
    """
    away, states, log_likelihood = len(on.start), len(records.owners), 0.0
    for at in range(last - first):
        row, top, total = first + at, -math.inf, 0.0
        for inner in range(states):
            mean, covariance = tape.mean[at, inner], tape.covariance[at, inner]
            for i in range(len(mean)):
                mean[i] = 0.0
                for j in range(len(mean)):
                    covariance[i, j] = 0.0
                    if at == 0 and i < away and j < away:
                        covariance[i, j] = on.start[i, j]
                    elif at == 0 and i >= away and j >= away:
                        covariance[i, j] = on.decay[i - away, j - away]
            if at:
                _merge(tape, at, inner, records.matrices[records.moves[row]])
                state = records.owners[inner]
                _advance(mean, covariance, on, state, records.gap[row], records.curve[row])
            else:
                tape.predicted[at, inner] = records.initial[inner]
            if offsets:
                _note_offsets(tape, at, inner, on, 0)
            tape.table[at, inner] = records.pins[row, inner]
            if tape.predicted[at, inner] > 0:
                tape.table[at, inner] += _observe(tape, at, inner, row, records, on, noise)
                top = max(top, tape.table[at, inner])
            if offsets:
                _note_offsets(tape, at, inner, on, 2)
        for inner in range(states):
            density = math.exp(min(tape.table[at, inner] - top, 0.0)) if top > -math.inf else 0.0
            tape.filtered[at, inner] = tape.predicted[at, inner] * density
            total += tape.filtered[at, inner]
        for inner in range(states):
            tape.filtered[at, inner] /= total if total > 0 else 1.0
        log_likelihood += top + math.log(total)
    return log_likelihood


@compiled
def switching_filter(
    records: Records, on: Dynamics, noise: Noise
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]:
    """Each patient's log-likelihood; by row and inner state, the log-density given the past, the
    probability before and after the row, and the tape's offsets; and the last rows' means and
    variances of the continuous state."""
    tape, (rows, states) = blank_tape(records, len(on.rate)), records.pins.shape
    outcomes, size, patients = len(on.loadings), 3 * len(on.rate), len(records.ends)
    log_likelihood, table = np.zeros(patients), np.zeros((rows, states))
    chances, offsets = np.zeros((2, rows, states)), np.zeros((4, rows, states, outcomes))
    final, first = np.zeros((2, patients, states, size)), 0
    for patient in range(patients):
        last = records.ends[patient]
        log_likelihood[patient] = run(tape, first, last, records, on, noise, np.bool_(True))
        for inner in range(states):
            for at in range(last - first):
                table[first + at, inner] = tape.table[at, inner]
                chances[0, first + at, inner] = tape.predicted[at, inner]
                chances[1, first + at, inner] = tape.filtered[at, inner]
                for outcome in range(outcomes):
                    for k in range(4):
                        offsets[k, first + at, inner, outcome] = tape.offsets[at, inner, outcome, k]
            for i in range(size):
                final[0, patient, inner, i] = tape.mean[last - first - 1, inner, i]
                final[1, patient, inner, i] = tape.covariance[last - first - 1, inner, i, i]
        first = last
    return log_likelihood, table, chances, offsets, final
