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
from sojourn.kernels.compile import allocating, compiled, inlined, internal
from sojourn.kernels.dense import ZERO
from sojourn.kernels.lanes import WIDTH
from sojourn.kernels.padded import add_row, clear_row, copy_row, scale_row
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
    """One patient's filter by row and inner state, as the adjoint needs it. Vectors are padded."""

    moments: FloatArray  # after the row: the covariance, and below it the mean
    mixed: FloatArray  # the mean after merging
    predicted: FloatArray  # the state's probability before the row
    filtered: FloatArray
    table: FloatArray  # the row's log-density in the state, given the past
    gains: FloatArray  # by outcome: the covariance times its loadings
    scalars: FloatArray  # by outcome: the log-density's slope and curvature, and the density
    terms: FloatArray  # by outcome and node: its density and four derivatives
    offsets: FloatArray  # by outcome: the offset's mean and variance before the row, then after
    spare: FloatArray  # two vectors


@allocating
def blank_tape(records: Records, on: Dynamics, noise: Noise) -> Tape:
    """Room for the longest record."""
    rows = records.ends[0]
    for patient in range(1, len(records.ends)):
        rows = max(rows, records.ends[patient] - records.ends[patient - 1])
    states, outcomes, size = len(records.owners), records.side.shape[1], 3 * len(on.rate)
    wide = size + -size % WIDTH
    return Tape(
        np.zeros((rows, states, size + 1, wide)),
        np.zeros((rows, states, wide)),
        np.zeros((rows, states)),
        np.zeros((rows, states)),
        np.zeros((rows, states)),
        np.zeros((rows, states, outcomes, wide)),
        np.zeros((rows, states, outcomes, 3)),
        np.zeros((rows, states * outcomes, noise.scales.shape[1], 5)),
        np.zeros((rows, states, outcomes, 4)),
        np.zeros((2, wide)),
    )


@inlined
def _derivatives(
    error: float, variance: float, side: float, shift: float
) -> tuple[float, float, float, float, float]:
    """A normal's density or tail, times exp(shift), and four derivatives in its mean."""
    precision = 1 / variance
    inverse = math.sqrt(precision)
    t = error * inverse
    if side * t > FURTHEST:
        t = side * FURTHEST
    density = math.exp(shift - t * t / 2) * inverse * (1 / math.sqrt(2 * math.pi))
    first, second = density * t * inverse, density * (t * t - 1) * precision
    third = first * (t * t - 3) * precision
    if side == 0:
        return density, first, second, third, density * (t * t * (t * t - 6) + 3) * precision**2
    tail = math.erfc(side * t / math.sqrt(2)) / 2
    return tail, side * density, side * first, side * second, side * third


@inlined
def _merge(tape: Tape, at: int, state: int, matrix: FloatArray) -> None:
    moments, size, total = tape.moments[at, state], tape.moments.shape[2] - 1, 0.0
    for old in range(len(matrix)):
        total += tape.filtered[at - 1, old] * matrix[old, state]
    tape.predicted[at, state] = total
    for old in range(len(matrix)):
        joint, own = tape.filtered[at - 1, old] * matrix[old, state], tape.moments[at - 1, old]
        if joint > 0:
            for i in range(size + 1):
                add_row(moments, i, joint / total, own, i)
    for old in range(len(matrix)):
        joint = tape.filtered[at - 1, old] * matrix[old, state]
        if 0 < joint < total:
            copy_row(tape.spare, 0, tape.moments[at - 1, old], size)
            add_row(tape.spare, 0, -1.0, moments, size)
            for i in range(size):
                add_row(moments, i, joint / total * tape.spare[0, i], tape.spare, 0)
    copy_row(tape.mixed[at], state, moments, size)


@inlined
def _advance(moments: FloatArray, on: Dynamics, state: int, gap: float, curve: float) -> None:
    factors, size = len(on.rate), len(moments) - 1
    for f in range(factors):
        for g in range(factors):
            moments[2 * factors + f, 2 * factors + g] -= on.decay[f, g]
    for f in range(factors):
        slope, part, kept = factors + f, 2 * factors + f, math.exp(-on.rate[f] * gap)
        add_row(moments, f, gap, moments, slope)
        scale_row(moments, part, kept)
        for i in range(size + 1):
            moments[i, f] += gap * moments[i, slope]
            moments[i, part] *= kept
        moments[size, f] += gap * on.pace[state, f] + curve * on.curvature[f]
    for f in range(factors):
        for g in range(factors):
            moments[f, g] += gap * on.volatility[state] * on.walk[f, g]
            moments[2 * factors + f, 2 * factors + g] += on.decay[f, g]
        moments[f, f] += on.bend[f] * gap**3 / 3
        moments[f, factors + f] += on.bend[f] * gap**2 / 2
        moments[factors + f, f] += on.bend[f] * gap**2 / 2
        moments[factors + f, factors + f] += on.bend[f] * gap


