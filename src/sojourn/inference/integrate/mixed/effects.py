"""What the normal and the Poisson mixed model share. Arrays by row have the rows last."""

from typing import NamedTuple, Self

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.inference.integrate.base import Sums, census
from sojourn.kernels.dense import whiten
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params, Statistics


class Loadings(NamedTuple):
    """The predictor's `offset` at the usual effects, and its `slopes` in each standard score."""

    block: Prepared
    offset: FloatArray
    slopes: FloatArray

    @classmethod
    def of(cls, block: Prepared, params: Params) -> Self:
        """In the predictor's standard units."""
        (personal,) = block.model.personal
        terms, traits, patient = block.designs[personal]
        terms, offset = np.ascontiguousarray(terms.T) / personal.units, np.zeros(len(patient))
        if personal.traits.names:
            usual = personal.effects(params, traits, np.zeros((len(traits), *personal.shape)))
            offset = (terms * usual[patient, 0].T).sum(axis=0)
        return cls(block, offset, terms * personal.prior_sd(params).T)

    def products(self, weights: FloatArray, columns: FloatArray) -> FloatArray:
        """(patients, effects, columns): the weighted sums of the slopes times these columns."""
        by_row = (self.slopes * weights)[:, None] * columns
        return np.add.reduceat(by_row, self.block.data.starts, axis=2).transpose(2, 0, 1)

    def moved(self, scores: FloatArray) -> FloatArray:
        """What these (patients, effects) scores add to each row's predictor."""
        return np.asarray((self.slopes * scores.T.repeat(self.block.data.lengths, 1)).sum(axis=0))

    def posterior(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """By patient: a root of the scores' covariance, and their precision's log-determinant."""
        precision = self.products(weights, self.slopes) + np.eye(len(self.slopes))
        return whiten(np.ascontiguousarray(precision))

    def solved(self, root: FloatArray, by_row: FloatArray) -> FloatArray:
        """Each patient's covariance times the gradient that has these terms by row."""
        gradient = np.add.reduceat(self.slopes * by_row, self.block.data.starts, axis=1)
        return times_covariance(root, gradient.T)

    def information(self, weights: FloatArray, root: FloatArray, design: FloatArray) -> FloatArray:
        """That of the coefficients, less what the effects could stand in for.

        EM counts it all, and so creeps wherever a term differs between patients alone.
        """
        shared = np.einsum("pqr,pqt->trp", root, self.products(weights, design))
        shared = shared.reshape(len(design), -1)
        return np.asarray((design * weights) @ design.T - shared @ shared.T)

    def sums(
        self,
        params: Params,
        log_likelihood: float,
        emitted: Statistics,
        scores: FloatArray,
        variance: FloatArray,
    ) -> Sums:
        """From the emission's statistics, and the posterior mean and variance of the `scores`."""
        block, model = self.block, self.block.model
        (personal,), scores = model.personal, scores[:, None]
        own = personal.statistics(block.designs[personal].traits, scores, scores**2)
        # As in `Setting.effect_statistics`, this makes the update of the sd MacKay's.
        own["count"] = (1 - variance).sum(axis=0)[None]
        counts = np.zeros(block.chain(params).matrices.shape)
        moved = model.transition.statistics(params, block.moves, np.ones(1), counts)
        totals = {"log_likelihood": np.asarray(log_likelihood), "variance": np.zeros(())}
        return totals, model.merged([emitted, own, moved])


def times_covariance(root: FloatArray, vectors: FloatArray) -> FloatArray:
    """For each patient."""
    return np.asarray(np.einsum("pqr,pr->pq", root, np.einsum("pqr,pq->pr", root, vectors)))


def lone_census(block: Prepared) -> Statistics:
    """Every row is in the one state."""
    return census(block, np.ones((len(block.data), 1)))
