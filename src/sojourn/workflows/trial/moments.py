"""Where each row lies against the moments that a protocol states: its start, end and so on."""

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cells.appearance import as_text
from sojourn.data.cells.dates import dates, parse_date
from sojourn.data.cells.table import Table
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.wording import Message, Option
from sojourn.workflows.trial.allocation import labels_of, no_column, per_patient, require_all
from sojourn.workflows.trial.protocol import Protocol
from sojourn.workflows.trial.reading import named

# Times that differ by less are the same visit, written with different rounding.
ROUNDING = 1e-6


def require_start(protocol: Protocol, first: str) -> None:
    """Ask when treatment began, unless a column of baselines leaves every row treated."""
    if protocol.start is None and protocol.baseline is None:
        raise DataError(
            "Give the first treated {first} with {--start}. If every row is treated, name the "
            "column of baselines with {--baseline}.",
            code="no-start",
            first=first,
        )


def since(data: Cohort, protocol: Protocol, option: str) -> FloatArray:
    """Each row's time since the moment that an option states, in days for dates.

    The moment is a time, or a column of each patient's own. Among dates, a number counts each
    patient's rows from 1. A patient who never got so far has -inf.
    """
    value, clock = getattr(protocol, option), data.clock
    times, text = clock.numbers(data.times), as_text(value)
    number = float(pd.to_numeric(text, errors="coerce"))
    if isinstance(value, str) and np.isnan(number) and named(data, value):
        moments = _own_moments(data, value, option, protocol.date_order)
    elif clock.dated and isinstance(value, str) and not any(map(str.isdigit, value)):
        raise no_column(data, value, option)
    elif clock.dated and not (number.is_integer() and 1 <= number <= data.lengths.max()):
        day = parse_date(value, option, protocol.date_order)
        moments = np.full(data.patients, clock.numbers(np.array([day]))[0])
    elif clock.dated:
        rows = np.minimum(data.starts + int(number) - 1, data.ends - 1)
        moments = np.where(data.lengths >= number, times[rows], np.inf)
        if clock.step is None and number > 2:
            _require_same_visit(data, times, moments, option)
    elif np.isfinite(number):
        moments = np.full(data.patients, number)
    else:
        raise DataError(
            "{option} must be a number, as in column {time:shown}, or a column with each "
            "patient's own. {value:shown} is neither.",
            code="bad-moment",
            option=Option(option),
            time=clock.name,
            value=value,
        )
    if clock.dated:
        times, moments = np.floor(times), np.floor(moments)
    elapsed = times - moments[data.patient]
    if clock.step is None and not clock.dated and np.isfinite(number):
        elapsed = _about_a_visit(data, elapsed, option)
    return np.where(np.abs(elapsed) < ROUNDING, 0.0, elapsed)


def _about_a_visit(data: Cohort, elapsed: FloatArray, option: str) -> FloatArray:
    """If the moment is a scheduled visit, those who came early or late for it count as at it."""
    inward = -elapsed if option == "end" else elapsed
    inside, outside = (
        pd.Series(np.where(side, np.abs(inward), np.nan)).groupby(data.patient).min()
        for side in (inward >= 0, inward < 0)
    )
    gap = (inside + outside).median()
    near, both = np.fmin(inside, outside) < gap / 4, (inside + outside).notna()
    # Visits at random times are so near for half the patients, and a baseline just before the
    # start has nobody on the other side.
    if not both.any() or near[both].mean() < 0.75 or (inside[both] < gap / 4).mean() < 0.1:
        return elapsed
    missed = (inside.fillna(np.inf) > gap / 2) & (outside < gap / 2)
    if not missed.any():
        return elapsed
    reach = np.where(missed, outside, 0)[data.patient]
    return np.asarray(elapsed + (-1 if option == "end" else 1) * reach * (inward == -reach))


def _require_same_visit(data: Cohort, times: FloatArray, moments: FloatArray, option: str) -> None:
    """After a missed visit, a patient's nth row is a later visit than the others'."""
    reached = (moments - times[data.starts])[np.isfinite(moments)]
    gap = np.median(np.diff(times)[np.diff(data.patient) == 0])
    if np.ptp(np.quantile(reached, [0.05, 0.95])) > 0.75 * gap:
        raise DataError(
            "Counting rows does not find the same visit for all patients, as some missed one. "
            "Give {option} a column of each patient's own date, or number the visits.",
            code="rows-differ",
            option=Option(option),
        )


def _own_moments(data: Cohort, name: str, option: str, order: str | None) -> FloatArray:
    cells = per_patient(data, name, option)
    if data.clock.dated:
        rows = data.starts + 1 if data.source_rows is None else data.source_rows[data.starts]
        table = Table(labels_of(cells).astype("str").to_frame(name), rows, date_order=order)
        moments = data.clock.numbers(dates(table, name))
    else:
        moments = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    require_all(data, np.isnan(moments), name, "time")
    return moments


def treated_rows(data: Cohort, protocol: Protocol) -> tuple[FloatArray, BoolArray, list[str]]:
    """Each row's time since the start, whether it lies from there to the end, and notes."""
    times = data.clock.numbers(data.times)
    first = times[data.starts][data.patient] if data.clock.dated else times.min()
    elapsed = times - first if protocol.start is None else since(data, protocol, "start")
    late = np.zeros(len(data), bool) if protocol.end is None else since(data, protocol, "end") > 0
    treated = (elapsed >= 0) & ~late
    if not (treated & data.observed).any():
        raise DataError(
            "No row lies from {--start} to {--end}: the times run from {first} to {last}.",
            code="nothing-treated",
            first=as_text(pd.Series(data.times).min()),
            last=as_text(pd.Series(data.times).max()),
        )
    notes: list[str] = []
    if (
        data.clock.step is None
        and len(np.unique(times[elapsed == 0])) > 1
        and not (data.clock.dated or named(data, protocol.start))
    ):
        notes.append(Message("Those who came early for the visit at {--start} count as at it."))
    dropped = int((late & data.observed).sum())
    if dropped:
        notes.append(Message("Rows after {--end} are left out: {rows:,}.", rows=dropped))
    return elapsed, treated, notes
