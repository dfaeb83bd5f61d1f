"""Log-linear effects of covariates on the moves between states."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.limits import within
from sojourn.data.pairs import Pairs, pair_matrix
from sojourn.errors import ModelError
from sojourn.model.constraints import FIXED, REAL, Tied
from sojourn.model.logit import choice_moments
from sojourn.terms.design import Terms, distance

# Each is a term's name and a group of moves.
Restrictions: TypeAlias = tuple[tuple[str, Pairs], ...]

MOST_COEFFICIENTS = 3000
LOG_RANGE, MAX_OFFSET = 200.0, 50.0  # no product of such factors overflows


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
        return cls.on(allowed, learned_before(formula, data, "by"), equal, only)

    @classmethod
    def on(
        cls, allowed: BoolArray, terms: Terms, equal: Restrictions = (), only: Restrictions = ()
    ) -> Self:
        """The effects of these terms."""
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
        return int(self.slots.max(initial=FIXED)) + 1

    @property
    def restricted(self) -> bool:
        """Whether any effects are tied together or left out."""
        return self.size < self.slots.size

    @cached_property
    def constraint(self) -> Tied:
        """For the effects as (states, states, terms)."""
        slots = self.slots[:, 1:]
        slots = self.by_cell(np.where(slots == FIXED, FIXED, slots - len(slots)), FIXED)
        requirement = (
            "be 0 for staying and for each move that is barred or left out by `only`, and the "
            "same for moves that `equal` ties together"
        )
        return Tied(REAL, slots.ravel(), 0.0, requirement)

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
        return design_before(self.terms, data)

    def standardised(self, values: FloatArray) -> FloatArray:
        """A column of ones, then the terms on the scale of the coefficients."""
        scaled = (values - self.terms.centre) / self.terms.scale
        return np.column_stack([np.ones(len(values)), scaled])

    def factors(self, by: FloatArray, values: FloatArray) -> FloatArray:
        """What multiplies the weights at these values. Either may be a stack."""
        logs = np.einsum("...ijt,...t->...ij", by, values - self.reference)
        return np.asarray(np.exp(np.clip(logs, -LOG_RANGE, LOG_RANGE)))

    def by_cell(self, own: NDArray[Any], filler: float = 0) -> NDArray[Any]:
        """Values by move as (states, states, ...)."""
        cells = np.full((*self.allowed.shape, *own.shape[1:]), filler, own.dtype)
        cells[self.moves] = own
        return cells

    def shift(self, offset: FloatArray | None) -> FloatArray | float:
        """What multiplies each row's weights, for (rows, moves) offsets."""
        if offset is None:
            return 1.0
        return np.moveaxis(self.by_cell(np.exp(offset.clip(-MAX_OFFSET, MAX_OFFSET)).T, 1), -1, 0)

    @cached_property
    def selection(self) -> FloatArray:
        """(moves, 1 + terms, coefficients): `slots` as a linear map."""
        return np.asarray(self.slots[..., None] == np.arange(self.size), dtype=float)

    def logit_moments(
        self, design: FloatArray, chance: FloatArray, counts: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The coefficients' score and information, where weights are odds against the diagonal.

        `chance` and `counts` hold a matrix for each row of the standardised `design`.
        """
        score, information = np.zeros(self.size), np.zeros((self.size, self.size))
        sources, targets = self.moves
        for state in np.unique(sources):
            own = sources == state
            made, to = counts[:, state], targets[own]
            moments = choice_moments(
                design, self.selection[own], chance[:, state, to], made[:, to], made.sum(axis=1)
            )
            score, information = score + moments[0], information + moments[1]
        return score, information


def distinct(table: FloatArray) -> tuple[FloatArray, IntArray]:
    """The distinct rows of a table in sorted order, and each row's place among them."""
    order = np.lexsort(table.T[::-1]) if table.shape[1] else np.arange(len(table))
    ordered = table[order]
    new = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])
    places = np.empty(len(table), np.int64)
    places[order] = np.cumsum(new) - 1
    return ordered[new], places


def learned_before(formula: str | None, data: Cohort | None, role: str, **options: Any) -> Terms:
    """A formula's terms, learned from the rows that a move leaves."""
    if data is None or not formula:
        return Terms.assume(formula, role=role, **options)
    filled = carried(data, tuple(data.covariates.columns))
    return Terms.learn(formula, filled, role=role, needed=_left(data), **options)


def design_before(terms: Terms, data: Cohort) -> FloatArray:
    """(rows, terms): their values in the row before, which the move into each row leaves."""
    if not terms.names:
        return np.empty((len(data), 0))
    design = np.roll(terms.matrix(carried(data, terms.variables), _left(data)), 1, axis=0)
    design[data.starts] = terms.centre
    return design


def _left(data: Cohort) -> BoolArray:
    """Whether each row has another after it."""
    left = np.ones(len(data), bool)
    left[data.ends - 1] = False
    return left


def carried(data: Cohort, variables: tuple[str, ...]) -> Cohort:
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
        labels[column, ~chosen] = FIXED
    used = np.unique(labels[labels != FIXED])
    return np.where(labels == FIXED, FIXED, np.searchsorted(used, labels)).T.copy()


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
