"""Figures of what the states are, and how patients pass through them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sojourn.report.chart import Axis, Boxes, Chart, Dots, Line, Mark, Texts
from sojourn.report.figures.timeline import chances, stacked
from sojourn.report.palette import DIVERGING, state_colour, text_on
from sojourn.report.readings import Readings, Shares
from sojourn.report.words import joined, number, percent, sentence, state_names

# The heat map's bins in standard deviations, and the characters that fit across a phone and a page.
CUTS = (-1.25, -0.75, -0.25, 0.25, 0.75, 1.25)
KEY = {0: "Far below", 1: "Below", 3: "The outcome's average", 5: "Above", 6: "Far above"}
PHONE_CHARACTERS, PAGE_CHARACTERS = 34, 80

# A move is drawn if it carries this share of its state's exits, and while there is room.
LEAST_EXIT_SHARE = 0.05
# And if it has this chance, or this share of the fastest move's rate.
RAREST = 0.002
MOST_ARCS = 24


def nodes(states: Sequence[int], x: Sequence[float], y: float, size: float) -> list[Mark]:
    """Each state's number on a disc of its colour."""
    marks: list[Mark] = []
    for state, place in zip(states, x, strict=True):
        colour = state_colour(state)
        marks += [Dots(place, y, colour, size=size)]
        marks += [Texts(place, y, colour=text_on(colour), texts=[str(state)])]
    return marks


def profiles_chart(profiles: pd.DataFrame) -> Chart:
    """Each outcome's mean in each state, shaded by how far it lies from the outcome's average."""
    row, outcomes = pd.factorize(profiles["outcome"])
    row, column = row + 1, profiles["state"].to_numpy() - 1
    states, means = int(column.max()) + 1, profiles["mean"].to_numpy()
    standardised = profiles["standardised"].fillna(0)
    shade = np.where(np.isnan(means), -1, np.digitize(standardised, CUTS))
    marks = nodes(range(1, states + 1), range(states), 0, 19 if states <= 12 else 12)
    texts = np.array([_short(mean) for mean in means])
    width = states * max(map(len, texts))
    for index, colour in enumerate(DIVERGING):
        x, y, label = column[shade == index], row[shade == index], KEY.get(index, "")
        marks.append(Boxes(x - 0.485, y - 0.46, colour, label, right=x + 0.485, top=y + 0.46))
        if width <= PAGE_CHARACTERS:
            own, crowded = texts[shade == index].tolist(), width > PHONE_CHARACTERS
            marks.append(Texts(x, y, colour=text_on(colour), texts=own, crowded=crowded))
    peaks = profiles.loc[standardised.groupby(column).idxmax(), "outcome"]
    return Chart(
        "What each state looks like",
        "Each outcome's mean by state. Highest for its scale: "
        f"{joined([f'{name} in state {state}' for state, name in enumerate(peaks, 1)])}.",
        Axis(names=[""] * states),
        Axis(names=["State", *map(str, outcomes)]),
        marks,
        height=(1.7 if len(outcomes) <= 20 else 1.35) * (len(outcomes) + 1),
        readings=Readings(
            {"Outcome": profiles["outcome"], "State": column + 1, "Mean": means}
            | {"Standard deviations from the average": profiles["standardised"]},
            column,
            row,
        ),
    )


def _short(value: float) -> str:
    return number(value, 3 if abs(value) >= 1 else 2)


def transitions_chart(moves: pd.DataFrame, states: int, rates: bool = False) -> Chart:
    """The states in a row, with moves onward arched above them and moves back below."""
    exits = moves[(moves["state"] != moves["to"]) & (moves["estimate"] > 0)]
    share = exits["estimate"] / exits.groupby("state")["estimate"].transform("sum")
    least = RAREST * (exits["estimate"].max() if rates else 1)
    drawn = exits[(share >= LEAST_EXIT_SHARE) & (exits["estimate"] >= least)]
    drawn = drawn.nlargest(MOST_ARCS, "estimate").sort_values(["state", "to"])
    reach = (drawn["to"] - drawn["state"]).to_numpy()
    # Each reach that occurs has a storey of its own, so that no two labels meet.
    storeys = np.sign(reach) * (np.searchsorted(np.unique(np.abs(reach)), np.abs(reach)) + 1.3)
    turn = np.linspace(0, np.pi, 25)
    arcs: list[Mark] = []
    labels: list[Mark] = []
    said = []
    for (start, end, size), storey in zip(
        drawn[["state", "to", "estimate"]].itertuples(index=False), storeys, strict=True
    ):
        middle, text = (start + end) / 2, number(size) if rates else percent(size)
        x, width = middle + (start - middle) * np.cos(turn), size / drawn["estimate"].max()
        arcs.append(Line(x, storey * np.sin(turn), state_colour(start), width=1 + 2.5 * width))
        arrow = f"{text}\N{RIGHTWARDS ARROW}" if end > start else f"\N{LEFTWARDS ARROW}{text}"
        labels.append(Texts(middle, storey + 0.38 * np.sign(storey), texts=[arrow], backed=True))
        said.append(f"{start} to {end} {text}")
    low, high = storeys.min(initial=0) - 0.95, storeys.max(initial=0) + 0.95
    numbers = range(1, states + 1)
    return Chart(
        "Moves between states",
        f"Moves between states: {joined(said) or 'none'}.",
        Axis(low=0.55, high=states + 0.45, names=()),
        Axis(low=low, high=high, names=()),
        [*arcs, *labels, *nodes(numbers, numbers, 0, min(30, 270 / states))],
        height=2.1 * (high - low),
        readings=Readings(
            {"From state": drawn["state"], "To state": drawn["to"]}
            | ({"Rate": drawn["estimate"]} if rates else {"Chance": Shares(drawn["estimate"])}),
            (drawn["state"] + drawn["to"]) / 2,
            storeys,
        ),
    )


def occupancy_chart(
    table: pd.DataFrame, states: int, unit: str, living: int | None = None
) -> Chart:
    """The share of the patients who are in each state, by time since entry."""
    time = table["time"].to_numpy(float)
    gaps = np.pad(np.diff(time), 1, mode="edge") if len(time) > 1 else np.ones(2)
    left, right = time - gaps[:-1] / 2, time + gaps[1:] / 2
    names, since = state_names(states, living), f"{sentence(unit)}s since entry"
    first, last = (
        joined([percent(table[f"p_{state}"].iloc[row]) for state in range(1, states + 1)])
        for row in (0, -1)
    )
    return Chart(
        "States over time",
        f"The share of patients in each state: {first} at first, and {last} at last.",
        Axis(since, left[0], right[-1], whole=time[-1] >= 5),
        Axis("Share of patients", 0, 1, percent=True),
        stacked(left, right, table, names),
        readings=Readings(
            {since: time, "Patients seen": table["patients"]} | chances(table, names), time
        ),
    )
