"""Predictive checks: could the model have produced data that look like these?"""

from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from numpy.random import Generator, SeedSequence

from sojourn.analysis.checks.discrepancies import discrepancies
from sojourn.analysis.checks.residuals import completed, marginals_at, require_visits
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.follow_up import before_events
from sojourn.data.limits import require_count
from sojourn.inference import stacked
from sojourn.inference.integrate.particles import can_filter
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared
from sojourn.model.simulation import draw_path, draw_records, draw_values
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, picked

# A 1% tail needs 200 replicates to be seen, and is settled by 1,000.
MOST_COPIES, FEWEST_COPIES = 1000, 200
# Simulated values: about a second's worth, a task's worth, and 1.6 GB.
AFFORDABLE_CELLS, BATCH_CELLS, MAX_CELLS = 1_000_000, 250_000, 200_000_000
# The share of replicates in either tail below which a test fails. There are eight tests an outcome.
FAILING = 0.01
# The fewest simulated records among which one is chosen to suit a patient's event.
POOL = 100


def replicates(estimate: Estimate, data: Cohort, copies: int, seed: int = 0) -> FloatArray:
    """(copies, rows, outcomes), missing where the data are.

    Each has a fresh path, drift and personal effects, and a posterior draw of its own. Without a
    posterior they all come from the point estimate, as in a parametric bootstrap.
    """
    require_count("copies", copies, 1, max(MAX_CELLS // data.values.size, 1))
    sets, picks = _chosen(estimate, copies, seed)
    return _simulate(Prepared(estimate.model, data), sets, picks, SeedSequence([seed, 5]))


def check(
    estimate: Estimate, data: Cohort, seed: int = 0, copies: int | None = None
) -> pd.DataFrame:
    """Each `test`'s `observed` value, and the `p_value` Pr(replicate >= observed).

    A test `fails` if under 1% of replicates reach the observed value, from above or from below.
    """
    affordable = min(max(AFFORDABLE_CELLS // data.values.size, FEWEST_COPIES), MOST_COPIES)
    copies = affordable if copies is None else copies
    require_count("copies", copies, 1, 1_000_000)
    data = completed(estimate, before_events(data) if estimate.model.hazards else data, seed)
    prepared, (sets, picks) = Prepared(estimate.model, data), _chosen(estimate, copies, seed)
    size = max(BATCH_CELLS // data.values.size, 1)
    batches = [picks[start : start + size] for start in range(0, copies, size)]
    seeds = SeedSequence([seed, 5]).spawn(len(batches))
    discrete = [each.discrete for each in marginals_at(prepared, picked(sets, picks[0]))]
    measure = partial(_measure_batch, prepared, discrete, sets)
    simulated = np.hstack(parallel_map(measure, list(zip(batches, seeds, strict=True)), "Checking"))
    real = _measure(data, discrete, data.values[None])
    observed = np.array(list(real.values()))
    tied = np.isclose(simulated, observed, rtol=1e-9, atol=1e-12)
    above, below = (
        (side | tied).mean(axis=1) for side in (simulated > observed, simulated < observed)
    )
    table = pd.DataFrame(list(real), columns=["outcome", "test"]).assign(
        observed=observed[:, 0], p_value=above, fails=np.minimum(above, below) < FAILING
    )
    return table if len(data.outcomes) > 1 else table.drop(columns="outcome")


def _chosen(estimate: Estimate, copies: int, seed: int) -> tuple[Params, IntArray]:
    """A stack of parameters, and which of them each copy takes."""
    require_count("seed", seed, 0, 2**63 - 1)
    require_visits(estimate)
    if estimate.uncertainty == "posterior":
        sets, weights = estimate.sets(copies)
        sets = estimate.model.capped(sets)
    else:
        sets, weights = replace(estimate, draws=None).sets()
    return sets, np.random.default_rng(seed).choice(len(weights), copies, p=weights)


def _simulate(prepared: Prepared, sets: Params, picks: IntArray, seed: SeedSequence) -> FloatArray:
    rng = np.random.default_rng(seed)
    if can_filter(prepared.model, prepared.data):
        values = stacked.simulate(prepared, picked(sets, picks), rng)[..., None]
    elif prepared.model.hazards and prepared.data.events:
        values = _as_followed(prepared, [picked(sets, pick) for pick in picks], rng)
    else:
        each = (picked(sets, pick) for pick in picks)
        values = np.stack(
            [draw_records(prepared, params, rng, same_deaths=True)[1] for params in each]
        )
    return np.where(np.isnan(prepared.data.values), np.nan, values)


def _as_followed(prepared: Prepared, sets: list[Params], rng: Generator) -> FloatArray:
    """Replicates in which each patient is drawn from a pool by the likelihood of their event."""
    model, data = prepared.model, prepared.data
    joint = Prepared(model, model.followed(data))
    assert joint.spells is not None
    assert model.hazards is not None
    visits, logs, rows = joint.data.observed, [], np.arange(len(joint.data))
    pool = np.full((max(len(sets), POOL), *data.values.shape), np.nan)
    for params, values in zip(cycle(sets), pool, strict=False):
        path, params = draw_path(joint, params, rng)
        values[data.observed] = draw_values(joint, params, path, rng)[visits]
        own = model.hazards.log_density(params, joint.spells, joint.log_hazards(params))[rows, path]
        logs.append(np.add.reduceat(own, joint.data.starts))
    chosen = [(logs + rng.gumbel(size=np.shape(logs))).argmax(axis=0) for _ in sets]
    return np.asarray(pool[np.array(chosen)[:, data.patient], np.arange(len(data))])


def _measure(
    data: Cohort, discrete: list[bool], values: FloatArray
) -> dict[tuple[str, str], FloatArray]:
    return {
        (outcome, test): measured
        for column, outcome in enumerate(data.outcomes)
        for test, measured in discrepancies(
            data, column, values[..., column], discrete[column]
        ).items()
    }


def _measure_batch(
    prepared: Prepared, discrete: list[bool], sets: Params, batch: tuple[IntArray, SeedSequence]
) -> FloatArray:
    values = _simulate(prepared, sets, *batch)
    return np.array(list(_measure(prepared.data, discrete, values).values()))
