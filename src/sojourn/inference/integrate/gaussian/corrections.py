"""What absent items change in the sums behind the effects' posterior.

With P a state's precision and R = -P[absent, absent]^-1 P[absent, :], a visit's observed items
have precision P + P[:, absent] R, and its absent residuals move by R times any shift of them all.
"""

from typing import NamedTuple

import numpy as np

from sojourn.arrays import BoolArray, FloatArray
from sojourn.inference.integrate.gaussian.records import Records, fill_residual
from sojourn.kernels.compile import allocating, compiled, internal
from sojourn.kernels.dense import ZERO, add, add_rows, clear, dot
from sojourn.model.families.gaussian import absent as gaps

# States less likely than this at a visit go uncorrected.
UNLIKELY = 1e-10


class Room(NamedTuple):
    """Working space for one visit and group of outcomes."""

    absence: gaps.Absence
    slopes: FloatArray  # R
    shift: FloatArray  # the covariance of the visit's personal shift
    product: FloatArray


@allocating
def _make_room(size: int) -> Room:
    shape = (size, size)
    return Room(gaps.make_absence(size), np.empty(shape), np.empty(shape), np.empty(shape))


@internal
def _regress(room: Room, count: int, precision: FloatArray) -> None:
    """Fill `slopes`."""
    absence = room.absence
    gaps.condition(absence, count, precision)
    clear(room.slopes[:count])
    for a in range(count):
        for b in range(count):
            add(room.slopes[a], -absence.covariance[a, b], precision[absence.items[b]])


@internal
def _add_block(target: FloatArray, weight: float, source: FloatArray) -> None:
    for place in range(source.size):
        target.flat[place] += weight * source.flat[place]


@internal
def _regress_shift(
    room: Room, count: int, covariance: FloatArray, terms: FloatArray, gates: FloatArray
) -> None:
    """Fill `shift`, and `product` with `slopes` times it."""
    clear(room.shift)
    for q in range(len(terms)):
        for r in range(len(terms)):
            _add_block(room.shift, terms[q] * gates[q] * terms[r] * gates[r], covariance[q, r])
    clear(room.product[:count])
    for a in range(count):
        add_rows(room.product[a], room.slopes[a], room.shift, ZERO, ZERO)


@compiled
def correct_information(
    records: Records, weights: FloatArray, matrices: FloatArray, linear: FloatArray
) -> None:
    """Take back the precision and the pull that absent items were taken to give."""
    groups, _, terms, size = linear.shape
    room, residual, pull = _make_room(size), np.empty(size), np.empty(size)
    for visit in records.incomplete:
        patient = records.patient[visit]
        for group in range(groups):
            count = gaps.find(
                room.absence, records.absent[visit][group * size : (group + 1) * size]
            )
            for state in range(len(records.gates) if count else 0):
                if weights[visit, state] < UNLIKELY:
                    continue
                precision, gates = records.precision[state, group], records.gates[state]
                _regress(room, count, precision)
                fill_residual(records, visit, state, group * size, residual)
                clear(room.product)
                for item in range(size):
                    column = room.absence.spare[:count]
                    for a in range(count):
                        column[a] = precision[room.absence.items[a], item]
                    add_rows(room.product[item], column, room.slopes, ZERO, ZERO)
                    pull[item] = dot(room.product[item], residual)
                for q in range(terms):
                    weight = weights[visit, state] * records.terms[visit, q] * gates[q]
                    add(linear[group, patient, q], weight, pull)
                    for r in range(terms):
                        pair = weight * records.terms[visit, r] * gates[r]
                        _add_block(matrices[group, patient, q, r], pair, room.product)


@compiled
def correct_spread(
    records: Records, matters: BoolArray, covariance: FloatArray, spread: FloatArray
) -> None:
    """Where it `matters`, take back the deviance that absent items were taken to add."""
    size = records.precision.shape[2]
    room = _make_room(size)
    for visit in records.incomplete:
        for group in range(len(covariance)):
            count = gaps.find(
                room.absence, records.absent[visit][group * size : (group + 1) * size]
            )
            own = covariance[group, records.patient[visit]]
            for state in range(len(records.gates) if count else 0):
                if matters[visit, state]:
                    precision = records.precision[state, group]
                    _regress(room, count, precision)
                    _regress_shift(room, count, own, records.terms[visit], records.gates[state])
                    for a in range(count):
                        spread[visit, state] += dot(
                            room.product[a], precision[room.absence.items[a]]
                        )


@compiled
def correct_scatter(
    records: Records, weights: FloatArray, covariance: FloatArray, scatter: FloatArray
) -> None:
    """Absent items' residuals move with the observed ones', and not with their own shift."""
    size = records.precision.shape[2]
    room = _make_room(size)
    items = room.absence.items
    for visit in records.incomplete:
        for group in range(len(covariance)):
            count = gaps.find(
                room.absence, records.absent[visit][group * size : (group + 1) * size]
            )
            own = covariance[group, records.patient[visit]]
            for state in range(len(records.gates) if count else 0):
                weight, total = weights[visit, state], scatter[state, group]
                if weight < UNLIKELY:
                    continue
                _regress(room, count, records.precision[state, group])
                _regress_shift(room, count, own, records.terms[visit], records.gates[state])
                for a in range(count):
                    add(total[items[a]], weight, room.product[a])
                    for item in range(size):
                        total[item, items[a]] += weight * room.product[a, item]
                    for b in range(count):
                        total[items[a], items[b]] += weight * dot(room.product[a], room.slopes[b])
