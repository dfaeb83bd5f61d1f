"""The protocol between a transition model and the engines. It mirrors that of emissions."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.deaths import Deaths
from sojourn.parameters import Layout, Params, Statistics
from sojourn.terms.design import Terms

Rows = TypeVar("Rows")


class Chain(NamedTuple):
    """What the kernels take: row `t` is reached by `matrices[moves[t]]`."""

    initial: FloatArray
    matrices: FloatArray
    moves: IntArray


class Transition(ABC, Generic[Rows]):
    """How states follow one another.

    The chain may run on more, inner, states than the user sees. `first` and `counts` are the
    expected numbers of patients starting in each of those, and of moves under each matrix.
    """

    states: int
    # Whether it moves at any time, or once a period.
    continuous: ClassVar[bool] = False

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """The parameters' names, axes and labels."""

    @property
    @abstractmethod
    def labels_fixed(self) -> bool:
        """Whether the allowed moves tell states apart, so that they must not be sorted."""

    @property
    @abstractmethod
    def progressive(self) -> bool:
        """Whether no state leads back to an earlier one."""

    @property
    def owners(self) -> IntArray | None:
        """The state to which each inner state belongs, or None where they are the same."""
        return None

    @property
    def terms(self) -> Terms:
        """The terms that act on the moves."""
        return Terms()

    @property
    def covariates(self) -> tuple[str, ...]:
        """The columns that the terms use."""
        return self.terms.variables

    @property
    def deaths(self) -> Deaths | None:
        """Which states are deaths, if any are."""
        return None

    @property
    def one_start(self) -> bool:
        """Whether the chain tells the states apart so well that the best guess is start enough."""
        return False

    @property
    def cells_per_row(self) -> int:
        """About how many numbers a row adds to the chain, from which blocks get their size."""
        return 0

    @property
    def notes(self) -> tuple[str, ...]:
        """What binding decided that a reader of the parameters must know, as sentences."""
        return ()

    def at(self, values: FloatArray) -> Self:
        """The chain whose `generator`, `mean_stay` and `survivor` are at these values of `terms`.

        Either these or the parameters of those methods may be a stack.
        """
        return self

    @abstractmethod
    def prepare(self, data: Cohort) -> Rows:
        """Check the data and lay them out for the methods below."""

    @abstractmethod
    def start(self, data: Cohort, rng: Generator, attempt: int) -> Params:
        """A starting point. Attempt 0 is the best guess, and later ones spread out."""

    @abstractmethod
    def chain(self, params: Params, rows: Rows) -> Chain:
        """The matrices for these rows."""

    def unforeseen(self, rows: Rows) -> Rows | None:
        """The rows as they stood beforehand, if what happened in any of them shapes its matrix.

        A death at an exact time has a density. Prediction and simulation need probabilities.
        """
        return None

    def staying(self, params: Params, rows: Rows) -> Chain:
        """The chain with only those paths that never leave their state."""
        initial, matrices, moves = self.chain(params, rows)
        owners = np.arange(self.states) if self.owners is None else self.owners
        return Chain(initial, matrices * (owners[:, None] == owners), moves)

    def recorded(
        self, params: Params, data: Cohort, path: IntArray, visits: BoolArray, rng: Generator
    ) -> Cohort:
        """Simulated rows along `path` as they would be written down: a death ends a record.

        Nothing is learned after the last of a patient's `visits`, neither death nor survival.
        """
        return data

    @abstractmethod
    def statistics(
        self, params: Params, rows: Rows, first: FloatArray, counts: FloatArray
    ) -> Statistics:
        """What `update` needs, as sums over patients."""

    @abstractmethod
    def update(self, params: Params, statistics: Statistics) -> Params:
        """This piece's next parameters: the maximiser, or a Newton step that EM may halve."""

    @abstractmethod
    def survivor(self, params: Params, steps: int) -> FloatArray:
        """(..., states, steps): Pr(a stay lasts more than 1..steps periods), also for a stack."""

    @abstractmethod
    def mean_stay(self, params: Params) -> FloatArray:
        """(..., states): the mean length of a stay, infinite in a state that is never left."""

    @abstractmethod
    def generator(self, params: Params) -> FloatArray:
        """The rates of moving between inner states, per period. In discrete time, P - I."""

    @abstractmethod
    def validate(self, params: Params) -> None:
        """Raise ModelError for given values outside their range."""

    @abstractmethod
    def pack(self, params: Params) -> FloatArray:
        """The free parameters as one unconstrained vector, each on a scale of about 1."""

    @abstractmethod
    def unpack(self, vector: FloatArray) -> Params:
        """The inverse of `pack`, also for a stack."""

    @abstractmethod
    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        """The gradient of the expected log-probability of the path with respect to `pack`."""

    def gradient(
        self, params: Params, rows: Rows, first: FloatArray, counts: FloatArray
    ) -> FloatArray:
        """`score` for one block of patients."""
        return self.score(params, self.statistics(params, rows, first, counts))


class TransitionOptions(ABC):
    """What the user asks for."""

    @abstractmethod
    def bind(self, data: Cohort | None, states: int) -> Transition[Any]:
        """The transition model for these data, or for given parameters where there are none."""
