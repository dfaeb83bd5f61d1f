"""The exact gradient of the switching filter's log-likelihood, by running it backwards.

A name that begins with `by` holds the derivative of the log-likelihood in what it names.
"""

import math
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.kernels.compile import compiled, internal
from sojourn.kernels.survival import spell
from sojourn.kernels.switching import (
    AT_RISK,
    Dynamics,
    Noise,
    Records,
    Tape,
    blank_tape,
    derivatives,
    log_shift,
    run,
)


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
    """One row in one inner state: its moments, which are wound back, and the derivatives."""

    patient: int
    row: int
    state: int
    mean: FloatArray
    covariance: FloatArray
    by_mean: FloatArray
    by_covariance: FloatArray


@internal
def _noise(
    cell: Cell,
    outcome: int,
    side: float,
    kept: FloatArray,
    by_kept: tuple[float, float, float],
    noise: Noise,
    by: Gradient,
) -> tuple[float, float]:
    """From the log-density, slope and curvature to the offset and its variance."""
    error, spread, slope, curvature = kept[0], kept[1], kept[2], kept[3]
    own, scales = noise.variance[cell.state, outcome], noise.scales[outcome]
    shift, total = log_shift(error, spread + own * scales[-1], side), kept[4]
    by_log, by_slope, by_curvature = by_kept
    by_first = (by_slope + 2 * slope * by_curvature) / total
    by_second = -by_curvature / total
    by_total = by_log / total - by_first * slope - by_second * (slope * slope - curvature)
    if side >= AT_RISK:
        _, b, c, d, e = spell(-error, spread, side - AT_RISK)
        by_offset = by_total * b + by_first * c + by_second * d
        return by_offset, (by_total * c + by_first * d + by_second * e) / 2
    by_offset = by_spread = 0.0
    for node in range(len(scales)):
        a, b, c, d, e = derivatives(error, spread + own * scales[node], side, shift)
        weight = noise.weights[outcome, node]
        by_offset += weight * (by_total * b + by_first * c + by_second * d)
        # By the heat equation, a derivative in the variance is half the second in the mean.
        by_variance = weight * (by_total * c + by_first * d + by_second * e) / 2
        by_spread += by_variance
        by.variance[cell.patient, cell.state, outcome] += by_variance * scales[node]
        by.scales[cell.patient, outcome, node] += by_variance * own
        by.weights[cell.patient, outcome, node] += by_total * a + by_first * b + by_second * c
    return by_offset, by_spread


@internal
def _unobserve(
    cell: Cell,
    gains: FloatArray,
    scalars: FloatArray,
    by_log: float,
    records: Records,
    on: Dynamics,
    noise: Noise,
    by: Gradient,
    by_gain: FloatArray,
) -> None:
    patient, row, state, mean, covariance, by_mean, by_covariance = cell
    size, away = len(mean), len(on.start)
    for outcome in range(len(on.loadings) - 1, -1, -1):
        if math.isnan(records.residual[row, state, outcome]):
            continue
        gain, kept, loadings = gains[outcome], scalars[outcome], on.loadings[outcome]
        slope, curvature, by_slope, by_curvature = kept[2], kept[3], 0.0, 0.0
        for i in range(size):
            product = 0.0
            for j in range(size):
                product += by_covariance[i, j] * gain[j]
                covariance[i, j] += curvature * (gain[i] * gain[j])
            mean[i] -= slope * gain[i]
            by_slope += by_mean[i] * gain[i]
            by_curvature -= product * gain[i]
            by_gain[i] = slope * by_mean[i] - 2 * curvature * product
        by_kept, side = (by_log, by_slope, by_curvature), records.side[row, outcome]
        by_offset, by_spread = _noise(cell, outcome, side, kept, by_kept, noise, by)
        by.residual[row, state, outcome] -= by_offset
        for f in range(len(loadings)):
            by_gain[f] += by_spread * loadings[f]
            by_gain[away + f] += by_spread * loadings[f]
        for f in range(len(loadings)):
            for i in (f, away + f):
                if loadings[f] != 0:
                    by_mean[i] += by_offset * loadings[f]
                    for j in range(size):
                        by_covariance[i, j] += loadings[f] * by_gain[j] / 2
                        by_covariance[j, i] += loadings[f] * by_gain[j] / 2
                total = by_offset * mean[i] + by_spread * gain[i]
                for j in range(size):
                    total += covariance[i, j] * by_gain[j]
                by.loadings[patient, outcome, f] += total


