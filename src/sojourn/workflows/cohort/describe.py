"""Everything that can be said about a fit and a cohort without fitting again."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.prediction.ensemble import Ensemble
from sojourn.analysis.prediction.forecast import forecast
from sojourn.analysis.states.decode import decode
from sojourn.analysis.states.occupancy import ratios
from sojourn.analysis.states.personal import personal
from sojourn.analysis.states.summary import summary
from sojourn.data.ahead import require_steps
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.options import flag, words
from sojourn.errors import DataError
from sojourn.model.estimate import Estimate
from sojourn.workflows.cohort import states, wording
from sojourn.workflows.cohort.associations import associations
from sojourn.workflows.cohort.budget import forecast_draws
from sojourn.workflows.cohort.checks import checks
from sojourn.workflows.cohort.outliers import patient_table, wild_values
from sojourn.workflows.cohort.result import CohortResult


def describe(
    estimate: Estimate,
    data: Cohort,
    *,
    steps: int = 4,
    future: Any = None,
    dose: str | None = None,
    paired: Cohort | None = None,
) -> CohortResult:
    """The analyses of any fit, on the patients it was fitted to or on new ones.

    Args:
        estimate: The fit.
        data: The patients.
        steps: How many periods to forecast.
        future: Coming covariates, as `forecast` takes them.
        dose: The covariate to check against severity. By default, a term with "dose" in its name.
        paired: The same visits examined off medication.
    """
    require_steps(steps)
    model = estimate.model
    data = model.conform(data)
    dose = dose or dose_in(model.emission.covariates + model.transition.covariates, data)
    outlook, assumptions = _forecast(estimate, data, steps, future)
    paths = decode(estimate, data)
    probability = paths.iloc[:, -model.states :].to_numpy()
    deaths = model.transition.deaths
    dead = np.zeros(len(data), bool) if deaths is None else deaths.states(data) != UNKNOWN
    # A death has no outcomes, but counts among those seen at its time.
    recorded = replace(data, values=np.where(dead[:, None], 0, data.values)) if dead.any() else data
    profiles, profile_text = states.profiles(estimate, data)
    moves, moves_text = states.moves(estimate, data.clock)
    off = {} if dose is None or paired is None else {dose: paired}
    few = wording.few_new_patients(estimate, data)
    result = CohortResult(
        estimate=estimate,
        data=data,
        answers=(),
        cautions=(),
        methods=wording.methods(estimate),
        states=states.state_table(estimate, recorded, probability, dead),
        stay_unit=states.reading_unit(model, data.clock)[0],
        profiles=profiles,
        profile_text=profile_text,
        moves=moves,
        moves_text=moves_text,
        occupancy=states.occupancy(model, recorded, probability),
        survivor=states.survivor(estimate, data),
        parameters=summary(estimate),
        associations=None if few else associations(estimate, data, probability, off),
        ratios=ratios(estimate, readable=True) if "by" in model.layout else None,
        patients=patient_table(estimate, data, probability),
        paths=paths,
        personal=personal(estimate, data) if model.emission.personal else None,
        forecast=outlook,
        forecast_notes=assumptions,
        checks=checks(estimate, data, dose, dead),
    )
    cautions = (*wild_values(data), *wording.cautions(result))
    return replace(result, answers=wording.answers(result), cautions=cautions)


def dose_in(covariates: tuple[str, ...], data: Cohort) -> str | None:
    """The first of these that is a numeric column called a dose."""
    numeric = data.covariates.select_dtypes("number").columns
    return next((name for name in covariates if name in numeric and "dose" in words(name)), None)


def _forecast(
    estimate: Estimate, data: Cohort, steps: int, future: Any
) -> tuple[pd.DataFrame | None, tuple[str, ...]]:
    """The forecast and what it assumes, or else why there is none."""
    draws = forecast_draws(estimate.model, data, steps)
    sets, _ = estimate.sets(max(draws, 1))
    thinned = {name: value[None] for name, value in sets.items()}
    used = estimate if estimate.draws is None else replace(estimate, draws=thinned, weights=None)
    if not draws:
        used = replace(estimate, draws=None, weights=None, uncertainty=None)
    weighed = Ensemble.saved_in(estimate, data)
    try:
        table = (weighed.forecast if weighed else partial(forecast, used))(data, steps, future)
    except DataError as error:
        if future is not None:
            raise
        return None, (str(error),)
    notes = tuple(note.replace("future=", flag("future")) for note in table.attrs["notes"])
    if estimate.draws is not None and not draws:
        notes = tuple(note for note in notes if "bootstrap=" not in note)
        notes += ("For speed at this size, the forecast takes the parameters as exact.",)
    return table, notes
