"""Maximising the likelihood with personal effects integrated out."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.blocks import Blocked, split
from sojourn.inference.climb import Summit
from sojourn.inference.partitions import Patients
from sojourn.inference.quadrature.integrand import Integrand
from sojourn.inference.quadrature.nodes import Nodes, integrate
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, Statistics, total

# EM is sure-footed far from the optimum, but crawls near it, as effects and rates stand in for
# one another. Quasi-Newton steps take over when it has gained no more than this for each patient.
EM_ITERATIONS = 8
EM_GAIN = 0.05

NEGLIGIBLE = 1e-8

# How far a packed parameter may go from where EM left it, so that no trial step overflows.
REACH = 25.0

# The most that a climb may leave ungained when the quadrature's own error stops it.
SLACK = 0.01


def _expectations(integrand: Integrand, nodes: Nodes) -> Iterator[tuple[Any, ...]]:
    """Placed rows, their state weights, first states and moves, over the nodes that matter."""
    kept = nodes.share > NEGLIGIBLE
    share = nodes.share[kept]
    if kept.any():
        for copies in integrand.copies(nodes.patient[kept], nodes.effects[kept]):
            yield copies.rows, *integrand.expect(copies, share[copies.which])


def _sums(params: Params, for_em: bool, block: Prepared) -> tuple[Statistics, ...]:
    """One block's log-likelihood, and each piece's statistics or else its gradient."""
    integrand = Integrand(block, params)
    nodes = integrate(integrand)
    emission, transition = block.model.emission, block.model.transition
    emitted, chain = [], []
    for rows, weights, first, counts in _expectations(integrand, nodes):
        chain.append({"first": first, "counts": counts})
        if for_em:
            emitted.append(emission.statistics(params, rows, weights))
        else:
            emitted.append({"gradient": emission.gradient(params, rows, weights)})
    fit = {"value": nodes.log_likelihood.sum(), "variance": (nodes.error**2).sum()}
    if not chain:
        return fit, {}, {}
    first, counts = total(chain).values()
    moves = params, block.moves, first, counts
    moved = transition.statistics(*moves) if for_em else {"gradient": transition.gradient(*moves)}
    return fit, total(emitted), moved


class Marginal(Blocked):
    """The marginal likelihood of a cohort, in fixed blocks of patients."""

    def __init__(self, model: Model, data: Patients) -> None:
        super().__init__(model, data)
        self.patients = data.patients

    @staticmethod
    def prepare(model: Model, data: Cohort) -> list[Prepared]:
        """Smaller blocks than usual, as each patient has many nodes."""
        parts = split(data, 4 * (model.cells_per_row))
        return parallel_map(partial(Prepared, model), parts)

    def _total(self, params: Params, for_em: bool) -> tuple[float, float, Statistics, Statistics]:
        """The penalised objective, its Monte Carlo error, and the two pieces' sums."""
        parts = zip(*self.each(partial(_sums, params, for_em)), strict=True)
        fit, emitted, moved = (total(part) for part in parts)
        objective = float(fit["value"]) + self.model.emission.log_prior(params)
        return objective, float(fit["variance"]) ** 0.5, emitted, moved

    def slope(self, params: Params) -> tuple[float, float, FloatArray]:
        """The objective, its Monte Carlo error, and its gradient in the packed parameters."""
        objective, error, emitted, moved = self._total(params, for_em=False)
        if not np.isfinite(objective):
            return -np.inf, 0.0, np.zeros(self.model.free_parameters(params))
        own = emitted["gradient"] + self.model.emission.prior_gradient(params)
        return objective, error, np.concatenate([own, moved["gradient"]])

    def _approach(self, start: Params, iterations: int) -> Summit[Params]:
        """EM for as long as it gains quickly."""
        emission, transition = self.model.emission, self.model.transition
        best, point = Summit(start, -np.inf, 0, False), start
        for iteration in range(iterations + 1):
            objective, _, emitted, moved = self._total(point, for_em=True)
            if not (gain := objective - best.objective) > 0:
                break
            best = Summit(point, objective, iteration, False)
            if gain < EM_GAIN * self.patients:
                break
            point = emission.update(point, emitted) | transition.update(point, moved)
        return best

    def _climb(self, max_iter: int, tolerance: float, start: Params) -> Summit[Params]:
        from scipy.optimize import minimize

        near = self._approach(start, min(max_iter, EM_ITERATIONS))
        if near.iterations == max_iter or not np.isfinite(near.objective):
            return near
        emission, transition = self.model.emission, self.model.transition
        first = emission.pack(near.point)
        origin, errors = np.concatenate([first, transition.pack(near.point)]), [0.0]
        # In units of about a standard error, so that the first step is of a sensible length.
        unit = self.patients**-0.5

        def unpack(steps: FloatArray) -> Params:
            own, rest = np.split(origin + unit * steps, [len(first)])
            return emission.unpack(own) | transition.unpack(rest)

        def descent(steps: FloatArray) -> tuple[float, FloatArray]:
            objective, errors[0], gradient = self.slope(unpack(steps))
            return -max(objective, 2 * near.objective - 1e3), -unit * gradient

        options: Any = {
            "maxiter": max_iter - near.iterations,
            # A small gain may only mean a narrow ridge, so it is the gradient that decides.
            "ftol": 0.01 * tolerance / max(abs(near.objective), 1),
            "gtol": tolerance**0.5,
            "maxls": 8,
            "maxcor": 30,
        }
        reach = [(-REACH / unit, REACH / unit)] * len(origin)
        found = minimize(
            descent,
            np.zeros(len(origin)),
            jac=True,
            method="L-BFGS-B",
            bounds=reach,
            options=options,
        )
        iterations = near.iterations + int(found.nit)
        objective, error, gradient = self.slope(unpack(found.x))
        ungained = (unit * gradient) @ (found.hess_inv @ (unit * gradient)) / 2
        settled = found.status == 0 or (found.status == 2 and ungained < SLACK + error)
        return Summit(unpack(found.x), objective, iterations, bool(settled and tolerance))

    def climb(
        self, starts: Sequence[Params], max_iter: int, tolerance: float
    ) -> list[Summit[Params]]:
        """The summit above each start."""
        return parallel_map(partial(self._climb, max_iter, tolerance), starts, "Fitting")
