"""Log-linear effects of covariates on the moves between states."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.limits import within
from sojourn.data.pairs import Pairs, pair_matrix
from sojourn.errors import ModelError
from sojourn.terms.design import Terms, distance

# Each is a term's name and a group of moves.
Restrictions: TypeAlias = tuple[tuple[str, Pairs], ...]

MOST_COEFFICIENTS = 3000
NONE = -1
LOG_RANGE = 200.0  # no product of two such factors overflows


@dataclass(frozen=True, eq=False)
class Effects:
    """Each move has a weight, its intensity or its odds against staying, times exp(by @ terms).

    The coefficients are each move's log weight at the terms' means, then the effects of the
    standardised terms.

    Attributes:
        allowed: (states, states), with a true diagonal.
        slots: (moves, 1 + terms): the coefficient that each move takes for each column, or -1.
        typical: The terms' values for `generator`, `mean_stay` and `survivor`. See `Transition.at`.
    """

    allowed: BoolArray
    terms: Terms
    slots: IntArray
    typical: FloatArray

    @classmethod
    def of(
        cls,
        allowed: BoolArray,
        formula: str | None,
        data: Cohort | None,
        equal: Restrictions,
        only: Restrictions,
    ) -> Self:
        """The effects of a formula, learned from the rows that a move leaves."""
        if data is None or not formula:
            terms = Terms.assume(formula, role="by")
        else:
            filled = _carried(data, tuple(data.covariates.columns))
            terms = Terms.learn(formula, filled, role="by", needed=_left(data))
        moves = allowed & ~np.eye(len(allowed), dtype=bool)
        count = int(moves.sum()) * (1 + len(terms.names))
        within(count, MOST_COEFFICIENTS, "coefficients", "Allow fewer moves, or simplify `by`.")
        return cls(allowed, terms, _slots(moves, terms.names, equal, only), terms.centre)

    @cached_property
    def moves(self) -> tuple[IntArray, ...]:
        """The state that each move leaves, and the one that it enters."""
        return np.nonzero(self.allowed & ~np.eye(len(self.allowed), dtype=bool))

    @cached_property
    def size(self) -> int:
        """The number of coefficients."""
        return int(self.slots.max(initial=NONE)) + 1

    @property
    def restricted(self) -> bool:
        """Whether any effects are tied together or left out."""
        return self.size < self.slots.size

    @cached_property
    def distance(self) -> FloatArray:
        """From `reference` to the terms' means."""
        return distance(self.terms)

    @cached_property
    def reference(self) -> FloatArray:
        """The terms' values at which weights are reported: 0, unless that is far away."""
        return self.terms.centre - self.distance

    def design(self, data: Cohort) -> FloatArray:
        """(rows, terms): the values that drive the move into each row."""
        if not self.terms.names:
            return np.empty((len(data), 0))
        filled = _carried(data, self.terms.variables)
        design = np.roll(self.terms.matrix(filled, _left(data)), 1, axis=0)
        design[data.starts] = self.terms.centre
        return design

    def standardised(self, values: FloatArray) -> FloatArray:
        """A column of ones, then the terms on the scale of the coefficients."""
        scaled = (values - self.terms.centre) / self.terms.scale
        return np.column_stack([np.ones(len(values)), scaled])

    def factors(self, by: FloatArray, values: FloatArray) -> FloatArray:
        """What multiplies the weights at these values. Either may be a stack."""
        logs = np.einsum("...ijt,...t->...ij", by, values - self.reference)
        return np.asarray(np.exp(np.clip(logs, -LOG_RANGE, LOG_RANGE)))

    def pack(self, weights: FloatArray, by: FloatArray) -> FloatArray:
        """The coefficients for (states, states) weights and (states, states, terms) effects."""
        own = by[self.moves]
        vector = np.zeros(self.size + 1)  # the last place takes what has no slot
        vector[self.slots[:, 1:]] = own * self.terms.scale
        logs = np.log(np.maximum(weights[self.moves], 1e-300))
        vector[: len(own)] = logs + own @ self.distance
        return vector[:-1]

    def unpack(self, vector: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The inverse of `pack`, also for a stack. Cells that are no move hold 0."""
        lead, moves = vector.shape[:-1], len(self.slots)
        slots, (sources, targets) = self.slots[:, 1:], self.moves
        own = vector[..., slots] * ((slots != NONE) / self.terms.scale)
        logs = vector[..., :moves] - own @ self.distance
        weights = np.zeros((*lead, *self.allowed.shape))
        by = np.zeros((*weights.shape, slots.shape[1]))
        weights[..., sources, targets] = np.exp(np.minimum(logs, LOG_RANGE)) * (
            logs > -3 * LOG_RANGE
        )
        by[..., sources, targets, :] = own
        return weights, by

    @cached_property
    def selection(self) -> FloatArray:
        """(moves, 1 + terms, coefficients): `slots` as a linear map."""
        return np.asarray(self.slots[..., None] == np.arange(self.size), dtype=float)

    def validate(self, by: FloatArray) -> None:
        """Refuse effects that the model cannot have."""
        if not np.allclose(self.unpack(self.pack(np.ones(self.allowed.shape), by))[1], by, atol=0):
            raise ModelError(
                "`by` must be 0 for staying and for each move that is barred or left out by "
                "`only`, and the same for moves that `equal` ties together."
            )


def distinct(table: FloatArray) -> tuple[FloatArray, IntArray]:
    """The distinct rows of a table in sorted order, and each row's place among them."""
    order = np.lexsort(table.T[::-1]) if table.shape[1] else np.arange(len(table))
    ordered = table[order]
    new = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])
    places = np.empty(len(table), np.int64)
    places[order] = np.cumsum(new) - 1
    return ordered[new], places


