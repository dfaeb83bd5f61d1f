"""What depends on several coming periods together: their total, and a run without seizures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.random import Generator

from sojourn.analysis.one_diary import periods_in
from sojourn.analysis.prediction.forecast import (
    LEVELS,
    assumptions,
    carried_on,
    in_periods,
    mixtures,
    tabulate,
    unfounded,
)
from sojourn.analysis.prediction.mortality import still_living
from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.ahead import Ahead, require_steps
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.inference.beliefs import Belief, beliefs
from sojourn.inference.integrate.particles import condensed
from sojourn.inference.stacked import can_stack, stacks
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.mass import CountMarginal
from sojourn.model.families.marginals import Mixture
from sojourn.model.prepared import Prepared
from sojourn.parameters import systematic

Weighted: TypeAlias = Sequence[tuple[float, Estimate]]

MONTH_DAYS = 28
# Sets of parameters in all, and simulated paths: each holds a chance to within about 0.01.
DRAWS, PATHS = 500, 10_000
# Far horizons get fewer paths, to bound the memory used.
MOST_CELLS = 5_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Outlook:
    """The coming `periods`, which by default make a month.

    Attributes:
        forecast: Each period's `mean` and quantiles, for at least four periods.
        total: The `mean` and quantiles `q05`...`q95` of the count over all the `periods`.
        seizure_free: The `probability` that the next `step` periods are all free of seizures.
        exposure: What each of the `periods` is taken to have, on average.
        notes: What it takes for granted, as sentences.
        cycle_weight: The share of these figures that comes from a diary's cycle.
    """

    periods: int
    forecast: pd.DataFrame
    total: dict[str, float]
    seizure_free: pd.DataFrame
    exposure: float
    notes: tuple[str, ...]
    cycle_weight: float = 0.0


class Coming(NamedTuple):
    """A count in the coming periods: its distribution in each, and along random paths of states.

    `paths` and `alive` are (periods, paths).
    """

    each: Mixture
    paths: CountMarginal
    alive: BoolArray


def outlook(
    models: Weighted,
    diary: Cohort,
    periods: int | None,
    future: Any,
    seed: int,
    outcome: str | None = None,
) -> Outlook:
    """The total over `periods`, and seizure-free runs up to three times as long."""
    if diary.patients > 1:
        raise ModelError("An outlook is for one patient. Use forecast() for several.")
    emission = models[0][1].model.emission
    names = zip(diary.outcomes, emission.outcomes, strict=True)  # a given model has its own
    counted = [name for name, own in names if own in emission.counted]
    if (outcome := outcome or next(iter(counted), "")) not in counted:
        raise ModelError(
            "An outlook is for an outcome with Poisson or NegativeBinomial counts. Use forecast() "
            "for any other."
        )
    diary = in_periods(models[0][1].model, diary)
    periods = periods_in(MONTH_DAYS, diary.clock) if periods is None else periods
    require_steps(periods)
    shown = periods if future is not None else max(periods, 4)
    diary = still_living(models[0][1].model, diary)
    ahead = carried_on(
        models[0][1].model, diary, shown if future is not None else 3 * shown, future
    )
    rng = np.random.default_rng([seed, 3])
    each, paths, alive = _coming(models, ahead, outcome, rng)
    totals = CountMarginal(*(field[:periods] for field in paths)).draw(rng).sum(axis=0)
    spread = np.quantile(totals[alive[periods - 1]], list(LEVELS.values()), method="inverted_cdf")
    none = [CountMarginal(*period).log_density(np.zeros(1)) for period in zip(*paths, strict=True)]
    free = np.exp(np.cumsum(none, axis=0)).mean(axis=1, where=alive)
    table = _table(ahead, outcome, each, shown)
    if periods == 1:  # its own quantiles are exact, and must not differ from the total's
        spread = table[list(LEVELS)].to_numpy(float)[0]
    if (blank := unfounded(models[0][1], ahead)[0]).any():
        table.loc[blank[:shown], "mean":] = free[blank] = np.nan
        spread = np.where(blank[periods - 1], np.nan, spread)
    table.attrs["notes"] = notes = assumptions(models[0][1], diary, future)
    return Outlook(
        periods=periods,
        forecast=table,
        total={"mean": float(table["mean"][:periods].sum(skipna=False))}
        | dict(zip(LEVELS, spread.tolist(), strict=True)),
        seizure_free=pd.DataFrame({"step": np.arange(1, len(free) + 1), "probability": free}),
        exposure=float(ahead.future().exposure[:periods].mean()),
        notes=notes,
    )


def _table(ahead: Ahead, outcome: str, each: Mixture, steps: int) -> pd.DataFrame:
    first = Mixture(each.weights[:steps], CountMarginal(*(field[:steps] for field in each.parts)))
    shorter = Ahead(ahead.data.select((outcome,)), ahead.coming[:, :steps])
    return tabulate(shorter, [condensed(first, DRAWS)]).assign(mean=first.moments()[0])


def _coming(models: Weighted, ahead: Ahead, outcome: str, rng: Generator) -> Coming:
    """The models' forecasts as one. Draws and paths are shared among them by weight."""
    weights = np.array([weight for weight, _ in models])
    shares = np.bincount(systematic(weights, DRAWS), minlength=len(models)) / DRAWS
    paths = min(PATHS, MOST_CELLS // ahead.coming.size)
    parts = [
        _one_model(estimate, ahead, outcome, share, paths, rng)
        for share, (_, estimate) in zip(shares, models, strict=True)
        if share
    ]
    each, along, alive = zip(*parts, strict=True)
    joined = CountMarginal(*map(np.hstack, zip(*along, strict=True)))
    return Coming(Mixture.join(each), joined, np.hstack(alive))


def _components(
    estimate: Estimate, prepared: Prepared, ahead: Ahead, outcome: str, draws: int
) -> tuple[Mixture, FloatArray, FloatArray]:
    """The forecast, and for each of its components the weighted first states and later matrices."""
    rows, parts, starts, chains = ahead.coming[0], [], [], []
    if can_stack(estimate, ahead.data):
        for each in stacks(estimate, prepared, "filtered", draws):
            parts.append(each.mixture(prepared, rows))
            starts.append(each.weights[:, None] * each.states[:, rows[0]])
            chains.append(np.repeat(each.sets["transition"][:, None], len(rows) - 1, axis=1))
        return Mixture.join(parts), np.concatenate(starts), np.concatenate(chains)

    def noted() -> Iterator[Belief]:
        for belief in beliefs(estimate, prepared, "filtered", draws):
            _, matrices, moves = prepared.given(belief.params).chain(belief.params)
            starts.append(belief.inner[rows[0]].copy())
            chains.append(matrices[moves[rows[1:]]])
            yield belief

    parts = mixtures(prepared, noted(), rows, ahead.future())
    return parts[ahead.data.outcomes.index(outcome)], np.array(starts), np.array(chains)


def _one_model(
    estimate: Estimate, ahead: Ahead, outcome: str, share: float, paths: int, rng: Generator
) -> Coming:
    model, prepared = estimate.model, Prepared(estimate.model, ahead.data)
    each, starts, chains = _components(estimate, prepared, ahead, outcome, round(share * DRAWS))
    # Picking over components and states at once gives each state its exact share of the first step.
    picks = systematic(np.transpose(starts).ravel(), int(np.ceil(share * paths)))
    inner, component = np.divmod(picks, len(starts))
    path = [inner]
    for thresholds in np.cumsum(chains[..., :-1], axis=3).swapaxes(0, 1):
        path.append((rng.random((len(picks), 1)) > thresholds[component, path[-1]]).sum(axis=1))
    states = np.array(path) if prepared.owners is None else prepared.owners[path]
    cells = component * model.states + states
    along = CountMarginal(*(np.take_along_axis(field, cells, 1) for field in each.parts))
    return Coming(replace(each, weights=share * each.weights), along, states < model.living)
