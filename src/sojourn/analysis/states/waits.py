"""The wait for an outcome outside the model, from each visit and the state at that visit."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sojourn.analysis.prediction.forecast import in_periods
from sojourn.analysis.states.doubt import Decoded
from sojourn.analysis.states.prevalence import elapsed_periods
from sojourn.analysis.states.unmixing import Unmixing
from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.limits import within as at_most
from sojourn.errors import DataError
from sojourn.kernels.forward import forward
from sojourn.model.constraints import TINY
from sojourn.model.estimate import Estimate
from sojourn.model.logit import shares
from sojourn.model.prepared import Prepared
from sojourn.terms.values import Covariates

ANSWERS = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
MOST_CATEGORIES = 20
# The rates and the states' probabilities each depend on the other, and settle in as many rounds.
ROUNDS = 3


def causes(data: Cohort) -> tuple[str, ...]:
    """Those of the data's events."""
    return data.events.causes if data.events else ()


class Waits(NamedTuple):
    """From each of some visits: the periods until the outcome `came`, a `rival` did, or neither.

    For a column, `answers` is 0 at each row before it came, 1 where it did, and otherwise NaN.
    """

    rows: IntArray
    length: FloatArray
    came: BoolArray
    rival: BoolArray
    answers: FloatArray | None


def columns(data: Cohort, name: str) -> dict[str, FloatArray]:
    """A column as numbers. Yes and no are 1 and 0, and other text gives a column for each word."""
    if name not in data.covariates:
        raise DataError(
            "{name:shown} is neither an event nor a column outside the model. Those here are "
            "{known:and}.",
            code="no-other-outcome",
            name=name,
            known=[*causes(data), *data.covariates] or ["none"],
        )
    source = Covariates(data, "other outcomes")
    if not source.is_text(name):
        return {name: source.numbers(name)}
    text = pd.Series(source.categories(name))
    if (answers := text.astype(object).str.lower().map(ANSWERS)).count() == text.count():
        return {name: np.asarray(answers, np.float64)}
    at_most(len(text.cat.categories), MOST_CATEGORIES, f"categories in `{name}`", "Group them.")
    return {f"{name}: {x}": np.where(text.isna(), np.nan, text == x) for x in text.cat.categories}


def from_visits(decoded: Decoded, waits: Waits) -> Unmixing:
    """By what was known of the state at each visit, so that later ones give nothing away.

    That includes having been spared so far, which speaks for the states with the lower rates.
    """
    estimate, data, rows = decoded.estimate, decoded.data, waits.rows
    model, before, after = estimate.model, decoded.predicted.copy(), decoded.filtered
    prepared = Prepared(model, data)
    initial, matrices, moves = prepared.chain(estimate.point, prepared.unforeseen)
    before[data.starts] = prepared.by_state(initial)
    likelihood = np.log(after.clip(TINY)) - np.log(before.clip(TINY))
    owners = np.arange(model.states) if prepared.owners is None else prepared.owners
    filtered, spared = after, np.zeros(after.shape)
    for _ in range(ROUNDS):
        unspared = (filtered * np.exp(-spared))[:, : model.living]
        spared[:, : model.living] = _spared(data, waits, filtered[:, : model.living], unspared)
        table = (likelihood + spared).take(owners, axis=1)
        inner = forward(table, np.arange(len(data)), initial, matrices, moves, data.ends)[2]
        filtered = prepared.by_state(inner)
    return Unmixing(data, rows, filtered[rows, : model.living], decoded.resamples)


def _spared(data: Cohort, waits: Waits, filtered: FloatArray, unspared: FloatArray) -> FloatArray:
    """(rows, states): the log chance that the outcome has not come since the visit before.

    `unspared` is proportional to the states' probabilities before that was learned.
    """
    found = np.zeros(filtered.shape)
    if waits.answers is None:
        rows = waits.rows
        rates = np.nan_to_num(rates_of(Unmixing(data, rows, filtered[rows]), waits)[0][0].clip(0))
        gaps = np.roll(_spells(data, waits), 1) * (np.diff(data.patient[rows], prepend=-1) == 0)
        found[rows] = -gaps[:, None] * rates
    else:
        rows = np.flatnonzero(~np.isnan(waits.answers))
        chances = Unmixing(data, rows, shares(unspared[rows])).means(waits.answers[rows])[0, :, 0]
        found[rows] = np.log1p(-np.nan_to_num(chances).clip(0, 0.99))
    return found


def waits_for(estimate: Estimate, data: Cohort, name: str) -> Waits:
    """For an event or a column, from each visit at which it had not yet come."""
    model, patient, answers = estimate.model, data.patient, None
    if data.events and name in data.events.causes:
        events, period = data.events, in_periods(model, data).clock.period_length
        now, end = data.clock.numbers(data.times) / period, events.time / period
        came = events.incident & (events.cause == events.causes.index(name))
        rival, known = events.incident & ~came, now >= events.entry[patient] / period
    else:
        now, (values,) = elapsed_periods(model, data), columns(data, name).values()
        dead = np.zeros(len(data), bool)
        if model.transition.deaths:
            dead = model.transition.deaths.states(data) != UNKNOWN
        first, death = (
            np.minimum.reduceat(np.where(x, now, np.inf), data.starts) for x in (values > 0, dead)
        )
        seen = np.maximum.reduceat(np.where(values == 0, now, 0.0), data.starts)
        came, end = first < np.inf, np.minimum(first, death)
        rival, known, end = ~came & (end < np.inf), values == 0, np.where(end < np.inf, end, seen)
        asked = data.observed & ~np.isnan(values) & (now <= first[patient])
        answers = np.where(asked, values > 0, np.nan)
    rows = np.flatnonzero(data.observed & known & (now < end[patient]))
    if not len(rows):
        raise DataError(
            "No visit comes while {name:shown} is awaited.", code="no-visits", name=name
        )
    # Rounded, so that waits of one length are tied wherever they start.
    length = (end[patient] - now)[rows].round(9)
    return Waits(rows, length, came[patient[rows]], rival[patient[rows]], answers)


def _spells(data: Cohort, waits: Waits) -> FloatArray:
    """From each visit until the next, or else until the wait ends."""
    last = np.diff(data.patient[waits.rows], append=data.patients) > 0
    return np.asarray(waits.length - np.where(last, 0.0, np.roll(waits.length, -1)))


def rates_of(unmixed: Unmixing, waits: Waits) -> tuple[FloatArray, FloatArray]:
    """(1 + resamples, states), by the state at the latest visit, and each state's time at risk."""
    spells = _spells(unmixed.data, waits)
    came = waits.came & (spells == waits.length)
    events, time = (unmixed.means(x)[..., 0] for x in (came.astype(float), spells))
    time = np.where(time > 0, time, np.nan)
    return events / time, time[0] * unmixed.visits
