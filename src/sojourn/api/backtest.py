"""Testing a model's forecasts on a record's own past."""

import pandas as pd

from sojourn.analysis.prediction import backtest as backtesting
from sojourn.api.fit import Fit, as_cohort
from sojourn.api.model import HMM
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.parallel import Client, workers


def backtest(
    model: HMM | Fit, data: Cohort, *, seed: int = 0, jobs: int | None = None, client: Client = None
) -> pd.DataFrame:
    """Forecast each period from the ones before it alone, refitting as the record grows.

    Args:
        model: An `HMM`. Of a `Fit`, only the model is used, as its parameters have seen the future.
        data: From `read` or `read_diary`.
        seed: Decides every random draw.
        jobs: How many cores to use. By default all. The result is the same.
        client: A Dask client, or a scheduler's address, to run the tasks on.

    Returns:
        A row for each value `observed` after the first eight periods: the forecast's `mean`, `q05`,
        `q95` and `log_score`, and the `pit`, which is uniform if forecasts are calibrated. For
        counts, the 13-week moving `average` stands beside it, with its `poisson_score` and
        `negative_binomial_score`. `attrs["scores"]` has their means, and `attrs["notes"]` names
        any periods that could not be forecast.
    """
    if not isinstance(model, HMM | Fit):
        raise ModelError("`model` must be an HMM, such as sj.HMM(2, sj.NegativeBinomial()).")
    description = model.estimate.model.description if isinstance(model, Fit) else model
    with workers(jobs, client):
        return backtesting.backtest(description, as_cohort(data), seed)
