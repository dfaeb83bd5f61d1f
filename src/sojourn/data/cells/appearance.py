"""What one cell holds, judged by its look."""

import datetime as dt
import re
import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Literal

import numpy as np

# Not "-" or "none": in a diary those may well mean zero.
MISSING = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", ".", "NaT")
# What a failed formula leaves in a spreadsheet.
FAILURES = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
TRUTHS = {"true": 1.0, "false": 0.0}

_PLAIN = str.maketrans("\u2212\uff0d\uff0e\uff0c\xa0\u202f\u2009\u2019", "--.,   '")
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_SIMPLE = re.compile(r"-?\d+(?:\.\d+)?")
_DIGIT = re.compile(r"^\W*\d")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|(?!0)\d{{1,3}}(?:[{other} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}[.,]? +)?(?:"
    r"\d{1,4}([-/.]) ?\d{1,2}\1 ?\d{1,4}(?!\d)|\d{4}[-/]w?\d{1,2}$|\d{1,2}[-/]\d{4}$"
    rf"|\d{{1,4}}(?:st|nd|rd|th|\.)?[-/ ]?(?:of )?{_MONTH}(?:[-/, ]*\d|$)|{_MONTH}[-/, ]+\d)",
    re.IGNORECASE,
)


def as_text(cell: object) -> str:
    """A cell as it would be typed."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell).strip().strip("\0")
    if isinstance(cell, float | np.floating):
        return str(int(cell)) if cell.is_integer() else "" if np.isnan(cell) else str(cell)
    if isinstance(cell, dt.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)


def as_identifier(cell: object) -> str:
    """As `as_text`, with the full-width letters and digits of East Asian keyboards made plain."""
    return as_text(cell).translate(_NARROW)


def readings(cell: object) -> tuple[float, float]:
    """The cell's number with a decimal point and with a decimal comma, NaN where it has none."""
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(cell), float(cell)
    text = as_text(cell)
    if text.isdecimal():
        return float(text), float(text)
    text = text.translate(_PLAIN)
    if text.lower() in TRUTHS:
        return TRUTHS[text.lower()], TRUTHS[text.lower()]
    point, comma = (
        float(re.sub(f"[{other} ']", "", text).replace(",", "."))
        if _NUMBER[mark].fullmatch(text)
        else np.nan
        for mark, other in (".,", ",.")
    )
    return point, comma


def month_named(text: str) -> int | None:
    """1 to 12, for a month's English name or its first three letters or more."""
    start = text.lower().rstrip(".")
    found = (at for at, name in enumerate(MONTHS, 1) if len(start) > 2 and name.startswith(start))
    return next(found, None)


def kind(cell: object) -> Literal["blank", "number", "date", "text"]:
    """What the cell looks like."""
    text = as_text(cell)
    if text in MISSING:
        return "blank"
    if _SIMPLE.fullmatch(text) or text.lower() in TRUTHS:
        return "number"
    if _DATE.match(text):
        return "date"
    numeric = _DIGIT.search(text) and any(number == number for number in readings(cell))
    return "number" if numeric else "text"
