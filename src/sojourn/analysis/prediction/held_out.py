"""Forecasts of patients whom a model has not seen, beside the last value and a mixed model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from sojourn.analysis.checks.residuals import cdf_span, predictive, randomised
from sojourn.analysis.comparison.select import Folds
from sojourn.analysis.patients import by_block
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.limits import require_count
from sojourn.errors import DataError
from sojourn.inference.fit import optimise
from sojourn.inference.optimise.search import Search
from sojourn.model.chains.continuous import ContinuousTime
from sojourn.model.estimate import Estimate
from sojourn.model.families.marginals import Mixture
from sojourn.model.families.warped.options import Course
from sojourn.model.model import Description
from sojourn.model.prepared import Prepared

# A gain a row at which a fold's fit is exact to well within the error of its held-out score.
TOL = 1e-4
COLUMNS = ("mean", "q05", "q50", "q95", "lower", "upper", "log_score", "crps")
SCORES = ("crps", "mixed_crps", "last_crps", "log_score", "mixed_log_score", "coverage", "held")


def training(folds: Folds, group: IntArray) -> Cohort:
    """Everyone outside a group."""
    return folds.data.take(np.setdiff1d(np.arange(folds.data.patients), group))


def _targets(data: Cohort, horizon: int) -> tuple[IntArray, IntArray]:
    """The visits that have one `horizon` visits before them, and those earlier visits."""
    visits = np.flatnonzero(data.observed)
    later, earlier = visits[horizon:], visits[:-horizon]
    same = data.patient[later] == data.patient[earlier]
    return later[same], earlier[same]


def _blinded(data: Cohort, targets: IntArray, origins: IntArray) -> Cohort:
    """A record for each target, that ends with it and is blank between its origin and it."""
    patients = data.patient[targets]
    lengths = data.position[targets] + 1
    index = np.repeat(targets + 1 - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    copies = data.rows(index, lengths, patients)
    hidden = (index > np.repeat(origins, lengths)) & (index < np.repeat(targets, lengths))
    known = copies.known_state
    return replace(
        copies,
        values=np.where(hidden[:, None], np.nan, copies.values),
        known_state=None if known is None else np.where(hidden, UNKNOWN, known),
    )


def _scored(last_only: bool, estimate: Estimate, block: Prepared) -> FloatArray:
    """(COLUMNS, rows, outcomes): for each record's last row, or for each of its later visits."""
    rows = block.ends - 1 if last_only else _targets(block.data, 1)[0]

    def one(mixture: Mixture, value: FloatArray) -> list[FloatArray]:
        levels, known = map(mixture.quantile, (0.05, 0.5, 0.95)), np.nan_to_num(value)
        losses = mixture.log_density(known), mixture.crps(known)
        return [mixture.moments()[0], *levels, *cdf_span(mixture, value), *losses]

    pairs = zip(predictive(estimate, block), block.data.values[rows].T, strict=True)
    return np.stack([one(mixture.at(rows), value) for mixture, value in pairs], axis=-1)


def _forecasts(estimate: Estimate, data: Cohort, horizon: int) -> dict[str, FloatArray]:
    rows = data if horizon == 1 else _blinded(data, *_targets(data, horizon))
    blocks = by_block(partial(_scored, horizon > 1), estimate, rows, "Scoring forecasts")
    return dict(zip(COLUMNS, np.concatenate(blocks, axis=1), strict=True))


def mixed_model(data: Cohort) -> Estimate:
    """A linear mixed model of one outcome, with a correlated random intercept and slope."""
    unbounded = {data.outcomes[0]: (None, None)}
    line = Course(parts=("offset", "slope"), transform=False, heavy_tails=False, limits=unbounded)
    model = Description(1, line, ContinuousTime(), priors=False).bind(data)
    return optimise(model, data, Search(tol=TOL / 10, max_iter=200))


