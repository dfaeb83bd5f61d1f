"""The linear mixed model, whose likelihood has a closed form."""

import numpy as np

from sojourn.inference.integrate.base import Sums
from sojourn.inference.integrate.gaussian.integrator import GaussianIntegrator
from sojourn.inference.integrate.mixed.effects import Loadings, lone_census
from sojourn.model.families.gaussian.rows import Moments
from sojourn.model.families.gaussian.updates import DAMPING
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params, Statistics


class NormalMixed(GaussianIntegrator):
    """Generalised least squares for the coefficients, and MacKay's update for the variances."""

    difference, resolution = 1e-5, 0.0

    def sums(self, params: Params, block: Prepared) -> Sums:
        rows, loadings = block.rows, Loadings.of(block, params)
        coefficients, noise = block.model.gaussian.standard(params)
        design, variance = np.ascontiguousarray(rows.design.T), noise.covariance.item()
        weights, visits = block.data.observed / variance, len(rows.seen)
        residual = rows.at_rows(rows.visits.values[:, 0]) - coefficients.ravel() @ design
        residual -= loadings.offset
        root, log_determinant = loadings.posterior(weights)
        scores = loadings.solved(root, weights * residual)
        residual = (residual - loadings.moved(scores)) * block.data.observed
        squares, spread = residual @ residual, np.einsum("pqr,pqr->pq", root, root)
        deviance = squares / variance + (scores**2).sum() + log_determinant.sum()
        log_likelihood = rows.constant.sum() - (deviance + visits * np.log(variance)) / 2
        # The scatter that not knowing the effects adds is counted as so many fewer rows.
        gram = np.zeros((1, len(design), len(design)))
        gram[0, 0, 0] = visits - (1 - spread).sum()
        moments = Moments(np.full((1, 1, 1, 1), squares), (design @ residual)[None, :, None], gram)
        emitted = moments._asdict() | {"information": loadings.information(weights, root, design)}
        return loadings.sums(params, log_likelihood, emitted, scores, spread)

    def update(self, model: Model, params: Params, statistics: Statistics) -> Params:
        emission, (emitted, own, _) = model.gaussian, model.apart(statistics)
        coefficients, noise = emission.standard(params)
        score = emitted["cross"] / noise.covariance.item() - emission.ridge * coefficients
        information = emitted["information"] + np.diag(emission.ridge[:, 0] + DAMPING)
        freedom = max(emitted["gram"][0, 0, 0], DAMPING)
        variance = np.maximum(emitted["scatter"] / freedom, emission.scales.floor)
        point = emission.named(coefficients + np.linalg.solve(information, score), variance)
        return params | point | model.personal[0].update(params, own)

    def census(self, params: Params, block: Prepared) -> Statistics:
        return lone_census(block)
