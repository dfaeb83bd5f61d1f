"""The whole assessment of one diary."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from scipy import special

from sojourn.analysis.checks import residuals
from sojourn.analysis.checks.check import replicates
from sojourn.analysis.checks.wild import without_wild
from sojourn.analysis.comparison.change import changes
from sojourn.analysis.one_diary import require_diary
from sojourn.analysis.prediction import backtest
from sojourn.analysis.states.drifting import drifting
from sojourn.data.cohort import Cohort
from sojourn.data.limits import within
from sojourn.data.options import flag
from sojourn.inference.em import require_count
from sojourn.model.estimate import Estimate
from sojourn.workflows.diary import analyses, cautions, headline
from sojourn.workflows.diary.candidates import SIMPLEST, Candidate, candidates
from sojourn.workflows.diary.comparison import Comparison, compare
from sojourn.workflows.diary.ensemble import Ensemble
from sojourn.workflows.diary.findings import Findings, Record

MAX_STATES, MAX_PERIODS = 6, 40_000
REPLICATES = 5
NO_COMPARISON = ["model", *Candidate._fields, "log_score", "weight", "headline"]


def assess(
    diary: Cohort,
    *,
    seed: int = 0,
    states: int | None = None,
    dates: Sequence[object] = (),
    titration: int = 0,
    paper: bool = True,
) -> tuple[Findings, Ensemble]:
    """What the diary shows, and the models that forecast it."""
    require_diary(diary)
    require_count("seed", seed, 0, 2**63 - 1)
    require_count("states", 1 if states is None else states, 1, MAX_STATES)
    within(len(diary), MAX_PERIODS, "periods", f"Use longer ones, with {flag('period', 'week')}.")
    diary = replace(diary, known_state=None, known_state_name=None)
    # First, so that a mistyped date is refused at once.
    verdicts = changes(diary, dates, titration, seed) if len(dates) and diary.end_known else ()
    ordinary, wild = without_wild(diary)
    support = cautions.support(ordinary)
    comparison = compare(ordinary, candidates(states), seed) if support == "enough" else None
    candidate, estimate, ensemble = _models(comparison, ordinary, states, seed)
    steps = headline.horizon(estimate)
    main = analyses.analysed(candidate.name, estimate, ordinary, steps, seed)
    drift = drifting(estimate, ordinary)
    errors = residuals.residuals(estimate, ordinary, seed)
    three = (
        analyses.paper_analyses(diary, states or max(candidate.states, 2), steps, seed)
        if paper and comparison
        else ()
    )
    found = Findings(
        diary=diary,
        seed=seed,
        asked_states=states,
        support=support,
        cautions=(),
        established=candidate.states > 1 and bool(comparison and comparison.fewest_states() > 1),
        states_weight=_states_weight(comparison) if comparison else 0.0,
        comparison=comparison.table(candidate, states)
        if comparison
        else pd.DataFrame(columns=NO_COMPARISON),
        headline=main,
        spells=headline.spells(main, ordinary, drift),
        spell_periods=headline.spell_periods(main, diary),
        rate_per=diary.exposure_name or diary.clock.period,
        present=headline.present(main, ordinary, steps),
        outlook=ensemble.standing(ordinary).outlook() if diary.end_known else None,
        drift=drift,
        changes=verdicts,
        record=_record(comparison, ordinary, states, seed) if comparison else None,
        unusual=cautions.unusual(diary),
        residuals=errors,
        residual_quantiles=residuals.quantile_pairs(errors),
        residual_autocorrelation=residuals.autocorrelation(errors, diary),
        replicates=replicates(estimate, ordinary, REPLICATES, seed)[..., 0],
        paper=three,
        agreement=analyses.agreement(three),
        criteria=analyses.criteria(diary, three[0].estimate if three else None, seed),
    )
    return replace(found, cautions=cautions.cautions(found, wild)), ensemble


def _models(
    comparison: Comparison | None, diary: Cohort, states: int | None, seed: int
) -> tuple[Candidate, Estimate, Ensemble]:
    """The headline and its posterior, and the models that forecast."""
    if comparison is None:
        alone = Ensemble.of(diary, {SIMPLEST: 0.0}, seed)
        return SIMPLEST, headline.posterior(SIMPLEST, diary, seed), alone
    ensemble = Ensemble.after(comparison, diary, states, seed)
    if states is None:
        return *headline.choose(comparison, diary, seed), ensemble
    return (
        comparison.best(states),
        headline.posterior(comparison.best(states), diary, seed),
        ensemble,
    )


def _states_weight(comparison: Comparison) -> float:
    return float(special.softmax(comparison.totals)[~comparison.having(states=1)].sum())


def _record(comparison: Comparison, diary: Cohort, states: int | None, seed: int) -> Record:
    table = backtest.record(diary, [[comparison.weighed(states)]], seed)
    return Record(
        table=table, scores=backtest.scores(table), calibration=backtest.calibration(table)
    )
