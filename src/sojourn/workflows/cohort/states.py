"""What the states are, who is in them, and how patients move between them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sojourn.analysis.states.prevalence import elapsed_periods
from sojourn.analysis.states.stays import durations, sojourn
from sojourn.analysis.states.summary import interval, parameter_interval
from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.inference.beliefs import beliefs
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.workflows.cohort.expected import VISITS, Scenario, measures, typical_rows

# As many bars and points as a figure can show: on a grid, off one, and along a curve.
MOST_TIMES, IRREGULAR_TIMES, LONGEST_CURVE = 60, 16, 5000
# Times the follow-up: an upper limit on a stay beyond this is no limit at all.
FAR = 10
# Under a course each state has only its share of the visits, so more are needed.
COURSE_VISITS = 4 * VISITS
PROFILES = "profiles"


def first_and_last(data: Cohort) -> tuple[IntArray, IntArray]:
    """Each patient's first and last visit, or their first and last row if they have none."""
    rows = np.flatnonzero(data.observed)
    first, last = data.starts.copy(), data.ends - 1
    first[data.patient[rows[::-1]]] = rows[::-1]
    last[data.patient[rows]] = rows
    return first, last


def state_table(
    estimate: Estimate, data: Cohort, probability: FloatArray, dead: BoolArray, followed: float
) -> pd.DataFrame:
    """Each state's share of visits, mean stay and stability. A `dead` row is no visit.

    `followed` is the longest follow-up in the fitted cohort, or 0 if that is not known.
    """
    first, last = first_and_last(data)
    per = reading_unit(estimate.model, data.clock)[1]
    stay, lower, upper = durations(estimate)[["estimate", "lower", "upper"]].to_numpy().T * per
    outlasts = stay > followed if followed else upper > FAR**2 * lower
    counted = np.asarray(data.observed & ~dead, float)
    if estimate.model.transition.times_moves and len(data) > data.patients:
        # Rows are then moves, and what a state holds is its share of the time.
        counted = np.diff(elapsed_periods(estimate.model, data), append=0).clip(0) * ~dead
    return pd.DataFrame(
        {
            "state": np.arange(1, len(stay) + 1),
            "share": counted @ probability / counted.sum(),
            "entry": probability[first].mean(axis=0),
            "last": probability[last].mean(axis=0),
            "stay": stay,
            "lower": lower,
            "upper": np.where(upper > FAR * (followed or np.inf), np.inf, upper),
            "outlasts": outlasts & np.isfinite(stay),
            "stability": estimate.extras.get("stability", np.nan),
        }
    )


def stay_unit(model: Model, clock: Clock) -> str:
    """What the model counts stays in: its own period, or off a grid the unit of its times."""
    own = model.clock if model.clock is not None and model.transition.continuous else clock
    return own.period if own.step is not None else own.unit or "time unit"


def reading_unit(model: Model, clock: Clock) -> tuple[str, float]:
    """What a reader counts stays in (months, not 6-month periods), and how many make a period."""
    unit = stay_unit(model, clock)
    size, _, name = unit.removesuffix(" period").rpartition("-")
    return (name, float(size)) if size else (unit, 1.0)


def survivor(estimate: Estimate, data: Cohort) -> pd.DataFrame:
    """Pr(stay > step), for about as long as anyone was followed."""
    table = sojourn(
        estimate, int(np.clip(elapsed_periods(estimate.model, data).max(), 4, LONGEST_CURVE))
    )
    return table.assign(step=table["step"] * reading_unit(estimate.model, data.clock)[1])


def profiles(estimate: Estimate, data: Cohort) -> pd.DataFrame:
    """Each state's expected outcomes under the same covariates, with `attrs["zeroed"]` at 0."""
    model = estimate.model
    zeroed = _zeroed(model, data)
    if model.course:
        zeroed, (mean, variance) = with_profiles(estimate, data).facts[PROFILES]
    else:
        scenario = Scenario(model, data, typical_rows(data), dict.fromkeys(zeroed, 0.0))
        mean, variance = scenario.moments(estimate.point).mean(axis=1)[:, : model.living]
    # The scale is the model's own, so that a few new patients do not set it.
    weights = None if estimate.occupancy is None else estimate.occupancy[: model.living]
    departure = mean - np.average(mean, axis=0, weights=weights)
    scale = np.sqrt(np.average(variance + departure**2, axis=0, weights=weights))
    cells = {"mean": mean, "standardised": departure / np.where(scale > 0, scale, 1.0)}
    keys = pd.MultiIndex.from_product(
        [range(1, model.states + 1), measures(data).names], names=["state", "outcome"]
    )
    table = pd.DataFrame({name: x.ravel() for name, x in cells.items()}, keys[: mean.size])
    table = table.reindex(keys).reset_index()
    table.attrs["zeroed"] = list(zeroed)
    return table


