"""Which state each patient may be in at each step of their forecast."""

from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.prediction.forecast import carried_on, unfounded
from sojourn.analysis.states.decode import state_probabilities
from sojourn.data.cohort import Cohort
from sojourn.model.estimate import Estimate
from sojourn.terms.values import with_baseline
from sojourn.workflows.cohort.stride import stride_of


def coming_states(
    estimate: Estimate, data: Cohort, forecast: pd.DataFrame, future: Any
) -> pd.DataFrame | None:
    """A row for each patient and step, with `p_1`...`p_K`. None for a model of one state."""
    model = estimate.model
    if model.states == 1:
        return None
    rows = forecast.iloc[:: len(data.outcomes)]
    if data.id_name is not None:  # those who have died or had an event have no forecast
        data = data.take(np.flatnonzero(pd.Index(data.ids).isin(rows[data.id_name])))
    ahead = carried_on(model, data, int(rows["step"].max()), future, stride=stride_of(estimate))
    chances = state_probabilities(estimate, with_baseline(ahead.data), "filtered")
    chances = chances[ahead.coming.ravel()]
    if model.living < model.states:
        # The forecast's chance of death allows for doubt about the parameters, so it is kept to.
        dead = rows["p_dead"].to_numpy()[:, None]
        for part, total in zip(np.split(chances, [model.living], 1), (1 - dead, dead), strict=True):
            part *= total / np.maximum(part.sum(axis=1, keepdims=True), 1e-300)
    chances[unfounded(estimate, ahead).ravel()] = np.nan
    keys = rows[[*filter(None, [data.id_name]), "step"]].reset_index(drop=True)
    return keys.assign(**{f"p_{state}": column for state, column in enumerate(chances.T, 1)})
