"""Where a few patients stand and what comes next for them, in plain words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.options import counted
from sojourn.inference.uncertainty.bootstrap import ENOUGH_PATIENTS
from sojourn.report.diary_words import Answer
from sojourn.report.state_words import meaning, recorded_as_states, staged
from sojourn.report.subtypes import left_by_some
from sojourn.report.words import joined, lapse, number, odds, percent, period_at, span
from sojourn.wording import listed, shown
from sojourn.workflows.cohort.result import CohortResult
from sojourn.workflows.cohort.states import first_and_last

# As many as a reader takes in. The page's tables have the rest.
MOST_FORECASTS, MOST_NAMED = 3, 5


def patient_answers(result: CohortResult) -> Iterator[Answer]:
    """For each of a few patients: their state, their chance of leaving it, and their forecast."""
    data = result.data
    if data.patients >= ENOUGH_PATIENTS:
        return
    for place, last in enumerate(first_and_last(data)[1].tolist()):
        row, who = result.patients.iloc[place], data.ids[place]
        name = "The patient" if data.id_name is None else f"Patient {shown(who)}"
        topic = "The patient" if data.id_name is None else f"Patient {shown(who)[1:-1]}"
        if row["state"] > result.estimate.model.living:
            when = period_at(data.clock, data.times[data.ends[place] - 1])
            yield Answer(topic, f"{name} has died ({when}), so there is no forecast.", "")
            continue
        if len(result.states) > 1 and staged(result):
            when, sure = (
                period_at(data.clock, data.times[last]),
                percent(min(row["probability"], 0.999)),
            )
            lead = (
                f"{name} was last seen in state {row['state']} ({when}), with probability {sure}."
            )
            marks = "" if result.estimate.model.course else meaning(result, row["state"])
            said = [f"That is the state with {marks}."] if marks else []
            yield Answer(topic, lead, " ".join([*said, *_moving_on(result, place, row["state"])]))
        if result.individual:
            yield from _forecast(result, place, topic, name)


def owners(result: CohortResult, table: pd.DataFrame) -> IntArray:
    """Each row's patient, counted from 0."""
    if result.data.id_name is None:
        return np.zeros(len(table), np.int64)
    return np.asarray(pd.Index(result.data.ids).get_indexer(pd.Index(table[result.data.id_name])))


def horizons(result: CohortResult) -> list[str]:
    """How far each step of the forecast lies beyond the record: "6 months", "1 year"."""
    model, clock = result.estimate.model, result.data.clock
    if model.transition.continuous and model.clock and not clock.unit:
        clock = replace(clock, step=model.clock.step)  # not the grid that a few new rows fall on
    return [lapse(gap, clock) for gap in _gaps(result)]


def _gaps(result: CohortResult) -> list[float]:
    if (table := result.forecast) is None or table.empty:
        return []
    data, own = result.data, table.drop_duplicates("step")
    end = data.times[data.ends[owners(result, own)] - 1]
    gaps = data.clock.numbers(own[data.clock.name].to_numpy()) - data.clock.numbers(end)
    return list(gaps.tolist())


def coming_states(result: CohortResult, table: pd.DataFrame) -> FloatArray:
    """The columns `p_1`...`p_K` of a table of coming states."""
    return table[[f"p_{state}" for state in result.states["state"]]].to_numpy(float)


def _moving_on(result: CohortResult, place: int, state: int) -> Iterator[str]:
    if result.coming is None:
        return
    living, ahead = result.estimate.model.living, horizons(result)
    chances = coming_states(result, result.coming[owners(result, result.coming) == place])
    steps = [step for step in sorted({0, len(ahead) - 1}) if not np.isnan(chances[step]).any()]
    if not steps:
        return
    others = np.where(np.arange(living) == state - 1, 0, chances[:, :living])
    if np.isinf(result.states["stay"].iloc[state - 1]) and not left_by_some(result, state):
        yield "In this model it is never left."
    elif living > 1:
        each = [f"{odds(others[step].sum())} after {ahead[step]}" for step in steps]
        which = f" The likeliest is state {others[steps[-1]].argmax() + 1}." if living > 2 else ""
        yield f"The chance of being in another state is {', and '.join(each)}.{which}"
    if living < chances.shape[1]:
        each = [f"{odds(chances[step, living:].sum())} within {ahead[step]}" for step in steps]
        yield f"The chance of dying is {', and '.join(each)}."


def likeliest(table: pd.DataFrame) -> pd.Series:
    """For each row of a forecast whose mean says little, its likeliest category with the chance."""
    chances = table.filter(regex="^p_(?!dead$)")
    chances = chances[table["mean"].isna() | (chances.count(axis=1) == 2)].dropna(how="all")
    best = zip(chances.idxmax(axis=1), chances.max(axis=1), strict=True) if chances.size else ()
    texts = [f"{str(name).removeprefix('p_')} ({percent(chance)})" for name, chance in best]
    return pd.Series(texts, chances.index, object).reindex(table.index, fill_value="")


