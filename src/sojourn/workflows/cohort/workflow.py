"""From a cohort to its results: choose the states, fit, resample, compare and describe."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sojourn import progress
from sojourn.analysis.comparison.select import with_states
from sojourn.data.ahead import extend, require_steps
from sojourn.data.cohort import Cohort
from sojourn.data.options import flag, listed, shown
from sojourn.errors import DataError
from sojourn.inference.em import Search, require_count
from sojourn.inference.fit import MAX_REFITS
from sojourn.model.model import Description
from sojourn.workflows.cohort.associations import pair
from sojourn.workflows.cohort.comparison import compare
from sojourn.workflows.cohort.describe import describe, dose_in
from sojourn.workflows.cohort.fitting import fit_within_budget
from sojourn.workflows.cohort.result import CohortResult


def study(
    model: Description,
    data: Cohort,
    states: Iterable[int] | None = None,
    *,
    dose: str | None = None,
    paired: Cohort | None = None,
    bootstrap: int | None = None,
    steps: int = 4,
    future: Any = None,
    seed: int = 0,
) -> CohortResult:
    """The whole workflow. Every option is checked before any fitting starts."""
    Search(seed=seed)
    require_steps(steps)
    require_count("bootstrap", bootstrap or 0, 0, MAX_REFITS)
    candidates = with_states(model, [model.states] if states is None else states)
    dose = dose or dose_in(candidates[0].bind(data).emission.covariates, data)
    _require_dose(data, dose, paired)
    if future is not None:
        extend(data, steps, future)

    with progress.task("Comparing models (the first run also compiles)"):
        comparison = compare(candidates, data, dose, seed)
    with progress.task("Fitting, and refitting for intervals"):
        estimate, work = fit_within_budget(comparison.chosen.bind(data), data, bootstrap, seed)
    with progress.task("Decoding, checking and forecasting"):
        result = describe(estimate, data, steps=steps, future=future, dose=dose, paired=paired)
    return replace(
        result,
        answers=(*result.answers, *comparison.answers),
        cautions=result.cautions + comparison.cautions,
        methods=result.methods + work + comparison.methods,
        selection=comparison.selection,
        held_out=comparison.held_out,
    )


def _require_dose(data: Cohort, dose: str | None, paired: Cohort | None) -> None:
    numeric = list(data.covariates.select_dtypes("number"))
    if dose is not None and dose not in numeric:
        raise DataError(
            f"{flag('dose')} must be a column of numbers that is not an outcome, and "
            f"{shown(dose)} is not. Those here are {listed(numeric) or 'none'}."
        )
    if paired is not None:
        if dose is None:
            raise DataError(
                f"Paired examinations are set against a dose. Name it with {flag('dose')}."
            )
        pair(data, paired)
