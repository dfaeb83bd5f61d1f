"""Whether the rate changed at a date, beyond what spells and slow drift would do anyway."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from sojourn.analysis.comparison.change_models import STEP_SD, posterior
from sojourn.analysis.one_diary import by_type, period_days, periods_in, require_diary
from sojourn.analysis.states.summary import quantiles
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cells.dates import parse_date
from sojourn.data.clock import DAYS
from sojourn.data.cohort import Cohort
from sojourn.data.limits import require_count
from sojourn.data.options import counted
from sojourn.errors import DataError
from sojourn.parallel import parallel_map

Verdict: TypeAlias = Literal["fewer", "more", "unclear"]
Moment: TypeAlias = np.datetime64 | float
Estimated: TypeAlias = tuple[float, float, float]

MAX_DATES = 50
# Periods on each side: two to tell a step from a slope, and four to see any variation of its own.
FEWEST_COMPARED, FEWEST_FOR_VERDICT = 2, 4
# A straight line describes drift for about a year each way. Monthly counts need two.
FEWEST_IN_REACH = 24
# A longer stretch's slope moves in this many blocks, so that equal counts share their work.
LONG_STRETCH, BLOCKS = 120, 30


@dataclass(frozen=True, kw_only=True)
class Change:
    """The long-run rate after a date against that before it, spells included.

    Attributes:
        at: The date in words. `time` is the same as a value of the time column, and `row` is the
            diary's first row that is not wholly before it.
        verdict: "fewer" or "more" if the interval leaves out 1 on the side of the plain averages,
            and otherwise "unclear".
        rate_ratio: The posterior median, with its 95% interval in `lower` and `upper`.
        probability_fewer: That the ratio is below 1.
        probability_rise: That the average rate was higher after, by a step or by a slope.
        within_spells: One part of the change: the ratio of the rates within a kind of spell, with
            its 95% interval.
        time_in_bad_spells: The other part: their share of the time before and after, if the diary
            has spells, as it does with `probability_spells`. None if that is 0.
        before: The recorded periods compared, as is `after`.
        count_before: Their total, as is `count_after`.
        rate_before: Their plain average count per unit of exposure, as is `rate_after`.
        between: The periods left out for titration, or because the date falls within one.
        later: The recorded periods after those compared.
        more_periods: For an unclear verdict, about how many more would give an even chance of
            showing a change by the factor `detectable`. That is the estimate if a year would show
            it, and otherwise the least that a year would. 0 if no more would be compared.
        types: The same test of each type of seizure by name, those that were not counted included.
        notes: What to know before relying on it, as sentences.
    """

    at: str
    time: Moment
    row: int
    verdict: Verdict
    rate_ratio: float
    lower: float
    upper: float
    probability_fewer: float
    probability_rise: float
    within_spells: Estimated
    time_in_bad_spells: tuple[float, float] | None
    probability_spells: float
    before: int
    after: int
    count_before: int
    count_after: int
    rate_before: float
    rate_after: float
    between: int
    later: int
    more_periods: int
    detectable: float
    converged: bool
    types: dict[str, "Change"] = field(default_factory=dict, hash=False)
    notes: tuple[str, ...] = ()

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the rate ratio."""
        return self.lower, self.upper

    def __str__(self) -> str:
        lines = [
            f"{name}: {each.verdict}. Rate ratio {each.rate_ratio:.2f} (95% interval "
            f"{each.lower:.2f} to {each.upper:.2f})."
            for name, each in [(f"From {self.at}", self), *self.types.items()]
        ]
        return "\n".join([*lines, *self.notes])


@dataclass(frozen=True, order=True)
class Cut:
    """A date as rows: those below `until` are wholly before it, and from `since` wholly after."""

    until: int
    since: int
    label: str
    time: Moment


