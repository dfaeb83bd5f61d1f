"""What a visit's observed items say about its absent ones, from the precision matrix.

Working from the precision costs a factorisation only as large as the number of absent items.
"""

from typing import NamedTuple

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.kernels.compile import allocating, internal
from sojourn.kernels.dense import eliminate, invert

# A visit with less weight than this in a state adds nothing to that state's sums.
NEGLIGIBLE = 1e-14


class Absence(NamedTuple):
    """Working space, filled as far as there are absent items."""

    items: IntArray
    upper: FloatArray  # the Cholesky factor of their block of the precision
    covariance: FloatArray  # theirs, given the observed items
    spare: FloatArray


@allocating
def make_absence(size: int) -> Absence:
    """For up to `size` items."""
    return Absence(
        np.empty(size, np.int64), np.empty((size, size)), np.empty((size, size)), np.empty(size)
    )


@internal
def find(absence: Absence, absent: BoolArray) -> int:
    """List the absent items, and count them."""
    count = 0
    for item in range(len(absent)):
        absence.items[count] = item
        count += absent[item]
    return count


@internal
def factorise(absence: Absence, count: int, precision: FloatArray) -> float:
    """Fill `upper`, and return the log-determinant of that block."""
    for a in range(count):
        for b in range(a, count):
            absence.upper[a, b] = precision[absence.items[a], absence.items[b]]
    return eliminate(absence.upper, count, count, count, absence.spare)


@internal
def condition(absence: Absence, count: int, precision: FloatArray) -> None:
    """Fill `covariance`."""
    factorise(absence, count, precision)
    invert(absence.upper, count, absence.covariance)
