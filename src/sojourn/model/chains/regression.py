"""What the chains whose moves are regressions share: their parameters, and the Newton step."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from sojourn.arrays import BoolArray, FloatArray
from sojourn.model.chains.base import Rows, Transition
from sojourn.model.chains.effects import Effects
from sojourn.model.chains.first import FirstState
from sojourn.model.constraints import Simplex
from sojourn.model.newton import newton_step
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.predictor import EffectPriors, EffectScale
from sojourn.model.priors import Dirichlet
from sojourn.parameters import Params, Statistics, numbered
from sojourn.terms.design import Terms

# A sevenfold change in a hazard for one standard deviation of a term is at the prior's edge.
EFFECT_SD = 1.0
# A weight this small stands for an exact 0, which has no logarithm to be packed as.
ZERO = 1e-250


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Transition[Rows]):
    """Each move's log weight is a linear predictor.

    Its statistics are `first`, and the `score` and `information` of the other parameters were the
    path known. `entry` is the distribution of first states where that is not estimated.
    """

    effects: Effects
    entry: FloatArray | None = None
    effect_sd: EffectPriors = field(default_factory=dict)
    first_terms: Terms = field(default_factory=Terms)
    # The name of the parameter that holds the moves' weights.
    matrix: ClassVar[str]

    @abstractmethod
    def declare_matrix(self, axes: Axes) -> Parameter:
        """That parameter."""

    @abstractmethod
    def completed(self, weights: FloatArray) -> FloatArray:
        """The matrix, or a stack of them, that has these weights."""

    def declare(self) -> Sequence[Parameter]:
        axes: Axes = {"state": numbered(self.states), "to": numbered(self.states)}
        scale = EffectScale("on the log hazard or log-odds", EFFECT_SD, self.priors, self.effect_sd)
        first = Parameter("initial", {"state": axes["state"]}, self._first, Dirichlet(self._first))
        return [
            self.declare_matrix(axes),
            scale.declare("by", axes, self.terms, self.effects.constraint),
            *[first][: self.entry is None],
            *([self.first.declare(replace(scale, stated={}))] if self.first else []),
        ]

    @cached_property
    def first(self) -> FirstState | None:
        return FirstState(self.first_terms, self.living) if self.first_terms.names else None

    @cached_property
    def _first(self) -> Simplex:
        return Simplex.rows(self.living)

    @cached_property
    def _regressed(self) -> BoolArray:
        """The packed coordinates other than those of the first state."""
        return self.leaving(np.ones(self.states, bool))

    def centred(self, params: Params) -> Params:
        if self.first:
            params = self.first.moved(params, 1)
        if not self.terms.names:
            return params
        factors = self.effects.factors(params["by"], self.terms.centre)
        return params | {self.matrix: params[self.matrix] * factors}

    def uncentred(self, params: Params) -> Params:
        if self.first:
            params = self.first.moved(params, -1)
        weights = params[self.matrix] * (params[self.matrix] > ZERO)
        if self.terms.names:
            weights = weights / self.effects.factors(params["by"], self.terms.centre)
        return params | {self.matrix: self.completed(weights)}

    @cached_property
    def living(self) -> BoolArray:
        """The states in which a record may start."""
        return np.arange(self.states) < (self.deaths.living if self.deaths else self.states)

    @property
    def labels_fixed(self) -> bool:
        alike = self.effects.allowed[self.living].all()
        told_apart = self.effects.restricted or self.entry is not None or self.first is not None
        return not alike or told_apart

    @property
    def progressive(self) -> bool:
        return self.states > 1 and not np.tril(self.effects.allowed, -1).any()

    @property
    def terms(self) -> Terms:
        return self.effects.terms

    @property
    def notes(self) -> tuple[str, ...]:
        names, population = self.terms.names, self.terms.population
        if not names:
            return ()
        reported, typical = (
            ", ".join(f"{n} = {x:.4g}" for n, x in zip(names, values, strict=True))
            for values in (self.effects.reference, self.terms.centre)
        )
        whose = f"at {typical}" if population is None else "averaged over the fitted patients"
        if population is not None and population.pace:
            whose += f", from entry, as {' and '.join(f'`{n}`' for n in population.pace)} advances"
        return (f"`{self.matrix}` is at {reported}. Stays and occupancy are {whose}.",)

    def at(self, values: FloatArray) -> Self:
        return replace(self, effects=replace(self.effects, typical=values))

    def offset_by(self, params: Params, offset: FloatArray) -> Params:
        return params | {self.matrix: params[self.matrix] * self.effects.shift(offset)}

    def initial(self, params: Params) -> FloatArray:
        return params["initial"] if self.entry is None else self.entry

    def by(self, params: Params) -> FloatArray:
        """(states, states, terms), also where there are no terms."""
        return params.get("by", np.empty((self.states, self.states, 0)))

    def starting(self, matrix: FloatArray) -> Params:
        """This matrix, no effects, and an even start."""
        by = np.zeros((*matrix.shape, len(self.effects.terms.names)))
        first_by = np.zeros((self.states, len(self.first_terms.names)))
        initial = self.living / self.living.sum()
        return self._own({self.matrix: matrix, "by": by, "initial": initial, "first_by": first_by})

    def _own(self, params: Params) -> Params:
        return {name: params[name] for name in self.layout if name in params}

    def update(self, params: Params, statistics: Statistics) -> Params:
        vector, own = self.pack(params), self._regressed
        gradient, precision = self.penalty_moments(params)
        score = statistics["score"] + gradient[own]
        vector[own] += newton_step(score, statistics["information"], precision[own])
        if self.first:
            score = statistics["first score"] + gradient[~own]
            vector[~own] += newton_step(score, statistics["first information"], precision[~own])
            return self._own(self.unpack(vector))
        first = statistics["first"] / statistics["first"].sum()
        initial = np.where(first > 1e-60, first, 0.0)  # spares the kernels their slow path
        return self._own(self.unpack(vector) | {"initial": initial})

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        score = np.empty(self.size)
        score[self._regressed] = statistics["score"]
        if self.first:
            score[~self._regressed] = statistics["first score"]
        elif self.entry is None:
            score[self.places["initial"]] = self._first.score(
                params["initial"], statistics["first"]
            )
        return score
