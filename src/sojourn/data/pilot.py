"""The sample from which a partitioned cohort's scales, categories and starts are learned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sojourn.arrays import IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.limits import MAX_LEVELS
from sojourn.data.visits.columns import natural_order

PILOT_ROWS = 100_000
PILOT_PATIENTS = 50


def pilot_share(patients: int, rows: int) -> float:
    """The share of patients to sample: all of them in a cohort of up to `PILOT_ROWS`."""
    return min(max(PILOT_ROWS / rows, PILOT_PATIENTS / patients), 1.0)


def sampled(data: Cohort, share: float) -> Cohort:
    """That share of the patients, by lot, and those who show a category or an extreme.

    The lot is drawn from the identifier alone, so it does not matter which file holds a patient.
    """
    if share >= 1:
        return data
    lot = pd.util.hash_array(data.ids.astype(str).astype(object), categorize=False) / 2.0**64
    rows = np.flatnonzero(data.observed)
    rows = rows[np.argsort(lot[data.patient[rows]], kind="stable")]
    columns: list[Any] = [*data.values.T, data.times, *(own for _, own in data.covariates.items())]
    if data.known_state is not None:
        columns.append(data.known_state)
    chosen = lot < share
    for column in columns:
        chosen[data.patient[_witnesses(pd.Series(column).take(rows))]] = True
    return data.take(np.flatnonzero(chosen))


def _witnesses(cells: "pd.Series[Any]") -> IntArray:
    """The first row with each value or, where there are many, with the least and the greatest."""
    first = cells.dropna().drop_duplicates()
    if len(first) <= MAX_LEVELS:
        return np.asarray(first.index)
    return np.array([first.idxmin(), first.idxmax()] if first.dtype.kind in "iufM" else [], int)


def joined(parts: Sequence[Cohort]) -> Cohort:
    """Cohorts of one form as one, with patients in the order that the reader gives them."""

    def stacked(field: str) -> Any:
        arrays = [getattr(part, field) for part in parts]
        return None if arrays[0] is None else np.concatenate(arrays)

    ids = stacked("ids")
    numbered = ids.dtype.kind in "iuf"
    whole = replace(
        parts[0],
        ends=np.cumsum(stacked("lengths")),
        ids=ids if numbered else ids.astype(str).astype(object),
        covariates=pd.concat([part.covariates for part in parts], ignore_index=True),
        notes=(),
        source_rows=None,
        **{field: stacked(field) for field in ("values", "times", "exposure", "known_state")},
    )
    return whole.take(
        np.argsort(ids) if numbered else natural_order(pd.Index(whole.ids, dtype=str))
    )
