"""The ranges that parameters may take, each with its map to and from free real numbers.

Values are flat along their last axis, after any leading axes of a stack.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy import special

from sojourn.arrays import BoolArray, FloatArray, IntArray

# Where intervals are symmetric. "signed" is the log of the size, and "covariance" of variances.
Scale: TypeAlias = Literal["plain", "signed", "logit", "covariance"]
Transform: TypeAlias = Callable[[FloatArray], FloatArray]

# A cell that is not estimated.
FIXED = -1
# Stands for a rate or probability of 0, whose log would be infinite.
TINY = 1e-300


class Constraint(ABC):
    """A smooth one-to-one map between free coordinates and a parameter's values."""

    scale: Scale = "plain"

    @abstractmethod
    def cells(self, size: int) -> IntArray:
        """The cell, among `size`, that each free coordinate stands for."""

    @abstractmethod
    def free(self, value: FloatArray) -> FloatArray:
        """The free coordinates."""

    @abstractmethod
    def constrained(self, free: FloatArray) -> FloatArray:
        """The inverse of `free`."""

    @abstractmethod
    def violation(self, value: FloatArray) -> str | None:
        """What these values must do and do not, in words that follow "must"."""


@dataclass(frozen=True, eq=False)
class Link(Constraint):
    """Each cell lies between `low` and `high`, and is free after the function `forward`."""

    forward: Transform
    inverse: Transform
    low: float = -np.inf
    high: float = np.inf
    requirement: str = ""
    scale: Scale = "plain"

    def cells(self, size: int) -> IntArray:
        return np.arange(size)

    def free(self, value: FloatArray) -> FloatArray:
        return self.forward(value)

    def constrained(self, free: FloatArray) -> FloatArray:
        return self.inverse(free)

    def violation(self, value: FloatArray) -> str | None:
        return None if ((self.low <= value) & (value < self.high)).all() else self.requirement


def _log_above(least: FloatArray | float, value: FloatArray) -> FloatArray:
    return np.log(np.maximum(value - least, TINY))


def _exp_above(least: FloatArray | float, free: FloatArray) -> FloatArray:
    return least + np.exp(free)


def _logit(value: FloatArray) -> FloatArray:
    return np.asarray(special.logit(np.maximum(value, TINY)))


def above(least: float, *, strictly: bool = True) -> Link:
    """Values greater than `least`."""
    low = float(np.nextafter(least, np.inf)) if strictly else least
    words = f"be {'positive' if least == 0 else f'above {least:g}'}"
    maps = partial(_log_above, least), partial(_exp_above, least)
    return Link(*maps, low, np.inf, words if strictly else "not be negative", "signed")


def above_each(least: FloatArray) -> Link:
    """Positive values, which a fit keeps above their own `least`."""
    maps = partial(_log_above, least), partial(_exp_above, least)
    return Link(*maps, TINY, np.inf, "be positive", "signed")


REAL = Link(np.asarray, np.asarray)
POSITIVE, NON_NEGATIVE = above(0), above(0, strictly=False)
PROBABILITY = Link(_logit, special.expit, 0, 1, "lie in [0, 1)", "logit")
CORRELATION = Link(np.arctanh, np.tanh, float(np.nextafter(-1, 0)), 1, "lie in (-1, 1)")


