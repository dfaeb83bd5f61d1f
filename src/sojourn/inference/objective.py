"""The marginal objective: the penalised log-likelihood, with states and effects integrated out."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.inference.blocks import Blocked
from sojourn.inference.integrate.base import Integrator
from sojourn.inference.integrate.choice import integrator
from sojourn.inference.partitions import Patients
from sojourn.inference.weighted import by_weight, weighted_sums
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params, Statistics, blend, total


class Evaluation(NamedTuple):
    """The objective at some parameters, its Monte Carlo error, and the E-step's sums there."""

    params: Params
    value: float
    error: float
    statistics: Statistics


class Objective(Blocked):
    """One E-step gives the value, the gradient (by Fisher's identity) and EM's next point."""

    def __init__(self, model: Model, data: Patients, method: Integrator | None = None) -> None:
        self.integrator = method or integrator(model)
        divide, self._sums = self.integrator.split, self.integrator.sums
        if model.mean_weight and not self.integrator.weighs:
            divide, self._sums = partial(by_weight, divide), partial(weighted_sums, self.integrator)
        super().__init__(model, data, divide)

    def evaluate(self, params: Params) -> Evaluation:
        """The E-step. The value is -inf where the data are impossible."""
        parts = zip(*self.each(partial(self._sums, params)), strict=True)
        totals, statistics = (total(part) for part in parts)
        value = float(totals["log_likelihood"]) + self.model.penalty(params)
        error = float(totals["variance"]) ** 0.5
        return Evaluation(params, value if np.isfinite(value) else -np.inf, error, statistics)

    def gradient(self, at: Evaluation) -> FloatArray:
        """In the packed vector."""
        if at.value == -np.inf:
            return np.full(self.model.size, np.nan)
        return self.model.score(at.params, at.statistics) + self.model.penalty_moments(at.params)[0]

    def proposal(self, at: Evaluation) -> Params:
        """The M-step."""
        if at.value == -np.inf:
            return at.params
        return self.integrator.update(self.model, at.params, at.statistics)

    def step(self, point: Params) -> tuple[float, Params]:
        """The value at `point`, and the M-step from there."""
        at = self.evaluate(point)
        return at.value, self.proposal(at)

    def halfway(self, first: Params, second: Params) -> Params:
        """A point between two others."""
        return blend(first, second)

    def census(self, params: Params) -> Statistics:
        """By state: the expected `occupancy` of rows with an outcome, and rows `followed` up."""
        return total(self.each(partial(self.integrator.census, params)))

    def require_possible(self, params: Params) -> None:
        """Name the first row that these parameters give no chance at all."""
        self.each(partial(Prepared.require_possible, params=params))
