"""The share of patients in each state as time passes: as recorded, and as the model expects."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.prediction.forecast import carried_on, in_periods
from sojourn.analysis.states.decode import state_probabilities
from sojourn.analysis.states.occupancy import final_states, stated_periods
from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model

# Unasked: about so many times, up to that which this share of those who did not die passed.
TIMES, FOLLOWED = 10, 0.1
# Times and probabilities that differ by less were only rounded differently.
ROUNDING = 1e-9
# A posterior's draws, where each share is already an average over patients.
DRAWS = 50


def elapsed_periods(model: Model, data: Cohort) -> FloatArray:
    """Each row's periods since its patient's first."""
    if not model.transition.continuous:
        return data.position.astype(float)
    times = data.clock.numbers(data.times)
    return (times - times[data.starts][data.patient]) / in_periods(model, data).clock.period_length


def round_periods(model: Model, periods: float) -> float:
    """The greatest of 1, 2, 5, 10 and so on within so many periods; on a grid, at least 1."""
    power = 10 ** np.floor(np.log10(periods or 1.0))
    rounded = power * max(x for x in (1, 2, 5) if x * power <= (periods or 1.0) * (1 + ROUNDING))
    return float(rounded if model.transition.continuous else max(rounded, 1))


def prevalence(estimate: Estimate, data: Cohort, times: Any = None) -> pd.DataFrame:
    """By `time` since entry and `state`: the `observed` and the `expected` share.

    A patient is in the state of their latest row until their last, and in a final state for good.
    `count` of the `patients` are so placed. That overstates final states, since the others leave
    the count when follow-up ends, so `observed` takes them from Aalen and Johansen's estimator.
    """
    model, known = estimate.model, data.known_state
    recorded = data.observed | (data.position == 0) | (False if known is None else known != UNKNOWN)
    chances = state_probabilities(estimate, data, "filtered", DRAWS)[recorded]
    elapsed, patient = elapsed_periods(model, data)[recorded], data.patient[recorded]
    ended = chances[:, final_states(model)].max(axis=1, initial=0) > 1 - ROUNDING
    starts = np.flatnonzero(np.diff(patient, prepend=-1))
    stops = ended | (np.diff(patient, append=data.patients) > 0)
    last = np.minimum.reduceat(np.where(stops, np.arange(len(stops)), len(stops)), starts)
    end, ended, weights = elapsed[last], ended[last], data.weights
    if times is None:
        reach = float(np.quantile(end[~ended] if not ended.all() else end, 1 - FOLLOWED))
        step = round_periods(model, 1.5 * reach / TIMES)
        times = step * np.arange(reach // step + 1)
    periods = stated_periods(times, model.transition.continuous)
    mass = weights * ended * _kaplan_meier_mass(end, ended, weights)
    counts, observed = np.empty((2, len(periods), model.states))
    for at, time in enumerate(periods):
        latest = np.minimum(
            starts + np.bincount(patient, elapsed <= time + ROUNDING).astype(int) - 1, last
        )
        over = ended & (end <= time + ROUNDING)
        followed, own = ~over & (end >= time - ROUNDING), chances[latest]
        counts[at], final = (over | followed) @ own, (mass * over) @ own
        left = (weights * followed) @ own / (weights @ followed) if followed.any() else np.nan
        observed[at] = final if final.sum() > 1 - ROUNDING else final + (1 - final.sum()) * left
    keys = pd.MultiIndex.from_product(
        [periods.tolist(), range(1, model.states + 1)], names=["time", "state"]
    )
    columns = {
        "observed": observed,
        "expected": _expected(estimate, replace(data.head(1), end_known=True), periods),
        "count": counts,
        "patients": np.rint(counts.sum(axis=1)).astype(int).repeat(model.states),
    }
    return pd.DataFrame({name: x.ravel() for name, x in columns.items()}, keys).reset_index()


def _kaplan_meier_mass(end: FloatArray, ended: BoolArray, weights: FloatArray) -> FloatArray:
    """For each patient: the survival just before their end, over the weight then at risk."""
    _, rank = np.unique(end, return_inverse=True)
    at_risk = np.bincount(rank, weights)[::-1].cumsum()[::-1]
    survival = np.cumprod(1 - np.bincount(rank, weights * ended) / at_risk)
    return np.asarray((np.append(1.0, survival[:-1]) / at_risk)[rank])


def _expected(estimate: Estimate, first: Cohort, periods: FloatArray) -> FloatArray:
    """(periods, states): the mean of what the model foresees from each patient's first row."""

    def foreseen(steps: int, until: float | None = None) -> FloatArray:
        ahead = carried_on(estimate.model, first, steps, until=until).data
        chances = state_probabilities(estimate, ahead, "filtered", DRAWS)
        return np.asarray(
            np.average(chances.reshape(first.patients, steps + 1, -1), 0, first.weights)
        )

    if not estimate.model.transition.continuous:
        return foreseen(max(int(periods.max()), 1)).take(periods.astype(int), axis=0)
    return np.array([foreseen(1, time)[int(time > 0)] for time in periods.tolist()])
