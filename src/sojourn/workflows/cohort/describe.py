"""Everything that can be said about a fit and a cohort without fitting again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.checks.screening import screened
from sojourn.analysis.prediction.ensemble import Ensemble
from sojourn.analysis.prediction.forecast import forecast
from sojourn.analysis.prediction.mortality import survivors
from sojourn.analysis.states.decode import decode
from sojourn.analysis.states.late_entry import admitting
from sojourn.analysis.states.occupancy import ratios
from sojourn.analysis.states.personal import personal
from sojourn.analysis.states.summary import summary
from sojourn.data.ahead import require_steps
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.events import CENSORED
from sojourn.data.options import words
from sojourn.errors import DataError
from sojourn.inference.uncertainty.bootstrap import ENOUGH_PATIENTS
from sojourn.model.estimate import Estimate
from sojourn.workflows.cohort import states
from sojourn.workflows.cohort.associations import associations
from sojourn.workflows.cohort.budget import REFITS, forecast_draws
from sojourn.workflows.cohort.checks import checks
from sojourn.workflows.cohort.coming import coming_states
from sojourn.workflows.cohort.outliers import patient_table
from sojourn.workflows.cohort.prognosis import prognosis
from sojourn.workflows.cohort.result import CohortResult, Remark
from sojourn.workflows.cohort.risks import risks_of
from sojourn.workflows.cohort.stride import stride_of, with_stride
from sojourn.workflows.cohort.subtypes import subtypes_of

# Below this mean overlap across refits, a cluster is usually held not to be a finding.
STABLE = 0.6


def describe(
    estimate: Estimate,
    data: Cohort,
    *,
    steps: int = 4,
    future: Any = None,
    within: float | str | None = None,
    dose: str | None = None,
    paired: Cohort | None = None,
    others: Sequence[str] = (),
    new: bool = False,
) -> CohortResult:
    """The analyses of any fit, on the patients it was fitted to or on new ones.

    Args:
        estimate: The fit.
        data: The patients.
        steps: How many periods to forecast.
        future: Coming covariates, as `forecast` takes them.
        within: The horizon of any risks. By default a usual one, within half the follow-up.
        dose: The covariate to check against severity. By default, a term with "dose" in its name.
        paired: The same visits examined off medication.
        others: Columns outside the model, to be given by state.
        new: Whether the model has yet to see these data, which are then screened.
    """
    require_steps(steps)
    model = estimate.model
    data = model.conform(data)
    deaths = model.transition.deaths
    dead = np.zeros(len(data), bool) if deaths is None else deaths.states(data) != UNKNOWN
    # The fit counted the rows that mark a death by an outcome, which they have now lost.
    fitted = estimate.observations in (data.observations, data.observations + dead.sum())
    if fitted and not new:
        estimate = states.with_profiles(with_stride(estimate, data), data)
    dose = dose or dose_in(model.covariates, data)
    remarks: list[Remark] = []
    if new:
        data, wild = screened(estimate, data)
        remarks += map(Remark.of_wild, wild)
        estimate = admitting(estimate, data)
    draws = forecast_draws(model, data, steps)
    if estimate.draws is not None and not draws:
        remarks.append(Remark("forecast-at-estimate", {}))
    outlook, assumptions = _forecast(estimate, data, steps, future, draws)
    paths = decode(estimate, data)
    probability = paths.iloc[:, -model.states :].to_numpy()
    # A death has no outcomes, but counts among those seen at its time.
    recorded = replace(data, values=np.where(dead[:, None], 0, data.values)) if dead.any() else data
    off = {} if dose is None or paired is None else {dose: paired}
    individual = data.patients < ENOUGH_PATIENTS and not fitted
    occupancy = states.occupancy(model, recorded, probability)
    followed = 0.0 if individual else occupancy["time"].max()
    table = states.state_table(estimate, recorded, probability, dead, followed)
    patients, outliers = patient_table(estimate, data, probability, dead)
    refits = len(estimate.sets()[1])
    if "bootstrap" in (estimate.uncertainty or "") and refits < min(REFITS):
        remarks.append(Remark("few-refits", {"refits": refits, "least": min(REFITS)}))
    unstable = table["state"][table["stability"] < STABLE]
    remarks += (Remark("unstable", {"state": state}) for state in unstable)
    return CohortResult(
        estimate=estimate,
        data=data,
        remarks=tuple(remarks),
        individual=individual,
        states=table,
        stay_unit=states.reading_unit(model, data.clock)[0],
        profiles=states.profiles(estimate, data),
        moves=states.moves(estimate),
        occupancy=occupancy,
        survivor=states.survivor(estimate, data),
        parameters=summary(estimate),
        associations=None if individual else associations(estimate, data, probability, off),
        ratios=ratios(estimate, readable=True) if model.transition.terms.names else None,
        patients=patients,
        outliers=outliers,
        paths=paths,
        personal=personal(estimate, data) if model.personal or model.course else None,
        forecast=outlook,
        forecast_notes=assumptions,
        subtypes=subtypes_of(estimate, data),
        coming=None if outlook is None else coming_states(estimate, data, outlook, future),
        risks=risks_of(estimate, data, within),
        prognosis=None if individual else prognosis(estimate, data, others),
        checks=checks(estimate, data, dose, dead),
    )


def dose_in(covariates: tuple[str, ...], data: Cohort) -> str | None:
    """The first of these that is a numeric column called a dose."""
    numeric = data.covariates.select_dtypes("number").columns
    return next((name for name in covariates if name in numeric and "dose" in words(name)), None)


def _forecast(
    estimate: Estimate, data: Cohort, steps: int, future: Any, draws: int
) -> tuple[pd.DataFrame | None, tuple[str, ...]]:
    """The forecast and what it assumes, or else why there is none."""
    if estimate.model.hazards and data.events:
        if not len(free := np.flatnonzero(data.events.cause == CENSORED)):
            return None, ("Every patient has had an event, so there is nothing to forecast.",)
        data = data.take(free)
    weighed = Ensemble.saved_in(estimate, data)
    alone = partial(forecast, estimate, draws=draws, stride=stride_of(estimate))
    try:
        table = (weighed.forecast if weighed else alone)(data, steps, future)
    except DataError as error:
        if future is not None and len(survivors(estimate.model, data)):
            raise
        return None, (str(error),)
    return table, table.attrs["notes"]