def _left(data: Cohort) -> BoolArray:
    """Whether each row has another after it."""
    left = np.ones(len(data), bool)
    left[data.ends - 1] = False
    return left


def _carried(data: Cohort, variables: tuple[str, ...]) -> Cohort:
    """The data with each patient's last covariates carried into rows that hold no visit."""
    if data.observed.all():
        return data
    columns = {name: data.covariates[name] for name in variables if name in data.covariates}
    filled = {
        name: column.where(data.observed, column.groupby(data.patient).ffill())
        for name, column in columns.items()
    }
    return replace(data, covariates=data.covariates.assign(**filled))


def _slots(
    moves: BoolArray, names: tuple[str, ...], equal: Restrictions, only: Restrictions
) -> IntArray:
    count = int(moves.sum())
    labels = np.arange(count * (1 + len(names))).reshape(1 + len(names), count)
    for term, group in equal:
        chosen = _chosen(moves, group, "equal")
        for column in _columns(names, term, "equal"):
            tied = np.isin(labels[column], labels[column, chosen])
            labels[column, tied] = labels[column, tied].min(initial=labels.size)
    kept: dict[int, BoolArray] = {}
    for term, group in only:
        for column in _columns(names, term, "only"):
            kept[column] = kept.get(column, False) | _chosen(moves, group, "only")
    for column, chosen in kept.items():
        labels[column, ~chosen] = NONE
    used = np.unique(labels[labels != NONE])
    return np.where(labels == NONE, NONE, np.searchsorted(used, labels)).T.copy()


def _chosen(moves: BoolArray, group: Pairs, option: str) -> BoolArray:
    stated = moves if group == "all" else pair_matrix(group, len(moves), option)
    if len(barred := np.argwhere(stated & ~moves) + 1):
        raise ModelError(f"`{option}` has {barred[0, 0]}-{barred[0, 1]}, which is no allowed move.")
    return stated[moves]


def _columns(names: tuple[str, ...], term: str, option: str) -> list[int]:
    """A term's columns, counting the intercept as 0. Categories and splines have several."""
    found = [k for k, name in enumerate(names, 1) if term in (name, name.rpartition("[")[0])]
    if not found:
        known = ", ".join(names) or "none"
        raise ModelError(f"`{option}` names `{term}`, but the terms of `by` are: {known}.")
    return found
