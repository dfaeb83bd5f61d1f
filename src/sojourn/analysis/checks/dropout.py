"""Whether the state that a patient is in decides what is recorded next: leaving, or the dose.

Both tests compare patients at the same time since entry. Disease and dose advance with time and
every study ends, so a comparison across times would fire on any progressive disease.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, stdtr

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort

# Twenty are then expected beyond the 1% point.
SHUFFLES = 1999
# Past this many rows the chi-squared tail serves, and shuffling would take seconds.
SHUFFLED_ROWS = 20_000
# Off a grid: few enough to share a time, and enough for some of them to leave.
ROWS_A_BAND = 30


class Dependence(NamedTuple):
    """A test's effect size and p-value, NaN where the data allow no test, and a table by state."""

    statistic: float
    p_value: float
    table: pd.DataFrame


def since_entry(data: Cohort) -> FloatArray:
    """Each row's time since its patient's first: in periods, or in the times' units off a grid."""
    if data.clock.step is not None:
        return data.position.astype(float)
    times = data.clock.numbers(data.times)
    return np.asarray(times - times[data.starts][data.patient])


def time_bands(data: Cohort, rows: IntArray) -> IntArray:
    """Groups of these rows that lie at about the same time since entry."""
    elapsed = since_entry(data)[rows]
    if data.clock.step is None:
        ranks = np.searchsorted(np.sort(elapsed), elapsed)
        return np.asarray(ranks // max(ROWS_A_BAND, len(rows) // 500))
    return elapsed.astype(np.int64)


def within_bands(values: FloatArray, bands: IntArray) -> FloatArray:
    """Each row's departure from the mean of its band."""
    means = pd.DataFrame(values).groupby(bands).transform("mean").to_numpy()
    return np.asarray(values - means.reshape(values.shape))


def _by_state(filtered: FloatArray, **columns: FloatArray) -> pd.DataFrame:
    states = np.arange(1, filtered.shape[1] + 1)
    return pd.DataFrame({"state": states, "visits": filtered.sum(axis=0)} | columns)


def thirds(data: Cohort, column: FloatArray) -> FloatArray:
    """(rows, 3): 1 at the third in which a value lies, among those at that time since entry.

    A missing value is shared equally, and so says nothing.
    """
    bands = time_bands(data, np.arange(len(data)))
    grouped = pd.Series(column).groupby(bands)
    place = ((grouped.rank() - 0.5) / grouped.transform("count")).to_numpy()
    third = np.eye(3)[(3 * np.nan_to_num(place)).astype(np.int64)]
    return np.where(np.isnan(place)[:, None], 1 / 3, third)


def dropout(
    data: Cohort, filtered: FloatArray, ended: BoolArray | None = None, seed: int = 0
) -> Dependence:
    """A log-rank test of whether a visit's being the last depends on its filtered state.

    The table gives each state's `last` visits beside the number `expected` from their timing
    alone. The statistic is that `ratio` in the state with the clearest excess. Rows that are
    `ended` by something that the model describes, such as death, are no drop-out.
    """
    ended = np.zeros(len(data), bool) if ended is None else ended
    rows = np.flatnonzero(data.observed | ended)
    last = np.diff(data.patient[rows], append=-1) != 0
    rows, last = rows[~ended[rows]], last[~ended[rows]]
    # With staggered entry, the study's closing time is a band of its own at each length of stay.
    bands = 2 * time_bands(data, rows) + (data.times[rows] == data.times.max())
    states = filtered[rows]
    surplus = within_bands(last.astype(float), bands)
    centred = within_bands(states, bands)
    sizes, leavers = np.bincount(bands), np.bincount(bands, last)
    weights = leavers * (sizes - leavers) / np.maximum(sizes * (sizes - 1), 1)
    covariance = (centred.T * weights[bands]) @ centred
    excess, seen = surplus @ centred, last @ states
    expected = seen - excess
    ratio = np.divide(seen, expected, out=np.full(len(seen), np.nan), where=expected > 1e-6)
    table = _by_state(states, last=seen, expected=expected, ratio=ratio)
    variances, directions = np.linalg.eigh(covariance)
    informative = variances > 1e-3
    if not informative.any():
        return Dependence(np.nan, np.nan, table)
    whitened = centred @ (directions[:, informative] / np.sqrt(variances[informative]))
    clearest = np.argmax(excess / np.sqrt(np.diag(covariance) + 1e-3))
    return Dependence(float(ratio[clearest]), _tail(last, whitened, bands, seed), table)


def _tail(last: BoolArray, whitened: FloatArray, bands: IntArray, seed: int) -> float:
    """Shuffling who leaves within each band keeps the level even where a state is rare."""
    observed = float(((last @ whitened) ** 2).sum())
    if len(last) > SHUFFLED_ROWS:
        return float(chdtrc(whitened.shape[1], observed))
    rng, sums = np.random.default_rng(seed), np.zeros((SHUFFLES, whitened.shape[1]))
    for band in np.unique(bands[last]):
        own = bands == band
        sums += rng.permuted(np.tile(last[own], (SHUFFLES, 1)), axis=1) @ whitened[own]
    return float((1 + ((sums**2).sum(axis=1) >= observed - 1e-9).sum()) / (SHUFFLES + 1))


def dose_following(data: Cohort, filtered: FloatArray, dose: FloatArray) -> Dependence:
    """The correlation of each visit's dose with the filtered state at the visit before.

    The test sums within patients first, as their visits are not independent. The table gives the
    mean `next_dose` after each state.
    """
    rows = np.flatnonzero(data.observed & np.isfinite(dose))
    follows = np.diff(data.patient[rows]) == 0
    earlier, later = filtered[rows[:-1][follows]], rows[1:][follows]
    with np.errstate(invalid="ignore"):
        table = _by_state(earlier, next_dose=dose[later] @ earlier / earlier.sum(axis=0))
    patients = len(np.unique(data.patient[later]))
    if patients < 3:
        return Dependence(np.nan, np.nan, table)
    bands = time_bands(data, later)
    severity = within_bands(earlier @ np.arange(filtered.shape[1]), bands)
    given = within_bands(dose[later], bands)
    if severity.std() < 1e-6 or given.std() <= 1e-9 * np.abs(dose[later]).max():
        return Dependence(np.nan, np.nan, table)
    products = np.bincount(data.patient[later], severity * given)
    z = products.sum() / np.sqrt((products**2).sum())
    correlation = float(np.corrcoef(severity, given)[0, 1])
    return Dependence(correlation, float(2 * stdtr(patients - 1, -abs(z))), table)
