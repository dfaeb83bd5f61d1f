"""Counts so far above the rest of a diary that they may be slips of the pen."""

from dataclasses import replace

import numpy as np

from sojourn.arrays import IntArray
from sojourn.data.cohort import Cohort

# Times the next highest count: worth a second look, and too wild to build a forecast on.
UNUSUAL, WILD = 4, 20
# The least that the next highest is taken to be, so that a quiet diary keeps its real clusters.
ORDINARY = 5
FEWEST_OTHERS = 5


def rows_apart(diary: Cohort, factor: float) -> IntArray:
    """Any few rows whose counts exceed all the others by `factor`, exposure allowed for."""
    seen = np.flatnonzero(diary.observed)
    counts, exposure = diary.values[seen, 0], diary.exposure[seen]
    # A short watch is not scaled up, as chance alone would make its rate look wild.
    levels = counts / np.maximum(exposure / np.median(exposure), 1) if len(seen) else counts
    order = np.argsort(-levels, kind="stable")
    most = min(1 + len(seen) // 50, 3, len(seen) - FEWEST_OTHERS)
    for apart in range(most, 0, -1):
        if levels[order[apart - 1]] > factor * max(levels[order[apart]], ORDINARY):
            return np.sort(seen[order[:apart]])
    return seen[:0]


def without_wild(diary: Cohort) -> tuple[Cohort, tuple[str, ...]]:
    """The diary with its wild counts made missing, and a sentence for each."""
    rows = rows_apart(diary, WILD)
    values = diary.values.copy()
    values[rows] = np.nan
    notes = tuple(
        f"The count of {diary.values[row, 0]:,.0f} at {diary.locate(row)} is over {WILD} times any "
        "ordinary one, and was set aside. Check it: if it is right, these answers do not cover "
        "such an event."
        for row in rows
    )
    return replace(diary, values=values), notes
