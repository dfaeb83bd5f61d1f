"""Pseudo-residuals: where each value falls in its distribution given the rows before it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from sojourn.analysis.patients import by_block
from sojourn.analysis.prediction.forecast import mixtures
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.data.limits import require_count
from sojourn.errors import DataError
from sojourn.inference.beliefs import beliefs
from sojourn.inference.stacked import can_stack, stacks
from sojourn.model.estimate import Estimate
from sojourn.model.families.marginals import Marginal, Mixture
from sojourn.model.prepared import Prepared
from sojourn.model.simulation import draw_values
from sojourn.parameters import Params

# A residual changes little past 200 draws. The cells keep a block's mixtures to a few MB.
MOST_DRAWS, MOST_CELLS = 200, 400_000


def predictive(estimate: Estimate, prepared: Prepared) -> list[Mixture]:
    """Each outcome's distribution in every row, given that patient's earlier rows."""
    data = prepared.data
    affordable = min(MOST_DRAWS, max(MOST_CELLS // (data.values.size * estimate.model.states), 20))
    draws = affordable if estimate.uncertainty == "posterior" else 0
    rows = np.arange(len(data))
    if can_stack(estimate, data):
        batches = stacks(estimate, prepared, "predicted", draws)
        return [Mixture.join([each.mixture(prepared, rows) for each in batches])]
    return mixtures(prepared, beliefs(estimate, prepared, "predicted", draws), rows, data)


def cdf_span(mixture: Mixture, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Pr(outcome < value) and Pr(outcome <= value), NaN where the value is missing."""
    known, gap = np.nan_to_num(values), np.where(np.isnan(values), np.nan, 0.0)
    upper = mixture.cdf(known) + gap
    if mixture.parts.discrete:
        return upper - np.exp(mixture.log_density(known)), upper
    # A measurement too may have a mass, at a floor or a ceiling.
    return mixture.cdf(np.nextafter(known, -np.inf)) + gap, upper


def randomised(lower: FloatArray, upper: FloatArray, seed: int) -> FloatArray:
    """The probability integral transform, which is uniform under a model that is right."""
    share = np.random.default_rng([seed, 4]).random(lower.shape)
    return np.clip(lower + share * (upper - lower), 0.0, 1.0)


def by_outcome(data: Cohort, columns: dict[str, FloatArray]) -> pd.DataFrame:
    """Arrays shaped like the values, as a table with a row for each row and outcome."""
    keys = data.keys().take(np.repeat(np.arange(len(data)), len(data.outcomes)))
    named = {"outcome": np.tile(np.array(data.outcomes, object), len(data))}
    flat = {name: column.ravel() for name, column in ({"observed": data.values} | columns).items()}
    return pd.concat([keys.reset_index(drop=True), pd.DataFrame(named | flat)], axis=1)


def require_visits(estimate: Estimate) -> None:
    """Refuse a model whose rows are made by its moves."""
    if estimate.model.transition.times_moves:
        raise DataError(
            "This takes the rows' times as given, and exact times of moves are outcomes "
            "themselves. Check the model with prevalence()."
        )


def residuals(estimate: Estimate, data: Cohort, seed: int = 0) -> pd.DataFrame:
    """`observed`, `expected`, `pit`, and its normal score `residual`, which is standard normal."""
    require_count("seed", seed, 0, 2**63 - 1)
    require_visits(estimate)
    expected, lower, upper = spans(estimate, data, seed)
    pit = randomised(lower, upper, seed)
    residual = special.ndtri(np.clip(pit, 1e-15, 1 - 1e-15))
    return by_outcome(data, {"expected": expected, "pit": pit, "residual": residual})


def spans(estimate: Estimate, data: Cohort, seed: int = 0) -> FloatArray:
    """(3, rows, outcomes): the predictive mean, which text has not, and `cdf_span`."""
    blocks = by_block(_spans, estimate, completed(estimate, data, seed), "Residuals")
    found = np.concatenate(blocks, axis=1)
    found[0][:, np.isin(data.outcomes, list(data.levels))] = np.nan
    return found


def marginals_at(prepared: Prepared, params: Params) -> list[Marginal]:
    """Each outcome's distribution by row and state, at one draw of any latent effects."""
    return prepared.marginals(prepared.with_latents(params, np.random.default_rng(0), fresh=False))


def completed(estimate: Estimate, data: Cohort, seed: int) -> Cohort:
    """The data with a draw given the whole record in place of each code for a censored value.

    Blanks would not do, since only some states are censored and the rest would be a biased sample.
    """
    prepared = Prepared(estimate.model, data)
    coded = np.zeros(data.values.shape, bool)
    for column, marginal in enumerate(marginals_at(prepared, estimate.point)):
        if marginal.discrete:
            values = np.nan_to_num(data.values[:, column, None])
            coded[:, column] = marginal.log_density(values).max(axis=1) == -np.inf
    if not (coded := coded & np.isfinite(data.values)).any():
        return data
    rng = np.random.default_rng([seed, 6])
    params = prepared.with_latents(estimate.point, rng, fresh=False)
    drawn = draw_values(prepared, params, prepared.sample_path(params, rng), rng)
    return replace(data, values=np.where(coded, drawn, data.values))


def _spans(estimate: Estimate, block: Prepared) -> FloatArray:
    outcomes = zip(predictive(estimate, block), block.data.values.T, strict=True)
    return np.stack([(each.moments()[0], *cdf_span(each, y)) for each, y in outcomes], axis=-1)


def quantile_pairs(table: pd.DataFrame) -> pd.DataFrame:
    """Each `residual` in order, beside the `theoretical` quantile of a standard normal."""
    ordered = np.sort(table["residual"].dropna())
    theoretical = special.ndtri((np.arange(len(ordered)) + 0.5) / max(len(ordered), 1))
    return pd.DataFrame({"theoretical": theoretical, "residual": ordered})


def autocorrelation(table: pd.DataFrame, data: Cohort, lags: int = 12) -> pd.DataFrame:
    """One outcome's residual `correlation` at each `lag` within patients, and its 95% `bound`."""
    centred = (table["residual"] - table["residual"].mean()).to_numpy()
    rows = []
    for lag in range(1, lags + 1):
        later = np.flatnonzero(data.position >= lag)
        pairs = np.array([centred[later], centred[later - lag]])
        pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
        if pairs.shape[1] > 2 and (scale := np.sqrt((pairs**2).sum(axis=1).prod())) > 0:
            rows.append((lag, pairs[0] @ pairs[1] / scale, 1.96 / np.sqrt(pairs.shape[1])))
    return pd.DataFrame(rows, columns=["lag", "correlation", "bound"])
