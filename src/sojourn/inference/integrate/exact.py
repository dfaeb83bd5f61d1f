"""A model without personal effects, in which the kernels sum out all that is unknown."""

from collections.abc import Iterator

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.inference.integrate.base import Belief, Effects, Integrator, Kind, Sums
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params


class Exact(Integrator):
    """Any drift is at the path that the parameters hold."""

    method, starts, difference, resolution = "EM", 10, 1e-5, 0.0
    weighs = True

    def sums(self, params: Params, block: Prepared) -> Sums:
        shares = block.shares
        expected = block.expect(params, shares=shares)
        value = (shares * expected.log_likelihood).sum()
        totals = {"log_likelihood": value, "variance": np.zeros(())}
        return totals, block.model.merged(list(block.statistics(params, expected).values()))

    def beliefs(self, prepared: Prepared, params: Params, kind: Kind) -> Iterator[Belief]:
        if kind == "smoothed":
            log_likelihood, inner = prepared.smooth(params)
        else:
            log_likelihood, predicted, filtered = prepared.filter(params)
            inner = filtered if kind == "filtered" else predicted
        if not log_likelihood.sum() > -np.inf:
            prepared.require_possible(params)
        yield Belief(params, inner)

    def log_likelihood(self, prepared: Prepared, params: Params) -> tuple[FloatArray, FloatArray]:
        return prepared.log_likelihood(params), np.zeros(prepared.data.patients)

    def best_path(self, prepared: Prepared, params: Params) -> IntArray:
        log_joint, path = prepared.viterbi(params)
        if not log_joint.sum() > -np.inf:
            prepared.require_possible(params)
        return path

    def effects(self, prepared: Prepared, params: Params) -> Effects:
        return Effects(*np.empty((3, prepared.data.patients, 0)))