@dataclass(frozen=True, eq=False)
class Tied(Constraint):
    """Cells share the free coordinate in their `slots`, or are FIXED at `fixed`.

    Given values are held to that only if there is a `requirement` to say so.
    """

    link: Link
    slots: IntArray
    fixed: FloatArray | float = 0.0
    requirement: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", self.link.scale)

    @classmethod
    def masked(cls, link: Link, estimated: BoolArray, fixed: FloatArray | float = 0.0) -> Self:
        """Only some cells are `estimated`, each on its own."""
        return cls(link, np.where(estimated.ravel(), np.cumsum(estimated) - 1, FIXED), fixed)

    @cached_property
    def _first(self) -> IntArray:
        slots, first = np.unique(self.slots, return_index=True)
        return np.asarray(first[slots != FIXED])

    def cells(self, size: int) -> IntArray:
        return self._first

    def free(self, value: FloatArray) -> FloatArray:
        return self.link.free(value[..., self._first])

    def constrained(self, free: FloatArray) -> FloatArray:
        padded = np.concatenate([self.link.constrained(free), np.zeros((*free.shape[:-1], 1))], -1)
        return np.where(self.slots == FIXED, self.fixed, padded[..., self.slots])

    def summed(self, by_cell: FloatArray) -> FloatArray:
        """A gradient in each cell's own free value, as one in the free coordinates."""
        return np.bincount(self.slots + 1, by_cell.ravel(), len(self._first) + 1)[1:].astype(float)

    def violation(self, value: FloatArray) -> str | None:
        if (problem := self.link.violation(value)) or not self.requirement:
            return problem
        agree = np.allclose(self.constrained(self.free(value)), value, atol=1e-250)
        return None if agree else self.requirement


@dataclass(frozen=True, eq=False)
class Simplex(Constraint):
    """Probabilities that sum to 1 over each row of `groups`, free as log-odds against its first.

    `groups` lists cells, padded with FIXED. Of the `size` cells, those not listed are 0.
    """

    groups: IntArray
    size: int
    scale: Scale = "logit"

    @classmethod
    def rows(cls, allowed: BoolArray) -> Self:
        """The allowed cells of a row, or of each row. A square's diagonal is the reference."""
        table = np.atleast_2d(allowed)
        first = np.eye(len(table), table.shape[1]) * (allowed.ndim - 1)
        order = np.argsort(-(table + first), axis=1, kind="stable")
        cells = np.where(table, np.arange(table.size).reshape(table.shape), FIXED)
        return cls(np.take_along_axis(cells, order, axis=1), table.size)

    @cached_property
    def listed(self) -> BoolArray:
        """The places in `groups` that hold a cell."""
        return np.asarray(self.groups != FIXED)

    @cached_property
    def _others(self) -> tuple[IntArray, ...]:
        group, place = np.nonzero(self.listed[:, 1:])
        return group, place + 1

    def cells(self, size: int) -> IntArray:
        return np.asarray(self.groups[self._others])

    def free(self, value: FloatArray) -> FloatArray:
        logs = np.log(np.maximum(value, TINY))
        return np.asarray(
            logs[..., self.groups[self._others]] - logs[..., self.groups[self._others[0], 0]]
        )

    def constrained(self, free: FloatArray) -> FloatArray:
        logs = np.where(self.listed, np.zeros(free.shape[:-1] + self.groups.shape), -np.inf)
        logs[..., self._others[0], self._others[1]] = free
        odds = np.exp(logs - logs.max(axis=-1, keepdims=True))
        value = np.zeros((*free.shape[:-1], self.size + 1))  # the last cell takes the padding
        value[..., self.groups] = odds / odds.sum(axis=-1, keepdims=True)
        return value[..., :-1]

    def score(self, value: FloatArray, counts: FloatArray) -> FloatArray:
        """The gradient of sum(counts * log(value)) in the free coordinates."""
        value, counts, cells = value.ravel(), counts.ravel(), self.cells(self.size)
        totals = (counts[self.groups] * self.listed).sum(axis=1)
        return np.asarray(counts[cells] - value[cells] * totals[self._others[0]])

    def violation(self, value: FloatArray) -> str | None:
        if np.delete(value, self.groups[self.listed]).any():
            return "be 0 for whatever the model does not allow"
        totals = (value[self.groups] * self.listed).sum(axis=1)
        if (value < 0).any() or not np.allclose(totals, 1, rtol=0, atol=1e-6):
            return "hold probabilities that sum to 1 in each row"
        return None


@dataclass(frozen=True, eq=False)
class Ordered(Constraint):
    """Runs of values that rise from 0, free as the logs of their gaps. `first` marks each start."""

    first: BoolArray

    def cells(self, size: int) -> IntArray:
        return np.flatnonzero(~self.first)

    def free(self, value: FloatArray) -> FloatArray:
        return _log_above(0, np.diff(value, prepend=0)[..., ~self.first])

    def constrained(self, free: FloatArray) -> FloatArray:
        gaps = np.zeros((*free.shape[:-1], len(self.first)))
        gaps[..., ~self.first] = np.exp(free)
        running = np.cumsum(gaps, axis=-1)
        return np.asarray(running - running[..., self.first][..., np.cumsum(self.first) - 1])

    def violation(self, value: FloatArray) -> str | None:
        rises = (np.diff(value, prepend=0)[~self.first] > 0).all()
        return None if rises else "rise from first to last in each item"


