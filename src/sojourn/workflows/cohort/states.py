"""What the states are, who is in them, and how patients move between them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sojourn.analysis.checks.dropout import since_entry
from sojourn.analysis.states.stays import durations, sojourn
from sojourn.analysis.states.summary import parameter_interval
from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.data.options import listed
from sojourn.model.chains.intensities import ContinuousChain
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.workflows.cohort.expected import Scenario, measures, typical_rows

MOST_TIMES = 60
LONGEST_CURVE = 5000
IRREGULAR_TIMES = 16


def first_and_last(data: Cohort) -> tuple[IntArray, IntArray]:
    """Each patient's first and last visit, or their first and last row if they have none."""
    rows = np.flatnonzero(data.observed)
    first, last = data.starts.copy(), data.ends - 1
    first[data.patient[rows[::-1]]] = rows[::-1]
    last[data.patient[rows]] = rows
    return first, last


def state_table(
    estimate: Estimate, data: Cohort, probability: FloatArray, dead: BoolArray
) -> pd.DataFrame:
    """Each state's share of visits, mean stay and stability. A `dead` row is no visit."""
    first, last = first_and_last(data)
    stays, per = durations(estimate), reading_unit(estimate.model, data.clock)[1]
    return pd.DataFrame(
        {
            "state": stays["state"],
            "share": probability[data.observed & ~dead].mean(axis=0),
            "entry": probability[first].mean(axis=0),
            "last": probability[last].mean(axis=0),
            "stay": stays["estimate"] * per,
            "lower": stays["lower"] * per,
            "upper": stays["upper"] * per,
            "stability": estimate.extras.get("stability", np.nan),
        }
    )


def stay_unit(model: Model, clock: Clock) -> str:
    """What the model counts stays in: its own period, or off a grid the unit of its times."""
    own = model.clock if model.clock is not None and "intensity" in model.layout else clock
    return own.period if own.step is not None else own.unit or "time unit"


def reading_unit(model: Model, clock: Clock) -> tuple[str, float]:
    """What a reader counts stays in (months, not 6-month periods), and how many make a period."""
    unit = stay_unit(model, clock)
    size, _, name = unit.removesuffix(" period").rpartition("-")
    return (name, float(size)) if size else (unit, 1.0)


def _elapsed(model: Model, data: Cohort) -> FloatArray:
    """Each row's time since entry, in the model's periods."""
    if not isinstance(model.transition, ContinuousChain):
        return since_entry(data)
    off_grid = replace(data, clock=replace(data.clock, step=None))
    return since_entry(off_grid) / model.transition.period


def survivor(estimate: Estimate, data: Cohort) -> pd.DataFrame:
    """Pr(stay > step), for about as long as anyone was followed."""
    table = sojourn(estimate, int(np.clip(_elapsed(estimate.model, data).max(), 4, LONGEST_CURVE)))
    return table.assign(step=table["step"] * reading_unit(estimate.model, data.clock)[1])


def profiles(estimate: Estimate, data: Cohort) -> tuple[pd.DataFrame, str]:
    """Each state's expected outcomes under the same covariates, and a sentence that says which."""
    emission = estimate.model.emission
    used = [name for name in dict.fromkeys(emission.covariates) if name in data.covariates]
    zeroed = [name for name in used if (data.covariates[name][data.observed] == 0).any()]
    scenario = Scenario(emission, data, typical_rows(data), dict.fromkeys(zeroed, 0.0))
    mean, own = scenario.expected(estimate.point).mean(axis=0), measures(data)
    mean[estimate.model.living :] = np.nan
    table = pd.DataFrame(
        {
            "state": np.repeat(np.arange(1, len(mean) + 1), len(own.names)),
            "outcome": own.names * len(mean),
            "mean": mean.ravel(),
            "standardised": ((mean - own.centre) / own.scale).ravel(),
        }
    )
    clauses = ["What each state expects of each outcome"]
    if emission.personal:
        clauses.append("for a typical patient")
    if zeroed:
        clauses.append(f"with {listed(zeroed)} at 0")
    if others := [name for name in dict.fromkeys(emission.covariates) if name not in zeroed]:
        clauses.append(f"averaged over the cohort's values of {listed(others)}")
    return table, ", ".join(clauses) + "."


def moves(estimate: Estimate, clock: Clock) -> tuple[pd.DataFrame, str]:
    """The chance or rate of each move that happens, and a sentence that says which."""
    continuous = "intensity" in estimate.model.layout
    name = "intensity" if continuous else "transition"
    point = estimate.point[name]
    origin, target = np.indices(point.shape) + 1
    columns = parameter_interval(estimate, name)
    table = pd.DataFrame({"state": origin.ravel(), "to": target.ravel()} | columns)
    text = f"The chance of each move in one {clock.period}"
    if continuous:
        own = estimate.model.clock or clock
        text = f"The rate of each move per {'day' if own.dated else own.unit or 'time unit'}"
    if terms := estimate.model.transition.covariates:
        text += f", before the effects of {listed(dict.fromkeys(terms))}"
    return table[(table["estimate"] > 0) | (table["upper"] > 0)].reset_index(drop=True), text + "."


def occupancy(model: Model, data: Cohort, probability: FloatArray) -> pd.DataFrame:
    """The share in each state of those seen at each time since entry, pooled if there are many."""
    elapsed = _elapsed(model, data)[data.observed]
    if data.clock.step is None:
        width = float(f"{elapsed.max() / IRREGULAR_TIMES:.1g}") or 1.0
    else:
        width = max(np.ceil(elapsed.max() / MOST_TIMES), 1.0)
    time = np.rint(elapsed / width) * width * reading_unit(model, data.clock)[1]
    names = [f"p_{state + 1}" for state in range(model.states)]
    table = pd.DataFrame(probability[data.observed], columns=names).groupby(time).mean()
    table.insert(0, "patients", pd.Series(data.patient[data.observed]).groupby(time).nunique())
    return table.rename_axis("time").reset_index()
