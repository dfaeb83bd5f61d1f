"""Sums over visits, divided among states that are known only by their probabilities.

Weighing each visit by its probabilities would pull the states towards one another. But a visit's
expected value is the states' own values mixed in those proportions, so the regression on the
probabilities has no such bias. Where states are certain it gives the plain means.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from sojourn.analysis.states.intervals import NORMAL_975
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort

# Resamples, which settle a standard error to 5%, and the most groups of patients that they draw.
RESAMPLES, GROUPS = 200, 1000
# A state with fewer expected visits, or with so little that tells it from the others, gets a blank.
FEWEST_VISITS = 0.5


@dataclass(frozen=True, eq=False)
class Unmixing:
    """Some `rows` of the data, with (rows, states) `chances`."""

    data: Cohort
    rows: IntArray
    chances: FloatArray
    resamples: int = 0

    @cached_property
    def _copies(self) -> FloatArray:
        """(1 + resamples, groups): the data as they are, then under Bayesian bootstrap weights."""
        groups = min(self.data.patients, GROUPS)
        return np.vstack(
            [np.ones(groups), np.random.default_rng(0).exponential(size=(self.resamples, groups))]
        )

    def _sums(self, values: FloatArray, bins: IntArray | int = 0, size: int = 1) -> FloatArray:
        """(1 + resamples, states, size): of the values in each bin, times the probabilities."""
        patient, groups = self.data.patient[self.rows], self._copies.shape[1]
        weighted = values * (self.data.weights / self.data.weights.mean())[patient]
        cells = patient % groups * size + bins
        sums = [np.bincount(cells, weighted * own, groups * size) for own in self.chances.T]
        return np.stack([self._copies @ x.reshape(groups, size) for x in sums], axis=1)

    @cached_property
    def _inverse(self) -> FloatArray:
        products = np.concatenate([self._sums(own) for own in self.chances.T], axis=2)
        return np.asarray(np.linalg.inv(products + 1e-9 * np.eye(products.shape[-1])))

    @cached_property
    def visits(self) -> FloatArray:
        """By state: how many visits of certain state would tell as much, or NaN if next to none."""
        worth = 1 / np.diag(self._inverse[0])
        return np.where(worth >= FEWEST_VISITS, worth, np.nan)

    @cached_property
    def patients(self) -> FloatArray:
        """By state: about how many patients those visits are of."""
        patient = self.data.patient[self.rows]
        seen = [np.minimum(np.bincount(patient, own), 1).sum() for own in self.chances.T]
        return np.asarray(np.minimum(seen, self.visits))

    def means(self, values: FloatArray, bins: IntArray | int = 0, size: int = 1) -> FloatArray:
        """(1 + resamples, states, size): each state's mean, where values outside a bin are 0."""
        return np.asarray(self._inverse @ self._sums(values, bins, size) + 0 * self.visits[:, None])


def _spread(copies: FloatArray) -> FloatArray:
    return np.asarray(np.sqrt(np.mean((copies[1:] - copies[0]) ** 2, axis=0)))


def mean_interval(copies: FloatArray, patients: FloatArray) -> dict[str, FloatArray]:
    """Student's, from the data's own value and the resamples'."""
    with np.errstate(invalid="ignore"):
        margin = special.stdtrit(np.where(patients >= 2, patients - 1, np.nan), 0.975) * _spread(
            copies
        )
    return {"estimate": copies[0], "lower": copies[0] - margin, "upper": copies[0] + margin}


def share_interval(
    copies: FloatArray, visits: FloatArray, patients: FloatArray
) -> dict[str, FloatArray]:
    """Wilson's, for the number of independent visits that would vary as the resamples do."""
    share, variance = copies[0].clip(0, 1), _spread(copies) ** 2
    inside = (share * (1 - share) > 1e-9) & (variance > 0)
    count = np.where(
        inside, np.minimum(share * (1 - share) / np.maximum(variance, 1e-300), visits), patients
    )
    count = np.maximum(count, np.minimum(patients, 0.25 / np.maximum(variance, 1e-300)))
    pull = NORMAL_975**2 / np.where(np.isnan(variance), np.nan, count)
    centre, margin = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return {
        "estimate": share,
        "lower": (centre - margin) / (1 + pull),
        "upper": (centre + margin) / (1 + pull),
    }


def rate_interval(copies: FloatArray, exposure: FloatArray) -> dict[str, FloatArray]:
    """Poisson's, for the time at risk over which a count would vary as the resamples do."""
    rate, variance = copies[0].clip(0), _spread(copies) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        # One event more keeps a rate near 0 from claiming any precision.
        time = np.minimum(exposure, (rate + 1 / exposure) / variance)
        lower = (
            np.where(rate > 1e-9 / time, special.gammaincinv(rate * time, 0.025), 0 * rate) / time
        )
        return {
            "estimate": rate,
            "lower": lower,
            "upper": special.gammaincinv(rate * time + 1, 0.975) / time,
        }
