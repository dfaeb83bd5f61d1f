"""A trial of diaries in words."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from sojourn.analysis.trial import diaries as endpoints
from sojourn.analysis.trial import imputation, spells
from sojourn.analysis.trial.arms import ALPHA
from sojourn.analysis.trial.two_samples import Z
from sojourn.data.cells.names import mentions
from sojourn.data.options import counted
from sojourn.report.diary_words import Answer, events
from sojourn.report.pages import NOT_DETERMINED
from sojourn.report.trial import common_words as common
from sojourn.report.trial.common_words import Told, by_arm, p_text, ranged, ratio, rows, with_names
from sojourn.report.words import joined, number, percent, plain
from sojourn.wording import Message, Option, shown
from sojourn.workflows.trial.diary import MONTH, DiaryTrial

KEPT = frozenset({"days", "ndays", "kept", "observed", "recorded", "exposure"})
PARTS = {
    spells.ONSET: ("fewer bad spells", "more bad spells"),
    spells.END: ("longer bad spells", "shorter bad spells"),
    spells.WITHIN: ("lower rates within spells", "higher rates within spells"),
}


def lasting(trial: DiaryTrial, length: float) -> str:
    """A length of time in the trial's units."""
    return common.lasting(length, trial.unit, trial.data.exposure_name or trial.data.clock.name)


def estimand(trial: DiaryTrial) -> dict[str, str]:
    """The attributes of ICH E9(R1), and the analysis. None depends on an outcome."""
    protocol, arms = trial.protocol, trial.diaries.arms
    return {
        "Treatments": common.treatments(protocol, arms.names),
        "Population": f"All {len(arms.arm)} patients in the table.",
        "Variable": f"The rate of {events(trial.data)} over {lasting(trial, trial.length)} on "
        "treatment: the count over the time for which the diary was kept.",
        "Intercurrent events": "Whatever was recorded counts, on the drug or off it (treatment "
        "policy). Time after a diary ends is taken to be missing at random.",
        "Summary": "The ratio of rates between arms, for patients with the same baseline.",
        "Analysis": "Negative binomial regression of each patient's total, "
        f"{common.adjusted_for(protocol, 'the log baseline rate')}, with HC3 errors in which "
        "the most influential patient is left out exactly.",
        "Multiplicity": common.multiplicity(len(arms.active)),
    }


def told(trial: DiaryTrial, power: pd.DataFrame | None) -> Told:
    """The cautions and answers."""
    arms, effect = (with_names(trial.protocol, each) for each in (trial.arms, trial.effect))
    control = arms["arm"][0]
    answers = [_primary(trial, row, control) for row in rows(effect, endpoints.RATE_RATIO)]
    answers += [*_supportive(trial, arms, effect), common.drop_out(arms, _sensitivity(trial))]
    if trial.protocol.spells:
        answers.append(_spells(trial, control))
    if power is not None:
        answers.append(common.power_answer(power, _scenario(trial, power.attrs["sizing"])))
    return Told(_cautions(trial, arms), answers)


def _cautions(trial: DiaryTrial, arms: pd.DataFrame) -> list[str]:
    before = trial.diaries.before
    cautions = common.size_cautions(arms, int((before.time == 0).sum()))
    for arm in trial.diaries.arms.active:
        if decisive := trial.diaries.decisive(arm):
            cautions.append(
                f"One patient, {shown(trial.data.ids[decisive[0]])}, weighs heavily on the result "
                f"for {arms['arm'][arm]}. Without them the rate ratio is {ratio(decisive[1])}. "
                "Check their counts."
            )
    if trial.assumed:
        consequence = (
            "Percent changes and responders take it to be {length}."
            if trial.comparable
            else "So percent changes and responders are left out."
        )
        text = "The baseline's length is not known. " + consequence
        text += " The rate ratio does not depend on it. State it with {--baseline-length}."
        cautions.append(Message(text, length=lasting(trial, trial.baseline_length)))
    if unused := _unused_exposure(trial):
        text = "Each period counts as whole. If {name:shown} is the time kept, give {option}."
        cautions.append(Message(text, name=unused, option=Option("exposure", unused)))
    if empty := int(((before.time > 0) & (before.total == 0)).sum()):
        cautions.append(
            f"With a baseline count of 0, {counted(empty, 'patient')} cannot be in the percent "
            "changes, the responders or the time to the baseline count."
        )
    return cautions


