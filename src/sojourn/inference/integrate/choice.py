"""Which integrator a model gets."""

from sojourn.inference.integrate.base import Integrator
from sojourn.inference.integrate.exact import Exact
from sojourn.inference.integrate.gaussian.integrator import GaussianIntegrator
from sojourn.inference.integrate.mixed.normal import NormalMixed
from sojourn.inference.integrate.mixed.poisson import NODES, PoissonMixed
from sojourn.inference.integrate.nodes.integrator import NodeIntegrator
from sojourn.inference.integrate.switching import SwitchingIntegrator
from sojourn.model.model import Model


def integrator(model: Model) -> Integrator:
    """None is needed without personal effects, and nodes serve wherever nothing is offered."""
    if model.course:
        return SwitchingIntegrator()
    if not model.personal:
        return Exact()
    if "gaussian" in model.offers:
        return NormalMixed() if is_mixed_model(model) else GaussianIntegrator()
    few = "poisson" in model.emission.offers and model.personal[0].unit.size in NODES
    return PoissonMixed() if few and is_mixed_model(model) else NodeIntegrator()


def is_mixed_model(model: Model) -> bool:
    """Whether it is one outcome with personal effects, and no chain or anything else to fit."""
    own = (model.emission, *model.personal[:1], model.transition)
    alone = tuple(model.pieces) == own and not model.transition.size
    return alone and bool(model.personal) and model.states == len(model.emission.outcomes) == 1
