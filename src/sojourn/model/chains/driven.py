"""A Markov chain in discrete time with covariates or personal effects on its moves, or deaths."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.deaths import after
from sojourn.model.chains.base import Chain
from sojourn.model.chains.discrete import (
    geometric_stay,
    geometric_survivor,
    require_grid,
    starting_matrix,
)
from sojourn.model.chains.effects import distinct
from sojourn.model.chains.regression import Regression
from sojourn.model.constraints import Simplex
from sojourn.model.logit import shares
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.piece import OffsetMoments
from sojourn.model.priors import Dirichlet
from sojourn.parameters import Params, Statistics

# Odds are against staying, so a given matrix that never stays is taken to stay this rarely.
LEAST_STAYING = 1e-80


class Patterns(NamedTuple):
    """The distinct values of the terms, the same standardised, and which leads into each row.

    A `fatal` pattern leads into a row that records a death, which so cannot have come earlier.
    """

    values: FloatArray
    design: FloatArray
    moves: IntArray
    fatal: BoolArray
    offset: FloatArray | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class MultinomialLogitChain(Regression[Patterns]):
    """Parameters `transition`, `initial` and `by`: log odds ratios of each move against staying."""

    matrix: ClassVar[str] = "transition"

    @property
    def cells_per_row(self) -> int:
        return self.states**2

    def declare_matrix(self, axes: Axes) -> Parameter:
        rows = Simplex.rows(self.effects.allowed)
        return Parameter(self.matrix, axes, rows, Dirichlet(rows))

    def completed(self, weights: FloatArray) -> FloatArray:
        return shares(weights)

    def prepare(self, data: Cohort) -> Patterns:
        require_grid(data)
        fatal = np.zeros(len(data), bool)
        if self.deaths:
            data = self.deaths.marked(data)
            fatal = self.deaths.states(data) != UNKNOWN
            fatal &= ~after(data, fatal)
        table, moves = distinct(np.column_stack([self.effects.design(data), fatal]))
        values = table[:, :-1]
        return Patterns(values, self.effects.standardised(values), moves, table[:, -1] > 0)

    def shifted(self, rows: Patterns, index: IntArray, offset: FloatArray) -> Patterns:
        own, moves = rows.moves[index], np.arange(len(index))
        return Patterns(rows.values[own], rows.design[own], moves, rows.fatal[own], offset)

    def unforeseen(self, rows: Patterns) -> Patterns | None:
        return rows._replace(fatal=np.zeros_like(rows.fatal)) if self.deaths else None

    def start(self, data: Cohort, rng: Generator, attempt: int) -> Params:
        return self.starting(starting_matrix(self.effects.allowed, rng, attempt))

    def matrices(
        self, params: Params, values: FloatArray, offset: FloatArray | None = None
    ) -> FloatArray:
        """The transition matrix at these values of the terms. Either may be a stack."""
        factors = self.effects.factors(self.by(params), values) * self.effects.shift(offset)
        return shares(params["transition"] * factors)

    def _linked(self, initial: FloatArray, matrices: FloatArray, rows: Patterns) -> Chain:
        if self.deaths:
            matrices[rows.fatal, self.deaths.living * len(initial) // self.states :] = 0.0
        return Chain(initial, matrices, rows.moves)

    def chain(self, params: Params, rows: Patterns) -> Chain:
        matrices = self.matrices(params, rows.values, rows.offset)
        return self._linked(params["initial"], matrices, rows)

    def chains(self, sets: Params, rows: Patterns, count: int) -> Chain:
        if self.deaths or self.owners is not None:
            return super().chains(sets, rows, count)
        matrices = self.matrices({name: x[:, None] for name, x in sets.items()}, rows.values)
        return Chain(sets["initial"], matrices, rows.moves)

    def offset_moments(self, params: Params, rows: Patterns, counts: FloatArray) -> OffsetMoments:
        source, target = self.effects.moves
        chance = self.matrices(params, rows.values, rows.offset)[:, source, target]
        expected = counts.sum(axis=2)[:, source] * chance
        first, second = np.nonzero(source[:, None] == source)
        information = expected[:, first] * ((first == second) - chance[:, second])
        return OffsetMoments(counts[:, source, target] - expected, information, first, second)

    def statistics(
        self, params: Params, rows: Patterns, first: FloatArray, counts: FloatArray
    ) -> Statistics:
        chance = self.matrices(params, rows.values, rows.offset)
        score, information = self.effects.logit_moments(rows.design, chance, counts)
        return {"first": first, "score": score, "information": information}

    def survivor(self, params: Params, steps: int) -> FloatArray:
        return geometric_survivor(self.matrices(params, self.effects.typical), steps)

    def mean_stay(self, params: Params) -> FloatArray:
        return geometric_stay(self.matrices(params, self.effects.typical))

    def generator(self, params: Params) -> FloatArray:
        return self.matrices(params, self.effects.typical) - np.eye(self.states)

    def odds(self, params: Params) -> FloatArray:
        """(..., states, states): each move's odds against staying, and 0 on the diagonal."""
        staying = np.diagonal(params["transition"], axis1=-2, axis2=-1)[..., None]
        return params["transition"] * (1 - np.eye(self.states)) / np.maximum(staying, LEAST_STAYING)