def _unused_exposure(trial: DiaryTrial) -> str | None:
    """A column that sounds like the time kept, and differs between rows."""
    if trial.data.exposure_name is not None:
        return None
    numbers = trial.data.covariates.select_dtypes("number")
    return next(
        (own for own in numbers.columns if mentions(own, KEPT) and numbers[own].nunique() > 1), None
    )


def _change(factor: float) -> str:
    """A ratio as a fall or a rise."""
    return f"{abs(factor - 1):.0%} {'lower' if factor < 1 else 'higher'}"


def _signed(change: float) -> str:
    if np.isnan(change):
        return NOT_DETERMINED
    return f"{change:+.0f}%".replace("-", "\N{MINUS SIGN}") if round(change) else "0%"


def _primary(trial: DiaryTrial, row: Any, control: str) -> Answer:
    noun = events(trial.data)
    if np.isnan(row.p_value):
        lead = f"The rate ratio of {row.arm} to {control} is not determined."
        why = f"Neither arm had any {noun}, or the counts do not vary."
        return Answer("Primary result", lead, why)
    if not 0 < row.estimate < np.inf:
        return _against_none(row, control, noun)
    detail = f"The rate ratio is {ratio(row)}, {p_text(row)}."
    if row.p_adjusted < ALPHA:
        verb = "lowered" if row.estimate < 1 else "raised"
        amount = f"{abs(row.estimate - 1):.0%}"
        lead = f"Against {control}, {row.arm} {verb} the rate of {noun} by {amount}."
        return Answer("Primary result", lead, detail)
    reach = f" The rate on it could be from {_change(row.lower)} to {_change(row.upper)}."
    return Answer("Primary result", _not_shown(row.arm, control, noun), detail + reach)


def _against_none(row: Any, control: str, noun: str) -> Answer:
    """The primary result when one of the two arms had no seizure at all."""
    lowered = row.estimate < 1
    if row.p_adjusted < ALPHA:
        verb = "lowered" if lowered else "raised"
        lead = f"Against {control}, {row.arm} {verb} the rate of {noun}."
    else:
        lead = _not_shown(row.arm, control, noun)
    bound = f"at most {number(row.upper)}" if lowered else f"at least {number(row.lower)}"
    detail = f"There were none on {row.arm if lowered else control}. The rate ratio is {bound}"
    return Answer("Primary result", lead, f"{detail}, {p_text(row)}.")


def _not_shown(arm: str, control: str, noun: str) -> str:
    return f"The trial does not show that {arm} changes the rate of {noun}, against {control}."


def _supportive(trial: DiaryTrial, arms: pd.DataFrame, effect: pd.DataFrame) -> Iterator[Answer]:
    def compared(name: str, measure: str, said: Callable[[Any], str]) -> str:
        each = [
            f"{said(row)}{f' for {row.arm}' if row.several else ''}, {p_text(row)}"
            for row in rows(effect, name)
        ]
        return f"The {measure} is {'; '.join(each)}."

    def in_points(row: Any) -> str:
        return f"{ranged(row, 1 if row.estimand == endpoints.PERCENT_CHANGE else 100)} points"

    if trial.comparable and trial.diaries.assessable.any():
        changes = (_signed(value) for value in arms["percent_change"])
        yield Answer(
            "Percent change",
            f"The median change from baseline was {by_arm(arms, changes)}.",
            compared(endpoints.PERCENT_CHANGE, "Hodges-Lehmann difference", in_points),
        )
        yield Answer(
            "Responders",
            f"The rate at least halved for {by_arm(arms, map(percent, arms['responders']))}.",
            f"Natural variation alone would give about {percent(trial.natural_responders)}. "
            + compared(endpoints.RESPONDERS, "difference", in_points),
        )
    free = arms["seizure_free"]
    yield Answer(
        "Freedom",
        f"Stayed to the end without {events(trial.data)}: {by_arm(arms, map(percent, free))}.",
        compared(endpoints.FREEDOM, "difference", in_points) if free.any() else "",
    )
    medians = ("not reached" if np.isnan(each) else number(each) for each in arms["time_to_count"])
    yield Answer(
        "Time to baseline count",
        f"The median time to {target(trial)}, in {units(trial)}, was {by_arm(arms, medians)}.",
        compared(endpoints.TIME_TO_COUNT, "hazard ratio", ratio),
    )


