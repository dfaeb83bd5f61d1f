"""What was understood, as sentences, charts and a table, before anything is fitted."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sojourn.api.trial import Trial
from sojourn.data.cells.appearance import as_text
from sojourn.data.cells.table import Table
from sojourn.data.cohort import Cohort
from sojourn.data.diary.medication import Medication
from sojourn.data.options import counted
from sojourn.report import pages
from sojourn.report.chart import Axis, Chart, Dots, Line, Mark, upright
from sojourn.report.figures import timeline
from sojourn.report.palette import NEUTRAL
from sojourn.report.readings import Readings
from sojourn.report.trial.common_words import by_arm, with_names
from sojourn.report.words import joined, moment, sentence

# Enough to recognise the file by, and few enough to take in at a glance.
FIRST_ROWS, MOST_CHARTS, MOST_LINES, MOST_COLUMNS = 6, 4, 40, 30
MOST_PERIODS = 1100  # three years of days


class Preview(NamedTuple):
    """`caption` says what the charts leave out."""

    notes: list[str]
    charts: list[Chart]
    caption: str
    table: pages.Table
    estimand: dict[str, str] | None = None


def first_rows(table: Table) -> pages.Table:
    """The top of the file, cell for cell."""
    top = table.frame.iloc[:FIRST_ROWS, :MOST_COLUMNS]
    cells = {name: top[name].astype(object).map(as_text, na_action="ignore") for name in top}
    return pages.table(cells)


def drugs_read(medication: Medication) -> str:
    """A sentence for the medication list."""
    drugs = list(medication.courses["drug"].unique())
    return f"The medication list has {counted(len(drugs), 'drug')} to compare: {joined(drugs)}."


def of_diaries(data: Cohort, notes: Iterable[str], changes: Sequence[str]) -> Preview:
    """One diary's periods, or a row for each of many diaries."""
    charts = [_bars(data.take(at), changes) for at in range(min(data.patients, MOST_CHARTS))]
    said = [*data.notes, *notes]
    if data.patients == 1:
        columns = dict(_counts(data).columns)
        if data.types is not None and data.types.shape[1] > 1:
            columns |= {f"Of which {name}": own for name, own in data.types.items()}
        return Preview(said, charts, "", pages.table(columns, MOST_PERIODS))
    table: pages.Columns = {
        "Patient": [as_text(who) for who in data.ids],
        "From": data.first_days,
        "To": data.last_days,
        f"{sentence(data.clock.period)}s recorded": np.bincount(data.patient, data.observed),
        "Seizures": np.bincount(data.patient, np.nan_to_num(data.values[:, 0])),
    }
    caption = f"The first {len(charts)} diaries of {data.patients:,}."
    return Preview(said, charts, caption if data.patients > len(charts) else "", pages.table(table))


def _counts(diary: Cohort) -> Readings:
    counts = np.where(diary.observed, [moment(n) for n in diary.values[:, 0]], "not recorded")
    return timeline.series(diary.clock, diary.times, {"Seizures": counts})


def _bars(diary: Cohort, changes: Sequence[str]) -> Chart:
    marks = timeline.unrecorded(diary) + timeline.observations(
        diary, 0, diary.observed, NEUTRAL, ""
    )
    for place, change in enumerate(changes):
        with suppress(ValueError):  # the analysis says what is wrong with it
            time = np.datetime64(change, "s") if diary.clock.dated else float(change)
            x = timeline.positions(diary.clock, [time])[0]
            marks.append(upright(x, "" if place else "Change"))
    span = f"from {moment(diary.first_days[0])} to {moment(diary.last_days[0])}"
    return Chart(
        "The diary" if diary.id_name is None else f"Patient {as_text(diary.ids[0])}",
        f"{counted(np.nansum(diary.values), 'seizure')} {span}.",
        timeline.time_axis(diary.clock, diary.times),
        Axis(f"Seizures in each {diary.clock.period}", 0, whole=True),
        marks,
        height=8,
        readings=_counts(diary),
    )


def of_visits(data: Cohort) -> Preview:
    """A line for each patient, and the first visits."""
    some = data.sample(MOST_LINES, seed=0)
    charts = [_lines(some, at) for at in range(min(len(data.outcomes), MOST_CHARTS))]
    caption = (
        f"{len(charts)} of {counted(len(data.outcomes), 'outcome')}, for {some.patients} of "
        f"{counted(data.patients, 'patient')}. Each line is one patient."
    )
    first = data.span(0, min(data.patients, pages.MOST_ROWS))
    columns = dict(first.to_frame().iloc[:, :MOST_COLUMNS].items())
    if data.id_name is not None:
        columns[data.id_name] = columns[data.id_name].map(as_text)
    table = pages.table(columns)
    table = table._replace(left_out=len(data) - len(table.rows))
    return Preview(list(data.notes), charts, caption, table)


def of_trial(trial: Trial) -> Preview:
    """The arms are not told apart in the charts, so that no choice is made on the result."""
    own, arms = of_visits(trial.findings.data), with_names(trial.findings.protocol, trial.arms)
    sizes = f"Patients: {by_arm(arms, map(str, arms['patients']))}."
    return own._replace(notes=[*own.notes, *trial.findings.notes, sizes], estimand=trial.estimand)


def _lines(data: Cohort, outcome: int) -> Chart:
    seen = ~np.isnan(data.values[:, outcome])
    x, y = timeline.positions(data.clock, data.times)[seen], data.values[seen, outcome]
    breaks = np.flatnonzero(np.diff(data.patient[seen])) + 1
    marks: list[Mark] = [
        Line(np.insert(x, breaks, np.nan), np.insert(y, breaks, np.nan), opacity=0.45, width=1),
        Dots(x, y, size=3),
    ]
    name = data.outcomes[outcome]
    columns = {
        "Patient": np.array([as_text(who) for who in data.ids])[data.patient[seen]],
        data.clock.name: data.times[seen],
        name: np.array(data.levels[name])[y.astype(int)] if name in data.levels else y,
    }
    return Chart(
        name,
        f"{counted(seen.sum(), 'value')} of {name}, for {counted(data.patients, 'patient')}.",
        Axis("" if data.clock.dated else data.clock.name, dated=data.clock.dated),
        timeline.outcome_axis(data, outcome),
        marks,
        height=8,
        readings=Readings(columns, x, y),
    )
