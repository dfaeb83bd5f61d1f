"""The forecast to beat: the average count over the last 13 weeks."""

import numpy as np
import pandas as pd

from sojourn.analysis.one_diary import periods_in
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.families.counts.mass import CountMarginal

# A quarter, as clinicians and trials take a baseline.
WINDOW_DAYS = 91
# The negative binomial sizes to choose among, from wild clustering to Poisson.
SIZES = np.append(np.geomspace(0.1, 200, 23), np.inf)


def moving_average(data: Cohort) -> dict[str, FloatArray]:
    """Each row's `average`, and its count's log mass as a Poisson and as a negative binomial mean.

    The size of the latter is the one that would have scored best on that patient's earlier rows.
    """
    counts, first = data.values[:, 0], data.starts[data.patient]
    since = np.maximum(np.arange(len(data)) - max(periods_in(WINDOW_DAYS, data.clock), 3), first)
    watched = _earlier(data.observed * data.exposure, since)
    # Half a seizure stands in for none, or the next one would be called impossible.
    seen = np.maximum(_earlier(np.nan_to_num(counts), since), 0.5)
    rate = pd.Series(seen / np.where(watched > 1e-9, watched, np.nan)).groupby(data.patient).ffill()
    average = rate.to_numpy() * data.exposure
    scores = CountMarginal(average[:, None], SIZES, np.zeros(1)).log_density(counts[:, None])
    best = _earlier(np.nan_to_num(scores), first).argmax(axis=1)
    return {
        "average": average,
        "poisson_score": scores[:, -1],
        "negative_binomial_score": scores[np.arange(len(data)), best],
    }


def _earlier(values: FloatArray, since: IntArray) -> FloatArray:
    """For each row, the sum from row `since` up to the one before it."""
    running = np.insert(np.cumsum(values, axis=0), 0, 0.0, axis=0)
    return np.asarray(running[:-1] - running[since])
