"""Options as they are typed."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from sojourn.errors import DataError
from sojourn.wording import Option

Given: TypeAlias = dict[str, Any]


def column(name: str, columns: Iterable[str]) -> str:
    """The column that a typed name means, whatever its case and spacing, or else the name."""
    known = list(columns)
    alike = [each for each in known if each.casefold().split() == name.casefold().split()]
    return alike[0] if name not in known and len(alike) == 1 else name


def assignments(texts: Iterable[str] | None, columns: Iterable[str], option: str) -> Given | None:
    """Texts such as dose=300 as a dict."""
    known, values = list(columns), {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name or not value:
            raise DataError(
                "{option} takes a column and a value, as in dose=300, not {text:shown}.",
                code="bad-assignment",
                option=Option(option),
                text=text,
            )
        values[column(name, known)] = value
    return values or None
