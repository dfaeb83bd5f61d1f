"""Figures for the clinic: doses under a diary, and a diary small enough for an index."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sojourn.analysis.clinic.recent import RECENT_DAYS, USUAL_DAYS
from sojourn.analysis.one_diary import in_weeks, periods_in
from sojourn.data.cohort import Cohort
from sojourn.report.chart import Axis, Boxes, Chart, Mark, Texts
from sojourn.report.figures.timeline import edges, recorded, series, time_axis
from sojourn.report.palette import INK, LIKELY, RECORDED, UNRECORDED
from sojourn.report.words import joined, plain

# A dose is written on a stretch that is at least this share of the diary, where it has room.
LABELLED = 0.07


def doses_chart(diary: Cohort, doses: pd.DataFrame) -> Chart | None:
    """A stripe for each drug that was taken, as tall as its dose."""
    if (doses := doses.loc[:, (doses > 0).any()]).empty:
        return None
    left, right = edges(diary.clock, diary.times)
    marks: list[Mark] = []
    for row, (_, column) in enumerate(doses.items()):
        dose = column.fillna(0).to_numpy().round(6)
        first = np.flatnonzero(np.diff(dose, prepend=np.nan))
        last = np.append(first[1:], len(dose)) - 1
        tops = row + 0.4 - 0.8 * dose[first] / dose.max()
        marks.append(Boxes(left[first], row + 0.4, LIKELY, right=right[last], top=tops))
        wide = (last - first + 1 >= LABELLED * len(dose)) & (dose[first] > 0) & (dose.max() != 1)
        texts = [plain(each) for each in dose[first][wide]]
        marks.append(Texts((left[first] + right[last])[wide] / 2, row, texts=texts))
    each = [f"{name} up to {plain(column.max())}" for name, column in doses.items()]
    axes = time_axis(diary.clock, diary.times), Axis("Daily dose", names=list(map(str, doses)))
    taken = series(diary.clock, diary.times, {str(name): own for name, own in doses.items()})
    return Chart("Doses", f"{joined(each)}.", *axes, marks, 1.3 * doses.shape[1], taken)


def small_chart(diary: Cohort) -> Chart:
    """The year before the last 13 weeks, and those weeks in a colour of their own."""
    data = in_weeks(diary)
    room = periods_in(RECENT_DAYS + USUAL_DAYS, data.clock)
    counts = data.values[-room:, 0]
    x = np.arange(-len(counts), 0)
    late = x >= -min(periods_in(RECENT_DAYS, data.clock), -(-len(data) // 2))
    top = np.maximum(counts, 0.03 * np.nanmax(counts, initial=1))
    marks = [
        Boxes(x[np.isnan(counts)], -np.inf, UNRECORDED, right=x[np.isnan(counts)] + 1, top=np.inf),
        Boxes(x[~late], 0, RECORDED, right=x[~late] + 0.8, top=top[~late]),
        Boxes(x[late], 0, INK, right=x[late] + 0.8, top=top[late]),
    ]
    said = f"Counts by {data.clock.period}, up to {plain(np.nanmax(counts, initial=0))}."
    columns = {name: column[-room:] for name, column in recorded(data).items()}
    readings = replace(series(data.clock, data.times[-room:], columns), x=x + 0.4)
    axes = Axis("", -room, 0), Axis("", 0, whole=True)
    return Chart("The diary's end", said, *axes, marks, 2, readings)
