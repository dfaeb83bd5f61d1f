"""Densities and moments of correlated outcomes."""

import math

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.kernels.compile import compiled
from sojourn.kernels.dense import ZERO, add_rows, dot
from sojourn.kernels.tiles import VISITS, add_products, make_tile, put, squared_lengths
from sojourn.model.families.gaussian import absent as gaps
from sojourn.model.families.gaussian.rows import Moments, Noise, Visits


def log_density(visits: Visits, coefficients: FloatArray, noise: Noise) -> FloatArray:
    """(visits, states), less the constant."""
    whitening = noise.whitening[:, 0]
    maps = np.concatenate([-coefficients @ whitening, whitening], axis=1)
    if len(visits.incomplete):
        deviance = np.empty((len(maps), len(visits.values)))
        for row, own, root, precision in zip(
            deviance, maps, whitening, noise.precision, strict=True
        ):
            white = visits.joined @ own
            np.vecdot(white, white, out=row)
            _marginalise(white, root, precision[0], visits.absent, visits.incomplete, row)
    else:
        deviance = squared_lengths(visits.joined, maps)
    return np.ascontiguousarray(-0.5 * (deviance + noise.log_determinant).T)


def moments(visits: Visits, coefficients: FloatArray, noise: Noise, weights: FloatArray) -> Moments:
    """An absent item counts with its mean and variance given the others."""
    terms, width = visits.design.shape[1], visits.joined.shape[1]
    sums = np.zeros((len(coefficients), width, width))
    absent = visits.absent if len(visits.incomplete) else visits.absent[:0]
    for state, (total, weight) in enumerate(zip(sums, weights.T.copy(), strict=True)):
        _add_scatter(
            visits.joined, absent, -coefficients[state], noise.precision[state, 0], weight, total
        )
    sums = np.where(np.tri(width, dtype=bool), sums.mT, sums)
    return Moments(sums[:, None, terms:, terms:], sums[:, :terms, terms:], sums[:, :terms, :terms])


@compiled
def _marginalise(
    white: FloatArray,
    whitening: FloatArray,
    precision: FloatArray,
    absent: BoolArray,
    incomplete: IntArray,
    deviance: FloatArray,
) -> None:
    """Integrate the absent items out of each incomplete visit's deviance."""
    size = len(precision)
    absence, pull = gaps.make_absence(size), np.empty(size)
    count, log_determinant = ZERO, 0.0
    for place, visit in enumerate(incomplete):
        changed, before = place == 0, incomplete[place - 1]
        for item in range(size):
            changed |= absent[visit, item] != absent[before, item]
        if changed:
            count = gaps.find(absence, absent[visit])
            log_determinant = gaps.factorise(absence, count, precision)
        deviance[visit] += log_determinant
        for a in range(count):
            rest = dot(whitening[absence.items[a]], white[visit])
            for b in range(a):
                rest -= absence.upper[b, a] * pull[b]
            pull[a] = rest / absence.upper[a, a]
            deviance[visit] -= pull[a] ** 2


@compiled
def _add_scatter(
    joined: FloatArray,
    absent: BoolArray,
    negated: FloatArray,
    precision: FloatArray,
    weights: FloatArray,
    scatter: FloatArray,
) -> None:
    """Add the weighted products of terms and residuals to the upper triangle of `scatter`.

    `absent` is empty if there are no absent items.
    """
    terms, used = len(negated), ZERO
    tile, line = make_tile(len(scatter)), np.empty(len(scatter))
    absence = gaps.make_absence(len(precision))
    for visit, weight in enumerate(weights):
        if weight < gaps.NEGLIGIBLE:
            continue
        root = math.sqrt(weight)
        for column in range(len(line)):
            line[column] = root * joined[visit, column]
        add_rows(line[terms:], line[:terms], negated, ZERO, ZERO)
        if count := gaps.find(absence, absent[visit]) if len(absent) else ZERO:
            gaps.condition(absence, count, precision)
            gaps.complete(absence, count, precision, line[terms:])
            for a in range(count):
                for b in range(count):
                    row, column = terms + absence.items[a], terms + absence.items[b]
                    scatter[row, column] += weight * absence.covariance[a, b]
        put(tile, used, line)
        used += 1
        if used == VISITS:
            add_products(scatter, tile, used)
            used = ZERO
    add_products(scatter, tile, used)
