"""A trial's report."""

from typing import Any, TypeAlias

import pandas as pd

from sojourn.report import pages
from sojourn.report.chart import Chart
from sojourn.report.pages import Columns, Origin, Table, intervals, table
from sojourn.report.trial import cohort_words, diary_words, figures
from sojourn.report.trial.common_words import Told, by_arm, p_number, ratio_cell, rows, with_names
from sojourn.report.words import number, percent, sentence
from sojourn.workflows.trial.cohort import CohortTrial
from sojourn.workflows.trial.diary import DiaryTrial

Findings: TypeAlias = DiaryTrial | CohortTrial


def estimand(trial: Findings) -> dict[str, str]:
    """What is to be estimated, and how."""
    if isinstance(trial, DiaryTrial):
        return diary_words.estimand(trial)
    return cohort_words.estimand(trial)


def told(trial: Findings, power: pd.DataFrame | None = None) -> Told:
    """The cautions and answers."""
    if isinstance(trial, DiaryTrial):
        return diary_words.told(trial, power)
    return cohort_words.told(trial, power)


def trial_page(trial: Findings, power: pd.DataFrame | None, origin: Origin) -> str:
    """The report, with the next trial's power if that was simulated."""
    arms, effect = (with_names(trial.protocol, each) for each in (trial.arms, trial.effect))
    own = _diary_parts(trial, arms) if isinstance(trial, DiaryTrial) else _visit_parts(trial, arms)
    named: Columns = {"Estimand": effect["estimand"].map(sentence)}
    if len(trial.outcomes) > 1:
        named["Outcome"] = effect["outcome"]
    return pages.render(
        "trial.html",
        origin,
        title="A randomised trial",
        subtitle=f"Patients: {by_arm(arms, map(str, arms['patients']))}.",
        told=told(trial, power),
        estimand=estimand(trial),
        effect=_contrasts(named | {"Arm": effect["arm"], "Measure": effect["measure"]}, effect),
        power=None if power is None else _power_table(power),
        curve=None if power is None else figures.power_chart(power),
        notes=[*trial.data.notes, *trial.notes],
        seed=trial.protocol.seed,
        **own,
    )


def _contrasts(first: Columns, found: pd.DataFrame) -> Table:
    cells = zip(rows(found), intervals(found, blank=pages.NOT_DETERMINED), strict=True)
    estimates = [
        ratio_cell(row) if "ratio" in getattr(row, "measure", "ratio") else cell
        for row, cell in cells
    ]
    columns = first | {"Estimate": estimates}
    if "p_value" in found:
        columns["p"] = found["p_value"].map(p_number)
        if found["several"].any():
            columns["Adjusted p"] = found["p_adjusted"].map(p_number)
    return table(columns)


def _power_table(power: pd.DataFrame) -> Table:
    columns: Columns = {"Patients an arm": power["patients"].unique()}
    for name, own in power.groupby("estimand", sort=False):
        columns[sentence(str(name))] = [
            f"{row.power:.1%} \N{PLUS-MINUS SIGN} {100 * row.error:.1f}" for row in rows(own)
        ]
    return table(columns)


def _patients(arms: pd.DataFrame) -> Columns:
    return {
        "Arm": arms["arm"],
        "Patients": arms["patients"],
        "Left early": arms["left_early"],
        "With no outcome": arms["no_outcome"],
    }


def _diary_parts(trial: DiaryTrial, arms: pd.DataFrame) -> dict[str, Any]:
    names, units, diaries = list(arms["arm"]), diary_words.units(trial), trial.diaries
    charts = [figures.waiting_chart(diaries, names, diary_words.target(trial), units)]
    if trial.comparable:
        rates = figures.rates_chart(diaries, names, trial.pooled, units)
        charts = [rates, figures.response_chart(diaries, names), *charts]
    quoted = diary_words.lasting(trial, trial.quoted)
    columns = _patients(arms) | {
        "Diary kept": arms["share_kept"].map(percent),
        f"Median in {quoted}, before": arms["baseline_rate"].map(number),
        "On treatment": arms["rate"].map(number),
    }
    parts: dict[str, Any] = {"sensitivity": None, "spells": None}
    if trial.sensitivity is not None:
        own = with_names(trial.protocol, trial.sensitivity)
        factors = [f"{each:.3g}" if each > 0 else "" for each in own["factor"]]
        first: Columns = {"Assumption": own["assumption"].map(sentence), "Arm": own["arm"]}
        parts["sensitivity"] = _contrasts(first | {"Factor": factors}, own)
    if trial.spells is not None:
        own = with_names(trial.protocol, trial.spells)
        parts["spells"] = _contrasts({"Ratio of the": own["estimand"], "Arm": own["arm"]}, own)
    return parts | {"diaries": True, "arms": table(columns), "charts": charts}


def _visit_parts(trial: CohortTrial, arms: pd.DataFrame) -> dict[str, Any]:
    means, units = with_names(trial.protocol, trial.means), cohort_words.lasting(trial, 2)[2:]
    charts: list[Chart] = []
    for outcome, own in trial.visits.items():
        second = own.length, f"Last visit before {cohort_words.second_period(trial)}"
        charts += figures.course_charts(
            means[means["outcome"] == outcome],
            float(pd.Series(own.baseline).mean()),
            units,
            second if own.parallel < len(own.times) else None,
        )
    absent = {"sensitivity": None, "spells": None}
    return absent | {"diaries": False, "arms": table(_patients(arms)), "charts": charts}
