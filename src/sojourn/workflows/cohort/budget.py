"""How much work each part of the workflow gets, so that the whole takes a minute or two.

Costs are rough seconds on one core, worked out from sizes and never read from a clock, so that the
same data give the same results on any machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sojourn.analysis.comparison.select import Folds
from sojourn.data.cohort import Cohort
from sojourn.inference.beliefs import PERSONAL_DRAWS
from sojourn.model.model import Model

# Each part's share of two minutes.
COMPARING, SEARCHING, POLISHING, RESAMPLING, FORECASTING = 50.0, 25.0, 30.0, 15.0, 6.0
# A fold's fit need only be exact to well within the error of its held-out score. With fewer
# starts, one fold's poor optimum often decides the number of states.
FOLDS, FOLD_STARTS, FOLD_TOL = 5, 6, 1e-4
# About the iterations that such fits take, over all their starts.
FOLD_ITERATIONS, SEARCH_ITERATIONS, REFIT_ITERATIONS = 120, 350, 35
# How many times as long an iteration takes with personal effects, as measured on pbcseq.
NORMAL_EFFECTS, ONE_EFFECT, SEVERAL_EFFECTS = 6.0, 20.0, 400.0
# A sample is never cut below this, nor the patients held out below a fifth of it.
FEWEST_PATIENTS = 300
# With these, the outermost 2.5% of draws end exactly at a draw, so intervals hold their level.
REFITS = (199, 119, 79, 39)
# Fewer draws than this add more noise to a forecast than they add of the parameters' uncertainty.
FEWEST_DRAWS = 20


def is_quick(model: Model) -> bool:
    """Whether any personal effects are normal ones, or a single one, and so are cheap."""
    return "gaussian" in model.offers or sum(each.unit.size for each in model.personal) <= 1


@dataclass(frozen=True)
class Cost:
    """One iteration of a fit: a `fixed` part, and a part for `each` patient."""

    fixed: float
    each: float

    @classmethod
    def of(cls, model: Model, data: Cohort) -> Self:
        """For this model on patients like these."""
        if model.course:  # as measured on paquid, and growing with the filter's covariances
            row = model.states * len(data.outcomes) * (4e-7 + 5e-8 * len(model.course.factors) ** 2)
            return cls(3e-3, row * len(data) / data.patients)
        owners = model.transition.owners
        inner = model.states if owners is None else len(owners)
        width = model.states * len(data.outcomes) + 4 * inner + 10 * model.transition.cells_per_row
        cells = len(data) / data.patients * width
        factor = 1.0
        if model.personal:
            slower = ONE_EFFECT if is_quick(model) else SEVERAL_EFFECTS
            factor = NORMAL_EFFECTS if "gaussian" in model.offers else slower
        return cls(2e-3 * factor, 1e-8 * cells * factor)

    def seconds(self, patients: float, iterations: float) -> float:
        """For so many patients and iterations."""
        return iterations * (self.fixed + self.each * patients)

    def patients(self, seconds: float, iterations: float, most: int) -> int:
        """How many patients there is time for."""
        affordable = (seconds / iterations - self.fixed) / self.each
        return int(min(max(affordable, FEWEST_PATIENTS), most))


def folds_for(models: Sequence[Model], data: Cohort, seed: int) -> Folds:
    """Five folds of everyone if there is time; else fewer of the five, and then fewer patients."""
    costs = [Cost.of(model, data) for model in models]
    cost = Cost(sum(each.fixed for each in costs), sum(each.each for each in costs) * 0.8)
    sample = data.sample(cost.patients(COMPARING, FOLD_ITERATIONS, data.patients), seed)
    affordable = COMPARING // cost.seconds(sample.patients, FOLD_ITERATIONS)
    folds = Folds.deal(sample, FOLDS, seed)
    needed = np.ceil(FEWEST_PATIENTS / sample.patients)
    return replace(folds, groups=folds.groups[: int(max(affordable, needed))])


def search_patients(model: Model, data: Cohort) -> int:
    """How many patients the search from many starts uses."""
    return Cost.of(model, data).patients(SEARCHING, SEARCH_ITERATIONS, data.patients)


def polishing_iterations(model: Model, data: Cohort) -> int:
    """The most iterations on the whole cohort, from the optimum for a sample of it."""
    return int(np.clip(POLISHING / Cost.of(model, data).seconds(data.patients, 1), 15, 2000))


def refits(model: Model, data: Cohort) -> tuple[int, int]:
    """How many bootstrap refits to make, and how many patients to draw for each."""
    cost = Cost.of(model, data)
    size = cost.patients(RESAMPLING, REFITS[-1] * REFIT_ITERATIONS, data.patients)
    affordable = RESAMPLING / cost.seconds(size, REFIT_ITERATIONS)
    return next((count for count in REFITS if count <= affordable), REFITS[-1]), size


def affords_information(model: Model, data: Cohort) -> bool:
    """Whether its two gradients for each parameter are quick, or quicker than refits."""
    cost = Cost.of(model, data)
    resampling = cost.seconds(refits(model, data)[1], REFITS[-1] * REFIT_ITERATIONS)
    return cost.seconds(data.patients, 2 * model.size) <= max(resampling, 4 * RESAMPLING)


def forecast_draws(model: Model, data: Cohort, steps: int) -> int:
    """How many draws of the parameters a forecast can weigh, or 0 to use the estimate alone."""
    if model.course:
        each = Cost.of(model, data).seconds(data.patients, 2 + steps)
        return PERSONAL_DRAWS if each * PERSONAL_DRAWS < 3 * FORECASTING else 0
    cells = data.patients * steps * model.states * len(data.outcomes)
    each = Cost.of(model, data).seconds(data.patients, 3 if model.personal else 1)
    draws = int(FORECASTING / (each + 1e-6 * cells * (4 if model.personal else 1)))
    return min(draws, 1000) if draws >= FEWEST_DRAWS else 0
