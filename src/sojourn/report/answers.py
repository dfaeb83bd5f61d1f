"""A diary's findings in plain words, for the page and for the command."""

import math

import numpy as np

from sojourn.analysis.one_diary import by_type, periods_in
from sojourn.analysis.prediction.moving_average import WINDOW_DAYS
from sojourn.data.options import counted
from sojourn.report.cautions import on_episodes
from sojourn.report.change_words import change_answers, when_changed
from sojourn.report.diary_words import Answer, counted_events, of_types, per
from sojourn.report.words import (
    estimated,
    frequency,
    joined,
    number,
    odds,
    percent,
    period_at,
    sentence,
    span,
    spell_names,
)
from sojourn.wording import Message
from sojourn.workflows.diary.findings import Findings

# Below this probability the present spell is called uncertain.
LIKELY = 0.7
# A gain in log score a period that is too small to speak of.
SLIGHT_GAIN = 0.02
# Drift has turned if its whole range is this many times that between its ends.
TURN = 1.3
# An expected total this many times the median would mislead on its own.
SKEWED = 1.5
# A run without events is told as a remission once it is this many days long, would have held this
# many events, and is this many times the longest earlier gap.
REMISSION_DAYS, REMISSION_EVENTS, REMISSION_GAPS = 56, 5, 3

NO_SPELLS = "The diary does not establish distinct spells."
BORDERLINE = "It is borderline whether the diary shows distinct spells."


def diary_answers(findings: Findings) -> list[Answer]:
    """Every answer that the diary supports, in the order of the report. Its cautions go first."""
    diary, changes = findings.diary, findings.changes
    # A note that holds for several dates is said once, at the last.
    later = [
        {note for each in changes[at + 1 :] for note in each.notes} for at in range(len(changes))
    ]
    first = [a for pair in zip(changes, later, strict=True) for a in change_answers(*pair, diary)]
    rest = (_remission, _spells, _drift, _present, _lengths, _outlook, _trust)
    answers = [answer for make in rest if (answer := make(findings))]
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


def _remission(findings: Findings) -> Answer | None:
    """A closing run without events that the earlier rate would not explain."""
    diary = findings.diary
    if not (active := np.flatnonzero(diary.values[:, 0] > 0)).size:
        return None
    watched, end = diary.exposure * diary.observed, active[-1] + 1
    longest = np.diff(active, prepend=-1).max()
    expected = np.nansum(diary.values) * watched[end:].sum() / watched[:end].sum()
    if expected < REMISSION_EVENTS or len(diary) - end < REMISSION_GAPS * longest:
        return None
    if len(diary) - end < periods_in(REMISSION_DAYS, diary.clock):
        return None
    lately = counted(diary.observed[end:].sum(), f"recorded {diary.clock.period}")
    lead = f"There have been no {counted_events(diary)} in the last {lately}."
    return Answer("Remission", lead, f"The earlier rate would have given about {expected:,.0f}.")


