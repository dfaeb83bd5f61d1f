"""Any file or data frame, as a Table."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from sojourn.data.cells.table import NO_ROWS, Table
from sojourn.data.formats import statistical
from sojourn.data.formats.header import named, without_footer
from sojourn.data.formats.upload import File, Upload
from sojourn.data.limits import MAX_FILE_BYTES, check_shape, within
from sojourn.data.options import choice
from sojourn.errors import DataError

Source: TypeAlias = Any  # a path, an Upload, or a pandas, Polars or Arrow table

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def load(
    source: Source,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> Table:
    """The table in a source, without the titles, units and totals around it."""
    if isinstance(source, Table):
        return source
    date_order = choice("date_order", date_order, ("dmy", "mdy", "ymd"))
    decimal = choice("decimal", decimal, (".", ","))
    if isinstance(source, str | os.PathLike):
        table = _from_path(Path(source).expanduser(), sheet, encoding)
    elif isinstance(source, Upload):
        table = _from_file(source, sheet, encoding)
    else:
        table = replace(_from_frame(_as_frame(source)), from_file=False)
    table = without_footer(replace(table, date_order=date_order, decimal=decimal))
    if not len(table) or not table.names:
        raise DataError(NO_ROWS)
    return table


def _from_path(path: Path, sheet: str | int | None, encoding: str | None) -> Table:
    try:
        if not path.is_file():
            problem = "is a folder or a device, not a file" if path.exists() else "does not exist"
            raise DataError(f"{path} {problem}. Check the name and the folder.")
        within(path.stat().st_size, MAX_FILE_BYTES, "bytes", "Split the file by patient.")
        return _from_file(path, sheet, encoding)
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror or error}.") from None


def _from_file(path: File, sheet: str | int | None, encoding: str | None) -> Table:
    """Each format's library is imported only when a file needs it."""
    ending = path.suffix.lower()
    if ending in WORKBOOKS:
        from sojourn.data.formats.workbook import read_workbook

        return read_workbook(path, sheet)
    if ending in (".parquet", ".pq"):
        return _from_frame(_read_parquet(path))
    if ending in statistical.READERS:
        return _from_frame(statistical.read_statistical(path, encoding))
    if ending == ".json":
        from sojourn.data.formats.tracker import read_tracker

        return read_tracker(path, encoding)
    from sojourn.data.formats.delimited import read_delimited

    return read_delimited(path, encoding)


def _read_parquet(path: File) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        with path.open("rb") as stream, pyarrow.parquet.ParquetFile(stream) as file:
            check_shape(file.metadata.num_rows, file.metadata.num_columns)
            return pd.DataFrame(file.read().to_pandas(date_as_object=False))
    except pa.ArrowException as error:
        raise statistical.damaged(path, error) from None


def _as_frame(source: Source) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, pd.Series):
        return source.to_frame("y" if source.name is None else source.name)
    try:
        if hasattr(source, "__arrow_c_stream__"):
            return pd.DataFrame(pa.table(source).to_pandas(date_as_object=False))
        if isinstance(source, dict):
            return pd.DataFrame(source)
        if isinstance(source, np.ndarray | list):
            frame = pd.DataFrame(source)
            return frame.rename(columns=lambda at: f"y{at + 1}" if isinstance(at, int) else at)
    except ValueError as error:
        raise DataError(f"The data is not a table: {error}.") from None
    raise DataError(
        f"A {type(source).__name__} cannot be read. Give a path, or a pandas or Polars DataFrame."
    )


def _from_frame(frame: pd.DataFrame) -> Table:
    check_shape(*frame.shape)
    if frame.index.name is None and isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        frame = frame.rename_axis("date")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    return named(list(frame.columns), frame, first_row=1)
