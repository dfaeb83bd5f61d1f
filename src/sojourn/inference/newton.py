"""EM with a quasi-Newton finish, for the models on which it crawls.

An EM step is the gradient times roughly the inverse of the complete-data information. BFGS updates
learn what must be added to that matrix to make it the inverse of the observed information, so the
method needs no scaling and no Hessian (Jamshidian and Jennrich's QN2).
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.inference.blocks import Blocks
from sojourn.inference.climb import Summit, climb
from sojourn.inference.surface import Packing, survey
from sojourn.kernels.compile import uncompiled
from sojourn.parallel import parallel_map
from sojourn.parameters import Params

# The iterations of plain EM that come first. They settle which summit is climbed, and are cheaper.
PATIENCE = 25
PATIENCE_IN_CONTINUOUS_TIME = 2
MOST_PARAMETERS = 500
LONGEST_STEP = 2.0
BACKTRACKS = 6
# The share of the tolerance that the quadratic model may still promise at the end.
TIGHTER = 0.01


class Place(NamedTuple):
    """A packed point, with the objective, its gradient and EM's step there."""

    vector: FloatArray
    objective: float
    gradient: FloatArray
    step: FloatArray
    proposal: Params


class Accelerated(Blocks):
    """The EM problem, climbed faster. A tolerance of 0 still runs plain EM alone."""

    def climb(
        self, starts: Sequence[Params], max_iter: int, tolerance: float
    ) -> list[Summit[Params]]:
        """The summit above each start."""
        return parallel_map(partial(self._ascend, max_iter, tolerance), starts, "Fitting")

    def _em(self, start: Params, max_iter: int, tolerance: float, spent: int) -> Summit[Params]:
        summit = Summit(*uncompiled(climb)(self, start, max_iter - spent, tolerance))
        return summit._replace(iterations=summit.iterations + spent)

    def _ascend(self, max_iter: int, tolerance: float, start: Params) -> Summit[Params]:
        patience = PATIENCE_IN_CONTINUOUS_TIME if self.model.transition.continuous else PATIENCE
        if not tolerance or max_iter <= patience + 2:
            return self._em(start, max_iter, tolerance, 0)
        summit = self._em(start, patience, tolerance, 0)
        if summit.converged or summit.iterations < patience:
            return summit
        packing = Packing(self.model, summit.point)
        if len(packing.pack(summit.point)) > MOST_PARAMETERS:
            return self._em(summit.point, max_iter, tolerance, patience)
        with np.errstate(all="ignore"):
            point, spent = self._newton(packing, summit.point, max_iter - patience - 1, tolerance)
        # EM has the last word, as only its update knows of bounds such as a least variance.
        finish = self._em(point, max_iter, tolerance, patience + spent)
        if finish.objective >= summit.objective:
            return finish
        return self._em(summit.point, max_iter, tolerance, patience + spent)

    def _visit(self, packing: Packing, vector: FloatArray) -> Place:
        try:
            objective, gradient, proposal = survey(self, packing.unpack(vector))
            step = np.clip(packing.pack(proposal) - vector, -LONGEST_STEP, LONGEST_STEP)
        except np.linalg.LinAlgError:  # a trial point may be numerically singular
            return Place(vector, -np.inf, vector, vector, {})
        return Place(vector, objective, gradient, step, proposal)

    def _newton(
        self, packing: Packing, start: Params, max_iter: int, tolerance: float
    ) -> tuple[Params, int]:
        """EM's proposal at the best point reached, and the number of iterations taken."""
        here = self._visit(packing, packing.pack(start))
        if not np.isfinite(here.objective):
            return start, 0
        correction, gain = np.zeros((len(here.vector),) * 2), np.inf
        for iteration in range(max_iter):
            direction = here.step + correction @ here.gradient
            promise = direction @ here.gradient
            if gain <= tolerance and 0 <= promise <= TIGHTER * tolerance:
                return here.proposal, iteration
            there = self._search(packing, here, direction) if promise > 0 else None
            if there is not None:
                correction += _update(here, there, correction)
                here, gain = there, there.objective - here.objective
            elif correction.any():
                correction[:] = 0
            else:
                return here.proposal, iteration
        return here.proposal, max_iter

    def _search(self, packing: Packing, here: Place, direction: FloatArray) -> Place | None:
        """The first of ever shorter steps that climbs."""
        step = direction * LONGEST_STEP / np.abs(direction).max(initial=LONGEST_STEP)
        for _ in range(BACKTRACKS):
            there = self._visit(packing, here.vector + step)
            if there.objective > here.objective + 1e-4 * (step @ here.gradient):
                return there
            step = step / 3
        return None


def _update(here: Place, there: Place, correction: FloatArray) -> FloatArray | float:
    """The BFGS update of the inverse Hessian, of which EM's step supplies the rest."""
    moved, bent = there.vector - here.vector, here.gradient - there.gradient
    curvature = moved @ bent
    if not curvature > 0:
        return 0.0
    foreseen = here.step - there.step + correction @ bent
    half = np.outer(moved, (1 + bent @ foreseen / curvature) / 2 * moved - foreseen)
    return np.asarray((half + half.T) / curvature)
