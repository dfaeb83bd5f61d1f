"""What a model expects of the outcomes, in their own units, whatever its emission.

Profiles and associations are differences between such expectations. They therefore read alike for
scores, counts and ordinal items, and for a spline as for a slope.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sojourn.analysis.checks.residuals import marginals_at
from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.families.marginals import Mixture
from sojourn.model.latents.course import elapsed
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params
from sojourn.terms.values import with_baseline

VISITS = 400  # a mean over so many is within a twentieth of their standard deviation


class Measures(NamedTuple):
    """The outcomes as numbers: a text outcome becomes a 0/1 column for each category."""

    names: list[str]
    values: FloatArray

    @property
    def centre(self) -> FloatArray:
        """Each column's mean."""
        return np.asarray(np.ma.masked_invalid(self.values).mean(axis=0).filled(np.nan))

    @property
    def scale(self) -> FloatArray:
        """Each column's standard deviation, or 1 where it has none."""
        spread = np.ma.masked_invalid(self.values).std(axis=0).filled(0.0)
        return np.where(spread > 0, spread, 1.0)


def measures(data: Cohort) -> Measures:
    """The data's own values."""
    names, columns = [], []
    for name, column in zip(data.outcomes, data.values.T, strict=True):
        if name not in data.levels:
            names.append(name)
            columns.append(column)
        for code, level in enumerate(data.levels.get(name, ())):
            names.append(f"{name}: {level}")
            columns.append(np.where(np.isnan(column), np.nan, column == code))
    return Measures(names, np.column_stack(columns))


def typical_rows(data: Cohort, most: int = VISITS) -> IntArray:
    """Observed rows from all over the cohort, few enough to evaluate under every draw."""
    seen = np.flatnonzero(data.observed)
    return np.sort(np.random.default_rng(0).permutation(seen)[:most])


class Scenario:
    """Some visits with certain covariates set to stated values."""

    def __init__(self, model: Model, data: Cohort, rows: IntArray, values: dict[str, Any]) -> None:
        patients, lengths = np.unique(data.patient[rows], return_counts=True)
        visits = with_baseline(data).rows(rows, lengths, patients)
        covariates = visits.covariates.copy()
        for name, value in values.items():
            covariates[name] = value
        self.model, self.data = model, replace(visits, covariates=covariates)
        self.prepared = Prepared(model, self.data)
        # From whole records, as the first of a patient's chosen rows need not be their entry.
        self.since = elapsed(data, model.course.days if model.course else None)[rows]

    def moments(self, params: Params, varying: BoolArray | bool = False) -> FloatArray:
        """(2, visits, states, measures): means and variances.

        They are for typical patients, but for the `varying` personal terms. A personal course that
        `params` lacks is integrated out, since its level matters once a transform is undone.
        """
        for each in self.model.personal:
            params = params | {each.name: params[each.name] * (0 if each.on_moves else varying)}
        if self.model.course and self.model.course.key not in params:
            params = self.model.course.averaged(params, self.since)
        columns = []
        marginals = marginals_at(self.prepared, params)
        for name, marginal in zip(self.data.outcomes, marginals, strict=True):
            mean, variance = marginal.moments()
            if name not in self.data.levels:
                columns.append((mean, variance))
            for code in range(len(self.data.levels.get(name, ()))):
                chance = np.exp(marginal.log_density(np.full(mean.shape, float(code))))
                columns.append((chance, chance * (1 - chance)))
        return np.asarray(np.stack(columns, axis=-1))


def continuous_outcomes(model: Model, data: Cohort, params: Params | None = None) -> BoolArray:
    """Which outcomes the model takes to be measurements, and not counts or categories."""
    params = params or model.start(data, np.random.default_rng(0), 0)
    first = Prepared(model, data.take(0))
    return ~np.array([marginal.discrete for marginal in marginals_at(first, params)])


def count_measures(model: Model, data: Cohort, params: Params) -> BoolArray:
    """Which of the `measures` the model takes to be counts."""
    first = data.take(0)
    weights = np.full((len(first), model.states), 1 / model.states)
    marginals = marginals_at(Prepared(model, first), params)
    counts = [each.discrete and Mixture(weights, each).as_choice() is None for each in marginals]
    return np.repeat(counts, [len(data.levels.get(name, ())) or 1 for name in data.outcomes])
