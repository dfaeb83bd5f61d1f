"""Figures of one patient's record against time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.report.chart import Axis, Band, Boxes, Chart, Dots, Line, Mark, level
from sojourn.report.palette import (
    INK,
    LIKELY,
    NEUTRAL,
    POSSIBLE,
    RECORDED,
    UNRECORDED,
    state_colour,
)
from sojourn.report.readings import Readings, Shares
from sojourn.report.words import joined, period_at, plain, sentence, time_name

# With more bars than this, the gaps between them would be thinner than a pixel.
SPACED_BARS = 130
# With more than this they overlap, or a lone high one would be too thin to see.
MOST_BARS = 1000
MOST_RECENT = 40
TIME_PLACES = 3  # of a year, under a day
BLANK = "Not recorded"
RANGES = {
    "mean": "Expected",
    "q05": "9 times in 10, from",
    "q95": "9 times in 10, to",
    "q25": "5 times in 10, from",
    "q75": "5 times in 10, to",
}


def positions(clock: Clock, times: Any) -> FloatArray:
    """Times as places on a time axis."""
    return clock.numbers(np.asarray(times))


def edges(clock: Clock, times: Any) -> tuple[FloatArray, FloatArray]:
    """Where each row is drawn: from its date to the next, or else centred on its time."""
    places = positions(clock, times)
    if clock.step is None:
        gaps = np.diff(places) if len(places) > 1 else np.ones(1)
        return places - np.append(gaps[0], gaps) / 2, places + np.append(gaps, gaps[-1]) / 2
    if clock.dated:
        return places, positions(clock, clock.advance(np.asarray(times), np.ones(len(places), int)))
    return places - clock.step / 2, places + clock.step / 2


def middles(clock: Clock, times: Any) -> FloatArray:
    """Where a point or a line meets each row."""
    left, right = edges(clock, times)
    return positions(clock, times) if clock.step is None else (left + right) / 2


def time_axis(clock: Clock, times: Any) -> Axis:
    """An axis that spans these rows exactly."""
    left, right = edges(clock, times)
    label = "" if clock.dated else clock.name
    return Axis(label, left.min(), right.max(), dated=clock.dated, whole=(clock.step or 0) >= 1)


def series(clock: Clock, times: Any, columns: dict[str, Any]) -> Readings:
    """The table behind a figure against time: when each row is, and then these columns."""
    return Readings(time_column(clock, times) | columns, middles(clock, np.asarray(times)))


def time_column(clock: Clock, times: Any) -> dict[str, Any]:
    """The times of such a table, under their heading."""
    if not clock.dated:
        return {sentence(time_name(clock)): np.asarray(times).round(TIME_PLACES)}
    heading = "Date" if clock.period in ("day", "period") else f"{sentence(clock.period)} from"
    return {heading: np.asarray(times)}


def recorded(record: Cohort, outcome: int = 0) -> dict[str, Any]:
    """An outcome's column for such a table, and one that says so where it has no value."""
    name, values = record.outcomes[outcome], record.values[:, outcome]
    missing, column = np.isnan(values), values
    if name in record.levels:
        column = np.array([*record.levels[name], ""])[np.nan_to_num(values, nan=-1).astype(int)]
    return {sentence(name): column} | (
        {"Note": np.where(missing, BLANK, "")} if missing.any() else {}
    )


def chances(table: pd.DataFrame, names: Sequence[str]) -> dict[str, Shares]:
    """The columns `p_1`...`p_K` under the states' names."""
    return {name: Shares(table[f"p_{state}"]) for state, name in enumerate(names, 1)}


def counts_like(values: FloatArray) -> bool:
    """Whether the values are whole numbers from 0, which bars suit."""
    known = values[~np.isnan(values)]
    return bool((np.floor(known) == np.abs(known)).all())


def outcome_axis(record: Cohort, outcome: int = 0) -> Axis:
    """An axis for an outcome's values or categories."""
    name = record.outcomes[outcome]
    if name in record.levels:
        return Axis(name, names=record.levels[name])
    whole = counts_like(record.values[:, outcome])
    return Axis(name, 0 if whole else None, whole=whole)


def observations(
    record: Cohort, outcome: int, chosen: BoolArray, colour: str, label: str
) -> list[Mark]:
    """The chosen rows as bars, with a stub for a zero so that it shows, or else as dots."""
    values = record.values[:, outcome]
    if outcome_axis(record, outcome).low is None or record.clock.step is None:
        return [Dots(middles(record.clock, record.times)[chosen], values[chosen], colour, label)]
    left, right = (edge[chosen] for edge in edges(record.clock, record.times))
    gap = (right - left) * 0.1 * (len(record) <= SPACED_BARS)
    least = np.ptp(positions(record.clock, record.times)) / MOST_BARS
    gap = np.minimum(gap, (right - left - least) / 2)
    top = np.maximum(values[chosen], np.nanmax(values, initial=1) * 0.012)
    return [Boxes(left + gap, 0, colour, label, right=right - gap, top=top)]


def unrecorded(record: Cohort, outcome: int = 0) -> list[Mark]:
    """Shading over the rows that have no value."""
    missing = np.isnan(record.values[:, outcome])
    left, right = (edge[missing] for edge in edges(record.clock, record.times))
    return [Boxes(left, -np.inf, UNRECORDED, BLANK, right=right, top=np.inf)] * int(missing.any())


