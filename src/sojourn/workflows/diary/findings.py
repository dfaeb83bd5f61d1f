"""Everything that the diary workflow finds. Reports show these and compute nothing."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from sojourn.analysis.comparison.change import Change
from sojourn.analysis.prediction.outlook import Outlook
from sojourn.analysis.states.drifting import Drifting
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.estimate import Estimate
from sojourn.workflows.clinic.care import Care

Support: TypeAlias = Literal["enough", "short", "sparse"]

# Gelman and Rubin's classical bound. Chains within it differ by a small part of an interval.
ROUGH_R_HAT = 1.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis:
    """One model fitted to the diary.

    Attributes:
        name: "EM", "log-normal" or "Poisson-gamma", or the headline's row of the comparison.
        parameters: `parameter`, `estimate`, and 95% `lower` and `upper`.
        decoded: The time column, `state` (Viterbi) and `p_1`...`p_K`.
        survivor: `state`, `step`, and `mean`, `median`, `q25`, `q75` of Pr(stay > step).
        durations: `state`, and the mean stay's `estimate`, `lower`, `upper`, `q25`, `q75`.
        checks: `test`, `observed`, `p_value`, and whether it `fails`.
        diagnostics: A row for each sampled number, or one row on how EM ended.
    """

    name: str
    estimate: Estimate
    parameters: pd.DataFrame
    decoded: pd.DataFrame
    survivor: pd.DataFrame
    durations: pd.DataFrame
    checks: pd.DataFrame
    diagnostics: pd.DataFrame

    @property
    def reliable(self) -> bool:
        """Whether the chains agree well enough to describe spells, if not for `converged`."""
        return self.estimate.converged or bool((self.diagnostics["r_hat"] < ROUGH_R_HAT).all())


@dataclass(frozen=True, eq=False, kw_only=True)
class Present:
    """The spell that the diary ends in.

    Attributes:
        state: The likeliest state now, counted from 1.
        probabilities: Of each state now.
        remaining: `step` from 1, and the `probability` that it lasts at least that much longer.
        median_remaining: The most further periods with at least an even chance, or None if that is
            beyond the table.
    """

    state: int
    probabilities: tuple[float, ...]
    remaining: pd.DataFrame
    median_remaining: int | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    """How the headline forecast would have done, each period from the ones before it alone.

    Attributes:
        table: The time column, `observed`, `mean`, `q05`, `q95`, `pit`, `log_score`, the moving
            `average`, and its scores `poisson_score` and `negative_binomial_score`.
        scores: `periods`, `log_score`, `gain_over_poisson`, `gain_over_negative_binomial` (each a
            mean per period), `coverage` (of PIT values in 0.05 to 0.95), the share `held` by `q05`
            to `q95`, and the mean absolute `error` and `average_error`.
        calibration: Each `nominal` level, and the `observed` share of PIT values below it.
    """

    table: pd.DataFrame
    scores: dict[str, float]
    calibration: pd.DataFrame


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """The assessment of one diary.

    Attributes:
        asked_states: The number of states that the user chose, if any.
        support: "enough", or why a diary without established spells could hardly have shown any.
        cautions: What to know first, as sentences, the weightiest first.
        established: Whether the diary establishes distinct spells. The headline has one state
            unless it does, an exceptional period needs a state of its own, or the user chose.
        needed_states: How many states the diary calls for, whatever the user chose.
        borderline: Whether the evidence for one more falls only just short.
        drift_borderline: The same for drift.
        states_weight: The comparison's total weight on models with more than one state.
        comparison: `model`, `states`, `drift`, `steps`, `log_score` (the log marginal
            likelihood), `weight` in the forecast, and `headline`.
        steps: The rows at which the headline's rate steps. Its rates are those after the last.
        spells: For each `state` of the headline: `rate` with `lower` and `upper`, `rate_now` (the
            same without drift), `share` of the time, `mean_stay`, `lasts_longer` (the chance that
            a spell outlasts `spell_periods`) with `lasts_lower` and `lasts_upper`, and whether it
            is `supported`. With one state the stays are NaN.
        rate_per: What a rate is per: the period's noun, or the exposure column's name.
        present: None with one state, or without an end date.
        outlook: The weighted forecast for the next month. None without an end date.
        drift: None unless the comparison shows drift.
        care: The drugs, types, freedom from seizures, cycles, clusters and recent course.
        record: None for a diary of under 16 recorded periods.
        unusual: The time column, `row` of the file and `value` of counts far above the rest.
        residuals: The headline's time column, `outcome`, `observed`, `expected`, `pit`, `residual`.
        residual_quantiles: Each sorted `residual` beside its `theoretical` normal quantile.
        residual_autocorrelation: Each `lag`'s `correlation`, and the 95% `bound` on chance ones.
        replicates: (copies, periods): diaries simulated from the headline, NaN in the same places.
        paper: EM, log-normal and Poisson-gamma, with Poisson counts. Empty without enough support.
        agreement: For each `parameter` and `analysis` of those: `estimate`, `lower`, `upper`, and
            whether it `agrees`, by lying within the other two's intervals.
        criteria: EM's `states`, `log_likelihood`, `aic` and `bic`, from one state up.
    """

    diary: Cohort
    seed: int
    asked_states: int | None
    support: Support
    cautions: tuple[str, ...] = ()
    established: bool
    needed_states: int
    borderline: bool
    drift_borderline: bool
    states_weight: float
    comparison: pd.DataFrame
    headline: Analysis
    steps: tuple[int, ...]
    spells: pd.DataFrame
    spell_periods: int
    rate_per: str
    present: Present | None
    outlook: Outlook | None
    drift: Drifting | None
    changes: tuple[Change, ...]
    care: Care
    record: Record | None
    unusual: pd.DataFrame
    residuals: pd.DataFrame
    residual_quantiles: pd.DataFrame
    residual_autocorrelation: pd.DataFrame
    replicates: FloatArray
    paper: tuple[Analysis, ...]
    agreement: pd.DataFrame
    criteria: pd.DataFrame

    @property
    def states(self) -> int:
        """The headline's number of states."""
        return self.headline.estimate.model.states

    @property
    def describes_spells(self) -> bool:
        """Whether the headline's states are spells, found or asked for, with reliable figures."""
        return (self.established or (self.asked_states or 1) > 1) and self.headline.reliable

    @property
    def switches(self) -> IntArray:
        """The rows at which the headline's likeliest course enters a new spell."""
        return np.flatnonzero(np.diff(self.headline.decoded["state"])) + 1

    @property
    def agree(self) -> bool | None:
        """Whether the paper's three analyses agree, or None where they were not run."""
        return bool(self.agreement["agrees"].all()) if self.paper else None

    @property
    def converged(self) -> bool:
        """Whether the headline, the paper's analyses and every test of a change converged."""
        fits = [each.estimate.converged for each in (self.headline, *self.paper)]
        return all([*fits, *(t.converged for c in self.changes for t in (c, *c.types.values()))])
