"""What the states foretell, in words and as sections of the cohort report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sojourn.data.clock import DAYS
from sojourn.data.options import counted
from sojourn.report.diary_words import Answer
from sojourn.report.figures.prevalence import prevalence_chart
from sojourn.report.pages import (
    NOT_DETERMINED,
    Cell,
    Chip,
    Columns,
    Ranged,
    Table,
    intervals,
    table,
)
from sojourn.report.risks import event_name
from sojourn.report.words import estimated, joined, number, percent, sentence, state_names
from sojourn.wording import shown
from sojourn.workflows.cohort.result import CohortResult

ENDS = ["estimate", "lower", "upper"]
WEIGHTED = (
    "Patients count for their weights in {column}, and intervals allow for that as in a survey. "
    "Checks and shares of visits count each patient once."
)


def _periods(length: float, unit: str) -> str:
    return counted(length, unit) if float(length).is_integer() else f"{number(length)} {unit}s"


def _range(lower: float, upper: float) -> str:
    return f"{percent(lower)} to {percent(upper)}" if lower <= upper else ""


def answers(result: CohortResult) -> Iterator[Answer]:
    """Life expectancy, and each other outcome in the states where it is least and most."""
    if (found := result.prognosis) is None:
        return
    unit = result.stay_unit
    if found.life_expectancy is not None and found.within is not None:
        rows = found.life_expectancy[np.isfinite(found.life_expectancy["estimate"])]
        each = [f"{estimated(*row[1:])} from state {row[0]}" for row in rows.itertuples(False)]
        if each:
            yield Answer(
                "Life expectancy",
                f"Life expectancy in {unit}s is {joined(each)}.",
                f"Few were followed past {_periods(found.within, unit)}. This takes the model's "
                "rates to go on after that.",
            )
    for name, own in _outcomes(result):
        if (own := own.dropna(subset="estimate").sort_values("estimate")).empty:
            continue
        ends = own.iloc[[0, -1]].drop_duplicates("state")
        parts = [
            f"{text} in state {state}"
            for text, state in zip(_values(ends), ends["state"], strict=True)
        ]
        values = parts[0] if len(parts) == 1 else f"from {parts[0]} to {parts[1]}"
        lead = f"{sentence(_heading(name, own, unit))} is {values}."
        yield Answer(
            "By state", lead, _wait(found.time_until, own["outcome"].iloc[0], ends["state"], unit)
        )


def _outcomes(result: CohortResult) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each outcome's name and its rows by state, with rates for each `_rate_unit`."""
    if result.prognosis is None or (found := result.prognosis.by_state) is None:
        return
    unit = result.stay_unit
    for name, own in found.groupby("outcome", sort=False):
        if own["measure"].iloc[0] != "rate":
            yield shown(name), own
            continue
        factor = DAYS["year"] / DAYS[unit] if unit in DAYS else 1.0
        known = event_name(result, str(name)) if result.estimate.with_hazards else shown(name)
        yield known, own.assign(**{end: own[end] * factor for end in ENDS})


def _rate_unit(unit: str) -> str:
    return "patient-years" if unit in DAYS else f"patient-{unit}s"


def _heading(name: str, rows: pd.DataFrame, unit: str) -> str:
    return {
        "mean": f"the mean of {name}",
        "share": f"the share of visits with {name}",
        "rate": f"the rate of {name} per 100 {_rate_unit(unit)}",
    }[rows["measure"].iloc[0]]


def _cells(rows: pd.DataFrame, measure: str) -> list[Cell]:
    if measure != "share":
        return intervals(rows[ENDS] * (100 if measure == "rate" else 1), blank=NOT_DETERMINED)
    values = rows[ENDS].to_numpy().tolist()
    cells = (Ranged(percent(x), _range(*ends)) for x, *ends in values)
    return [cell if cell.interval else cell.text or NOT_DETERMINED for cell in cells]


def _values(rows: pd.DataFrame) -> list[str]:
    cells = _cells(rows, rows["measure"].iloc[0])
    return [f"{x.text} ({x.interval})" if isinstance(x, Ranged) else str(x) for x in cells]


def _wait(waits: pd.DataFrame | None, name: str, states: pd.Series, unit: str) -> str:
    if (
        waits is None
        or (
            own := waits[(waits["outcome"] == name) & waits["from"].isin(states)].dropna(
                subset="probability"
            )
        ).empty
    ):
        return ""
    each = [
        f"{percent(x)} from state {state}"
        for x, state in zip(own["probability"], own["from"], strict=True)
    ]
    within = _periods(own["within"].iloc[0], unit)
    return f"For one who has not yet had it, the chance within {within} is {joined(each)}."


def methods(result: CohortResult) -> Iterator[str]:
    """What weights do and do not act on."""
    if result.estimate.model.mean_weight and result.data.weights_name:
        yield WEIGHTED.format(column=shown(result.data.weights_name))


def section(result: CohortResult) -> dict[str, Any] | None:
    """What `prognosis.html` shows."""
    if (found := result.prognosis) is None:
        return None
    model, unit = result.estimate.model, result.stay_unit
    names = state_names(model.states, model.living)
    shares = found.prevalence
    return {
        "prevalence": None if shares is None else prevalence_chart(shares, names, unit),
        "within": _periods(found.within or 0, unit),
        "times": _times(result),
        "others": [(name, _other(own, found.time_until, unit)) for name, own in _outcomes(result)],
    }


def _chips(states: pd.Series) -> list[Chip]:
    return [Chip(state, str(state)) for state in states]


def _times(result: CohortResult) -> Table | None:
    found, unit = result.prognosis, result.stay_unit
    if found is None or found.time_in is None or (lived := found.life_expectancy) is None:
        return None
    columns: Columns = {"On entering state": _chips(lived["from"])}
    for state in lived["from"]:
        own = found.time_in[found.time_in["state"] == state]
        cells = intervals(own, blank=NOT_DETERMINED)
        columns[f"{sentence(unit)}s in state {state}"] = [
            "0" if x == 0 else cell for x, cell in zip(own["estimate"], cells, strict=True)
        ]
    finite = lived.where(np.isfinite(lived))
    return table(columns | {f"Life expectancy in {unit}s": intervals(finite, blank=NOT_DETERMINED)})


def _other(rows: pd.DataFrame, waits: pd.DataFrame | None, unit: str) -> Table:
    name, measure = rows["outcome"].iloc[0], rows["measure"].iloc[0]
    heading = {"mean": "Mean", "share": "Share of visits", "rate": f"Per 100 {_rate_unit(unit)}"}
    columns: Columns = {"State": _chips(rows["state"]), heading[measure]: _cells(rows, measure)}
    if waits is not None and len(own := waits[waits["outcome"] == name]):
        chances = _cells(own.rename(columns={"probability": "estimate"}), "share")
        columns[f"Chance within {_periods(own['within'].iloc[0], unit)}"] = chances
        columns[f"{sentence(unit)}s until half have had it"] = [
            number(x) or "not reached" for x in own["median"]
        ]
    return table(columns)