def changes(
    diary: Cohort, dates: Sequence[object], titration: int = 0, seed: int = 0
) -> tuple[Change, ...]:
    """Each date in time order, against the stretch since the date before it and up to the next."""
    require_diary(diary)
    require_count("titration", titration, 0, len(diary))
    if not diary.end_known:
        raise DataError(
            "This event log has no end date, so a quiet stretch at its end would be lost and no "
            "verdict can be given. Add the last day that the diary was kept with {--end}.",
            code="no-end",
        )
    if len(dates) > MAX_DATES:
        raise DataError(f"Give at most {MAX_DATES} dates of change, not {len(dates):,}.")
    cuts = sorted({_cut(diary, date, titration) for date in dates})
    reach = max(periods_in(DAYS["year"], diary.clock), FEWEST_IN_REACH)
    kinds, found = by_type(diary), []
    for place, cut in enumerate(cuts):
        start = max(cuts[place - 1].since if place else 0, cut.until - reach)
        limit = min([cut.since + reach, *(later.until for later in cuts[place + 1 :])])
        before, after = (
            rows[diary.observed[rows]]
            for rows in (np.arange(start, cut.until), np.arange(cut.since, min(limit, len(diary))))
        )
        _require_sides(diary, cut, before, after)
        compare = partial(_compare, cut, before, after, max(limit - len(diary), 0), seed)
        kept = {
            name: own
            for name, own in kinds.items()
            if min(own.observed[rows].sum() for rows in (before, after)) >= FEWEST_COMPARED
        }
        whole, *each = parallel_map(compare, [diary, *kept.values()])
        found.append(replace(whole, types=dict(zip(kept, each, strict=True))))
    return tuple(found)


def step_sd(diary: Cohort, before: IntArray, after: IntArray) -> float:
    """The prior sd of a step in the log rate, widened to put the plain one within two sd.

    So the prior never holds an estimate back from a remission or a relapse.
    """
    sides = [rows[diary.observed[rows]] for rows in (before, after)]
    usual = max(sum(diary.values[rows].sum() for rows in sides), 0.5)
    usual /= sum(diary.exposure[rows].sum() for rows in sides)
    # Each side gets half an event, and the time in which that is expected.
    first, second = (
        (diary.values[rows].sum() + 0.5) / (diary.exposure[rows].sum() + 0.5 / usual)
        for rows in sides
    )
    return max(STEP_SD, float(abs(np.log(second / first))) / 2)


def _cut(diary: Cohort, date: object, titration: int) -> Cut:
    clock = diary.clock
    time: Moment
    if clock.dated:
        time = parse_date(date, "change")
        moment, label = clock.numbers(np.array([time]))[0], str(np.datetime_as_string(time, "D"))
    else:
        time = moment = float(pd.to_numeric(pd.Series([str(date)]), errors="coerce").iloc[0])
        label = f"{clock.name} {moment:g}"
        if not np.isfinite(moment):
            raise DataError(
                "This diary's periods are numbered in `{column}`, so {--change} needs one of "
                "those numbers, not {value:shown}.",
                code="change-not-a-number",
                column=clock.name,
                value=date,
            )
    starts = clock.numbers(diary.times)
    ends = clock.numbers(clock.advance(diary.times, np.ones(len(diary), np.int64)))
    if not starts[0] < moment < ends[-1]:
        raise DataError(
            f"The change at {label} is not inside the diary, which runs from {diary.locate(0)} to "
            f"{diary.locate(len(diary) - 1)}. Correct the date."
        )
    until, since = (ends <= moment + 1e-9).sum(), (starts < moment - 1e-9).sum()
    return Cut(int(until), int(since) + titration, label, time)


def _require_sides(diary: Cohort, cut: Cut, before: IntArray, after: IntArray) -> None:
    if min(len(before), len(after)) < FEWEST_COMPARED:
        earlier = counted(len(before), f"recorded {diary.clock.period}")
        raise DataError(
            f"The change at {cut.label} has {earlier} before it "
            f"and {len(after)} after, not counting titration or what lies beyond another date. "
            f"It needs {FEWEST_COMPARED} on each side: correct the date, or keep the diary longer."
        )


