"""The course that the moves imply: where patients will be, and when they reach a state."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from sojourn.analysis.states.projection import Projection
from sojourn.analysis.states.summary import interval, parameter_interval
from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.ahead import MAX_STEPS
from sojourn.data.limits import require_count
from sojourn.errors import DataError
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.parameters import Params

MOST_TIMES = 1000  # every draw holds a matrix for each
At: TypeAlias = Mapping[str, Any] | None


def occupancy(
    estimate: Estimate, times: Any, reaching: int | None = None, at: At = None
) -> pd.DataFrame:
    """Pr(in `state` after `time` periods), for one who has just entered the state `from`.

    With `reaching`, the chance of having been in that state at any moment by then.
    """
    projection, states = Projection.of(estimate.model, at), np.arange(estimate.model.states) + 1
    periods = stated_periods(times, projection.chain.continuous)
    if reaching is not None:
        require_count("state", reaching, 1, len(states))
    goal = states == reaching
    kept = goal if goal.any() else ~goal
    shares = for_each(lambda params: projection.occupancy(params, periods, goal)[..., kept])
    cells = [states.tolist(), periods.tolist(), states[kept].tolist()]
    keys = pd.MultiIndex.from_product(cells, names=["from", "time", "state"])
    return pd.DataFrame(
        interval(estimate, shares, "logit", projection.draws), index=keys
    ).reset_index()


def time_to(estimate: Estimate, state: int, at: At = None) -> pd.DataFrame:
    """From each other state: the chance of ever reaching `state`, and the mean periods if so."""
    projection, states = Projection.of(estimate.model, at), estimate.model.states
    require_count("state", state, 1, states)
    passage = for_each(partial(projection.passage, goal=np.arange(states) == state - 1))
    chance = interval(estimate, lambda params: passage(params)[:, 0], "logit", projection.draws)
    mean = interval(estimate, lambda params: passage(params)[:, 1], "signed", projection.draws)
    names = {"estimate": "probability", "lower": "probability_lower", "upper": "probability_upper"}
    table = pd.DataFrame(
        {"from": np.arange(1, states + 1)} | mean | {names[key]: chance[key] for key in names}
    )
    return table[table["from"] != state].reset_index(drop=True)


def time_in(estimate: Estimate, within: float | None = None, at: At = None) -> pd.DataFrame:
    """The mean periods spent in each `state` after entering `from`, in all or `within` so many."""
    projection, states = Projection.of(estimate.model, at), np.arange(estimate.model.states) + 1
    horizon = _horizon(projection, within)
    spent = for_each(partial(projection.time_in, within=horizon))
    keys = pd.MultiIndex.from_product([states.tolist()] * 2, names=["from", "state"])
    table = pd.DataFrame(interval(estimate, spent, "signed", projection.draws), keys).reset_index()
    return table[table["from"] <= estimate.model.living].reset_index(drop=True)


def life_expectancy(estimate: Estimate, within: float | None = None, at: At = None) -> pd.DataFrame:
    """The mean periods lived after entering each state. An observed final state is a death."""
    model, projection = estimate.model, Projection.of(estimate.model, at)
    horizon, living = _horizon(projection, within), np.arange(model.states) < model.living
    if living.all() and model.emission.labels_fixed and not model.hazards:
        living = ~final_states(model)
    if living.all() or not living.any():
        raise DataError(
            "No state of the model is death. Name it with {--death}, or for the time until another "
            "state use time_to().",
            code="no-death-state",
        )
    lived = for_each(lambda params: projection.time_in(params, horizon)[living][:, living].sum(1))
    columns = interval(estimate, lived, "signed", projection.draws)
    return pd.DataFrame({"from": np.flatnonzero(living) + 1} | columns)


def final_states(model: Model) -> BoolArray:
    """Those from which no move is allowed."""
    return np.isinf(model.transition.mean_stay(model.unpack(np.zeros(model.size))))


def _horizon(projection: Projection, within: float | None) -> float:
    if within is None:
        return np.inf
    periods = stated_periods(within, projection.chain.continuous, "within")
    if len(periods) > 1 or not periods[0]:
        raise DataError(f"`within` must be one positive number of periods, not {within!r}.")
    return float(periods[0])


def ratios(estimate: Estimate, readable: bool = False) -> pd.DataFrame:
    """Each term's hazard ratio on each move, or in discrete time its odds ratio against staying.

    They are for one unit, which of a dose in mg rounds to 1. `readable` ones are for `per` units:
    the largest power of ten, from 1, within the term's standard deviation.
    """
    if not estimate.model.transition.terms.names:
        raise DataError("The model has no covariates on its moves. Give them with `by`.")
    axes = estimate.model.layout["by"]
    columns = parameter_interval(estimate, "by")
    keys = pd.MultiIndex.from_product(list(axes.values()), names=["from", "to", "term"])
    transition = estimate.model.transition
    # Packed effects are for one standard deviation of their term.
    unit = transition.unpack(np.ones(len(transition.pack(estimate.point))))["by"].ravel()
    free = np.flatnonzero(unit)
    free = free[np.argsort(free % len(axes["term"]), kind="stable")]
    per = 10 ** np.maximum(np.floor(-np.log10(unit[free])), 0) if readable else 1.0
    table = keys[free].to_frame(index=False)[["term", "from", "to"]]
    with np.errstate(over="ignore"):
        table = table.assign(**{name: np.exp(per * logs[free]) for name, logs in columns.items()})
    return table.assign(per=per) if readable else table


def stated_periods(times: Any, continuous: bool, option: str = "times") -> FloatArray:
    """The user's numbers of periods, checked."""
    periods = pd.to_numeric(pd.Series(np.ravel(times)), errors="coerce").to_numpy(float, copy=True)
    wrong = ~(np.isfinite(periods) & (periods >= 0))
    if not continuous:
        wrong |= (periods != np.rint(periods)) | (periods > MAX_STEPS)
    if wrong.any() or not 1 <= len(periods) <= MOST_TIMES:
        kind = (
            "numbers of periods from 0" if continuous else f"whole numbers from 0 to {MAX_STEPS:,}"
        )
        raise DataError(f"`{option}` must be up to {MOST_TIMES:,} {kind}.")
    return periods


def for_each(function: Callable[[Params], FloatArray]) -> Callable[[Params], FloatArray]:
    """A function of one set of parameters as one of a stack."""

    def stacked(sets: Params) -> FloatArray:
        each = zip(*sets.values(), strict=True)
        return np.array([function(dict(zip(sets, values, strict=True))) for values in each])

    return stacked
