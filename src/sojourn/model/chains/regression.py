"""What the chains whose moves are regressions share: packing, and the Newton step."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from sojourn.arrays import BoolArray, FloatArray
from sojourn.model.chains.base import Rows, Transition
from sojourn.model.chains.effects import Effects
from sojourn.parameters import (
    Layout,
    Params,
    Statistics,
    from_logits,
    logit_gradient,
    numbered,
    require_distribution,
    to_logits,
)
from sojourn.terms.design import Terms

LONGEST_STEP = 2.0
DAMPING = 0.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Transition[Rows]):
    """The packed vector is the coefficients, then the log-odds of `initial`.

    Its statistics are `first`, and the `score` and `information` of the coefficients were the
    path known. `entry` is the distribution of first states where that is not estimated.
    """

    states: int
    effects: Effects
    entry: FloatArray | None = None
    # The name of the parameter that holds the moves' weights.
    matrix: ClassVar[str]

    @property
    def layout(self) -> Layout:
        moves = {"state": numbered(self.states), "to": numbered(self.states)}
        layout: Layout = {self.matrix: {**moves}}
        if self.effects.terms.names:
            layout["by"] = {**moves, "term": self.effects.terms.names}
        if self.entry is None:
            layout["initial"] = {"state": moves["state"]}
        return layout

    @cached_property
    def living(self) -> BoolArray:
        """The states in which a record may start."""
        return np.arange(self.states) < (self.deaths.living if self.deaths else self.states)

    @property
    def labels_fixed(self) -> bool:
        alike = self.effects.allowed[self.living].all()
        return not alike or self.effects.restricted or self.entry is not None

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

    def initial(self, params: Params) -> FloatArray:
        """The distribution of first states."""
        return params["initial"] if self.entry is None else self.entry

    def by(self, params: Params) -> FloatArray:
        """(states, states, terms), also where there are no terms."""
        return params.get("by", np.empty((self.states, self.states, 0)))

    def starting(self, matrix: FloatArray) -> Params:
        """This matrix, no effects, and an even start."""
        by = np.zeros((*matrix.shape, len(self.effects.terms.names)))
        return self._own(
            {self.matrix: matrix, "by": by, "initial": self.living / self.living.sum()}
        )

    def _own(self, params: Params) -> Params:
        return {name: params[name] for name in self.layout if name in params}

    @abstractmethod
    def coefficients(self, params: Params) -> FloatArray:
        """The packed vector without `initial`."""

    @abstractmethod
    def from_coefficients(self, vector: FloatArray) -> Params:
        """The inverse of `coefficients`, also for a stack."""

    def update(self, params: Params, statistics: Statistics) -> Params:
        score, information = statistics["score"], statistics["information"]
        # Where a coefficient runs to a boundary its step stays short, and holds back no other.
        ridge = np.diag(1e-10 * np.diag(information) + 1e-12 + DAMPING * np.abs(score))
        step = np.linalg.solve(information + ridge, score)
        step *= LONGEST_STEP / np.abs(step).max(initial=LONGEST_STEP)
        first = statistics["first"] / statistics["first"].sum()
        initial = np.where(first > 1e-60, first, 0.0)  # spares the kernels their slow path
        moved = self.from_coefficients(self.coefficients(params) + step)
        return self._own(moved | {"initial": initial})

    def validate(self, params: Params) -> None:
        self.effects.validate(self.by(params))
        require_distribution("initial", self.initial(params))

    def pack(self, params: Params) -> FloatArray:
        if self.entry is not None:
            return self.coefficients(params)
        return np.append(self.coefficients(params), to_logits(params["initial"], self.living))

    def unpack(self, vector: FloatArray) -> Params:
        if self.entry is not None:
            return self._own(self.from_coefficients(vector))
        split = vector.shape[-1] - (int(self.living.sum()) - 1)
        initial = from_logits(vector[..., split:], self.living)
        return self._own(self.from_coefficients(vector[..., :split]) | {"initial": initial})

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        if self.entry is not None:
            return statistics["score"]
        first = logit_gradient(params["initial"], self.living, statistics["first"])
        return np.append(statistics["score"], first)
