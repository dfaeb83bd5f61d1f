"""A Markov chain in discrete time, with one transition matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.kernels.compile import in_place
from sojourn.model.chains.base import Chain, Transition
from sojourn.model.chains.discrete import (
    geometric_stay,
    geometric_survivor,
    require_grid,
    starting_matrix,
)
from sojourn.model.chains.driven import MultinomialLogitChain
from sojourn.model.chains.personal import PersonalMoveOptions
from sojourn.model.constraints import Simplex
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.priors import Dirichlet, StickyDirichlet
from sojourn.parameters import Params, Statistics, numbered


@dataclass(frozen=True, kw_only=True)
class Markov(PersonalMoveOptions):
    """The next state depends on the present one alone.

    Attributes:
        lasting: For `sample`, a prior under which each state has an even chance of lasting about
            this many periods, as a remission does, and otherwise has the flat prior.
    """

    lasting: float = 0.0

    def bind(self, data: Cohort | None, states: int) -> Transition[Any]:
        driven = self.by or self.first_by or self.equal or self.only or self.effect_sd
        if driven or self.personal or self.death or isinstance(self.subtypes, str):
            return MultinomialLogitChain(**self.learned(data, states))
        return MarkovChain(states=states, allowed=self.allowed_moves(states))


@in_place
def normalise(counts: FloatArray, probability: FloatArray) -> None:
    """Set each row of `probability` to its counts' shares. A row without counts is kept."""
    for row in range(len(counts)):
        total = 0.0
        for column in range(counts.shape[1]):
            total += counts[row, column]
        if total > 1e-100:
            for column in range(counts.shape[1]):
                share = counts[row, column] / total
                # EM sends useless moves to zero. Arriving spares the kernels their slow path.
                probability[row, column] = share if share > 1e-60 else 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class MarkovChain(Transition[IntArray]):
    """Parameters `transition` and `initial`, whose M-steps and conditionals have closed forms."""

    allowed: BoolArray
    lasting: float = 0.0

    @cached_property
    def _simplices(self) -> tuple[Simplex, Simplex]:
        return Simplex.rows(self.allowed), Simplex.rows(np.ones(self.states, bool))

    def declare(self) -> Sequence[Parameter]:
        state: Axes = {"state": numbered(self.states)}
        rows, first = self._simplices
        staying = StickyDirichlet(rows, self.lasting) if self.lasting else Dirichlet(rows)
        return [
            Parameter("transition", state | {"to": state["state"]}, rows, staying),
            Parameter("initial", state, first, Dirichlet(first)),
        ]

    @property
    def offers(self) -> tuple[str, ...]:
        return "fused", "gibbs"

    @property
    def labels_fixed(self) -> bool:
        return not self.allowed.all()

    @property
    def progressive(self) -> bool:
        return self.states > 1 and not np.tril(self.allowed, -1).any()

    @property
    def support(self) -> BoolArray:
        """The cells of `table` that may be positive."""
        return np.vstack([np.ones(self.states, bool), self.allowed])

    def table(self, params: Params) -> FloatArray:
        """The initial distribution above the transition matrix: every row sums to 1."""
        return np.concatenate([params["initial"][None], params["transition"]])

    def from_table(self, table: FloatArray) -> Params:
        """The inverse of `table`, also for a stack."""
        return {"transition": table[..., 1:, :].copy(), "initial": table[..., 0, :].copy()}

    def prepare(self, data: Cohort) -> IntArray:
        require_grid(data)
        return np.zeros(len(data), np.int64)

    def start(self, data: Cohort, rng: Generator, attempt: int) -> Params:
        matrix = starting_matrix(self.allowed, rng, attempt)
        return {"transition": matrix, "initial": np.full(self.states, 1 / self.states)}

    def chain(self, params: Params, rows: IntArray) -> Chain:
        return Chain(params["initial"], params["transition"][None], rows)

    def chains(self, sets: Params, rows: IntArray, count: int) -> Chain:
        return Chain(sets["initial"], sets["transition"][:, None], rows)

    def statistics(
        self, params: Params, rows: IntArray, first: FloatArray, counts: FloatArray
    ) -> Statistics:
        return {"moves": np.concatenate([first[None], counts[0]])}

    def update(self, params: Params, statistics: Statistics) -> Params:
        table = self.table(params)
        normalise(statistics["moves"], table)
        return self.from_table(table)

    def survivor(self, params: Params, steps: int) -> FloatArray:
        return geometric_survivor(params["transition"], steps)

    def mean_stay(self, params: Params) -> FloatArray:
        return geometric_stay(params["transition"])

    def generator(self, params: Params) -> FloatArray:
        return params["transition"] - np.eye(self.states)

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        (rows, first), counts = self._simplices, statistics["moves"]
        moving = rows.score(params["transition"], counts[1:])
        return np.append(moving, first.score(params["initial"], counts[0]))