@dataclass(frozen=True, eq=False)
class Covariance(Constraint):
    """Matrices with `side` rows, free as Cholesky factors whose diagonals are logs."""

    side: int
    scale: Scale = "covariance"

    @cached_property
    def triangle(self) -> BoolArray:
        """A factor's free cells."""
        return np.tri(self.side, dtype=bool)

    def cells(self, size: int) -> IntArray:
        return np.flatnonzero(np.resize(self.triangle, size))

    def _matrices(self, value: FloatArray) -> FloatArray:
        return value.reshape(*value.shape[:-1], -1, self.side, self.side)

    def factor(self, free: FloatArray) -> FloatArray:
        """(..., matrices, side, side): the lower Cholesky factors."""
        triangles = free.reshape(*free.shape[:-1], -1, self.side * (self.side + 1) // 2)
        lower = np.zeros((*triangles.shape[:-1], self.side, self.side))
        lower[..., self.triangle] = triangles
        diagonal = np.einsum("...ii->...i", lower)
        diagonal[...] = np.exp(diagonal)
        return lower

    def free(self, value: FloatArray) -> FloatArray:
        lower = np.asarray(np.linalg.cholesky(self._matrices(value)), dtype=float)
        diagonal = np.einsum("...ii->...i", lower)
        diagonal[...] = np.log(diagonal)
        return lower[..., self.triangle].reshape(*value.shape[:-1], -1)

    def constrained(self, free: FloatArray) -> FloatArray:
        lower = self.factor(free)
        return (lower @ lower.mT).reshape(*free.shape[:-1], -1)

    def score(self, lower: FloatArray, by_factor: FloatArray) -> FloatArray:
        """A gradient in the cells of the factors `lower`, as one in the free coordinates."""
        scaled = by_factor * np.where(np.eye(self.side, dtype=bool), lower, 1.0)
        return scaled[..., self.triangle].ravel()

    def violation(self, value: FloatArray) -> str | None:
        matrices = self._matrices(value)
        variance = np.einsum("kii->ki", matrices)
        if (variance <= 0).any():
            return "hold only positive variances"
        correlation = matrices / np.sqrt(variance[:, :, None] * variance[:, None, :])
        if not np.allclose(correlation, correlation.mT, rtol=0, atol=1e-8):
            return "be symmetric"
        return "be positive definite" if (np.linalg.eigvalsh(correlation) < 1e-15).any() else None


@dataclass(frozen=True, eq=False)
class Correlation(Constraint):
    """One correlation matrix, free as the cells of its Cholesky factor over their row's last."""

    side: int

    @cached_property
    def _below(self) -> IntArray:
        return np.flatnonzero(np.tri(self.side, k=-1))

    def cells(self, size: int) -> IntArray:
        return self._below

    def free(self, value: FloatArray) -> FloatArray:
        lower = np.linalg.cholesky(value.reshape(*value.shape[:-1], self.side, self.side))
        scaled = lower / np.einsum("...ii->...i", lower)[..., None]
        return np.asarray(scaled.reshape(value.shape)[..., self._below])

    def constrained(self, free: FloatArray) -> FloatArray:
        flat = np.tile(np.eye(self.side).ravel(), (*free.shape[:-1], 1))
        flat[..., self._below] = free
        lower = flat.reshape(*free.shape[:-1], self.side, self.side)
        lower = lower / np.linalg.norm(lower, axis=-1, keepdims=True)
        return np.asarray((lower @ lower.mT).reshape(flat.shape))

    def violation(self, value: FloatArray) -> str | None:
        if not np.allclose(value[:: self.side + 1], 1):
            return "have 1 on its diagonal"
        return Covariance(self.side).violation(value)
