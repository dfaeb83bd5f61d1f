"""Trials with visits, simulated from a pilot: its control arm's course, and its patients' own."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sojourn.analysis.prediction.simulate import simulate
from sojourn.analysis.trial.arms import Arms, Contrast
from sojourn.analysis.trial.visits import DIVERGENCE, LAST_VISIT, TIME_GAINED, Visits, course_basis
from sojourn.arrays import FloatArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.fit import fit
from sojourn.inference.optimise.search import Search
from sojourn.model.chains.continuous import ContinuousTime
from sojourn.model.estimate import Estimate
from sojourn.model.families.warped.options import Course
from sojourn.model.model import Description

# Patients to screen, and the fewest of them from whom trials can be drawn without much repetition.
POOL, FEWEST_ENTRANTS = 50_000, 1_000
MOST_VISITS = 24
TESTED = DIVERGENCE, TIME_GAINED, LAST_VISIT


def _as_cohort(values: FloatArray, times: FloatArray) -> Cohort:
    lengths, every = [len(times)] * len(values), np.tile(times, len(values))
    return Cohort.of(values.ravel(), lengths, ["y"], times=every, clock=Clock("time", None))


def fit_departures(pilot: Visits, seed: int) -> Estimate:
    """A personal offset, slope and random walk, fitted to departures from each arm's means."""
    later = pilot.values[:, : pilot.parallel] - pilot.fit.means[pilot.arms.arm]
    departures = np.column_stack([pilot.baseline - np.nanmean(pilot.baseline), later])
    data = _as_cohort(departures, np.append(0, pilot.times[: pilot.parallel]))
    parts, unbounded = ("offset", "slope", "walk"), {"y": (None, None)}
    course = Course(parts=parts, transform=False, heavy_tails=False, limits=unbounded)
    model = Description(1, course, ContinuousTime()).bind(data)
    return fit(model, data, Search(seed=seed, starts=1), intervals="none")


def schedule(pilot: Visits, length: float) -> FloatArray:
    """The pilot's visits, cut short or continued at their last spacing, and one at the end."""
    times = pilot.times[: pilot.parallel]
    spacing = max(times[-1] - times[-2], length / MOST_VISITS)
    times = np.append(times, np.arange(times[-1] + spacing, length, spacing))
    gaps = np.diff(times, prepend=0)
    return np.append(times[times < length - gaps / 4], length)


def control_course(pilot: Visits, shrunk: bool = True) -> FloatArray:
    """The matrix that takes the control's means to the coefficients of their spline.

    A slowing is the difference of the course at two paces, which magnifies chance bends. So those
    are `shrunk` towards a straight line by the share of their size that chance would give.
    """
    known, means = pilot.times[: pilot.parallel], pilot.fit.means[0]
    precision = np.linalg.pinv(pilot.fit.modelled[: len(known), : len(known)], hermitian=True)
    basis = course_basis(known, known)
    spline, line = (
        own @ np.linalg.solve(own.T @ precision @ own, own.T @ precision)
        for own in (basis, np.vander(known / pilot.length, 2))
    )
    bends, by_chance = (spline - line) @ means, basis.shape[1] - 2
    size = float(bends @ precision @ bends)
    kept = 1 if not shrunk else 1 - by_chance / size if size > by_chance else 0
    return np.asarray(np.linalg.pinv(basis) @ (line + kept * (spline - line)))


def pilot_error(pilot: Visits, effect: float, length: float) -> float:
    """The relative error in the next trial's divergence over its noise, as the pilot gives them."""
    times, known, fit = schedule(pilot, length), pilot.times[: pilot.parallel], pilot.fit
    slope = (times - times.mean()) @ (
        course_basis(known, effect * times) - course_basis(known, times)
    )
    # The error is of the whole spline, since bends that were shrunk away may be real.
    weights = slope @ control_course(pilot, shrunk=False)
    variance = weights @ fit.robust[: len(known), : len(known)] @ weights
    divergence = slope @ control_course(pilot) @ fit.means[0]
    return float(np.sqrt(variance / (divergence**2 or np.nan) + 1 / (2 * max(fit.df, 1))))


@dataclass(frozen=True, eq=False)
class NextVisits:
    """A trial to be simulated. Each arm's pool has entrants' values at 0 and at the `times`."""

    pools: tuple[FloatArray, ...]
    times: FloatArray
    dropout: float

    def draw(self, rng: Generator, patients: int) -> Visits:
        """One trial, with so many patients an arm."""
        own = np.vstack([rng.choice(pool, patients) for pool in self.pools])
        leaves = rng.random(2 * patients) < self.dropout
        until = np.where(leaves, rng.uniform(0, self.times[-1], 2 * patients), np.inf)
        values = np.where(self.times <= until[:, None], own[:, 1:], np.nan)
        return Visits(Arms.balanced(patients), own[:, 0], values, self.times, len(self.times))

    def __call__(self, rng: Generator, patients: int) -> dict[str, float]:
        """The p-values of one trial. It fails if an arm has nobody left."""
        trial = self.draw(rng, patients)
        possible = trial.arms.totals(~np.isnan(trial.values[:, -1])).all()
        found = dict(trial.contrasts(1)) if possible else {}
        return {name: found.get(name, Contrast()).p_value for name in TESTED}


def next_visits(
    pilot: Visits,
    departures: Estimate,
    effect: float,
    length: float,
    entry: tuple[float, float],
    dropout: float,
    seed: int,
) -> NextVisits:
    """A trial whose treated patients each go along their own course at `effect` times the pace.

    They are those whose recorded baseline, noise and all, lies within `entry`.
    """
    times, known = schedule(pilot, length), pilot.times[: pilot.parallel]
    course = control_course(pilot) @ pilot.fit.means[0]

    def entrants(clock: FloatArray) -> FloatArray:
        blank = _as_cohort(np.zeros((POOL, 1 + len(clock))), np.append(0, clock))
        pool = simulate(departures, blank, seed, gaps=False).values.reshape(POOL, -1)
        means = np.append(np.nanmean(pilot.baseline), course_basis(known, clock) @ course)
        pool = pool - pool.mean(axis=0) + means
        return np.asarray(pool[(entry[0] <= pool[:, 0]) & (pool[:, 0] <= entry[1])])

    pools = entrants(times), entrants(effect * times)
    if min(map(len, pools)) < FEWEST_ENTRANTS:
        raise DataError(
            "Hardly any patient like this trial's would have a baseline from {low:g} to {high:g}. "
            "Widen the entry criterion.",
            code="no-entrants",
            low=entry[0],
            high=entry[1],
        )
    return NextVisits(pools, times, dropout)
