"""Which integrator a model gets."""

from sojourn.inference.integrate.base import Integrator
from sojourn.inference.integrate.exact import Exact
from sojourn.inference.integrate.gaussian.integrator import GaussianIntegrator
from sojourn.inference.integrate.nodes.integrator import NodeIntegrator
from sojourn.inference.integrate.switching import SwitchingIntegrator
from sojourn.model.model import Model


def integrator(model: Model) -> Integrator:
    """None is needed without personal effects, and nodes serve wherever nothing is offered."""
    if model.course:
        return SwitchingIntegrator()
    if not model.personal:
        return Exact()
    return GaussianIntegrator() if "gaussian" in model.offers else NodeIntegrator()
