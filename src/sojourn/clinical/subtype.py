"""A forecast of the motor subtype of Parkinson's disease."""

from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.prediction.forecast import forecast
from sojourn.clinical.updrs import GROUPS, HIGHEST_SCORE, require_subtype_items, subtype
from sojourn.data.clock import DAYS, Clock
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.model.estimate import Estimate


def forecast_subtype(
    estimate: Estimate, data: Cohort, months: float = 12, future: Any = None
) -> pd.DataFrame:
    """Each patient's expected `tremor` and `posture_gait` scores, and their `subtype`.

    The forecast is for `months` after the patient's last row; `data.head(1)` gives it from entry.
    The rule is meant for people off medication, which `future={"dose": 0}` asks for.
    """
    require_subtype_items(estimate.model.emission.outcomes)
    data = estimate.model.conform(data)
    steps = _periods(data.clock, months)
    table = forecast(estimate, data, steps, future)
    last = table[table["step"] == steps]
    means = last["mean"].to_numpy().reshape(data.patients, -1)
    items = pd.DataFrame(np.clip(means, 0, HIGHEST_SCORE), columns=list(data.outcomes))
    result = last[list(data.keys())][:: len(data.outcomes)].reset_index(drop=True)
    for name in ("tremor", "posture_gait"):
        result[name] = items[list(GROUPS[name])].mean(axis=1)
    result["subtype"] = subtype(items[[*GROUPS["tremor"], *GROUPS["posture_gait"]]])
    result.attrs = table.attrs
    return result


def _periods(clock: Clock, months: float) -> int:
    if clock.unit is None:
        raise DataError(
            f"The unit of `{clock.name}` is not known, so months cannot be counted. Read the data "
            'with a step that names it, such as step="3 months".'
        )
    periods = months * DAYS["month"] / (clock.days or DAYS[clock.unit])
    if not periods >= 0.95 or abs(round(periods) / periods - 1) > 0.05:
        raise DataError(f"{months:g} months is not a whole number of {clock.period}s ahead.")
    return round(periods)
