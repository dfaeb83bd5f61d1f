"""A table for a figure that was given none: the coordinates of its marks."""

from typing import Any

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray
from sojourn.report.chart import Axis, Band, Boxes, Chart, Mark, Texts
from sojourn.report.readings import Readings, Shares
from sojourn.report.words import sentence


def coordinates(chart: Chart) -> Readings:
    """A row for each point, box and stretch of a band. Lines of reference have none."""
    marks = [mark for mark in chart.marks if not isinstance(mark, Texts)]
    rows = pd.concat([_rows(mark) for mark in marks or [Mark([], [])]])
    rows = rows[np.isfinite(rows["x"] + rows["y"])]
    columns: dict[str, Any] = {"Shows": rows["label"]} if rows["label"].any() else {}
    for axis, start, end in ((chart.x, "x", "right"), (chart.y, "y", "top")):
        name = sentence(axis.label) or ("Date" if axis.dated else "Name" if axis.names else start)
        if axis.names:
            columns[name] = _read(axis, (rows[start] + rows[end]).to_numpy() / 2)
        elif axis.names is None:
            columns[name] = _read(axis, rows[start].to_numpy())
            if (rows[end] != rows[start]).any():
                columns[f"{name}, up to"] = _read(axis, rows[end].to_numpy())
    return Readings(columns, (rows["x"] + rows["right"]) / 2, (rows["y"] + rows["top"]) / 2)


def _rows(mark: Mark) -> pd.DataFrame:
    right = mark.right if isinstance(mark, Boxes) else mark.x
    top = mark.top if isinstance(mark, Boxes | Band) else mark.y
    sides = (np.atleast_1d(np.asarray(each, float)) for each in (mark.x, right, mark.y, top))
    named = dict(zip(("x", "right", "y", "top"), np.broadcast_arrays(*sides), strict=True))
    return pd.DataFrame(named).assign(label=mark.label)


def _read(axis: Axis, values: FloatArray) -> Any:
    if axis.names:
        return np.array(axis.names)[np.rint(values.clip(0, len(axis.names) - 1)).astype(int)]
    if axis.dated:
        return values.astype(np.int64).astype("datetime64[D]")
    return Shares(values) if axis.percent else values
