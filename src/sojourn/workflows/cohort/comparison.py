"""Choosing the number of states, and scoring the chosen model beside its simpler variants."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sojourn.analysis.comparison.select import Folds, Scores, cross_validate, ranking
from sojourn.data.cohort import Cohort
from sojourn.data.options import counted
from sojourn.errors import DataError
from sojourn.inference.em import Search
from sojourn.inference.fit import optimise
from sojourn.model.model import Description
from sojourn.workflows.cohort import budget, wording
from sojourn.workflows.cohort.result import HeldOut
from sojourn.workflows.cohort.variants import compared, variants

# The search upward ends once this many larger models in a row have done no better.
PATIENCE = 2


@dataclass(frozen=True, eq=False)
class Comparison:
    """The chosen model, the evidence, and its share of the report's sentences."""

    chosen: Description
    selection: pd.DataFrame | None = None
    held_out: HeldOut | None = None
    answers: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()


def compare(candidates: list[Description], data: Cohort, dose: str | None, seed: int) -> Comparison:
    """By held-out patients, or by BIC where there are too few of those."""
    search = Search(seed=seed, starts=budget.FOLD_STARTS, tol=budget.FOLD_TOL)
    models = [each.bind(data) for each in candidates]
    models[0].transition.prepare(data)
    if len(np.unique(data.patient[data.observed])) < budget.FOLDS:
        return _by_bic(candidates, data, search, "There are too few patients to hold any out.")
    others = _fittable(variants(candidates[-1], dose), data)
    extra = [each.bind(data) for each in others.values() if each != candidates[-1]]
    folds = budget.folds_for([*models, *extra], data, seed)
    try:
        return _by_patients(candidates, folds, list(others), dose, search, data.patients)
    except DataError as error:
        return _by_bic(candidates, data, search, str(error))


def _fittable(models: dict[str, Description], data: Cohort) -> dict[str, Description]:
    """Leave out a variant that the user did not ask for, should it be refused."""
    kept = {}
    for name, model in models.items():
        try:
            model.bind(data)
        except DataError:
            continue
        kept[name] = model
    return kept


def _by_patients(
    candidates: list[Description],
    folds: Folds,
    names: list[str],
    dose: str | None,
    search: Search,
    patients: int,
) -> Comparison:
    scores = _scores_upward(candidates, folds, search)
    table = ranking(scores)
    chosen = replace(candidates[0], states=table.attrs["states"])
    named = {name: each for name, each in variants(chosen, dose).items() if name in names}
    rest = {name: each for name, each in named.items() if each != chosen}
    fresh = dict(zip(rest, cross_validate(list(rest.values()), folds, search), strict=True))
    held_out = compared(folds, {name: fresh.get(name, scores[chosen.states]) for name in named})
    answers = [wording.selection(table)] if len(candidates) > 1 else []
    cautions = []
    if len(candidates) > 1 and chosen.states == candidates[-1].states:
        cautions.append(
            f"The most states tried, {chosen.states}, did best, so more might do better still. "
            "Extra states often stand in for skewed outcomes or differences between people: read "
            "them as a useful summary, not as a count of true stages."
        )
    if "personalized" in fresh and _clearly_better(fresh["personalized"], scores[chosen.states]):
        cautions.append(
            "A model with personal effects does better on held-out patients, so these states may "
            "partly sort people by their own level. Fit it with --personal."
        )
    if not all(each.converged for each in (*scores.values(), *fresh.values())):
        cautions.append("Some fits in the comparison did not converge, so their scores may be low.")
    return Comparison(
        chosen,
        table if len(candidates) > 1 else None,
        held_out,
        (*answers, wording.held_out(held_out)),
        tuple(cautions),
        _work(folds, patients, len(scores) < len(candidates)),
    )


def _scores_upward(
    candidates: list[Description], folds: Folds, search: Search
) -> dict[int, Scores]:
    scores: dict[int, Scores] = {}
    for model in candidates:
        scores[model.states] = cross_validate([model], folds, search)[0]
        if len(scores) - 1 - ranking(scores)["score"].argmax() >= PATIENCE:
            break
    return scores


def _clearly_better(first: Scores, second: Scores) -> bool:
    both = np.isfinite(first.values + second.values)
    gains = first.values[both] - second.values[both]
    return bool(gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains)))


def _work(folds: Folds, patients: int, stopped: bool) -> tuple[str, ...]:
    sampled = folds.data.patients < patients
    among = f"{folds.data.patients:,} patients{' drawn at random' * sampled}"
    text = (
        f"Held-out scores come from {len(folds.groups)} of {budget.FOLDS} folds of {among}, so "
        f"{len(folds.scored):,} were scored. Each fit had {counted(budget.FOLD_STARTS, 'start')} "
        "and saw only its training patients, and personal effects were integrated out."
    )
    return (text, f"Adding states stopped once {PATIENCE} in a row did no better.")[: 1 + stopped]


def _by_bic(candidates: list[Description], data: Cohort, search: Search, why: str) -> Comparison:
    caution = f"No held-out scores are given. {why}"
    if len(candidates) == 1:
        return Comparison(candidates[0], cautions=(caution,))
    criteria: list[float] = []
    for model in candidates:
        criteria.append(optimise(model.bind(data), data, search).bic)
        if len(criteria) - 1 - np.argmin(criteria) >= PATIENCE:
            break
    chosen = candidates[int(np.argmin(criteria))]
    figures = ", ".join(
        f"{bic:,.1f} for {m.states}" for bic, m in zip(criteria, candidates, strict=False)
    )
    answer = f"The number of states with the lowest BIC is {chosen.states} ({figures})."
    return Comparison(chosen, answers=(answer,), cautions=(caution,))
