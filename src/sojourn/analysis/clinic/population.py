"""What a clinic's diaries say of the next one: how rates differ between patients, and vary."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from sojourn.analysis.clinic.recent import LOG_SIZES, SIZE_SD, log_likelihoods
from sojourn.analysis.clinic.rhythm import WANDER
from sojourn.analysis.one_diary import in_weeks, period_days, periods_in
from sojourn.data.clock import DAYS
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.fit import optimise
from sojourn.inference.optimise.search import Search
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.options import NegativeBinomial
from sojourn.model.model import Description
from sojourn.parameters import systematic

# Fewer diaries say little of a population, and would give away too much of one another.
FEWEST_PATIENTS = 10
# The sd of patients' log rates is drawn towards this one, which counts as five patients.
USUAL_SD, USUAL_PATIENTS = 1.2, 5
# The clinic's model starts with these odds against each of a diary's own. They fade as the diary
# grows long enough to show spells and drift for itself.
ODDS, FADING_DAYS = 20, 91


@dataclass(frozen=True, kw_only=True)
class Population:
    """Patients' rates are log-normal with this `median` and `sd`, in periods of so many `days`.

    Their counts have a negative binomial `size`.
    """

    patients: int
    days: float
    median: float
    sd: float
    size: float

    @classmethod
    def saved_in(cls, estimate: Estimate) -> Self:
        """What `fit_population` put in an estimate."""
        if "clinic" not in estimate.facts:
            raise DataError(
                "{--population} needs a clinic's model: the population.nc that is written for a "
                "file of ten diaries or more.",
                code="not-a-population",
            )
        return cls(**estimate.facts["clinic"])

    def size_for(self, diary: Cohort) -> float:
        """The size of this diary's counts: by week, if it is kept by day."""
        return self.size * period_days(in_weeks(diary).clock) / self.days

    def log_odds(self, diary: Cohort) -> float:
        """What it adds to the log prior of the steady model."""
        days = diary.observations * period_days(diary.clock)
        return float(np.log1p(ODDS * np.exp(-days / FADING_DAYS)))

    def informed(self, steady: Estimate, diary: Cohort, seed: int) -> Estimate:
        """A one-state posterior with its draws made anew, under the clinic's priors."""
        if diary.exposure_name is not None:
            raise DataError(
                "A clinic's rates are for whole periods, and this diary's are per unit of "
                "{column:shown}. Leave out {--population}.",
                code="population-and-exposure",
                column=diary.exposure_name,
            )
        data, rng, draws = in_weeks(diary), np.random.default_rng([seed, 14]), steady.draws or {}
        rows, length = np.flatnonzero(data.observed), period_days(data.clock)
        events, centre = data.values[rows].sum() + 0.5, np.log(self.median * length / self.days)
        rungs = np.log(events / data.exposure[rows].sum())
        rungs += np.linspace(-1, 1, 121) * min(6, 1 + 12 / events**0.5)
        prior = ((rungs - centre) / self.sd) ** 2
        prior = prior + ((LOG_SIZES[:, None] - np.log(self.size_for(diary))) / SIZE_SD) ** 2
        weights = special.softmax(log_likelihoods(data, rows, np.exp(rungs)) - prior / 2)
        cells = rng.permutation(systematic(weights.ravel(), draws["size"].size))
        size, rung = np.unravel_index(cells.reshape(draws["size"].shape), weights.shape)
        level = rungs[rung] + rng.normal(-(WANDER**2) / 2, WANDER, rung.shape)
        share = period_days(diary.clock) / length
        own = {"rate": share * np.exp(level)[..., None], "size": share * np.exp(LOG_SIZES[size])}
        return replace(steady, draws=draws | own)


def fit_population(diaries: Cohort, seed: int) -> Estimate | None:
    """Personal levels fitted to each diary's last year. None for too few, or with an exposure."""
    if diaries.exposure_name is not None:
        return None
    each = [in_weeks(diaries.take(place)) for place in range(diaries.patients)]
    year = slice(-periods_in(DAYS["year"], each[0].clock), None)
    each = [diary for diary in each if diary.observed[year].any()]
    if len(each) < FEWEST_PATIENTS or not np.nansum(diaries.values):
        return None
    data = Cohort.of(
        np.concatenate([diary.values[year] for diary in each]),
        [len(diary.values[year]) for diary in each],
        diaries.outcomes,
        exposure=np.concatenate([diary.exposure[year] for diary in each]),
        clock=replace(each[0].clock, name="time", dated=False),
    )
    model = Description(1, NegativeBinomial(personal="1")).bind(data)
    estimate, count = optimise(model, data, Search(seed=seed)), len(each)
    squares = count * estimate.point["personal_sd"].item() ** 2 + USUAL_PATIENTS * USUAL_SD**2
    population = Population(
        patients=count,
        days=period_days(data.clock),
        median=estimate.point["rate"].item(),
        sd=float(np.sqrt(squares / (count + USUAL_PATIENTS) * (1 + 1 / count))),
        size=float(np.clip(estimate.point["size"], *np.exp(LOG_SIZES[[0, -1]]))),
    )
    return replace(estimate, facts={"clinic": asdict(population)})
