"""The dates of menstrual periods, where they are given apart from the diary."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from sojourn.data.cells.dates import dates, parse_date
from sojourn.data.cohort import Cohort
from sojourn.data.formats.sources import load
from sojourn.errors import DataError


def read_menses(source: object, diary: Cohort, date_order: str | None = None) -> tuple[int, ...]:
    """Days since 1970: from dates, or from the first column of dates in a file or a frame."""
    if not diary.clock.dated or diary.patients > 1:
        raise DataError(
            "The dates of periods need one diary with dates. In a file of several, add entries of "
            "the type 'Period', or a column `menses` to a table of days.",
            code="menses-without-dates",
        )
    if isinstance(source, pd.DataFrame | PathLike) or (
        isinstance(source, str) and Path(source).suffix[1:].isalpha()
    ):
        table = load(source, date_order=date_order).without_empty_rows()
        if not (names := [name for name in table.names if table.holds(name) == "date"]):
            raise DataError(
                "The file of periods has no column of dates. Add one, under a heading.",
                code="no-menses",
            )
        times = dates(table, names[0])
    else:
        each = source.split(",") if isinstance(source, str) else source
        listed = each if isinstance(each, Iterable) else [each]
        times = np.array([parse_date(day, "menses", date_order) for day in listed], "datetime64[s]")
    return tuple(diary.clock.numbers(times[~np.isnat(times)]).astype(np.int64).tolist())
