"""What the cohort report holds about each patient, for its script to show."""

import math
from typing import Any

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, IntArray
from sojourn.report.figures.patients import stays
from sojourn.report.palette import state_colour, text_on
from sojourn.report.words import moment, percent, sentence, time_name
from sojourn.workflows.cohort.result import CohortResult

# About five bytes each. Past this, patients are left out rather than shown in part.
MOST_NUMBERS = 1_200_000
NUMBERS_A_PATIENT = 25

# A patient's forecast shows every step of so few outcomes, the first and last of so many, and
# otherwise the last alone.
FEW_OUTCOMES, MANY_OUTCOMES = 3, 20


def picker(result: CohortResult) -> dict[str, Any]:
    """Each patient's path, forecast and effects, as plain lists and dicts."""
    data, runs = result.data, stays(result.data, result.paths)
    forecast, personal = _steps_shown(result), result.personal
    rows = len(runs) + sum(len(table) for table in (forecast, personal) if table is not None)
    room = int(MOST_NUMBERS / (NUMBERS_A_PATIENT + 3 * rows / data.patients))
    kept = _kept(result.patients["outlying"].to_numpy(bool), max(room, 1))
    patients = _patients(result, runs, kept)
    colours = [state_colour(state + 1) for state in range(result.estimate.model.states)]
    return {
        "noun": sentence(data.id_name or "patient"),
        "clock": "" if data.clock.dated else f"{time_name(data.clock)} ",
        "colours": [(colour, text_on(colour)) for colour in colours],
        "forecasts": [] if forecast is None else _add_forecasts(result, forecast, patients),
        "effects": [] if personal is None else _add_effects(result, personal, patients),
        "patients": list(patients.values()),
    }


def _kept(outlying: BoolArray, room: int) -> IntArray:
    """Everyone if there is room, and otherwise the outlying and an even spread of the rest."""
    if len(outlying) <= room:
        return np.arange(len(outlying))
    first, rest = np.flatnonzero(outlying)[:room], np.flatnonzero(~outlying)
    spread = np.linspace(0, len(rest) - 1, room - len(first)).astype(int)
    return np.union1d(first, rest[spread])


def _patients(
    result: CohortResult, runs: pd.DataFrame, kept: IntArray
) -> dict[int, dict[str, Any]]:
    data = result.data
    patients: dict[int, dict[str, Any]] = {}
    for place, row in zip(
        kept.tolist(), result.patients.iloc[kept].to_dict("records"), strict=True
    ):
        patients[place] = {
            "id": str(data.ids[place]),
            "visits": int(row["visits"]),
            "state": int(row["state"]),
            "sure": percent(min(row["probability"], 0.999)),
            "end": moment(data.times[data.ends[place] - 1]),
            "spells": [],
        } | ({"note": f"Outlying: {row['reason']}"} if row["outlying"] else {})
        if row["state"] > result.estimate.model.living:
            patients[place]["died"] = True
    for place, first, state, start, end in runs[runs["patient"].isin(kept)].itertuples(index=False):
        patients[place]["spells"].append(
            (state, float(f"{end - start:.3g}"), moment(data.times[first]))
        )
    return patients


def _steps_shown(result: CohortResult) -> pd.DataFrame | None:
    table = result.forecast
    if table is None or table.empty:
        return None
    outcomes, last = table["outcome"].nunique(), table["step"].max()
    if outcomes <= FEW_OUTCOMES:
        return table
    return table[table["step"].isin([1, last] if outcomes <= MANY_OUTCOMES else [last])]


def _owners(result: CohortResult, table: pd.DataFrame) -> IntArray:
    """Each row's patient, counted from 0."""
    if result.data.id_name is None:
        return np.zeros(len(table), np.int64)
    return np.asarray(pd.Index(result.data.ids).get_indexer(pd.Index(table[result.data.id_name])))


def _add_forecasts(
    result: CohortResult, table: pd.DataFrame, patients: dict[int, dict[str, Any]]
) -> list[str]:
    """Give each patient their times ahead and their numbers, and return the outcomes' names."""
    table = table[np.isin(_owners(result, table), list(patients))]
    outcomes = [str(name) for name in table["outcome"].unique()]
    numbers = table[["mean", "q05", "q95"]].to_numpy(float).tolist()
    model, dead = result.estimate.model, None
    if model.living < model.states:
        dead, table = table["p_dead"].to_numpy(), table.drop(columns="p_dead")
    times, texts = table[result.data.clock.name].to_numpy(), _likeliest(table)
    for row, place in enumerate(_owners(result, table).tolist()):
        if row % len(outcomes) == 0:
            patients[place].setdefault("ahead", []).append(moment(times[row]))
            if dead is not None:
                patients[place].setdefault("dead", []).append(percent(dead[row]))
        cells = (texts[row], None, None) if row in texts else _rounded(*numbers[row])
        patients[place].setdefault("forecast", []).extend(cells)
    return outcomes


def _likeliest(table: pd.DataFrame) -> dict[int, str]:
    """By row, the likeliest category of an outcome that is text, and so has no mean."""
    chances = table.filter(regex="^p_").reset_index(drop=True)
    chances = chances[table["mean"].isna().to_numpy()].dropna(how="all")
    if chances.empty:
        return {}
    best = zip(chances.index, chances.idxmax(axis=1), chances.max(axis=1), strict=True)
    return {row: f"{str(name).removeprefix('p_')} ({percent(p)})" for row, name, p in best}


def _add_effects(
    result: CohortResult, table: pd.DataFrame, patients: dict[int, dict[str, Any]]
) -> list[tuple[str, str]]:
    """Give each patient their numbers, and return each effect's heading and outcome."""
    table = table[np.isin(_owners(result, table), list(patients))]
    # An effect is shown for the same step in its term as the cohort's association is.
    known = result.associations
    steps = {} if known is None else dict(zip(known["term"], known["per"], strict=True))
    per = table["term"].map(steps).astype(float).fillna(1.0).to_numpy()
    numbers = (table[["estimate", "lower", "upper"]].to_numpy(float) * per[:, None]).tolist()
    for place, cells in zip(_owners(result, table).tolist(), numbers, strict=True):
        patients[place].setdefault("effects", []).extend(_rounded(*cells))
    headings = {"1": "Own level"}
    if result.estimate.model.course:
        headings["slope"] = "Own slope, on the model's transformed scale and not in own units"
    return [
        (headings.get(term, f"Own change with {steps.get(term, 1):g} more {term}"), name)
        for name, term in table[["outcome", "term"]].drop_duplicates().itertuples(index=False)
    ]


def _rounded(middle: float, low: float, high: float) -> list[float | None]:
    """To two figures of the range, with None where JSON has no such number."""
    width = next((size for size in (high - low, abs(middle)) if 0 < size < math.inf), 1.0)
    places = max(1 - math.floor(math.log10(width)), 1 if abs(middle) < 100 else 0)
    return [
        round(each, places) + 0.0 if math.isfinite(each) else None for each in (middle, low, high)
    ]
