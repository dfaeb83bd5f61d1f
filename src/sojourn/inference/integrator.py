"""The seam between the analyses and the ways of integrating personal effects out."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from sojourn.arrays import FloatArray, IntArray
from sojourn.inference.em import Search
from sojourn.inference.partitions import Patients
from sojourn.model.estimate import Estimate
from sojourn.model.families.base import Emission
from sojourn.model.families.integrable import Integrable
from sojourn.model.families.personal import at_rows
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params

Kind: TypeAlias = Literal["smoothed", "filtered", "predicted"]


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
    """(patients, outcomes, terms), in the user's units: the posterior mean and 95% interval."""

    estimate: FloatArray
    lower: FloatArray
    upper: FloatArray


class Integrator(Protocol):
    """Inference with the personal effects integrated out. The same call gives the same answer."""

    def fit(self, model: Model, data: Patients, search: Search) -> Estimate:
        """The point estimate of everything but the effects."""

    def beliefs(self, prepared: Prepared, params: Params, kind: Kind) -> Iterator[Belief]:
        """A mixture over the effects. It raises DataError if the data are impossible."""

    def log_likelihood(self, prepared: Prepared, params: Params) -> tuple[FloatArray, FloatArray]:
        """Each patient's marginal log-likelihood, and its Monte Carlo error."""

    def best_path(self, prepared: Prepared, params: Params) -> IntArray:
        """Each row's state on the most probable path."""

    def effects(self, prepared: Prepared, params: Params) -> Effects:
        """Each patient's effects given their whole record."""


def integrator(emission: Emission[Any]) -> Integrator:
    """The integrator for an emission with personal effects."""
    # Imported here because each integrator is written in terms of this module.
    from sojourn.inference.linear.integrator import LinearIntegrator
    from sojourn.inference.quadrature.integrator import QuadratureIntegrator

    return QuadratureIntegrator() if isinstance(emission, Integrable) else LinearIntegrator()