def _spells(findings: Findings) -> Answer:
    diary, rows = findings.diary, findings.spells.to_dict("records")
    unit, names = f"{counted_events(diary)} {per(diary)}", spell_names(findings.states)
    denial = BORDERLINE if findings.borderline else NO_SPELLS
    verdict = "The diary shows distinct spells." if findings.established else denial
    if not findings.headline.reliable:
        return Answer("Spells", verdict, "Their rates and lengths could not be estimated reliably.")
    stepped = [change for change in findings.changes if change.row in findings.steps]
    since = f" since {when_changed(stepped[-1], diary)}" if stepped else ""
    if findings.states == 1:
        rate = f"{number(rows[0]['rate'])} {unit} ({span(rows[0]['lower'], rows[0]['upper'])})"
        level = Answer("The rate", f"The underlying rate{since} is about {rate}.", "")
        if _remission(findings) and findings.drift:
            now = f"At the end the underlying rate is about {number(rows[0]['rate_now'])} {unit}."
            return Answer("The rate", now, "")
        if findings.support != "enough" and not findings.drift:
            return _none_seen(findings) or level
        if findings.asked_states == 1:
            return level._replace(detail="One state was asked for, so spells are not described.")
        return Answer("Spells", denial, _one_level(findings, rate, since))
    rates = [
        f"{estimated(row['rate'], row['lower'], row['upper'])} in a {name}"
        if row["supported"]
        else f"too little seen of a {name} to say"
        for name, row in zip(names, rows, strict=True)
    ]
    usual = ", at the diary's typical level" if findings.drift else ""
    detail = f"{sentence(unit)}{since}{usual}: {joined(rates)}."
    if findings.asked_states and (
        findings.states > findings.needed_states or not findings.established
    ):
        asked = f"What follows assumes the {findings.states} kinds that were asked for."
        return Answer("Spells", verdict, f"{asked} {detail}")
    if not findings.established:
        row = max(rows, key=lambda row: row["share"])
        rate = estimated(row["rate"], row["lower"], row["upper"])
        apart = f"Apart from an exceptional {diary.clock.period}, the rate{since} is typically"
        return Answer("Spells", denial, f"{apart} {rate} {unit}.")
    if findings.borderline and not findings.asked_states:
        detail += " It is borderline whether there is a further kind."
    if len(findings.switches) == 1:
        row, path = findings.switches[0], findings.headline.decoded["state"].to_numpy() - 1
        lead = (
            f"The diary shows one change, from a {names[path[0]]} to a {names[path[-1]]}, around "
            f"{period_at(diary.clock, diary.times[row])}."
        )
        alert = f"{lead} {detail}" if path[-1] > path[0] else ""
        return Answer("Spells", lead, f"{detail} It cannot tell whether that will last.", alert)
    kinds = joined([name.removesuffix(" spell") for name in names])
    share = f"{sentence(names[-1])}s took up {percent(rows[-1]['share'])} of the time."
    return Answer("Spells", f"The diary shows distinct {kinds} spells.", f"{detail} {share}")


def _none_seen(findings: Findings) -> Answer | None:
    """With no events a posterior shows only its prior, so give the rule of three."""
    diary = findings.diary
    if diary.values[diary.observed].any():
        return None
    most = number(3 / diary.exposure[diary.observed].sum())
    detail = f"The underlying rate is probably below {most} {per(findings.diary)}."
    return Answer("The rate", f"No {counted_events(findings.diary)} were recorded.", detail)


def _one_level(findings: Findings, rate: str, since: str) -> str:
    level = "One slowly changing level" if findings.drift else "One steady level"
    fits = "accounts for its ups and downs well enough"
    if findings.headline.checks["fails"].any():
        fits = "is reported, though it does not account for all its ups and downs"
    stepping = ", with a step at the change," if since else ""
    said = f"{level}{stepping} {fits}. That level is typically {rate}{since}."
    if findings.states_weight > 0.5:
        weight = percent(findings.states_weight)
        said += f" Spells are not ruled out: models with them carry {weight} of the forecast."
    return said