def _last_value(fitted: Cohort, data: Cohort, horizon: int) -> tuple[FloatArray, FloatArray]:
    """Each target's latest known value, and the CRPS of a normal about it with the usual error."""

    def errors(cohort: Cohort) -> FloatArray:
        known = pd.DataFrame(cohort.values).groupby(cohort.patient).ffill().to_numpy()
        targets, origins = _targets(cohort, horizon)
        return np.asarray(cohort.values[targets] - known[origins])

    error = errors(data)
    sd = np.sqrt(pd.DataFrame(errors(fitted) ** 2).mean().to_numpy()).clip(1e-12)
    return data.values[_targets(data, horizon)[0]] - error, _normal_crps(error / sd, sd)


def record(
    estimate: Estimate, fitted: Cohort, data: Cohort, horizons: Sequence[int], seed: int
) -> pd.DataFrame:
    """Each value in `data` that follows another, forecast from `horizon` visits before.

    The baselines are fitted to the same patients as the estimate was.
    """
    for horizon in horizons:
        require_count("horizons", horizon, 1, 1000)
    if text := list(data.levels):
        raise DataError(f"`{text[0]}` holds text, which has no CRPS. Use the fit's score().")
    unlabelled = {"known_state": None, "known_state_name": None, "exposure_name": None}
    own, new = (replace(each, **unlabelled) for each in (fitted, data))  # type: ignore[arg-type]
    mixed, tables = {name: mixed_model(own.select((name,))) for name in data.outcomes}, []
    for horizon in (each for each in horizons if len(_targets(data, each)[0])):
        targets, columns = _targets(data, horizon)[0], _forecasts(estimate, data, horizon)
        columns["pit"] = randomised(columns.pop("lower"), columns.pop("upper"), seed)
        columns["last"], columns["last_crps"] = _last_value(fitted, data, horizon)
        for at, name in enumerate(data.outcomes):
            table = data.keys().take(targets).reset_index(drop=True)
            table = table.assign(outcome=name, horizon=horizon, observed=data.values[targets, at])
            table = table.assign(**{key: values[:, at] for key, values in columns.items()})
            table = table.assign(**_line(mixed[name], new, at, horizon))
            tables.append(table.dropna(subset="last_crps"))
    if not tables:
        raise DataError("No patient has enough visits for any to be forecast from an earlier one.")
    return pd.concat(tables, ignore_index=True)


def _line(mixed: Estimate, data: Cohort, at: int, horizon: int) -> dict[str, FloatArray]:
    """The mixed model's forecasts of one outcome, at the visits at which any was recorded."""
    (targets, origins), own = _targets(data, horizon), data.select((data.outcomes[at],))
    if horizon > 1:
        own = _blinded(own, targets, origins)
    (mixture,) = predictive(mixed, Prepared(mixed.model, own))
    mean, variance = mixture.at(own.ends - 1 if horizon > 1 else targets).moments()
    z, sd = (data.values[targets, at] - mean) / np.sqrt(variance), np.sqrt(variance)
    log_score = -(z**2 + np.log(2 * np.pi * variance)) / 2
    return {"mixed_mean": mean, "mixed_crps": _normal_crps(z, sd), "mixed_log_score": log_score}


def _normal_crps(z: FloatArray, sd: FloatArray) -> FloatArray:
    spread = z * special.erf(z / 2**0.5) + np.sqrt(2 / np.pi) * np.exp(-(z**2) / 2) - np.pi**-0.5
    return np.asarray(sd * spread)


def cross_validated(
    model: Description, folds: Folds, horizons: Sequence[int], search: Search
) -> pd.DataFrame:
    """The `record` of each group of patients, under a fit to the others."""
    tables, model = [], model.covering(folds.data)
    for group in folds.groups:
        fitted = training(folds, group)
        estimate = optimise(model.bind(fitted), fitted, search)
        fitted, new = map(estimate.model.conform, (fitted, folds.data.take(group)))
        tables.append(record(estimate, fitted, new, horizons, search.seed))
    return pd.concat(tables, ignore_index=True)


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """A record's mean scores by `horizon` and `outcome`, over so many `values`.

    `coverage` is the share of PITs from 0.05 to 0.95, and `held` that of values from q05 to q95.
    """
    table = table.assign(
        coverage=table["pit"].between(0.05, 0.95),
        held=table["observed"].between(table["q05"], table["q95"]),
    )
    groups = table.groupby(["horizon", "outcome"], sort=False)
    return groups[list(SCORES)].mean().assign(values=groups.size()).reset_index()
