"""Finding the rows that can share a line of an emission's tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sojourn.arrays import IntArray
from sojourn.data.cohort import Cohort


def distinct_rows(data: Cohort, columns: Iterable[NDArray[Any]]) -> tuple[IntArray, IntArray]:
    """Each row's line, and one row for each line, in order of first appearance.

    Rows share a line if they agree in every column and in known state.
    """
    codes, lines = np.zeros(len(data), np.int64), 1
    for column in [*columns] if data.known_state is None else [*columns, data.known_state]:
        if lines == len(data) or (column == column[0]).all():
            continue
        own, values = pd.factorize(column, use_na_sentinel=False)
        if lines > 1:
            own, values = pd.factorize(codes * len(values) + own)
        codes, lines = own.astype(np.int64, copy=False), len(values)
    chosen = np.empty(lines, np.int64)
    chosen[codes] = np.arange(len(data))
    return codes, chosen
