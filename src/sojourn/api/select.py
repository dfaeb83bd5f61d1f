"""Choosing the number of states, and of subtypes."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from sojourn.analysis.comparison import select as selection
from sojourn.analysis.comparison.subtypes import select_subtypes
from sojourn.api.fit import as_cohort
from sojourn.api.model import HMM
from sojourn.data.cohort import Cohort
from sojourn.inference.optimise.search import Search
from sojourn.parallel import Client, workers


def select(
    model: HMM,
    data: Cohort,
    states: Iterable[int] = range(1, 9),
    *,
    subtypes: Iterable[int] | None = None,
    folds: int = 5,
    priors: bool = True,
    seed: int = 0,
    starts: int | None = None,
    jobs: int | None = None,
    client: Client = None,
) -> pd.DataFrame:
    """Compare numbers of states by cross-validation over patients.

    Args:
        model: Its emission and transitions are used, and its own number of states is not.
        data: From `read` or `read_diary`, with at least two patients.
        states: The numbers to compare.
        subtypes: Numbers of subtypes to compare too, each with every number of states from 2.
        folds: How many groups of patients are held out in turn.
        priors: False leaves out the weak default priors, as in `HMM.fit`.
        seed: Decides the groups and the starts.
        starts: How many starting points each fit tries. By default several.
        jobs: How many cores to use. By default all. The result is the same.
        client: A Dask client, or a scheduler's address, to run the tasks on.

    Returns:
        A row for each number of `states`: the mean held-out log-likelihood a patient (`score`,
        with `score_error`), its `shortfall` from the best with that difference's standard `error`,
        and whether every fold `converged`. The smallest model within one error of the best is
        `chosen`, and `attrs["states"]` is its number of states. With `subtypes` there is a row for
        each pair, the fewest subtypes count as smallest, `attrs["subtypes"]` is their number, and
        `any_order` is how much better the same states score with no paths. Several subtypes are
        chosen over one only if their `gain` on it is `clear`: over twice its `gain_error`.
    """
    search = Search(seed=seed, starts=starts, tol=selection.FOLD_TOL)
    groups = selection.Folds.deal(as_cohort(data), folds, seed)
    own = model if priors else replace(model, priors=False)
    with workers(jobs, client):
        if subtypes is None and not own.subtypes_sought:
            return selection.select(own, groups, states, search)
        counts = [own.subtypes_sought] if subtypes is None else subtypes
        return select_subtypes(selection.with_states(own, states), groups, counts, search)
