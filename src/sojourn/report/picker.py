"""What the cohort report holds about each patient, for its script to show.

Each part is a table for all patients, packed as a figure's is, with each patient's number of rows.
"""

from typing import Any

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.options import words
from sojourn.report import palette
from sojourn.report.figures.timeline import recorded, time_column
from sojourn.report.patient_words import coming_states, horizons, likeliest, owners
from sojourn.report.readings import Patients, Shares, packed
from sojourn.report.risks import at_horizon, event_name, length
from sojourn.report.state_words import meaning, names_of, recorded_as_states, staged
from sojourn.report.term_words import contrast
from sojourn.report.words import sentence, time_name
from sojourn.workflows.cohort.result import CohortResult
from sojourn.workflows.cohort.states import first_and_last

# About four bytes each. Past this, patients are left out rather than shown in part.
MOST_NUMBERS = 2_000_000
NUMBERS_A_PATIENT = 15
# Past so many outcomes, a patient's forecast keeps to its first step and its last.
MANY_OUTCOMES = 20

Part = dict[str, Any]


def picker(result: CohortResult) -> dict[str, Any]:
    """Each patient's visits, states, forecast, risks and effects, as plain lists and dicts."""
    data, model, forecast = result.data, result.estimate.model, _steps_shown(result)
    terms = _terms(result)
    numbers = len(data) * (len(data.outcomes) + len(terms) + 2)
    numbers += sum(3 * len(table) for table in (forecast, result.personal) if table is not None)
    numbers += 0 if result.coming is None else result.coming.size
    numbers += 0 if result.risks is None or result.risks.table is None else result.risks.table.size
    room = int(MOST_NUMBERS / (NUMBERS_A_PATIENT + numbers / data.patients))
    kept = _kept(result.patients["outlying"].to_numpy(bool), max(room, 1))
    living = range(1, model.living + 1)
    return {
        "noun": _noun(data),
        "column": data.id_name or "patient",
        "clock": "" if data.clock.dated else f"{time_name(data.clock)} ",
        "staged": model.states > 1 and staged(result),
        "living": model.living,
        "states": names_of(result),
        # Under a course, a patient's own values need be nothing like their state's.
        "meanings": ["" if model.course else meaning(result, state) for state in living],
        "colours": [palette.state_colour(state + 1) for state in range(model.states)],
        "inks": {"plain": palette.NEUTRAL, "range": palette.LIKELY, "expected": palette.INK},
        "levels": {sentence(name): levels for name, levels in data.levels.items()},
        "ids": [str(name) for name in data.ids[kept]],
        "index": _index(result, kept),
        "notes": _notes(result, kept),
        "visits": _visits(result, terms, kept),
        "forecast": None if forecast is None else _forecast(result, forecast, kept),
        "coming": None if result.coming is None else _coming(result, result.coming, kept),
        "risks": _risks(result, kept),
        "effects": None if result.personal is None else _effects(result, result.personal, kept),
    }


def _noun(data: Cohort) -> str:
    return "Patient" if (data.id_name or "id").lower() == "id" else sentence(str(data.id_name))


def _kept(outlying: BoolArray, room: int) -> IntArray:
    """Everyone if there is room, and otherwise the outlying and an even spread of the rest."""
    if len(outlying) <= room:
        return np.arange(len(outlying))
    first, rest = np.flatnonzero(outlying)[:room], np.flatnonzero(~outlying)
    spread = np.linspace(0, len(rest) - 1, room - len(first)).astype(int)
    return np.union1d(first, rest[spread])


def _packed(columns: dict[str, Any]) -> list[dict[str, Any]]:
    return [packed(name, column) for name, column in columns.items()]


def _counts(patients: IntArray, kept: IntArray) -> list[int]:
    """How many of these rows, which are in the patients' order, each kept patient has."""
    return list(np.bincount(np.searchsorted(kept, patients), minlength=len(kept)).tolist())


def _among(result: CohortResult, table: pd.DataFrame, kept: IntArray) -> pd.DataFrame:
    """The kept patients' rows in their order, indexed by the patient's place."""
    table = table.set_axis(owners(result, table)).sort_index(kind="stable")
    return table[table.index.isin(kept)]


def _notes(result: CohortResult, kept: IntArray) -> dict[int, str]:
    return {at: why for at, why in enumerate(result.patients["reason"].iloc[kept]) if why}


def _index(result: CohortResult, kept: IntArray) -> dict[str, Any]:
    """A row for each patient: what the list of them shows, and what their view opens with."""
    data, rows, model = result.data, result.patients.iloc[kept], result.estimate.model
    died = rows["state"].to_numpy() > model.living
    last = np.where(died, data.ends[kept] - 1, first_and_last(data)[1][kept])
    ((heading, times),) = time_column(data.clock, data.times[last]).items()
    columns = {
        "who": (_noun(data), Patients(rows.index.astype(str))),
        "visits": ("Visits", rows["visits"]),
        "last": ("Last seen" if data.clock.dated else f"Last seen ({heading.lower()})", times),
    }
    if model.states > 1 and staged(result):
        columns["state"] = "Then in", np.array(names_of(result))[rows["state"] - 1]
        columns["sure"] = "Probability", Shares(rows["probability"].where(~died))
    if result.subtypes is not None and result.subtypes.paths["subtype"].nunique() > 1:
        own = result.subtypes.patients.iloc[kept]
        columns["subtype"] = "Likeliest subtype", own["subtype"].astype(str)
        columns["placed"] = "Its probability", Shares(own["probability"])
    if result.coming is not None and model.living < model.states:
        final = _among(result, result.coming, kept).groupby(level=0).tail(1)
        dying = coming_states(result, final)[:, model.living :].sum(axis=1)
        chance = Shares(pd.Series(dying, final.index).reindex(kept))
        columns["dying"] = f"Death within {horizons(result)[-1]}", chance
    if result.risks is not None and (risks := at_horizon(result.risks)) is not None:
        within = length(result.risks, result.risks.within)
        for cause, risk in _among(result, risks, kept).groupby("event", sort=False):
            heading = f"Risk of {event_name(result, str(cause))} within {within}"
            columns[f"risk of {cause}"] = heading, Shares(risk["probability"].reindex(kept))
    if (events := data.events) is not None and result.estimate.with_hazards is not None:
        had = np.array([*(event_name(result, cause) for cause in events.causes), ""])
        columns["event"] = "Had", had[events.cause[kept]]
    if rows["outlying"].any():
        columns["outlying"] = "To check", np.where(rows["outlying"], "outlying", "")
    return {key: packed(*column) for key, column in columns.items()}


