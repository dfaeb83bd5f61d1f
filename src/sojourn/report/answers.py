"""A diary's findings in plain words, for the page and for the command."""

import math

import numpy as np

from sojourn.analysis.comparison.change import Change
from sojourn.data.options import counted
from sojourn.report.diary_words import Answer, agreement, events, per
from sojourn.report.words import (
    estimated,
    frequency,
    joined,
    moment,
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
# A gain in log score a period that is too small to speak of.
SLIGHT_GAIN = 0.02
# Drift has turned if its whole range is this many times that between its ends.
TURN = 1.3
# An expected total this many times the median would mislead on its own.
SKEWED = 1.5

NO_SPELLS = "The diary does not establish distinct spells."


def diary_answers(findings: Findings) -> list[Answer]:
    """Every answer that the diary supports, in the order of the report. Its cautions go first."""
    changes = [_change(findings, change) for change in findings.changes]
    rest = (_spells, _drift, _present, _lengths, _outlook, _trust)
    return [*changes, *filter(None, (answer(findings) for answer in rest))]


def one_line(findings: Findings) -> str:
    """The weightiest caution and the main answers, for an index of many diaries."""
    main = filter(None, (answer(findings) for answer in (_spells, _present, _outlook)))
    leads = [_change(findings, change).lead for change in findings.changes]
    return " ".join([*findings.cautions[:1], *leads, *(answer.lead for answer in main)])


def _spells(findings: Findings) -> Answer:
    rows, unit = findings.spells.to_dict("records"), f"{events(findings)} {per(findings)}"
    if findings.states == 1:
        rate = f"{number(rows[0]['rate'])} {unit} ({span(rows[0]['lower'], rows[0]['upper'])})"
        if findings.support != "enough":
            return _none_seen(findings) or Answer(
                "The rate", f"The underlying rate is about {rate}.", ""
            )
        if findings.asked_states == 1:
            detail = "One state was asked for, so spells are not described."
            return Answer("The rate", f"The underlying rate is about {rate}.", detail)
        return Answer("Spells", NO_SPELLS, _one_level(findings, rate))
    names = spell_names(findings.states)
    rates = [
        f"{estimated(row['rate'], row['lower'], row['upper'])} in a {name}"
        if row["supported"]
        else f"too little seen of a {name} to say"
        for name, row in zip(names, rows, strict=True)
    ]
    usual = ", at the diary's typical level" if findings.drift else ""
    detail = f"{sentence(unit)}{usual}: {joined(rates)}."
    if not findings.established:
        asked = f"What follows assumes the {findings.states} kinds that were asked for."
        return Answer("Spells", NO_SPELLS, f"{asked} {detail}")
    if len(findings.switches) == 1:
        row, path = findings.switches[0], findings.headline.decoded["state"].to_numpy() - 1
        when = period_at(findings.diary.clock, findings.diary.times[row])
        lead = f"The diary shows one change, from a {names[path[0]]} to a {names[path[-1]]}"
        unknown = "It cannot tell whether that change will last."
        return Answer("Spells", f"{lead}, around {when}.", f"{detail} {unknown}")
    kinds = joined([name.removesuffix(" spell") for name in names])
    share = f"{sentence(names[-1])}s took up {percent(rows[-1]['share'])} of the time."
    return Answer("Spells", f"The diary shows distinct {kinds} spells.", f"{detail} {share}")


def _none_seen(findings: Findings) -> Answer | None:
    """With no events a posterior shows only its prior, so give the rule of three."""
    diary = findings.diary
    if diary.values[diary.observed].any():
        return None
    most = number(3 / diary.exposure[diary.observed].sum())
    detail = f"The underlying rate is probably below {most} {per(findings)}."
    return Answer("The rate", f"No {events(findings)} were recorded.", detail)


def _one_level(findings: Findings, rate: str) -> str:
    level = "One slowly changing level" if findings.drift else "One steady level"
    fits = "accounts for its ups and downs well enough"
    if findings.headline.checks["fails"].any():
        fits = "is reported, though it does not account for all its ups and downs"
    said = f"{level} {fits}. That level is typically {rate}."
    if findings.states_weight > 0.5:
        weight = percent(findings.states_weight)
        said += f" Spells are not ruled out: models with them carry {weight} of the forecast."
    return said


def _drift(findings: Findings) -> Answer | None:
    if (drift := findings.drift) is None:
        return None
    level, clock = drift.level["estimate"].to_numpy(), findings.diary.clock
    low, high = (
        period_at(clock, findings.diary.times[row]) for row in (level.argmin(), level.argmax())
    )
    turned = level.max() / level.min() > TURN * max(drift.ratio, 1 / drift.ratio)
    lead = f"The underlying rate {'has drifted up and down' if turned else 'may have drifted'}."
    if moved := drift.lower > 1 or drift.upper < 1:
        lead = f"The underlying rate has drifted {'up' if drift.lower > 1 else 'down'}wards."
    kind = "This is drift, not switching between spells." * bool(moved or turned)
    kind *= findings.states == 1
    apart = findings.unusual.loc[~findings.unusual["set_aside"], clock.name]
    if (level[np.isin(findings.diary.times, apart)] * TURN > level.max()).any():
        lead = "The underlying rate may have drifted."
        kind = "A count that stands far above the rest can look like drift on its own."
    now = [number(rate) for rate in findings.spells["rate_now"]]
    if findings.states > 1:
        now = [f"{rate} in a {name}" for rate, name in zip(now, spell_names(len(now)), strict=True)]
    sentences = [
        f"It was lowest around {low} and highest around {high}." * bool(turned),
        f"It ends at {number(drift.ratio)} times its starting level "
        f"({span(drift.lower, drift.upper)}).",
        f"{sentence(events(findings))} {per(findings)} at the end: {joined(now)}."
        * findings.diary.end_known,
        kind,
    ]
    return Answer("Drift", lead, " ".join(filter(None, sentences)))


def _present(findings: Findings) -> Answer | None:
    if (present := findings.present) is None:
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
    if steps > 1:
        detail += f", and another {counted(steps, period)} {odds(lasts[steps])}"
    if len(findings.switches) < 2:
        detail += ". That assumes that spells come and go, which this diary has yet to show"
    return Answer("Now", lead, f"{detail}.")


def _lengths(findings: Findings) -> Answer | None:
    period, names = findings.diary.clock.period, spell_names(findings.states)
    columns = (findings.spells.to_dict("records"), findings.headline.durations.to_dict("records"))
    known = [each for each in zip(names, *columns, strict=False) if each[1]["supported"]][::-1]
    if findings.states == 1 or not known:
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
    period, total, what = findings.diary.clock.period, outlook.total, events(findings)
    stretch = period if outlook.periods == 1 else counted(outlook.periods, period)
    free = outlook.seizure_free.set_index("step")["probability"]
    mean, low, high = (round(total[name]) for name in ("mean", "q05", "q95"))
    amount = f"about {mean:,} {what}" if mean > 1 else f"few if any {what}"
    inside = f"between {low:,} and {high:,}" if low else f"{high:,} or fewer" if high else "none"
    lead = f"Expect {amount} in the next {stretch}: probably {inside}."
    detail = "That range is meant to hold 9 times in 10."
    if mean > SKEWED * (median := round(total["q50"])) + 1:
        half = f"{median:,} or fewer" if median else "none"
        detail += f" A bad stretch lifts that average: there is an even chance of {half}."
    if findings.diary.exposure_name:
        usual = number(outlook.exposure)
        detail += f" It takes {findings.diary.exposure_name} to be {usual} in each {period}."
    detail += f" The chance of no {what} in the coming {period} is {odds(free[1])}"
    if outlook.periods > 1:
        detail += f", and in all {stretch} {odds(free[outlook.periods])}"
    return Answer("What to expect", lead, f"{detail}.")


def _change(findings: Findings, change: Change) -> Answer:
    when = moment(change.time) if findings.diary.clock.dated else change.at
    lead = f"{sentence(events(findings))} were "
    lead += f"{'less' if change.verdict == 'fewer' else 'more'} frequent after {when}."
    if change.verdict == "unclear":
        lead = f"It is unclear whether the rate changed after {when}."
    period = findings.diary.clock.period
    detail = (
        f"Allowing for spells and drift, the later rate is {number(change.rate_ratio)} times the "
        f"earlier ({span(change.lower, change.upper)}). The plain average was "
        f"{number(change.rate_before)} {per(findings)} in {counted(change.before, period)} before, "
        f"and {number(change.rate_after)} in {change.after:,} after."
    )
    # A note that holds for several dates is said once, at the last.
    later = {note for each in findings.changes if each.time > change.time for note in each.notes}
    notes = [note for note in change.notes if note not in later]
    return Answer("The change", lead, " ".join([detail, *notes]))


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
    if findings.paper and findings.states > 1:
        detail += f" {agreement(findings).lead}"
    lead = f"On this diary the forecast has done {rank} a moving average."
    return Answer("Track record", lead, detail)
