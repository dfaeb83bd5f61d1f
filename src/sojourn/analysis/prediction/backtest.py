"""How a model would have forecast each period from the ones before it alone."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from sojourn.analysis.checks.residuals import by_outcome, cdf_span, predictive, randomised
from sojourn.analysis.prediction.moving_average import moving_average
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.limits import require_count
from sojourn.errors import DataError
from sojourn.inference.fit import optimise
from sojourn.inference.integrate.particles import PARTICLES, can_filter, update
from sojourn.inference.optimise.search import Search
from sojourn.inference.sample.gibbs import draw
from sojourn.inference.sample.plan import Sampling
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.priors import prior_sd
from sojourn.model.families.marginals import Mixture
from sojourn.model.model import Description
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.parameters import picked

# Forecasts start after this many recorded periods, before which they would show only the priors.
FIRST_RECORDED = 8
# Reweighed draws stay useful until the record has grown by this factor, or the prior on the log
# rates has widened by this much.
GROWTH, WIDENING = 1.6, 0.5
COLUMNS = ("mean", "q05", "q95", "lower", "upper", "log_score")


class Stage(NamedTuple):
    """A fit to each record's first `start` periods forecasts those from there to `end`."""

    start: int
    end: int


class Forecasts(NamedTuple):
    """One outcome's one-step distributions in some `rows`, and the log density of what came."""

    rows: IntArray
    predicted: Mixture
    log_score: FloatArray


def stages(data: Cohort) -> list[Stage]:
    """Refits at lengths that grow by a fixed factor, and after a surprise.

    Each depends on the rows before it alone, so later rows never move earlier ones.
    """
    longest = int(data.lengths.max())
    recorded = np.cumsum(np.bincount(data.position, data.observed))
    start, found = max(int(np.searchsorted(recorded, FIRST_RECORDED)) + 1, 2), []
    stops = [*_surprises(data), longest]
    while start < longest:
        stop = next(each for each in stops if each > start)
        found.append(Stage(start, min(int(np.ceil(start * GROWTH)), stop)))
        start = found[-1].end
    return found


def _surprises(data: Cohort) -> Iterator[int]:
    """The lengths at which one diary reaches far beyond its earlier counts, up or down.

    Draws made before a relapse or a remission hold no such rate, and reweighing cannot add one.
    """
    counts, watched = np.nan_to_num(data.values[:, 0]), np.cumsum(data.observed * data.exposure)
    if data.patients > 1 or len(data.outcomes) > 1 or (counts < 0).any():
        return
    usual = np.maximum(np.cumsum(counts), 0.5) / np.where(watched > 0, watched, 1)
    lull = watched - np.maximum.accumulate(np.where(counts != 0, watched, 0))
    width = prior_sd(usual, *np.maximum.accumulate([counts / data.exposure, lull], axis=1))
    fitted = 1.0
    while (beyond := np.flatnonzero(width > fitted + WIDENING)).size:
        yield int(beyond[0]) + 1
        fitted = width[beyond[0]]


def quick_posterior(prepared: Prepared, seed: int) -> Estimate:
    """Enough draws to predict with, and nothing else: its `point` is just the last of them."""
    draws = draw(prepared, Sampling(seed=seed, chains=1, draws=PARTICLES, thin=1, warmup=100))
    point = picked(picked(draws, 0), -1)
    return Estimate(
        model=prepared.model, point=point, method="MCMC", draws=draws, uncertainty="posterior"
    )


def forecast_stage(
    description: Description, data: Cohort, seed: int, stage: Stage
) -> list[Forecasts]:
    """Each outcome's forecasts in a stage: by sampling for a diary of counts, otherwise by EM."""
    past, longer = data.head(stage.start), data.head(stage.end)
    if past.events:
        last = past.clock.numbers(past.times)[past.ends - 1]
        known = past.events.until(np.where(past.lengths == stage.start, last, np.inf))
        past = replace(past, events=known)
    rows = np.flatnonzero((data.position >= stage.start) & (data.position < stage.end))
    model = description.bind(past)  # so that even the priors' scales come from the past alone
    if can_filter(model, data):
        updated = update(quick_posterior(Prepared(model, past), seed), longer, stage.start, seed)
        return [Forecasts(rows, updated.predicted, updated.log_score)]
    new = longer.position >= stage.start
    every = predictive(optimise(model, past, Search(seed=seed)), Prepared(model, longer))
    kept = (Mixture(m.weights[new], type(m.parts)(*(part[new] for part in m.parts))) for m in every)
    return [
        Forecasts(rows, mixture, mixture.log_density(np.nan_to_num(values)))
        for mixture, values in zip(kept, data.values[rows].T, strict=True)
    ]