def _terms(result: CohortResult) -> list[str]:
    """The model's covariates and any dose. The file's other columns stay out of the report."""
    used, data = set(result.estimate.model.covariates), result.data
    doses = {name for name in data.covariates.select_dtypes("number") if "dose" in words(str(name))}
    return [str(name) for name in data.covariates if name in (used | doses) - {data.clock.name}]


def _visits(result: CohortResult, terms: list[str], kept: IntArray) -> Part:
    data, state = result.data, result.paths["state"].to_numpy()
    dead = state > result.estimate.model.living
    rows = np.flatnonzero((data.observed | dead) & np.isin(data.patient, kept))
    outcomes = (next(iter(recorded(data, at).items())) for at in range(len(data.outcomes)))
    covariates = {sentence(name): data.covariates[name].to_numpy()[rows] for name in terms}
    if data.exposure_name:
        covariates[sentence(data.exposure_name)] = data.exposure[rows]
    return {
        "counts": _counts(data.patient[rows], kept),
        "time": _packed(time_column(data.clock, data.times[rows])),
        "state": _packed({"Likeliest state": state[rows]}),
        "outcomes": [packed(name, column[rows]) for name, column in outcomes],
        "terms": _packed(covariates),
        "drawn": not recorded_as_states(result),
    }


def _steps_shown(result: CohortResult) -> pd.DataFrame | None:
    table = result.forecast
    if table is None or table.empty or recorded_as_states(result):
        return None
    if len(result.data.outcomes) <= MANY_OUTCOMES:
        return table
    return table[table["step"].isin([1, table["step"].max()])]


def _forecast(result: CohortResult, table: pd.DataFrame, kept: IntArray) -> Part:
    """A row for each step. Each outcome has its mean and range, or else its likeliest category."""
    data = result.data
    table, width = _among(result, table, kept), len(data.outcomes)
    first, outcomes = table.iloc[::width], []
    for place in range(width):
        own = table.iloc[place::width].reset_index(drop=True)
        texts = likeliest(own)
        numbers = {"Expected": own["mean"], "9 times in 10, from": own["q05"], "To": own["q95"]}
        outcomes.append(_packed({"Most likely": texts} if texts.any() else numbers))
    return {
        "counts": _counts(first.index.to_numpy(), kept),
        "time": _packed(time_column(data.clock, first[data.clock.name].to_numpy())),
        "outcomes": outcomes,
    }


def _coming(result: CohortResult, table: pd.DataFrame, kept: IntArray) -> Part:
    table = _among(result, table, kept)
    chances = zip(names_of(result), map(Shares, coming_states(result, table).T), strict=True)
    columns = {"After": np.array(horizons(result))[table["step"] - 1]} | dict(chances)
    return {"counts": _counts(table.index.to_numpy(), kept), "columns": _packed(columns)}


def _risks(result: CohortResult, kept: IntArray) -> Part | None:
    if (found := result.risks) is None or found.table is None:
        return None
    table = _among(result, found.table, kept)
    events = {cause: sentence(event_name(result, cause)) for cause in table["event"].unique()}
    lengths = {size: length(found, size) for size in table["within"].unique()}
    names = {"probability": "Chance", "lower": "95% interval, from", "upper": "To"}
    columns = {"Event": table["event"].map(events), "Within": table["within"].map(lengths)}
    chances = {
        text: Shares(table[name]) for name, text in names.items() if table[name].notna().any()
    }
    return {"counts": _counts(table.index.to_numpy(), kept), "columns": _packed(columns | chances)}


def _effects(result: CohortResult, table: pd.DataFrame, kept: IntArray) -> list[dict[str, Any]]:
    """For each term, its heading, and each outcome's columns with a row for each patient."""
    # An effect is shown for the same step in its term as the cohort's association is.
    known = result.associations
    steps = {} if known is None else dict(zip(known["term"], known["per"], strict=True))
    headings = {"1": "Own level"}
    if result.estimate.model.course:
        headings["slope"] = "Own slope, on the model's transformed scale and not in own units"
    names = {"estimate": "Beyond the typical", "lower": "95% interval, from", "upper": "To"}
    effects = []
    for term, rows in _among(result, table, kept).groupby("term", sort=False):
        per = steps.get(term, 1.0)
        outcomes = {
            str(outcome): _packed(
                {text: own[name].reindex(kept) * per for name, text in names.items()}
            )
            for outcome, own in rows.groupby("outcome", sort=False)
        }
        heading = headings.get(str(term)) or f"Own change with {contrast(term, per, result)}"
        effects.append(
            {"heading": heading, "names": list(outcomes), "outcomes": [*outcomes.values()]}
        )
    return effects
