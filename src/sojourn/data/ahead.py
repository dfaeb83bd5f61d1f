"""A cohort carried on into periods that have not happened yet."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.clock import Clock, Times
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.errors import DataError

MAX_STEPS = 10_000


class Ahead(NamedTuple):
    """A cohort with blank periods after each record, and the rows that hold them."""

    data: Cohort
    coming: IntArray  # (patients, steps)

    def future(self) -> Cohort:
        """The blank periods alone."""
        patients, steps = self.coming.shape
        return self.data.rows(self.coming.ravel(), np.full(patients, steps), np.arange(patients))


def require_steps(steps: int) -> None:
    """Refuse a horizon that is not a sensible number of periods."""
    if not isinstance(steps, Integral) or not 1 <= int(steps) <= MAX_STEPS:
        raise DataError(f"`steps` must be a whole number from 1 to {MAX_STEPS:,}, not {steps!r}.")


def extend(data: Cohort, steps: int, future: Any = None) -> Ahead:
    """Add `steps` blank periods to each record. A diary's start on the day after it ends.

    Covariates hold their last known values, and a measured exposure its median, unless `future`
    gives them: a dict of column to one value or one for each step, or a frame with a row for each
    step, or with the identifier column and a row for each patient and step.
    """
    require_steps(steps)
    if not data.end_known:
        raise DataError(
            "This event log has no end date, so the present is not known and nothing can be "
            "forecast. Add the last day that the diary was kept with {--end}.",
            code="no-end",
        )
    lengths = data.lengths + steps
    ends = np.cumsum(lengths)
    coming = ends[:, None] - steps + np.arange(steps)
    repeats = np.ones(len(data), np.int64)
    repeats[data.ends - 1] += steps
    longer = data.rows(np.repeat(np.arange(len(data)), repeats), lengths, np.arange(data.patients))
    new = coming.ravel()
    longer.values[new] = np.nan
    for marks in (longer.known_state, longer.source_rows):
        if marks is not None:
            marks[new] = UNKNOWN
    for counts in (longer.types, longer.types_left_out):
        if counts is not None:
            counts.iloc[new] = np.nan
    covariates = longer.covariates
    if covariates.shape[1]:
        is_new = np.broadcast_to(np.isin(np.arange(len(longer)), new)[:, None], covariates.shape)
        covariates = covariates.mask(is_new, covariates.groupby(longer.patient).ffill())
    begins, stops = _coming_periods(data, steps)
    times = longer.times.astype(begins.dtype)
    times[new] = begins
    if longer.covered is not None:
        longer.covered[new] = np.column_stack([begins, stops - data.clock.tick])
    longer.exposure[new] = _coming_exposure(data, begins, stops)
    for name, values in _stated(data, steps, future).items():
        if name == data.clock.name:
            on_grid = _coming_periods(replace(data, covered=None), steps)[0]
            _require_times(data.clock, values, begins, on_grid)
        elif name == data.exposure_name:
            longer.exposure[new] = _positive(name, values)
        else:
            column = covariates[name].to_numpy(object, copy=True)
            column[new] = values
            covariates[name] = pd.Series(column).infer_objects()
    return Ahead(replace(longer, times=times, covariates=covariates), coming)


def _coming_periods(data: Cohort, steps: int) -> tuple[Times, Times]:
    """When each patient's coming periods begin, and when the ones after them do."""
    origin, first = data.times[data.ends - 1], 1
    if data.covered is not None:
        origin, first = data.last_days + data.clock.tick, 0
    origins, distance = np.repeat(origin, steps), np.tile(np.arange(steps) + first, data.patients)
    return data.clock.advance(origins, distance), data.clock.advance(origins, distance + 1)


def _coming_exposure(data: Cohort, begins: Times, stops: Times) -> FloatArray:
    if data.exposure_name is not None:
        seen = pd.Series(np.where(data.observed, data.exposure, np.nan))
        usual = seen.groupby(data.patient).median().fillna(1.0).to_numpy(float)
        return np.repeat(usual, len(begins) // data.patients)
    clock = data.clock
    # A diary's calendar months count for their days, which never come to 1. Monthly visits do not.
    if clock.dated and clock.unit == "month" and clock.days and (data.exposure != 1).any():
        return (clock.numbers(stops) - clock.numbers(begins)) / clock.days
    return np.ones(len(begins))


def _positive(name: str, values: Any) -> FloatArray:
    numbers = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)
    if not (np.isfinite(numbers) & (numbers > 0)).all():
        raise DataError(f"`future` must give `{name}` as positive numbers.")
    return numbers


def _require_times(clock: Clock, stated: Any, coming: Times, on_grid: Times) -> None:
    """Refuse values that are stated for other times than those they would be used for.

    After a diary that ends mid-week, its next Mondays (`on_grid`) name the coming weeks too.
    """
    if clock.dated:
        given = clock.numbers(pd.to_datetime(stated, errors="coerce", format="ISO8601").to_numpy())
    else:
        given = pd.to_numeric(stated, errors="coerce")
    period = (clock.days if clock.dated else clock.step) or 1.0
    wrong = ~(np.abs(given - clock.numbers(coming)) < period / 2)
    if wrong.any() and not (np.abs(given - clock.numbers(on_grid)) < period / 2).all():
        at = wrong.argmax()
        raise DataError(
            f"`future` has `{clock.name}` {stated[at]} for the step at {coming[at]}. Give a row "
            f"for each coming step, or leave `{clock.name}` out and give the rows in order."
        )


def _stated(data: Cohort, steps: int, future: Any) -> dict[str, Any]:
    """The user's coming values, each as one value for every patient and step."""
    if future is None:
        return {}
    if not isinstance(future, Mapping | pd.DataFrame):
        raise DataError("`future` must be a dict, such as {'dose': 300}, or a data frame.")
    columns: dict[Any, Any] = {name: np.atleast_1d(np.asarray(future[name])) for name in future}
    owners = columns.pop(data.id_name, None)
    when = columns.get(data.clock.name)
    for name, values in columns.items():
        if name not in (*data.covariates, data.exposure_name, data.clock.name):
            raise DataError(f"`future` has `{name}`, which is not a covariate of these data.")
        if pd.isna(values).any():
            raise DataError(f"`future` has a blank in `{name}`. Give every coming value.")
        if owners is None and len(values) not in (1, steps):
            raise DataError(f"`future` must give `{name}` once, or for each of the {steps} steps.")
    order = np.arange(steps) if when is None else np.argsort(when, kind="stable")
    if owners is None:
        return {
            name: np.resize(
                values[order] if len(values) == len(order) else values, data.patients * steps
            )
            for name, values in columns.items()
        }
    order = np.arange(len(owners)) if when is None else order
    rows = pd.Series(order).groupby(owners[order].astype(str)).agg(list)
    chosen = []
    for patient in data.ids.astype(str):
        own = rows.get(patient, [])
        if len(own) not in (1, steps):
            raise DataError(
                f"`future` has {len(own)} rows for {data.id_name} {patient}. "
                f"Give one, or one for each of the {steps} steps."
            )
        chosen.append(np.resize(own, steps))
    return {name: values[np.concatenate(chosen)] for name, values in columns.items()}