def _attempt(
    description: Description, data: Cohort, seed: int, stage: Stage
) -> list[Forecasts] | str:
    """A term may not vary yet in the early rows, so a stage can fail where later ones do not."""
    try:
        return forecast_stage(description, data, seed, stage)
    except DataError as error:
        return str(error)


def backtest(description: Description, data: Cohort, seed: int = 0) -> pd.DataFrame:
    """The one-step forecasts as `record` gives them. `attrs` has their `scores` and `notes`."""
    require_count("seed", seed, 0, 2**63 - 1)
    model = description.bind(data)  # so that its own faults are not taken for a stage's
    if not (planned := stages(data)):
        raise DataError(f"A backtest needs over {FIRST_RECORDED} recorded periods. Add more data.")
    run = partial(_attempt, description, data, seed)
    outcomes = parallel_map(run, planned, "Backtesting", whole_fits=True)
    if not (done := [each for each in outcomes if not isinstance(each, str)]):
        raise DataError(f"No earlier part of these data can be fitted. {outcomes[-1]}")
    table = record(data, done, seed, len(data.outcomes) == len(model.emission.counted) == 1)
    table.attrs["scores"] = scores(table)
    table.attrs["notes"] = tuple(
        f"Periods {stage.start + 1} to {stage.end} were not forecast. In the rows before: {outcome}"
        for stage, outcome in zip(planned, outcomes, strict=True)
        if isinstance(outcome, str)
    )
    return table


def record(
    data: Cohort, forecasts: list[list[Forecasts]], seed: int, counts: bool = True
) -> pd.DataFrame:
    """Each recorded value's forecast `mean`, `q05`, `q95`, `pit` and `log_score`.

    For one outcome of `counts`, the moving average and its scores stand beside them.
    """
    cells = np.full((len(COLUMNS), *data.values.shape), np.nan)
    for outcomes in forecasts:
        for column, (rows, mixture, log_score) in enumerate(outcomes):
            shape = mixture.moments()[0], mixture.quantile(0.05), mixture.quantile(0.95)
            span = cdf_span(mixture, data.values[rows, column])
            cells[:, rows, column] = np.array([*shape, *span, log_score])
    columns = dict(zip(COLUMNS, cells, strict=True))
    columns["pit"] = randomised(columns.pop("lower"), columns.pop("upper"), seed)
    if counts:
        columns |= moving_average(data)
    return by_outcome(data, columns).dropna(subset="pit").reset_index(drop=True)


def scores(table: pd.DataFrame) -> dict[str, float]:
    """Means over a backtest's rows. Higher log scores are better.

    `coverage` is of the PIT, and should be near 0.9. `held` is of the range from `q05` to `q95`,
    which whole counts make wider.
    """
    columns = {
        "log_score": table["log_score"],
        "coverage": table["pit"].between(0.05, 0.95),
        "held": table["observed"].between(table["q05"], table["q95"]),
        "error": (table["observed"] - table["mean"]).abs(),
    }
    if "average" in table:
        columns["average_error"] = (table["observed"] - table["average"]).abs()
        for name in ("poisson", "negative_binomial"):
            columns[f"gain_over_{name}"] = table["log_score"] - table[f"{name}_score"]
    return {"periods": len(table)} | {name: float(each.mean()) for name, each in columns.items()}


def calibration(table: pd.DataFrame) -> pd.DataFrame:
    """For each `nominal` quantile of the forecasts, the `observed` share of values below it."""
    nominal = np.linspace(0, 1, 21)
    below = np.searchsorted(np.sort(table["pit"].dropna()), nominal, side="right")
    return pd.DataFrame({"nominal": nominal, "observed": below / max(table["pit"].count(), 1)})
