"""What depends on several coming periods together: their total, and a run without seizures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import SeedSequence

from sojourn.analysis.one_diary import periods_in
from sojourn.analysis.prediction.forecast import LEVELS, assumptions, tabulate
from sojourn.analysis.prediction.particles import Followed, can_follow, follow, project
from sojourn.arrays import FloatArray
from sojourn.data.ahead import Ahead, extend, require_steps
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.mass import CountMarginal
from sojourn.model.families.marginals import Mixture
from sojourn.parameters import systematic

MONTH_DAYS = 28
PATHS, MOST_CELLS = 10_000, 5_000_000
FORECAST_COMPONENTS = 400


@dataclass(frozen=True, eq=False, kw_only=True)
class Outlook:
    """The coming `periods`, which by default make a month.

    Attributes:
        forecast: Each period's `mean` and quantiles, for at least four periods.
        total: The `mean` and quantiles `q05`...`q95` of the count over all the `periods`.
        seizure_free: The `probability` that the next `step` periods are all free of seizures.
        exposure: What each of the `periods` is taken to have, on average.
        notes: What it takes for granted, as sentences.
    """

    periods: int
    forecast: pd.DataFrame
    total: dict[str, float]
    seizure_free: pd.DataFrame
    exposure: float
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Standing:
    """Some weighted models' particles at the end of a diary: all that a forecast needs."""

    diary: Cohort
    members: Sequence[Followed]
    weights: FloatArray
    seed: int
    notes: tuple[str, ...]

    def paths(self, ahead: Ahead) -> CountMarginal:
        """(steps, paths), shared among the models by weight."""
        steps = ahead.coming.shape[1]
        picks = systematic(self.weights, min(PATHS, MOST_CELLS // steps))
        seeds = SeedSequence([self.seed, 3]).spawn(len(self.members))
        parts = [
            project(
                self.members[member], ahead.data, steps, count, np.random.default_rng(seeds[member])
            )
            for member, count in zip(*np.unique(picks, return_counts=True), strict=True)
        ]
        return CountMarginal(*(np.hstack(field) for field in zip(*parts, strict=True)))

    def forecast(self, steps: int, future: Any = None) -> pd.DataFrame:
        """The mean and quantiles of each of the next `steps` periods."""
        ahead = extend(self.diary, steps, future)
        paths = self.paths(ahead)
        every = Mixture(np.full(paths.mean.shape, 1 / paths.mean.shape[1]), paths)
        table = tabulate(ahead, [condensed(every, FORECAST_COMPONENTS)])
        table["mean"] = every.moments()[0]
        table.attrs["notes"] = self.notes
        return table

    def outlook(self, periods: int | None = None, future: Any = None) -> Outlook:
        """The total over `periods`, and seizure-free runs up to three times as long."""
        periods = periods_in(MONTH_DAYS, self.diary.clock) if periods is None else periods
        require_steps(periods)
        shown = periods if future is not None else max(periods, 4)
        ahead = extend(self.diary, shown if future is not None else 3 * shown, future)
        paths = self.paths(ahead)
        month = CountMarginal(*(field[:periods] for field in paths))
        totals = month.draw(np.random.default_rng(self.seed)).sum(axis=0)
        spread = np.quantile(totals, list(LEVELS.values()), method="inverted_cdf").tolist()
        mean = float(month.moments()[0].sum(axis=0).mean())
        free = np.exp(np.cumsum(paths.log_density(np.zeros(1)), axis=0)).mean(axis=1)
        return Outlook(
            periods=periods,
            forecast=self.forecast(shown, future),
            total={"mean": mean} | dict(zip(LEVELS, spread, strict=True)),
            seizure_free=pd.DataFrame({"step": np.arange(1, len(free) + 1), "probability": free}),
            exposure=float(ahead.future().exposure[:periods].mean()),
            notes=self.notes,
        )


def condensed(mixture: Mixture, count: int) -> Mixture:
    """Nearly the same mixtures in `count` equal components, taken evenly in order of mean."""
    order = np.argsort(mixture.parts.moments()[0], axis=1)
    weights = np.take_along_axis(mixture.weights, order, 1)
    picks = np.array([row[systematic(own, count)] for row, own in zip(order, weights, strict=True)])
    parts = (np.take_along_axis(field, picks, 1) for field in mixture.parts)
    return Mixture(np.full(picks.shape, 1 / count), type(mixture.parts)(*parts))


def outlook(
    estimate: Estimate, diary: Cohort, periods: int | None, future: Any, seed: int
) -> Outlook:
    """One fitted model's outlook for one diary."""
    if not can_follow(estimate.model, diary):
        raise ModelError(
            "An outlook is for one patient's Poisson or NegativeBinomial counts, with plain Markov "
            "transitions and no known states. Use forecast() for anything else."
        )
    member, notes = follow(estimate, diary, len(diary), seed), assumptions(estimate, diary, future)
    return Standing(diary, [member], np.ones(1), seed, notes).outlook(periods, future)
