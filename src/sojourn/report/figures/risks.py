"""Figures of the risks of events."""

import numpy as np
import pandas as pd

from sojourn.analysis.states.intervals import NORMAL_975
from sojourn.report.chart import Axis, Band, Chart, Dots, Line, Mark, diagonal, strokes
from sojourn.report.palette import INK, MUTED, NEUTRAL
from sojourn.report.readings import Readings, Shares
from sojourn.report.words import plain


def curves_chart(rows: pd.DataFrame, event: str, unit: str | None) -> Chart:
    """One patient's cumulative incidence with its interval, or the spread of many patients'."""
    grouped = rows.groupby("within")
    if grouped.size().max() == 1:
        line, band, figures = (
            "Risk",
            "95% interval",
            grouped[["probability", "lower", "upper"]].max(),
        )
    else:
        line, band = "The middle patient", "8 patients in 10"
        figures = pd.concat([grouped["probability"].quantile(x) for x in (0.5, 0.1, 0.9)], axis=1)
    times, (risk, lower, upper) = np.append(0, figures.index), np.pad(figures.T, [(0, 0), (1, 0)])
    after = f"{unit or 'time unit'}s after the last visit".capitalize()
    columns = {after: times, line: Shares(risk), "From": Shares(lower), "To": Shares(upper)}
    return Chart(
        f"Risk of {event}",
        f"The chance of {event} by each time after the last visit.",
        Axis(after, low=0, high=times[-1]),
        Axis("Chance by then", low=0, percent=True),
        [Band(times, lower, NEUTRAL, band, 0.3, top=upper), Line(times, risk, INK, line)],
        readings=Readings(columns, x=times),
    )


def calibration_chart(rows: pd.DataFrame, event: str, unit: str | None) -> Chart:
    """Held-out patients in groups of like risk: that risk against what happened."""
    x, y, margin = rows["predicted"], rows["observed"], NORMAL_975 * rows["error"]
    lower, upper = (y - margin).clip(0, 1), (y + margin).clip(0, 1)
    top = float(max(x.max(), upper.max()))
    marks: list[Mark] = [diagonal(0, top, "Risk as stated")]
    for (at, own), colour in zip(rows.groupby("at"), (INK, MUTED), strict=False):
        label, index = f"From {unit or 'time'} {plain(own['at'].iloc[0])}", own.index
        ends = strokes(x[index], x[index]), strokes(lower[index], upper[index])
        size = 9.0 if at == rows["at"].min() else 6.0
        marks += [Line(*ends, colour, width=1), Dots(x[index], y[index], colour, label, size=size)]
    columns = {f"From {unit or 'time'}": rows["at"], "Patients": rows["patients"]}
    return Chart(
        f"Stated risks of {event}, and what happened",
        f"For groups of held-out patients, their mean risk of {event} and the share who had it.",
        Axis("Stated risk", low=0, percent=True),
        Axis("Had the event", low=0, percent=True),
        marks,
        readings=Readings(columns | {"Stated": Shares(x), "Happened": Shares(y)}, x=x, y=y),
    )
