"""A diary's findings in plain words, for the page and for the command."""

import numpy as np

from sojourn.analysis.one_diary import by_type, periods_in
from sojourn.analysis.prediction.moving_average import WINDOW_DAYS
from sojourn.data.options import counted
from sojourn.report.cautions import on_episodes
from sojourn.report.change_words import change_answers
from sojourn.report.course_words import course_answers
from sojourn.report.diary_words import Answer, counted_events, of_types, per
from sojourn.report.words import (
    number,
    odds,
    percent,
    sentence,
)
from sojourn.wording import Message
from sojourn.workflows.diary.findings import Findings

# A gain in log score a period that is too small to speak of.
SLIGHT_GAIN = 0.02
# An expected total this many times the median would mislead on its own.
SKEWED = 1.5


def diary_answers(findings: Findings) -> list[Answer]:
    """Every answer that the diary supports, in the order of the report. Its cautions go first."""
    diary, changes = findings.diary, findings.changes
    # A note that holds for several dates is said once, at the last.
    later = [
        {note for each in changes[at + 1 :] for note in each.notes} for at in range(len(changes))
    ]
    first = [a for pair in zip(changes, later, strict=True) for a in change_answers(*pair, diary)]
    answers = [*course_answers(findings), *filter(None, (_outlook(findings), _trust(findings)))]
    if diary.types is not None:
        what = counted_events(diary)
        answers = [
            a if what in str(a).lower() else a._replace(detail=f"{a.detail} This counts {what}.")
            for a in answers
        ]
    return [*first, *answers, *([] if changes else _types(findings))]


def one_line(findings: Findings) -> str:
    """What needs attention and then the main answers, for an index of many diaries."""
    answers, episodes = diary_answers(findings), on_episodes(findings)
    caution = [each for each in findings.cautions if each not in episodes][:1]
    main = ("The change", "Remission", "Spells", "The rate", "Now", "What to expect")
    calm = [answer.lead for answer in answers if answer.topic in main and not answer.alert]
    return Message.join_all([*episodes, *(answer.alert for answer in answers), *caution, *calm])


def _types(findings: Findings) -> list[Answer]:
    """A line for each type of seizure, where no change gives them one."""
    diary, answers = findings.diary, []
    recent = min(periods_in(WINDOW_DAYS, diary.clock), len(diary))
    for name, own in by_type(diary).items():
        total, lately = np.nansum(own.values), np.nansum(own.values[-recent:])
        rate = number(total / own.exposure[own.observed].sum())
        lead = f"{sentence(of_types([name]))}: {total:,.0f} in all, or {rate} {per(diary)}."
        detail = f"The last {counted(recent, diary.clock.period)} had {lately:,.0f}."
        if diary.types is None or name not in diary.types:
            detail += " The other answers do not count them."
        answers.append(Answer(sentence(name), lead, detail))
    return answers


def _outlook(findings: Findings) -> Answer | None:
    if (outlook := findings.outlook) is None:
        return None
    period, total, what = findings.diary.clock.period, outlook.total, counted_events(findings.diary)
    stretch = period if outlook.periods == 1 else counted(outlook.periods, period)
    free = outlook.seizure_free.set_index("step")["probability"]
    mean, low, high = (round(total[name]) for name in ("mean", "q05", "q95"))
    amount = f"about {mean:,} {what}" if mean > 1 else f"few if any {what}"
    inside = f"between {low:,} and {high:,}" if low else f"{high:,} or fewer" if high else "none"
    lead = f"Expect {amount} in the next {stretch}: probably {inside}."
    detail = "That range is meant to hold 9 times in 10."
    if mean > SKEWED * (median := round(total["q50"])) + 1:
        usual = f"Expect about {median:,}" if median else "More likely than not there will be no"
        lead = f"{usual} {what} in the next {stretch}, but a bad stretch could bring many more."
        detail = (
            f"Nine times in ten there should be {inside}. Bad stretches lift the average to "
            f"{mean:,}."
        )
    if findings.diary.exposure_name:
        usual = number(outlook.exposure)
        detail += f" It takes {findings.diary.exposure_name} to be {usual} in each {period}."
    detail += f" The chance of no {what} in the coming {period} is {odds(free[1])}"
    if outlook.periods > 1:
        detail += f", and in all {stretch} {odds(free[outlook.periods])}"
    return Answer("What to expect", lead, f"{detail}. This assumes that treatment stays the same.")


def _trust(findings: Findings) -> Answer | None:
    if findings.record is None:
        return None
    scores, period = findings.record.scores, findings.diary.clock.period
    gain = scores["gain_over_negative_binomial"]
    rank = (
        "better than"
        if gain > SLIGHT_GAIN
        else "worse than"
        if gain < -SLIGHT_GAIN
        else "about as well as"
    )
    detail = (
        f"Tried on {counted(scores['periods'], period)}, each from the ones before it, its "
        f"9-in-10 range held {percent(scores['held'])} of the time."
    )
    lead = f"On this diary the forecast has done {rank} a moving average."
    return Answer("Track record", lead, detail)
