"""A diary's recent course, types, freedom from seizures, cycles and clusters in plain words."""

import calendar
from typing import Any

import numpy as np

from sojourn.analysis.clinic.freedom import RELAPSES, REMITS, REMITS_ON_CHANGE, YEAR, Freedom
from sojourn.analysis.clinic.recent import Recent
from sojourn.analysis.clinic.timing import CLUSTER, WINDOW_HOURS
from sojourn.analysis.clinic.types import SeizureType
from sojourn.analysis.prediction.outlook import Outlook
from sojourn.data.cohort import Cohort
from sojourn.data.options import counted
from sojourn.report.diary_words import Answer, counted_events, events, of_types, per
from sojourn.report.words import joined, moment, number, odds, percent, sentence
from sojourn.workflows.clinic.care import Care

# A shorter run is no one's idea of freedom, so the rule and the chances are kept from the summary.
FREE_DAYS = 56
PRIOR = (
    f"This assumes unchanged treatment, that seizures stop in {REMITS:.0%} of patients each year "
    f"and in {REMITS_ON_CHANGE:.0%} on a change of treatment, and that they return in "
    f"{RELAPSES:.0%} of those each year."
)


def lately(recent: Recent, what: str, diary: Cohort) -> str:
    """A sentence on a rise or a fall in the last weeks, or nothing."""
    if not recent.flag:
        return ""
    how, period = "more" if recent.flag == "worse" else "less", diary.clock.period
    return (
        f"{sentence(what)} have probably become {how} frequent: {recent.count:,} in the last "
        f"{counted(recent.periods, period)}, against {recent.usual_count:,} in the "
        f"{recent.usual_periods:,} before."
    )


def recent_answer(care: Care, diary: Cohort) -> Answer | None:
    """Only where the last weeks stand out."""
    if not (lead := lately(recent := care.recent, counted_events(diary), diary)):
        return None
    detail = f"That is {number(recent.rate)} {per(diary)} against {number(recent.usual_rate)}."
    return Answer("Lately", lead, detail, lead if recent.flag == "worse" else "")


def type_answer(kind: SeizureType, diary: Cohort, stretch: str) -> Answer:
    """A type's counts, any rise or fall, and its forecast for a `stretch` such as "4 weeks"."""
    what, recent = of_types([kind.name]), kind.recent
    counts = f"{kind.count:,} in all, or {number(kind.rate)} {per(diary)}."
    lead, detail = lately(recent, what, diary), f"There were {counts}"
    if not lead:
        lead = f"{sentence(what)}: {counts}"
        detail = f"The last {counted(recent.periods, diary.clock.period)} had {recent.count:,}."
    if not recent.periods:
        detail = "They have not been recorded lately."
    if not kind.counted:
        detail += " The other answers do not count them."
    alert = lead if recent.flag == "worse" else ""
    return Answer(
        sentence(kind.name), lead, f"{detail} {type_forecast(kind, stretch)}".strip(), alert
    )


def type_forecast(kind: SeizureType, stretch: str) -> str:
    """Its coming range, and the chance of any."""
    if not (coming := kind.forecast):
        return ""
    inside = f"{coming['q05']:,.0f} to {coming['q95']:,.0f}" if coming["q95"] else "none"
    chance = odds(coming["probability"])
    return (
        f"In the next {stretch.removeprefix('1 ')} there will probably be {inside}, and the chance "
        f"of at least one is {chance}."
    )


def freedom_answer(free: Freedom, diary: Cohort) -> Answer | None:
    """The days since the last seizure, and for a long run the ILAE's rule and what may follow."""
    if free.days is None or not about_seizures(diary):
        return None
    kind = " of any type" if diary.types is not None else ""
    days = counted(free.days, "recorded day" if free.unrecorded else "day")
    lead = f"{sentence(days if free.exact else f'at least {days}')} since the last seizure{kind}."
    if not free.days and free.unrecorded:
        lead = f"No free day has been recorded since the last seizure{kind}."
    elif not free.days:
        last = "day" if free.exact else diary.clock.period
        lead = (
            f"The last seizure{kind} was {'on' if last == 'day' else 'in'} the diary's last {last}."
        )
    said = [f"Not counted as free: {counted(free.unrecorded, 'unrecorded day')}."]
    said = said if free.unrecorded else []
    if diary.types is not None and diary.types_left_out is not None:
        every = [of_types([name]) for name in (*diary.types, *diary.types_left_out)]
        said.append(f"That takes in {joined(every)}.")
    if free.days >= FREE_DAYS:
        said += [_rule(free), *_chances(free)]
    return Answer("Seizure-free", lead, " ".join(said))


