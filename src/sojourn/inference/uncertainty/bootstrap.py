"""The bootstrap: refit to patients drawn with replacement, or to records simulated from the fit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator, SeedSequence

from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.errors import DataError
from sojourn.inference.beliefs import mean_belief
from sojourn.inference.labels import matched
from sojourn.inference.optimise.fused import FUSED_CELLS, can_fuse, maximise_stacked
from sojourn.inference.optimise.maximum import Engine
from sojourn.inference.optimise.search import Search
from sojourn.inference.uncertainty.determined import with_axes
from sojourn.model.estimate import Estimate, Uncertainty
from sojourn.model.prepared import Prepared
from sojourn.model.simulation import draw_records
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, blend, relabel, stack

# With fewer patients, resamples are too alike for intervals to hold their level.
ENOUGH_PATIENTS = 10
# The rows on which each refit's states are matched with the fit's.
PANEL_ROWS = 3000
# A refit need only be exact to well within its sampling error.
REFIT_TOL = 1e-6
# The most gain in log-likelihood at which a refit may stop. Its optimum lies about half a unit away
# in each direction whatever the cohort's size, and one that stops short makes intervals too narrow.
LAST_GAIN, LAST_PERSONAL_GAIN = 0.002, 0.02


class Refits(NamedTuple):
    """A stack of refits under the fit's labels, and how well each one's states match the fit's."""

    points: Params
    converged: BoolArray
    overlap: FloatArray | None = None


class Panel(NamedTuple):
    """Some of the fitted patients, and 1 at the fit's likeliest state for each observed row."""

    prepared: Prepared
    states: FloatArray


Batch: TypeAlias = Callable[[tuple[int, SeedSequence]], Refits]


def refit_search(estimate: Estimate, data: Cohort, search: Search) -> Search:
    """Start at the estimate, eased off any zero probabilities, which EM could never leave."""
    neutral = estimate.model.transition.start(data, np.random.default_rng(0), 0)
    start = blend(estimate.point, neutral, 0.05)
    return replace(search, start=start, starts=1, tol=search.tol and max(search.tol, REFIT_TOL))


def _bootstrapped(
    estimate: Estimate,
    data: Cohort,
    search: Search,
    kind: Uncertainty,
    run: Batch,
    sizes: Sequence[int],
) -> Estimate:
    """The estimate with draws from batches of these sizes."""
    seeds = SeedSequence([search.seed, 1]).spawn(len(sizes))
    parts = parallel_map(
        run,
        list(zip(sizes, seeds, strict=True)),
        "Bootstrap",
        whole_fits=max(sizes) == 1,
        rows=len(data),
    )
    draws = {
        name: np.concatenate([x.points[name] for x in parts])[None]
        for name in estimate.model.layout
    }
    estimate = with_axes(estimate, data)
    notes, unfinished = estimate.notes, sum(int((~part.converged).sum()) for part in parts)
    if unfinished > 0.05 * sum(sizes) and search.tol:
        notes += (
            f"{unfinished} of {sum(sizes)} bootstrap refits did not converge. Raise max_iter.",
        )
    overlaps = [part.overlap for part in parts if part.overlap is not None]
    extras = estimate.extras | ({"stability": np.mean(overlaps, axis=0)} if overlaps else {})
    return replace(estimate, draws=draws, uncertainty=kind, extras=extras, notes=notes)


def parametric_bootstrap(
    engine: Engine, estimate: Estimate, data: Cohort, refits: int, search: Search
) -> Estimate:
    """The estimate with `refits` draws, each with its states matched to the fit's."""
    model, again = estimate.model, refit_search(estimate, data, search)
    if model.hazards:
        raise DataError("Events are not simulated. Resample patients, or leave out the bootstrap.")
    if can_fuse(model, data):
        size, run = (
            FUSED_CELLS // (len(data) * model.states),
            partial(_fused, estimate, data, again),
        )
    else:
        panel = _panel(estimate, data, search.seed)
        size, run = 1, partial(_simulated, engine, estimate, Prepared(model, data), again, panel)
    sizes = [min(size, refits - done) for done in range(0, refits, size)]
    return _bootstrapped(estimate, data, search, "parametric bootstrap", run, sizes)


def replicate(prepared: Prepared, params: Params, rng: Generator) -> Cohort:
    """New outcomes on a fresh path, missing and labelled in the same places as the real ones."""
    params = prepared.with_latents(params, rng, fresh=True)
    path, values = draw_records(prepared, params, rng, fresh=False)
    transition = prepared.model.transition
    data = transition.deaths.among_living(prepared.marked) if transition.deaths else prepared.data
    known = data.known_state
    simulated = replace(
        data,
        values=np.where(np.isnan(data.values), np.nan, values),
        known_state=None if known is None else np.where(known == UNKNOWN, UNKNOWN, path),
        source_rows=None,
    )
    return transition.recorded(
        params, simulated, path, data.observed, prepared.move_offset(params), rng
    )