def units(trial: DiaryTrial) -> str:
    """What lengths are in."""
    return lasting(trial, 2).removeprefix("2 ")


def target(trial: DiaryTrial) -> str:
    """The count that is to be reached."""
    monthly = trial.unit is not None and not trial.assumed
    return f"the baseline's {MONTH}-day count" if monthly else "the baseline's count"


def _sensitivity(trial: DiaryTrial) -> str:
    if trial.sensitivity is None:
        return ""
    sentences, effect = [], with_names(trial.protocol, trial.effect)
    table = with_names(trial.protocol, trial.sensitivity)
    for primary in rows(effect, endpoints.RATE_RATIO):
        own = table[table["arm"] == primary.arm]
        (jump,) = rows(own[own["assumption"] == imputation.JUMP])
        sentences.append(
            f"If those who left {primary.arm} lost its effect at once (jump to reference), the "
            f"rate ratio would be {ratio(jump)}, {p_text(jump)}."
        )
        if primary.p_adjusted < ALPHA:
            steps = own[own["assumption"] != imputation.JUMP]
            sentences.append(_tipping(rows(steps), primary.estimate < 1))
    return " ".join(sentences)


def _tipping(steps: list[Any], lowered: bool) -> str:
    """Where a significant result stops being so."""
    holds = [row.p_adjusted < ALPHA and (row.estimate < 1) == lowered for row in steps]
    factors = [f"{row.factor:.3g}" for row in steps]
    if all(holds):
        return f"The result holds even if their rate was then {factors[-1]} times that expected."
    if not (first := holds.index(False)):
        return "The result does not hold once their missing time is imputed, even at random."
    return (
        f"The result tips if their rate after leaving was between {factors[first - 1]} and "
        f"{factors[first]} times that expected."
    )


def _spells(trial: DiaryTrial, control: str) -> Answer:
    if trial.spells is None:
        lead = "These diaries are too short or too even to tell bad spells from quiet ones."
        return Answer("Exploratory", lead, "")
    table, leads = with_names(trial.protocol, trial.spells), []
    for arm, own in table.groupby("arm", sort=False):
        clear = [row for row in rows(own) if _stands_out(row, len(table))]
        if parts := [PARTS[row.estimand][int(row.estimate > 1)] for row in clear]:
            leads.append(f"Against {control}, {arm} seems to give {joined(parts)}.")
    whose = len(table) > len(PARTS)
    each = [
        f"{row.estimand}{f' on {row.arm}' if whose else ''}, {ratio(row)}" for row in rows(table)
    ]
    return Answer(
        "Exploratory",
        " ".join(leads) or "The arms do not clearly differ in any one part of their spells.",
        f"Ratios: {'; '.join(each)}. These rest on a model of spells, and confirm nothing.",
    )


def _stands_out(row: Any, ratios: int) -> bool:
    """Whether an interval still excludes 1 when widened for so many, by Bonferroni's rule."""
    error = np.log(row.upper / row.lower) / (2 * Z)
    return bool(abs(np.log(row.estimate)) > error * special.ndtri(1 - ALPHA / (2 * ratios)))


def _scenario(trial: DiaryTrial, stated: dict[str, Any]) -> str:
    return (
        f"a rate {_change(stated['effect'])} than the control's over "
        f"{lasting(trial, stated['length'])}, in patients who count {plain(stated['entry'])} or "
        f"more in a baseline of {lasting(trial, stated['baseline_length'])}"
    )
