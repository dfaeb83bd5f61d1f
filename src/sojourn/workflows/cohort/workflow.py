"""From a cohort to its results: choose the model, fit, resample, compare and describe."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sojourn import progress
from sojourn.analysis.checks.screening import beyond_the_rest, mended
from sojourn.analysis.comparison.select import with_states
from sojourn.analysis.comparison.subtypes import subtype_counts
from sojourn.analysis.states.other_outcomes import named
from sojourn.analysis.states.waits import causes, columns
from sojourn.data.ahead import extend, require_steps
from sojourn.data.cohort import Cohort
from sojourn.data.limits import require_count
from sojourn.data.options import Names
from sojourn.errors import DataError
from sojourn.inference.fit import MAX_REFITS
from sojourn.inference.optimise.search import Search
from sojourn.model.estimate import Estimate
from sojourn.model.model import Description
from sojourn.parallel import shared_processes
from sojourn.wording import listed
from sojourn.workflows.cohort.associations import pair
from sojourn.workflows.cohort.comparison import Comparison, compare
from sojourn.workflows.cohort.describe import describe, dose_in
from sojourn.workflows.cohort.expected import continuous_outcomes
from sojourn.workflows.cohort.fitting import fit_within_budget
from sojourn.workflows.cohort.result import CohortResult, Remark
from sojourn.workflows.cohort.risks import require_horizon, with_record
from sojourn.workflows.cohort.subtypes import chosen_paths
from sojourn.workflows.course.choice import FOLDS, best_start, choose
from sojourn.workflows.course.stages import structure


def study(
    models: Sequence[Description],
    data: Cohort,
    states: Iterable[int] | None = None,
    *,
    subtypes: Iterable[int] | None = None,
    dose: str | None = None,
    paired: Cohort | None = None,
    other_outcomes: Names | None = None,
    bootstrap: int | None = None,
    steps: int = 4,
    future: Any = None,
    within: float | str | None = None,
    seed: int = 0,
) -> CohortResult:
    """The whole workflow, for the first of the `models` unless another is clearly better.

    Every option is checked before any fitting starts.
    """
    Search(seed=seed)
    require_steps(steps)
    require_count("bootstrap", bootstrap or 0, 0, MAX_REFITS)
    counts = [models[0].states] if states is None else list(states)
    first = with_states(models[0], counts)[-1].bind(data)
    dose = dose or dose_in(first.outcome_covariates, data)
    _require_dose(data, dose, paired)
    others = named(data, other_outcomes) if other_outcomes else []
    for name in set(others) - set(causes(data)):
        columns(data, name)
    if future is not None:
        extend(data, steps, future)
    require_horizon(within, data, bool(data.events and models[0].hazards))
    if subtypes is None and models[0].subtypes_sought:
        subtypes = [models[0].subtypes_sought]
    sought = [] if subtypes is None else subtype_counts(subtypes)
    models = [each.with_subtypes(None) if sought else each for each in models]
    with shared_processes(len(data)):
        estimate, data, comparison = chosen_fit(
            models, data, counts, dose, bootstrap, seed, subtypes=sought
        )
    with progress.task("Decoding, checking and forecasting"):
        asked = {"steps": steps, "future": future, "within": within}
        result = describe(estimate, data, dose=dose, paired=paired, others=others, **asked)
        risks = result.risks and with_record(result.risks, estimate, data, seed)
    return replace(
        result,
        remarks=(*comparison.remarks, *result.remarks),
        selection=comparison.selection,
        held_out=comparison.held_out,
        risks=risks,
        structure=comparison.structure,
        subtypes=result.subtypes and replace(result.subtypes, selection=comparison.subtypes),
    )


def chosen_fit(
    models: Sequence[Description],
    data: Cohort,
    states: Sequence[int],
    dose: str | None = None,
    bootstrap: int | None = None,
    seed: int = 0,
    scored: bool = True,
    subtypes: Sequence[int] = (),
) -> tuple[Estimate, Cohort, Comparison]:
    """The chosen model with its intervals, the data less any wild values, and how it was chosen."""
    # The visits alone decide the states. Events join the model that is chosen.
    forms = [with_states(replace(model, hazards=False), states) for model in models]
    first = forms[0][-1].bind(data)
    # Codes for death are no values, so they are taken out before looking for wild ones.
    marked = first.transition.deaths.marked(data) if first.transition.deaths else data
    taken = np.where(continuous_outcomes(first, marked), np.nan, data.values)
    data, wild = mended(data, beyond_the_rest(marked), taken)
    with progress.task("Comparing models (the first run also compiles)"):
        choice, start = None, None
        if first.course:
            course, *forms = forms
            choice = choose(course[0], forms[0] if forms else [], data, sorted(states), seed)
        if choice and choice.chosen.structure != "plain":
            comparison, start = Comparison(choice.chosen.description, ()), best_start(choice, data)
        else:
            comparison = compare(forms, data, dose, seed, scored)
    if subtypes and comparison.chosen.states - (first.states - first.living) < 2:
        comparison = replace(comparison, remarks=(*comparison.remarks, Remark("no-stages", {})))
    elif subtypes:
        with progress.task("Looking for subtypes"):
            chosen, start, table = chosen_paths(comparison.chosen, data, subtypes, seed, start)
        comparison = replace(comparison, chosen=chosen, subtypes=table)
    with progress.task("Fitting, and refitting for intervals"):
        joint = replace(comparison.chosen, hazards=models[0].hazards)
        estimate, data, work = fit_within_budget(joint, data, bootstrap, seed, start)
        found = structure(choice, estimate, scored, seed) if choice else None
    if choice:
        work.append(Remark("structure", {"folds": FOLDS, "patients": choice.folds.data.patients}))
    remarks = (*map(Remark.of_wild, wild), *work, *comparison.remarks)
    return estimate, data, replace(comparison, remarks=remarks, structure=found)


def _require_dose(data: Cohort, dose: str | None, paired: Cohort | None) -> None:
    numeric = list(data.covariates.select_dtypes("number"))
    if dose is not None and dose not in numeric:
        raise DataError(
            "{--dose} must be a column of numbers that is not an outcome, and {dose:shown} is "
            "not. Those here are {numeric}.",
            code="bad-dose",
            dose=dose,
            numeric=listed(numeric) or "none",
        )
    if paired is not None:
        if dose is None:
            raise DataError(
                "Paired examinations are set against a dose. Name it with {--dose}.", code="no-dose"
            )
        pair(data, paired)
