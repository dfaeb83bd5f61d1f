"""The risks of events in a cohort's results."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from sojourn.analysis.prediction import risk as risks
from sojourn.analysis.prediction.risk_record import Record, track_record
from sojourn.analysis.states.summary import hazard_priors, interval
from sojourn.arrays import FloatArray
from sojourn.data.clock import DAYS, Clock, Unit
from sojourn.data.cohort import Cohort
from sojourn.data.events import CENSORED
from sojourn.data.follow_up import before_events
from sojourn.data.visits.grid import duration
from sojourn.errors import DataError
from sojourn.model.estimate import Estimate
from sojourn.parameters import Params

# The horizons that people quote, in days. The longest within half the follow-up is the default.
USUAL = np.array([7, 14, 28, *(DAYS["month"] * np.array([3, 6, 12, 24, 36, 60]))])
# Points on each patient's curve, and the landmarks as shares of the horizon.
POINTS, LANDMARKS = 5, (0.2, 0.6)
# An AUC from fewer events has a standard error above 0.1. Past so many patients it is settled.
FEWEST_EVENTS, MOST_PATIENTS = 10, 3000


@dataclass(frozen=True, eq=False, kw_only=True)
class Risks:
    """Lengths of time are in the `unit`, which is None where that of the data is not known.

    Attributes:
        within: The horizon.
        table: For each patient who has had no event: by `event` and `within`, from their last
            visit, the `probability` with `lower` and `upper`. None if there is no such patient.
        ratios: By `event`, the hazard ratio (`estimate`, `lower`, `upper`) for `per` more of each
            `term`, whose `kind` is "state", "term" or "level".
        record: How well the risks did on held-out patients, where there were events enough.
        tested: Whether such a record was sought, as it is not for a saved model's new patients.
    """

    unit: Unit | None
    within: float
    table: pd.DataFrame | None
    notes: tuple[str, ...]
    ratios: pd.DataFrame
    record: Record | None = None
    tested: bool = False


def require_horizon(within: float | str | None, data: Cohort, modelled: bool) -> None:
    """Refuse one that cannot be used."""
    if within is not None and duration(within, data.clock, "within") and not modelled:
        raise DataError(
            "{--within} is for the risks of events, and the model has none. Fit it with "
            "{--events} or {--event}.",
            code="no-events",
        )


def risks_of(estimate: Estimate, data: Cohort, within: float | str | None) -> Risks | None:
    """For any patients, under a model that may have hazards."""
    require_horizon(within, data, bool(estimate.with_hazards))
    if (joint := estimate.with_hazards) is None:
        return None
    hazards = risks.hazards_of(joint.model)
    longest = hazards.longest / hazards.pace(data.clock)
    length = (
        _usual(longest, data.clock) if within is None else duration(within, data.clock, "within")
    )
    unit, size = _unit(length, data.clock)
    free = (
        np.flatnonzero(data.events.cause == CENSORED) if data.events else np.arange(data.patients)
    )
    table, lengths = None, length * np.arange(1, POINTS + 1) / POINTS
    if len(free):
        table = risks.tabulated(joint, risks.landmark(data.take(free)), lengths, lengths / size)
    notes = () if table is None else table.attrs["notes"]
    return Risks(unit=unit, within=length / size, table=table, notes=notes, ratios=_ratios(joint))


def with_record(found: Risks, estimate: Estimate, data: Cohort, seed: int) -> Risks:
    """With the track record on the fitted patients, at each landmark that enough events follow."""
    joint, data = estimate.with_hazards, before_events(data).sample(MOST_PATIENTS, seed)
    assert joint is not None
    assert data.events is not None
    own = data.clock.unit_days
    size = DAYS[found.unit] / own if found.unit and own else 1.0
    first, within = data.clock.numbers(data.times)[data.starts], found.within * size
    times = (data.events.time - first)[data.events.incident]
    landmarks = [
        at
        for at in (share * within for share in LANDMARKS)
        if ((times > at) & (times <= at + within)).sum() >= FEWEST_EVENTS
        and (data.events.time - first > at + within).sum() >= FEWEST_EVENTS
    ]
    found = replace(found, tested=True)
    if not landmarks:
        return found
    record = track_record(joint, data, within, landmarks, seed)
    enough = record.scores[record.scores["events"] >= FEWEST_EVENTS][["at", "event"]]
    kept = (each.merge(enough).assign(at=lambda x: x["at"] / size) for each in record)
    return replace(found, record=Record(*kept) if len(enough) else None)


def _usual(longest: float, clock: Clock) -> float:
    usual = np.outer(10.0 ** np.arange(-6, 12), [1, 2, 5]).ravel()
    if (days := clock.unit_days) and longest * days >= 2 * USUAL[0]:
        usual = USUAL / days
    return float(usual[max(int((usual <= longest / 2).sum()) - 1, 0)])


def _unit(length: float, clock: Clock) -> tuple[Unit | None, float]:
    """The longest unit of which the length is a whole number, and its size in the clock's."""
    if not (days := clock.unit_days):
        return None, 1.0
    for unit, size in reversed(DAYS.items()):
        count = length * days / size
        if count > 0.5 and abs(count - round(count)) < 1e-3:
            return unit, size / days
    return next(unit for unit, size in DAYS.items() if size == days), 1.0


def _ratios(estimate: Estimate) -> pd.DataFrame:
    causes = risks.hazards_of(estimate.model).causes
    limits = partial(interval, estimate, scale="plain", priors=hazard_priors(estimate))
    tables = [
        pd.DataFrame({"event": causes, "kind": kind, "term": term, "per": per}).assign(
            **{name: np.exp(x) for name, x in limits(quantity).items()}
        )
        for kind, term, per, quantity in _contrasts(estimate)
    ]
    columns = ["event", "kind", "term", "per", "estimate", "lower", "upper"]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def _contrasts(estimate: Estimate) -> Iterator[tuple[str, str, float, partial[FloatArray]]]:
    hazards = risks.hazards_of(estimate.model)
    for state in range(1, hazards.states):
        yield "state", str(state + 1), 1.0, partial(_between_states, state)
    named = [
        ("term", "hazard_by", hazards.terms.names, hazards.terms.scale),
        ("level", "hazard_level", hazards.predictors, hazards.units),
    ]
    for kind, name, terms, sizes in named:
        for at, (term, size) in enumerate(zip(terms, sizes, strict=True)):
            # A level is on a transformed scale, so a round number of units would mislead.
            per = float(size) if kind == "level" else _round_step(size)
            yield kind, term, per, partial(_slope, name, at, per)


def _round_step(sd: float) -> float:
    """A power of ten near it, but 1 for a category, whose sd is at most a half."""
    return 1.0 if 0.05 < sd <= 1 else float(10 ** np.round(np.log10(sd)))


def _between_states(state: int, sets: Params) -> FloatArray:
    return np.asarray(np.log(sets["hazard"][:, state] / sets["hazard"][:, 0]))


def _slope(name: str, at: int, per: float, sets: Params) -> FloatArray:
    return per * sets[name][..., at]
