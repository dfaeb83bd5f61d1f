"""Whether a diary's rate changed at a date."""

from collections.abc import Iterable
from datetime import date
from typing import TypeAlias, overload

import numpy as np
from pandas.api.types import is_list_like

from sojourn.analysis.comparison.change import Change, changes
from sojourn.api.fit import as_cohort
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.parallel import Client, workers
from sojourn.report.change_words import noted

Date: TypeAlias = str | float | date | np.datetime64


def as_dates(at: object) -> list[object]:
    """None, one date or several, as a list."""
    return [] if at is None else list(at) if isinstance(at, Iterable) and is_list_like(at) else [at]


@overload
def change(
    diary: Cohort,
    at: Date,
    *,
    titration: int = ...,
    seed: int = ...,
    jobs: int | None = ...,
    client: Client = ...,
) -> Change: ...


@overload
def change(
    diary: Cohort,
    at: list[Date],
    *,
    titration: int = ...,
    seed: int = ...,
    jobs: int | None = ...,
    client: Client = ...,
) -> tuple[Change, ...]: ...


def change(
    diary: Cohort,
    at: object,
    *,
    titration: int = 0,
    seed: int = 0,
    jobs: int | None = None,
    client: Client = None,
) -> Change | tuple[Change, ...]:
    """The long-run rate after a date against that before, allowing for spells and drift.

    Args:
        diary: From `read_diary`.
        at: The first day under the change, or the first such period's number where periods are
            numbered. A list gives a result for each date, in time order.
        titration: The periods after each date to leave out, while a dose is built up.
        seed: Decides every random draw.
        jobs: How many cores to use. By default all. The result is the same.
        client: A Dask client, or a scheduler's address, to run the tasks on.
    """
    if not (dates := as_dates(at)):
        raise DataError("`at` must give the date of the change.")
    with workers(jobs, client):
        found = changes(as_cohort(diary), dates, titration, seed)
    found = tuple(noted(each, diary) for each in found)
    return found if is_list_like(at) else found[0]
