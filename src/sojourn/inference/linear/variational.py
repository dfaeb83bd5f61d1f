"""Variational EM: the factorised bound until it settles, then the structured one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.blocks import Blocks
from sojourn.inference.climb import Summit
from sojourn.inference.em import Search, best_summit, starting_points
from sojourn.inference.linear.bounds import RUN, Block, begin, factorised, restart, structured
from sojourn.inference.linear.records import gaussian, split_to_fit
from sojourn.inference.linear.slack import without_slack
from sojourn.inference.partitions import Patients, on_pilot
from sojourn.model.estimate import Estimate
from sojourn.model.families.gaussian.starts import representatives
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, Statistics, total

STARTS = 6
# Starts are compared on no more visits than this.
SCOUTED_VISITS = 10_000
RESTART_ROUNDS = 5
STRUCTURED_ITERATIONS = 20
# Multiples of `Search.tol` for each outcome. A bound need not be climbed to its last digit.
COMPARING, FINISHING = 1e4, 1e2


class PersonalBlocks(Blocks):
    """The variational problem. A point names its climb, whose patients' state the blocks hold."""

    stateful = True
    runs = 0

    @staticmethod
    def prepare(model: Model, data: Cohort) -> list[Prepared]:
        """Blocks that can hold each patient's covariance."""
        return parallel_map(partial(Block, model), split_to_fit(model, data))

    def _ascend(self, share: Callable[..., Any], point: Params) -> tuple[float, Params, Statistics]:
        parts = zip(*self.each(partial(share, point)), strict=True)
        fit, emitted, moved = (total(part) for part in parts)
        emission, transition = self.model.emission, self.model.transition
        objective = float(fit["log_likelihood"]) + emission.log_prior(point)
        if not np.isfinite(objective):
            return -np.inf, point, fit
        proposal = point | emission.update(point, emitted) | transition.update(point, moved)
        return objective, proposal, fit

    def step(self, point: Params) -> tuple[float, Params]:
        """The penalised factorised bound at `point`, and the M-step from there."""
        return self._ascend(factorised, point)[:2]

    def climb(
        self, starts: Sequence[Params], max_iter: int, tolerance: float
    ) -> list[Summit[Params]]:
        """A new climb from each start."""
        runs = range(self.runs, self.runs + len(starts))
        self.runs = runs.stop
        for start, run in zip(starts, runs, strict=True):
            self.each(partial(begin, start, run))
        named = [
            start | {RUN: np.array(float(run))} for start, run in zip(starts, runs, strict=True)
        ]
        return self._climb_on(named, max_iter, tolerance)

    def _climb_on(
        self, points: list[Params], max_iter: int, tolerance: float
    ) -> list[Summit[Params]]:
        """A climb may run on a cluster's copy of the blocks, so it hands back their state."""
        climbs = parallel_map(partial(self._with_state, max_iter, tolerance), points, "Fitting")
        for summit, state in climbs:
            for block, weights in zip(cast(list[Block], self.blocks), state, strict=True):
                block.weights[int(summit.point[RUN])] = weights
        return [summit for summit, _ in climbs]

    def _with_state(
        self, max_iter: int, tolerance: float, point: Params
    ) -> tuple[Summit[Params], list[FloatArray]]:
        summit, blocks = self.climb_from(max_iter, tolerance, point), cast(list[Block], self.blocks)
        return summit, [block.weights[int(point[RUN])] for block in blocks]

    def resume(self, summit: Summit[Params], max_iter: int, tolerance: float) -> Summit[Params]:
        """Climb on, to `max_iter` iterations in all."""
        (higher,) = self._climb_on([summit.point], max_iter - summit.iterations, tolerance)
        return higher._replace(iterations=summit.iterations + higher.iterations)

    def restarted(self, summit: Summit[Params], max_iter: int, tolerance: float) -> Summit[Params]:
        """Move patients to better modes and climb on, for as long as that gains much."""
        for _ in range(RESTART_ROUNDS):
            gain = sum(self.each(partial(restart, summit.point)))
            summit = self.resume(summit, max_iter, tolerance)
            if gain <= 100 * tolerance:
                break
        return summit

    def finish(
        self, summit: Summit[Params], max_iter: int, tolerance: float
    ) -> tuple[Summit[Params], Statistics]:
        """Climb the structured bound. It rests on draws, so the first step that fails ends it."""
        objective, proposal, fit = self._ascend(structured, summit.point)
        summit = summit._replace(objective=objective)
        for _ in range(min(STRUCTURED_ITERATIONS, max_iter - summit.iterations)):
            objective, following, reached = self._ascend(structured, proposal)
            if (gain := objective - summit.objective) > 0:
                summit = Summit(proposal, objective, summit.iterations + 1, summit.converged)
                proposal, fit = following, reached
            if not gain > tolerance:
                break
        return summit, fit


def _scouted(model: Model, data: Patients, search: Search) -> tuple[PersonalBlocks, Summit[Params]]:
    """The problem, and a rough summit above the best start."""
    if search.start is not None or data.observations <= 2 * SCOUTED_VISITS:
        return _searched(model, data, search)
    summit = on_pilot(data, partial(_from_representatives, model, search))
    problem, point = PersonalBlocks(model, data), _parameters(model, summit.point)
    return problem, problem.climb([point], 0, 0.0)[0]._replace(iterations=summit.iterations)


def _searched(
    model: Model, data: Patients, search: Search
) -> tuple[PersonalBlocks, Summit[Params]]:
    problem = PersonalBlocks(model, data)
    summit = best_summit(problem, starting_points(model, data, search, STARTS), data, search)
    if not np.isfinite(summit.objective):
        problem.require_possible(summit.point)
    return problem, summit


def _from_representatives(model: Model, search: Search, data: Cohort) -> Summit[Params]:
    sample = representatives(data, gaussian(model).structure.scales, SCOUTED_VISITS)
    problem, summit = _searched(model, sample, search)
    tolerance = search.tol * sample.observations
    return problem.restarted(summit, search.max_iter, tolerance) if tolerance else summit


def _parameters(model: Model, point: Params) -> Params:
    return {name: point[name] for name in model.layout}


def fit_variational(model: Model, data: Patients, search: Search) -> Estimate:
    """The estimate at the top of the structured bound, or of the likelihood if those differ."""
    # With one state the bound is the likelihood itself, and worth climbing to the top.
    ease = len(data.outcomes) if model.living > 1 else 1 / FINISHING
    rough = replace(search, tol=search.tol and max(search.tol, Search.tol * ease * COMPARING))
    fine = search.tol * ease * FINISHING if search.tol == Search.tol else search.tol
    problem, summit = _scouted(model, data, rough)
    visits = data.observations
    if not np.isfinite(summit.objective):
        problem.require_possible(summit.point)
    if search.tol:
        if model.living > 1:
            summit = problem.restarted(summit, search.max_iter, rough.tol * visits)
        summit = problem.resume(summit, search.max_iter, fine * visits)
    summit, fit = problem.finish(summit, search.max_iter, rough.tol * visits)
    point = _parameters(model, summit.point)
    order = np.argsort(model.emission.level(point), kind="stable")
    estimate = Estimate(
        model=model,
        point=model.in_order(point),
        method="variational",
        log_likelihood=float(fit["log_likelihood"]),
        observations=visits,
        occupancy=fit["occupancy"] if model.labels_fixed else fit["occupancy"][order],
        iterations=summit.iterations,
        converged=summit.converged,
        seed=search.seed,
    )
    return without_slack(estimate, data, search, float(fit["doubt"]) / visits)
