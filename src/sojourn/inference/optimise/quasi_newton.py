"""EM with a quasi-Newton finish: the optimiser for any objective.

An EM step is the gradient times roughly the inverse of the complete-data information. BFGS updates
learn what must be added to that matrix to make it the inverse of the observed information, so the
method needs no scaling and no Hessian (Jamshidian and Jennrich's QN2).
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.inference.objective import Objective
from sojourn.inference.optimise.em import Optimum, em
from sojourn.inference.optimise.momentum import em_with_momentum
from sojourn.model.newton import MAX_STEP, capped
from sojourn.parallel import parallel_map
from sojourn.parameters import Params

# EM with momentum comes first: it is cheaper, and settles which optimum is found. It goes on for an
# iteration a parameter, as BFGS would need about as many to learn the curvature. EM is slow from
# the start in continuous time, and where personal effects can stand in for intercepts.
EM_FIRST, EM_FIRST_WHERE_SLOW = 25, 2
# With more, as with dozens of correlated outcomes, states are clear and EM alone is quick.
MOST_PARAMETERS = 500
# Each cuts a step to a third.
BACKTRACKS = 6
# A small gain may only mean a narrow ridge, so the predicted gain must be smaller still.
PREDICTED_SHARE = 0.01


class Iterate(NamedTuple):
    """A packed point, with the objective, its gradient, its own error and EM's step there."""

    vector: FloatArray
    value: float
    gradient: FloatArray
    noise: float
    step: FloatArray
    proposal: Params


class QuasiNewton(Objective):
    """The objective with its optimiser. A tolerance of 0 runs plain EM alone."""

    def maximise(self, starts: Sequence[Params], max_iter: int, tolerance: float) -> list[Optimum]:
        """The optimum that each start leads to."""
        return parallel_map(partial(self.ascend, max_iter, tolerance), starts, "Fitting")

    def ascend(self, max_iter: int, tolerance: float, start: Params) -> Optimum:
        """The optimum that one start leads to."""
        model, coarse = self.model, max(tolerance, self.integrator.resolution)
        personal = model.personal or model.course
        slow = model.transition.continuous or personal
        first = EM_FIRST_WHERE_SLOW if slow else max(EM_FIRST, model.size)
        if not tolerance or (slow and max_iter <= first + 2):
            return em(self, start, max_iter, tolerance and coarse)
        if max_iter <= first + 2 or (model.size > MOST_PARAMETERS and not personal):
            return em_with_momentum(self, start, max_iter, coarse)
        near = (em if slow else em_with_momentum)(self, start, first, tolerance)
        if near.objective == -np.inf or (near.converged and not personal):
            return near
        with np.errstate(all="ignore"):
            last, spent = self._accelerated(near.point, max_iter - first - 1, tolerance)
        spent += near.iterations
        # EM has the last word, as only its update knows of bounds such as a least variance.
        final = em(self, last.proposal, max_iter - spent, max(coarse, last.noise))
        if not final.objective >= near.objective - last.noise:
            final = em(self, near.point, max_iter - spent, coarse)
        return final.after(spent)

    def _at(self, vector: FloatArray, point: Params) -> Iterate:
        try:
            found = self.evaluate(point)
            gradient, proposal = self.gradient(found), self.proposal(found)
            step = np.clip(self.model.pack(proposal) - vector, -MAX_STEP, MAX_STEP)
        except np.linalg.LinAlgError:  # a trial point may be numerically singular
            return Iterate(vector, -np.inf, vector, 0.0, vector, point)
        value = found.value if np.isfinite(gradient).all() else -np.inf
        # Fixed draws move with the parameters, so nearby values share most of their error.
        noise = self.integrator.resolution + found.error / 10
        return Iterate(vector, value, gradient, noise, step, proposal)

    def _accelerated(self, start: Params, max_iter: int, tolerance: float) -> tuple[Iterate, int]:
        """The best point reached, and the number of iterations taken."""
        here = self._at(self.model.pack(start), start)
        # The correction to EM's matrix is the sum of u v' + v u' over these pairs.
        pairs, gain = np.empty((2, 0, len(here.vector))), np.inf
        for iteration in range(max_iter if here.value > -np.inf else 0):
            direction = here.step + _corrected(pairs, here.gradient)
            predicted = direction @ here.gradient
            least = max(PREDICTED_SHARE * tolerance, here.noise / 10)
            if gain <= max(tolerance, here.noise) and 0 <= predicted <= least:
                return here, iteration
            if predicted > 0 and (there := self._line_search(here, direction)):
                pairs = _updated(pairs, here, there)
                here, gain = there, there.value - here.value
            elif pairs.size and not 0 <= predicted <= here.noise:
                pairs = pairs[:, :0]
            else:
                return here, iteration
        return here, max_iter if here.value > -np.inf else 0

    def _line_search(self, here: Iterate, direction: FloatArray) -> Iterate | None:
        """The first of ever shorter steps that meets Armijo's condition."""
        step = capped(direction)
        for _ in range(BACKTRACKS):
            there = self._at(here.vector + step, self.model.unpack(here.vector + step))
            if there.value > here.value + 1e-4 * (step @ here.gradient):
                return there
            if (step := step / 3) @ here.gradient < here.noise / 10:
                break
        return None


def _corrected(pairs: FloatArray, gradient: FloatArray) -> FloatArray:
    return np.asarray((pairs[0] @ gradient) @ pairs[1] + (pairs[1] @ gradient) @ pairs[0])


def _updated(pairs: FloatArray, here: Iterate, there: Iterate) -> FloatArray:
    """After the BFGS update of the inverse Hessian, of which EM's step supplies the rest."""
    moved, change = there.vector - here.vector, here.gradient - there.gradient
    curvature = moved @ change
    if not curvature > 0:
        return pairs
    expected = here.step - there.step + _corrected(pairs, change)
    other = ((1 + change @ expected / curvature) / 2 * moved - expected) / curvature
    return np.concatenate([pairs, np.stack([moved, other])[:, None]], axis=1)
