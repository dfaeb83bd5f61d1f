"""The point estimate, by the fastest route that the model's pieces offer."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.errors import DataError, ModelError
from sojourn.inference.integrate.choice import is_mixed_model
from sojourn.inference.objective import Objective
from sojourn.inference.optimise.em import Optimum
from sojourn.inference.optimise.estimates import estimate_at
from sojourn.inference.optimise.fused import Fused, can_fuse
from sojourn.inference.optimise.quasi_newton import QuasiNewton
from sojourn.inference.optimise.restricted import restricted_optimum
from sojourn.inference.optimise.search import Search, best_optimum
from sojourn.inference.optimise.variational import fit_variational
from sojourn.inference.partitions import Patients
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model

Engine: TypeAlias = Callable[[Model, Cohort, Search], Estimate]

# A compiled run on a short series costs microseconds, so many starts are affordable.
FUSED_STARTS_PER_STATE = 8


def maximise(model: Model, data: Patients, search: Search) -> Estimate:
    """The maximum of the penalised likelihood, with any personal effects integrated out."""
    if model.random_drift:
        raise ModelError(
            "AR(1) and CAR drift need sample(). One record tells so little of how far its level "
            "drifts that the likeliest sd is often 0, and intervals around that are too narrow."
        )
    if model.restrictions:
        objective = Objective(model, data)
        free = search.start or maximise(model.unrestricted, data, search).point
        return _estimate(objective, restricted_optimum(objective, data, search, free), data, search)
    bounded = model.personal and "gaussian" in model.offers and not is_mixed_model(model)
    if bounded and not model.mean_weight:
        return fit_variational(model, data, search)
    if model.personal and data.patients < 2:
        raise DataError(
            "Personal effects describe how patients differ, and these data hold one patient. "
            "Leave out personal=, or name the patients' column with id=."
        )
    fused = isinstance(data, Cohort) and can_fuse(model, data)
    problem = (Fused if fused else QuasiNewton)(model, data)
    starts = FUSED_STARTS_PER_STATE * model.states if fused else problem.integrator.starts
    best = best_optimum(problem, data, search, starts)
    return _estimate(problem, best, data, search)


def _estimate(problem: Objective, best: Optimum, data: Patients, search: Search) -> Estimate:
    model = problem.model
    if not np.isfinite(best.objective):
        problem.require_possible(best.point)
    log_likelihood = (best.objective - model.penalty(best.point)) * (model.mean_weight or 1.0)
    census = problem.census(best.point)
    return estimate_at(model, best, problem.integrator.method, log_likelihood, census, data, search)
