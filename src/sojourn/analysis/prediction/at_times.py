"""Forecasts for stated times."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.prediction.forecast import assumptions, forecast, in_periods
from sojourn.data.ahead import MAX_STEPS
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.model.estimate import Estimate


def forecast_at(estimate: Estimate, data: Cohort, times: Any, future: Any = None) -> pd.DataFrame:
    """At these `times` after each record's end, in the units of the data's clock.

    On a grid the state is that of the period in which a time falls, while any personal course and
    any term in time run to the time itself.
    """
    model = estimate.model
    ahead = pd.to_numeric(pd.Series(np.ravel(times)), errors="coerce").to_numpy(float)
    periods = ahead / (in_periods(model, data).clock.step or 1.0)
    most = np.inf if model.transition.continuous else MAX_STEPS
    if not len(ahead) or not ((periods > 0) & (periods < most)).all():
        raise DataError(f"`times` must be positive and under {MAX_STEPS:,} periods, not {times!r}.")
    tables = []
    for at, until in enumerate(periods.tolist()):
        steps = 1 if model.transition.continuous else max(int(np.ceil(until - 1e-9)), 1)
        table = forecast(estimate, data, steps, _one(future, at, len(ahead)), until=until)
        table = table[table["step"] == steps].assign(step=at + 1)
        table.insert(
            table.columns.tolist().index("step") + 1, "ahead", ahead[at], allow_duplicates=True
        )
        tables.append(table.set_axis(np.arange(len(table)) // len(data.outcomes)))
    whole = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    whole.attrs["notes"] = assumptions(estimate, data, future)
    return whole


def _one(future: Any, at: int, count: int) -> Any:
    """The values for one of the times. A frame must have a single row for each patient."""
    if not isinstance(future, Mapping):
        return future
    columns = {name: np.ravel(values) for name, values in future.items()}
    if wrong := [name for name, values in columns.items() if len(values) not in (1, count)]:
        raise DataError(f"`future` must give `{wrong[0]}` once, or for each of the {count} times.")
    return {name: values[at % len(values)] for name, values in columns.items()}