@internal
def _retreat(cell: Cell, on: Dynamics, gap: float, curve: float, by: Gradient) -> None:
    patient, _, state, mean, covariance, by_mean, by_covariance = cell
    factors, size, away = len(on.rate), len(mean), len(on.start)
    for f in range(factors):
        slope, part = factors + f, away + f
        by.pace[patient, state, f] += gap * by_mean[f]
        by.curvature[patient, f] += curve * by_mean[f]
        by.bend[patient, f] += gap * (
            by_covariance[f, f] * gap**2 / 3
            + by_covariance[f, slope] * gap
            + by_covariance[slope, slope]
        )
        by_log_kept = by_mean[part] * mean[part]
        for i in range(size):
            by_log_kept += 2 * by_covariance[part, i] * covariance[part, i]
        for g in range(factors):
            by.walk[patient, f, g] += gap * on.volatility[state] * by_covariance[f, g]
            by.volatility[patient, state] += gap * on.walk[f, g] * by_covariance[f, g]
            by.decay[patient, f, g] += by_covariance[part, away + g]
            by_log_kept -= 2 * by_covariance[part, away + g] * on.decay[f, g]
        by.rate[patient, f] -= gap * by_log_kept
    for f in range(factors):
        slope, part, kept = factors + f, away + f, math.exp(-on.rate[f] * gap)
        by_mean[slope] += gap * by_mean[f]
        by_mean[part] *= kept
        for i in range(size):
            by_covariance[slope, i] += gap * by_covariance[f, i]
            by_covariance[part, i] *= kept
        for i in range(size):
            by_covariance[i, slope] += gap * by_covariance[i, f]
            by_covariance[i, part] *= kept
    for f in range(factors):
        for g in range(factors):
            by.decay[patient, f, g] -= by_covariance[away + f, away + g]


@internal
def _unmerge(
    cell: Cell,
    tape: Tape,
    at: int,
    shares: FloatArray,
    by_shares: FloatArray,
    by_means: FloatArray,
    by_covariances: FloatArray,
    mixed: FloatArray,
) -> float:
    """Pass the derivatives to the row before, and return the mean of those in the `shares`."""
    size, average = len(mixed), 0.0
    for old in range(len(shares)):
        by_shares[old] = 0.0
        if shares[old] > 0:
            own, spread, total = tape.mean[at - 1, old], tape.covariance[at - 1, old], 0.0
            for i in range(size):
                product = 0.0
                for j in range(size):
                    product += cell.by_covariance[i, j] * (own[j] - mixed[j])
                    total += cell.by_covariance[i, j] * spread[i, j]
                    by_covariances[old, i, j] += shares[old] * cell.by_covariance[i, j]
                total += (cell.by_mean[i] + product) * (own[i] - mixed[i])
                by_means[old, i] += shares[old] * (cell.by_mean[i] + 2 * product)
            by_shares[old] = total
            average += shares[old] * total
    return average


@internal
def _enter(cell: Cell, away: int, by: Gradient) -> None:
    for i in range(len(cell.mean)):
        for j in range(len(cell.mean)):
            if i < away and j < away:
                by.start[cell.patient, i, j] += cell.by_covariance[i, j]
            elif i >= away and j >= away:
                by.decay[cell.patient, i - away, j - away] += cell.by_covariance[i, j]


@compiled
def differentiate(records: Records, on: Dynamics, noise: Noise, by: Gradient) -> FloatArray:
    """Each patient's log-likelihood. Its derivatives are added to `by`."""
    tape, states, size = blank_tape(records, len(on.rate)), len(records.owners), 3 * len(on.rate)
    log_likelihood, first = np.zeros(len(records.ends)), 0
    shares, by_shares, by_gain = np.zeros(states), np.zeros(states), np.zeros(size)
    for patient in range(len(records.ends)):
        last = records.ends[patient]
        log_likelihood[patient] = run(tape, first, last, records, on, noise, np.bool_(False))
        later = np.zeros((states, size)), np.zeros((states, size, size)), np.zeros(states)
        for at in range(last - first - 1, -1, -1):
            by_means, by_covariances, by_logs = later
            later = np.zeros((states, size)), np.zeros((states, size, size)), np.zeros(states)
            row, rest = first + at, 1.0
            for inner in range(states):
                rest -= by_logs[inner]
            for inner in range(states):
                if not tape.filtered[at, inner] > 0:
                    continue
                by_log = by_logs[inner] + rest * tape.filtered[at, inner]
                cell = Cell(
                    patient,
                    row,
                    records.owners[inner],
                    tape.mean[at, inner],
                    tape.covariance[at, inner],
                    by_means[inner],
                    by_covariances[inner],
                )
                gains, scalars = tape.gains[at, inner], tape.scalars[at, inner]
                _unobserve(cell, gains, scalars, by_log, records, on, noise, by, by_gain)
                if at == 0:
                    _enter(cell, len(on.start), by)
                    by.first[inner] += by_log
                    continue
                _retreat(cell, on, records.gap[row], records.curve[row], by)
                move = records.moves[row]
                for old in range(states):
                    joint = tape.filtered[at - 1, old] * records.matrices[move, old, inner]
                    shares[old] = joint / tape.predicted[at, inner]
                mixed = tape.mixed[at, inner]
                average = _unmerge(cell, tape, at, shares, by_shares, later[0], later[1], mixed)
                for old in range(states):
                    count = shares[old] * (by_shares[old] - average + by_log)
                    by.counts[move, old, inner] += count
                    later[2][old] += count
        first = last
    return log_likelihood
