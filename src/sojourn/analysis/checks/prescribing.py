"""Whether the next dose follows the outcomes themselves, judged without a fitted model.

A fit that mistakes severity for a response to dose takes that severity out of its states, so a test
on states can pass just when the dose associations are most wrong.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from sojourn.analysis.checks.dropout import since_entry, time_bands, within_bands
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort

# A spread below this share of the values' size is rounding error.
NOISE = 1e-7


class Following(NamedTuple):
    """The column that the dose follows most clearly. The numbers are NaN if there is no test."""

    column: int
    correlation: float
    p_value: float


def follows_outcomes(data: Cohort, values: FloatArray, dose: FloatArray) -> Following:
    """Each column's correlation with the next dose, among visits at the same dose and time.

    Holding the present dose fixed keeps the drug's own effect out of it. The test sums within
    patients first, and its p-value allows for the number of columns.
    """
    rows = np.flatnonzero(data.observed & np.isfinite(dose))
    follows = np.diff(data.patient[rows]) == 0
    earlier, later = rows[:-1][follows], rows[1:][follows]
    patients = len(np.unique(data.patient[later]))
    if patients < 3:
        return Following(0, np.nan, np.nan)
    bands = time_bands(data, later)
    table = np.column_stack(
        [dose[later], values[earlier], dose[earlier], since_entry(data)[earlier]]
    )
    size = np.nan_to_num(np.abs(table)).max(axis=0)
    table = np.nan_to_num(within_bands(table / np.where(size > 0, size, 1.0), bands))
    table = _apart_from_last(_apart_from_last(table, bands), bands)
    given, outcomes = table[:, :1], table[:, 1:]
    testable = np.flatnonzero((outcomes.std(axis=0) > NOISE) & (given.std() > NOISE))
    if not len(testable):
        return Following(0, np.nan, np.nan)
    firsts = np.unique(data.patient[later], return_index=True)[1]
    products = np.add.reduceat(given * outcomes[:, testable], firsts)
    z = np.abs(products.sum(axis=0)) / np.maximum(np.linalg.norm(products, axis=0), NOISE)
    column = int(testable[z.argmax()])
    chance = min(2 * len(testable) * float(stdtr(patients - 1, -z.max())), 1.0)
    return Following(column, float(np.corrcoef(given[:, 0], outcomes[:, column])[0, 1]), chance)


def _apart_from_last(centred: FloatArray, bands: IntArray) -> FloatArray:
    """The other columns' residuals from a regression on the last, within each band."""
    products = centred * centred[:, -1:]
    means = products - within_bands(products, bands)
    variance = np.where(means[:, -1:] > NOISE**2, means[:, -1:], np.inf)
    return np.asarray((centred - means / variance * centred[:, -1:])[:, :-1])
