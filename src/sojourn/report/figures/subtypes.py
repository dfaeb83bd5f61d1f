"""Figures of the subtypes' paths."""

import numpy as np
import pandas as pd

from sojourn.report.chart import Axis, Chart, Dots, Line, Mark, Texts, level
from sojourn.report.figures.states import nodes
from sojourn.report.palette import CHAINS, FAINT, MUTED
from sojourn.report.readings import Readings
from sojourn.report.words import joined, number, percent


def paths_chart(paths: pd.DataFrame, unit: str) -> Chart:
    """A row for each subtype: its states from left to right, each above its mean stay."""
    row, longest = pd.factorize(paths["subtype"])[0], int(paths["step"].max())
    marks: list[Mark] = []
    names, said = [], []
    for at, (name, own) in enumerate(paths.groupby("subtype")):
        steps, share = own["step"].tolist(), own["share"].iloc[0]
        stays = [number(stay) if np.isfinite(stay) else "" for stay in own["stay"]]
        marks += [Line(steps, at, FAINT, width=3 + 14 * np.nan_to_num(share))]
        marks += nodes(own["state"].tolist(), steps, at, min(30, 230 / longest))
        marks += [Texts(steps, at + 0.36, texts=stays, colour=MUTED)]
        names.append(f"{name}: {percent(share)}".removesuffix(": "))
        said.append(f"{name} passes through {joined([str(state) for state in own['state']])}")
    return Chart(
        "Each subtype's path",
        f"Subtype {'; '.join(said)}.",
        Axis(f"States in order, with the average stay in {unit}s", 0.6, longest + 0.4, names=()),
        Axis(names=names),
        marks,
        height=4.4 * len(names),
        readings=Readings(
            {"Subtype": paths["subtype"], "Step": paths["step"], "State": paths["state"]}
            | {f"Average stay in {unit}s": paths["stay"].where(np.isfinite(paths["stay"]))},
            paths["step"],
            row,
        ),
    )


def outcomes_charts(paths: pd.DataFrame, profiles: pd.DataFrame) -> list[Chart]:
    """For each subtype, on one scale: the outcomes that differ most, along its path."""
    table = profiles.pivot(index="state", columns="outcome", values="standardised").dropna(
        how="all"
    )
    table = table[table.std().nlargest(len(CHAINS)).index]
    values = table.to_numpy(float)
    low, high = values.min(initial=0) - 0.2, values.max(initial=0) + 0.2
    charts = []
    for name, own in paths.groupby("subtype") if table.size else ():
        along, x = table.loc[own["state"]], np.arange(len(own))
        marks: list[Mark] = [level(0)]
        for outcome, colour in zip(along, CHAINS, strict=False):
            marks += [
                Line(x, along[outcome], colour, str(outcome)),
                Dots(x, along[outcome], colour),
            ]
        chart = Chart(
            f"Subtype {name}",
            f"How {joined(list(map(str, along)))} change along the path of subtype {name}.",
            Axis("State", names=[str(state) for state in own["state"]]),
            Axis("Standard deviations from the average", low, high),
            marks,
            height=8,
            readings=Readings({"State": own["state"]} | {str(n): along[n] for n in along}, x),
        )
        charts.append(chart)
    return charts
