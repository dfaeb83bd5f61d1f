"""The states' probabilities at an estimate, and at the other parameters that the data allow."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sojourn.analysis.states.decode import state_probabilities
from sojourn.analysis.states.prevalence import DRAWS, ROUNDING
from sojourn.analysis.states.unmixing import RESAMPLES
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.beliefs import parameter_sets
from sojourn.inference.uncertainty.information import is_cheap, with_information
from sojourn.model.estimate import Estimate

# Sets of parameters, which settle their own part of a standard error to 13%, or at least to 25%.
MOST_SETS, FEWEST_SETS = 30, 8
# The probabilities of one kind that are held for them all, 80 MB.
CELLS = 10_000_000


@dataclass(frozen=True, eq=False)
class Decoded:
    """Some `data` under an estimate, which if it lacks draws gets them from the `fitted` data."""

    estimate: Estimate
    data: Cohort
    fitted: Cohort | None = None
    resamples: int = RESAMPLES

    @cached_property
    def smoothed(self) -> FloatArray:
        """(rows, states), given the whole record."""
        return state_probabilities(self.estimate, self.data, "smoothed", DRAWS)

    @cached_property
    def filtered(self) -> FloatArray:
        """Given the rows so far."""
        return state_probabilities(self.estimate, self.data, "filtered", DRAWS)

    @cached_property
    def predicted(self) -> FloatArray:
        """Given the rows before."""
        return state_probabilities(self.estimate, self.data, "predicted", DRAWS)

    @cached_property
    def _others(self) -> list["Decoded"] | None:
        """At draws of the parameters, where those matter. None if there are none to be had."""
        estimate, model, data = self.estimate, self.estimate.model, self.data
        plain = model.emission.labels_fixed and not model.emission.layout
        certain = plain and (self.filtered[data.observed].max(axis=1) > 1 - ROUNDING).all()
        if estimate.method == "given" or model.living == 1 or certain:
            return []
        if estimate.draws is None and self.fitted is not None and is_cheap(estimate):
            estimate = with_information(estimate, self.fitted)
        if estimate.draws is None:
            return None
        # With personal effects, each set costs about as much as many rounds of the fit.
        count = 0 if model.latents else min(CELLS // (len(data) * model.states), MOST_SETS)
        bare = replace(estimate, draws=None, weights=None, uncertainty=None)
        sets = parameter_sets(estimate, max(count, FEWEST_SETS))
        return [Decoded(replace(bare, point=params), data, resamples=0) for params, _ in sets]

    def widened(self, measure: Callable[["Decoded"], FloatArray], copies: FloatArray) -> FloatArray:
        """A measure's (1 + resamples, ...) `copies`, each resample moved as by other parameters.

        The variances add, since what the records leave unexplained of an outcome is uncorrelated
        with anything that is estimated from them.
        """
        shifts = [] if self._others is not None else [np.nan * copies[0]]
        for other in self._others or ():
            with suppress(DataError):  # a refit may rule out what the real data did
                shifts.append(np.nan_to_num(measure(other)[0] - copies[0]))
        if not shifts:
            return copies
        return np.concatenate([copies[:1], copies[1:] + np.resize(shifts, copies[1:].shape)])
