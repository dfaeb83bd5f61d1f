"""The protocol between an emission and the engines.

The user states options (`Poisson(...)`). Binding them to data fixes what the data decide: outcome
names, spline knots, the scale of priors. The bound `Emission` is immutable, can be saved, holds
nothing about any one patient, and is all that an engine sees.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.families.marginals import Marginal
from sojourn.parameters import Layout, Params, Statistics, stack


class PreparedRows(Protocol):
    """An emission's own arrays for a cohort, worked out once.

    Rows that must have the same densities may share a line of the tables that the emission
    returns, and `codes` gives each row's line. Rows that differ in known state may not share one.
    """

    @property
    def codes(self) -> IntArray: ...


Rows = TypeVar("Rows", bound=PreparedRows)


class Emission(ABC, Generic[Rows]):
    """The distribution of a row's outcomes in each state.

    `params` may hold other pieces' parameters too. `weights` is (lines, states): the summed state
    probabilities of the rows that share each line.
    """

    states: int
    outcomes: tuple[str, ...]

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """The parameters' names, axes and labels."""

    @property
    def labels_fixed(self) -> bool:
        """Whether the options tell states apart, so that they must not be sorted."""
        return False

    @property
    def personal(self) -> bool:
        """Whether each patient has effects of their own, which densities find in `params`."""
        return False

    @property
    def covariates(self) -> tuple[str, ...]:
        """The columns that the terms use."""
        return ()

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The categories of its text outcomes, in the model's order."""
        return {}

    @property
    def notes(self) -> tuple[str, ...]:
        """What binding decided that a reader of the parameters must know, as sentences."""
        return ()

    @property
    def starts(self) -> int:
        """How many starting points it takes to find the best fit on ordinary data."""
        return 10

    @abstractmethod
    def prepare(self, data: Cohort) -> Rows:
        """Check the data and lay them out for the methods below."""

    @abstractmethod
    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        """A starting point. Attempt 0 is the best guess, and later ones spread out."""

    @abstractmethod
    def log_density(self, params: Params, rows: Rows) -> FloatArray:
        """(lines, states), with missing outcomes marginalised."""

    @abstractmethod
    def statistics(self, params: Params, rows: Rows, weights: FloatArray) -> Statistics:
        """What `update` needs, as sums over rows."""

    @abstractmethod
    def update(self, params: Params, statistics: Statistics) -> Params:
        """This emission's next parameters: the maximiser, or a Newton step that EM may halve."""

    def log_prior(self, params: Params) -> float:
        """The penalty that `update` maximises along with the likelihood."""
        return 0.0

    def prior_gradient(self, params: Params) -> FloatArray:
        """The gradient of `log_prior` with respect to `pack`. By default, from differences."""
        vector, step = self.pack(params), 1e-4
        if not self.log_prior(params):
            return np.zeros(len(vector))
        above, below = (
            np.array([self.log_prior(self.unpack(row)) for row in vector + nudges])
            for nudges in (step * np.eye(len(vector)), -step * np.eye(len(vector)))
        )
        return np.asarray((above - below) / (2 * step))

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

    def with_latent(self, params: Params, rows: Rows, rng: Generator, fresh: bool) -> Params:
        """`params` with the drift or personal effects that these rows need drawn from the prior.

        That is all of them if `fresh`, as for a replicate, and otherwise only those not yet there.
        """
        return params

    def tamed(self, draws: Params) -> Params:
        """A stack of posterior draws with values that no data support pulled in, for prediction."""
        return draws

    def stated(self, given: dict[str, Any]) -> dict[str, Any]:
        """Given values, with any that may be stated in several shapes put in the layout's."""
        return given

    @abstractmethod
    def validate(self, params: Params) -> None:
        """Raise ModelError for given values outside their range."""

    @abstractmethod
    def pack(self, params: Params) -> FloatArray:
        """The free parameters as one unconstrained vector, each on a scale of about 1."""

    @abstractmethod
    def unpack(self, vector: FloatArray) -> Params:
        """The inverse of `pack`."""

    def unpack_all(self, vectors: FloatArray) -> Params:
        """A stack of parameters, one set for each row."""
        return stack([self.unpack(vector) for vector in vectors])

    @abstractmethod
    def gradient(self, params: Params, rows: Rows, weights: FloatArray) -> FloatArray:
        """The gradient of sum(weights * log_density) with respect to `pack`."""


class EmissionOptions(ABC):
    """What the user asks for. With `one_outcome`, several columns get an emission each."""

    one_outcome: ClassVar[bool] = False

    def covering(self, data: Cohort) -> Self:
        """These options with every category in the data declared, as a part may lack some."""
        return self

    @abstractmethod
    def bind(self, data: Cohort, states: int) -> Emission[Any]:
        """The emission for every outcome of these data."""

    @abstractmethod
    def assume(self, given: dict[str, Any], states: int) -> Emission[Any]:
        """The emission that the user's parameter values imply, where there are no data."""
