"""Filling in the templates. Whatever goes into one is escaped."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sojourn.data.options import counted
from sojourn.report import palette, words
from sojourn.report.inline import inline
from sojourn.version import __version__
from sojourn.wording import for_command

MOST_ROWS = 200
NEVER_LEFT, TOO_LONG, NOT_DETERMINED = "never left", "too long to tell", "not determined"
NUMERIC = re.compile(
    r"([\d.,%*<>e+\N{MINUS SIGN}\N{INFINITY}]| to | or more| \N{PLUS-MINUS SIGN} )+"
)


class Chip(NamedTuple):
    """A table cell that names a state beside its colour."""

    state: int
    text: str


class Ranged(NamedTuple):
    """A table cell that holds an estimate and its interval."""

    text: str
    interval: str


class Patient(NamedTuple):
    """A table cell that leads to this patient's view."""

    who: str


class Origin(NamedTuple):
    """The name of the `file` that was read, the user's `label`, and the way `back` to an index."""

    file: str = ""
    label: str = ""
    back: str = ""


UNSTATED = Origin()
Cell: TypeAlias = str | Chip | Ranged | Patient
Columns: TypeAlias = dict[str, Iterable[Any]]


class Table(NamedTuple):
    """Cells ready to print. `numeric` columns are set to the right."""

    headings: list[str]
    numeric: list[bool]
    rows: list[tuple[Cell, ...]]
    left_out: int


def table(columns: Mapping[Any, Iterable[Any]] | pd.DataFrame, most: int = MOST_ROWS) -> Table:
    """The first rows of these columns. A column in which nothing is known is left out."""
    values = {str(name): list(column) for name, column in columns.items()}
    length = max(map(len, values.values()), default=0)
    cells = {name: [_cell(value) for value in column[:most]] for name, column in values.items()}
    kept = {name: column for name, column in cells.items() if any(column)}
    numeric = [all(map(_reads_as_number, column)) for column in kept.values()]
    return Table(list(kept), numeric, list(zip(*kept.values(), strict=True)), max(length - most, 0))


def headed(frame: pd.DataFrame, most: int = MOST_ROWS) -> Table:
    """A frame as it is, but for headings in words."""
    return table({words.sentence(str(n).replace("_", " ")): frame[n] for n in frame}, most)


def parameter_table(parameters: pd.DataFrame, most: int = MOST_ROWS) -> Table:
    """Each parameter's estimate and interval. Where there are too many, each kind has its share."""
    place = parameters.groupby(parameters["parameter"].str.split("[").str[0]).cumcount()
    left_out = max(len(parameters) - most, 0)
    parameters = parameters.iloc[np.sort(np.argsort(place.to_numpy(), kind="stable")[:most])]
    ends = zip(parameters["lower"], parameters["upper"], strict=True)
    columns: Columns = {
        "Parameter": parameters["parameter"],
        "Estimate": [words.number(value, 3) or NOT_DETERMINED for value in parameters["estimate"]],
        "95% interval": [words.span(lower, upper, 3) for lower, upper in ends],
    }
    return table(columns, most)._replace(left_out=left_out)


def intervals(frame: pd.DataFrame, *columns: str, blank: str = "") -> list[Cell]:
    """A column's values with their intervals, by default from `lower` and `upper`."""
    names = [*columns, *("estimate", "lower", "upper")[len(columns) :]]
    cells = (
        Ranged(words.number(value, digits), words.span(lower, upper, digits))
        for value, lower, upper in frame[names].to_numpy(float).tolist()
        for digits in [words.figures(lower, upper)]
    )
    return [cell if cell.interval else cell.text or blank for cell in cells]


def _cell(value: Any) -> Cell:
    if isinstance(value, Cell):
        return value
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return words.moment(value)


def _reads_as_number(cell: Cell) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, Ranged)
    return cell in ("", NEVER_LEFT, TOO_LONG, NOT_DETERMINED) or bool(NUMERIC.fullmatch(cell))


def render(template: str, origin: Origin = UNSTATED, **context: Any) -> str:
    """The template with this context."""
    today = words.moment(pd.Timestamp.today())
    return environment().get_template(template).render(context, origin=origin, today=today)


def sections(body: str) -> tuple[Markup, list[tuple[str, Markup]]]:
    """A page's escaped body with an anchor on each plain heading, and a list of those."""
    found: dict[str, Markup] = {}

    def anchored(match: re.Match[str]) -> str:
        anchor = "s-" + re.sub(r"[^a-z0-9]+", "-", match[1].lower()).strip("-")
        anchor += f"-{len(found)}" if anchor in found else ""
        found[anchor] = Markup(match[1])
        return f'<h2 id="{anchor}">{match[1]}</h2>'

    return Markup(re.sub(r"<h2>([^<]+)</h2>", anchored, str(body))), list(found.items())


@cache
def environment() -> Environment:
    """The templates, with their filters."""
    environment = Environment(
        loader=PackageLoader("sojourn.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=__version__, inline=inline, palette=palette, counted=counted)
    environment.filters.update(percent=words.percent, number=words.number, sentence=words.sentence)
    environment.filters.update(for_command=for_command, sections=sections)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
