"""Stays of negative binomial length, whose chance of ending depends on their age."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.limits import within
from sojourn.errors import ModelError
from sojourn.model.chains import stays
from sojourn.model.chains.allowed import MoveOptions
from sojourn.model.chains.base import Chain, Transition
from sojourn.model.chains.driven import MultinomialLogitChain, Patterns
from sojourn.model.chains.effects import distinct
from sojourn.model.constraints import POSITIVE, Tied
from sojourn.model.logit import choice_moments
from sojourn.model.parameter import Parameter
from sojourn.model.priors import Normal
from sojourn.parameters import Params, Statistics, numbered

MOST_INNER_STATES = 1000
MOST_CELLS = 100_000_000
# Beyond this, stays cannot be told from Poisson ones, and below it from a mix of 1 and forever.
LOG_SIZE_RANGE = (-12.0, 14.0)
# For `sample`: sizes from 1/20 to 20, around the Markov chain's 1.
LOG_SIZE_SD = 1.5


@dataclass(frozen=True, kw_only=True)
class SemiMarkov(MoveOptions):
    """A stay lasts one period plus a negative binomial number more.

    Attributes:
        memory: The age in periods after which a stay's chance of ending no longer changes.
    """

    memory: int = 50

    def bind(self, data: Cohort | None, states: int) -> Transition[Any]:
        if not isinstance(self.memory, Integral) or int(self.memory) < 2:
            raise ModelError(f"`memory` must be a whole number from 2, not {self.memory!r}.")
        within(states * self.memory, MOST_INNER_STATES, "states times `memory`", "Lower either.")
        learned, variety = self.learned(data, states), 0.0
        effects = learned["effects"]
        if effects.terms.names:
            patterns = 1 if data is None else len(distinct(effects.design(data))[0]) / len(data)
            variety = float(patterns)
        return SemiMarkovChain(**learned, memory=int(self.memory), variety=variety)


@dataclass(frozen=True, eq=False, kw_only=True)
class SemiMarkovChain(MultinomialLogitChain):
    """Parameters as for a Markov chain with the same mean stays, and each state's `stay_size`.

    Each state has an inner state for every age up to `memory`. `variety` is the number of
    distinct values of the terms for each row of the fitted data.
    """

    memory: int
    variety: float = 0.0

    def declare(self) -> Sequence[Parameter]:
        sizes, prior = Tied.masked(POSITIVE, self.ending, 1.0), Normal(0.0, LOG_SIZE_SD)
        size = Parameter("stay_size", {"state": numbered(self.states)}, sizes, prior)
        return *super().declare(), size

    def uncentred(self, params: Params) -> Params:
        size = np.clip(params["stay_size"], *np.exp(LOG_SIZE_RANGE))
        return super().uncentred(params) | {"stay_size": size}

    @property
    def owners(self) -> IntArray:
        return np.repeat(np.arange(self.states), self.memory)

    @property
    def cells_per_row(self) -> int:
        # Only the densities and matrices in hand need stay in cache, not a table for every age.
        return self.states + int(self.variety * (self.states * self.memory) ** 2 / 20)

    @cached_property
    def ending(self) -> BoolArray:
        """The states that can be left, which alone have a size to estimate."""
        return np.asarray(self.effects.allowed.sum(axis=1) > 1)

    def prepare(self, data: Cohort) -> Patterns:
        rows = super().prepare(data)
        remedy = "Lower `memory`, or round the covariates of `by` to fewer values."
        within(len(rows.values) * len(self.owners) ** 2, MOST_CELLS, "matrix cells", remedy)
        return rows

    def start(self, data: Cohort, rng: Generator, attempt: int) -> Params:
        return super().start(data, rng, attempt) | {"stay_size": np.ones(self.states)}

    def _leaving(self, params: Params, values: FloatArray) -> FloatArray:
        """(..., states, ages, to): the odds of each move. Either argument may be a stack."""
        odds = self.odds(params)
        ageing = stays.ageing(odds.sum(axis=-1), params["stay_size"], self.memory)
        odds = odds * self.effects.factors(self.by(params), values)
        return np.asarray(ageing[..., None] * odds[..., None, :])

    def _expanded(self, params: Params, values: FloatArray) -> FloatArray:
        leaving = self._leaving(params, values).reshape(len(values), -1, self.states)
        staying = 1 / (1 + leaving.sum(axis=-1))
        inner = np.arange(staying.shape[1])
        matrices = np.zeros((len(values), len(inner), len(inner)))
        matrices[:, :, :: self.memory] = leaving * staying[..., None]
        matrices[:, inner, inner + ((inner + 1) % self.memory > 0)] = staying
        return matrices

    def chain(self, params: Params, rows: Patterns) -> Chain:
        ages = stays.ages(self.odds(params).sum(axis=-1), params["stay_size"], self.memory)
        initial = (params["initial"][:, None] * ages).ravel()
        return self._linked(initial, self._expanded(params, rows.values), rows)

    def statistics(
        self, params: Params, rows: Patterns, first: FloatArray, counts: FloatArray
    ) -> Statistics:
        shape = (len(counts), self.states, self.memory, -1)
        first, counts = first.reshape(shape[1:3]), counts.reshape(shape)
        leaving, odds = self._leaving(params, rows.values), self.odds(params)
        chance = leaving / (1 + leaving.sum(axis=-1, keepdims=True))
        shapes = odds.sum(axis=-1), params["stay_size"], self.memory
        ageing_slopes, entering = (
            _log_slopes(stays.ageing, *shapes),
            _log_slopes(stays.ages, *shapes),
        )
        ages, design = stays.ages(*shapes), np.repeat(rows.design, self.memory, axis=0)
        size = self.effects.size + int(self.ending.sum())
        score, information = np.zeros(size), np.zeros((size, size))
        for state in np.flatnonzero(self.ending).tolist():
            to, loadings = self._loadings(odds, state)
            made = counts[:, state].reshape(len(design), -1)
            moments = choice_moments(
                np.column_stack([design, np.tile(ageing_slopes[state], (len(counts), 1))]),
                loadings,
                chance[:, state].reshape(len(design), -1)[:, to],
                made[:, to * self.memory],
                made.sum(axis=1),
            )
            slopes = entering[state] @ loadings[0, -2:]
            score += moments[0] + first[state] @ slopes
            information += moments[1] + first[state].sum() * (slopes.T * ages[state]) @ slopes
        return {"first": first.sum(axis=1), "score": score, "information": information}

    def _loadings(self, odds: FloatArray, state: int) -> tuple[IntArray, FloatArray]:
        """Where the state leads, and each such move's loadings for `choice_moments`.

        Two further rows say how the coefficients move the state's log odds and its log size.
        """
        effects, own = self.effects, self.effects.moves[0] == state
        to, selection = effects.moves[1][own], effects.selection[own]
        loadings = np.pad(selection, ((0, 0), (0, 2), (0, int(self.ending.sum()))))
        share = odds[state, to] / max(odds[state].sum(), stays.TINY)
        reference = effects.standardised(effects.reference[None])[0]
        loadings[:, -2, : effects.size] = share @ (reference @ selection)
        loadings[:, -1, effects.size + self.ending[:state].sum()] = 1
        return to, loadings

    def survivor(self, params: Params, steps: int) -> FloatArray:
        staying = 1 / (1 + self._leaving(params, self.effects.typical).sum(axis=-1))
        return np.cumprod(staying[..., np.minimum(np.arange(steps), self.memory - 1)], axis=-1)

    def mean_stay(self, params: Params) -> FloatArray:
        leaving = self._leaving(params, self.effects.typical).sum(axis=-1)
        return np.asarray(stays.spent(leaving).sum(axis=-1))

    def generator(self, params: Params) -> FloatArray:
        typical, inner = self.effects.typical, len(self.owners)
        matrices = self._expanded(params, np.atleast_2d(typical))
        return np.asarray(matrices.reshape(*typical.shape[:-1], inner, inner) - np.eye(inner))


def _log_slopes(
    function: Callable[[FloatArray, FloatArray, int], FloatArray],
    odds: FloatArray,
    size: FloatArray,
    memory: int,
) -> FloatArray:
    """(states, ages, 2): the slopes of the function's log in the logs of `odds` and of `size`.

    The incomplete beta function has no closed derivative in its shape, so these are differences.
    """
    step = 1e-4
    nudges = np.exp(step * np.array([[[1], [0]], [[-1], [0]], [[0], [1]], [[0], [-1]]]))
    values = function(odds * nudges[:, 0], size * nudges[:, 1], memory)
    logs = np.log(np.maximum(values, stays.TINY))
    return np.asarray(np.moveaxis((logs[::2] - logs[1::2]) / (2 * step), 0, -1))
