"""Figures that compare patients, doses and models."""

import numpy as np
import pandas as pd

from sojourn.analysis.checks.dropout import since_entry
from sojourn.data.cohort import Cohort
from sojourn.report.chart import Axis, Boxes, Chart, Dots, Line, Mark, diagonal, strokes, upright
from sojourn.report.palette import ACCENT, FAINT, INK, NEUTRAL, state_colour
from sojourn.report.readings import Patients, Readings
from sojourn.report.words import joined, number, sentence, state_names

MOST_PATHS = 300
MOST_NAMED = 25
CHANGES = {
    "estimate": "Change in its own units",
    "lower": "From",
    "upper": "To",
    "ratio": "Rate ratio",
    "spread": "Spread between people",
    "paired": "Paired examinations",
}


def stays(data: Cohort, decoded: pd.DataFrame) -> pd.DataFrame:
    """Each run of one `state`: its `patient`, its first `row`, and its `start` and `end`.

    Those are times since entry. A run ends at the next row, and a patient's last one a usual gap
    after their last row.
    """
    path = decoded["state"].to_numpy()
    since = since_entry(data) * (data.clock.step or 1.0)
    gaps = np.diff(since)[data.position[1:] > 0]
    until = np.append(since[1:], 0.0)
    until[data.ends - 1] = since[data.ends - 1] + (np.median(gaps) if gaps.size else 1.0)
    first = np.flatnonzero((np.diff(path, prepend=0) != 0) | (data.position == 0))
    last = np.append(first[1:], len(path)) - 1
    columns = {"patient": data.patient[first], "row": first, "state": path[first]}
    return pd.DataFrame(columns | {"start": since[first], "end": until[last]})


def paths_chart(
    data: Cohort, decoded: pd.DataFrame, states: int, living: int | None = None
) -> Chart:
    """A stripe for each patient's path from entry, sorted by state. Many are thinned evenly."""
    mean = np.add.reduceat(decoded["state"].to_numpy(), data.starts) / data.lengths
    order = np.lexsort((-data.lengths, mean))
    order = order[np.unique(np.linspace(0, len(order) - 1, MOST_PATHS).astype(int))]
    named = len(order) <= MOST_NAMED
    stripe = np.full(data.patients, np.nan)
    stripe[order if named else order[::-1]] = np.arange(len(order))
    runs = stays(data, decoded)
    drawn = runs.assign(y=stripe[runs["patient"]]).dropna()
    unit = f"{data.clock.unit}s" if data.clock.unit else f"Time ({data.clock.name})"
    half = 0.4 if named else 0.52
    marks = []
    for state, name in enumerate(state_names(states, living), 1):
        start, end, y = drawn.loc[drawn["state"] == state, ["start", "end", "y"]].to_numpy().T
        marks.append(Boxes(start, y - half, state_colour(state), name, right=end, top=y + half))
    shown = f"{len(order):,} of {data.patients:,}" if len(order) < data.patients else len(order)
    y_axis = Axis(f"{shown} patients, a stripe each", -0.5, len(order) - 0.5, names=())
    return Chart(
        "Each patient's path",
        f"The states of {shown} patients over time. "
        f"{(runs['patient'].value_counts() > 1).sum():,} of {data.patients:,} change state.",
        Axis(f"{unit} since entry", 0, drawn["end"].max()),
        Axis(data.id_name or "", names=list(map(str, data.ids[order]))) if named else y_axis,
        marks,
        height=max(3.0, 1.3 * len(order)) if named else 19,
        readings=Readings(
            {sentence(data.id_name or "patient"): Patients(data.ids[drawn["patient"]])}
            | {"State": drawn["state"], f"From, in {unit.lower()} since entry": drawn["start"]}
            | {"Until": drawn["end"]},
            (drawn["start"] + drawn["end"]) / 2,
            drawn["y"],
        ),
    )


def associations_chart(table: pd.DataFrame, compared: str = "") -> Chart:
    """One term's association with each outcome, in standard deviations of that outcome."""
    term, per, y = table["term"].iloc[0], table["per"].iloc[0], np.arange(len(table))
    compared = compared or (term if term.endswith("]") else f"{term} higher by {per:,g}")
    scaled = table.select_dtypes("number").div(table["scale"], axis=0)
    centre, spread = scaled["estimate"], scaled["spread"]
    marks: list[Mark] = []
    if spread.notna().any():
        label = "Spread between people (1 sd)"
        marks += [
            Boxes(centre - spread, y - 0.3, FAINT, label, 0.7, right=centre + spread, top=y + 0.3)
        ]
    marks += [
        upright(0),
        Line(strokes(scaled["lower"], scaled["upper"]), strokes(y, y), INK, width=1.5),
        Dots(centre, y, INK, "Model", size=7),
    ]
    if scaled["paired"].notna().any():
        ends = strokes(scaled["paired_lower"], scaled["paired_upper"])
        marks += [
            Line(ends, strokes(y + 0.3, y + 0.3), ACCENT, width=1.2),
            Dots(scaled["paired"], y + 0.3, ACCENT, "Paired examinations", size=5),
        ]
    strongest = [
        f"{row['outcome']} {number(row['estimate'])}" for row in table[:3].to_dict("records")
    ]
    return Chart(
        f"With {compared}",
        f"The change with {compared}. The strongest: {joined(strongest)}.",
        Axis("Change, in standard deviations of the outcome"),
        Axis(names=[str(name) for name in table["outcome"]]),
        marks,
        height=max(4.0, (1.7 if len(table) <= 20 else 1.35) * len(table)),
        readings=Readings(
            {"Outcome": table["outcome"]}
            | {text: table[name] for name, text in CHANGES.items() if table[name].notna().any()}
            | {"Change in standard deviations": centre},
            y=y,
        ),
    )


def held_out_chart(scores: pd.DataFrame, model: str, against: str) -> Chart:
    """Each patient's held-out log-likelihood under one model against another."""
    x, y = scores[against], scores[model]
    both = np.concatenate([x, y])
    both = both[np.isfinite(both)]
    size, opacity = (5, 0.75) if len(scores) <= 500 else (2.5, 0.5)
    return Chart(
        f"{sentence(model)} against {against}",
        f"The {model} model scores higher than the {against} one for {(y > x).sum():,} of "
        f"{len(scores):,} patients.",
        Axis(f"{sentence(against)} score"),
        Axis(f"{sentence(model)} score"),
        [
            diagonal(both.min(initial=np.inf), both.max(initial=-np.inf), "Equal"),
            Dots(x, y, NEUTRAL, "A patient", opacity, size=size),
        ],
        height=13,
        readings=Readings(
            {"Patient": Patients(scores.index), sentence(against): x, sentence(model): y}, x, y
        ),
    )


def selection_chart(table: pd.DataFrame) -> Chart:
    """The held-out score for each number of states."""
    states, score, error = table["states"], table["score"], table["error"]
    chosen = table[table["chosen"]]
    return Chart(
        "How many states",
        f"Held-out scores for {states.min()} to {states.max()} states. "
        f"Chosen: {joined([str(count) for count in chosen['states']])}.",
        Axis("States", states.min() - 0.4, states.max() + 0.4, whole=True),
        Axis("Held-out log-likelihood"),
        [
            Line(states, score, FAINT),
            Line(strokes(states, states), strokes(score - error, score + error), width=1.5),
            Dots(states, score),
            Dots(chosen["states"], chosen["score"], ACCENT, "Chosen", size=11),
        ],
        readings=Readings({"States": states, "Score": score, "Standard error": error}, states),
    )
