"""The largest inputs that Sojourn takes. Each is checked before memory is spent on it."""

from numbers import Integral

from sojourn.errors import DataError

MAX_FILE_BYTES = 2_000_000_000
MAX_DOCUMENT_BYTES = 300_000_000  # a workbook once unzipped, or JSON: many times this in memory
MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 400_000_000
MAX_SHEET_CELLS = 20_000_000
MAX_ADDED_PERIODS = 5_000_000  # periods that have no row of their own, over all patients
MAX_OUTCOMES = 500
MAX_LEVELS = 100  # categories of a text outcome
MAX_COUNT = 1_000_000_000
MAX_STATES = 50


def within(amount: float, limit: int, what: str, remedy: str) -> None:
    """Refuse `amount` of `what` if it is past the limit."""
    if amount > limit:
        raise DataError(
            "{amount:,.0f} {what} is past the limit of {limit:,}. {remedy}",
            code="too-large",
            amount=amount,
            what=what,
            limit=limit,
            remedy=remedy,
        )


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is too long or too wide."""
    within(rows, MAX_ROWS, "rows", "Split the table by patient.")
    within(columns, MAX_COLUMNS, "columns", "Remove those not needed.")
    within(rows * columns, MAX_CELLS, "cells", "Remove the columns that are not needed.")


def require_count(name: str, value: int, least: int, most: int) -> None:
    """Refuse an option that is not a whole number in its range."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise DataError(f"`{name}` must be a whole number from {least} to {most:,}, not {value!r}.")
