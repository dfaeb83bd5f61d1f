"""What a diary shows of its past and present, in plain words."""

import math

import numpy as np

from sojourn.analysis.one_diary import periods_in
from sojourn.data.cohort import Cohort
from sojourn.data.options import counted
from sojourn.report.change_words import when_changed
from sojourn.report.diary_words import Answer, counted_events, per, rhythmic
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
from sojourn.workflows.diary.findings import Findings

# Below this probability the present spell is called uncertain.
LIKELY = 0.7
# Drift has turned if its whole range is this many times that between its ends.
TURN = 1.3
# A run without events is told as a remission once it is this many days long, would have held this
# many events, and is this many times the longest earlier gap.
REMISSION_DAYS, REMISSION_EVENTS, REMISSION_GAPS = 56, 5, 3

NO_SPELLS = "The diary does not establish distinct spells."
BORDERLINE = "It is borderline whether the diary shows distinct spells."


def course_answers(findings: Findings) -> list[Answer]:
    """On a remission, spells and drift, as far as the diary supports them."""
    topics = (_remission, _relapse, _spells, _drift, _present, _lengths)
    return [answer for topic in topics if (answer := topic(findings))]


def _remission(findings: Findings) -> Answer | None:
    """A closing run without events that the earlier rate would not explain."""
    return _closing_run(findings.diary)


def _relapse(findings: Findings) -> Answer | None:
    """Recent events that ended such a run."""
    diary = findings.diary
    active = np.flatnonzero(diary.values[:, 0] > 0)
    recent = active[(active > 0) & (active >= len(diary) - periods_in(REMISSION_DAYS, diary.clock))]
    if not (recent.size and _closing_run(diary.head(row := int(recent[0])))):
        return None
    free = diary.observed[active[active < row][-1] + 1 : row].sum()
    lead = (
        f"{sentence(counted_events(diary))} came back in {period_at(diary.clock, diary.times[row])}"
        f", after {counted(free, f'recorded {diary.clock.period}')} without any."
    )
    detail = f"The total since then is {np.nansum(diary.values[row:]):,.0f}."
    return Answer("Remission", lead, detail, f"{lead} {detail}")


def _closing_run(diary: Cohort) -> Answer | None:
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
    if findings.steps and not stepped:  # at a drug's start or stop
        since = f" since {period_at(diary.clock, diary.times[findings.steps[-1]])}"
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
        return Answer("Spells", denial, _one_level(findings, rate, since, bool(stepped)))
    rates = [
        f"{estimated(row['rate'], row['lower'], row['upper'])} in a {name}"
        if row["supported"]
        else f"not known in the rare {name}s"
        for name, row in zip(names, rows, strict=True)
    ]
    usual = ", at the diary's typical level," if findings.drift else ""
    detail = f"The number of {unit}{since}{usual} is {joined(rates)}."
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


def _one_level(findings: Findings, rate: str, since: str, at_change: bool) -> str:
    level = "One slowly changing rate" if findings.drift else "One steady rate"
    fits = "accounts for its ups and downs well enough"
    if findings.headline.checks["fails"].any():
        fits = "is reported, though it does not account for all its ups and downs"
    if rhythmic(findings):
        fits = "lies behind its cycles or clusters"
    where = "at the change" if at_change else "where the medication changed"
    stepping = f", apart from a step {where}," if since else ""
    said = f"{level}{stepping} {fits}. It is typically {rate}{since}."
    if findings.states_weight > 0.5 and not rhythmic(findings):
        weight = percent(findings.states_weight)
        said += (
            f" Spells are not ruled out, and the forecast gives that possibility {weight} weight."
        )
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
            f"By then the number of {counted_events(diary)} {per(diary)} is {joined(now)}."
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
    spell = "present spell" if chance >= 0.95 else "present spell, of whichever kind,"
    detail = (
        f"The chance that {when} was part of a {name} is {odds(chance)}. The chance that the "
        f"{spell} lasts at least another {period} is {odds(lasts[1])}"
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
    if not (findings.describes_spells and known):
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
        f"a {name} lasts {estimated(stay['estimate'], stay['lower'], stay['upper'], f' {period}s')}"
        for name, _, stay in known
    ]
    return Answer(
        "How long",
        f"A {known[0][0]} lasts more than {longer} {chances[0]}.",
        " ".join([*others[1:], f"On average {joined(means)}."]),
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
