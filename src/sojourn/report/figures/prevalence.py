"""The figure of observed against expected prevalence."""

from collections.abc import Sequence

import pandas as pd

from sojourn.report.chart import Axis, Chart, Dots, Line, Mark
from sojourn.report.palette import state_colour
from sojourn.report.readings import Readings, Shares
from sojourn.report.words import percent, sentence


def prevalence_chart(table: pd.DataFrame, names: Sequence[str], unit: str) -> Chart:
    """Each state's observed share as dots, and its expected share as a line."""
    marks: list[Mark] = []
    for state, name in enumerate(names, 1):
        own, colour = table[table["state"] == state].sort_values("time"), state_colour(state)
        marks += [
            Line(own["time"], own["expected"], colour, name),
            Dots(own["time"], own["observed"], colour),
        ]
    since, gap = (
        f"{sentence(unit)}s since entry",
        (table["observed"] - table["expected"]).abs().max(),
    )
    columns = {
        since: table["time"],
        "State": [names[state - 1] for state in table["state"]],
        "Observed": Shares(table["observed"]),
        "Expected": Shares(table["expected"]),
        "Patients counted": table["patients"],
    }
    return Chart(
        "Observed (dots) and expected (lines)",
        f"The share of patients in each state. The two differ by at most {percent(gap)}.",
        Axis(since, whole=table["time"].max() >= 5),
        Axis("Share of patients", 0, percent=True),
        marks,
        readings=Readings(columns, table["time"], table["observed"]),
    )
