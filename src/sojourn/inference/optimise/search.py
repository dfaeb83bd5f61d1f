"""The search for the best optimum: short runs from many starts, and long ones from the best.

Where the starts disagree, rounds of split and merge follow until they find nothing better.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.data.limits import require_count
from sojourn.errors import DataError
from sojourn.inference.optimise.em import Optimum
from sojourn.inference.optimise.split_merge import split_and_merged
from sojourn.inference.partitions import Patients, on_pilot
from sojourn.model.model import Model
from sojourn.parameters import Params

# A short run is long enough to show which optimum a start leads to, and the best few go on.
SHORT_RUN, FINALISTS = 30, 3
# A split and merge leaves most states as they were, so its promise shows within a few iterations.
TRIAL_RUN = 6
# Log-likelihoods closer than this for each row are taken to be one optimum's.
SAME_OPTIMUM = 1e-4
# Optima closer than this in all fit equally well, so there is no need to search on between them.
AS_GOOD = 0.5
# The starts agree if this share of them, or this many, lead to the best optimum. A bare majority
# can miss a better one with a narrow basin.
AGREEING_SHARE, AGREEING_STARTS = 3 / 4, 12
# The search ends after so many rounds running that found nothing better, or so many in all.
IDLE_ROUNDS, MOST_ROUNDS = 2, 12
# The most rows times outcomes times states over all the rounds, which keeps them to about a minute.
MOST_CELLS = 1_500_000
# Each round makes one of each kind of start, to split states with.
FRESH_STARTS = 4
# A round tries about each pair of states once, up to this many pairs.
MOST_MOVES = 64
# Early on most moves gain, and any more than this would be spent on an optimum that is then left.
MOVES_AT_ONCE = 17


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
    """From as many starts as the search says, or else `default` and more while they disagree."""
    model = problem.model
    starts = starting_points(model, data, search, default)
    if len(starts) == 1:
        return problem.maximise(starts, search.max_iter, search.tol * data.observations)[0]
    early = _short_runs(problem, starts, data, search)
    finalists = _distinct(early, SAME_OPTIMUM * data.observations if search.tol else 0)[:FINALISTS]
    ends = _long_runs(problem, finalists, data, search)
    best, margin = _ranked(ends)[0], max(AS_GOOD, SAME_OPTIMUM * data.observations)
    arrived = [x for x, end in zip(finalists, ends, strict=True) if _near(end, best, margin)]
    # A start is taken to lead where the finalist does that it drew level with.
    arrivals = sum(any(_near(x, y, margin) for y in arrived) for x in early)
    agreed = arrivals >= min(AGREEING_SHARE * len(early), AGREEING_STARTS)
    if agreed or search.starts or not search.tol or model.emission.enough_starts:
        return best
    return _rearranged(problem, best, early, data, search, margin)


def _rearranged(
    problem: Optimiser,
    best: Optimum,
    early: list[Optimum],
    data: Patients,
    search: Search,
    margin: float,
) -> Optimum:
    """After rounds of split and merge. Each goes on from a better optimum as soon as it has one."""
    model, rng, kept = problem.model, np.random.default_rng([search.seed, 7]), len(early)
    moves = min(model.living**2, MOST_MOVES)
    parts, idle = -(-moves // MOVES_AT_ONCE), 0
    cells = data.observations * len(data.outcomes) * model.living
    for part in range(parts * min(MOST_ROUNDS, MOST_CELLS // cells)):
        if opening := part % parts == 0:
            seed = int(rng.integers(2**31))
            fresh = on_pilot(data, partial(_own_starts, model, seed, FRESH_STARTS))
        donors = [*(each.point for each in early), *fresh]
        rivals = [
            split_and_merged(model, best.point, donors, fresh[0], rng)
            for _ in range(moves // parts)
        ]
        trials = _ranked(problem.maximise(rivals, TRIAL_RUN, 0.0))
        leaders = [each.point for each in _others(trials, best, margin)[: model.living // parts]]
        leaders += fresh[1:2] if opening else []
        runs = _others(_short_runs(problem, leaders, data, search), best, margin) if leaders else []
        found = _long_runs(problem, runs[:1], data, search)[0] if runs else best
        early = _distinct(_ranked([*early, best, found, *runs]), margin)[:kept]
        best, idle = (found, 0) if found.objective > best.objective + AS_GOOD else (best, idle + 1)
        if idle == parts * IDLE_ROUNDS:
            break
    return best


def _near(one: Optimum, other: Optimum, margin: float) -> bool:
    return abs(one.objective - other.objective) <= margin


def _others(runs: list[Optimum], best: Optimum, margin: float) -> list[Optimum]:
    return [each for each in runs if not _near(each, best, margin)]


def _short_runs(
    problem: Optimiser, starts: list[Params], data: Patients, search: Search
) -> list[Optimum]:
    """These need only rank the starts, so they stop a thousand times sooner."""
    iterations = min(SHORT_RUN, search.max_iter // 2)
    return _ranked(problem.maximise(starts, iterations, 1e3 * search.tol * data.observations))


def _long_runs(
    problem: Optimiser, runs: list[Optimum], data: Patients, search: Search
) -> list[Optimum]:
    """Where each of the short runs ends."""
    # One series drives its initial distribution into a corner, and EM never leaves it.
    corners = problem.model.transition.corners() if data.patients == 1 else [{}]
    points = [each.point | corner for each in runs for corner in corners]
    iterations = search.max_iter - min(SHORT_RUN, search.max_iter // 2)
    ends = iter(problem.maximise(points, iterations, search.tol * data.observations))
    return [_ranked([next(ends) for _ in corners])[0].after(each.iterations) for each in runs]


def _ranked(optima: list[Optimum]) -> list[Optimum]:
    return sorted(optima, key=lambda each: -np.nan_to_num(each.objective, nan=-np.inf))


def _distinct(ranked: list[Optimum], margin: float) -> list[Optimum]:
    """Leave out runs that have settled at the value of a better one, or all but share its path."""
    kept = ranked[:1]
    for each in ranked[1:]:
        if kept[-1].objective - each.objective >= margin * (1 if each.converged else 0.1):
            kept.append(each)
    return kept
