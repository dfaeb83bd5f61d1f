"""Testing a model's forecasts on a record's own past."""

from collections.abc import Sequence

import pandas as pd

from sojourn.analysis.comparison.select import FOLD_TOL, Folds
from sojourn.analysis.prediction import backtest as backtesting
from sojourn.analysis.prediction import held_out
from sojourn.api.fit import Fit, as_cohort
from sojourn.api.model import HMM
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.inference.optimise.search import Search
from sojourn.parallel import Client, workers
from sojourn.workflows.cohort.budget import FOLDS


def backtest(
    model: HMM | Fit,
    data: Cohort,
    *,
    folds: int | None = None,
    horizons: Sequence[int] = (1,),
    refit: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    client: Client = None,
) -> pd.DataFrame:
    """Forecast each period from the ones before it alone, refitting as the record grows.

    With `folds`, which is the default for a personal course, hold patients out in its place.

    Args:
        model: An `HMM`. Of a `Fit`, only the model is used, as its parameters have seen the future.
        data: From `read` or `read_diary`.
        folds: Forecast the patients in each of so many groups from a fit to the others.
        horizons: For held-out patients, how many visits ahead to forecast.
        refit: False scores a `Fit` as it is, on `data` from patients whom it has not seen.
        seed: Decides every random draw.
        jobs: How many cores to use. By default all. The result is the same.
        client: A Dask client, or a scheduler's address, to run the tasks on.

    Returns:
        A row for each value `observed` after the first eight periods: the forecast's `mean`, `q05`,
        `q95` and `log_score`, and the `pit`, which is uniform if forecasts are calibrated. For
        counts, the 13-week moving `average` stands beside it, with its `poisson_score` and
        `negative_binomial_score`. `attrs["scores"]` has their means, and `attrs["notes"]` names
        any periods that could not be forecast.

        For held-out patients there is a row for each later value and `horizon`, with its `crps`
        too, beside the `last` value's `last_crps` and a linear mixed model's `mixed_mean`,
        `mixed_crps` and `mixed_log_score`. `attrs["scores"]` has the means and the `coverage`.
    """
    if not isinstance(model, HMM | Fit):
        raise ModelError("`model` must be an HMM, such as sj.HMM(2, sj.NegativeBinomial()).")
    description = model.estimate.model.description if isinstance(model, Fit) else model
    with workers(jobs, client):
        data = as_cohort(data)
        if not refit:
            if not isinstance(model, Fit) or model.data is None:
                raise ModelError("refit=False needs a Fit with its data, to fit the baselines to.")
            fitted, new = map(model.estimate.model.conform, (model.data, data))
            table = held_out.record(model.estimate, fitted, new, horizons, seed)
        elif folds is not None or tuple(horizons) != (1,) or description.bind(data).course:
            groups = Folds.deal(data, FOLDS if folds is None else folds, seed)
            search = Search(seed=seed, tol=FOLD_TOL)
            table = held_out.cross_validated(description, groups, horizons, search)
        else:
            return backtesting.backtest(description, data, seed)
    table.attrs["scores"] = (
        held_out.summary(table.assign(horizon=0, outcome="")).iloc[0, 2:].to_dict()
    )
    table.attrs["notes"] = ()
    return table
