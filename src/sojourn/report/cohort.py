"""The report on a cohort, which also serves any fit and any prediction."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from sojourn.data.clock import DAYS, Clock
from sojourn.data.options import counted
from sojourn.report import prognosis, risks, structure_words, subtypes
from sojourn.report.chart import Chart
from sojourn.report.cohort_notes import moves_text
from sojourn.report.cohort_words import Worded, worded
from sojourn.report.figures import patients, states, stays
from sojourn.report.pages import (
    NEVER_LEFT,
    NOT_DETERMINED,
    TOO_LONG,
    UNSTATED,
    Chip,
    Columns,
    Origin,
    Patient,
    Table,
    headed,
    intervals,
    parameter_table,
    render,
    table,
)
from sojourn.report.picker import picker
from sojourn.report.state_words import names_of, recorded_as_states, shared, staged
from sojourn.report.term_words import contrast
from sojourn.report.units import in_reading_unit
from sojourn.report.words import number, percent, sentence
from sojourn.version import __version__
from sojourn.workflows.cohort.result import CohortResult, HeldOut

# Rows and figures that a page can hold. results.json has the rest.
MOST_OUTLYING, MOST_TERMS = 25, 6
EVIDENCE = {"last": "last visits", "expected": "expected by chance"}
_estimates = partial(intervals, blank=NOT_DETERMINED)


def cohort_page(found: CohortResult, origin: Origin = UNSTATED) -> str:
    """The whole report as one HTML document."""
    result = in_reading_unit(_in_one_unit(worded(found)))
    if result.stay_unit != found.stay_unit:
        rates = f"{moves_text(result, result.stay_unit)} Parameters are per {found.stay_unit}."
        result = replace(result, moves_text=rates)
    data = result.data
    sizes = {"patient": data.patients, "visit": data.observed.sum(), "outcome": len(data.outcomes)}
    return render(
        "cohort.html",
        origin,
        title=_title(result),
        subtitle=" \N{MIDDLE DOT} ".join(counted(size, noun) for noun, size in sizes.items()),
        result=result,
        staged=staged(result),
        charts=_charts(result),
        associations=_association_charts(result),
        held_out=_held_out_charts(result.held_out),
        tables=_tables(result) | structure_words.tables(result.structure),
        risks=risks.section(result),
        prognosis=prognosis.section(result),
        subtypes=subtypes.section(result),
        checks=[(check, headed(check.table.rename(columns=EVIDENCE))) for check in result.checks],
        picker=picker(result),
        methods=" ".join([*result.methods, f"Sojourn {__version__}."]),
    )


def _title(result: CohortResult) -> str:
    if result.data.patients > 1:
        return "Patients' report" if result.individual else "Cohort report"
    return "Patient report"


def _in_one_unit(result: Worded) -> Worded:
    """Numbered days as the months or years in which stays are counted, so that all times agree."""
    data, clock = result.data, result.data.clock
    unit = next((each for each in DAYS if each == result.stay_unit), None)
    if clock.dated or clock.unit in (None, unit) or unit not in ("month", "year"):
        return result
    factor = DAYS[clock.unit or "day"] / DAYS[unit]

    def retimed(frame: pd.DataFrame) -> pd.DataFrame:
        times = (frame[clock.name] * factor).round(6)
        return frame.rename(columns={clock.name: unit}).assign(**{unit: times})

    own = Clock(unit, clock.step and clock.step * factor, unit)
    return replace(
        result,
        data=replace(data, times=(data.times * factor).round(6), clock=own),
        paths=retimed(result.paths),
        forecast=None if result.forecast is None else retimed(result.forecast),
    )


def _association_charts(result: CohortResult) -> list[Chart]:
    if (rows := result.associations) is None:
        return []
    terms = list(rows.dropna(subset="estimate").groupby("term", sort=False))[:MOST_TERMS]
    return [patients.associations_chart(own, _steps(own[:1], result)[0]) for _, own in terms]


def _held_out_charts(held_out: HeldOut | None) -> list[Chart]:
    """Each model against the one before it, and the last against the first."""
    if held_out is None:
        return []
    models = list(held_out.scores.columns)
    pairs = [*pairwise(models), *[(models[0], models[-1])] * (len(models) > 2)]
    return [patients.held_out_chart(held_out.scores, larger, smaller) for smaller, larger in pairs]


def _charts(result: CohortResult) -> dict[str, Chart | None]:
    data, count, unit = result.data, result.estimate.model.states, result.stay_unit
    names, living = names_of(result), result.estimate.model.living
    many = data.patients > 1 and not result.individual
    charts: dict[str, Chart | None] = dict.fromkeys(
        ("profiles", "transitions", "survivor", "occupancy", "paths", "selection")
    )
    if result.profiles["mean"].notna().any() and not recorded_as_states(result):
        charts["profiles"] = states.profiles_chart(result.profiles)
    if count > 1:
        rates = result.estimate.model.transition.continuous
        charts["transitions"] = states.transitions_chart(result.moves, count, rates)
    if count > 1 and result.survivor["median"].notna().any():
        lasting = result.survivor[result.survivor["state"] <= living]
        charts["survivor"] = stays.survivor_chart(lasting, names[:living], unit)
    if count > 1 and many:
        charts["occupancy"] = states.occupancy_chart(result.occupancy, count, unit, living)
        charts["paths"] = patients.paths_chart(data, result.paths, count, living)
    if result.selection is not None and len(result.selection) > 1:
        charts["selection"] = patients.selection_chart(result.selection)
    return charts


def _tables(result: CohortResult) -> dict[str, Table | None]:
    moves, selection = result.moves, result.selection
    return {
        "states": _states(result),
        "moves": table({"From": moves["state"], "To": moves["to"], "Estimate": _estimates(moves)}),
        "ratios": None if result.ratios is None else _ratios(result.ratios, result),
        "outlying": _outlying(result),
        "associations": None
        if result.associations is None
        else _associations(result.associations, result),
        "held_out": None if result.held_out is None else _held_out(result.held_out.summary),
        "selection": None if selection is None else headed(selection),
        "parameters": parameter_table(result.parameters),
    }


def _states(result: CohortResult) -> Table:
    rows, living = result.states, result.estimate.model.living
    shares = {"share": f"Share of {shared(result)}", "entry": "At entry", "last": "At last visit"}
    if result.individual:  # a few patients' shares say nothing of the states
        shares = {}
    stay = [
        NEVER_LEFT if np.isinf(length) else TOO_LONG if outlasts else text
        for length, outlasts, text in zip(
            rows["stay"], rows["outlasts"], _estimates(rows, "stay"), strict=True
        )
    ]
    stay = ["by subtype" if subtypes.left_by_some(result, k) else x for k, x in enumerate(stay, 1)]
    return table(
        {
            "State": [
                Chip(state, str(state) if state <= living else f"{state} (died)")
                for state in rows["state"]
            ]
        }
        | {heading: [percent(share) for share in rows[name]] for name, heading in shares.items()}
        | {f"Average stay in {result.stay_unit}s": stay}
        | {"Kept in refits": [percent(share) for share in rows["stability"]]}
    )


def _ratios(rows: pd.DataFrame, result: CohortResult) -> Table:
    moves = [f"{start} to {end}" for start, end in zip(rows["from"], rows["to"], strict=True)]
    return table({"With": _steps(rows, result), "Move": moves, "Ratio": _estimates(rows)})


def _steps(rows: pd.DataFrame, result: CohortResult) -> list[str]:
    pairs = list(zip(rows["term"], rows["per"], strict=True))
    said = {pair: contrast(*pair, result) for pair in set(pairs)}
    return [said[pair] for pair in pairs]


def _outlying(result: CohortResult) -> Table:
    rows = result.patients[result.patients["outlying"]]
    rows = rows.sort_values("unusual", key=abs, ascending=False)
    names = {
        sentence(result.data.id_name or "patient"): [Patient(str(name)) for name in rows.index]
    }
    return table(names | {"Visits": rows["visits"], "Why": rows["reason"]}, MOST_OUTLYING)


def _associations(rows: pd.DataFrame, result: CohortResult) -> Table:
    columns: Columns = {
        "Outcome": rows["outcome"],
        "With": _steps(rows, result),
        "Change": _estimates(rows),
        "Rate ratio": intervals(rows, "ratio", "ratio_lower", "ratio_upper"),
        "Spread between people": [number(spread) for spread in rows["spread"]],
        "Paired examinations": intervals(rows, "paired", "paired_lower", "paired_upper"),
    }
    return table(columns)


def _held_out(rows: pd.DataFrame) -> Table:
    gains = [
        f"{number(gain, 3)} \N{PLUS-MINUS SIGN} {number(error)}"
        for gain, error in zip(rows["gain"], rows["error"], strict=True)
    ]
    columns: Columns = {
        "Model": [sentence(model) for model in rows["model"]],
        "Mean score": [number(mean, 4) for mean in rows["mean"]],
        "Gain over plain, \N{PLUS-MINUS SIGN} standard error": ["", *gains[1:]],
        "Patients it suits better": ["", *(percent(share) for share in rows["better"][1:])],
    }
    return table(columns)
