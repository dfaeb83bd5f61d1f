"""What the cohort workflow found. A report shows this, and computes nothing."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from sojourn.analysis.checks.screening import Wild
from sojourn.data.cohort import Cohort
from sojourn.model.estimate import Estimate
from sojourn.workflows.cohort.prognosis import Prognosis
from sojourn.workflows.cohort.risks import Risks
from sojourn.workflows.cohort.subtypes import Subtypes
from sojourn.workflows.course.stages import Structure


class Remark(NamedTuple):
    """Something that a reader should know, as a code and values. `report/` has its sentence."""

    code: str
    values: dict[str, Any]

    @classmethod
    def of_wild(cls, wild: Wild) -> "Remark":
        """The remark on a value far beyond the others."""
        changed = "wild" if math.isnan(wild.taken) else "new-category"
        return cls("wild-kept" if wild.taken == wild.value else changed, wild._asdict())


@dataclass(frozen=True, kw_only=True)
class Check:
    """A test of something that the model assumes.

    Attributes:
        code: "drop-out", "drop-out-by-outcome", "dose-by-state" or "dose-by-outcome".
        values: What else its sentence needs, such as the `dose` column.
        fired: Whether the data contradict the assumption.
        statistic: A ratio or a correlation. NaN, like `p_value`, where the data allow no test.
        table: The evidence, with a row for each state.
    """

    code: str
    values: dict[str, Any]
    fired: bool
    statistic: float
    p_value: float
    table: pd.DataFrame


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldOut:
    """Log-likelihoods of patients whom the models had not seen.

    Attributes:
        scores: A row for each patient scored, indexed by identifier. The columns are "plain", then
            "input-output" and "personalized" where they apply.
        summary: A row for each `model`: the `mean` score, its `gain` over the plain model with
            that gain's `error`, and the share of patients for whom it does `better`.
    """

    scores: pd.DataFrame
    summary: pd.DataFrame


@dataclass(frozen=True, eq=False, kw_only=True)
class CohortResult:
    """A fit and its analyses. States count from 1, intervals are 95%, and NaN is "not known".

    Attributes:
        remarks: Values that were set aside, short cuts that were taken, and the like.
        individual: Whether these are a few new patients, whose averages say nothing of a cohort.
        states: By `state`: its `share` of visits, of patients at `entry` and at their `last`
            visit, the mean `stay` with `lower` and `upper` (infinite if it is never left),
            whether that `outlasts` the follow-up, and its `stability`, the mean overlap of its
            visits with its match's in a refit.
        stay_unit: What a stay is counted in, as a noun that takes a plural s.
        profiles: By `state` and `outcome`: the `mean`, and the same `standardised` by the
            outcome's mean and standard deviation under the model.
        moves: For each `state` and each state that it can move `to`: the `estimate`, `lower` and
            `upper` of its probability, or in continuous time its rate.
        occupancy: By `time` since entry (in stay units): the `patients` seen then, and the share
            of them in each state, `p_1`...`p_K`. The dead stay counted, by Kaplan and Meier's rule.
        survivor: By `state` and `step` (in stay units): `mean`, `median`, `q25` and `q75` of
            Pr(stay > step).
        parameters: Each `parameter` with its `estimate`, `lower` and `upper`.
        associations: By `term` and `outcome`, strongest first: the change with `per` more units
            of the term (`estimate`, `lower`, `upper`), its standard deviation between people
            (`spread`), and the change that `paired` on and off examinations show, with
            `paired_lower` and `paired_upper`. Divide by `scale` to compare outcomes. A count
            also has its rate `ratio`, with `ratio_lower` and `ratio_upper`.
        ratios: By `term`, `from` and `to`: the hazard ratio of that move, or in discrete time its
            odds ratio against staying, for `per` more of the term (`estimate`, `lower`, `upper`).
        patients: Indexed by identifier, in the data's order: `visits`, the `state` at the last
            one with its `probability`, the `log_likelihood`, how `unusual` their least expected
            value is (a normal score), and whether that makes them `outlying`.
        outliers: For those who are: that `value`, its `outcome` and `place`, and the `expected`.
        paths: For each row of `data`: its keys, `state` and `p_1`...`p_K`.
        personal: Identifier, `outcome`, `term`, `estimate`, `lower` and `upper`.
        forecast: Keys, `step`, `outcome`, `mean` and quantiles. `forecast_notes` are its
            assumptions, or the reason that there is none.
        coming: Identifier, `step` and each state's chance then, `p_1`...`p_K`.
        selection: For each number of `states`: the mean held-out `score` a patient, its
            `shortfall` from the best with that shortfall's `error`, and whether it was `chosen`.
        structure: Where a personal course was tried: whether there are stages beyond it, and the
            track record of the forecasts.
        risks: Of events, where the model has hazards.
        prognosis: Prevalence, time in each state, and other outcomes by state.
        subtypes: Their paths, and each patient's probabilities.
    """

    estimate: Estimate
    data: Cohort
    remarks: tuple[Remark, ...]
    individual: bool
    states: pd.DataFrame
    stay_unit: str
    profiles: pd.DataFrame
    moves: pd.DataFrame
    occupancy: pd.DataFrame
    survivor: pd.DataFrame
    parameters: pd.DataFrame
    associations: pd.DataFrame | None
    ratios: pd.DataFrame | None
    patients: pd.DataFrame
    outliers: pd.DataFrame
    paths: pd.DataFrame
    personal: pd.DataFrame | None
    forecast: pd.DataFrame | None
    forecast_notes: tuple[str, ...]
    checks: tuple[Check, ...]
    coming: pd.DataFrame | None = None
    selection: pd.DataFrame | None = None
    held_out: HeldOut | None = None
    structure: Structure | None = None
    risks: Risks | None = None
    prognosis: Prognosis | None = None
    subtypes: Subtypes | None = None
