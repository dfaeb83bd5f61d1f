"""The protocol of a latent: something unknown and continuous that moves linear predictors."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.piece import Piece
from sojourn.parameters import Params

# Latent values that belong to patients are never parameters. An integrator adds them to `params`
# under names with this prefix, with a first axis over rows: when only the past may be used, what
# is known of a patient changes from row to row.
BY_ROW = "row_"


def at_rows(params: Params, rows: IntArray) -> Params:
    """The same parameters for a cohort that holds only these rows."""
    return {name: x[rows] if name.startswith(BY_ROW) else x for name, x in params.items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class Latent(Piece):
    """It acts on the `predictors` with these labels: an emission's, or else the moves'."""

    predictors: tuple[str, ...]
    on_moves: ClassVar[bool] = False

    @abstractmethod
    def prepare(self, data: Cohort) -> Any:
        """Its own arrays for a cohort, worked out once."""

    @abstractmethod
    def start(self, attempt: int) -> Params:
        """A starting point for its parameters."""

    @abstractmethod
    def offset(self, params: Params, rows: Any, index: IntArray, state: int) -> FloatArray | None:
        """(index, predictors) in a state, or None if `params` holds no values of it."""

    @abstractmethod
    def drawn(self, params: Params, rows: Any, rng: Generator, fresh: bool) -> Params:
        """`params` with the values that these rows need drawn from the prior.

        That is all of them if `fresh`, as for a replicate, and otherwise only those not yet there.
        """

    def along(self, params: Params, rows: Any, path: IntArray, rng: Generator) -> Params:
        """`params` with any values that depend on the path of states drawn afresh for this one."""
        return params

    @abstractmethod
    def joined(self, other: Self) -> Self:
        """One latent for its own predictors and another's, as mixed outcomes ask for."""
