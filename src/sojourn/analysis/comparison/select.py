"""Choosing between models by how well they account for patients whom they have not seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from sojourn.analysis.comparison.score import score
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.limits import require_count
from sojourn.errors import DataError
from sojourn.inference.fit import optimise
from sojourn.inference.optimise.search import Search
from sojourn.model.estimate import Estimate
from sojourn.model.model import Description
from sojourn.parallel import parallel_map
from sojourn.parameters import blend

# Held-out scores differ between models by far more than this leaves ungained.
FOLD_TOL = 1e-5


@dataclass(frozen=True, eq=False)
class Folds:
    """A cohort, and the groups of its patients that are held out in turn."""

    data: Cohort
    groups: tuple[IntArray, ...]

    @classmethod
    def deal(cls, data: Cohort, count: int, seed: int) -> Self:
        """`count` random groups of the patients who have an outcome, or one for each if fewer."""
        require_count("folds", count, 2, 10_000)
        seen = np.unique(data.patient[data.observed])
        if len(seen) < 2:
            raise DataError(
                "Cross-validation over patients needs at least two of them. For one record, "
                "compare the fits' `bic`, or use backtest()."
            )
        shuffled = np.random.default_rng([seed, 3]).permutation(seen)
        return cls(data, tuple(map(np.sort, np.array_split(shuffled, min(count, len(seen))))))

    @property
    def scored(self) -> IntArray:
        """The patients who are held out at some point, in order."""
        return np.sort(np.concatenate(self.groups))


class Scores(NamedTuple):
    """Each scored patient's held-out log-likelihood, and whether every fold's fit converged."""

    values: FloatArray
    converged: bool


def cross_validate(models: Sequence[Description], folds: Folds, search: Search) -> list[Scores]:
    """Each model's held-out scores. Of a held-out patient, only categories reach the model."""
    # This also refuses, before any work, a model that is wrong for these data.
    models = [model.covering(folds.data) for model in models]
    tasks = [(model, group) for model in models for group in folds.groups]
    run = partial(_score_fold, folds.data, search)
    parts = parallel_map(run, tasks, "Cross-validating", whole_fits=True, rows=len(folds.data))
    size = len(folds.groups)
    return [pooled(folds, parts[first : first + size]) for first in range(0, len(parts), size)]


def pooled(folds: Folds, parts: Sequence[Scores]) -> Scores:
    """Each fold's scores as one set, in the patients' order, times any weights over their mean."""
    order = np.argsort(np.concatenate(folds.groups))
    values = np.concatenate([part.values for part in parts])[order]
    weights = folds.data.weights[folds.scored]
    return Scores(values * (weights / weights.mean()), all(part.converged for part in parts))


def held_out_scores(estimate: Estimate, training: Cohort, held: Cohort) -> Scores:
    """Of the `held` patients, under a fit to the `training` ones."""
    # A move that training never saw is rare, not impossible: it gets about one row's weight.
    neutral = estimate.model.transition.start(training, np.random.default_rng(0), 0)
    eased = replace(estimate, point=blend(estimate.point, neutral, 1 / (len(training) + 1)))
    return Scores(score(eased, held)["log_likelihood"].to_numpy(), estimate.converged)


def _score_fold(data: Cohort, search: Search, task: tuple[Description, IntArray]) -> Scores:
    description, group = task
    training = data.take(np.setdiff1d(np.arange(data.patients), group))
    try:
        estimate = optimise(description.bind(training), training, search)
        return held_out_scores(estimate, training, data.take(group))
    except DataError as error:
        raise DataError(
            f"With {len(group)} of the {data.patients} patients held out, the model fails, as it "
            f"does when a term rests on very few patients. {error}"
        ) from None


def mean_with_error(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The mean over patients, along the last axis, and its standard error."""
    with np.errstate(invalid="ignore"):
        return values.mean(axis=-1), values.std(axis=-1, ddof=1) / np.sqrt(values.shape[-1])


def ranking(scores: dict[int, Scores]) -> pd.DataFrame:
    """A row for each number of states, marking the smallest within one standard error of the best.

    The error is that of the paired difference. Patients' scores differ mostly in how long their
    records are, and an unpaired error would be wide enough to excuse any model.
    """
    states = sorted(scores)
    values = np.array([scores[count].values for count in states])
    # A patient who is impossible under every model, through a category all their own, says nothing.
    values = values[:, np.isfinite(values).any(axis=0)]
    mean, spread = mean_with_error(values)
    with np.errstate(invalid="ignore"):
        shortfall, error = mean_with_error(values[mean.argmax()] - values)
    near = (shortfall <= error) | (np.arange(len(states)) == mean.argmax())
    table = pd.DataFrame(
        {"states": states, "score": mean, "score_error": spread, "shortfall": shortfall}
        | {"error": error, "chosen": np.arange(len(states)) == near.argmax()}
        | {"converged": [scores[count].converged for count in states]}
    )
    table.attrs["states"] = states[near.argmax()]
    return table


def with_states(model: Description, states: Iterable[int]) -> list[Description]:
    """The model with each of these numbers of states, smallest first."""
    models = {each.states: each for each in (replace(model, states=count) for count in states)}
    if not models:
        raise DataError("`states` is empty. Give the numbers to compare, as in range(1, 9).")
    return [models[count] for count in sorted(models)]


def select(model: Description, folds: Folds, states: Iterable[int], search: Search) -> pd.DataFrame:
    """The `ranking` of these numbers of states."""
    models = with_states(model, states)
    scores = cross_validate(models, folds, search)
    return ranking({each.states: own for each, own in zip(models, scores, strict=True)})
