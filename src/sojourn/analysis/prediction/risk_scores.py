"""How well risks foretold events, with censoring allowed for by inverse probability weights."""

from typing import NamedTuple, Self

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.events import CENSORED

# A standard error is then right to 7%.
RESAMPLES = 100


class Outcome(NamedTuple):
    """By patient: the `cause` that came within the horizon, and a `weight` that is 0 if unknown."""

    cause: IntArray
    weight: FloatArray

    @classmethod
    def of(cls, time: FloatArray, cause: IntArray, within: float) -> Self:
        """From follow-up that counts from the landmark. At a tie, events come before censoring."""
        came = (cause != CENSORED) & (time <= within)
        lost = ~came & (time < within)
        moments, losses = np.unique(time[lost], return_counts=True)
        remaining = len(time) - np.searchsorted(np.sort(time), moments, side="right") + losses
        uncensored = np.append(1, np.cumprod(1 - losses / remaining))
        chance = uncensored[np.searchsorted(moments, np.minimum(time, within))]
        weight = np.divide(1, chance, out=np.zeros(len(time)), where=~lost)
        return cls(np.where(came, cause, CENSORED), weight)

    def auc(self, risk: FloatArray, cause: int) -> float:
        """The chance that a patient who had this cause got a higher risk than one who did not."""
        rank, case = np.unique(risk, return_inverse=True)[1], self.cause == cause
        cases, others = (np.bincount(rank, self.weight * own) for own in (case, ~case))
        pairs = cases.sum() * others.sum()
        return float(cases @ (np.cumsum(others) - others / 2) / pairs) if pairs else np.nan

    def auc_gap_error(self, risk: FloatArray, rival: FloatArray, cause: int) -> float:
        """The standard error of the difference of two AUCs, by the Bayesian bootstrap."""
        weights = np.random.default_rng(0).exponential(size=(RESAMPLES, len(risk))) * self.weight
        resampled = (self._replace(weight=weight) for weight in weights)
        return float(np.std([x.auc(risk, cause) - x.auc(rival, cause) for x in resampled]))

    def brier(self, risk: FloatArray, cause: int) -> float:
        """The mean squared error."""
        return float(np.mean(self.weight * ((self.cause == cause) - risk) ** 2))

    def share(self, cause: int) -> tuple[float, float]:
        """The Aalen-Johansen estimate of the share who had this cause, and its standard error."""
        share = float(np.mean(self.weight * (self.cause == cause)))
        # Agresti and Coull's, for the number of patients that the weights are worth.
        size = self.weight.sum() ** 2 / max((self.weight**2).sum(), 1e-300) + 4
        middle = (share * (size - 4) + 2) / size
        return share, float(np.sqrt(middle * (1 - middle) / size))