def _simulated(
    engine: Engine,
    estimate: Estimate,
    prepared: Prepared,
    search: Search,
    panel: Panel,
    batch: tuple[int, SeedSequence],
) -> Refits:
    rng = np.random.default_rng(batch[1])
    simulated = replicate(prepared, estimate.point, rng)
    refitted = engine(estimate.model.for_refit(rng), simulated, search)
    return Refits(stack([_aligned(refitted, estimate, panel)[0]]), np.array([refitted.converged]))


def _fused(
    estimate: Estimate, data: Cohort, search: Search, batch: tuple[int, SeedSequence]
) -> Refits:
    """Simulate a batch as one long cohort, and refit each part of it in one compiled call."""
    (size, seed), model = batch, estimate.model
    copies = Prepared(model, data.take(np.tile(np.arange(data.patients), size)))
    rows = model.emission.prepare(replicate(copies, estimate.point, np.random.default_rng(seed)))
    starts = {name: np.repeat(value[None], size, 0) for name, value in (search.start or {}).items()}
    offsets, tolerance = np.arange(size) * len(data), search.tol * estimate.observations
    points, outcome = maximise_stacked(
        model, rows, data.ends, offsets, starts, search.max_iter, tolerance
    )
    return Refits(model.in_order(points), outcome[:, 2] > 0)


def patient_bootstrap(
    engine: Engine,
    estimate: Estimate,
    data: Cohort,
    refits: int,
    search: Search,
    size: int | None = None,
) -> Estimate:
    """The estimate with `refits` draws, and `extras["stability"]` for each state.

    Stability is the mean Jaccard overlap of a state's visits with those of its match in a refit.
    A `size` below the number of patients draws only so many for each refit, and shrinks the
    refit's departure from the fit to what the whole cohort would show (the m out of n bootstrap).
    """
    if data.patients < 2:
        raise DataError('One patient cannot be resampled. Use resample="parametric".')
    size, model = min(size or data.patients, data.patients), estimate.model
    again, gain = (
        refit_search(estimate, data, search),
        LAST_PERSONAL_GAIN if model.personal else LAST_GAIN,
    )
    again = replace(again, tol=min(again.tol, gain * data.patients / (size * data.observations)))
    run = partial(
        _resampled, engine, estimate, data, again, _panel(estimate, data, search.seed), size
    )
    return _bootstrapped(estimate, data, search, "patient bootstrap", run, [1] * refits)


def _resampled(
    engine: Engine,
    estimate: Estimate,
    data: Cohort,
    search: Search,
    panel: Panel,
    size: int,
    batch: tuple[int, SeedSequence],
) -> Refits:
    rng = np.random.default_rng(batch[1])
    drawn = np.sort(rng.integers(data.patients, size=size))
    refitted = engine(estimate.model.for_refit(rng), data.take(drawn), search)
    point, overlap = _aligned(refitted, estimate, panel)
    shrunk = blend(estimate.point, point, float(np.sqrt(size / data.patients)))
    return Refits(stack([shrunk]), np.array([refitted.converged]), overlap)


def _panel(estimate: Estimate, data: Cohort, seed: int) -> Panel:
    patients = max(PANEL_ROWS * data.patients // len(data), 2)
    prepared = Prepared(estimate.model, data.sample(patients, seed))
    return Panel(prepared, _states(estimate, prepared))


def _aligned(refitted: Estimate, estimate: Estimate, panel: Panel) -> tuple[Params, FloatArray]:
    """A refit's point under the fit's labels, and each state's overlap with its match."""
    try:
        own = _states(refitted, panel.prepared)
    except DataError:
        # This refit's data lacked a move or a category that the panel has, and so rule it out.
        eased = refit_search(refitted, panel.prepared.data, Search()).start or {}
        own = _states(replace(refitted, point=blend(eased, estimate.point, 0.01)), panel.prepared)
    order, overlap = matched(estimate.model, panel.states, own)
    return relabel(refitted.point, estimate.model.layout, order), overlap


def _states(estimate: Estimate, prepared: Prepared) -> FloatArray:
    """(observed rows, states): 1 at each row's likeliest state."""
    likeliest = mean_belief(estimate, prepared, "smoothed", 0)[prepared.data.observed].argmax(
        axis=1
    )
    return np.asarray(np.eye(estimate.model.states)[likeliest])
