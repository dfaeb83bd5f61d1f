"""Data and parameters in standard units, as the arithmetic takes them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.kernels.dense import whiten
from sojourn.kernels.lanes import WIDE
from sojourn.model.families.gaussian.scales import Scales, checked_values
from sojourn.model.priors import LOG_2PI


@dataclass(frozen=True, eq=False)
class Visits:
    """The rows that have an outcome.

    Attributes:
        values: (visits, outcomes). Where `absent`, any finite number: it cancels.
        design: (visits, terms): a constant, the `by_state` terms, then the `shared` ones.
        incomplete: The visits with an absent item, those with the same items absent together.
    """

    values: FloatArray
    absent: BoolArray
    design: FloatArray
    incomplete: IntArray

    @cached_property
    def joined(self) -> FloatArray:
        """The design, and then the values."""
        return np.hstack([self.design, self.values])

    @cached_property
    def columns(self) -> tuple[FloatArray, FloatArray]:
        """The values, NaN where absent, and the design, each with visits along the last axis.

        Zeros fill them up to a whole number of wide lanes.
        """
        values = np.where(self.absent, np.nan, self.values) if len(self.incomplete) else self.values
        columns = np.zeros((values.shape[1] + self.design.shape[1], -(-len(values) // WIDE) * WIDE))
        own, design = columns[: values.shape[1]], columns[values.shape[1] :]
        own[:, : len(values)], design[:, : len(values)] = values.T, self.design.T
        return own, design


@dataclass(frozen=True, eq=False)
class GaussianRows:
    """A cohort, with a line for every row.

    Attributes:
        seen: The row of each visit.
        constant: What each visit's log-density owes to its units and to 2 pi.
        design: As that of the visits, for every row.
        offset: (rows, outcomes): what latents add to the means, and so have taken from the values.
    """

    codes: IntArray
    seen: IntArray
    visits: Visits
    constant: FloatArray
    design: FloatArray
    offset: FloatArray | None = None

    @classmethod
    def of(cls, data: Cohort, scales: Scales, design: FloatArray) -> Self:
        """The data in standard units."""
        seen = np.flatnonzero(data.observed)
        values = checked_values(data).take(seen, axis=0)
        values -= scales.centre
        values /= scales.scale
        absent = np.isnan(values)
        visit, item = np.divmod(np.flatnonzero(absent), values.shape[1])
        values[visit, item] = 0.0
        units = -0.5 * LOG_2PI - np.log(scales.scale)
        incomplete = _by_pattern(absent, np.flatnonzero(np.bincount(visit)))
        visits = Visits(values, absent, design.take(seen, axis=0), incomplete)
        constant = units.sum() - np.bincount(visit, units[item], len(seen))
        return cls(np.arange(len(data)), seen, visits, constant, design)

    def shifted(self, index: IntArray, offset: FloatArray) -> Self:
        """The rows at `index`, with this `offset`."""
        place = np.full(len(self.codes), -1)
        place[self.seen] = np.arange(len(self.seen))
        seen = np.flatnonzero(place[index] >= 0)
        visit, design = place[index[seen]], self.design.take(index, axis=0)
        absent = self.visits.absent.take(visit, axis=0)
        incomplete = self.visits.incomplete
        if len(incomplete):
            incomplete = _by_pattern(absent, np.flatnonzero(absent.any(axis=1)))
        values = self.visits.values.take(visit, axis=0) - offset.take(seen, axis=0)
        visits = Visits(values, absent, design.take(seen, axis=0), incomplete)
        return type(self)(np.arange(len(index)), seen, visits, self.constant[visit], design, offset)

    def at_visits(self, by_row: FloatArray) -> FloatArray:
        """The rows that have an outcome."""
        return by_row if len(self.seen) == len(self.codes) else by_row[self.seen]

    def at_rows(self, by_visit: FloatArray) -> FloatArray:
        """The inverse of `at_visits`, with 0 in the other rows."""
        if len(self.seen) == len(self.codes):
            return by_visit
        by_row = np.zeros((len(self.codes), *by_visit.shape[1:]))
        by_row[self.seen] = by_visit
        return by_row


def _by_pattern(absent: BoolArray, visits: IntArray) -> IntArray:
    return np.asarray(visits[np.lexsort(np.packbits(absent[visits], axis=1).T)])


class Noise(NamedTuple):
    """Each state's covariance as (states, groups, size, size), and what follows from it.

    Outcomes in different groups are independent. A full covariance is one group, and a diagonal
    one has a group for each outcome.
    """

    covariance: FloatArray
    whitening: FloatArray
    precision: FloatArray
    log_determinant: FloatArray  # (states, groups)

    @classmethod
    def of(cls, covariance: FloatArray) -> "Noise":
        """Factorise each matrix. Every block of patients asks for the same ones in turn."""
        return _factorised(covariance.tobytes(), covariance.shape)

    def take(self, states: IntArray) -> "Noise":
        """That of these states."""
        return Noise(*(array[states] for array in self))


@lru_cache(maxsize=4)
def _factorised(content: bytes, shape: tuple[int, ...]) -> Noise:
    covariance = np.frombuffer(content).reshape(shape).copy()
    upper, log_determinant = whiten(covariance.reshape(-1, *shape[2:]))
    upper = upper.reshape(shape)
    return Noise(covariance, upper, upper @ upper.mT, log_determinant.reshape(shape[:2]))


class Standard(NamedTuple):
    """The parameters. Each state holds its own copy of the shared coefficients."""

    coefficients: FloatArray  # (states, terms, outcomes)
    noise: Noise

    def take(self, states: IntArray) -> "Standard":
        """Those of these states."""
        return Standard(self.coefficients[states], self.noise.take(states))


class Moments(NamedTuple):
    """By state, weighted sums of the products of residuals and terms, absent items filled in."""

    scatter: FloatArray  # (states, groups, size, size)
    cross: FloatArray  # (states, terms, outcomes)
    gram: FloatArray  # (states, terms, terms)
