"""Results as CSV and JSON files."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from sojourn.wording import for_command

# What a spreadsheet would run: text that starts like a formula, and is not simply a number.
FORMULA = r"^(?![+-]?\d+\.?\d*\Z)(?=[\t\r]|\s*[=+\-@])"


def write_csv(frame: pd.DataFrame, target: Path | BinaryIO) -> None:
    """The frame's columns as UTF-8. Text that looks like a formula gets a leading apostrophe."""
    names = _inert(pd.Series(frame.columns))
    columns = [pa.array(_cells(column), from_pandas=True) for _, column in frame.items()]
    pyarrow.csv.write_csv(pa.table(columns, names=list(names)), target)


def _cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "M":
        return _dates(column)
    return column if column.dtype.kind in "biuf" else _inert(column)


def _dates(column: pd.Series) -> pd.Series:
    timed = (column.dropna() != column.dropna().dt.normalize()).any()
    return pd.Series(column.dt.strftime("%Y-%m-%dT%H:%M:%S" if timed else "%Y-%m-%d"))


def _inert(column: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(column)
    texts = pd.Series([str(value) for value in distinct], dtype=object)
    safe = texts.str.replace(FORMULA, "'", n=1, regex=True)
    return pd.Series(safe.astype("str").array.take(codes, allow_fill=True))


def write_json(results: Mapping[str, Any], target: Path | BinaryIO) -> None:
    """Strict JSON, with a line for each top-level key."""
    lines = (
        f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False, ensure_ascii=False)}"
        for key, value in plain(results).items()
    )
    write = target.write_bytes if isinstance(target, Path) else target.write
    write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def plain(value: Any) -> Any:
    """A value in JSON's own types. A table is a list of rows, and what is not finite is null."""
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, str | int):
        return for_command(value) if isinstance(value, str) else value
    if isinstance(value, date | np.datetime64):
        return plain(None if pd.isna(value) else _dates(pd.Series([pd.Timestamp(value)]))[0])
    if isinstance(value, pd.DataFrame):
        columns = [_listed(column) for _, column in value.items()]
        names = [str(name) for name in value.columns]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and not value.ndim):
        return plain(value.item())
    return [plain(item) for item in value]


def _listed(column: pd.Series) -> list[Any]:
    cells = _dates(column) if column.dtype.kind == "M" else column
    return [plain(cell) for cell in cells.tolist()]
