"""Choosing the engine for a model, and the source of its intervals."""

from dataclasses import replace

from sojourn.data.cohort import Cohort
from sojourn.data.follow_up import before_events
from sojourn.data.limits import require_count
from sojourn.data.options import choice
from sojourn.errors import ModelError
from sojourn.inference.optimise.maximum import maximise
from sojourn.inference.optimise.relevance import fit_relevance
from sojourn.inference.optimise.search import Search
from sojourn.inference.optimise.subtypes import candidates, on_paths
from sojourn.inference.partitions import Patients
from sojourn.inference.uncertainty.bootstrap import (
    ENOUGH_PATIENTS,
    parametric_bootstrap,
    patient_bootstrap,
    refit_search,
)
from sojourn.inference.uncertainty.determined import with_axes
from sojourn.inference.uncertainty.information import (
    is_routine,
    require_information,
    with_information,
)
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model

MAX_REFITS = 100_000
# The gain for each row at which a fit may stop if it is only the start of another.
ROUGH = 1e-5


def _whole(data: Patients, option: str) -> Cohort:
    if not isinstance(data, Cohort):
        raise ModelError(f"{option} cannot be used with partitions. Leave it out, or use sj.read.")
    return data


def with_paths(model: Model, data: Patients, search: Search) -> tuple[Model, Search]:
    """For a number of subtypes: the model with the best paths, and where to start its fit."""
    if model.description.fixed or model.description.equal:
        raise ModelError('`fixed` and `equal` need the paths, as in subtypes="1-2-4, 1-3-4".')
    cohort = _whole(data, "A number of subtypes")
    free = optimise(model.description.with_subtypes(None).bind(cohort), cohort, search)
    paths = candidates(free, cohort, model.description.subtypes_sought)[-1]
    return on_paths(free, cohort, paths, search)


def optimise(model: Model, data: Patients, search: Search) -> Estimate:
    """The point estimate."""
    if sought := model.description.subtypes_sought:
        model, search = with_paths(model, data, search)
        estimate = optimise(model, data, search)
        if model.subtypes and (found := len(model.subtypes.paths)) < sought:
            note = f"{sought} subtypes were asked for, but the patients show only {found} order(s)."
            estimate = replace(estimate, notes=(*estimate.notes, note))
        return estimate
    if model.hazards and search.start is None:
        # Events say little of which optimum is best, and the visits alone have the fast paths.
        alone = optimise(model.without_events(), data, replace(search, tol=max(search.tol, ROUGH)))
        search = replace(search, start=alone.point, starts=1)
    if model.hazards and search.start is not None:
        search = replace(search, start=model.hazards.start() | search.start)
    if "relevance" in model.offers:
        if model.mean_weight or model.restrictions:
            raise ModelError('effect_sd="relevance" takes no weights, `fixed` or `equal`.')
        return fit_relevance(model, _whole(data, 'effect_sd="relevance"'), search)
    return maximise(model, data, search)


def fit(
    model: Model,
    data: Patients,
    search: Search,
    bootstrap: int = 0,
    resample: str | None = None,
    intervals: str | None = None,
) -> Estimate:
    """The point estimate with its cautions, and bootstrap draws if asked for."""
    estimate = _fit(model, data, search, bootstrap, resample, intervals)
    return with_risks(estimate, data, search, intervals if intervals == "none" else None)


def with_risks(
    estimate: Estimate, data: Patients, search: Search, intervals: str | None = None
) -> Estimate:
    """With a fit of its own for any events that were left out because visits follow them."""
    model = estimate.model
    if model.hazards or not (
        isinstance(data, Cohort) and data.events and model.description.hazards
    ):
        return estimate
    cut = before_events(data)
    joint = model.description.covering(data).bind(cut)
    if joint.without_events().layout == model.layout:
        start = refit_search(estimate, data, search).start or {}
        search = replace(search, start=start, starts=1)
    else:
        search = replace(search, start=None)
    return replace(estimate, risks=_fit(joint, cut, search, 0, None, intervals))


def _fit(
    model: Model,
    data: Patients,
    search: Search,
    bootstrap: int,
    resample: str | None,
    intervals: str | None,
) -> Estimate:
    require_count("bootstrap", bootstrap, 0, MAX_REFITS)
    resample = choice("resample", resample, ("patients", "parametric"))
    by_patient = resample == "patients" if resample else data.patients >= ENOUGH_PATIENTS
    intervals = choice("intervals", intervals, ("information", "none"))
    if intervals and bootstrap:
        raise ModelError("Give either `intervals` or `bootstrap`, not both.")
    if intervals == "information":
        require_information(model)
    resampled = _whole(data, "bootstrap=") if bootstrap else None
    estimate = optimise(model, data, search)
    if not estimate.converged:
        cause = (
            "reached its limit of iterations. Raise max_iter"
            if estimate.iterations >= search.max_iter // 2
            else "stopped because the likelihood fell. Try fewer states or terms"
        )
        note = f"The fit did not converge: it {cause}."
        estimate = replace(estimate, notes=(*estimate.notes, note))
    if resampled is not None:
        refit = patient_bootstrap if by_patient else parametric_bootstrap
        return refit(optimise, estimate, resampled, bootstrap, search)
    if intervals == "information" or (intervals is None and is_routine(estimate)):
        return with_information(estimate, data)
    if intervals is None and estimate.converged:
        # With personal effects the whole information can cost a hundred times the fit.
        return with_axes(estimate, data, moves_only=bool(model.personal))
    return estimate
