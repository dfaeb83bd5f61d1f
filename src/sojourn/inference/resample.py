"""The bootstrap over patients: draw them with replacement, and refit."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import SeedSequence

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.beliefs import beliefs
from sojourn.inference.bootstrap import Engine, refit_search
from sojourn.inference.em import Search
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, blend, relabel, stack

# With fewer patients, resamples are too alike for intervals to hold their level.
ENOUGH_PATIENTS = 10
PANEL_ROWS = 3000
# The most gain in log-likelihood at which a refit may stop. Its optimum lies about half a unit away
# in each direction whatever the cohort's size, and one that stops short makes intervals too narrow.
LAST_GAIN, LAST_PERSONAL_GAIN = 0.002, 0.02


class Panel(NamedTuple):
    """The rows on which each refit is compared with the fit, and the fit's states for them."""

    prepared: Prepared
    states: IntArray


class Refit(NamedTuple):
    """A refit's parameters under the fit's labels, and how well each of its states matches."""

    point: Params
    overlap: FloatArray
    converged: bool


def some_patients(data: Cohort, count: int, seed: int) -> Cohort:
    """At most `count` patients, drawn without replacement and kept in order."""
    if count >= data.patients:
        return data
    return data.take(np.sort(np.random.default_rng([seed, 2]).permutation(data.patients)[:count]))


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
    size = min(size or data.patients, data.patients)
    sample = some_patients(data, max(PANEL_ROWS * data.patients // len(data), 2), search.seed)
    prepared = Prepared(estimate.model, sample)
    panel = Panel(prepared, _states(estimate, prepared))
    again = refit_search(estimate, data, search)
    gain = LAST_PERSONAL_GAIN if estimate.model.emission.personal else LAST_GAIN
    again = replace(again, tol=min(again.tol, gain * data.patients / (size * data.observations)))
    run = partial(_refit, engine, estimate, data, again, panel, size)
    seeds = SeedSequence([search.seed, 1]).spawn(refits)
    results = parallel_map(run, seeds, "Bootstrap", whole_fits=True, rows=len(data))
    shrink = float(np.sqrt(size / data.patients))
    draws = stack([blend(estimate.point, result.point, shrink) for result in results])
    notes = estimate.notes
    if (unfinished := sum(not each.converged for each in results)) > 0.05 * refits and search.tol:
        notes += (f"{unfinished} of {refits} bootstrap refits did not converge. Raise max_iter.",)
    return replace(
        estimate,
        draws={name: draws[name][None] for name in estimate.model.layout},
        uncertainty="patient bootstrap",
        extras=estimate.extras | {"stability": np.mean([each.overlap for each in results], axis=0)},
        notes=notes,
    )


def _refit(
    engine: Engine,
    estimate: Estimate,
    data: Cohort,
    search: Search,
    panel: Panel,
    size: int,
    seed: SeedSequence,
) -> Refit:
    drawn = np.sort(np.random.default_rng(seed).integers(data.patients, size=size))
    refitted = engine(estimate.model, data.take(drawn), search)
    order, overlap = _match(estimate, refitted, panel)
    return Refit(relabel(refitted.point, estimate.model.layout, order), overlap, refitted.converged)


def _states(estimate: Estimate, prepared: Prepared) -> IntArray:
    """Each observed row's likeliest state."""
    inner = sum(belief.inner for belief in beliefs(estimate, prepared, "smoothed", 0))
    return np.asarray(prepared.by_state(np.asarray(inner))[prepared.data.observed].argmax(axis=1))


def _match(estimate: Estimate, refitted: Estimate, panel: Panel) -> tuple[IntArray, FloatArray]:
    """For each state of the fit, the refit's state that holds the same rows, and their overlap.

    Sorting by level would not do: two states of equal level can differ in which outcomes are high.
    """
    from scipy.optimize import linear_sum_assignment

    count = estimate.model.states
    order = np.arange(count)
    try:
        cells = panel.states * count + _states(refitted, panel.prepared)
    except DataError:
        # This resample lacked a move or a category that the panel has, and so rules it out.
        eased = refit_search(refitted, panel.prepared.data, Search()).start or {}
        halfway = replace(refitted, point=blend(eased, estimate.point, 0.01))
        cells = panel.states * count + _states(halfway, panel.prepared)
    both = np.bincount(cells, minlength=count**2).reshape(count, count)
    either = both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both
    overlap = both / np.maximum(either, 1)
    deaths = order[estimate.model.living :]
    overlap[deaths, deaths] = 1.0  # they are on record, though they have no visits
    if not estimate.model.labels_fixed:
        # States that hold no rows keep their places.
        order = linear_sum_assignment(overlap + 1e-9 * np.eye(count), maximize=True)[1]
    return order, overlap[np.arange(count), order]
