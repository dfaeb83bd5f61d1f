"""A trial with visits in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.trial import visits as endpoints
from sojourn.analysis.trial.arms import ALPHA
from sojourn.report.diary_words import Answer
from sojourn.report.trial import common_words as common
from sojourn.report.trial.common_words import Told, arm_name, p_text, ranged, rows
from sojourn.report.words import joined, number, percent
from sojourn.workflows.trial.cohort import CohortTrial
from sojourn.workflows.trial.sizing import entry_range

SYMPTOMS = " An effect on symptoms that builds up, or grows with severity, would do this too."
UNTESTED = " Only a washout or a delayed start can tell it from an effect on the disease."


def lasting(trial: CohortTrial, length: float) -> str:
    """A length of time in the trial's units."""
    return common.lasting(length, trial.data.clock.unit, trial.data.clock.name)


def per_unit(trial: CohortTrial) -> str:
    """The unit of a slope: "a year"."""
    return "a " + lasting(trial, 1).removeprefix("1 ")


def second_period(trial: CohortTrial) -> str:
    """What followed the parallel visits."""
    return "the washout" if trial.protocol.washout is not None else "the delayed start"


def estimand(trial: CohortTrial) -> dict[str, str]:
    """The attributes of ICH E9(R1), and the analysis. None depends on an outcome."""
    protocol, first = trial.protocol, trial.first
    summary = (
        "The divergence: the slope in time of the difference between the arms' means, apart from "
        "any shift at the start of treatment."
        if first.parallel > 1
        else "The difference between the arms' means. One visit cannot show whether they diverge."
    )
    return {
        "Treatments": common.treatments(protocol, first.arms.names),
        "Population": f"All {len(first.arms.arm)} patients in the table.",
        "Variable": f"The value of {joined(trial.outcomes)} at each visit, up to "
        f"{lasting(trial, first.length)} after the baseline.",
        "Intercurrent events": "Whatever was recorded counts, on the drug or off it (treatment "
        "policy). Visits that were missed, for any reason, are taken to be missing at random.",
        "Summary": summary,
        "Analysis": "A mixed model for repeated measures with an unstructured covariance, "
        f"{common.adjusted_for(protocol, 'the baseline')} at each visit, with sandwich errors.",
        "Multiplicity": common.multiplicity(len(first.arms.active) * len(trial.outcomes)),
    }


def told(trial: CohortTrial, power: pd.DataFrame | None) -> Told:
    """The cautions and answers."""
    arms = common.with_names(trial.protocol, trial.arms)
    answers = [each for verdict in rows(trial.verdicts) for each in _answers(trial, verdict)]
    answers.sort(key=lambda each: each.topic != "Primary result")
    answers.append(common.drop_out(arms))
    if power is not None:
        answers.append(common.power_answer(power, _scenario(trial, power.attrs["sizing"])))
    blank = np.any([np.isnan(own.baseline) for own in trial.visits.values()], axis=0)
    return Told(common.size_cautions(arms, int(blank.sum())), answers)


