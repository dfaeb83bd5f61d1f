"""What the objective and the analyses ask of a way of integrating personal effects out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.inference.blocks import split
from sojourn.model.estimate import Method
from sojourn.model.latents.base import at_rows
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params, Statistics

Kind: TypeAlias = Literal["smoothed", "filtered", "predicted"]
# A block's `log_likelihood` and the `variance` of its error, then the model's statistics.
Sums: TypeAlias = tuple[Statistics, Statistics]


class Belief(NamedTuple):
    """One component of a mixture over everything that is not known.

    `params` includes values for any drift and personal effects. `inner` is (rows, inner states):
    the joint probability of this component and each state. Over all components, a row sums to 1.
    """

    params: Params
    inner: FloatArray

    def at(self, rows: IntArray) -> "Belief":
        """The same belief for a cohort that holds only these rows."""
        return Belief(at_rows(self.params, rows), self.inner[rows])


class Effects(NamedTuple):
    """(patients, effects), in the user's units: the posterior mean and 95% interval."""

    estimate: FloatArray
    lower: FloatArray
    upper: FloatArray


class Integrator(ABC):
    """It holds no state, and the same call gives the same answer.

    Attributes:
        method: The name of a fit that it makes.
        starts: How many starting points a search begins with.
        difference: The step for differences of its gradient, well above its own error.
        resolution: The least change in the log-likelihood that it can tell from its own error.
        weighs: Whether its sums count each patient for their `Prepared.shares`.
    """

    method: ClassVar[Method]
    starts: ClassVar[int]
    difference: ClassVar[float] = 1e-2
    resolution: ClassVar[float]
    weighs: ClassVar[bool] = False

    def split(self, model: Model, data: Cohort) -> list[Cohort]:
        """Blocks of patients whose working arrays stay in cache."""
        return split(data, model.cells_per_row)

    @abstractmethod
    def sums(self, params: Params, block: Prepared) -> Sums:
        """The E-step."""

    def update(self, model: Model, params: Params, statistics: Statistics) -> Params:
        """The M-step."""
        return model.update(params, statistics)

    @abstractmethod
    def beliefs(self, prepared: Prepared, params: Params, kind: Kind) -> Iterator[Belief]:
        """A mixture over the effects. It raises DataError if the data are impossible."""

    @abstractmethod
    def log_likelihood(self, prepared: Prepared, params: Params) -> tuple[FloatArray, FloatArray]:
        """Each patient's marginal log-likelihood, and its Monte Carlo error."""

    @abstractmethod
    def best_path(self, prepared: Prepared, params: Params) -> IntArray:
        """Each row's state on the most probable path."""

    @abstractmethod
    def effects(self, prepared: Prepared, params: Params) -> Effects:
        """Each patient's effects given their whole record."""

    def census(self, params: Params, block: Prepared) -> Statistics:
        """`census` at the smoothed state probabilities."""
        inner = sum(belief.inner for belief in self.beliefs(block, params, "smoothed"))
        return census(block, block.by_state(np.asarray(inner)))


def census(block: Prepared, probabilities: FloatArray) -> Statistics:
    """By state: the rows with an outcome, and the rows after which anything more is recorded."""
    data, known = block.data, block.marked.known_state
    recorded = data.observed if known is None else data.observed | (known != -1)
    so_far = np.cumsum(recorded)
    followed = so_far < np.repeat(so_far[data.ends - 1], data.lengths)
    return {"occupancy": data.observed @ probabilities, "followed": followed @ probabilities}