def outdone(outlook: Outlook, free: Freedom) -> bool:
    """Whether the stated chances of free months, which allow for remission, replace the outlook's.

    Side by side, the chance of a free month would be lower than that of three.
    """
    if free.chances is None or (free.days or 0) < FREE_DAYS:
        return False
    month = outlook.seizure_free["probability"].iloc[outlook.periods - 1]
    return bool(free.chances["probability"].max() > month)


def about_seizures(diary: Cohort) -> bool:
    """False where the counts are named as something else, such as lesions."""
    return events(diary) in ("seizures", "events", "fits", "spasms", "convulsions", "absences")


def _rule(free: Freedom) -> str:
    rule, before = "the international (ILAE) rule for seizure freedom", "the last seizure"
    if free.longest_gap is None:
        verdict = "cannot be applied" if free.met is None else f"needs {YEAR} days or more"
        return f"{sentence(rule)} {verdict}: the diary shows no earlier gap between seizures."
    before = "treatment changed" if free.after_change else before
    return (
        f"That {'meets' if free.met else 'does not yet meet'} {rule}, here {free.required:,} days: "
        f"the longer of a year and three times the longest gap in the year before {before} "
        f"({counted(free.longest_gap, 'day')})."
    )


def _chances(free: Freedom) -> list[str]:
    assert free.chances is not None
    known, said = free.chances.dropna(), []
    if len(known):
        each = [
            f"{odds(p)} for {n}" for n, p in zip(known["months"], known["probability"], strict=True)
        ]
        said = [
            f"The chance of staying free is {joined([f'{each[0]} more months', *each[1:]])}.",
            PRIOR,
        ]
    if withheld := [str(n) for n in free.chances["months"].drop(known.index)]:
        said.append(
            f"No chance of staying free is given for {joined(withheld)} months, as it would rest "
            "on how common remission is taken to be."
        )
    return said


def cycle_answer(care: Care, diary: Cohort) -> Answer | None:
    """The cycles that are established, and whether periods that were given are among them."""
    pairs = [_cycle(row, diary) for row in care.cycles.to_dict("records")]
    unlinked = care.periods and "menstrual" not in set(care.cycles["kind"])
    if unlinked:
        lead = "The diary does not establish a link with the menstrual cycle."
        how = "" if care.clusters else " That needs seizures recorded by day."
        pairs.append((lead, f"It covers {counted(care.periods, 'menstrual period')}.{how}"))
    if not pairs:
        return None
    leads, details = zip(*pairs, strict=True)
    return Answer("Cycles", " ".join(leads), " ".join(details))


def _cycle(row: dict[Any, Any], diary: Cohort) -> tuple[str, str]:
    what, peak = sentence(events(diary)), round(np.nan_to_num(row["peak"]))
    times = f"about {number(row['peak_ratio'])} times the average"
    if row["kind"] == "time of day":
        start, end = ((peak + side * WINDOW_HOURS // 2) % 24 for side in (-1, 1))
        share = percent(row["peak_ratio"] * WINDOW_HOURS / 24)
        return f"{what} favour a time of day.", f"{share} came from {start:02}:00 to {end:02}:00."
    if row["kind"] == "weekly":
        day = f", on {calendar.day_name[peak % 7]}s," if diary.clock.dated else ""
        return f"{what} follow the week.", f"At the week's peak{day} the rate is {times}."
    if row["kind"] == "menstrual":
        day = f"day {peak % round(row['period']) + 1} of {row['period']:.0f}"
        return f"{what} follow the menstrual cycle.", f"Around {day} the rate is {times}."
    detail = f"The chance that this cycle is real is {odds(row['probability'])}."
    detail += f" At its peak the rate is {times}"
    if np.isnan(row["peak"]):
        detail += ", but the diary does not show where the cycle stands now"
    elif diary.end_known and diary.clock.dated:
        detail += (
            f", and the next is due around {moment(diary.last_days[0] + np.timedelta64(peak, 'D'))}"
        )
    return f"{what} come in a cycle of about {row['period']:.0f} days.", f"{detail}."


def cluster_answer(care: Care, diary: Cohort) -> Answer | None:
    """Where seizures cluster, or rescue doses were recorded."""
    if not (found := care.clusters) or not (found.established or found.rescue_doses):
        return None
    rescue = f"{counted(found.rescue_doses, 'rescue dose')} in all, "
    rescue += f"and {found.recent_rescue_doses or 'none'} in the last 13 weeks."
    detail = f"{counted(found.days, 'day')} had {CLUSTER} or more {events(diary)}."
    if not np.isnan(found.after_seizure + found.after_none):
        detail += (
            f" A day with any was followed by more the next day {percent(found.after_seizure)} of "
            f"the time, and a free day {percent(found.after_none)} of the time."
        )
    if not found.established:
        return Answer("Rescue", rescue, detail)
    lead = f"{sentence(events(diary))} cluster: one makes another likelier for a day or two."
    return Answer("Clusters", lead, f"{detail} {rescue}" if found.rescue_doses else detail)