def _answers(trial: CohortTrial, verdict: Any) -> Iterator[Answer]:
    effect, outcome = common.with_names(trial.protocol, trial.effect), verdict.outcome
    arm, control = (arm_name(trial.protocol, name) for name in (verdict.arm, trial.arms["arm"][0]))
    own = effect[(effect["outcome"] == outcome) & (effect["arm"] == arm)]
    found = {row.estimand: row for row in rows(own)}
    end = lasting(trial, trial.visits[outcome].length)

    def moved(name: str, when: str) -> tuple[str, str]:
        row = found[name]
        detail = f"The difference from {control} is {ranged(row)}, {p_text(row)}."
        if not row.p_adjusted < ALPHA:
            return f"{when}, no effect of {arm} on {outcome} is shown.", detail
        verb = "lowered" if row.estimate < 0 else "raised"
        return f"{when}, {arm} {verb} {outcome} by {number(abs(row.estimate))}.", detail

    if endpoints.DIVERGENCE not in found:
        yield Answer("Primary result", *moved(endpoints.LAST_VISIT, f"After {end}"))
    else:
        row, pair = found[endpoints.DIVERGENCE], f"{arm} and {control}"
        detail = f"The difference changes by {ranged(row)} {per_unit(trial)}, {p_text(row)}."
        if verdict.diverge:
            closing = row.estimate * found[endpoints.LAST_VISIT].estimate < 0
            lead = f"In {outcome}, {pair} {'draw together' if closing else 'diverge'} over time."
            if not (closing or verdict.slows):
                detail += SYMPTOMS if endpoints.LASTING in found else SYMPTOMS + UNTESTED
        else:
            lead = f"In {outcome}, the gap between {pair} is not shown to change over time."
        yield Answer("Primary result", lead, detail)
        yield Answer("Shift at the start", *moved(endpoints.SHIFT, "At the start of treatment"))
        yield _time_gained(trial, found, verdict, arm, control)
        yield Answer("Usual mixed model", *moved(endpoints.LAST_VISIT, f"After {end}"))
    if endpoints.LASTING in found:
        yield _lasting(trial, found, verdict, arm, control)


def _time_gained(
    trial: CohortTrial, found: dict[str, Any], verdict: Any, arm: str, control: str
) -> Answer:
    share, time, outcome = (
        found[endpoints.SHARE_GAINED],
        found[endpoints.TIME_GAINED],
        verdict.outcome,
    )
    if np.isnan(share.estimate):
        lead = f"The time that {arm} gains in {outcome} is not determined."
        return Answer(
            "Time gained",
            lead,
            f"The course on {control} is too flat or too uncertain to serve as a clock.",
        )
    end = lasting(trial, trial.visits[outcome].length)
    detail = (
        f"Along the course of {control}, and apart from the shift, the gain is {ranged(time)} in "
        f"{end}: a share of {ranged(share)}."
    )
    if not (verdict.diverge and share.p_adjusted < ALPHA):
        return Answer("Time gained", f"No gain of time on {arm} is shown in {outcome}.", detail)
    amount = lasting(trial, float(f"{abs(time.estimate):.2g}"))
    lead = f"In {outcome}, {arm} {'gained' if time.estimate > 0 else 'lost'} {amount}."
    return Answer("Time gained", lead, detail)


def _lasting(
    trial: CohortTrial, found: dict[str, Any], verdict: Any, arm: str, control: str
) -> Answer:
    row, period = found[endpoints.LASTING], second_period(trial)
    detail = f"After {period} the difference from {control} is {ranged(row)}, {p_text(row)}."
    visits = trial.visits[verdict.outcome]
    needed = f"over {percent(visits.margin)} of the divergence"
    if endpoints.DIVERGENCE in found:
        needed += (
            f", which came to {number(abs(found[endpoints.DIVERGENCE].estimate) * visits.length)}"
        )
    if verdict.slows:
        lead = f"In {verdict.outcome}, {arm} slows progression."
        detail += (
            f" At a one-sided 5%, that is {needed}. This holds only if by then any shift at the "
            "start had evened out between the arms, and any later relief evens out at least as "
            "fast as it built up."
        )
    else:
        lead = f"In {verdict.outcome}, {period} does not show that {arm} changes the disease."
        detail += f" The arms must have diverged, and what remains must clearly be {needed}."
    return Answer("Lasting effect", lead, detail)


def _scenario(trial: CohortTrial, stated: dict[str, Any]) -> str:
    low, high = entry_range(stated["entry"])
    bounds = [f"at {end} {at:g}" for end, at in (("least", low), ("most", high)) if np.isfinite(at)]
    who = f"with a baseline of {joined(bounds)}" if bounds else "like this trial's"
    return (
        f"a course of {stated['outcome']} at {stated['effect']:.0%} of the control's pace "
        f"over {lasting(trial, stated['length'])}, in patients {who}"
    )
