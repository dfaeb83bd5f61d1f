"""The posteriors that nutpie samples, with the states summed out."""

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.integrate.choice import integrator
from sojourn.model.model import Model
from sojourn.model.piece import slices
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params


class JointPosterior:
    """A function of the packed parameters, followed by each patient's scores (non-centred)."""

    def __init__(self, model: Model, data: Cohort) -> None:
        self.model, self.prepared, self.index = model, Prepared(model, data), np.arange(len(data))
        sizes = [model.size, *(data.patients * each.unit.size for each in model.personal)]
        self.size, self.spans = sum(sizes), slices(sizes)[1:]

    def _scores(self, vector: FloatArray) -> list[FloatArray]:
        pairs = zip(self.model.personal, self.spans, strict=True)
        return [vector[span].reshape(-1, *each.shape) for each, span in pairs]

    def params(self, vector: FloatArray) -> Params:
        """With every row's personal effects."""
        params = self.model.unpack(vector[: self.model.size])
        for each, scores in zip(self.model.personal, self._scores(vector), strict=True):
            _, traits, patient = self.prepared.designs[each]
            params[each.key] = each.effects(params, traits, scores)[patient]
        return params

    def states(self, vector: FloatArray) -> FloatArray:
        """(rows, states): the smoothed probabilities."""
        return self.prepared.by_state(self.prepared.smooth(self.params(vector))[1])

    def __call__(self, vector: FloatArray) -> tuple[float, FloatArray]:
        """The log density, up to a constant if there are personal effects, and its gradient."""
        try:
            with np.errstate(all="ignore"):
                value, gradient = self._evaluate(vector)
        except np.linalg.LinAlgError:  # far out, a covariance may be numerically singular
            value, gradient = -np.inf, vector
        finite = np.isfinite(value + gradient.sum())
        return (value, gradient) if finite else (-np.inf, np.zeros(self.size))

    def _evaluate(self, vector: FloatArray) -> tuple[float, FloatArray]:
        model, params, packed = self.model, self.params(vector), vector[: self.model.size]
        block, scores = self.prepared.given(params), vector[model.size :]
        expected = block.expect(params)
        value = expected.log_likelihood.sum() + model.log_prior(packed) - scores @ scores / 2
        statistics = block.statistics(params, expected)
        if drift := model.random_drift:
            score = sum(own.score for _, own in block.offset_moments(params, expected, drift))
            statistics[drift] = drift.statistics(block.designs[drift], np.asarray(score))
        by_score = []
        for each, own in zip(model.personal, self._scores(vector), strict=True):
            gradient = block.effect_moments(params, expected, each, self.index)[0].reshape(
                own.shape
            )
            statistics[each] = each.non_centred(block.designs[each].traits, own, gradient)
            by_score.append((gradient - own).ravel())
        merged = model.merged([statistics[piece] for piece in model.pieces])
        by_parameter = model.score(params, merged) + model.prior_gradient(packed)
        return float(value), np.concatenate([by_parameter, *by_score])


class MarginalPosterior(JointPosterior):
    """For a personal course, which its filter integrates out."""

    def states(self, vector: FloatArray) -> FloatArray:
        beliefs = integrator(self.model).beliefs(self.prepared, self.params(vector), "smoothed")
        return self.prepared.by_state(np.asarray(sum(belief.inner for belief in beliefs)))

    def _evaluate(self, vector: FloatArray) -> tuple[float, FloatArray]:
        model, params = self.model, self.params(vector)
        totals, statistics = integrator(model).sums(params, self.prepared)
        value = float(totals["log_likelihood"] + model.log_prior(vector))
        return value, model.score(params, statistics) + model.prior_gradient(vector)
