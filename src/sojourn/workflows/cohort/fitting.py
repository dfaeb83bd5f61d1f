"""The workflow's own fit and intervals, within their budgets."""

from dataclasses import replace

from sojourn.data.cohort import Cohort
from sojourn.inference import fit as engines
from sojourn.inference.bootstrap import parametric_bootstrap, refit_search
from sojourn.inference.em import Search
from sojourn.inference.resample import ENOUGH_PATIENTS, patient_bootstrap, some_patients
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.workflows.cohort import budget

TOL, REFIT_TOL = 1e-7, 1e-5


def fit_within_budget(
    model: Model, data: Cohort, bootstrap: int | None, seed: int
) -> tuple[Estimate, tuple[str, ...]]:
    """The estimate with intervals, and sentences on any short cut that its size called for."""
    search, notes = Search(seed=seed, tol=TOL), []
    sample = some_patients(data, budget.search_patients(model, data), seed)
    if sample.patients < data.patients:
        found = engines.optimise(model, sample, replace(search, tol=REFIT_TOL))
        polishing = replace(
            search, max_iter=budget.polishing_iterations(model, data), tol=REFIT_TOL
        )
        search = refit_search(found, data, polishing)
        notes.append(
            f"The search from several starts used {sample.patients:,} patients drawn at random, "
            "and its best solution was then fitted to everyone."
        )
    estimate = engines.fit(model, data, search, intervals="none" if bootstrap else None)
    if bootstrap == 0 or (bootstrap is None and estimate.draws is not None):
        return estimate, tuple(notes)

    refits, size = budget.refits(model, data) if bootstrap is None else (bootstrap, data.patients)
    again = Search(seed=seed, tol=REFIT_TOL)
    if data.patients < ENOUGH_PATIENTS:
        return parametric_bootstrap(engines.optimise, estimate, data, refits, again), tuple(notes)
    if size < data.patients:
        notes.append(
            f"Each refit drew {size:,} patients, and its departure from the fit was scaled to the "
            "whole cohort's size. Stability is that of the smaller samples, so it errs low."
        )
    return patient_bootstrap(engines.optimise, estimate, data, refits, again, size), tuple(notes)
