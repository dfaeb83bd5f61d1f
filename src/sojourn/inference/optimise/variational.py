"""Variational EM: the factorised bound until it settles, then the structured one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.blocks import Blocked
from sojourn.inference.integrate.base import Sums
from sojourn.inference.integrate.gaussian import expansion
from sojourn.inference.integrate.gaussian.bounds import (
    RUN,
    Block,
    begin,
    factorised,
    restart,
    structured,
)
from sojourn.inference.integrate.gaussian.integrator import GaussianIntegrator
from sojourn.inference.integrate.gaussian.records import split_to_fit
from sojourn.inference.optimise.bound_gap import without_gap
from sojourn.inference.optimise.em import Optimum, em
from sojourn.inference.optimise.estimates import estimate_at
from sojourn.inference.optimise.search import Search, best_optimum
from sojourn.inference.partitions import Patients, on_pilot
from sojourn.model.estimate import Estimate
from sojourn.model.families.gaussian.starts import representatives
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, Statistics, blend, total

# Starts are compared on no more visits than this, which is plenty to rank them.
COMPARED_VISITS = 10_000
# Few patients still change mode after so many rounds, or bounds gain after so many iterations.
RESTART_ROUNDS, STRUCTURED_ITERATIONS = 5, 20
# Multiples of `Search.tol` for each outcome. A bound need not be maximised to its last digit.
COMPARING, FINISHING = 1e4, 1e2


class Variational(Blocked):
    """The variational problem. A point names its run, whose patients' state the blocks hold."""

    block = Block
    runs = 0

    def __init__(self, model: Model, data: Patients) -> None:
        super().__init__(model, data, split_to_fit)

    def _step(
        self, bound: Callable[[Params, Any], Sums], point: Params
    ) -> tuple[float, Params, Statistics]:
        parts = zip(*self.each(partial(bound, point)), strict=True)
        totals, statistics = (total(part) for part in parts)
        objective = float(totals["log_likelihood"]) + self.model.penalty(point)
        if not np.isfinite(objective):
            return -np.inf, point, totals
        return objective, point | expansion.update(self.model, point, statistics), totals

    def step(self, point: Params) -> tuple[float, Params]:
        """The penalised factorised bound at `point`, and the M-step from there."""
        return self._step(factorised, point)[:2]

    def halfway(self, first: Params, second: Params) -> Params:
        """A point between two others."""
        return blend(first, second)

    def maximise(self, starts: Sequence[Params], max_iter: int, tolerance: float) -> list[Optimum]:
        """A new run from each start."""
        runs = range(self.runs, self.runs + len(starts))
        self.runs = runs.stop
        for start, run in zip(starts, runs, strict=True):
            self.each(partial(begin, start, run))
        named = [x | {RUN: np.array(float(run))} for x, run in zip(starts, runs, strict=True)]
        return self._continued(named, max_iter, tolerance)

    def _continued(self, points: list[Params], max_iter: int, tolerance: float) -> list[Optimum]:
        """A run may be made on a cluster's copy of the blocks, so it hands back their state."""
        runs = parallel_map(partial(self._with_state, max_iter, tolerance), points, "Fitting")
        for best, state in runs:
            for block, weights in zip(cast(list[Block], self.blocks), state, strict=True):
                block.weights[int(best.point[RUN])] = weights
        return [best for best, _ in runs]

    def _with_state(
        self, max_iter: int, tolerance: float, point: Params
    ) -> tuple[Optimum, list[FloatArray]]:
        best, blocks = em(self, point, max_iter, tolerance), cast(list[Block], self.blocks)
        return best, [block.weights[int(point[RUN])] for block in blocks]

    def resume(self, best: Optimum, max_iter: int, tolerance: float) -> Optimum:
        """Go on, to `max_iter` iterations in all."""
        (higher,) = self._continued([best.point], max_iter - best.iterations, tolerance)
        return higher.after(best.iterations)

    def restarted(self, best: Optimum, max_iter: int, tolerance: float) -> Optimum:
        """Move patients to better modes and go on, for as long as that gains much."""
        for _ in range(RESTART_ROUNDS):
            gain = sum(self.each(partial(restart, best.point)))
            best = self.resume(best, max_iter, tolerance)
            if gain <= 100 * tolerance:
                break
        return best

    def finish(self, best: Optimum, max_iter: int, tolerance: float) -> tuple[Optimum, Statistics]:
        """Raise the structured bound. It rests on draws, so the first step that fails ends it."""
        objective, proposal, totals = self._step(structured, best.point)
        best = best._replace(objective=objective)
        for _ in range(min(STRUCTURED_ITERATIONS, max_iter - best.iterations)):
            objective, following, reached = self._step(structured, proposal)
            if (gain := objective - best.objective) > 0:
                best = Optimum(proposal, objective, best.iterations + 1, best.converged)
                proposal, totals = following, reached
            if not gain > tolerance:
                break
        return best, totals

    def possible(self, best: Optimum) -> Optimum:
        """The same optimum, unless it gives some row no chance at all."""
        if not np.isfinite(best.objective):
            self.each(partial(Prepared.require_possible, params=best.point))
        return best


def _roughly(model: Model, data: Patients, search: Search) -> tuple[Variational, Optimum]:
    """The problem, and a rough optimum from the best start."""
    problem = Variational(model, data)
    if search.start is not None or data.observations <= 2 * COMPARED_VISITS:
        return problem, best_optimum(problem, data, search, GaussianIntegrator.starts)
    pilot = on_pilot(data, partial(_from_representatives, model, search))
    point = {name: pilot.point[name] for name in model.layout}
    return problem, problem.maximise([point], 0, 0.0)[0].after(pilot.iterations)


def _from_representatives(model: Model, search: Search, data: Cohort) -> Optimum:
    sample = representatives(data, model.gaussian.scales, COMPARED_VISITS)
    problem, tolerance = Variational(model, sample), search.tol * sample.observations
    best = problem.possible(best_optimum(problem, sample, search, GaussianIntegrator.starts))
    return problem.restarted(best, search.max_iter, tolerance) if tolerance else best


def fit_variational(model: Model, data: Patients, search: Search) -> Estimate:
    """The maximum of the structured bound, or of the likelihood if those differ."""
    # With one state the bound is the likelihood itself, and worth maximising exactly.
    ease = len(data.outcomes) if model.living > 1 else 1 / FINISHING
    rough = replace(search, tol=search.tol and max(search.tol, Search.tol * ease * COMPARING))
    fine = search.tol * ease * FINISHING if search.tol == Search.tol else search.tol
    problem, best = _roughly(model, data, rough)
    best, visits = problem.possible(best), data.observations
    if search.tol:
        if model.living > 1:
            best = problem.restarted(best, search.max_iter, rough.tol * visits)
        best = problem.resume(best, search.max_iter, fine * visits)
    best, totals = problem.finish(best, search.max_iter, rough.tol * visits)
    bound = float(totals["log_likelihood"])
    estimate = estimate_at(model, best, "variational", bound, totals, data, search)
    return without_gap(estimate, data, search, float(totals["overlap"]) / visits)
