"""The readers' options, which arrive as Python values or as the command's text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import SupportsFloat, TypeAlias

from sojourn.errors import DataError
from sojourn.wording import Option

Names: TypeAlias = str | Sequence[str]


def choice(name: str, value: str | None, allowed: Sequence[str]) -> str | None:
    """The option's value, once it is known to be one of those allowed."""
    if value is None:
        return None
    chosen = str(value).strip().lower()
    if chosen not in allowed:
        raise DataError(
            "{option} must be {allowed:or}, not {value:shown}.",
            code="bad-choice",
            option=Option(name, choices=tuple(allowed)),
            allowed=allowed,
            value=value,
        )
    return chosen


def several(value: object) -> list[str]:
    """A list option, given as a list or as text with commas."""
    if value is None:
        return []
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [str(part) for part in value] if isinstance(value, Iterable) else [str(value)]


def words(name: str) -> list[str]:
    """The words and numbers in a name, in lower case: `seizureCount_2` has three."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def counted(number: SupportsFloat, noun: str, plural: str | None = None) -> str:
    """A number with its noun: 1 row, 2 rows."""
    return f"{float(number):,.0f} {noun if number == 1 else plural or noun + 's'}"


def numbered_rows(rows: Iterable[object], most: int = 8) -> str:
    """Rows by number: row 3, or rows 3, 4, 9."""
    every = [str(row) for row in rows]
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return f"{'row' if len(every) == 1 else 'rows'} {', '.join(every[:most])}{more}"