def _drift(findings: Findings) -> Answer | None:
    if _remission(findings):  # a falling level may stand for it, but that is no drift
        return None
    subject = "Apart from the step, the" if findings.steps else "The"
    if findings.drift_borderline:
        lead = "It is borderline whether the underlying rate has also drifted."
        if not findings.steps:
            lead = "It is borderline whether the underlying rate has drifted."
        return Answer("Drift", lead, "The forecast allows for it.")
    if (drift := findings.drift) is None or not findings.headline.reliable:
        return None
    diary, level = findings.diary, drift.level["estimate"].to_numpy()
    course, sentences = "may have drifted", []
    if level.max() / level.min() > TURN * max(drift.ratio, 1 / drift.ratio):
        low, high = (
            period_at(diary.clock, t) for t in diary.times[[level.argmin(), level.argmax()]]
        )
        course = "has drifted up and down"
        sentences.append(f"It was lowest around {low} and highest around {high}.")
    if drift.lower > 1 or drift.upper < 1:
        course = "has drifted upwards" if drift.lower > 1 else "has drifted downwards"
    ratio = f"{number(drift.ratio)} times its starting level ({span(drift.lower, drift.upper)})"
    sentences.append(f"It ends at {ratio}.")
    now = [number(rate) for rate in findings.spells["rate_now"]]
    if findings.states > 1:
        now = [f"{rate} in a {name}" for rate, name in zip(now, spell_names(len(now)), strict=True)]
    if diary.end_known:
        sentences.append(
            f"{sentence(counted_events(diary))} {per(diary)} at the end: {joined(now)}."
        )
    lead = f"{subject} underlying rate {course}."
    alert = f"{lead} It ends at {ratio}." if drift.lower > 1 else ""
    return Answer("Drift", lead, " ".join(sentences), alert)


def _present(findings: Findings) -> Answer | None:
    if (present := findings.present) is None or not findings.headline.reliable:
        return None
    diary, chance = findings.diary, present.probabilities[present.state - 1]
    name, period = spell_names(findings.states)[present.state - 1], diary.clock.period
    lead = f"The diary {'very probably' if chance >= 0.95 else 'probably'} ends in a {name}."
    if chance < LIKELY:
        lead = "It is not clear which kind of spell the diary ends in."
    when = period_at(diary.clock, diary.times[-1])
    lasts = present.remaining.set_index("step")["probability"]
    steps = lasts.index[-1] if present.median_remaining is None else present.median_remaining
    detail = (
        f"The chance that {when} was part of a {name} is {odds(chance)}. The chance that the "
        f"present spell lasts at least another {period} is {odds(lasts[1])}"
    )
    if steps > 1 and len(findings.switches) > 1:
        detail += f", and another {counted(steps, period)} {odds(lasts[steps])}"
    if len(findings.switches) < 2:
        detail += ". That assumes that spells come and go, which this diary has yet to show"
    bad = present.state == findings.states and chance >= LIKELY
    return Answer("Now", lead, f"{detail}.", lead if bad else "")


def _lengths(findings: Findings) -> Answer | None:
    period, names = findings.diary.clock.period, spell_names(findings.states)
    columns = (findings.spells.to_dict("records"), findings.headline.durations.to_dict("records"))
    known = [each for each in zip(names, *columns, strict=False) if each[1]["supported"]][::-1]
    described = findings.established or (findings.asked_states or 1) > 1
    if not (described and known and findings.headline.reliable):
        return None
    if len(findings.switches) < 2:
        lead = "The diary does not show how long spells last."
        return Answer("How long", lead, "None both begins and ends within it.")
    chances = [_how_often(row) for _, row, _ in known]
    longer = counted(findings.spell_periods, period)
    others = [
        f"A {name} does so {text}." for (name, _, _), text in zip(known, chances, strict=True)
    ]
    means = [
        f"{estimated(stay['estimate'], stay['lower'], stay['upper'])} for a {name}"
        for name, _, stay in known
    ]
    return Answer(
        "How long",
        f"A {known[0][0]} lasts more than {longer} {chances[0]}.",
        " ".join([*others[1:], f"Average length in {period}s: {joined(means)}."]),
    )


def _how_often(row: dict[object, float]) -> str:
    """A frequency, with its interval on the same scale."""
    said = frequency(row["lasts_longer"])
    lower, upper = row["lasts_lower"], row["lasts_upper"]
    if not said.startswith("about") or math.isnan(lower + upper):
        return said
    out_of = int(said.split()[-1])
    ends = round(lower * out_of), round(upper * out_of)
    return said if ends[0] == ends[1] else f"{said} ({ends[0]} to {ends[1]})"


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
