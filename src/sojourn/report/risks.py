"""The risks of events in words, and their section of the cohort report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.prediction.risk import hazards_of
from sojourn.data.options import counted
from sojourn.report.diary_words import Answer
from sojourn.report.figures.risks import calibration_chart, curves_chart
from sojourn.report.pages import NOT_DETERMINED, Columns, Patient, Ranged, Table, intervals, table
from sojourn.report.words import joined, odds, percent, plain, sentence
from sojourn.wording import shown
from sojourn.workflows.cohort.result import CohortResult
from sojourn.workflows.cohort.risks import Risks

# As many patients as are listed on the page, and in sentences; and terms in a sentence.
MOST_LISTED, MOST_TOLD, MOST_TERMS = 200, 3, 3
# Standard errors by which the events must differ from the risks before they are called off.
CLEARLY = 3.0
DIED = ("died", "dead", "deceased")
YES = ("1", "yes", "y", "true")


def event_name(result: CohortResult, cause: str) -> str:
    """A cause as a phrase. A code means nothing without its column."""
    assert result.estimate.with_hazards is not None
    hazards = hazards_of(result.estimate.with_hazards.model)
    if len(hazards.causes) == 1 and cause.casefold() in YES:
        return "the event" if hazards.column in ("event", "status") else hazards.column
    deaths = [own for own in hazards.causes if own.casefold() in (*DIED, "death")]
    if deaths == [cause]:
        return "death"
    return f"{hazards.column} {cause}" if cause.isdecimal() else cause


def length(found: Risks, size: float) -> str:
    """A length of time with its unit."""
    return f"{plain(size)} {found.unit or 'time unit'}{'' if size == 1 else 's'}"


def at_horizon(found: Risks) -> pd.DataFrame | None:
    """The rows of the table for the whole horizon."""
    rows = found.table
    return None if rows is None else rows[rows["within"] == rows["within"].max()]


def answers(result: CohortResult) -> Iterator[Answer]:
    """For each cause: how high the risks are, what goes with them, and how far to trust them."""
    if (found := result.risks) is None or (rows := at_horizon(found)) is None:
        return
    within = f"within {length(found, found.within)} of their last visit"
    for cause, own in rows.groupby("event", sort=False):
        name = event_name(result, str(cause))
        topic, chances = f"Risk of {name}", own["probability"]
        if len(own) <= MOST_TOLD:
            for who, row in zip(own.iloc[:, 0], own.to_dict("records"), strict=True):
                whose = "the patient" if result.data.id_name is None else f"patient {shown(who)}"
                lead = f"For {whose}, the chance of {name} {within} is {odds(row['probability'])}."
                yield Answer(topic, lead, f"It is {_ranged(row)}. {_competing(rows)}".strip())
            continue
        low, middle, high = map(percent, chances.quantile([0.1, 0.5, 0.9]))
        free = " who have had no event" if result.data.events else ", if none has had an event"
        lead = (
            f"Among the {counted(len(own), 'patient')}{free}, the chance of {name} "
            f"{within} is typically {middle}, and for 8 in 10 of them from {low} to {high}."
        )
        parts = [] if result.individual else [_drivers(found, cause), _record(found, cause)]
        yield Answer(topic, lead, " ".join(filter(None, [*parts, _competing(rows)])))


def _ranged(row: dict[Any, Any]) -> str:
    ends = f" (95% interval {percent(row['lower'])} to {percent(row['upper'])})"
    return percent(row["probability"]) + (ends if row["lower"] >= 0 else "")


def _competing(rows: pd.DataFrame) -> str:
    return "Only the first event counts." if rows["event"].nunique() > 1 else ""


def _drivers(found: Risks, cause: object) -> str:
    rows = found.ratios[found.ratios["event"] == cause]
    rows = rows[(rows["lower"] > 1) | (rows["upper"] < 1)]
    if rows.empty:
        return ""
    clarity = np.log(rows["estimate"]).abs() / np.log(rows["upper"] / rows["lower"])
    parts = []
    for row in rows.loc[clarity.nlargest(MOST_TERMS).index].to_dict("records"):
        if row["kind"] == "state":
            worse, better = (row["term"], 1) if row["estimate"] > 1 else (1, row["term"])
            parts.append(f"state {worse} rather than {better}")
        elif row["term"].endswith("]"):
            parts.append(f"{'' if row['estimate'] > 1 else 'anything but '}{_term(row['term'])}")
        else:
            parts.append(f"{'higher' if row['estimate'] > 1 else 'lower'} {shown(row['term'])}")
    return f"It is higher with {joined(parts)}." if parts else ""


def _term(term: str) -> str:
    column, _, category = term.removesuffix("]").partition("[")
    return f"{column} {shown(category)}" if category else term


def _record(found: Risks, cause: object) -> str:
    if not found.tested:
        return ""
    if found.record is None or not (own := found.record.scores["event"] == cause).any():
        return "There are too few events to test these risks on other patients."
    ours, rival, error = found.record.scores[own][["auc", "cox_auc", "gap_error"]].mean()
    verdict = "better than" if ours > rival else "worse than"
    verdict = verdict if abs(ours - rival) > 2 * error else "about as well as"
    return (
        f"Of two patients it had not seen, it gave the higher risk to the one who had the event "
        f"{percent(ours)} of the time: {verdict} a Cox model of the last values ({percent(rival)})."
    )


def cautions(result: CohortResult) -> Iterator[str]:
    """Where held-out patients had clearly more or fewer events than their risks said."""
    if (found := result.risks) is None or found.record is None:
        return
    for cause, own in found.record.calibration.groupby("event", sort=False):
        errors = (own["observed"] - own["predicted"]).abs() / own["error"]
        worst = own.iloc[int(errors.argmax())]
        if abs(worst["observed"] - worst["predicted"]) > max(CLEARLY * worst["error"], 0.05):
            yield (
                f"The risks of {event_name(result, str(cause))} were off for some held-out "
                f"patients: where they averaged {percent(worst['predicted'])}, "
                f"{percent(worst['observed'])} had the event."
            )


def methods(result: CohortResult) -> Iterator[str]:
    """How the hazards were fitted."""
    if result.risks is None:
        return
    if result.estimate.risks:
        yield (
            "Some visits follow events, so the states and the course were fitted to all the visits "
            "alone. Risks come from a joint model of the events and the visits before them."
        )
    else:
        yield (
            "Each cause's hazard was fitted jointly with the visits, so stays and the mean course "
            "allow for who left. They and the forecasts are for a patient who has no event."
        )


def section(result: CohortResult) -> dict[str, Any] | None:
    """What templates/risks.html shows."""
    if (found := result.risks) is None:
        return None
    names = {x: event_name(result, x) for x in hazards_of(_joint(result)).causes}
    rows, record, ratios = at_horizon(found), found.record, found.ratios
    curves: Any = [] if found.table is None else found.table.groupby("event", sort=False)
    groups: Any = [] if record is None else record.calibration.groupby("event", sort=False)
    return {
        "within": length(found, found.within),
        "notes": found.notes,
        "curves": [curves_chart(own, names[str(x)], found.unit) for x, own in curves],
        "patients": None if rows is None or result.data.patients == 1 else _patients(rows, names),
        "ratios": None if result.individual or not len(ratios) else _ratios(ratios, names),
        "scores": record and _scores(found, record.scores, names),
        "calibration": [calibration_chart(own, names[str(x)], found.unit) for x, own in groups],
    }


def _joint(result: CohortResult) -> Any:
    return (result.estimate.with_hazards or result.estimate).model


def _patients(rows: pd.DataFrame, names: dict[str, str]) -> Table:
    each = [own.reset_index(drop=True) for _, own in rows.groupby("event", sort=False)]
    order = np.argsort(-sum(own["probability"].to_numpy() for own in each), kind="stable")
    who = sentence(str(rows.columns[0]))
    columns: dict[str, Any] = {who: [Patient(str(x)) for x in each[0].iloc[order, 0]]}
    for own, name in zip(each, names.values(), strict=True):
        cells = own.iloc[order][["probability", "lower", "upper"]].to_numpy()
        columns[f"Risk of {name}"] = [
            Ranged(percent(x), f"{percent(low)} to {percent(high)}" if low >= 0 else "")
            for x, low, high in cells
        ]
    return table(columns, MOST_LISTED)


def _ratios(rows: pd.DataFrame, names: dict[str, str]) -> Table:
    rows = rows.sort_values("event", kind="stable")
    steps = {
        "state": "state {term} against state 1",
        "term": "{per:g} more of {term}",
        "level": "an own level of {term} one standard deviation higher",
    }
    what = [
        _term(x["term"]) if x["term"].endswith("]") else steps[x["kind"]].format_map(x)
        for x in rows.to_dict("records")
    ]
    ratios = intervals(rows, blank=NOT_DETERMINED)
    return table({"Event": rows["event"].map(names), "With": what, "Hazard ratio": ratios})


def _scores(found: Risks, rows: pd.DataFrame, names: dict[str, str]) -> Table:
    headings = {"auc": "AUC", "cox_auc": "Cox AUC", "brier": "Brier", "cox_brier": "Cox Brier"}
    first: Columns = {"Event": rows["event"].map(names)}
    return table(
        first
        | {"After": [length(found, at) for at in rows["at"]]}
        | {"At risk": rows["patients"], "Events": rows["events"]}
        | {heading: [f"{x:.3f}" for x in rows[name]] for name, heading in headings.items()}
    )
