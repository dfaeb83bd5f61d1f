"""Figures of how long states last."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sojourn.report.chart import Axis, Band, Chart, Dots, Line, Mark
from sojourn.report.palette import INK, state_colour
from sojourn.report.readings import Readings, Shares
from sojourn.report.words import joined, percent, sentence

MOST_DOTS = 30
NEGLIGIBLE, FEWEST_STEPS = 0.002, 4


def survivor_chart(table: pd.DataFrame, names: Sequence[str], unit: str) -> Chart:
    """Pr(a stay lasts more than so many periods), from the start of the stay."""
    steps = table["step"].unique()
    longest, half = steps[-1], steps[(len(steps) - 1) // 2]
    start = table[table["step"] == steps[0]].assign(step=0, median=1.0, q25=1.0, q75=1.0)
    midway = table[table["step"] == half]
    chances = [
        f"{name} {percent(p) or 'unknown'}" for name, p in zip(names, midway["median"], strict=True)
    ]
    return Chart(
        "How long a stay lasts",
        f"The chance of lasting more than {half:g} {unit}s: {joined(chances)}.",
        Axis(f"{sentence(unit)}s since it began", 0, longest, whole=True),
        Axis("Chance of lasting longer", 0, 1.02, percent=True),
        _curves(pd.concat([start, table]), names),
        readings=_by_step(table, names, f"Lasts more {unit}s than"),
    )


def density_chart(table: pd.DataFrame, names: Sequence[str], unit: str) -> Chart:
    """Pr(a stay lasts exactly so many periods)."""
    first = table.loc[table["step"] == 1, "median"]
    chances = [f"{name} {percent(p)}" for name, p in zip(names, first, strict=True)]
    return Chart(
        "Lengths of stay",
        f"The chance of each length of stay. Of just one {unit}: {joined(chances)}.",
        Axis(f"Length in {unit}s", 1, table["step"].max(), whole=True),
        Axis("Chance of that length", 0, percent=True),
        _curves(table, names),
    )


def _by_step(table: pd.DataFrame, names: Sequence[str], heading: str) -> Readings:
    wide = table.pivot(index="step", columns="state", values="median")
    known = {name: wide[state] for state, name in enumerate(names, 1) if wide[state].notna().all()}
    return Readings(
        {heading: wide.index} | {name: Shares(p) for name, p in known.items()}, wide.index
    )


def _curves(table: pd.DataFrame, names: Sequence[str]) -> list[Mark]:
    """Each state's median over the middle half of its draws."""
    bands: list[Mark] = []
    lines: list[Mark] = []
    for state, name in enumerate(names, 1):
        own, colour = table[table["state"] == state], state_colour(state)
        if own["median"].isna().any():  # not determined
            continue
        bands.append(Band(own["step"], own["q25"], colour, opacity=0.18, top=own["q75"]))
        lines.append(Line(own["step"], own["median"], colour, name))
    return bands + lines


def chance_chart(table: pd.DataFrame, title: str, event: str, unit: str) -> Chart:
    """The `probability` that something holds for at least each number of coming periods."""
    table = table.head(max((table["probability"] >= NEGLIGIBLE).sum() + 1, FEWEST_STEPS))
    steps, chance = table["step"].to_numpy(), table["probability"].to_numpy()
    dots = [Dots(steps, chance, INK, size=5)] * (len(table) <= MOST_DOTS)
    return Chart(
        title,
        f"The chance {event}: {percent(chance[0])} for {steps[0]} and {percent(chance[-1])} for "
        f"{steps[-1]} more {unit}s.",
        Axis(f"At least this many more {unit}s", 0, whole=True),
        Axis("Chance", 0, float(np.clip(chance.max() * 1.15, 0.05, 1.03)), percent=True),
        [Line(steps, chance, INK, width=1.5), *dots],
        readings=Readings({f"More {unit}s, at least": steps, "Chance": Shares(chance)}, steps),
    )
