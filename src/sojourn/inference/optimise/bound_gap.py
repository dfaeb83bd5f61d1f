"""Finishing on the marginal likelihood where the variational bound has a maximum of its own.

The bound gives each patient one normal, and pays for every patient whose effects and states could
stand in for each other. Where there are many such, it escapes by shrinking the effects.
"""

from functools import partial

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.inference.integrate.gaussian.integrator import GaussianIntegrator
from sojourn.inference.optimise.em import Optimum
from sojourn.inference.optimise.estimates import estimate_at
from sojourn.inference.optimise.quasi_newton import QuasiNewton
from sojourn.inference.optimise.search import Search
from sojourn.inference.partitions import Patients, on_pilot
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params

# Shares of visits expected to lie outside their likeliest state. With none, the bound is exact.
SOME_OVERLAP, MUCH_OVERLAP = 0.01, 0.1
# An iteration's cost grows with the effects, so past this many a patient, so must the overlap.
FEW_EFFECTS = 4
# A larger cohort is first tried on a sample of this size.
ROWS = 6000
# The spread that is added to each effect, in standard deviations of its outcome within a state.
WIDER = 0.5
# In log-likelihood: a gain that is worth having, and one at which a run on `ROWS` rows ends.
GAIN, TOLERANCE = 0.5, 0.02


def without_gap(estimate: Estimate, data: Patients, search: Search, overlap: float) -> Estimate:
    """The maximum of the marginal likelihood, or `estimate` itself if that is about as high."""
    model, effects = estimate.model, estimate.model.personal[0].unit.size
    if overlap < SOME_OVERLAP or not search.tol or estimate.iterations >= search.max_iter:
        return estimate
    if overlap < min(SOME_OVERLAP * effects / FEW_EFFECTS, MUCH_OVERLAP):
        return estimate
    trial = on_pilot(data, partial(_trial, estimate, search, data.patients))
    if trial is None:
        return estimate
    (best, whole), problem = trial, QuasiNewton(model, data)
    if not whole:
        tolerance = TOLERANCE * max(data.observations / ROWS, 1)
        best = problem.ascend(search.max_iter - estimate.iterations, tolerance, best.point)
    points = best.point, estimate.point
    score, before = (sum(problem.each(partial(_score, point))) for point in points)
    if score + model.penalty(best.point) < before + model.penalty(estimate.point) + GAIN:
        return estimate
    best, census = best.after(estimate.iterations), problem.census(best.point)
    return estimate_at(model, best, estimate.method, score, census, data, search)


def _score(point: Params, block: Prepared) -> float:
    return float(GaussianIntegrator().log_likelihood(block, point)[0].sum())


def _trial(
    estimate: Estimate, search: Search, patients: int, data: Cohort
) -> tuple[Optimum, bool] | None:
    """A higher optimum for a sample, if there is one, and whether that held all the `patients`."""
    sample = data.sample(max(ROWS * data.patients // len(data), 2), search.seed)
    problem, whole = QuasiNewton(estimate.model, sample), sample.patients == patients
    start = _widened(estimate)
    if search.start is not None:
        start = max(start, search.start, key=lambda point: problem.evaluate(point).value)
    best = problem.ascend(search.max_iter - estimate.iterations, TOLERANCE, start)
    # By chance alone, a sample's own maximum is higher by half a unit for each parameter.
    chance = 0 if whole else estimate.model.free_parameters / 2
    gain = best.objective - problem.evaluate(estimate.point).value
    return (best, whole) if gain > GAIN + chance else None


def _widened(estimate: Estimate) -> Params:
    """The estimate with more spread in its effects: EM is slow to leave an sd near 0."""
    model, point = estimate.model, estimate.point
    (personal,), noise = model.personal, model.gaussian.standard(point).noise
    variance = np.einsum("kgii->kgi", noise.covariance).mean(axis=0).ravel()
    added = WIDER * np.sqrt(variance)[:, None] * personal.unit
    added = added.min(axis=0) if personal.sd == "common" else added
    wider = point | {personal.name: np.hypot(personal.prior_sd(point), added)}
    return point | personal.unpack(personal.pack(wider))
