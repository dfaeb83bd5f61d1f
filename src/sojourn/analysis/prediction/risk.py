"""Each cause's cumulative incidence, from a patient's record so far."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from sojourn.analysis.states.intervals import NORMAL_975
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.ahead import MAX_STEPS
from sojourn.data.cohort import Cohort
from sojourn.data.events import CENSORED, Events
from sojourn.data.follow_up import SAME, windows, with_spells
from sojourn.data.options import counted
from sojourn.data.visits.grid import duration
from sojourn.errors import DataError, ModelError
from sojourn.inference.beliefs import Kind, parameter_sets
from sojourn.inference.blocks import split
from sojourn.inference.integrate.choice import integrator
from sojourn.model.estimate import Estimate
from sojourn.model.hazards import CauseHazards
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.parameters import Params
from sojourn.wording import Message

# The interval's width is then right to 9%, or with personal effects, which cost far more, to 16%.
DRAWS, PERSONAL_DRAWS = 60, 20
# Standard deviations from the fitted times at risk, beyond which no fitted patient was at risk.
FAR = 4.0
NODES, WEIGHTS = special.roots_hermitenorm(12)


class Landmark(NamedTuple):
    """Some patients' records as they stood at the times `start`, when they were at risk."""

    data: Cohort
    start: FloatArray


def hazards_of(model: Model) -> CauseHazards:
    """The model's hazards, which it must have."""
    if model.hazards is None:
        raise ModelError(
            "This model was fitted without events, so it has no risks. Read the visits with "
            "{--events} or {--event}, and fit again.",
            code="no-events",
        )
    return model.hazards


def landmark(data: Cohort, at: float | None = None) -> Landmark:
    """At each last visit before any event, or else `at` this long after entry for those at risk."""
    times, known = data.clock.numbers(data.times), data.known_state
    first, events = times[data.starts], data.events
    usable = data.observed | (False if known is None else known >= 0)
    chosen = np.arange(data.patients)
    if events:
        usable &= times <= events.last_visit[data.patient]
        chosen = np.flatnonzero(events.incident | (events.cause == CENSORED))
    if at is not None:
        usable &= times <= (first + at * (1 + 1e-9))[data.patient]
        if events:
            chosen = np.flatnonzero((events.entry <= first + at) & (events.time > first + at))
    lengths = np.maximum.reduceat(np.where(usable, data.position, 0), data.starts) + 1
    if not len(chosen):
        raise DataError(
            "No patient was still free of events at that time. Give an earlier one, or read the "
            "visits without their events."
        )
    start = times[data.starts + lengths - 1] if at is None else first + at
    return Landmark(data.take(chosen, lengths[chosen]), start[chosen])


def risk(estimate: Estimate, data: Cohort, within: Any, at: Any = None) -> pd.DataFrame:
    """By patient, `event` and length `within`: its `probability`, `lower` and `upper`."""
    hazards_of(estimate.model)
    if within is None or not (asked := np.ravel(np.array(within, object)).tolist()):
        raise DataError('Say how far ahead with within=, as in within="5 years".')
    lengths = np.array([duration(each, data.clock, "within") for each in asked])
    records = landmark(data, at and duration(at, data.clock, "at"))
    table = tabulated(estimate, records, lengths, asked)
    if data.clock.dated and not all(isinstance(each, str) for each in asked):
        unit = data.clock.unit or "day"
        table.attrs["notes"] += (f'`within` counts {unit}s. For years, write "5 years".',)
    if absent := data.patients - records.data.patients:
        why = "had their event by entry" if at is None else "were not at risk then"
        table.attrs["notes"] += (f"Left out, as they {why}: {counted(absent, 'patient')}.",)
    return table


def tabulated(
    estimate: Estimate, records: Landmark, lengths: FloatArray, labels: Any
) -> pd.DataFrame:
    """The `incidence` as a table, with these labels for the lengths."""
    (data, start), hazards = records, hazards_of(estimate.model)
    _require_same_origin(hazards, records, lengths.max())
    found = incidence(estimate, records, lengths)
    patient, cause, length = np.indices(found.shape[1:]).reshape(3, -1)
    table = pd.DataFrame(
        {"event": np.take(hazards.causes, cause), "within": pd.Series(labels).to_numpy()[length]}
        | dict(zip(("probability", "lower", "upper"), found.reshape(3, -1), strict=True))
    )
    table.insert(0, data.id_name or "id", data.ids[patient], allow_duplicates=True)
    reach = start + lengths.max() - data.clock.numbers(data.times)[data.starts]
    table.attrs["notes"] = _notes(estimate, reach * hazards.pace(data.clock))
    return table


def _require_same_origin(hazards: CauseHazards, records: Landmark, length: float) -> None:
    """Refuse ages for a trend in the time since entry, and the like."""
    data, start = records
    if not hazards.trend or hazards.clock.dated:
        return
    (centre, spread), first = hazards.trend, data.clock.numbers(data.times)[data.starts]
    origin = first * data.clock.dated
    first, last = ((x - origin) * hazards.pace(data.clock) for x in (first, start + length))
    if (np.maximum(first - centre, centre - last) > FAR * spread).all():
        raise DataError(
            "The hazards were fitted where {fitted:shown} is about {centre:.3g}, and these records "
            "begin at {first:.4g}, far from any fitted patient's. Count {new:shown} from the same "
            "moment as the model does.",
            code="other-origin",
            fitted=hazards.clock.name,
            centre=centre,
            first=first[0],
            new=data.clock.name,
        )


