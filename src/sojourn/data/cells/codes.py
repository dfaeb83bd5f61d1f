"""Numbers such as 999 that stand for something other than a measurement."""

from collections.abc import Sequence

import numpy as np

from sojourn.arrays import FloatArray

USUAL = (-9999, -999, -99, -9, 99, 777, 888, 998, 999, 9999, 99999)
TIMES_ANY_OTHER = 3


def likely_codes(values: FloatArray, missing: Sequence[str]) -> list[int]:
    """The usual codes that recur far from all the other values, unless `missing` has NA."""
    low, high = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    if "NA" in missing or (low not in USUAL and high not in USUAL):
        return []
    rest = values[~np.isin(values, USUAL) & ~np.isnan(values)]
    reach = TIMES_ANY_OTHER * np.abs(rest).max(initial=0)
    apart = (code for code in USUAL if abs(code) > reach or code < 0 <= rest.min(initial=0))
    return [code for code in apart if np.count_nonzero(values == code) > 1]
