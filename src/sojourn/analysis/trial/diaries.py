"""A trial of diaries as arrays, and its endpoints."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sojourn.analysis.trial import two_samples
from sojourn.analysis.trial.arms import Arms, Contrast
from sojourn.analysis.trial.regression import Regression, negative_binomial
from sojourn.analysis.trial.two_samples import Times
from sojourn.arrays import BoolArray, FloatArray

RATE_RATIO, PERCENT_CHANGE, RESPONDERS = "rate ratio", "median percent change", "50% responders"
FREEDOM, TIME_TO_COUNT = "seizure freedom", "time to baseline count"
MEASURES = {
    RATE_RATIO: "ratio",
    PERCENT_CHANGE: "difference in percentage points",
    RESPONDERS: "difference in shares",
    FREEDOM: "difference in shares",
    TIME_TO_COUNT: "hazard ratio",
}
# Rounding must not split a tie, nor decide whether an exact halving is a response.
DECIMALS = 9


@dataclass(frozen=True, eq=False)
class Phase:
    """The `counts` and `exposure` of (patients, periods), both 0 where no diary was kept."""

    counts: FloatArray
    exposure: FloatArray

    @cached_property
    def total(self) -> FloatArray:
        """Each patient's count."""
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def time(self) -> FloatArray:
        """The time for which each patient kept the diary."""
        return np.asarray(self.exposure.sum(axis=1))

    def rate(self, added: float = 0.0) -> FloatArray:
        """Each patient's rate, with so much added to the count. NaN without a diary."""
        return (self.total + added) / np.where(self.time > 0, self.time, np.nan)


