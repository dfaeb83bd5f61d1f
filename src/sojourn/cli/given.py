"""From the options as typed to the library's arguments."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path

from sojourn.api.typed import Given as Given
from sojourn.api.typed import assignments
from sojourn.cli.held import Destination, Held
from sojourn.errors import DataError
from sojourn.report.folder import Folder, folder_name
from sojourn.report.pages import Origin
from sojourn.wording import Option

INPUTS = ("file", "model", "paired", "events", "medication", "population")


def keywords(function: Callable[..., object], given: Given) -> Given:
    """The options that were given and that `function` takes by name."""
    parameters = inspect.signature(function).parameters.values()
    names = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
    return {name: value for name, value in given.items() if name in names and value is not None}


def destination(given: Given, ending: str) -> Destination:
    """The folder that was asked for, or else one here that is named after the input."""
    if isinstance(held := given["out"], Held):
        return held
    patient = "" if given["patient"] is None else f"-{folder_name(given['patient'])}"
    path = given["out"] or Path(f"{given['file'].stem}{patient}-{ending}")
    inputs = [given[name] for name in INPUTS if given.get(name)]
    return Folder(path.expanduser(), [each.expanduser() for each in inputs])


def origin(given: Given) -> Origin:
    """What a report says of where it came from. The file's folders are the user's own affair."""
    return Origin(given["file"].name, given.get("label") or "")


def covariate_values(texts: Iterable[str] | None, numeric: dict[str, bool], option: str) -> Given:
    """The same, with numbers for the columns that hold numbers."""
    values = assignments(texts, numeric, option) or {}
    for name in filter(numeric.get, values):
        try:
            values[name] = float(values[name])
        except ValueError:
            raise DataError(
                "{option} must give {name:shown} a number, not {value:shown}.",
                code="bad-assignment",
                option=Option(option),
                name=name,
                value=values[name],
            ) from None
    return values
