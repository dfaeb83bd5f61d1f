"""The workflow's own fit and intervals, within their budgets."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from sojourn.analysis.checks.screening import mended
from sojourn.analysis.states.decode import state_probabilities
from sojourn.analysis.states.intervals import NORMAL_975
from sojourn.arrays import BoolArray
from sojourn.data.cohort import Cohort
from sojourn.inference import fit as engines
from sojourn.inference.optimise.search import Search
from sojourn.inference.uncertainty.bootstrap import (
    ENOUGH_PATIENTS,
    parametric_bootstrap,
    patient_bootstrap,
    refit_search,
)
from sojourn.inference.uncertainty.information import CHEAP_PARAMETERS
from sojourn.model.estimate import Estimate
from sojourn.model.model import Description, Model
from sojourn.parameters import Params
from sojourn.terms.values import AFTER_BASELINE
from sojourn.workflows.cohort import budget
from sojourn.workflows.cohort.expected import Measures
from sojourn.workflows.cohort.outcomes import is_fixed, many_valued
from sojourn.workflows.cohort.result import Remark

# Gains a row at which to stop. A refit's error need only be small beside the spread of refits.
TOL, REFIT_TOL = 1e-7, 1e-5
# A spare state may take one lone visit after another, so the search for them must end.
MOST_LONE_VISITS = 3


def fit_within_budget(
    description: Description,
    data: Cohort,
    bootstrap: int | None,
    seed: int,
    start: Params | None = None,
) -> tuple[Estimate, Cohort, list[Remark]]:
    """The estimate with intervals, the data that it rests on, and any short cuts taken."""
    model, remarks = description.bind(data), []
    estimate, cuts = _fit(model, data, bootstrap, seed, start)
    for _ in range(MOST_LONE_VISITS):
        if not (lone := _lone_visits(estimate, data)).any():
            break
        data, wild = mended(data, lone, np.nan)
        remarks += [Remark("lone", each._asdict()) for each in wild]
        estimate, cuts = _fit(model, data, bootstrap, seed, start)
    remarks += cuts
    if bootstrap == 0 or (bootstrap is None and estimate.draws is not None):
        return estimate, data, remarks

    refits, size = budget.refits(model, data) if bootstrap is None else (bootstrap, data.patients)
    again = Search(seed=seed, tol=REFIT_TOL)
    if data.patients < ENOUGH_PATIENTS:
        return parametric_bootstrap(engines.optimise, estimate, data, refits, again), data, remarks
    if size < data.patients:
        remarks.append(Remark("refits-sampled", {"patients": size}))
    return patient_bootstrap(engines.optimise, estimate, data, refits, again, size), data, remarks


def _fit(
    model: Model, data: Cohort, bootstrap: int | None, seed: int, start: Params | None
) -> tuple[Estimate, list[Remark]]:
    search, remarks = Search(seed=seed, tol=TOL, start=start), []
    sample = data.sample(budget.search_patients(model, data), seed)
    if start is None and sample.patients < data.patients:
        found = engines.optimise(model, sample, replace(search, tol=REFIT_TOL))
        most = budget.polishing_iterations(model, data)
        search = refit_search(found, data, replace(search, max_iter=most, tol=REFIT_TOL))
        remarks.append(Remark("search-sampled", {"patients": sample.patients}))
    if bootstrap is None and _levels_suffice(model, data):
        estimate = engines.fit(model, data, search, intervals="information")
        return _for_few_patients(estimate, data.patients), remarks
    intervals = "none" if bootstrap and not data.events else None
    return engines.fit(model, data, search, intervals=intervals), remarks


def _for_few_patients(estimate: Estimate, patients: int) -> Estimate:
    """Information intervals widened as a t interval is, since the levels' sd is estimated."""
    if estimate.draws is None:
        return estimate
    model = estimate.model
    freedom = max(patients - 1 - len(set(model.covariates) - {AFTER_BASELINE}), 1)
    factor = np.sqrt(patients / freedom) * stdtrit(freedom, 0.975) / NORMAL_975
    centre = model.pack(estimate.point)
    draws = model.unpack(centre + factor * (model.pack(estimate.sets()[0]) - centre))
    return replace(
        estimate,
        draws={name: draws[name][None] for name in model.layout},
        extras=estimate.extras | {"spread": factor * estimate.extras["spread"]},
    )


def _levels_suffice(model: Model, data: Cohort) -> bool:
    """Whether personal levels already allow for what resampling patients would.

    They do where every term differs between patients alone. The few refits that such a model can
    afford would give noisier limits than its information does. A personal course allows for it
    throughout.
    """
    if model.course:
        return budget.affords_information(model, data)
    terms = set(model.covariates) - {AFTER_BASELINE}
    between = bool(terms) and all(is_fixed(name, data) for name in terms)
    enough = data.patients >= ENOUGH_PATIENTS
    return between and enough and bool(model.personal) and model.size <= CHEAP_PARAMETERS


def _lone_visits(estimate: Estimate, data: Cohort) -> BoolArray:
    """The most extreme value of each visit that is a state by itself, and so would be saved."""
    lone = np.zeros(data.values.shape, bool)
    if data.patients < ENOUGH_PATIENTS or not estimate.unsupported:
        return lone
    marked = estimate.model.conform(data)
    probability = state_probabilities(estimate, marked)[:, np.array(estimate.unsupported) - 1]
    own = Measures([], marked.values)
    distance = np.nan_to_num(np.abs(marked.values - own.centre) / own.scale)
    # A category that one visit alone has is no measurement, and the model needs it.
    distance *= many_valued(marked)
    rows = np.flatnonzero((probability > 0.5).any(axis=1) & distance.any(axis=1))
    lone[rows, distance[rows].argmax(axis=1)] = True
    return lone