@dataclass(frozen=True, eq=False)
class Diaries:
    """Each patient's baseline and time on treatment.

    Attributes:
        remaining: The planned time on treatment that was still to come when each patient left.
        reference: The length of baseline whose average count is the one to be reached.
    """

    arms: Arms
    before: Phase
    after: Phase
    remaining: FloatArray
    reference: float

    @cached_property
    def design(self) -> FloatArray:
        """The primary regression's. Half a seizure gives an empty baseline a logarithm."""
        return self.arms.design(np.log(self.before.rate(0.5)))

    @cached_property
    def regression(self) -> Regression:
        """The primary analysis."""
        return negative_binomial(self.after.total, self.after.time, self.design)

    def rate_ratio(self, arm: int) -> Contrast:
        """The primary estimate."""
        control, treated = self.arms.totals(self.after.total)[[0, arm]]
        if control and treated:
            fit = self.regression
            return Contrast.lopsided(*fit.difference(arm), fit.df, self.hidden_variance(arm)).exp()
        if not control and not treated:
            return Contrast()
        # An arm without a seizure has no log rate. One seizure more gives a bound that is safe.
        counts, member = self.after.counts.copy(), self.arms.arm == (arm if control else 0)
        counts[(self.after.time * member).argmax(), 0] = 1
        bound = replace(self, after=Phase(counts, self.after.exposure)).rate_ratio(arm)
        if control:
            return bound._replace(estimate=0.0, lower=0.0)
        return bound._replace(estimate=np.inf, upper=np.inf)

    def _without_weightiest(self, arm: int) -> tuple[int, Regression] | None:
        """The patient with most influence on a ratio, and the fit without them if there is one."""
        fit, total = self.regression, self.after.total
        patient = int(np.abs(fit.influence[:, arm] - fit.influence[:, 0]).argmax())
        others = np.arange(len(total)) != patient
        if not self.arms.totals(total * others)[[0, arm]].all():
            return None
        return patient, negative_binomial(total, self.after.time * others, self.design)

    def hidden_variance(self, arm: int) -> float:
        """What HC3 misses of the jackknife's variance, with the sign of the side that needs it.

        HC3 takes one linear step towards the fit without each patient. On a log scale that step
        is at most about 1, however far one wild count has moved the estimate.
        """
        if (found := self._without_weightiest(arm)) is None:
            return 0.0
        fit, (patient, without) = self.regression, found
        moved = without.difference(arm)[0] - fit.difference(arm)[0]
        step = fit.influence[patient, arm] - fit.influence[patient, 0]
        return float(np.sign(moved) * max(moved**2 - step**2, 0))

    def decisive(self, arm: int) -> tuple[int, Contrast] | None:
        """A patient without whom the log ratio moves by over a standard error, and that ratio."""
        if (found := self._without_weightiest(arm)) is None:
            return None
        (estimate, variance), (patient, without) = self.regression.difference(arm), found
        moved = (without.difference(arm)[0] - estimate) ** 2 > variance
        return (patient, without.ratio(arm)) if moved else None

    def pilot_error(self) -> float:
        """The relative error in the log ratio's standard error, as this trial gives it."""
        squares = (self.regression.influence[:, : len(self.arms.names)] ** 2).sum(axis=1)
        return float(squares.std() / (squares.mean() or np.nan) / (2 * np.sqrt(len(squares))))

    @cached_property
    def assessable(self) -> BoolArray:
        """Who had a seizure in the baseline, and so has a count to be compared with."""
        return self.before.total > 0

    @cached_property
    def change(self) -> FloatArray:
        """Each patient's percent change in rate, or NaN."""
        baseline = np.where(self.assessable, self.before.rate(), np.nan)
        return np.round(100 * (self.after.rate() / baseline - 1), DECIMALS)

    def changes(self, arm: int) -> FloatArray:
        """The percent changes that are known in an arm."""
        return np.asarray(self.change[(self.arms.arm == arm) & ~np.isnan(self.change)])

    def responders(self, arm: int) -> BoolArray:
        """Whose rate at least halved. One who left without any diary did not respond."""
        return np.asarray(self.change[(self.arms.arm == arm) & self.assessable] <= -50)

    def free(self, arm: int) -> BoolArray:
        """Who stayed to the end and recorded no seizure."""
        free = (self.after.total == 0) & (self.remaining == 0)
        return np.asarray(free[self.arms.arm == arm])

    @cached_property
    def _time_to_count(self) -> Times:
        """A period's k seizures are taken to cut it into k + 1 equal parts."""
        target = np.ceil(np.round(self.before.rate() * self.reference, DECIMALS))
        counts, exposure = self.after.counts, self.after.exposure
        running = counts.cumsum(axis=1)
        at = np.arange(len(counts)), (running >= target[:, None]).argmax(axis=1)
        unused = (running[at] - target + 1) / (counts[at] + 1) * exposure[at]
        reached = self.after.total >= target
        time = np.where(reached, exposure.cumsum(axis=1)[at] - unused, self.after.time)
        return Times(time.round(DECIMALS), reached)

    def time_to_count(self, arm: int) -> Times:
        """The time of diary until an arm's patients had as many seizures as in the baseline."""
        own = (self.arms.arm == arm) & self.assessable
        return Times(self._time_to_count.time[own], self._time_to_count.reached[own])

    def contrasts(self, arm: int) -> Iterator[tuple[str, Contrast]]:
        """Each endpoint's comparison of an arm with the control."""
        yield RATE_RATIO, self.rate_ratio(arm)
        yield PERCENT_CHANGE, two_samples.hodges_lehmann(self.changes(arm), self.changes(0))
        yield RESPONDERS, two_samples.share_difference(self.responders(arm), self.responders(0))
        yield FREEDOM, two_samples.share_difference(self.free(arm), self.free(0))
        yield TIME_TO_COUNT, two_samples.hazard_ratio(*map(self.time_to_count, (arm, 0)))

    def p_values(self, arm: int = 1) -> dict[str, float]:
        """The same tests, without the cost of their intervals."""
        return {
            RATE_RATIO: self.rate_ratio(arm).p_value,
            PERCENT_CHANGE: two_samples.rank_test(self.changes(arm), self.changes(0)),
            RESPONDERS: two_samples.share_test(self.responders(arm), self.responders(0)),
            FREEDOM: two_samples.share_test(self.free(arm), self.free(0)),
            TIME_TO_COUNT: two_samples.log_rank(self.time_to_count(arm), self.time_to_count(0)),
        }
