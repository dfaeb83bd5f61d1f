"""Choosing a model and its number of states, and scoring it beside its simpler variants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.comparison.select import (
    Folds,
    Scores,
    cross_validate,
    mean_with_error,
    ranking,
)
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.fit import optimise
from sojourn.inference.optimise.search import Search
from sojourn.model.model import Description
from sojourn.workflows.cohort import budget
from sojourn.workflows.cohort.result import HeldOut, Remark
from sojourn.workflows.cohort.variants import compared, variants
from sojourn.workflows.course.stages import Structure

# The search upward ends once this many larger models in a row have done no better. One would stop
# at a single poor local optimum.
PATIENCE = 2
# Each is one form of model, with its numbers of states in rising order. The first is preferred.
Forms = Sequence[Sequence[Description]]


@dataclass(frozen=True, eq=False)
class Comparison:
    """The chosen model, and the evidence."""

    chosen: Description
    remarks: tuple[Remark, ...]
    selection: pd.DataFrame | None = None
    held_out: HeldOut | None = None
    structure: Structure | None = None
    subtypes: pd.DataFrame | None = None


def compare(
    forms: Forms, data: Cohort, dose: str | None, seed: int, scored: bool = True
) -> Comparison:
    """By held-out patients, or by BIC where there are too few of those.

    Unless `scored`, only the choice is made, with the same result.
    """
    search = Search(seed=seed, starts=budget.FOLD_STARTS, tol=budget.FOLD_TOL)
    models = [each.bind(data) for each in forms[0]]
    models[0].transition.prepare(data)
    if not scored and len(forms) == len(models) == 1:
        return Comparison(forms[0][0], ())
    if len(np.unique(data.patient[data.observed])) < budget.FOLDS:
        return _by_bic(forms, data, search, Remark("too-few-to-hold-out", {}))
    others = [*variants(forms[0][-1], data, dose).values(), *(form[-1] for form in forms[1:])]
    extra = [each.bind(data) for each in others if each != forms[0][-1]]
    folds = budget.folds_for([*models, *extra], data, seed)
    try:
        chosen, scores = _choose(forms, folds, search)
        if not scored:
            return Comparison(chosen, ())
        return _scored(forms, chosen, scores, folds, search, data, dose)
    except DataError as error:
        return _by_bic(forms, data, search, Remark("no-held-out", {"cause": str(error)}))


def _choose(forms: Forms, folds: Folds, search: Search) -> tuple[Description, dict[int, Scores]]:
    chosen, scores = _best_of(forms[0], folds, search)
    for form in forms[1:]:
        if form[0].bind(folds.data).personal and not chosen.bind(folds.data).personal:
            # Personal levels take over work from states, so they call for no more of those.
            form = [model for model in form if model.states <= chosen.states]
        rival, own = _best_of(form, folds, search)
        if _gain(own[rival.states], scores[chosen.states]) > 1:
            chosen, scores = rival, own
    return chosen, scores


def _scored(
    forms: Forms,
    chosen: Description,
    scores: dict[int, Scores],
    folds: Folds,
    search: Search,
    data: Cohort,
    dose: str | None,
) -> Comparison:
    named, largest = variants(chosen, data, dose), forms[0][-1].states
    rest = {name: each for name, each in named.items() if each != chosen}
    fresh = dict(zip(rest, cross_validate(list(rest.values()), folds, search), strict=True))
    held_out = compared(folds, {name: fresh.get(name, scores[chosen.states]) for name in named})
    several, own_scores = len(forms[0]) > 1, scores[chosen.states]
    found = {
        "folds": True,
        "folds-sampled": folds.data.patients < data.patients,
        "stopped-adding": chosen.states + PATIENCE <= max(scores) < largest,
        "most-states": several and chosen.states == largest,
        "personal-better": _gain(fresh.get("personalized", own_scores), own_scores) > 2,
        "folds-unconverged": not all(s.converged for s in (*scores.values(), *fresh.values())),
    }
    values: dict[str, dict[str, Any]] = {
        "folds": {"used": len(folds.groups), "folds": budget.FOLDS, "scored": len(folds.scored)}
        | {"patients": folds.data.patients, "starts": search.starts},
        "stopped-adding": {"patience": PATIENCE},
        "most-states": {"states": largest},
    }
    remarks = tuple(Remark(code, values.get(code, {})) for code, holds in found.items() if holds)
    return Comparison(chosen, remarks, ranking(scores) if several else None, held_out)


def _best_of(
    form: Sequence[Description], folds: Folds, search: Search
) -> tuple[Description, dict[int, Scores]]:
    scores: dict[int, Scores] = {}

    def loss(model: Description) -> float:
        scores[model.states] = cross_validate([model], folds, search)[0]
        return -float(ranking(scores)["score"].iloc[-1])

    _upward(form, loss)
    return form[int(ranking(scores)["chosen"].argmax())], scores


def _upward(form: Sequence[Description], loss: Callable[[Description], float]) -> list[float]:
    losses: list[float] = []
    for model in form:
        losses.append(loss(model))
        if len(losses) - 1 - np.argmin(losses) >= PATIENCE:
            break
    return losses


def _gain(first: Scores, second: Scores) -> float:
    """How much better the first does, in standard errors of the paired difference."""
    both = np.isfinite(first.values + second.values)
    gain, error = mean_with_error(first.values[both] - second.values[both])
    return float(gain / error) if error else 0.0


def _by_bic(forms: Forms, data: Cohort, search: Search, why: Remark) -> Comparison:
    if len(forms) == len(forms[0]) == 1:
        return Comparison(forms[0][0], (why,))
    tried = [
        (form, _upward(form, lambda m: optimise(m.bind(data), data, search).bic)) for form in forms
    ]
    form, criteria = min(tried, key=lambda pair: min(pair[1]))
    chosen = form[int(np.argmin(criteria))]
    bic = {model.states: value for model, value in zip(form, criteria, strict=False)}
    return Comparison(chosen, (why, Remark("bic", {"states": chosen.states, "bic": bic})))
