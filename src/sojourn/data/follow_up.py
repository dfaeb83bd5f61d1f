"""Rows over which a hazard can be summed.

Each row stands for the time that is nearer to it than to any other, as in the trapezoid rule.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.clock import Times
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.events import Events
from sojourn.data.limits import MAX_CELLS, within

# As a share of the resolution: times that differ by less were only rounded differently.
SAME = 1e-4


def before_events(data: Cohort) -> Cohort:
    """The records without any visits after their events: the same object if there are none."""
    if data.events is None or data.spells is not None:
        return data
    later = data.clock.numbers(data.times) > data.events.last_row[data.patient]
    if not (later & data.observed).any():
        return data
    return data.take(np.arange(data.patients), np.bincount(data.patient, ~later).astype(np.int64))


def windows(data: Cohort) -> tuple[FloatArray, FloatArray]:
    """Where the time that each row stands for begins and ends."""
    times = data.clock.numbers(data.times)
    middles = (times[1:] + times[:-1]) / 2
    begins, ends = np.append(0.0, middles), np.append(middles, 0.0)
    begins[data.starts], ends[data.ends - 1] = -np.inf, np.inf
    return begins, ends


def with_spells(data: Cohort, events: Events) -> Cohort:
    """The data with `spells`: each row's time at risk, then its count of each cause."""
    (begins, ends), own = windows(data), events.of(data.patient)
    spells = np.zeros((len(data), 1 + len(events.causes)))
    spells[:, 0] = np.maximum(np.minimum(ends, own.time) - np.maximum(begins, own.entry), 0)
    # An event midway between two rows is the later one's, however its time was rounded.
    time = own.time + 1e-12 * (np.abs(own.time) + own.at_risk)
    rows = np.flatnonzero(own.incident & (begins <= time) & (time < ends))
    spells[rows, 1 + own.cause[rows]] = 1
    return replace(data, events=events, spells=spells)


def share_before(data: Cohort) -> FloatArray:
    """Of each row's spell, the share that lies before the row's own time."""
    assert data.events is not None
    assert data.spells is not None
    ends = np.minimum(windows(data)[1], data.events.time[data.patient])
    after, whole = ends - data.clock.numbers(data.times), data.spells[:, 0]
    return np.asarray(1 - np.clip(after, 0, whole) / np.where(whole > 0, whole, 1))


def held_before(data: Cohort, names: Sequence[str]) -> Cohort:
    """The data with these covariates as they stood just before each row, where that is known."""
    rows, columns = np.arange(len(data)), {}
    for name in (name for name in names if name in data.covariates):
        column = data.covariates[name]
        known = (data.position > 0) & np.roll(column.notna().to_numpy(), 1)
        columns[name] = column.take(rows - known).reset_index(drop=True)
    return replace(data, covariates=data.covariates.assign(**columns))


def followed(
    data: Cohort,
    events: Events,
    resolution: float | None,
    pace: Mapping[str, float],
    knots: FloatArray | None = None,
) -> Cohort:
    """The records with blank rows up to the end of follow-up, and their `spells`.

    Args:
        data: The records.
        events: Their follow-up.
        resolution: The longest gap between rows at risk, or None to keep to the data's grid.
        pace: What each covariate that keeps time gains in a unit of the clock's numbers. In rows
            without a visit it advances, while other covariates hold their last values.
        knots: A time at which each patient must have a row, off a grid.
    """
    if resolution is None:
        source, added, times = _on_grid(data, events.time)
    else:
        source, added, times = _refined(data, events, resolution, knots)
    lengths = np.bincount(data.patient[source], minlength=data.patients)
    longer = data.rows(source, lengths, np.arange(data.patients))
    longer.values[added] = np.nan
    for marks in (longer.known_state, longer.source_rows):
        if marks is not None:
            marks[added] = UNKNOWN
    clock = data.clock if resolution is None else replace(data.clock, step=None)
    longer = replace(longer, times=times, clock=clock, covered=None)
    return with_spells(_carried(longer, added, pace), events)


def _require_room(data: Cohort, rows: float) -> None:
    remedy = "Check the times of the events, or ask for a nearer horizon."
    cells = int(min(rows, 1e18)) * (len(data.outcomes) + data.covariates.shape[1] + 1)
    within(cells, MAX_CELLS, "cells of follow-up", remedy)


def _on_grid(data: Cohort, until: FloatArray) -> tuple[IntArray, BoolArray, Times]:
    clock, lasts = data.clock, data.ends - 1
    beyond = (until - clock.numbers(data.times[lasts])) / clock.period_length
    steps = np.maximum(np.floor(beyond + 0.5 + SAME), 0)
    _require_room(data, len(data) + steps.sum())
    repeats = np.ones(len(data), np.int64)
    repeats[lasts] += steps.astype(np.int64)
    source = np.repeat(np.arange(len(data)), repeats)
    ahead = np.arange(len(source)) - (np.cumsum(repeats) - repeats)[source]
    return source, ahead > 0, clock.advance(data.times[source], ahead)


def _refined(
    data: Cohort, events: Events, resolution: float, knots: FloatArray | None
) -> tuple[IntArray, BoolArray, Times]:
    visits, everyone = data.clock.numbers(data.times), np.arange(data.patients)
    anchors = [events.time, *([] if knots is None else [knots])]
    patient = np.concatenate([data.patient, *(everyone for _ in anchors)])
    times = np.concatenate([visits, *(np.maximum(x, visits[data.starts]) for x in anchors)])
    order = np.lexsort([times, patient])
    patient, times, added = patient[order], times[order], order >= len(data)
    close = (np.diff(times) < SAME * resolution) & (np.diff(patient) == 0)
    kept = ~added | ~(np.append(False, close) | np.append(close & ~added[1:], False))
    patient, times, added = patient[kept], times[kept], added[kept]
    gaps = np.append(np.diff(times) * (np.diff(patient) == 0), 0)
    at_risk = (times < events.time[patient]) & (times + gaps > events.entry[patient])
    parts = np.where(at_risk, np.maximum(np.ceil(gaps / resolution - SAME), 1), 1)
    _require_room(data, parts.sum())
    anchor = np.repeat(np.arange(len(times)), parts.astype(np.int64))
    part = np.arange(len(anchor)) - (np.cumsum(parts) - parts)[anchor]
    numbers = times[anchor] + (gaps / parts)[anchor] * part
    found = np.rint(numbers * 86400).astype("datetime64[s]") if data.clock.dated else numbers
    return (np.cumsum(~added) - 1)[anchor], added[anchor] | (part > 0), found


def _carried(data: Cohort, added: BoolArray, pace: Mapping[str, float]) -> Cohort:
    if not data.covariates.shape[1]:
        return data
    times, unseen, columns = data.clock.numbers(data.times), ~data.observed, {}
    for name, column in data.covariates.items():
        known = np.where(column.notna() & ~added, np.arange(len(data)), 0)
        last = np.maximum(np.maximum.accumulate(known), data.starts[data.patient])
        last = np.where(unseen, last, np.arange(len(data)))
        columns[name] = column.take(last).reset_index(drop=True)
        if name in pace and column.dtype.kind in "iuf":
            columns[name] = columns[name] + pace[str(name)] * (times - times[last])
    return replace(data, covariates=pd.DataFrame(columns))