def states_chart(
    record: Cohort, decoded: pd.DataFrame, names: Sequence[str], outcome: int = 0
) -> Chart:
    """The record, each row in the colour of its state."""
    path, marks = decoded["state"].to_numpy(), unrecorded(record, outcome)
    for state, name in enumerate(names, 1):
        colour, label = (state_colour(state), name) if len(names) > 1 else (NEUTRAL, "")
        marks += observations(record, outcome, path == state, colour, label)
    first, last = (period_at(record.clock, time) for time in record.times[[0, -1]])
    description = f"{record.outcomes[outcome]} from {first} to {last}."
    if len(names) > 1:
        rows = [f"{name}: {np.sum(path == state)}" for state, name in enumerate(names, 1)]
        description += f" Periods in each state: {joined(rows)}. Last: {names[path[-1] - 1]}."
    x, y = time_axis(record.clock, record.times), outcome_axis(record, outcome)
    title, columns = "The record", recorded(record, outcome)
    if len(names) > 1:
        title, columns["Most likely in"] = "The record, by state", np.array(names)[path - 1]
    return Chart(
        title, description, x, y, marks, readings=series(record.clock, record.times, columns)
    )


def stacked(
    left: FloatArray, right: FloatArray, table: pd.DataFrame, names: Sequence[str]
) -> list[Mark]:
    """The columns `p_1`...`p_K` piled up as steps, the first state on top."""
    shares = table[[f"p_{state}" for state in range(1, len(names) + 1)]].to_numpy()
    tops = np.repeat(shares[:, ::-1].cumsum(axis=1)[:, ::-1], 2, axis=0)
    x = np.column_stack([left, right]).ravel()
    return [
        Band(x, 0, state_colour(state), name, top=tops[:, state - 1])
        for state, name in enumerate(names, 1)
    ]


def probabilities_chart(clock: Clock, decoded: pd.DataFrame, names: Sequence[str]) -> Chart:
    """How probable each state is in each row."""
    times = decoded[clock.name]
    last = [f"{name} {decoded[f'p_{k}'].iloc[-1]:.0%}" for k, name in enumerate(names, 1)]
    return Chart(
        "Chance of each state",
        f"The probability of each state over time. At the end: {joined(last)}.",
        time_axis(clock, times),
        Axis("Probability", 0, 1, percent=True),
        stacked(*edges(clock, times), decoded, names),
        height=4.5,
        readings=series(clock, times, chances(decoded, names)),
    )


def forecast_chart(record: Cohort, forecast: pd.DataFrame, outcome: int = 0) -> Chart:
    """The latest rows, then the expected value and its ranges in those to come."""
    shown = min(len(record), int(np.clip(3 * len(forecast), 12, MOST_RECENT + len(forecast))))
    recent = record.rows(np.arange(len(record))[-shown:], np.array([shown]), np.array([0]))
    clock, times = record.clock, forecast[record.clock.name].to_numpy()
    left, right = edges(clock, times)
    ranges = [
        Boxes(left, forecast[low], colour, label, right=right, top=forecast[high])
        for low, high, colour, label in (
            ("q05", "q95", POSSIBLE, "9 times in 10"),
            ("q25", "q75", LIKELY, "5 times in 10"),
        )
    ]
    expected = Dots(middles(clock, times), forecast["mean"], INK, "Expected", size=5)
    past = observations(recent, outcome, np.ones(shown, bool), RECORDED, "Recorded")
    first = forecast.iloc[0]
    y, every = outcome_axis(record, outcome), np.concatenate([recent.times, times])
    before = pd.DataFrame(recorded(recent, outcome))
    rows = pd.concat([before, forecast[list(RANGES)].rename(columns=RANGES)])
    return Chart(
        "Forecast",
        f"Forecast of {record.outcomes[outcome]}. For {period_at(clock, times[0])}: "
        f"{plain(first['mean'])} expected, and {plain(first['q05'])} to {plain(first['q95'])} "
        "nine times in ten.",
        time_axis(clock, every),
        replace(y, low=None) if forecast["q05"].min() < 0 else y,
        [*unrecorded(recent, outcome), *past, *ranges, expected],
        readings=series(clock, every, {str(name): column for name, column in rows.items()}),
    )


def drift_chart(clock: Clock, drift: pd.DataFrame) -> Chart:
    """The slow factor on every state's rate."""
    x, estimate = middles(clock, drift[clock.name]), drift["estimate"]
    return Chart(
        "Slow drift",
        f"The rate goes from {estimate.iloc[0]:.2f} to {estimate.iloc[-1]:.2f} times the typical.",
        time_axis(clock, drift[clock.name]),
        Axis("Times the typical rate", 0),
        [
            Band(x, drift["lower"], NEUTRAL, "95% interval", 0.2, top=drift["upper"]),
            level(1),
            Line(x, estimate, INK, "Estimate"),
        ],
        readings=series(
            clock,
            drift[clock.name],
            {"Times the typical rate": estimate, "From": drift["lower"], "To": drift["upper"]},
        ),
    )


def courses_chart(clock: Clock, courses: dict[str, pd.DataFrame], names: Sequence[str]) -> Chart:
    """One record's decoded states under several analyses, a stripe each."""
    times = next(iter(courses.values()))[clock.name]
    paths = np.array([decoded["state"] for decoded in courses.values()])
    left, right = edges(clock, times)
    marks: list[Mark] = []
    for state, name in enumerate(names, 1):
        turns = np.diff((paths == state).astype(int), prepend=0, append=0)
        (row, first), (_, after) = np.nonzero(turns == 1), np.nonzero(turns == -1)
        colour, end = state_colour(state), right[after - 1]
        marks.append(Boxes(left[first], row - 0.38, colour, name, right=end, top=row + 0.38))
    same = np.sum((paths == paths[0]).all(axis=0))
    return Chart(
        "States under each analysis",
        f"{joined(list(courses))} give the same state in {same} of {len(times)} periods.",
        time_axis(clock, times),
        Axis(names=list(courses)),
        marks,
        height=1.6 * len(courses),
        readings=series(clock, times, dict(zip(courses, np.array(names)[paths - 1], strict=True))),
    )