def _zeroed(model: Model, data: Cohort) -> list[str]:
    used = [name for name in dict.fromkeys(model.outcome_covariates) if name in data.covariates]
    return [name for name in used if (data.covariates[name][data.observed] == 0).any()]


def with_profiles(estimate: Estimate, fitted: Cohort) -> Estimate:
    """A course with its states as these patients showed them, which is saved for new patients."""
    if not estimate.model.course or PROFILES in estimate.facts:
        return estimate
    zeroed = _zeroed(estimate.model, fitted)
    found = tuple(zeroed), _as_visited(estimate, fitted, zeroed)
    return replace(estimate, facts=estimate.facts | {PROFILES: found})


def _as_visited(estimate: Estimate, data: Cohort, zeroed: list[str]) -> FloatArray:
    """(2, living states, outcomes): the means and variances of the visits in each state.

    A state that sets a pace has no level of its own, only those that its patients have reached.
    """
    model, data = estimate.model, data.sample(VISITS, 0)
    prepared, rows = Prepared(model, data), typical_rows(data, COURSE_VISITS)
    (belief,) = beliefs(estimate, prepared, "smoothed", 0)
    params, inner = belief.at(rows)
    weights = prepared.by_state(inner)[:, : model.living, None] + 1e-12
    weights /= weights.sum(axis=0)
    scenario = Scenario(model, data, rows, dict.fromkeys(zeroed, 0.0))
    means, variances = scenario.moments(params)[:, :, : model.living]
    mean = (weights * means).sum(axis=0)
    return np.array([mean, (weights * (variances + (means - mean) ** 2)).sum(axis=0)])


def moves(estimate: Estimate) -> pd.DataFrame:
    """The chance of each move that happens, or in continuous time its rate."""
    name = "intensity" if estimate.model.transition.continuous else "transition"
    origin, target = np.indices(estimate.point[name].shape) + 1
    columns = parameter_interval(estimate, name)
    if mixture := estimate.model.subtypes:
        columns = interval(
            estimate, mixture.moves, estimate.model.parameters[name].constraint.scale
        )
    table = pd.DataFrame({"state": origin.ravel(), "to": target.ravel()} | columns)
    return table[(estimate.point[name].ravel() > 0) | (table["upper"] > 0)].reset_index(drop=True)


def occupancy(model: Model, data: Cohort, probability: FloatArray) -> pd.DataFrame:
    """The share in each state of those seen at each time since entry, pooled if there are many."""
    elapsed = elapsed_periods(model, data)[data.observed]
    if data.clock.step is None:
        width = float(f"{elapsed.max() / IRREGULAR_TIMES:.1g}") or 1.0
    else:
        width = max(np.ceil(elapsed.max() / MOST_TIMES), 1.0)
    time = np.rint(elapsed / width) * width * reading_unit(model, data.clock)[1]
    names = [f"p_{state + 1}" for state in range(model.states)]
    table = pd.DataFrame(probability[data.observed], columns=names).groupby(time).mean()
    table.insert(0, "patients", pd.Series(data.patient[data.observed]).groupby(time).nunique())
    if model.transition.deaths is not None:
        died = _died_by(model, data, table.index.to_numpy() / reading_unit(model, data.clock)[1])
        living = table[names[: model.living]]
        shares = living.div(living.sum(axis=1), axis=0).ffill().fillna(0).to_numpy()
        table[names] = np.column_stack([shares * (1 - died.sum(axis=1, keepdims=True)), died])
    return table.rename_axis("time").reset_index()


def _died_by(model: Model, data: Cohort, times: FloatArray) -> FloatArray:
    """(times, deaths): the Aalen-Johansen share who have died, of each cause, by these times."""
    assert model.transition.deaths is not None
    last = data.ends - 1
    end, state = elapsed_periods(model, data)[last], model.transition.deaths.states(data)[last]
    order = np.lexsort((state < model.living, end))  # at one time, deaths come before leaving
    causes = state[order, None] == np.arange(model.living, model.states)
    hazard = causes / np.arange(len(end), 0, -1)[:, None]
    alive = np.cumprod(np.append(1, 1 - hazard.sum(axis=1)))[:-1]
    died = np.pad(np.cumsum(alive[:, None] * hazard, axis=0), ((1, 0), (0, 0)))
    return np.asarray(died[np.searchsorted(end[order], times, "right")])