def _notes(estimate: Estimate, reach: FloatArray) -> tuple[str, ...]:
    hazards, notes = hazards_of(estimate.model), []
    if beyond := int((reach > hazards.longest).sum()):
        notes.append(
            f"For {counted(beyond, 'patient')} it looks further from entry than 95% of the fitted "
            "patients were followed, and so carries the fitted trends on."
        )
    if estimate.draws is None and estimate.method != "given":
        notes.append(Message("The fit has no intervals, so nor has a risk. Give {--bootstrap}."))
    return tuple(notes)


def incidence(
    estimate: Estimate, records: Landmark, lengths: FloatArray, draws: int = DRAWS
) -> FloatArray:
    """(3, patients, causes, lengths): the chance at the estimate, and its 95% limits.

    They allow for the parameters alone, as the chance already averages over the patient's state.
    """
    model, (data, start) = estimate.model, records
    hazards = hazards_of(model)
    step = data.clock.period_length
    if model.transition.continuous:
        step = hazards.resolution / hazards.pace(data.clock)
    if (steps := np.ceil(lengths.max() / step - SAME)) > MAX_STEPS:
        raise DataError(f"A risk can be given for at most {MAX_STEPS * step:g} ahead.")
    entry = data.clock.numbers(data.times)[data.starts]
    if data.events:
        entry = np.minimum(np.maximum(entry, data.events.entry), start)
    # The patient is taken to stay free of events, and the filter tells how unlikely that was.
    free = Events(
        name=hazards.column,
        causes=hazards.causes,
        entry=entry,
        time=start + steps * step,
        cause=np.full(data.patients, CENSORED),
        last_visit=start,
        last_row=start,
    )
    sets = [estimate.point]
    if draws and estimate.draws is not None:
        count = min(draws, PERSONAL_DRAWS) if model.personal else draws
        sets += [params for params, _ in parameter_sets(estimate, count)]
    width = model.cells_per_row + len(lengths) * len(hazards.causes)
    blocks = split(model.followed(data, free, start), width)
    found = parallel_map(partial(_block, model, sets, lengths), blocks, "Working out risks")
    return np.concatenate(found, axis=1)


def _block(model: Model, sets: list[Params], lengths: FloatArray, data: Cohort) -> FloatArray:
    assert data.events is not None
    start, (begins, ends) = data.events.last_visit, windows(data)
    counts = np.add.reduceat(begins <= start[data.patient], data.starts, dtype=np.int64)
    past = data.take(np.arange(data.patients), counts)
    so_far = Prepared(model, with_spells(past, replace(data.events, time=start)))
    ahead, now = Prepared(model, data), data.starts + counts - 1
    # The rows from the present one on, with the last repeated where a patient has fewer.
    rows = now[:, None] + np.arange((data.ends - now).max())
    real, rows = rows < data.ends[:, None], np.minimum(rows, data.ends[:, None] - 1)
    begins = np.maximum(begins[rows], start[:, None])
    spans = np.maximum(np.minimum(ends[rows], data.events.time[:, None]) - begins, 0) * real
    passed = (start[:, None] + lengths)[:, None] - begins[..., None]
    shares = np.clip(passed / np.maximum(spans, 1e-300)[..., None], 0, 1)
    exposure = spans * hazards_of(model).pace(data.clock)
    curves = []
    for params in sets:
        # The present row's visit has been seen, so its rest is judged by a record that ends there.
        first = _failing(so_far, params, "filtered", past.ends[:, None] - 1, exposure[:, :1])
        later = _failing(ahead, params, "predicted", rows[:, 1:], exposure[:, 1:])
        curves.append(_accumulated(np.concatenate([first, later], axis=1), shares))
    point, odds = curves[0], special.logit(np.clip(curves, 1e-12, 1 - 1e-12))
    margin = NORMAL_975 * odds[1:].std(axis=0, ddof=1) if len(odds) > 2 else np.nan
    lower, upper = special.expit(odds[0] - margin), special.expit(odds[0] + margin)
    return np.array([point, np.minimum(lower, point), np.maximum(upper, point)])


def _failing(
    prepared: Prepared, params: Params, kind: Kind, rows: IntArray, exposure: FloatArray
) -> FloatArray:
    """(*rows.shape, causes): each cause's chance in these spells, given none before."""
    model = prepared.model
    hazards, found = hazards_of(model), np.zeros(())
    for belief in integrator(model).beliefs(prepared, params, kind):
        logs = np.minimum(prepared.log_hazards(belief.params)[rows], 100)
        expected = np.exp(logs) * exposure[..., None, None]
        if (variance := belief.params.get(hazards.variance_key)) is not None:
            frailty = np.exp(np.sqrt(variance[rows])[..., None] * NODES)
            failed = -np.expm1(-expected[..., None] * frailty) @ WEIGHTS / WEIGHTS.sum()
            expected = -np.log1p(-np.minimum(failed, 1 - 1e-15))
        chances = expected * special.exprel(-expected.sum(axis=-1, keepdims=True))
        found = found + np.einsum(
            "...s,...sc->...c", prepared.by_state(belief.inner[rows]), chances
        )
    return found


def _accumulated(failing: FloatArray, shares: FloatArray) -> FloatArray:
    """(patients, causes, lengths), from (patients, rows, causes) and the rows' shares in each."""
    total = np.minimum(failing.sum(axis=2, keepdims=True), 1 - 1e-15)
    spent = -np.log1p(-total) * shares
    falls = np.exp(spent - spent.cumsum(axis=1)) * -np.expm1(-spent)
    return np.asarray((failing / np.maximum(total, 1e-300)).mT @ falls)
