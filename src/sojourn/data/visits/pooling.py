"""What stands for several rows that fall in one step."""

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN


def pooled(
    values: FloatArray,
    states: IntArray | None,
    pools: IntArray,
    coded: BoolArray,
    averaged: BoolArray,
) -> tuple[FloatArray, IntArray | None]:
    """The table's values and known states, with the `averaged` columns at their pool's mean.

    A row that may record a death, by a code or by a known state with no outcome, is never dropped
    or averaged: it stands for its whole pool.
    """
    means = pd.DataFrame(values).groupby(pools).transform("mean").to_numpy()
    if states is not None:
        coded = coded | ((states != UNKNOWN) & np.isnan(values).all(axis=1))
    rows = np.arange(len(values))
    marked = pd.Series(np.where(coded, rows, -1)).groupby(pools).transform("max").to_numpy()
    source = np.where(marked < 0, rows, marked)
    found = np.where(averaged & (marked < 0)[:, None], means, values[source])
    return found, None if states is None else states[source]
