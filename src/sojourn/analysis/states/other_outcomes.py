"""Outcomes outside the model, by state: how common they are, and how soon they come."""

import numpy as np
import pandas as pd

from sojourn.analysis.states.doubt import Decoded
from sojourn.analysis.states.occupancy import stated_periods
from sojourn.analysis.states.prevalence import round_periods
from sojourn.analysis.states.unmixing import Unmixing, mean_interval, rate_interval, share_interval
from sojourn.analysis.states.waits import Waits, causes, columns, from_visits, rates_of, waits_for
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.data.options import Names, several
from sojourn.errors import DataError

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


def by_state(decoded: Decoded, names: list[str]) -> pd.DataFrame:
    """By `outcome` and `state`: a column's "mean" or "share", or an event's "rate" a period.

    An event counts against the state at the patient's latest visit.
    """
    tables = []
    for name in names:
        if name in causes(decoded.data):
            tables.append(_rates(decoded, name))
        else:
            tables += [_means(decoded, *each) for each in columns(decoded.data, name).items()]
    return pd.concat(tables, ignore_index=True)


def _rates(decoded: Decoded, name: str) -> pd.DataFrame:
    waits = waits_for(decoded.estimate, decoded.data, name)
    rates, exposure = rates_of(from_visits(decoded, waits), waits)
    rates = decoded.widened(lambda other: rates_of(from_visits(other, waits), waits)[0], rates)
    return _table(name, "rate", rate_interval(rates, exposure))


def _means(decoded: Decoded, name: str, values: FloatArray) -> pd.DataFrame:
    data, living = decoded.data, decoded.estimate.model.living
    alive = data.observed | (
        False if data.known_state is None else (data.known_state >= 0) & (data.known_state < living)
    )
    if not len(rows := np.flatnonzero(alive & ~np.isnan(values))):
        raise DataError("No visit tells anything of {name:shown}.", code="no-visits", name=name)

    def unmixing(each: Decoded) -> Unmixing:
        return Unmixing(data, rows, each.smoothed[rows, :living], each.resamples)

    own, unmixed = values[rows], unmixing(decoded)
    means = decoded.widened(lambda other: unmixing(other).means(own), unmixed.means(own))[..., 0]
    if np.isin(own, (0, 1)).all():
        return _table(name, "share", share_interval(means, unmixed.visits, unmixed.patients))
    found = mean_interval(means, unmixed.patients)
    return _table(name, "mean", {key: x.clip(own.min(), own.max()) for key, x in found.items()})


def _table(outcome: str, measure: str, found: dict[str, FloatArray]) -> pd.DataFrame:
    states = np.arange(len(found["estimate"])) + 1
    return pd.DataFrame({"outcome": outcome, "state": states, "measure": measure} | found)


def _incidence(unmixed: Unmixing, waits: Waits, edges: FloatArray) -> FloatArray:
    """(1 + resamples, states, edges)."""
    # The censored are at risk up to the last edge that they reach, and the others to the next.
    step = np.where(
        waits.came | waits.rival,
        edges.searchsorted(waits.length) + 1,
        edges.searchsorted(waits.length, "right"),
    )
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
    return np.where(enough | (free[0] < 1e-6), curves, np.nan)


def time_until(decoded: Decoded, name: str, within: object = None) -> pd.DataFrame:
    """From a visit in each state: the outcome's chance `within` some periods, and its `median`.

    This is Aalen and Johansen's cumulative incidence, with deaths and other events as rivals.
    """
    estimate, data = decoded.estimate, decoded.data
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
    unmixed = from_visits(decoded, waits)
    curves = decoded.widened(
        lambda other: _incidence(from_visits(other, waits), waits, edges),
        _incidence(unmixed, waits, edges),
    )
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
