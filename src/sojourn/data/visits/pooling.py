"""What stands for several rows that fall in one step."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cells.codes import USUAL
from sojourn.data.cohort import UNKNOWN
from sojourn.data.visits.records import Records


def possible_deaths(
    values: FloatArray, states: IntArray | None, records: Records, codes: Sequence[float]
) -> BoolArray:
    """The rows with one of these `codes`, or with a usual one beyond its column's other values,
    and those with a known state that have no outcome or end one of the sorted `records`."""
    usual = np.isin(values, USUAL)
    rest = np.where(usual, np.nan, values)
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    # 99 may be a real score just above the others.
    apart = (values < low) | (values > np.where(values == 99, 1.5 * high, high))
    found = ((usual & apart) | np.isin(values, codes)).any(axis=1)
    if states is not None:
        final = np.asarray(np.isnan(values).all(axis=1))
        final[records.index[records.lasts]] = True
        found |= (states != UNKNOWN) & final
    return np.asarray(found)


def pooled(
    values: FloatArray,
    states: IntArray | None,
    pools: IntArray,
    order: IntArray,
    deaths: BoolArray,
    averaged: BoolArray,
) -> tuple[FloatArray, IntArray | None]:
    """The table's values and known states, with the `averaged` columns at their pool's mean.

    A row that may record a death is never dropped or averaged: the latest in the `order` of time
    stands for its whole pool. A row with no known state takes its pool's latest.
    """

    def latest(marked: BoolArray) -> IntArray:
        """For each row, its pool's latest marked row, or -1."""
        places = np.full(len(values), -1)
        places[order] = np.where(marked[order], np.arange(len(order)), -1)
        last = pd.Series(places).groupby(pools).transform("max").to_numpy()
        return np.where(last < 0, -1, order[last])

    means, death = pd.DataFrame(values).groupby(pools).transform("mean").to_numpy(), latest(deaths)
    source = np.where(death < 0, np.arange(len(values)), death)
    found = np.where(averaged & (death < 0)[:, None], means, values[source])
    if states is None:
        return found, None
    known = latest(states != UNKNOWN)
    return found, states[
        np.where((states[source] == UNKNOWN) & (death < 0) & (known >= 0), known, source)
    ]
