"""The parametric bootstrap: simulate from the fit, and refit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator, SeedSequence

from sojourn.arrays import BoolArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.inference.em import Search
from sojourn.inference.fused import FUSED_CELLS, can_fuse, climb_stacked
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, blend, stack

Engine = Callable[[Model, Cohort, Search], Estimate]

# A refit need only be exact to well within its sampling error.
REFIT_TOL = 1e-6


def replicate(prepared: Prepared, params: Params, rng: Generator) -> Cohort:
    """New outcomes on a fresh path, missing and labelled in the same places as the real ones."""
    data = prepared.data
    path, values = prepared.simulate(params, rng)
    transition = prepared.model.transition
    if transition.deaths:
        data = transition.deaths.among_living(transition.deaths.marked(data))
    known = data.known_state
    simulated = replace(
        data,
        values=np.where(np.isnan(data.values), np.nan, values),
        known_state=None if known is None else np.where(known == UNKNOWN, UNKNOWN, path),
        source_rows=None,
    )
    return transition.recorded(params, simulated, path, data.observed, rng)


def refit_search(estimate: Estimate, data: Cohort, search: Search) -> Search:
    """Start at the estimate, eased off any zero probabilities, which EM could never leave."""
    neutral = estimate.model.transition.start(data, np.random.default_rng(0), 0)
    start = blend(estimate.point, neutral, 0.05)
    return replace(search, start=start, starts=1, tol=search.tol and max(search.tol, REFIT_TOL))


def parametric_bootstrap(
    engine: Engine, estimate: Estimate, data: Cohort, refits: int, search: Search
) -> Estimate:
    """The estimate with `refits` draws, each with its states in order."""
    model, search = estimate.model, refit_search(estimate, data, search)
    if fused := can_fuse(model, data):
        size = FUSED_CELLS // (len(data) * model.states)
        run = partial(_fused_refits, estimate, data, search)
    else:
        size = 1
        run = partial(_refit, engine, estimate, Prepared(model, data), search)
    sizes = [min(size, refits - done) for done in range(0, refits, size)]
    seeds = SeedSequence([search.seed, 1]).spawn(len(sizes))
    parts = parallel_map(
        run, list(zip(sizes, seeds, strict=True)), "Bootstrap", whole_fits=not fused, rows=len(data)
    )
    draws = {name: np.concatenate([part[name] for part, _ in parts])[None] for name in model.layout}
    unfinished = sum(int((~converged).sum()) for _, converged in parts)
    notes = estimate.notes
    if unfinished > 0.05 * refits and search.tol:
        notes += (f"{unfinished} of {refits} bootstrap refits did not converge. Raise max_iter.",)
    return replace(
        estimate, draws=model.in_order(draws), uncertainty="parametric bootstrap", notes=notes
    )


def _refit(
    engine: Engine,
    estimate: Estimate,
    prepared: Prepared,
    search: Search,
    batch: tuple[int, SeedSequence],
) -> tuple[Params, BoolArray]:
    simulated = replicate(prepared, estimate.point, np.random.default_rng(batch[1]))
    refitted = engine(estimate.model, simulated, search)
    return stack([refitted.point]), np.array([refitted.converged])


def _fused_refits(
    estimate: Estimate, data: Cohort, search: Search, batch: tuple[int, SeedSequence]
) -> tuple[Params, BoolArray]:
    """Simulate a batch as one long cohort, and refit each part of it in one compiled call."""
    (size, seed), model = batch, estimate.model
    copies = Prepared(model, data.take(np.tile(np.arange(data.patients), size)))
    rows = model.emission.prepare(replicate(copies, estimate.point, np.random.default_rng(seed)))
    starts = {name: np.repeat(value[None], size, 0) for name, value in (search.start or {}).items()}
    offsets, tolerance = np.arange(size) * len(data), search.tol * estimate.observations
    points, outcome = climb_stacked(
        model, rows, data.ends, offsets, starts, search.max_iter, tolerance
    )
    return points, outcome[:, 2] > 0
