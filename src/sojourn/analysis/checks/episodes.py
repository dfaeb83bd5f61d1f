"""Counts so far above the rest of a diary that its reader must hear of them first.

They may be status epilepticus or slips of the pen. No model treats them differently.
"""

import numpy as np

from sojourn.arrays import IntArray
from sojourn.data.cohort import Cohort

# An episode is over this many times the highest ordinary count, which bad spells seldom are.
TIMES_ORDINARY = 4
# The least that the highest ordinary count is taken to be, so that a cluster is no episode.
ORDINARY = 5
# At least this many periods are ordinary. Episodes in over a tenth of a diary are its bad spells.
FEWEST_OTHERS, PERIODS_AN_EPISODE = 5, 10


def episodes(diary: Cohort) -> IntArray:
    """Any few rows whose counts stand far above all the others, exposure allowed for."""
    seen = np.flatnonzero(diary.observed)
    counts, exposure = diary.values[seen, 0], diary.exposure[seen]
    # A short watch is not scaled up, as chance alone would make its rate look extreme.
    levels = counts / np.maximum(exposure / np.median(exposure), 1)
    order = np.argsort(-levels, kind="stable")
    for apart in range(min(1 + len(seen) // PERIODS_AN_EPISODE, len(seen) - FEWEST_OTHERS), 0, -1):
        if levels[order[apart - 1]] > TIMES_ORDINARY * max(levels[order[apart]], ORDINARY):
            return np.sort(seen[order[:apart]])
    return seen[:0]
