"""A diary's findings in plain words, for the page and for the command."""

from sojourn.data.options import counted
from sojourn.report import care_words
from sojourn.report.cautions import on_episodes
from sojourn.report.change_words import change_answers
from sojourn.report.course_words import course_answers
from sojourn.report.diary_words import Answer, counted_events, time_unit
from sojourn.report.drug_words import drug_answers
from sojourn.report.words import (
    odds,
    percent,
)
from sojourn.wording import Message, shown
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
    care, kinds = findings.care, _types(findings, first)
    clinical = [care_words.recent_answer(care, diary), *drug_answers(care.drugs, diary)]
    timing = [care_words.cycle_answer(care, diary), care_words.cluster_answer(care, diary)]
    free = care_words.freedom_answer(care.freedom, diary)
    remitted = any(each.topic == "Remission" for each in answers)
    ordered = [
        *(each for each in kinds if each.alert),
        *first,
        *sorted(filter(None, clinical), key=lambda each: not each.alert),
        *([free, *timing, *answers] if remitted else [*timing, *answers, free]),
        *(each for each in kinds if not each.alert),
    ]
    return list(filter(None, ordered))


def alerts(findings: Findings) -> list[str]:
    """What needs attention, the weightiest first."""
    # The last weeks' counts come last, since any other alert says more of the same rise.
    answers = sorted(diary_answers(findings), key=lambda each: each.topic == "Lately")
    return [*on_episodes(findings), *(each.alert for each in answers if each.alert)]


def one_line(findings: Findings) -> str:
    """What needs attention and then the main answers, for an index of many diaries."""
    answers, episodes = diary_answers(findings), on_episodes(findings)
    caution = [each for each in findings.cautions if each not in episodes][:1]
    main = ("The change", "Lately", "Remission", "Spells", "The rate", "Now", "What to expect")
    helped = drug_answers(findings.care.drugs, findings.diary)
    calm = [each.lead for each in helped if each.topic != "Drugs" and not each.alert]
    calm += [answer.lead for answer in answers if answer.topic in main and not answer.alert]
    return Message.join_all([*alerts(findings), *caution, *calm])


def _types(findings: Findings, told: list[Answer]) -> list[Answer]:
    """A line for each type of seizure. Those `told` of a change have one, and gain its forecast."""
    diary, answers = findings.diary, []
    stretch = counted(findings.outlook.periods, diary.clock.period) if findings.outlook else ""
    for kind in findings.care.types:
        answer = care_words.type_answer(kind, diary, stretch)
        places = [at for at, each in enumerate(told) if each.topic == answer.topic]
        if not places or (answer.alert and not told[places[-1]].alert):
            answers.append(answer)
        else:
            last, forecast = told[places[-1]], care_words.type_forecast(kind, stretch)
            told[places[-1]] = last._replace(detail=f"{last.detail} {forecast}")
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
        detail += f" {_time_observed(findings.diary.exposure_name, outlook.exposure, period)}"
    if not care_words.outdone(outlook, findings.care.freedom):
        detail += f" The chance of no {what} in the coming {period} is {odds(free[1])}"
        if outlook.periods > 1:
            detail += f", and in all {stretch} {odds(free[outlook.periods])}"
        detail += ", given where the cycle stands." if outlook.cycle_weight > 0.5 else "."
    return Answer("What to expect", lead, f"{detail} This assumes that treatment stays the same.")


def _time_observed(column: str, amount: float, period: str) -> str:
    if (unit := time_unit(column)) is None:
        return f"It assumes that the time observed, {shown(column)}, is {amount:.3g} each {period}."
    unit = unit.removesuffix("s") if amount == 1 else unit
    return f"It is for {amount:.3g} {unit} observed each {period}."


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
        f"Each of {counted(scores['periods'], f'past {period}')} was forecast from the ones before "
        f"it, and the 9-in-10 range held {percent(scores['held'])} of the time."
    )
    lead = f"On this diary the forecast has done {rank} a simple average of recent {period}s."
    if findings.outlook and findings.outlook.cycle_weight > 0.5:
        detail += " That test took no account of the cycle."
    return Answer("Track record", lead, detail)
