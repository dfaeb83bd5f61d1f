"""The protocol between a transition model and the engines. It mirrors that of emissions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.deaths import Deaths, after
from sojourn.model.chains.first import FirstState
from sojourn.model.latents.base import Latent
from sojourn.model.piece import OffsetMoments, Piece
from sojourn.parameters import Params, Statistics, unstack
from sojourn.terms.design import Terms

Rows = TypeVar("Rows")


class Chain(NamedTuple):
    """What the kernels take: row `t` is reached by `matrices[moves[t]]`."""

    initial: FloatArray
    matrices: FloatArray
    moves: IntArray


@dataclass(frozen=True, eq=False, kw_only=True)
class Transition(Piece, Generic[Rows]):
    """How states follow one another.

    The chain may run on more, inner, states than the user sees. `first` and `counts` are the
    expected numbers of patients starting in each of those, and of moves under each matrix.
    """

    states: int
    deaths: Deaths | None = None
    # Whether it moves at any time, or once a period.
    continuous: ClassVar[bool] = False

    @property
    @abstractmethod
    def progressive(self) -> bool:
        """Whether no state leads back to an earlier one."""

    @property
    def owners(self) -> IntArray | None:
        """The state to which each inner state belongs, or None where they are the same."""
        return None

    def entering(self, params: Params) -> FloatArray:
        """(states, inner states): where one is who has just entered each state."""
        owners = np.arange(self.states) if self.owners is None else self.owners
        return np.eye(len(owners))[np.searchsorted(owners, np.arange(self.states))]

    @property
    def terms(self) -> Terms:
        """The terms that act on the moves."""
        return Terms()

    @property
    def first(self) -> FirstState | None:
        """The regression of the first state on covariates, if there is one."""
        return None

    @property
    def times_moves(self) -> bool:
        """Whether rows are made by the moves, so that their times are outcomes too."""
        return False

    @property
    def covariates(self) -> tuple[str, ...]:
        first = self.first.terms.variables if self.first else ()
        return tuple(dict.fromkeys(self.terms.variables + first))

    @property
    def cells_per_row(self) -> int:
        """About how many numbers a row adds to the chain, from which blocks get their size."""
        return 0

    def for_refit(self, rng: Generator) -> Self:
        """For one bootstrap refit: with a fresh centre for any prior that stands in for data.

        Refits would otherwise agree wherever it decides, and their intervals be too narrow.
        """
        return self

    def at(self, values: FloatArray) -> Self:
        """The chain whose `generator`, `mean_stay` and `survivor` are at these values of `terms`.

        Either these or the parameters of those methods may be a stack.
        """
        return self

    def offset_by(self, params: Params, offset: FloatArray) -> Params:
        """For those same methods, the parameters at these (patients, moves) offsets."""
        raise NotImplementedError

    @abstractmethod
    def prepare(self, data: Cohort) -> Rows:
        """Check the data and lay them out for the methods below."""

    @abstractmethod
    def start(self, data: Cohort, rng: Generator, attempt: int) -> Params:
        """A starting point. Attempt 0 is the best guess, and later ones spread out."""

    @abstractmethod
    def chain(self, params: Params, rows: Rows) -> Chain:
        """The matrices for these rows."""

    def chains(self, sets: Params, rows: Rows, count: int) -> Chain:
        """`chain` for a stack of `count` sets of parameters: all but `moves` gain its axis."""
        initial, matrices, moves = zip(
            *(self.chain(x, rows) for x in unstack(sets, count)), strict=True
        )
        return Chain(np.array(initial), np.array(matrices), moves[0])

    @property
    def estimates_initial(self) -> bool:
        """Whether the chances of the first state are a parameter, and not stated."""
        return "initial" in self.layout

    def initial(self, params: Params) -> FloatArray:
        """The distribution of first states."""
        return params["initial"]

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
        self,
        params: Params,
        data: Cohort,
        path: IntArray,
        visits: BoolArray,
        offset: FloatArray | None,
        rng: Generator,
    ) -> Cohort:
        """Simulated rows along `path` as they would be written down: a death ends a record.

        Nothing is learned after the last of a patient's `visits`, neither death nor survival.
        """
        if self.deaths is None:
            return data
        seen = np.cumsum(visits)
        followed = seen - visits < seen[data.ends - 1][data.patient]
        dead = (path >= self.deaths.living) & followed
        kept = np.flatnonzero(~after(data, dead))
        dying = kept[dead[kept]]
        values, known = data.values.copy(), data.known_state
        if self.deaths.codes:
            values[dying, 0] = np.take(self.deaths.codes, path[dying] - self.deaths.living)
        if known is not None or not self.deaths.codes:
            known = np.where(dead, path, UNKNOWN if known is None else known)
        timed = self.timed(params, data, path, dying, offset, rng)
        whole = replace(timed, values=values, known_state=known)
        return whole.rows(kept, np.bincount(data.patient[kept]), np.arange(data.patients))

    def timed(
        self,
        params: Params,
        data: Cohort,
        path: IntArray,
        dying: IntArray,
        offset: FloatArray | None,
        rng: Generator,
    ) -> Cohort:
        """The data with the rows at which patients are `dying` moved to the times of death.

        `offset` is what each row's personal effects add to its moves.
        """
        return data

    @abstractmethod
    def statistics(
        self, params: Params, rows: Rows, first: FloatArray, counts: FloatArray
    ) -> Statistics:
        """What `score` and `update` need, as sums over patients."""

    def shifted(self, rows: Rows, index: IntArray, offset: FloatArray) -> Rows:
        """The rows at `index`, each with a matrix of its own, with (index, moves) offsets."""
        raise NotImplementedError

    def offset_moments(self, params: Params, rows: Rows, counts: FloatArray) -> OffsetMoments:
        """The derivatives of each shifted row's expected log-probability in its offsets."""
        raise NotImplementedError

    def corners(self) -> list[Params]:
        """The distribution of first states at each of its extremes, if that is estimated."""
        living = np.eye(self.states)[: self.deaths.living if self.deaths else None]
        return [{"initial": corner} for corner in living] if self.estimates_initial else [{}]

    def leaving(self, states: BoolArray) -> BoolArray:
        """The packed coordinates that only moves out of these states can tell of."""
        found = np.zeros(self.size, bool)
        for each, place in self.coordinates:
            if each.name not in ("initial", "first_by"):
                found[place] = states[np.unravel_index(each.cells, each.shape)[0]]
        return found

    @abstractmethod
    def survivor(self, params: Params, steps: int) -> FloatArray:
        """(..., states, steps): Pr(a stay lasts more than 1..steps periods), also for a stack."""

    @abstractmethod
    def mean_stay(self, params: Params) -> FloatArray:
        """(..., states): the mean length of a stay, infinite in a state that is never left."""

    @abstractmethod
    def generator(self, params: Params) -> FloatArray:
        """The rates of moving between inner states, per period. In discrete time, P - I."""


class TransitionOptions(ABC):
    """What the user asks for."""

    @abstractmethod
    def bind(self, data: Cohort | None, states: int) -> Transition[Any]:
        """The transition model for these data, or for given parameters where there are none."""

    def latents(self, transition: Transition[Any], data: Cohort | None) -> list[Latent]:
        """Those that it asks for on the transition model that it made."""
        return []
