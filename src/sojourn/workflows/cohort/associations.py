"""How each outcome goes with a dose or another covariate, within a state."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from sojourn.analysis.states.occupancy import for_each
from sojourn.analysis.states.summary import quantiles, widened
from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.beliefs import parameter_sets
from sojourn.inference.uncertainty.determined import determined
from sojourn.inference.uncertainty.information import CHEAP_PARAMETERS
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.parameters import Params
from sojourn.terms.used import categories_in
from sojourn.terms.values import AFTER_BASELINE, label
from sojourn.wording import listed, shown
from sojourn.workflows.cohort.expected import (
    Scenario,
    continuous_outcomes,
    count_measures,
    measures,
    typical_rows,
)

# The fewest draws, whose outermost 2.5% end exactly at one, and the cells that allow for more.
DRAWS, CELLS = 199, 1_000_000
MOST_CATEGORIES = 6  # each contrast is evaluated under every draw


class Contrast(NamedTuple):
    """A covariate's column at a lower and a higher value, `per` units apart."""

    term: str
    column: str
    per: float
    low: Any
    high: Any


def _contrasts(model: Model, data: Cohort, name: str, rows: IntArray) -> Iterator[Contrast]:
    column = data.covariates[name]
    distinct = sorted(column[data.observed].dropna().unique())
    if column.dtype.kind not in "iuf" or name in categories_in(model):
        reference = categories_in(model).get(name, [None])[0]
        first, *others = sorted(distinct, key=lambda level: label(level) != reference)
        for level in others[: MOST_CATEGORIES - 1]:
            yield Contrast(f"{name}[{label(level)}]", name, 1.0, first, level)
    elif len(distinct) == 2:
        yield Contrast(name, name, float(distinct[1] - distinct[0]), *distinct)
    elif len(distinct) > 2:
        per = float(10 ** np.floor(np.log10(column[data.observed].std())))
        # Steps stay inside the range that was seen, where the terms are sure to be defined.
        low = np.minimum(column.to_numpy(float)[rows], distinct[-1] - per)
        yield Contrast(name, name, per, low, low + per)


def associations(
    estimate: Estimate, data: Cohort, probability: FloatArray, paired: dict[str, Cohort]
) -> pd.DataFrame | None:
    """The change in each outcome with each covariate, averaged over visits in their states.

    `paired` gives, for a dose, examinations of the same visits off medication.
    """
    rows = typical_rows(data)
    if AFTER_BASELINE in estimate.model.outcome_covariates and data.position[rows].any():
        rows = rows[data.position[rows] > 0]
    names = [
        name for name in dict.fromkeys(estimate.model.outcome_covariates) if name in data.covariates
    ]
    tables = [
        _associations(estimate, data, rows, probability[rows], contrast, paired.get(name))
        for name in names
        for contrast in _contrasts(estimate.model, data, name, rows)
    ]
    return pd.concat(tables, ignore_index=True) if tables else None


