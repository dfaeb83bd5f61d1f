"""Whether the rate changed at a date, beyond what spells and slow drift would do anyway."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from sojourn.analysis.checks.wild import without_wild
from sojourn.analysis.convergence.diagnostics import gelman_rubin
from sojourn.analysis.one_diary import period_days, periods_in, require_diary
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cells.dates import parse_date
from sojourn.data.clock import DAYS
from sojourn.data.cohort import Cohort
from sojourn.data.options import counted, flag, shown
from sojourn.errors import DataError
from sojourn.inference.em import require_count
from sojourn.inference.gibbs import Sampling, sample
from sojourn.model.families.counts.options import NegativeBinomial
from sojourn.model.families.counts.priors import LogNormalRates
from sojourn.model.model import Description

Verdict: TypeAlias = Literal["fewer", "more", "unclear"]
Moment: TypeAlias = np.datetime64 | float

# Prior standard deviations of the step in log rate, and of its slope per year.
EFFECTS = {"after": 1.0, "years": 0.3}
# A state that could reach down to a remission would stand in for the very step that is tested.
RATES = LogNormalRates(remission=False)
MODEL = Description(2, NegativeBinomial(shared="after + years", effect_sd=EFFECTS, prior=RATES))
MAX_DATES = 50
FEWEST_COMPARED, FEWEST_FOR_VERDICT = 2, 4
HIGHEST_SHRINK = 1.05
CAUSE = (
    "This is about the rate, not its cause: a treatment started in a bad spell tends to look good "
    "anyway."
)


@dataclass(frozen=True, kw_only=True)
class Change:
    """The rate after a date against the rate before it.

    Attributes:
        at: The date in words. `time` is the same as a value of the time column.
        verdict: "fewer" or "more" if the interval leaves out 1, and otherwise "unclear".
        rate_ratio: The posterior median, with its 95% interval in `lower` and `upper`.
        probability_fewer: That the ratio is below 1.
        before: The recorded periods compared, as is `after`.
        rate_before: Their plain average count per unit of exposure, as is `rate_after`.
        notes: What to know before relying on it, as sentences.
    """

    at: str
    time: Moment
    verdict: Verdict
    rate_ratio: float
    lower: float
    upper: float
    probability_fewer: float
    before: int
    after: int
    rate_before: float
    rate_after: float
    converged: bool
    notes: tuple[str, ...]

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the rate ratio."""
        return self.lower, self.upper

    def __str__(self) -> str:
        ratio = f"{self.rate_ratio:.2f} (95% interval {self.lower:.2f} to {self.upper:.2f})"
        return "\n".join([f"From {self.at}: {self.verdict}. Rate ratio {ratio}.", *self.notes])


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
            f"verdict can be given. Add the last day that the diary was kept with {flag('end')}."
        )
    if len(dates) > MAX_DATES:
        raise DataError(f"Give at most {MAX_DATES} dates of change, not {len(dates):,}.")
    diary, wild = without_wild(diary)
    cuts = sorted({_cut(diary, date, titration) for date in dates})
    # A straight line describes drift for about a year each way.
    reach = max(periods_in(DAYS["year"], diary.clock), 24)
    found = []
    for place, cut in enumerate(cuts):
        start = max(cuts[place - 1].since if place else 0, cut.until - reach)
        end = min(cuts[place + 1].until if cuts[place + 1 :] else len(diary), cut.since + reach)
        before, after = (
            rows[diary.observed[rows]]
            for rows in (np.arange(start, cut.until), np.arange(cut.since, end))
        )
        found.append(_compare(diary, cut, before, after, seed, wild))
    return tuple(found)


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
                f"This diary's periods are numbered in `{clock.name}`, so {flag('change')} needs "
                f"one of those numbers, not {shown(date)}."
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


def _compare(
    diary: Cohort, cut: Cut, before: IntArray, after: IntArray, seed: int, notes: tuple[str, ...]
) -> Change:
    period, fewest = diary.clock.period, min(len(before), len(after))
    if fewest < FEWEST_COMPARED:
        raise DataError(
            f"The change at {cut.label} has {counted(len(before), f'recorded {period}')} before it "
            f"and {len(after)} after, not counting titration or what lies beyond another date. "
            f"It needs {FEWEST_COMPARED} on each side: correct the date, or keep the diary longer."
        )
    steps, converged = _log_ratios(_stretch(diary, before, after), seed)
    lower, ratio, upper = np.exp(np.quantile(steps, (0.025, 0.5, 0.975))).tolist()
    verdict: Verdict = "fewer" if upper < 1 else "more" if lower > 1 else "unclear"
    if cut.since > cut.until:
        left_out = counted(cut.since - cut.until, period)
        notes += (f"Left out as neither before the change nor after it: {left_out}.",)
    if later := diary.observed[after[-1] + 1 :].sum():
        notes += (f"It says nothing of the diary's last {counted(later, f'recorded {period}')}.",)
    if diary.values[before].any() != diary.values[after].any():
        notes += ("One side has no events at all, so the change may be larger than this range.",)
    if fewest < FEWEST_FOR_VERDICT:
        notes += (f"A verdict needs {counted(FEWEST_FOR_VERDICT, period)} on each side.",)
    if not converged:
        notes += ("The sampler did not converge, so no verdict is given.",)
    rates = [diary.values[rows].sum() / diary.exposure[rows].sum() for rows in (before, after)]
    return Change(
        at=cut.label,
        time=cut.time,
        verdict=verdict if converged and fewest >= FEWEST_FOR_VERDICT else "unclear",
        rate_ratio=ratio,
        lower=lower,
        upper=upper,
        probability_fewer=float((steps < 0).mean()),
        before=len(before),
        after=len(after),
        rate_before=float(rates[0]),
        rate_after=float(rates[1]),
        converged=converged,
        notes=(*notes, CAUSE),
    )


def _stretch(diary: Cohort, before: IntArray, after: IntArray) -> Cohort:
    """The compared rows and the gaps among them, with the model's terms."""
    rows = np.arange(before[0], after[-1] + 1)
    # In a long stretch the slope moves in blocks, so that rows with equal counts share their work.
    block = 1 + len(rows) // 30 if len(rows) > 120 else 1
    years = (rows - after[0]) // block * block * period_days(diary.clock) / DAYS["year"]
    stretch = diary.rows(rows, np.array([len(rows)]), np.zeros(1, np.int64))
    stretch.values[(rows > before[-1]) & (rows < after[0])] = np.nan
    terms = pd.DataFrame({"after": (rows >= after[0]).astype(float), "years": years})
    return replace(stretch, covariates=terms, known_state=None)


def _log_ratios(stretch: Cohort, seed: int) -> tuple[FloatArray, bool]:
    """Draws of the step, from longer chains until they agree, and whether they did."""
    model = MODEL.bind(stretch)
    for thin in (1, 4, 16):
        plan = Sampling(seed=seed, chains=2, draws=1000, thin=thin, warmup=100 * thin)
        steps = sample(model, stretch, plan).sets()[0]["shared"][:, 0]
        if gelman_rubin(steps.reshape(2 * plan.chains, -1)) < HIGHEST_SHRINK:
            return steps, True
    return steps, False
