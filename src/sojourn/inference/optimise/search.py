"""The search for the best optimum: short runs from many starts, and long ones from the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.data.limits import require_count
from sojourn.errors import DataError
from sojourn.inference.optimise.em import Optimum
from sojourn.inference.partitions import Patients, on_pilot
from sojourn.model.model import Model
from sojourn.parameters import Params

# A short run is long enough to show which optimum a start leads to, and the best few go on.
SHORT_RUN, FINALISTS = 30, 3
# Log-likelihoods closer than this for each row are taken to be one optimum's.
SAME_OPTIMUM = 1e-4


@dataclass(frozen=True, kw_only=True)
class Search:
    """How hard to look for the optimum.

    `tol` is the gain per observed row at which a run stops, so it does not depend on the size or
    the units of the data. `starts` of None lets the engine choose.
    """

    seed: int = 0
    start: Params | None = None
    starts: int | None = None
    max_iter: int = 2000
    tol: float = 1e-9

    def __post_init__(self) -> None:
        require_count("seed", self.seed, 0, 2**63 - 1)
        require_count("max_iter", self.max_iter, 0, 10_000_000)
        if self.starts is not None:
            require_count("starts", self.starts, 1, 10_000)
        if not self.tol >= 0:
            raise DataError(f"`tol` must be 0 or more, not {self.tol!r}.")


class Optimiser(Protocol):
    """A problem that can be maximised from many starts at once."""

    model: Model

    def maximise(self, starts: Sequence[Params], max_iter: int, tolerance: float) -> list[Optimum]:
        """The optimum that each start leads to."""


def starting_points(model: Model, data: Patients, search: Search, default: int) -> list[Params]:
    """The user's start, if any, then the model's own up to the number asked for."""
    given = [] if search.start is None else [search.start]
    usual = 1 if given or model.living == 1 else model.emission.enough_starts or default
    count = search.starts or usual
    return given + on_pilot(data, partial(_own_starts, model, search.seed, count - len(given)))


def _own_starts(model: Model, seed: int, count: int, data: Cohort) -> list[Params]:
    rng = np.random.default_rng(seed)
    return [model.start(data, rng, attempt) for attempt in range(count)]


def best_optimum(problem: Optimiser, data: Patients, search: Search, default: int) -> Optimum:
    """From `default` starts, unless the search says how many."""
    model, rows = problem.model, data.observations
    starts, tolerance = starting_points(model, data, search, default), search.tol * rows
    if len(starts) == 1:
        return problem.maximise(starts, search.max_iter, tolerance)[0]
    short = min(SHORT_RUN, search.max_iter // 2)
    early = _ranked(problem.maximise(starts, short, 1e3 * tolerance))
    finalists = _distinct(early, SAME_OPTIMUM * rows if search.tol else 0.0)[:FINALISTS]
    if data.patients == 1:
        # One series drives its initial distribution into a corner, and EM never leaves it.
        finalists = [
            each._replace(point=each.point | corner)
            for each in finalists
            for corner in model.transition.corners()
        ]
    found = problem.maximise([each.point for each in finalists], search.max_iter - short, tolerance)
    return _ranked([a.after(b.iterations) for a, b in zip(found, finalists, strict=True)])[0]


def _ranked(optima: list[Optimum]) -> list[Optimum]:
    return sorted(optima, key=lambda each: -np.nan_to_num(each.objective, nan=-np.inf))


def _distinct(ranked: list[Optimum], margin: float) -> list[Optimum]:
    """Leave out runs that have settled at the value of a better one."""
    kept = ranked[:1]
    for each in ranked[1:]:
        if kept[-1].objective - each.objective >= margin * (1 if each.converged else 0.1):
            kept.append(each)
    return kept
