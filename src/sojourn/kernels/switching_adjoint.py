"""The exact gradient of the switching filter's log-likelihood, by running it backwards.

A name that begins with `by` holds the derivative of the log-likelihood in what it names.
"""

import math
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.kernels.compile import compiled, inlined, internal
from sojourn.kernels.dense import clear
from sojourn.kernels.padded import add_row, clear_row, copy_row, dot_rows, scale_row
from sojourn.kernels.switching import AT_RISK, Dynamics, Noise, Records, Tape, blank_tape, run

# The rows of the tape's `spare`.
AWAY, BY_GAIN = range(2)


class Gradient(NamedTuple):
    """Zeros to add to. Each of the first twelve is a field of `Dynamics` or `Noise`, by patient.

    `first` and `counts` are in the logs of the chain's probabilities, as expected counts are.
    """

    start: FloatArray
    walk: FloatArray
    bend: FloatArray
    decay: FloatArray
    rate: FloatArray
    pace: FloatArray
    curvature: FloatArray
    volatility: FloatArray
    loadings: FloatArray
    variance: FloatArray
    scales: FloatArray
    weights: FloatArray
    residual: FloatArray
    first: FloatArray
    counts: FloatArray


class Cell(NamedTuple):
    """One row in one inner state: its `moments`, which are wound back, and the derivatives."""

    patient: int
    row: int
    at: int
    inner: int
    state: int
    moments: FloatArray
    by_moments: FloatArray


@inlined
def _noise(
    cell: Cell,
    outcome: int,
    at_risk: bool,
    tape: Tape,
    by_kept: tuple[float, float, float],
    noise: Noise,
    by: Gradient,
) -> tuple[float, float]:
    """From the log-density, slope and curvature to the offset and its variance."""
    kept, (by_log, by_slope, by_curvature) = tape.scalars[cell.at, cell.inner], by_kept
    slope, curvature, inverse = kept[outcome, 0], kept[outcome, 1], 1 / kept[outcome, 2]
    terms = tape.terms[cell.at, cell.inner * len(kept) + outcome]
    by_first, by_second = (by_slope + 2 * slope * by_curvature) * inverse, -by_curvature * inverse
    by_total = by_log * inverse - by_first * slope - by_second * (slope * slope - curvature)
    by_offset = by_spread = by_own = 0.0
    for node in range(1 if at_risk else len(terms)):
        a, b, c, d, e = (
            terms[node, 0],
            terms[node, 1],
            terms[node, 2],
            terms[node, 3],
            terms[node, 4],
        )
        weight = 1.0 if at_risk else noise.weights[outcome, node]
        by_offset += weight * (by_total * b + by_first * c + by_second * d)
        # By the heat equation, a derivative in the variance is half the second in the mean.
        by_variance = weight * (by_total * c + by_first * d + by_second * e) / 2
        by_spread += by_variance
        if not at_risk:
            by_own += by_variance * noise.scales[outcome, node]
            by.scales[cell.patient, outcome, node] += (
                by_variance * noise.variance[cell.state, outcome]
            )
            by.weights[cell.patient, outcome, node] += by_total * a + by_first * b + by_second * c
    by.variance[cell.patient, cell.state, outcome] += by_own
    return by_offset, by_spread


@inlined
def _unobserve(
    cell: Cell,
    tape: Tape,
    by_log: float,
    records: Records,
    on: Dynamics,
    noise: Noise,
    by: Gradient,
) -> None:
    patient, row, at, inner, state, moments, by_moments = cell
    gains, kept, spare = tape.gains[at, inner], tape.scalars[at, inner], tape.spare
    size, away = len(moments) - 1, len(on.start)
    for outcome in range(len(on.loadings) - 1, -1, -1):
        if math.isnan(records.residual[row, state, outcome]):
            continue
        slope, curvature = kept[outcome, 0], kept[outcome, 1]
        clear_row(spare, BY_GAIN)
        by_curvature = 0.0
        for i in range(size):
            product = dot_rows(by_moments, i, gains, outcome)
            by_curvature -= product * gains[outcome, i]
            spare[BY_GAIN, i] = slope * by_moments[size, i] - 2 * curvature * product
            add_row(moments, i, curvature * gains[outcome, i], gains, outcome)
        add_row(moments, size, -slope, gains, outcome)
        by_kept = by_log, dot_rows(by_moments, size, gains, outcome), by_curvature
        at_risk = records.side[row, outcome] >= AT_RISK
        by_offset, by_spread = _noise(cell, outcome, at_risk, tape, by_kept, noise, by)
        by.residual[row, state, outcome] -= by_offset
        for f in range(len(on.rate)):
            spare[BY_GAIN, f] += by_spread * on.loadings[outcome, f]
            spare[BY_GAIN, away + f] += by_spread * on.loadings[outcome, f]
        for f in range(len(on.rate)):
            loading, total = on.loadings[outcome, f], 0.0
            for i in range(f, size, away):
                total += by_offset * moments[size, i] + by_spread * gains[outcome, i]
                total += dot_rows(moments, i, spare, BY_GAIN)
                if loading != 0:
                    add_row(by_moments, i, loading / 2, spare, BY_GAIN)
                    for j in range(size):
                        by_moments[j, i] += loading / 2 * spare[BY_GAIN, j]
                    by_moments[size, i] += by_offset * loading
            by.loadings[patient, outcome, f] += total


