"""The whole assessment of one diary."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sojourn.analysis.checks import residuals
from sojourn.analysis.checks.check import replicates
from sojourn.analysis.checks.episodes import episodes
from sojourn.analysis.clinic.drugs import Drugs
from sojourn.analysis.clinic.rhythm import Rhythm
from sojourn.analysis.comparison.change import Change, changes
from sojourn.analysis.one_diary import period_days, require_diary
from sojourn.analysis.prediction import backtest
from sojourn.analysis.prediction.ensemble import Ensemble
from sojourn.analysis.states.drifting import drifting
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.limits import require_count, within
from sojourn.errors import DataError
from sojourn.parallel import parallel_map
from sojourn.wording import Message
from sojourn.workflows.clinic.care import Background, care, drug_steps, drugs_of
from sojourn.workflows.clinic.rivals import beyond_rhythm, doubt, rows_in
from sojourn.workflows.diary import analyses, headline
from sojourn.workflows.diary.candidates import Candidate, candidates
from sojourn.workflows.diary.comparison import BORDERLINE, MARGIN, Comparison
from sojourn.workflows.diary.findings import Findings, Record, Support
from sojourn.workflows.diary.first_run import compile_ahead

MAX_STATES, MAX_PERIODS = 6, 40_000
REPLICATES = 5
# A diary that establishes no spells is said to be too short or too sparse for them below these.
# They choose words and which tables are shown, and change no estimate or forecast.
FEWEST_PERIODS, FEWEST_DAYS, FEWEST_SEIZURES, FEWEST_ACTIVE_PERIODS = 16, 56, 15, 5


def assess(
    diary: Cohort,
    *,
    seed: int = 0,
    states: int | None = None,
    dates: Sequence[object] = (),
    titration: int = 0,
    paper: bool = True,
    background: Background = Background(),  # noqa: B008 (it is frozen)
) -> tuple[Findings, Ensemble]:
    """What the diary shows, and the models that forecast it."""
    require_diary(diary)
    require_count("seed", seed, 0, 2**63 - 1)
    require_count("states", 1 if states is None else states, 1, MAX_STATES)
    within(len(diary), MAX_PERIODS, "periods", Message("Use longer ones, with {--period=week}."))
    diary = replace(diary, known_state=None, known_state_name=None)
    # First, so that a mistyped date is refused at once.
    verdicts = changes(diary, dates, titration, seed) if len(dates) and diary.end_known else ()
    compile_ahead()
    stated = tuple(each.row for each in verdicts)
    drugs, rhythm = drugs_of(diary, background, seed), Rhythm.of(diary)
    steps, to_and_fro = _steps(verdicts, drugs, diary)
    comparison = Comparison.of(diary, candidates(diary, states, steps, to_and_fro), seed)
    step_gain = comparison.evidence(steps=steps) - comparison.evidence(steps=())
    if step_gain <= MARGIN and not _found(verdicts) and not drug_steps(drugs, diary)[0]:
        steps, to_and_fro = (), False
    forecasting = comparison.within(background.population, seed)
    ensemble = forecasting.ensemble(states, seed)
    outlook = ensemble.outlook_with(rhythm, diary) if diary.end_known else None
    judge, its_steps = judging(comparison, rhythm, states, steps, seed)
    fewest = min(comparison.fewest_states(steps), judge.fewest_states(its_steps))
    number = states or fewest
    drift_gain = min(comparison.drift_gain(number, steps), judge.drift_gain(number, its_steps))
    candidate = Candidate(number, drift_gain > MARGIN, steps, to_and_fro)
    estimate = headline.posterior(candidate, diary, seed)
    horizon = headline.horizon(estimate)
    main = analyses.analysed(candidate.name, estimate, diary, horizon, seed)
    established = min(fewest, number - len(estimate.unsupported)) > 1
    support = "enough" if established else _support(diary)
    drift = drifting(estimate, diary)
    errors = residuals.residuals(estimate, diary, seed)
    three = (
        analyses.paper_analyses(diary, states or max(number, 2), horizon, seed)
        if paper and support == "enough"
        else ()
    )
    found = Findings(
        diary=diary,
        seed=seed,
        asked_states=states,
        support=support,
        established=established,
        needed_states=fewest,
        borderline=judge.gains(its_steps).get(fewest, -np.inf) > MARGIN - BORDERLINE,
        drift_borderline=MARGIN >= drift_gain > MARGIN - BORDERLINE,
        states_weight=float(forecasting.weights(None)[~comparison.having(states=1)].sum()),
        comparison=forecasting.table(candidate, states),
        headline=main,
        steps=steps,
        spells=headline.spells(main, diary, drift),
        spell_periods=headline.spell_periods(main, diary),
        rate_per=diary.exposure_name or diary.clock.period,
        present=headline.present(main, diary, horizon) if established or states else None,
        outlook=outlook,
        drift=drift,
        changes=verdicts,
        care=care(diary, background, drugs, rhythm, outlook, stated),
        record=_record(diary, states, stated, seed)
        if diary.observations >= FEWEST_PERIODS
        else None,
        unusual=_unusual(diary),
        residuals=errors,
        residual_quantiles=residuals.quantile_pairs(errors),
        residual_autocorrelation=residuals.autocorrelation(errors, diary),
        replicates=replicates(estimate, diary, REPLICATES, seed)[..., 0],
        paper=three,
        agreement=analyses.agreement(three),
        criteria=analyses.criteria(diary, three[0].estimate if three else None, seed),
    )
    return found, ensemble


def judging(
    comparison: Comparison,
    rhythm: Rhythm | None,
    states: int | None,
    steps: tuple[int, ...],
    seed: int,
) -> tuple[Comparison, tuple[int, ...]]:
    """The comparison in which spells and drift must beat cycles and clusters, and its steps."""
    gain = max(comparison.gains(steps)[1], comparison.drift_gain(1, steps))
    if gain > MARGIN - BORDERLINE and (other := beyond_rhythm(comparison.diary, rhythm)):
        steps = rows_in(other, comparison.diary, steps)
        every = candidates(other, states, steps, bool(comparison.having(to_and_fro=True).any()))
        comparison = Comparison.of(other, tuple(c for c in every if c.steps == steps), seed)
    evidence = comparison.log_evidence - doubt(rhythm) * ~comparison.having(states=1)
    return replace(comparison, log_evidence=evidence), steps


def ensemble_for(diary: Cohort, found: Findings, ensemble: Ensemble) -> Ensemble:
    """The assessment's ensemble, or a new one if the diary's earlier counts have been changed."""
    require_diary(diary)
    if diary.clock.dated != found.diary.clock.dated or diary.times[0] != found.diary.times[0]:
        raise DataError(
            f"The assessed diary starts at {found.diary.locate(0)}, and this one at "
            f"{diary.locate(0)}. Pass the whole diary with its newer periods, or assess it."
        )
    if ensemble.matches(diary):
        return ensemble
    steps, to_and_fro = _steps(found.changes, found.care.drugs, found.diary)
    steps = tuple(row for row in steps if diary.observed[row:].any())
    chosen = candidates(diary, found.asked_states, steps, to_and_fro)
    comparison = Comparison.of(diary, chosen, found.seed).within(found.care.population, found.seed)
    return comparison.ensemble(found.asked_states, found.seed)


def _found(verdicts: tuple[Change, ...]) -> tuple[int, ...]:
    return tuple(each.row for each in verdicts if each.verdict != "unclear")


def _steps(
    verdicts: tuple[Change, ...], drugs: Drugs | None, diary: Cohort
) -> tuple[tuple[int, ...], bool]:
    """The rows of the steps that the forecast weighs, and whether they go to and fro.

    If none was found it weighs the likeliest, so that it does not jump when a verdict is reached.
    """
    if not _found(verdicts) and (at_drugs := drug_steps(drugs, diary))[0]:
        return at_drugs
    ranked = sorted(verdicts, key=lambda each: -abs(each.probability_fewer - 0.5))
    return _found(verdicts) or tuple(each.row for each in ranked[:1]), False


def _support(diary: Cohort) -> Support:
    counts = diary.values[diary.observed, 0]
    if len(counts) < FEWEST_PERIODS or len(counts) * period_days(diary.clock) < FEWEST_DAYS:
        return "short"
    few = counts.sum() < FEWEST_SEIZURES or np.count_nonzero(counts) < FEWEST_ACTIVE_PERIODS
    return "sparse" if few else "enough"


def _unusual(diary: Cohort) -> pd.DataFrame:
    rows = episodes(diary)
    source = np.full(len(rows), UNKNOWN) if diary.source_rows is None else diary.source_rows[rows]
    known = pd.array([None if row == UNKNOWN else row for row in source], dtype="Int64")
    columns = {diary.clock.name: diary.times[rows], "row": known, "value": diary.values[rows, 0]}
    return pd.DataFrame(columns, index=rows)


def _record(diary: Cohort, states: int | None, stated: tuple[int, ...], seed: int) -> Record:
    """Its forecasts weigh steps at all the `stated` rows, since verdicts rest on later counts."""
    forecast = partial(_forecast_stage, diary, states, stated, seed)
    table = backtest.record(
        diary, parallel_map(forecast, backtest.stages(diary), "Backtesting"), seed
    )
    return Record(
        table=table, scores=backtest.scores(table), calibration=backtest.calibration(table)
    )


def _forecast_stage(
    diary: Cohort, states: int | None, stated: tuple[int, ...], seed: int, stage: backtest.Stage
) -> list[backtest.Forecasts]:
    past = diary.head(stage.start)
    steps = tuple(row for row in stated if past.observed[row:].any())
    chosen = tuple(
        each for each in candidates(past, states, steps) if states in (None, each.states)
    )
    ensemble = Comparison.of(past, chosen, seed, quick=True).ensemble(None, seed)
    return [ensemble.one_step(diary.head(stage.end))]
