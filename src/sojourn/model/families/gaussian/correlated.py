"""Densities and moments of correlated outcomes."""

import math
from typing import NamedTuple

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.kernels.compile import allocating, compiled, internal
from sojourn.kernels.dense import ZERO, add_rows, dot
from sojourn.kernels.tiles import VISITS, add_products, make_tile, put, squared_lengths
from sojourn.model.families.gaussian import absent as gaps
from sojourn.model.families.gaussian.rows import Moments, Noise, Visits


def log_density(visits: Visits, coefficients: FloatArray, noise: Noise) -> FloatArray:
    """(visits, states), less the constant."""
    maps = _whitening(coefficients, noise)
    deviance = squared_lengths(visits.joined, maps)
    if len(visits.incomplete):
        _marginalise(_blanks(visits, maps, noise), visits.joined, deviance)
    deviance += noise.log_determinant
    return np.asarray(np.multiply(deviance.T, -0.5, order="C"))


def moments(visits: Visits, coefficients: FloatArray, noise: Noise, weights: FloatArray) -> Moments:
    """An absent item counts with its mean and variance given the others."""
    terms, width = visits.design.shape[1], visits.joined.shape[1]
    blanks = _blanks(visits, _whitening(coefficients, noise), noise)
    sums = _scatter(blanks, visits.joined, (-coefficients.mT).copy(), weights.T.copy())
    sums = np.where(np.tri(width, dtype=bool), sums.mT, sums)
    return Moments(sums[:, None, terms:, terms:], sums[:, :terms, terms:], sums[:, :terms, :terms])


class Blanks(NamedTuple):
    """What the `incomplete` visits need. By state and item, `pulls` takes a visit's design and
    values to the precision times its residuals."""

    absent: BoolArray
    incomplete: IntArray
    precision: FloatArray
    pulls: FloatArray


def _whitening(coefficients: FloatArray, noise: Noise) -> FloatArray:
    """By state: the map from a visit's design and values to its whitened residuals."""
    whitening = noise.whitening[:, 0]
    return np.concatenate([-coefficients @ whitening, whitening], axis=1)


def _blanks(visits: Visits, maps: FloatArray, noise: Noise) -> Blanks:
    pulls = noise.whitening[:, 0] @ maps.mT if len(visits.incomplete) else maps
    return Blanks(visits.absent, visits.incomplete, noise.precision, np.ascontiguousarray(pulls))


@allocating
def _run_ends(blanks: Blanks) -> IntArray:
    """Where each run of incomplete visits with the same absent items ends."""
    absent, incomplete = blanks.absent, blanks.incomplete
    ends, runs = np.empty(len(incomplete), np.int64), 0
    for place in range(len(incomplete)):
        visit, before, changed = incomplete[place], incomplete[place - 1], place == 0
        for item in range(absent.shape[1]):
            changed |= absent[visit, item] != absent[before, item]
        runs += changed
        ends[runs - 1] = place + 1
    return ends[:runs]


@compiled
def _marginalise(blanks: Blanks, joined: FloatArray, deviance: FloatArray) -> None:
    """Integrate the absent items out of each incomplete visit's deviance."""
    absence, start = gaps.make_absence(blanks.absent.shape[1]), 0
    for end in _run_ends(blanks):
        count = gaps.find(absence, blanks.absent[blanks.incomplete[start]])
        for state in range(len(deviance)):
            log_determinant = gaps.factorise(absence, count, blanks.precision[state, 0])
            _subtract_pulls(
                absence,
                count,
                blanks.pulls[state],
                joined,
                blanks.incomplete[start:end],
                deviance[state],
            )
            for place in range(start, end):
                deviance[state, blanks.incomplete[place]] += log_determinant
        start = end


@internal
def _subtract_pulls(
    absence: gaps.Absence,
    count: int,
    pulls: FloatArray,
    joined: FloatArray,
    visits: IntArray,
    deviance: FloatArray,
) -> None:
    for visit in visits:
        for a in range(np.uint64(count)):
            rest = dot(pulls[absence.items[a]], joined[visit])
            for b in range(a):
                rest -= absence.upper[b, a] * absence.spare[b]
            absence.spare[a] = rest / absence.upper[a, a]
            deviance[visit] -= absence.spare[a] ** 2


@internal
def _add_tile(
    scatter: FloatArray, tile: FloatArray, weights: FloatArray, negated: FloatArray
) -> None:
    """Add the products of a tile's terms and residuals, using up the tile and its `weights`."""
    (outcomes, terms), used = negated.shape, len(weights)
    for at in range(np.uint64(used)):
        weights[at] = math.sqrt(weights[at])
    for row in range(terms + outcomes):
        line = tile[row][:used]
        for at in range(np.uint64(used)):
            line[at] *= weights[at]
        if row >= terms:
            add_rows(line, negated[row - terms], tile, ZERO, ZERO)
    add_products(scatter, tile, used)


@internal
def _add_visits(
    scatter: FloatArray,
    room: tuple[FloatArray, FloatArray, gaps.Absence],
    used: int,
    count: int,
    state: tuple[FloatArray, FloatArray, FloatArray, FloatArray],
    joined: FloatArray,
    visits: IntArray,
) -> int:
    """Put visits that lack the same `count` items on the tile, and return how full it then is."""
    (tile, held, absence), (negated, precision, pulls, weights) = room, state
    terms, total = negated.shape[1], 0.0
    for visit in visits:
        if weights[visit] < gaps.NEGLIGIBLE:
            continue
        if count and not total:
            gaps.condition(absence, count, precision)
        put(tile, used, joined[visit])
        for a in range(np.uint64(count)):
            pull = dot(pulls[absence.items[a]], joined[visit])
            for b in range(np.uint64(count)):
                tile[terms + absence.items[b], used] -= absence.covariance[a, b] * pull
        held[used], total, used = weights[visit], total + weights[visit], used + 1
        if used == VISITS:
            _add_tile(scatter, tile, held, negated)
            used = ZERO
    for a in range(count if total else 0):
        for b in range(count):
            row, column = terms + absence.items[a], terms + absence.items[b]
            scatter[row, column] += total * absence.covariance[a, b]
    return used


@compiled
def _scatter(
    blanks: Blanks, joined: FloatArray, negated: FloatArray, weights: FloatArray
) -> FloatArray:
    """By state, in the upper triangle: the weighted products of terms and residuals."""
    (visits, width), (absent, incomplete, precision, pulls) = joined.shape, blanks
    scatter, ends = np.zeros((len(negated), width, width)), _run_ends(blanks)
    room = make_tile(width), np.empty(VISITS), gaps.make_absence(absent.shape[1])
    complete, count = np.zeros(visits, np.int64), 0
    for visit in incomplete:
        complete[visit] = -1
    for visit in range(visits):
        if not complete[visit]:
            complete[count], count = visit, count + 1
    for state in range(len(negated)):
        own = negated[state], precision[state, 0], pulls[state], weights[state]
        used, start = (
            _add_visits(scatter[state], room, ZERO, ZERO, own, joined, complete[:count]),
            0,
        )
        for end in ends:
            lacking = gaps.find(room[2], absent[incomplete[start]])
            used = _add_visits(
                scatter[state], room, used, lacking, own, joined, incomplete[start:end]
            )
            start = end
        _add_tile(scatter[state], room[0], room[1][:used], negated[state])
    return scatter