@inlined
def _retreat(cell: Cell, on: Dynamics, gap: float, curve: float, by: Gradient) -> None:
    patient, _, _, _, state, moments, by_moments = cell
    factors, size, away = len(on.rate), len(moments) - 1, len(on.start)
    for f in range(factors):
        slope, part, by_volatility = factors + f, away + f, 0.0
        by.pace[patient, state, f] += gap * by_moments[size, f]
        by.curvature[patient, f] += curve * by_moments[size, f]
        by.bend[patient, f] += gap * (
            by_moments[f, f] * gap**2 / 3 + by_moments[f, slope] * gap + by_moments[slope, slope]
        )
        by_log_kept = by_moments[size, part] * moments[size, part]
        by_log_kept += 2 * dot_rows(by_moments, part, moments, part)
        for g in range(factors):
            by.walk[patient, f, g] += gap * on.volatility[state] * by_moments[f, g]
            by_volatility += gap * on.walk[f, g] * by_moments[f, g]
            by.decay[patient, f, g] += by_moments[part, away + g]
            by_log_kept -= 2 * by_moments[part, away + g] * on.decay[f, g]
        by.volatility[patient, state] += by_volatility
        by.rate[patient, f] -= gap * by_log_kept
    for f in range(factors):
        slope, part, kept = factors + f, away + f, math.exp(-on.rate[f] * gap)
        add_row(by_moments, slope, gap, by_moments, f)
        scale_row(by_moments, part, kept)
        for i in range(size + 1):
            by_moments[i, slope] += gap * by_moments[i, f]
            by_moments[i, part] *= kept
    for f in range(factors):
        for g in range(factors):
            by.decay[patient, f, g] -= by_moments[away + f, away + g]


@inlined
def _unmerge(cell: Cell, tape: Tape, old: int, share: float, by_old: FloatArray) -> float:
    """Pass the derivatives to an `old` state in the row before, and return that in its `share`."""
    by_moments, own, spare = cell.by_moments, tape.moments[cell.at - 1, old], tape.spare
    size, total = len(own) - 1, 0.0
    for i in range(size + 1):
        add_row(by_old, i, share, by_moments, i)
    if len(tape.table[0]) == 1:  # with one state the share is fixed
        return total
    copy_row(spare, AWAY, own, size)
    add_row(spare, AWAY, -1.0, tape.mixed[cell.at], cell.inner)
    for i in range(size):
        product = dot_rows(by_moments, i, spare, AWAY)
        total += dot_rows(by_moments, i, own, i) + (by_moments[size, i] + product) * spare[AWAY, i]
        by_old[size, i] += 2 * share * product
    return total


@internal
def _add_block(target: FloatArray, by_moments: FloatArray, corner: int) -> None:
    for i in range(len(target)):
        for j in range(len(target)):
            target[i, j] += by_moments[corner + i, corner + j]


@compiled
def differentiate(records: Records, on: Dynamics, noise: Noise, by: Gradient) -> FloatArray:
    """Each patient's log-likelihood. Its derivatives are added to `by`."""
    tape = blank_tape(records, on, noise)
    log_likelihood, states = np.zeros(len(records.ends)), len(records.owners)
    # Those for this row and for the one before take turns.
    by_moments, by_logs = np.zeros((2, *tape.moments.shape[1:])), np.zeros((2, states))
    shares, first = np.zeros((2, states)), 0
    for patient in range(len(records.ends)):
        last = records.ends[patient]
        log_likelihood[patient] = run(tape, first, last, records, on, noise, np.bool_(False))
        _run_back(tape, patient, first, last, records, on, noise, by, by_moments, by_logs, shares)
        first = last
    return log_likelihood


@internal
def _run_back(
    tape: Tape,
    patient: int,
    first: int,
    last: int,
    records: Records,
    on: Dynamics,
    noise: Noise,
    by: Gradient,
    by_moments: FloatArray,
    by_logs: FloatArray,
    shares: FloatArray,
) -> None:
    states = len(records.owners)
    clear(by_moments)
    clear(by_logs)
    for at in range(last - first - 1, -1, -1):
        row, rest, now, before = first + at, 1.0, at % 2, 1 - at % 2
        clear(by_moments[before])
        for inner in range(states):
            rest -= by_logs[now, inner]
            by_logs[before, inner] = 0.0
        for inner in range(states):
            if not tape.filtered[at, inner] > 0:
                continue
            by_log, state = (
                by_logs[now, inner] + rest * tape.filtered[at, inner],
                records.owners[inner],
            )
            cell = Cell(
                patient, row, at, inner, state, tape.moments[at, inner], by_moments[now, inner]
            )
            _unobserve(cell, tape, by_log, records, on, noise, by)
            if at == 0:
                _add_block(by.start[patient], cell.by_moments, at)
                _add_block(by.decay[patient], cell.by_moments, len(on.start))
                by.first[inner] += by_log
                continue
            _retreat(cell, on, records.gap[row], records.curve[row], by)
            move, average = records.moves[row], 0.0
            for old in range(states):
                joint = tape.filtered[at - 1, old] * records.matrices[move, old, inner]
                share = shares[0, old] = joint / tape.predicted[at, inner]
                shares[1, old] = (
                    _unmerge(cell, tape, old, share, by_moments[before, old]) if share > 0 else 0.0
                )
                average += share * shares[1, old]
            for old in range(states):
                count = shares[0, old] * (shares[1, old] - average + by_log)
                by.counts[move, old, inner] += count
                by_logs[before, old] += count
