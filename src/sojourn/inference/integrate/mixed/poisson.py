"""The Poisson mixed model, by adaptive Gauss-Hermite quadrature.

Each patient's posterior is log-concave, so a fixed rule around its one mode does for a lattice.
"""

from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import sparse

from sojourn.arrays import FloatArray
from sojourn.inference.integrate.base import Sums
from sojourn.inference.integrate.mixed.effects import Loadings, lone_census, times_covariance
from sojourn.inference.integrate.nodes.integrator import NodeIntegrator
from sojourn.inference.integrate.nodes.modes import MAX_ITER, MAX_STEP
from sojourn.model.families.counts.rows import COUNT, DESIGN, LOG_FACTORIAL
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params, Statistics

# By number of effects: the nodes along each.
NODES = {1: 25, 2: 9, 3: 7}
# Up to this sd of patients' log rates, forty sparse records are within 0.001 of the lattice in all.
# Beyond it a record of zeros has a posterior like a cliff, and the lattice takes over.
WIDEST = {1: 3.0, 2: 1.8, 3: 1.4}
# In posterior standard deviations. The rule is hardly the worse for being so far off the mode.
MODE_TOL = 0.01


@cache
def _rule(size: int) -> tuple[FloatArray, FloatArray]:
    """The (effects, nodes) points, and the logs of their weights over the normal kernel."""
    line, weights = hermegauss(NODES[size])
    grid = np.indices((len(line),) * size).reshape(size, -1)
    return line[grid], (np.log(weights / weights.sum()) + line**2 / 2)[grid].sum(axis=0)


def _modes(loadings: Loadings, counts: FloatArray, logs: FloatArray) -> FloatArray:
    """Newton's method from a regression on the counts' logs. `logs` are the rows' log means."""
    seen, data = loadings.block.data.observed, loadings.block.data
    weights = (counts + 0.5) * seen
    scores = loadings.solved(
        loadings.posterior(weights)[0], weights * (np.log(counts + 0.5) - logs)
    )
    for _ in range(MAX_ITER):
        means = np.exp(logs + loadings.moved(scores)) * seen
        gradient = np.add.reduceat(loadings.slopes * (counts - means), data.starts, 1).T - scores
        step = times_covariance(loadings.posterior(means)[0], gradient)
        longest = np.maximum.reduceat(loadings.moved(step), data.starts).clip(MAX_STEP)
        scores += step * (MAX_STEP / longest)[:, None]
        if not np.einsum("pq,pq->p", step, gradient).max() > MODE_TOL**2:
            break
    return scores


class PoissonMixed(NodeIntegrator):
    """Newton's method for the coefficients, and MacKay's update for the variances."""

    def sums(self, params: Params, block: Prepared) -> Sums:
        (personal,), data = block.model.personal, block.data
        if personal.offset_sd(params).item() > WIDEST[personal.unit.size]:
            return super().sums(params, block)
        with np.errstate(all="ignore"):
            emission, loadings = block.model.counts, Loadings.of(block, params)
            lines = block.rows.lines.take(block.rows.codes, axis=0)
            counts, seen = np.fmax(lines[:, COUNT], 0), data.observed
            logs = emission.log_means(emission.pack(params), lines)[:, 0] + loadings.offset
            logs = np.where(seen, logs, 0.0)
            modes = _modes(loadings, counts, logs)
            logs += loadings.moved(modes)
            weights = np.exp(logs) * seen
            root, log_determinant = loadings.posterior(weights)
            points, log_weights = _rule(len(loadings.slopes))
            # By row, the log rate's slopes along the rule's own axes.
            along = np.einsum("qr,rqs->rs", loadings.slopes * seen, root.repeat(data.lengths, 0))
            factors = np.exp(along @ points)
            summing = sparse.csr_array((weights, np.arange(len(data)), np.append(0, data.ends)))
            away = (root.reshape(-1, len(points)) @ points).reshape(*modes.shape, -1)
            scores = modes[..., None] + away
            joint = np.add.reduceat(counts[:, None] * along, data.starts) @ points + log_weights
            joint -= summing @ factors + np.einsum("pqn,pqn->pn", scores, scores) / 2
            shares = np.exp(joint - (top := joint.max(axis=1, keepdims=True)))
            shares /= (total := shares.sum(axis=1, keepdims=True))
            log_likelihood = (top + np.log(total)).sum() - log_determinant.sum() / 2
            log_likelihood += counts @ logs - lines[seen, LOG_FACTORIAL].sum()
            means = weights * np.vecdot(factors, shares.repeat(data.lengths, axis=0))
            design = np.vstack([np.ones(len(data)), lines[:, DESIGN:].T])
            information = np.tril(loadings.information(weights, root, design))
            emitted = {"score": design @ (counts - means), "information": information}
            shift, squares = (np.vecdot(x, shares[:, None]) for x in (away, away**2))
        return loadings.sums(params, log_likelihood, emitted, modes + shift, squares - shift**2)

    def census(self, params: Params, block: Prepared) -> Statistics:
        return lone_census(block)
