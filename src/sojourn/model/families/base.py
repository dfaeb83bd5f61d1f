"""The protocol between an emission and the engines.

The user states options (`Poisson(...)`). Binding them to data fixes what the data decide: outcome
names, spline knots, the scale of priors. The bound `Emission` is all that an engine sees.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.families.marginals import Marginal
from sojourn.model.latents.base import Latent
from sojourn.model.latents.personal import PersonalOptions
from sojourn.model.piece import OffsetMoments, Piece
from sojourn.parameters import Params, Statistics, blend, relabel, unstack


class PreparedRows(Protocol):
    """An emission's own arrays for a cohort, worked out once.

    Rows that must have the same densities may share a line of the tables that the emission
    returns, and `codes` gives each row's line. Rows that differ in known state may not share one.
    """

    @property
    def codes(self) -> IntArray: ...


Rows = TypeVar("Rows", bound=PreparedRows)


@dataclass(frozen=True, eq=False, kw_only=True)
class Emission(Piece, Generic[Rows]):
    """The distribution of a row's outcomes in each of the living `states`.

    `weights` is (lines, states): the summed state probabilities of the rows that share each line.
    """

    states: int
    outcomes: tuple[str, ...]

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The categories of its text outcomes, in the model's order."""
        return {}

    @property
    def state_labels(self) -> tuple[str, ...]:
        """What the outcome calls each state, if it names them other than by their numbers."""
        return ()

    @property
    def predictors(self) -> tuple[str, ...]:
        """A label for each linear predictor that a latent can move."""
        return self.outcomes

    @property
    def units(self) -> FloatArray:
        """The typical size of each predictor: 1 on a log scale."""
        return np.ones(len(self.predictors))

    @property
    def counted(self) -> tuple[str, ...]:
        """The outcomes that count events, whose marginals are `CountMarginal`."""
        return ()

    @property
    def enough_starts(self) -> int | None:
        """How many starting points will do, where the data all but show the states."""
        return None

    @abstractmethod
    def prepare(self, data: Cohort) -> Rows:
        """Check the data and lay them out for the methods below."""

    @abstractmethod
    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        """A starting point. Attempt 0 is the best guess, and later ones spread out."""

    def start_within(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        """A start that leaves part of the spread between rows to patients' own levels."""
        start = self.start(data, rng, attempt, progressive)
        return blend(start, relabel(start, self.layout, np.arange(self.states)[::-1]), 0.2)

    @abstractmethod
    def log_density(self, params: Params, rows: Rows) -> FloatArray:
        """(lines, states), with missing outcomes marginalised."""

    def log_densities(self, sets: Params, rows: Rows, count: int) -> FloatArray:
        """`log_density` for each of a stack of `count` sets of parameters."""
        return np.array([self.log_density(params, rows) for params in unstack(sets, count)])

    @abstractmethod
    def statistics(self, params: Params, rows: Rows, weights: FloatArray) -> Statistics:
        """What `score` and `update` need, as sums over rows."""

    @abstractmethod
    def level(self, params: Params) -> FloatArray:
        """(..., states): what states are sorted by. Takes one set of parameters or a stack."""

    @abstractmethod
    def marginals(self, params: Params, rows: Rows) -> list[Marginal]:
        """Each outcome's own distribution, by line and state, also where it was not observed."""

    def draw(self, params: Params, rows: Rows, path: IntArray, rng: Generator) -> FloatArray:
        """(rows, outcomes): new values given each row's state. By default, independent ones."""
        picked = (
            type(marginal)(*(array[rows.codes, path] for array in marginal))
            for marginal in self.marginals(params, rows)
        )
        return np.column_stack([marginal.draw(rng) for marginal in picked])

    def shifted(self, rows: Rows, index: IntArray, offset: FloatArray) -> Rows:
        """The rows at `index`, each on a line of its own, with (index, predictors) offsets."""
        raise NotImplementedError

    def offset_moments(self, params: Params, rows: Rows, weights: FloatArray) -> OffsetMoments:
        """The derivatives of the weighted log-density of each shifted row in its offsets."""
        raise NotImplementedError

    def capped(self, draws: Params) -> Params:
        """A stack of posterior draws with values that no data support pulled in, for prediction."""
        return draws


class EmissionOptions(ABC):
    """What the user asks for. With `one_outcome`, several columns get an emission each."""

    one_outcome: ClassVar[bool] = False

    @property
    def has_latents(self) -> bool:
        """Whether it asks for any."""
        return False

    def covering(self, data: Cohort) -> Self:
        """These options with every category in the data declared, as a part may lack some."""
        return self

    @abstractmethod
    def bind(self, data: Cohort, states: int) -> Emission[Any]:
        """The emission for every outcome of these data."""

    @abstractmethod
    def assume(self, given: dict[str, Any], states: int) -> Emission[Any]:
        """The emission that the user's parameter values imply, where there are no data."""

    def latents(self, emission: Emission[Any], data: Cohort | None) -> list[Latent]:
        """Those that it asks for on the emission that it made."""
        return []


@dataclass(frozen=True, kw_only=True)
class RegressionOptions(PersonalOptions, EmissionOptions):
    """The options of every family that has a linear predictor.

    Attributes:
        shared: A formula for terms with one effect in every state.
        by_state: A formula for terms with their own effect in each state.
    """

    shared: str | None = None
    by_state: str | None = None

    @property
    def has_latents(self) -> bool:
        return bool(self.personal)

    def latents(self, emission: Emission[Any], data: Cohort | None) -> list[Latent]:
        return self.personal_effects(emission.states, emission.predictors, emission.units, data)