def _compare(
    cut: Cut, before: IntArray, after: IntArray, room: int, seed: int, diary: Cohort
) -> Change:
    """`room` is how many periods after the diary's end would still be compared."""
    before, after = (rows[diary.observed[rows]] for rows in (before, after))
    draws = posterior(_stretch(diary, before, after), step_sd(diary, before, after), seed)
    ratio, lower, upper = _estimated(draws.ratio, draws.weights)
    counts = [int(np.nansum(diary.values[rows])) for rows in (before, after)]
    rates = np.divide(counts, [diary.exposure[rows].sum() for rows in (before, after)]).tolist()
    verdict: Verdict = "unclear"
    if draws.converged and min(len(before), len(after)) >= FEWEST_FOR_VERDICT:
        # A step against a slope is no reason to tell a patient the opposite of their own counts.
        if upper < 1 and rates[1] < rates[0]:
            verdict = "fewer"
        elif lower > 1 and rates[1] > rates[0]:
            verdict = "more"
    spells, bad = draws.weights * ~np.isnan(draws.bad[:, 0]), np.nan_to_num(draws.bad)
    shares = tuple(quantiles(bad, spells, [0.5])[0].tolist()) if spells.any() else None
    more, detectable = _still_needed((ratio, lower, upper), len(before), len(after), room)
    return Change(
        at=cut.label,
        time=cut.time,
        row=cut.until,
        verdict=verdict,
        rate_ratio=ratio,
        lower=lower,
        upper=upper,
        probability_fewer=float(draws.weights @ (draws.ratio < 0)),
        probability_rise=float(draws.weights @ (draws.average > 0)),
        within_spells=_estimated(draws.step, draws.weights),
        time_in_bad_spells=shares,
        probability_spells=float(spells.sum()),
        before=len(before),
        after=len(after),
        count_before=counts[0],
        count_after=counts[1],
        rate_before=rates[0],
        rate_after=rates[1],
        between=cut.since - cut.until,
        later=int(diary.observed[after[-1] + 1 :].sum()),
        more_periods=more if verdict == "unclear" else 0,
        detectable=detectable,
        converged=draws.converged,
    )


def _estimated(logs: FloatArray, weights: FloatArray) -> Estimated:
    return tuple(np.exp(quantiles(logs, weights, (0.5, 0.025, 0.975))).tolist())


def _still_needed(ratio: Estimated, before: int, after: int, room: int) -> tuple[int, float]:
    """The further periods that would show the estimate, or all the `room` and what that would.

    The interval is taken to narrow as that of a difference of two means does.
    """
    estimate, lower, upper = np.log(ratio)
    reach = upper - estimate if estimate < 0 else estimate - lower
    lengths = after + np.arange(room + 1)
    reaches = reach * np.sqrt((1 / before + 1 / lengths) / (1 / before + 1 / after))
    enough = (reaches < abs(estimate)) & (lengths >= after + min(FEWEST_FOR_VERDICT, room))
    if enough.any():
        return int(enough.argmax()), ratio[0]
    return room, float(np.exp(np.copysign(reaches[-1], estimate)))


def _stretch(diary: Cohort, before: IntArray, after: IntArray) -> Cohort:
    """The compared rows and the gaps among them, with the model's terms."""
    rows = np.arange(before[0], after[-1] + 1)
    block = 1 + len(rows) // BLOCKS if len(rows) > LONG_STRETCH else 1
    years = (rows - after[0]) // block * block * period_days(diary.clock) / DAYS["year"]
    stretch = diary.rows(rows, np.array([len(rows)]), np.zeros(1, np.int64))
    stretch.values[(rows > before[-1]) & (rows < after[0])] = np.nan
    terms = pd.DataFrame({"after": (rows >= after[0]).astype(float), "years": years})
    clock = replace(diary.clock, name="time")  # the user's name for it might be that of a term
    return replace(stretch, covariates=terms, known_state=None, clock=clock)
