"""A test of a change in plain words."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from sojourn.analysis.comparison.change import FEWEST_FOR_VERDICT, Change
from sojourn.data.cohort import Cohort
from sojourn.data.options import counted
from sojourn.report.diary_words import Answer, counted_events, of_types, per
from sojourn.report.words import moment, number, percent, sentence, span

# An unclear change is borderline if its direction is this probable. A verdict needs 0.975, and
# the gap is several Monte Carlo errors, so no seed turns a verdict into plain "unclear".
BORDERLINE = 0.95
# A rise this probable needs attention, since missing it costs more than a second look does.
WORRYING = 0.9
# The two parts of a change are told if spells are this probable, near the odds that claim them.
SPELLS_LIKELY = 0.8
CAUSE = (
    "This is about the rate, not its cause: a treatment started in a bad spell tends to look good "
    "anyway."
)


def noted(change: Change, diary: Cohort) -> Change:
    """The change with its notes."""
    return replace(change, notes=tuple(_notes(change, diary)))


def when_changed(change: Change, diary: Cohort) -> str:
    """The date or the period of a change."""
    return moment(change.time) if diary.clock.dated else change.at


def change_answers(change: Change, said: Collection[str], diary: Cohort) -> list[Answer]:
    """The whole, then each type of seizure, without the notes that are `said` elsewhere."""
    when, period, what = when_changed(change, diary), diary.clock.period, counted_events(diary)
    if what == "seizures of any type":
        what = "seizures of all types together"
    lead = _lead(change, None if diary.types is None else what, what, when)
    alert = f"{lead} {_totals(change, period)}" if _worrying(change) else ""
    if rising := [name for name, each in change.types.items() if _worrying(each) and not alert]:
        sure = all(change.types[name].verdict == "more" for name in rising)
        lead += f" But {of_types(rising)} {'were' if sure else 'may have been'} more frequent."
    detail = (
        f"There were {number(change.rate_before)} {per(diary)} in the "
        f"{counted(change.before, period)} before, and {number(change.rate_after)} in the "
        f"{change.after:,} after. {_ratio(change)}"
    )
    notes = [note for note in change.notes if note not in said]
    answers = [Answer("The change", lead, " ".join([detail, *_parts(change), *notes]), alert)]
    for name, each in change.types.items():
        if of_types([name]) == what:  # the only type that is counted has had its line
            continue
        lead = _lead(each, of_types([name]), of_types([name]), when)
        detail = f"{_totals(each, period)} {_ratio(each)}"
        if diary.types is None or name not in diary.types:
            detail += " The other answers do not count them."
        alert = f"{lead} {_totals(each, period)}" if _worrying(each) else ""
        answers.append(Answer(sentence(name), lead, detail, alert))
    return answers


def _lead(change: Change, kind: str | None, what: str, when: str) -> str:
    falling = change.rate_ratio < 1
    how = (
        "less" if change.verdict == "fewer" or (change.verdict == "unclear" and falling) else "more"
    )
    if change.verdict != "unclear":
        return f"{sentence(what)} were {how} frequent after {when}."
    likely = change.probability_fewer if falling else 1 - change.probability_fewer
    if (
        likely > BORDERLINE
        and falling == (change.rate_after < change.rate_before)
        and _judged(change)
    ):
        return f"It is borderline whether {what} were {how} frequent after {when}."
    return f"It is unclear whether the rate{f' of {kind}' if kind else ''} changed after {when}."


def _judged(change: Change) -> bool:
    return change.converged and min(change.before, change.after) >= FEWEST_FOR_VERDICT


def _worrying(change: Change) -> bool:
    return change.verdict == "more" or (
        change.probability_rise > WORRYING and change.rate_after > change.rate_before
    )


def _totals(change: Change, period: str) -> str:
    return (
        f"The {counted(change.before, period)} before had {change.count_before:,}, and the "
        f"{change.after:,} after had {change.count_after:,}."
    )


def _ratio(change: Change) -> str:
    if change.count_before + change.count_after == 0:
        return "With none recorded on either side, there is nothing to compare."
    if not change.converged:
        return "The ratio of the rates could not be estimated reliably."
    said = f"{number(change.rate_ratio)} times what it was ({span(change.lower, change.upper)})"
    if (change.rate_ratio < 1) != (change.rate_after < change.rate_before):
        # A middle value on the other side from the counts would be read as a finding.
        said = f"somewhere from {span(change.lower, change.upper)} times what it was"
    # With none on one side, the prior alone sets the middle value and one end.
    if not change.count_after:
        said = f"at most {number(change.upper)} times what it was, and may be zero"
    elif not change.count_before:
        said = f"at least {number(change.lower)} times what it was"
    return f"Allowing for spells and slow trends, the long-run rate is {said}."


def _parts(change: Change) -> list[str]:
    seen = change.converged and change.count_before and change.count_after
    if not (seen and change.time_in_bad_spells and change.probability_spells > SPELLS_LIKELY):
        return []
    (ratio, lower, upper), (before, after) = change.within_spells, change.time_in_bad_spells
    return [
        f"That takes in the rate within a spell, now {number(ratio)} times what it was "
        f"({span(lower, upper)}), and the time spent in bad spells, about {percent(before)} before "
        f"and {percent(after)} after."
    ]


def _notes(change: Change, diary: Cohort) -> Iterator[str]:
    period = diary.clock.period
    if min(change.before, change.after) < FEWEST_FOR_VERDICT:
        yield f"A verdict needs {counted(FEWEST_FOR_VERDICT, period)} on each side."
    elif not change.converged:
        yield "The calculation did not converge, so no verdict is given."
    elif change.verdict == "unclear":
        yield from _still_open(change, period)
    if change.between:
        left_out = counted(change.between, period)
        yield f"Left out as neither before the change nor after it: {left_out}."
    if change.later:
        yield f"This leaves out the diary's last {counted(change.later, f'recorded {period}')}."
    yield CAUSE


def _still_open(change: Change, period: str) -> Iterator[str]:
    """What an unclear result rules out, and what more recording could show."""
    if change.count_before + change.count_after == 0:
        return
    if not change.lower <= 1 <= change.upper:
        yield "The counts moved, but less than their earlier trend would suggest."
        return
    ends = ((change.lower, change.count_after), (change.upper, change.count_before))
    beyond = ", and ".join(_size(end, "over ") for end, seen in ends if seen)
    if change.lower * change.rate_before <= change.rate_after <= change.upper * change.rate_before:
        yield f"The diary rules out {beyond}."
    else:
        yield f"The counts were already moving. Beyond that trend, the diary rules out {beyond}."
    # As in `_ratio`, a middle value on the other side from the counts gives no direction.
    contrary = (change.detectable < 1) != (change.rate_after < change.rate_before)
    size = _size(1 / change.detectable if contrary else change.detectable, "about ")
    more = counted(change.more_periods, f"more {period}")
    if not change.more_periods:
        yield f"Recording for longer would not settle it, as no later {period}s are compared."
    elif change.detectable == change.rate_ratio and change.count_before and change.count_after:
        yield f"If the estimate is right, about {more} would give an even chance of showing it."
    else:
        yield f"About {more} would give an even chance of showing {size}, but nothing smaller."


def _size(ratio: float, qualifier: str) -> str:
    if ratio < 2:
        return f"a {'fall' if ratio < 1 else 'rise'} of {qualifier}{min(abs(ratio - 1), 0.99):.0%}"
    return f"a rise to {qualifier}{number(ratio)} times the rate"