def _forecast(result: CohortResult, place: int, topic: str, name: str) -> Iterator[Answer]:
    """The next period's outcomes beside their last values, the largest changes first."""
    if (table := result.forecast) is None or recorded_as_states(result):
        return
    data, record = result.data, result.data.take(place)
    rows = table[(owners(result, table) == place) & (table["step"] == 1)]
    rows = rows.assign(
        last=pd.DataFrame(record.values).ffill().to_numpy()[-1], text=likeliest(rows)
    )
    rows = rows[rows["mean"].notna() | (rows["text"] != "")]
    if rows.empty:
        return
    change = (rows["mean"] - rows["last"]).abs() / (rows["q95"] - rows["q05"]).replace(0, np.nan)
    parts = []
    for row in rows.loc[change.fillna(0).nlargest(MOST_FORECASTS).index].to_dict("records"):
        outcome, last = shown(row["outcome"]), "but has yet to be recorded"
        if not np.isnan(row["last"]):
            levels = data.levels.get(row["outcome"])
            last = levels[int(row["last"])] if levels else f"{row['last']:.5g}"
            last = f"and was last recorded as {last}"
        if row["text"]:
            parts.append(f"{outcome} is most likely {row['text']}, {last}")
        else:
            ends = f"{row['q05']:.0f} to {row['q95']:.0f}"
            ends = span(row["q05"], row["q95"], 3) if row["q05"] % 1 or row["q95"] % 1 else ends
            parts.append(f"{outcome} should be about {number(row['mean'], 3)} ({ends}), {last}")
    when = period_at(data.clock, rows[data.clock.name].to_numpy()[0])
    detail = [f"{'; '.join(parts[1:])}."] if parts[1:] else []
    if (rows["text"] == "").any():
        detail.append("Each range should hold 9 times in 10.")
    if len(rows) > MOST_FORECASTS:
        detail.append(
            f"Of {len(rows)} outcomes, these should change most. The report has them all."
        )
    whose = "" if data.id_name is None else f" ({name[0].lower()}{name[1:]})"
    yield Answer(topic, f"For {when}{whose}, {parts[0]}.", " ".join(detail))


def outlook_answers(result: CohortResult) -> Iterator[Answer]:
    """The cohort's last recorded means beside its furthest forecast, the largest changes first."""
    if (table := result.forecast) is None or recorded_as_states(result):
        return
    data, rows = result.data, table[table["step"] == table["step"].max()]
    gaps = np.diff(data.clock.numbers(data.times))[data.position[1:] > 0]
    if gaps.size and _gaps(result)[-1] < np.median(gaps) / 2:  # too soon to show any change
        return
    lasts = pd.DataFrame(data.values).groupby(data.patient).last().to_numpy()
    outcome = np.arange(len(rows)) % len(data.outcomes)
    rows = rows.assign(last=lasts[owners(result, rows), outcome]).dropna(subset=["last", "mean"])
    means = rows.groupby("outcome", sort=False)[["last", "mean", "q05", "q95"]].mean()
    change = (means["mean"] - means["last"]).abs() / (means["q95"] - means["q05"]).replace(
        0, np.nan
    )
    parts = [
        f"{shown(name)} to go from {number(row['last'], 3)} to {number(row['mean'], 3)}"
        for name, row in means.loc[change.fillna(0).nlargest(MOST_FORECASTS).index].iterrows()
    ]
    if parts and data.patients >= ENOUGH_PATIENTS:
        stretch = horizons(result)[-1].removeprefix("1 ")
        lead = f"In the {stretch} after the last visit, expect average {joined(parts)}."
        detail = "That is for patients who are still followed, and any one may differ widely."
        if len(means) > len(parts):
            detail = f"Of {len(means)} outcomes, these should change most. {detail}"
        yield Answer("What to expect", lead, detail)


def outlying_answers(result: CohortResult) -> Iterator[Answer]:
    """Who has a value that the model all but rules out."""
    patients = result.patients
    if len(outlying := patients[patients["outlying"]].sort_values("unusual", ascending=False)):
        verb = "has" if len(outlying) == 1 else "have"
        lead = (
            f"{counted(len(outlying), 'patient')} {verb} a value that the model all but rules out."
        )
        whose = (
            f"patient{'s' if len(outlying) > 1 else ''} {listed(outlying.index, most=MOST_NAMED)}"
        )
        yield Answer("To check", lead, f"Look for an error of entry in the records of {whose}.")


def reasons(outliers: pd.DataFrame) -> Iterator[str]:
    """Each outlying value, and what was expected in its place."""
    for outcome, value, place, expected in outliers.itertuples(index=False):
        if isinstance(value, str):
            yield f"{shown(outcome)} is {shown(value)} at {place}, which the model did not expect."
        else:
            yield (
                f"{shown(outcome)} is {value:.5g} at {place}, where the model expected about "
                f"{number(expected, 3)}."
            )
