"""Covariates on the state in which a record starts."""

from dataclasses import dataclass

import numpy as np

from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import Cohort
from sojourn.model.constraints import REAL, Tied
from sojourn.model.logit import choice_moments, shares
from sojourn.model.parameter import Parameter
from sojourn.model.predictor import EffectScale
from sojourn.parameters import Params, Statistics, numbered
from sojourn.terms.design import Terms, distance


@dataclass(frozen=True, eq=False)
class FirstState:
    """Parameter `first_by`: log odds ratios of starting in each `living` state against state 1.

    `initial` is at terms of 0, or at their means where 0 is far away.
    """

    terms: Terms
    living: BoolArray

    def declare(self, scale: EffectScale) -> Parameter:
        """That parameter."""
        others = self.living & (np.arange(len(self.living)) > 0)
        slots = Tied.masked(REAL, np.repeat(others, len(self.terms.names))).slots
        constraint = Tied(REAL, slots, 0.0, "be 0 for state 1 and for deaths")
        axes = {"state": numbered(len(self.living))}
        return scale.declare("first_by", {**axes}, self.terms, constraint)

    def moved(self, params: Params, direction: int) -> Params:
        """With `initial` moved to the terms' means or, for a `direction` of -1, back."""
        factors = _factors(direction * params["first_by"] @ distance(self.terms))
        return params | {"initial": shares(params["initial"] * factors)}

    def design(self, data: Cohort) -> FloatArray:
        """(patients, terms), less the terms' means."""
        return self.terms.matrix(data, data.position == 0)[data.starts] - self.terms.centre

    def tilt(self, params: Params, design: FloatArray) -> FloatArray:
        """(patients, states): each chance of starting there, over that in `initial`."""
        factors = _factors((design + distance(self.terms)) @ params["first_by"].T)
        return np.asarray(factors / (factors @ params["initial"])[:, None])

    def statistics(self, params: Params, design: FloatArray, first: FloatArray) -> Statistics:
        """In the coordinates of `initial` and `first_by`, from each patient's `first` state."""
        others, terms = int(self.living.sum()) - 1, design.shape[1]
        slots = np.column_stack(
            [np.arange(others), others + np.arange(others * terms).reshape(others, terms)]
        )
        score, information = choice_moments(
            np.column_stack([np.ones(len(design)), design / self.terms.scale]),
            np.eye(slots.size)[slots],
            (params["initial"] * self.tilt(params, design))[:, 1 : others + 1],
            first[:, 1 : others + 1],
            first.sum(axis=1),
        )
        return {"first score": score, "first information": information}


def _factors(logs: FloatArray) -> FloatArray:
    # A ratio of e to the 200 is as good as infinite, and two of them do not overflow.
    return np.asarray(np.exp(logs.clip(-200, 200)))
