"""A chain followed forward from entry into each state, for groups of patients.

Terms in time advance, so the chain is taken as constant over short pieces of time, and after the
last piece for good. With no such terms the one piece is exact.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from sojourn.analysis.states.time_spent import lasting_time, stay_integrals
from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.kernels.exponential import exponentials
from sojourn.lazy import IMPORTING
from sojourn.model.chains.base import Transition
from sojourn.model.latents.personal import PersonalEffects
from sojourn.model.model import Model
from sojourn.parameters import Params
from sojourn.terms.values import Covariates

# Continuous time is cut into fiftieths of the fitted times' standard deviation. After four of those
# deviations, well past the data, each piece is 5% longer than the last, out to about fifty.
PIECES_A_DEVIATION = 50
PIECES = np.cumsum(np.r_[0, np.ones(200), 1.05 ** np.arange(100)])
# In discrete time, terms advance for this many periods: 20 years of weeks.
HORIZON = 1000
# Cells of the matrices that are made at once, 8 MB, and of those for all the draws of an interval.
CHUNK_CELLS, DRAW_CELLS = 1_000_000, 20_000_000
# The fewest draws whose extremes are a 95% interval, and enough to settle its second figure.
FEWEST_DRAWS, MOST_DRAWS = 39, 1000
# Once so few patients are still on their way, holding their rates changes no figure.
SETTLED = 1e-7
# Keeps solvable a chain whose way out is lost in rounding. A mean time that feels it is infinite.
RIDGE = 1e-14
# Nodes for personal effects, enough for two figures. Under five a side, a grid is too coarse, and
# over fifteen its outermost patients are too extreme for floating point.
NODES, FEWEST_NODES_A_SIDE, MOST_NODES_A_SIDE = 256, 5, 15


@dataclass(frozen=True, eq=False)
class Projection:
    """A chain, each group of patients' covariates at the start, and the groups' shares.

    With personal `effects` on the moves, each group has its own standardised values of them.
    """

    chain: Transition[Any]
    groups: pd.DataFrame
    shares: FloatArray
    effects: PersonalEffects | None = None
    nodes: FloatArray | None = None

    @classmethod
    def of(cls, model: Model, at: Mapping[str, Any] | None) -> Self:
        """For the fitted patients, with any covariates that `at` states in place of their own."""
        projection = cls._by_covariates(model.transition, at)
        for effects in (each for each in model.personal if each.on_moves):
            nodes, weights = _normal_nodes(len(effects.predictors))
            groups = projection.groups.take(np.arange(len(projection.shares)).repeat(len(weights)))
            shares, nodes = (
                np.outer(projection.shares, weights).ravel(),
                np.tile(nodes, (len(projection.shares), 1)),
            )
            return cls(projection.chain, groups.reset_index(drop=True), shares, effects, nodes)
        return projection

    @classmethod
    def _by_covariates(cls, chain: Transition[Any], at: Mapping[str, Any] | None) -> Self:
        variables, population = chain.terms.variables, chain.terms.population
        if at and not variables:
            raise DataError("`at` gives covariates of the moves, but the model has no `by`.")
        values = {} if population is None else population.values
        if at and {*at, *values} != set(variables):
            wanted = ", ".join(f"`{name}`" for name in variables)
            raise DataError(f"`at` must give one value for each covariate of `by`: {wanted}.")
        shares = np.ones(1) if population is None else population.shares
        groups = pd.DataFrame(values, index=range(len(shares))).assign(**at or {})
        if population is None:
            return cls(chain, groups, shares)
        merged = pd.Series(shares).groupby([groups[name] for name in groups], dropna=False).sum()
        return cls(chain, merged.index.to_frame(index=False), np.asarray(merged, np.float64))

    @property
    def pace(self) -> dict[str, float]:
        """What each covariate that keeps time gains in a period."""
        return {} if self.chain.terms.population is None else self.chain.terms.population.pace

    @cached_property
    def edges(self) -> FloatArray:
        """The periods at which the pieces meet."""
        population = self.chain.terms.population
        if population is None or not population.pace:
            return np.zeros(1)
        if not self.chain.continuous:
            return np.arange(HORIZON + 1.0)
        # A power of two, so that a step at a whole or half period falls on an edge.
        return np.asarray(PIECES * 2 ** np.floor(np.log2(population.spread / PIECES_A_DEVIATION)))

    @property
    def draws(self) -> int:
        """How many sets of parameters an interval can afford."""
        cells = len(self.edges) * len(self.shares) * len(self.owners) ** 2
        return int(np.clip(DRAW_CELLS // cells, FEWEST_DRAWS, MOST_DRAWS))

    @cached_property
    def owners(self) -> IntArray:
        """The state to which each inner state belongs."""
        return np.arange(self.chain.states) if self.chain.owners is None else self.chain.owners

    @cached_property
    def design(self) -> FloatArray:
        """(pieces, groups, terms): at each piece's middle, or in discrete time at its start."""
        terms, edges = self.chain.terms, self.edges
        if self.groups.empty:  # no terms, or no record of the patients
            return np.tile(terms.centre, (1, len(self.shares), 1))
        elapsed = edges + np.diff(edges, append=edges[-1]) / 2 * self.chain.continuous
        frame = pd.concat([self.groups] * len(edges), ignore_index=True)
        rows = Cohort.of(np.zeros(len(frame)), covariates=frame, clock=Clock(name="`at`"))
        for name, pace in self.pace.items():
            start = Covariates(rows, "at").numbers(name)
            frame[name] = start + pace * np.repeat(elapsed, len(self.groups))
        return terms.matrix(rows).reshape(len(edges), len(self.groups), -1)

    def average(
        self, method: Callable[[Transition[Any], Params], FloatArray], sets: Params
    ) -> FloatArray:
        """Over the groups, of a function of a chain and a stack, where no term is in time."""
        each = (
            method(self.chain.at(values), self._own(sets, group))
            for group, values in enumerate(self.design[0])
        )
        return np.asarray(sum(share * x for share, x in zip(self.shares, each, strict=True)))

    def _own(self, params: Params, groups: IntArray | int) -> Params:
        """The parameters of these groups' patients. Either may be a stack."""
        if self.effects is None or self.nodes is None:
            return params
        return self.chain.offset_by(params, self.nodes[groups] * self.effects.offset_sd(params))

    def _generators(self, params: Params, pieces: IntArray, goal: BoolArray) -> FloatArray:
        """(pieces, groups, inner, inner), with no way out of the `goal`."""
        design, inner = self.design[pieces], len(self.owners)
        cases = design.shape[0] * design.shape[1]
        params = self._own(params, np.arange(cases) % len(self.shares))
        rates = self.chain.at(design.reshape(cases, design.shape[2])).generator(params)
        rates = np.broadcast_to(rates * ~goal[:, None], (cases, inner, inner))
        return rates.reshape(*design.shape[:2], inner, inner)

    def _walk(self, params: Params, times: FloatArray, goal: BoolArray) -> Iterator[FloatArray]:
        """(groups, from, inner) at each of `times`, which rise from 0 and skip no edge."""
        inner = len(self.owners)
        entered = self.chain.entering(params)
        yield (now := np.broadcast_to(entered, (len(self.shares), *entered.shape)))
        pieces, lengths = np.searchsorted(self.edges, times[:-1], "right") - 1, np.diff(times)
        size = max(CHUNK_CELLS // (len(self.shares) * inner**2), 1)
        for first in range(0, len(pieces), size):
            used, order = np.unique(pieces[first : first + size], return_inverse=True)
            rates = self._generators(params, used, goal)
            if self.chain.continuous:
                flat = rates[order].reshape(-1, inner, inner)
                spans = np.repeat(lengths[first : first + size], len(self.shares))
                steps = exponentials(flat, np.arange(1, len(flat) + 1), spans)
                steps, order = steps.reshape(len(order), -1, inner, inner), np.arange(len(order))
            else:
                steps = rates + np.eye(inner)
            for piece in order:
                yield (now := now @ steps[piece])

    def occupancy(self, params: Params, periods: FloatArray, goal: BoolArray) -> FloatArray:
        """(from, periods, states), where those who reach a state of the `goal` stay in it."""
        edges = self.edges if self.chain.continuous else np.arange(periods.max() + 1)
        times = np.union1d(edges[edges <= periods.max()], periods)
        by_state = np.eye(self.chain.states)[self.owners]
        path = np.array([now @ by_state for now in self._walk(params, times, goal[self.owners])])
        shares = np.einsum("g,tgfs->fts", self.shares, path[np.searchsorted(times, periods)])
        return np.asarray(shares / shares.sum(axis=-1, keepdims=True))

    def time_in(self, params: Params, within: float) -> FloatArray:
        """(from, states): the mean periods spent in each state, up to `within` or for good."""
        inner, goal = len(self.owners), np.zeros(len(self.owners), bool)
        times = np.append(self.edges[self.edges < within], within)
        rates = self._generators(params, np.arange(len(times) - 1), goal)
        if within == np.inf:
            times = times[:-1]
        flat = rates[: len(times) - 1].reshape(-1, inner, inner)
        lengths = np.repeat(np.diff(times), len(self.shares))
        steps, stays = (
            x.reshape(-1, *rates.shape[1:])
            for x in stay_integrals(flat, lengths, self.chain.continuous)
        )
        now = np.broadcast_to(
            self.chain.entering(params), (len(self.shares), self.chain.states, inner)
        )
        spent = np.zeros(now.shape)
        for step, stay in zip(steps, stays, strict=True):
            spent, now = spent + now @ stay, now @ step
        if within == np.inf:
            spent += lasting_time(rates[-1], now)
        by_inner = np.einsum("g,gfi->fi", self.shares, spent)
        return np.column_stack(
            [by_inner[:, self.owners == k].sum(axis=1) for k in range(self.chain.states)]
        )

    def passage(self, params: Params, goal: BoolArray) -> FloatArray:
        """(2, from): the chance of ever reaching the `goal`, and the mean time given that."""
        goal = goal[self.owners]
        rates = self._generators(params, np.array([len(self.edges) - 1]), goal)[0]
        moves = (rates > 0).any(axis=0)
        hopeful = _leading_to(moves, goal)
        between, certain = hopeful & ~goal, ~_leading_to(moves, ~hopeful)
        arrived = []
        for now in self._walk(params, self.edges, goal):
            arrived.append(self.shares @ (now @ goal))
            if (now @ between).max() < SETTLED:
                break
        times = self.edges[: len(arrived)]
        moments = times[1:] - np.diff(times) / 2 * self.chain.continuous
        later, delay = _first_passage(rates, between, goal, certain)
        chance = np.einsum("g,gfi,gi->f", self.shares, now, later)
        total = moments @ np.diff(arrived, axis=0) + times[-1] * (chance - arrived[-1])
        total += np.einsum("g,gfi,gi->f", self.shares, now, delay)
        mean = np.divide(total, chance, out=np.full(len(chance), np.inf), where=chance > 0)
        if not self.pace:
            fastest = np.abs(rates[:, between]).max(axis=(1, 2), initial=0).min()
            mean[total * fastest * RIDGE > 0.01 * chance] = np.inf
        doubtful = self.chain.entering(params) @ ~certain > 0
        return np.array([np.where(doubtful, chance, 1.0), mean])


def _normal_nodes(dimensions: int) -> tuple[FloatArray, FloatArray]:
    """Points and weights for a standard normal: Gauss-Hermite's where a grid is small enough."""
    if (side := min(int(NODES ** (1 / dimensions)), MOST_NODES_A_SIDE)) >= FEWEST_NODES_A_SIDE:
        points, weights = special.roots_hermitenorm(side)
        grid = np.indices([side] * dimensions).reshape(dimensions, -1).T
        return points[grid], (weights / weights.sum())[grid].prod(axis=1)
    with IMPORTING:
        from scipy.stats import qmc

    return special.ndtri(qmc.Sobol(dimensions, seed=0).random(NODES)), np.full(NODES, 1 / NODES)


def _leading_to(moves: BoolArray, goal: BoolArray) -> BoolArray:
    """The states from which some path leads to the goal."""
    while ((wider := goal | moves[:, goal].any(axis=1)) != goal).any():
        goal = wider
    return goal


def _first_passage(
    rates: FloatArray, between: BoolArray, goal: BoolArray, certain: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """(groups, inner) under constant rates: Pr(reaching the goal), and E(time; reaching it)."""
    moves = (rates * (1 - np.eye(len(goal))))[:, between]
    # Summing the rates anew keeps a small chance of leaving that 1 - P would round away.
    leaving = np.maximum(moves.sum(axis=2, keepdims=True), np.finfo(float).tiny) * (1 + RIDGE)
    system = leaving * np.eye(between.sum()) - moves[..., between]
    chance, delay = np.tile(goal.astype(float), (len(rates), 1)), np.zeros(rates.shape[:2])
    chance[:, between] = np.linalg.solve(system, (moves @ goal)[..., None])[..., 0]
    chance[:, certain] = 1.0
    delay[:, between] = np.linalg.solve(system, chance[:, between, None])[..., 0]
    return chance, delay
