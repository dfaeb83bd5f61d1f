"""From an optimum to an estimate."""

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.inference.optimise.em import Optimum
from sojourn.inference.optimise.search import Search
from sojourn.inference.partitions import Patients
from sojourn.model.estimate import Estimate, Method
from sojourn.model.model import Model
from sojourn.parameters import Statistics, relabel

# The expected rows in a state, with anything recorded after them, that show nothing of its moves.
NEVER_FOLLOWED = 0.5


def unseen_moves(model: Model, followed: FloatArray) -> dict[str, FloatArray]:
    """For an estimate's `extras`: the coordinates of moves out of states that nothing follows."""
    unseen = np.zeros(model.size)
    own = model.spans[model.pieces.index(model.transition)]
    unseen[own] = model.transition.leaving(followed < NEVER_FOLLOWED)
    return {"unseen": unseen} if unseen.any() else {}


def estimate_at(
    model: Model,
    best: Optimum,
    method: Method,
    log_likelihood: float,
    census: Statistics,
    data: Patients,
    search: Search,
) -> Estimate:
    """With its states in order."""
    point, order = {name: best.point[name] for name in model.layout}, np.arange(model.states)
    if not model.labels_fixed:
        order = np.argsort(model.level(point), kind="stable")
    return Estimate(
        model=model,
        point=relabel(point, model.layout, order),
        method=method,
        log_likelihood=log_likelihood,
        observations=data.observations,
        occupancy=census["occupancy"][order],
        iterations=best.iterations,
        converged=best.converged,
        seed=search.seed,
        extras=unseen_moves(model, census["followed"][order]),
    )
