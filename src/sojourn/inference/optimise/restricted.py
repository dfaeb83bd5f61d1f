"""The maximum where some parameters are fixed or equal, by sequential quadratic programming."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.inference.objective import Objective
from sojourn.inference.optimise.em import Optimum
from sojourn.inference.optimise.search import Search, starting_points
from sojourn.inference.partitions import Patients
from sojourn.lazy import IMPORTING
from sojourn.parallel import checkpoint, parallel_map
from sojourn.parameters import Params, blend

# A small gain may only mean a narrow ridge, so the last one must be smaller still.
GAIN_SHARE = 0.01
# Of the way from the free optimum to a neutral start: enough to leave a probability of 0.
EASING = 0.05
# Where the model's options number the states, its own starts are tried too.
OWN_STARTS = 2


def restricted_optimum(problem: Objective, data: Patients, search: Search, free: Params) -> Optimum:
    """The best that is reached from the `free` optimum, whose order of the states it keeps."""
    model = problem.model
    own = starting_points(model, data, replace(search, start=None, starts=OWN_STARTS), OWN_STARTS)
    starts = [blend(free, own[0], EASING)]
    if model.unrestricted.labels_fixed and not (search.start or search.starts == 1):
        starts += own
    ends = parallel_map(partial(_ascend, problem, data.observations, search), starts, "Fitting")
    return max(ends, key=lambda end: (end.converged, end.objective))


def _ascend(problem: Objective, rows: int, search: Search, start: Params) -> Optimum:
    with IMPORTING:
        from scipy.optimize import minimize

    model, restrictions = problem.model, problem.model.restrictions
    assert restrictions is not None

    def loss(vector: FloatArray) -> tuple[float, FloatArray]:
        """For each row, so that the Hessian is of the size of the identity that begins it."""
        checkpoint()
        at = problem.evaluate(model.unpack(vector))
        gradient = problem.gradient(at)
        if not np.isfinite(gradient).all():
            return np.inf, np.zeros(model.size)
        return -at.value / rows, -gradient / rows

    equations: Any = {"type": "eq", "fun": restrictions.residual, "jac": restrictions.jacobian}
    least = max(GAIN_SHARE * search.tol, problem.integrator.resolution / rows, 1e-15)
    with np.errstate(all="ignore"):
        found = minimize(
            loss,
            restrictions.nearest(model.pack(start)),
            jac=True,
            method="SLSQP",
            constraints=equations,
            options={"maxiter": search.max_iter, "ftol": least},
        )
        point = model.unpack(restrictions.nearest(found.x))
    return Optimum(point, problem.evaluate(point).value, int(found.nit), bool(found.success))
