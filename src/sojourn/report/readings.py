"""The table behind a figure, packed small for the page's script to read out and to save."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sojourn.arrays import FloatArray

# Values with no more decimals than this were recorded or rounded already, and are kept whole.
RECORDED_PLACES = 4
# An estimate's significant figures, and how many more places than the column's largest it may take.
FIGURES, FURTHER_PLACES = 3, 3


@dataclass(frozen=True, eq=False)
class Shares:
    """A column of chances or shares, which is shown as percentages."""

    values: ArrayLike


@dataclass(frozen=True, eq=False)
class Patients:
    """A column of identifiers, each of which leads to that patient's view."""

    values: ArrayLike


@dataclass(frozen=True, eq=False)
class Readings:
    """Columns of dates, numbers or text, by heading.

    The pointer reads the row whose `x` and `y`, in the axes' units, are nearest. Give only `x` for
    a series, and only `y` for a row of marks each.
    """

    columns: Mapping[str, Any]
    x: ArrayLike | None = None
    y: ArrayLike | None = None


def packed(name: str, column: Any) -> dict[str, Any]:
    """A column in JSON's types. Dates are the steps between days, and texts are listed once."""
    if isinstance(column, Shares):
        shares = np.round(np.asarray(column.values, float) * 100, 1)
        return {"name": name, "kind": "share", "values": listed(shares)}
    values = np.asarray(column.values if isinstance(column, Patients) else column)
    if isinstance(column, Patients) or values.dtype.kind not in "iufM":
        codes, levels = pd.factorize(values)
        kind = "patient" if isinstance(column, Patients) else "text"
        texts = [str(level) for level in levels]
        return {"name": name, "kind": kind, "levels": texts, "values": codes.tolist()}
    if values.dtype.kind == "M":
        days = values.astype("datetime64[D]").astype(np.int64)
        return {"name": name, "kind": "date", "steps": np.diff(days, prepend=0).tolist()}
    return {"name": name, "kind": "number", "values": listed(rounded(values.astype(float)))}


def rounded(values: FloatArray) -> FloatArray:
    """Recorded values as they are, and estimates to three figures and every whole one."""
    known = values[np.isfinite(values) & (values != 0)]
    if np.allclose(np.round(known, RECORDED_PLACES), known, rtol=1e-9, atol=0):
        return np.round(values, RECORDED_PLACES)
    with np.errstate(divide="ignore", invalid="ignore"):
        places = FIGURES - 1 - np.floor(np.log10(np.abs(values)))
    most = FIGURES - 1 - np.floor(np.log10(np.abs(known).max())) + FURTHER_PLACES
    if spread := np.ptp(known):  # values that lie close together need more to tell them apart
        places = np.maximum(places, 1 - np.floor(np.log10(spread)))
    scale = 10.0 ** np.nan_to_num(places).clip(0, np.clip(most, 0, 20))
    return np.asarray(np.rint(values * scale) / scale)


def listed(values: FloatArray) -> list[float | int | None]:
    """Numbers as briefly as JSON writes them, with None where it has no such number."""
    finite = np.isfinite(values)
    whole = finite & (values == np.rint(values)) & (np.abs(values) < 2**53)
    cells = values.astype(object)
    cells[whole], cells[~finite] = values[whole].astype(np.int64).astype(object), None
    return list(cells)
