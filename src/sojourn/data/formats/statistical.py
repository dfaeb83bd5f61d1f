"""SPSS, Stata and SAS files, in which a date is a number with a format."""

import re
from typing import Any

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray
from sojourn.data.formats.upload import File
from sojourn.data.limits import check_shape
from sojourn.errors import DataError

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# What each program's formats count. pyreadstat converts only a few spellings of these.
STATA = {"%-?t?d": "days", "%-?tc": "ms", "%-?tw": "weeks", "%-?tm": "months", "%-?tq": "quarters"}
SAS = {
    "(date(time|ampm)|dt|mdyampm|nldatm|[ebi]s?8601(d[tnxz]|lx)|eurdfdt)": "seconds",
    "(time|tod|hhmm|hour|mmss|nltim|[ebi]s?8601(t|lz))": "clock",
    "(date|day|ddmm|mmdd|mmyy|yy|year|mon(yy|name|th)|w(ord|eek)|nldate|[ebi]s?8601da|eurdf"
    "|jul|qtr|down)": "days",
}
SPSS = {"([aejs]?date|ymdhms|moyr|qyr|wkyr)": "seconds", "[dm]?time": "clock"}
SECONDS_IN = {"days": 86400, "seconds": 1, "ms": 1e-3}
EARLIEST, LATEST = np.datetime64("1000", "s"), np.datetime64("9999", "s")


def read_statistical(path: File, encoding: str | None) -> pd.DataFrame:
    """The file's codes, with dates as its own formats give them."""
    import pyreadstat

    name = READERS[path.suffix.lower()]
    reader = getattr(pyreadstat, name)
    options = {} if encoding is None or name == "read_por" else {"encoding": encoding}
    try:
        with path.open("rb") as stream:
            _, about = reader(stream, metadataonly=True, **options)
            check_shape(about.number_rows or 0, about.number_columns)
            stream.seek(0)
            frame = pd.DataFrame(reader(stream, disable_datetime_conversion=True, **options)[0])
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise DataError(
                "The text in {file} is not in {tried}. Name its encoding, as in "
                "{--encoding=windows-1252}.",
                code="encoding",
                file=path.name,
                tried=encoding or "the encoding that the file implies",
            ) from None
        raise damaged(path, error) from None
    spss = name in ("read_sav", "read_por")
    formats = SPSS if spss else STATA if name == "read_dta" else SAS
    epoch = np.datetime64("1582-10-14" if spss else "1960-01-01", "s")
    for column, written in about.original_variable_types.items():
        units = [unit for start, unit in formats.items() if re.match(start, str(written).lower())]
        if units and frame[column].dtype.kind in "iuf":
            frame[column] = _dated(frame[column].to_numpy(float), units[0], epoch)
    return frame


def damaged(path: File, error: Exception) -> DataError:
    """The error for a file that its library cannot open."""
    return DataError(
        f"{path.name} is damaged, or is not a {path.suffix} file ({error}). Export it again."
    )


def _dated(numbers: FloatArray, unit: str, epoch: np.datetime64) -> Any:
    """A number that is no date stays as its text, and so is refused only if it is used."""
    if unit == "clock":
        return pd.to_datetime(numbers % 86400, unit="s").strftime("%H:%M:%S")
    plain = np.nan_to_num(numbers)
    if unit in SECONDS_IN:
        times = epoch + np.rint(plain * SECONDS_IN[unit]).clip(-1e15, 1e15).astype("m8[s]")
    else:
        whole = plain.clip(-1e8, 1e8).astype(np.int64)
        # Each of Stata's years has 52 weeks, counted from 1 January.
        months = whole // 52 * 12 if unit == "weeks" else whole * (3 if unit == "quarters" else 1)
        times = (epoch.astype("M8[M]") + months).astype("M8[s]")
        times += (whole % 52 * 7 * (unit == "weeks")).astype("m8[D]")
    wild = (times < EARLIEST) | (times > LATEST)
    dates = pd.Series(np.where(wild | np.isnan(numbers), np.datetime64("NaT", "s"), times))
    if not wild.any():
        return dates
    return dates.astype(object).mask(wild, pd.Series(numbers).map(f"{{:.0f}} {unit}".format))