@inlined
def _project(
    moments: FloatArray, loadings: FloatArray, gains: FloatArray, outcome: int
) -> tuple[float, float]:
    """An outcome's offset and its variance. Its row of `gains` is filled in."""
    factors, offset, variance = loadings.shape[1], 0.0, 0.0
    clear_row(gains, outcome)
    for f in range(factors):
        loading = loadings[outcome, f]
        if loading != 0:
            offset += loading * (moments[3 * factors, f] + moments[3 * factors, 2 * factors + f])
            add_row(gains, outcome, loading, moments, f)
            add_row(gains, outcome, loading, moments, 2 * factors + f)
    for f in range(factors):
        variance += loadings[outcome, f] * (gains[outcome, f] + gains[outcome, 2 * factors + f])
    return offset, max(variance, 0.0)


@inlined
def _observe(
    tape: Tape, at: int, inner: int, row: int, records: Records, on: Dynamics, noise: Noise
) -> float:
    moments, gains, size = tape.moments[at, inner], tape.gains[at, inner], 3 * len(on.rate)
    state, log_density, nodes = records.owners[inner], 0.0, noise.scales.shape[1]
    for outcome in range(len(on.loadings)):
        residual, side = records.residual[row, state, outcome], records.side[row, outcome]
        if math.isnan(residual):
            continue
        offset, spread = _project(moments, on.loadings, gains, outcome)
        error, own = residual - offset, noise.variance[state, outcome]
        terms = tape.terms[at, inner * len(on.loadings) + outcome]
        # This keeps a mixture's density from underflowing.
        shift = (
            error**2 / (spread + own * noise.scales[outcome, nodes - 1]) / 2 if side == 0 else 0.0
        )
        total = first = second = 0.0
        if side >= AT_RISK:
            log_total, first, second, terms[0, 3], terms[0, 4] = spell(
                -error, spread, side - AT_RISK
            )
            total, shift, terms[0, 1], terms[0, 2] = 1.0, -log_total, first, second
        for node in range(nodes if side < AT_RISK else 0):
            found = _derivatives(error, spread + own * noise.scales[outcome, node], side, shift)
            terms[node, 0], terms[node, 1], terms[node, 2], terms[node, 3], terms[node, 4] = found
            weight = noise.weights[outcome, node]
            total += weight * found[0]
            first += weight * found[1]
            second += weight * found[2]
        slope = first / total
        curvature = slope * slope - second / total
        log_density += math.log(total) - shift
        kept = tape.scalars[at, inner]
        kept[outcome, 0], kept[outcome, 1], kept[outcome, 2] = slope, curvature, total
        for i in range(size):
            add_row(moments, i, -curvature * gains[outcome, i], gains, outcome)
        add_row(moments, size, slope, gains, outcome)
    return log_density


@internal
def _note_offsets(
    moments: FloatArray, loadings: FloatArray, gains: FloatArray, kept: FloatArray, place: int
) -> None:
    for outcome in range(len(loadings)):
        kept[outcome, place], kept[outcome, place + 1] = _project(moments, loadings, gains, outcome)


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
            moments, gains = tape.moments[at, inner], tape.gains[at, inner]
            for i in range(len(moments)):
                clear_row(moments, i)
            if at:
                _merge(tape, at, inner, records.matrices[records.moves[row]])
                _advance(moments, on, records.owners[inner], records.gap[row], records.curve[row])
            else:
                tape.predicted[at, inner] = records.initial[inner]
                _place(moments, on.start, ZERO)
                _place(moments, on.decay, away)
            if offsets:
                _note_offsets(moments, on.loadings, gains, tape.offsets[at, inner], ZERO)
            tape.table[at, inner] = records.pins[row, inner]
            if tape.predicted[at, inner] > 0:
                tape.table[at, inner] += _observe(tape, at, inner, row, records, on, noise)
                top = max(top, tape.table[at, inner])
            if offsets:
                _note_offsets(moments, on.loadings, gains, tape.offsets[at, inner], ZERO + 2)
        for inner in range(states):
            density = math.exp(min(tape.table[at, inner] - top, 0.0)) if top > -math.inf else 0.0
            tape.filtered[at, inner] = tape.predicted[at, inner] * density
            total += tape.filtered[at, inner]
        for inner in range(states):
            tape.filtered[at, inner] /= total if total > 0 else 1.0
        log_likelihood += top + math.log(total)
    return log_likelihood


@internal
def _place(moments: FloatArray, block: FloatArray, corner: int) -> None:
    for i in range(len(block)):
        for j in range(len(block)):
            moments[corner + i, corner + j] = block[i, j]


@compiled
def switching_filter(
    records: Records, on: Dynamics, noise: Noise
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]:
    """Each patient's log-likelihood; by row and inner state, the log-density given the past, the
    probability before and after the row, and the tape's offsets; and the last rows' means and
    variances of the continuous state."""
    tape, (rows, states) = blank_tape(records, on, noise), records.pins.shape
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
                final[0, patient, inner, i] = tape.moments[last - first - 1, inner, size, i]
                final[1, patient, inner, i] = tape.moments[last - first - 1, inner, i, i]
        first = last
    return log_likelihood, table, chances, offsets, final
