"""Outcomes outside the model, by state: how common they are, and how soon they come."""

import numpy as np
import pandas as pd

from sojourn.analysis.states.decode import state_probabilities
from sojourn.analysis.states.occupancy import stated_periods
from sojourn.analysis.states.prevalence import DRAWS, round_periods
from sojourn.analysis.states.unmixing import Unmixing, mean_interval, share_interval
from sojourn.analysis.states.waits import causes, columns, from_visits, rates_of, waits_for
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.options import Names, several
from sojourn.errors import DataError
from sojourn.model.estimate import Estimate

# Steps of a curve of incidence. With more times than this, each holds half a percent of the events.
STEPS = 200


def named(data: Cohort, names: Names | None) -> list[str]:
    """Those that the user asked for, or else the events."""
    whole = isinstance(names, str) and names in (*causes(data), *data.covariates)
    if not (found := [str(names)] if whole else several(names) or list(causes(data))):
        raise DataError('These data have no events. Name a column, as in by_state("falls").')
    return found


def occurs(data: Cohort, name: str) -> bool:
    """Whether it is an event, or a column that is 0 until something happens."""
    if name in causes(data):
        return True
    values, *others = columns(data, name).values()
    values = values[~np.isnan(values)]
    return not others and bool(values.min(initial=1) == 0 and (values == np.rint(values)).all())


def by_state(estimate: Estimate, data: Cohort, names: list[str]) -> pd.DataFrame:
    """By `outcome` and `state`: a column's "mean" or "share", or an event's "rate" a period.

    An event counts against the state at the patient's latest visit.
    """
    tables, living = [], estimate.model.living
    alive = data.observed | (
        False if data.known_state is None else (data.known_state >= 0) & (data.known_state < living)
    )
    for name in names:
        if name in causes(data):
            waits = waits_for(estimate, data, name)
            tables.append(_table(name, "rate", rates_of(from_visits(estimate, data, waits), waits)))
            continue
        chances = state_probabilities(estimate, data, draws=DRAWS)[:, :living]
        for label, values in columns(data, name).items():
            rows = np.flatnonzero(alive & ~np.isnan(values))
            unmixed = _unmixing(data, rows, chances, name)
            means = unmixed.means(values[rows])[..., 0]
            if np.isin(values[rows], (0, 1)).all():
                tables.append(
                    _table(label, "share", share_interval(means, unmixed.visits, unmixed.patients))
                )
            else:
                ends = values[rows].min(), values[rows].max()
                found = mean_interval(means, unmixed.patients)
                tables.append(
                    _table(label, "mean", {key: x.clip(*ends) for key, x in found.items()})
                )
    return pd.concat(tables, ignore_index=True)


def _table(outcome: str, measure: str, found: dict[str, FloatArray]) -> pd.DataFrame:
    states = np.arange(len(found["estimate"])) + 1
    return pd.DataFrame({"outcome": outcome, "state": states, "measure": measure} | found)


def _unmixing(data: Cohort, rows: IntArray, chances: FloatArray, name: str) -> Unmixing:
    if not len(rows):
        raise DataError("No visit tells anything of {name:shown}.", code="no-visits", name=name)
    return Unmixing(data, rows, chances[rows])


def time_until(estimate: Estimate, data: Cohort, name: str, within: object = None) -> pd.DataFrame:
    """From a visit in each state: the outcome's chance `within` some periods, and its `median`.

    This is Aalen and Johansen's cumulative incidence, with deaths and other events as rivals.
    """
    if not occurs(data, name):
        raise DataError(
            "{name:shown} must be an event, or a column that is 0 or no until it first happens.",
            code="no-occurrence",
            name=name,
        )
    waits = waits_for(estimate, data, name)
    if within is None:
        within = round_periods(estimate.model, float(np.quantile(waits.length, 0.75)))
    horizons = stated_periods(within, True, "within")
    edges = np.unique(waits.length[ending := waits.came | waits.rival])
    if len(edges) > STEPS:
        edges = np.quantile(waits.length[ending], np.linspace(0, 1, STEPS), method="inverted_cdf")
    edges = np.union1d(edges, horizons)
    # The censored are at risk up to the last edge that they reach, and the others to the next.
    step = np.where(
        ending, edges.searchsorted(waits.length) + 1, edges.searchsorted(waits.length, "right")
    )
    unmixed = from_visits(estimate, data, waits)
    leaving, came, rival = (
        unmixed.means(x.astype(float), step, len(edges) + 1)[..., 1:]
        for x in (step >= 0, waits.came, waits.rival)
    )
    at_risk = leaving[..., ::-1].cumsum(axis=-1)[..., ::-1]
    # Unmixed counts are noisy, so the curve stops once it rests on under half a visit.
    enough = np.logical_and.accumulate(at_risk[0] * unmixed.visits[:, None] > 0.5, axis=-1)
    inverse = np.divide(enough, at_risk, out=np.zeros(at_risk.shape), where=at_risk > 0)
    free = np.cumprod((1 - (came + rival) * inverse).clip(0), axis=-1)
    before = np.concatenate([np.ones((*free.shape[:2], 1)), free[..., :-1]], axis=-1)
    curves = np.cumsum(before * came * inverse, axis=-1)
    curves = np.where(enough | (free[0] < 1e-6), curves, np.nan)
    half = curves[0] >= 0.5 - 1e-9
    median = np.where(half.any(axis=1), edges[half.argmax(axis=1)], np.nan)
    sizes = unmixed.visits[:, None], unmixed.patients[:, None]
    found = share_interval(curves[..., edges.searchsorted(horizons)], *sizes)
    keys = pd.MultiIndex.from_product(
        [range(1, len(median) + 1), horizons.tolist()], names=["from", "within"]
    )
    table = pd.DataFrame({key: x.ravel() for key, x in found.items()}, keys).reset_index()
    return table.rename(columns={"estimate": "probability"}).assign(
        median=median.repeat(len(horizons))
    )
