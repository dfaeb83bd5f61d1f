"""The course that the moves imply: where patients will be, and when they reach a state."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.states.summary import interval
from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.ahead import MAX_STEPS
from sojourn.errors import DataError
from sojourn.inference.em import require_count
from sojourn.kernels.exponential import exponentials
from sojourn.model.chains.base import Transition
from sojourn.model.estimate import Estimate
from sojourn.parameters import Params

COURSE_DRAWS = 1000
MOST_TIMES = 1000


def taken_at(estimate: Estimate, covariates: Mapping[str, Any] | None) -> Estimate:
    """The estimate with stays and occupancy at these covariates of the moves, not their means."""
    if covariates is None:
        return estimate
    model = estimate.model
    return replace(estimate, model=replace(model, transition=model.transition.at(covariates)))


def occupancy(estimate: Estimate, times: Any, reaching: int | None = None) -> pd.DataFrame:
    """Pr(in `state` after `time` periods), for one who has just entered the state `from`.

    With `reaching`, the chance of having been in that state at any moment by then.
    """
    transition, states = estimate.model.transition, estimate.model.states
    periods = _periods(times, transition.continuous)
    kept = np.arange(states)
    if reaching is not None:
        require_count("state", reaching, 1, states)
        kept = np.array([reaching - 1])
    shares = _for_each(partial(_occupancy, transition, periods, reaching))
    columns = interval(estimate, lambda params: shares(params)[..., kept], "logit", COURSE_DRAWS)
    cells = [np.arange(1, states + 1), periods, kept + 1]
    keys = pd.MultiIndex.from_product(cells, names=["from", "time", "state"])
    return pd.DataFrame(columns, index=keys).reset_index()


def time_to(estimate: Estimate, state: int) -> pd.DataFrame:
    """From each other state: the chance of ever reaching `state`, and the mean periods if so."""
    transition, states = estimate.model.transition, estimate.model.states
    require_count("state", state, 1, states)
    passage = _for_each(partial(_passage, transition, state - 1))
    chance = interval(estimate, lambda params: passage(params)[:, 0], "logit", COURSE_DRAWS)
    mean = interval(estimate, lambda params: passage(params)[:, 1], "signed", COURSE_DRAWS)
    names = {"estimate": "probability", "lower": "probability_lower", "upper": "probability_upper"}
    table = pd.DataFrame(
        {"from": np.arange(1, states + 1)} | mean | {names[key]: chance[key] for key in names}
    )
    return table[table["from"] != state].reset_index(drop=True)


def ratios(estimate: Estimate, readable: bool = False) -> pd.DataFrame:
    """Each term's hazard ratio on each move, or in discrete time its odds ratio against staying.

    They are for one unit, which of a dose in mg rounds to 1. `readable` ones are for `per` units:
    the largest power of ten, from 1, within the term's standard deviation.
    """
    if "by" not in estimate.model.layout:
        raise DataError("The model has no covariates on its moves. Give them with `by`.")
    axes = estimate.model.layout["by"]
    columns = interval(estimate, lambda params: params["by"], "plain")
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


def _periods(times: Any, continuous: bool) -> FloatArray:
    periods = pd.to_numeric(pd.Series(np.ravel(times)), errors="coerce").to_numpy(float, copy=True)
    wrong = ~(np.isfinite(periods) & (periods >= 0))
    if not continuous:
        wrong |= (periods != np.rint(periods)) | (periods > MAX_STEPS)
    if wrong.any() or not 1 <= len(periods) <= MOST_TIMES:
        kind = (
            "numbers of periods from 0" if continuous else f"whole numbers from 0 to {MAX_STEPS:,}"
        )
        raise DataError(f"`times` must be up to {MOST_TIMES:,} {kind}.")
    return periods


def _for_each(function: Callable[[Params], FloatArray]) -> Callable[[Params], FloatArray]:
    """A function of one set of parameters as one of a stack."""

    def stacked(sets: Params) -> FloatArray:
        each = zip(*sets.values(), strict=True)
        return np.array([function(dict(zip(sets, values, strict=True))) for values in each])

    return stacked


def _inner(transition: Transition[Any]) -> tuple[IntArray, IntArray]:
    """Each inner state's owner, and the inner state through which each state is entered."""
    states = np.arange(transition.states)
    owners = states if transition.owners is None else transition.owners
    return owners, np.searchsorted(owners, states)


def _occupancy(
    transition: Transition[Any], periods: FloatArray, absorbing: int | None, params: Params
) -> FloatArray:
    """(from, times, states)."""
    owners, entries = _inner(transition)
    generator = transition.generator(params) * (owners + 1 != absorbing)[:, None]
    if transition.continuous:
        rows = exponentials(generator[None], np.array([len(periods)]), periods)[:, entries]
    else:
        matrix, path = generator + np.eye(len(owners)), [np.eye(len(owners))[entries]]
        for _ in range(int(periods.max())):
            path.append(path[-1] @ matrix)
        rows = np.array([path[int(period)] for period in periods])
    shares = rows.swapaxes(0, 1) @ np.eye(transition.states)[owners]
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True))


def _leading_to(moves: BoolArray, goal: BoolArray) -> BoolArray:
    """The states from which some path leads to the goal."""
    while ((wider := goal | moves[:, goal].any(axis=1)) != goal).any():
        goal = wider
    return goal


def _passage(transition: Transition[Any], target: int, params: Params) -> FloatArray:
    """(2, from): the chance of ever reaching the target, and the mean time given that."""
    owners, entries = _inner(transition)
    goal = owners == target
    rates = transition.generator(params) * (1 - np.eye(len(goal))) * ~goal[:, None]
    hopeful = _leading_to(rates > 0, goal)
    between = hopeful & ~goal
    # Summing the rates anew keeps a small chance of leaving that 1 - P would round away.
    system = (np.diag(rates.sum(axis=1)) - rates)[np.ix_(between, between)]
    chance, mean = goal.astype(float), np.where(goal, 0.0, np.inf)
    chance[between] = np.linalg.solve(system, rates[between][:, goal].sum(axis=1))
    mean[between] = np.linalg.solve(system, chance[between]) / chance[between]
    chance[~_leading_to(rates > 0, ~hopeful)] = 1.0
    return np.array([chance[entries], mean[entries]])