def _associations(
    estimate: Estimate,
    data: Cohort,
    rows: IntArray,
    probability: FloatArray,
    contrast: Contrast,
    off: Cohort | None,
) -> pd.DataFrame:
    low, high = (
        Scenario(estimate.model, data, rows, {contrast.column: value})
        for value in (contrast.low, contrast.high)
    )

    def expected(params: Params, varying: BoolArray | bool = False) -> FloatArray:
        both = np.nan_to_num([each.moments(params, varying)[0] for each in (low, high)])
        return np.asarray(np.einsum("vs,cvsm->cvm", probability, both))

    def changes(params: Params, varying: BoolArray | bool = False) -> FloatArray:
        return np.asarray(np.diff(expected(params, varying), axis=0)[0])

    def compared(params: Params) -> FloatArray:
        """Each outcome's mean difference, and then each count's log rate ratio."""
        without, given = expected(params).mean(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.append(given - without, np.log(given[counts] / without[counts]))

    own, typical = measures(data), changes(estimate.point)
    counts = count_measures(estimate.model, data, estimate.point)
    point, means = compared(estimate.point), for_each(compared)
    lower = upper = np.full(len(point), np.nan)
    spread = blank = np.full(len(counts), np.nan)
    if estimate.draws is not None:
        sets = list(
            parameter_sets(estimate, max(DRAWS, CELLS // typical.size // estimate.model.states))
        )
        draws = np.array([compared(params) for params, _ in sets])
        lower, upper = quantiles(draws, np.array([weight for _, weight in sets]), (0.025, 0.975))
    # A large model's information is known for its moves alone, which do not come into this.
    if estimate.model.size <= CHEAP_PARAMETERS:
        lower, upper = widened(estimate, means, lower, upper)
        point, lower, upper = np.where(determined(estimate, means), [point, lower, upper], np.nan)
    ratios = np.full((3, len(counts)), np.nan)
    ratios[:, counts] = np.exp([each[len(counts) :] for each in (point, lower, upper)])
    point, lower, upper = (each[: len(counts)] for each in (point, lower, upper))
    linear = continuous_outcomes(estimate.model, data, estimate.point).all()
    levels = next((each for each in estimate.model.personal if not each.on_moves), None)
    terms = levels.terms.names if levels else ()
    varying = np.array([term.replace("`", "") == contrast.term for term in terms], bool)
    if levels and varying.any() and linear and len(levels.predictors) == len(point):
        spread = levels.prior_sd(estimate.point) @ varying * contrast.per
    elif varying.any():  # The effect is on another scale than the outcome, so people are drawn.
        spread = (changes(estimate.point, varying) - typical).std(axis=0)
    seen = (blank,) * 3 if off is None else paired_change(data, off, contrast.column)
    table = pd.DataFrame(
        {"term": contrast.term, "outcome": own.names, "per": contrast.per, "estimate": point}
        | {"lower": lower, "upper": upper, "spread": spread, "scale": own.scale}
    )
    table[["ratio", "ratio_lower", "ratio_upper"]] = ratios.T
    table[["paired", "paired_lower", "paired_upper"]] = np.column_stack(seen) * contrast.per
    return table.take(np.argsort(-np.abs(point / own.scale), kind="stable"))


def pair(data: Cohort, off: Cohort) -> tuple[IntArray, IntArray]:
    """The rows of `data` that have an examination in `off`, and the rows that hold those."""

    def keys(cohort: Cohort) -> pd.DataFrame:
        rows = np.flatnonzero(cohort.observed)
        who, when = cohort.ids.astype(str)[cohort.patient], cohort.clock.numbers(cohort.times)
        return pd.DataFrame({"who": who[rows], "when": when[rows], "row": rows}).sort_values("when")

    if not set(data.outcomes) & set(off.outcomes):
        raise DataError(
            f"The paired examinations have none of the outcomes {listed(data.outcomes)}."
        )
    # The visits were snapped to their grid, by up to half a step.
    slack: Any = ((data.clock.days if data.clock.dated else data.clock.step) or 0.0) / 2
    both = pd.merge_asof(
        keys(data), keys(off), on="when", by="who", tolerance=slack, direction="nearest"
    ).dropna()
    if both.empty:
        raise DataError(
            "No examination off medication matches a visit. Give them the same "
            f"{shown(data.id_name)} and {shown(data.clock.name)} as the visits."
        )
    return both["row_x"].to_numpy(np.int64), both["row_y"].to_numpy(np.int64)


def paired_change(data: Cohort, off: Cohort, dose: str) -> tuple[FloatArray, ...]:
    """The slope of on minus off against the dose, through zero, with an interval over patients."""
    rows, partners = pair(data, off)
    on, without = measures(data), measures(off)
    # Often only part of the examination is repeated.
    repeated = pd.DataFrame(without.values[partners], columns=without.names).reindex(
        columns=on.names
    )
    difference = on.values[rows] - repeated.to_numpy()
    given = data.covariates[dose].to_numpy(float)[rows, None] * np.isfinite(difference)
    difference = np.nan_to_num(difference)
    with np.errstate(invalid="ignore", divide="ignore"):
        weight = (given**2).sum(axis=0)
        slope = (given * difference).sum(axis=0) / weight
        by_patient = pd.DataFrame(given * (difference - slope * given)).groupby(data.patient[rows])
        treated = pd.DataFrame(given != 0).groupby(data.patient[rows]).any().sum().to_numpy()
        error = np.sqrt((by_patient.sum().to_numpy() ** 2).sum(axis=0) * treated / (treated - 1))
        margin = stdtrit(treated - 1, 0.975) * error / weight
    return slope, slope - margin, slope + margin
