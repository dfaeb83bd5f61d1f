"""Cycles, spells, forecasts, seizure freedom and a clinic's flags, on simulated diaries."""

import argparse
import time

import numpy as np
import pandas as pd

import sojourn as sj
from sojourn.analysis.clinic.freedom import freedom
from sojourn.analysis.clinic.population import Population
from sojourn.analysis.clinic.recent import recent
from sojourn.analysis.clinic.rhythm import Rhythm
from sojourn.analysis.clinic.timing import cycles
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.parallel import workers
from sojourn.workflows.diary.candidates import candidates
from sojourn.workflows.diary.comparison import Comparison
from sojourn.workflows.diary.workflow import judging
from studies.diaries import in_weeks, lifelike, share, simulate, weekly
from studies.realistic import realistic

YEAR = 364
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def patient(rng, days, **options):
    return realistic(rng.integers(2**63), days, **options)


def daily(counts):
    return Cohort.of(counts, outcomes=["seizures"], clock=Clock("day", 1.0, "day"))


def as_log(counts):
    """Kept by day and shown by week, as a log is."""
    dates = pd.date_range("2024-01-01", periods=len(counts))
    return sj.read_diary(pd.DataFrame({"date": dates, "seizures": counts}), period="week")


def compared(diary):
    return Comparison.of(diary, candidates(diary), 0)


def found_cycles(rng, count):
    """Two years at four seizures a month or more."""
    rows = []
    while len(rows) < count:
        days, truth = patient(rng, 2 * YEAR)
        if truth["monthly"] >= 4:
            diary = daily(days)
            told = cycles(diary, Rhythm.of(diary), np.empty(0, int))
            right = (abs(told["period"] / truth["period"] - 1) < 0.15).any()
            rows.append((truth["period"] > 0, right, (told["kind"] != "weekly").any(), len(told)))
    has, right, multi_day, any_kind = np.array(rows, bool).T
    yield f"found, within 15% of the period: {share(right[has])} of {has.sum()}"
    yield f"given one without one: {share(multi_day[~has])} of {(~has).sum()}"
    yield f"the same, counting weekly ones, which a fifth do have: {share(any_kind[~has])}"


def spells_claimed(rng, count):
    """Whether the comparison asks for two states, which a claim of spells needs."""

    def claimed(diary):
        plain = compared(diary)
        judge, _ = judging(plain, Rhythm.of(diary), None, (), 0)
        return plain.fewest_states(()) > 1, min(
            each.fewest_states(()) for each in (plain, judge)
        ) > 1

    for name, make, part in (
        ("realistic, shown by week", lambda: as_log(lifelike(rng, weeks=104)), 1),
        ("realistic, by day", lambda: daily(lifelike(rng, weeks=104)), 0.5),
        ("spells, 78 weeks", lambda: weekly(simulate(rng)), 1),
    ):
        alone, judged = np.transpose([claimed(make()) for _ in range(round(part * count))])
        yield f"{name}: {share(judged)} of {len(judged)}; without rivals {share(alone)}"


def _briers(rows):
    """Rows of: diary, outcome, and the chances from us, the last 90 days and the whole diary."""
    table = pd.DataFrame(rows, columns=["diary", "came", "ours", "90 days", "whole"]).astype(float)
    errors = table.iloc[:, 2:].sub(table["came"], axis=0).pow(2).groupby(table["diary"]).mean()
    gains = errors.iloc[:, 1:].sub(errors["ours"], axis=0)
    each = [f"{name} +{gain.mean():.4f} ± {gain.sem():.4f}" for name, gain in gains.items()]
    return f"Brier {errors['ours'].mean():.4f} over {len(table)}; {'; '.join(each)}"


def _averages(days, length):
    """The share of runs of `length` days with a seizure, in the last 90 days and in all."""
    runs = [np.convolve(part, np.ones(length), "valid") for part in (days[-90:], days)]
    return [np.mean(each[~np.isnan(each)] > 0) for each in runs]


def weeks_ahead(rng, count):
    """Fitted to a year, and then updated for forecasts from four ends, each four weeks apart."""
    months, weeks = [], []
    for number in range(count):
        days, truth = patient(rng, YEAR + 112)
        ensemble = compared(as_log(days[:YEAR])).ensemble(None, 0)
        for end in range(YEAR, len(days), 28):
            if np.isnan(total := days[end : end + 28].sum()):
                continue
            outlook = ensemble.outlook(as_log(days[:end]))
            months.append((truth["monthly"], outlook.total["q05"] <= total <= outlook.total["q95"]))
            chance = 1 - outlook.seizure_free["probability"][0]
            weeks.append((number, days[end : end + 7].any(), chance, *_averages(days[:end], 7)))
    rate, held = np.transpose(months)
    for band, own in pd.Series(held).groupby(pd.cut(rate, [0, 1, 4, 12, np.inf]), observed=True):
        yield f"the month's range held, at {band} a month: {share(own)} of {len(own)}"
    yield f"next week: {_briers(weeks)}"


def days_ahead(rng, count):
    """Kept by day, fitted to a year, and updated for each of the next 20 days."""
    rows = []
    for number in range(count):
        days, _ = patient(rng, YEAR + 20)
        ensemble = compared(daily(days[:YEAR])).ensemble(None, 0)
        for end in YEAR + np.flatnonzero(~np.isnan(days[YEAR:])):
            chance = 1 - ensemble.outlook(daily(days[:end]), 1).seizure_free["probability"][0]
            rows.append((number, days[end] > 0, chance, *_averages(days[:end], 1)))
    yield f"next day: {_briers(rows)}"


def staying_free(rng, count):
    """Two years are seen. A fifth remit on a random day of three, and a fifth a year relapse."""
    rows = []
    for _ in range(count):
        start = rng.uniform(0, 3 * YEAR) if rng.random() < 0.2 else np.inf
        day, end = np.arange(3 * YEAR), start + rng.exponential(YEAR / -np.log(0.8))
        days, _ = patient(rng, 3 * YEAR, effect=(day < start) | (day > end), gaps=False)
        found, later = freedom(daily(days[: 2 * YEAR])), days[2 * YEAR :]
        for months, chance in found.chances[["months", "probability"]].to_numpy()[1:]:
            rows.append((months, chance, not later[: round(months * YEAR / 12)].any()))
    for months, own in pd.DataFrame(rows, columns=["months", "stated", "free"]).groupby("months"):
        yield f"{months:.0f} months: withheld {share(own['stated'].isna())}"
        for band, part in own.groupby(pd.cut(own["stated"], [0, 0.05, 0.2, 0.5, 1]), observed=True):
            stated, free = part["stated"].mean(), share(part["free"])
            yield f"  {band}: stated {stated:.1%}, free {free} of {len(part)}"


def _clinic(diaries):
    values, exposure = (
        np.concatenate([getattr(d, n) for d in diaries]) for n in ("values", "exposure")
    )
    together = weekly(values, lengths=list(map(len, diaries)), exposure=exposure)
    return Population.saved_in(sj.population(together, jobs=1).estimate)


def flags(rng, count):
    """Clinics of 200 diaries of a year, of which a tenth triple in the last 13 weeks."""
    tripled, told = np.tile(np.arange(200) < 20, count), []
    for _ in range(count):
        effects = np.where((np.arange(YEAR) >= YEAR - 91) & tripled[:200, None], 3.0, 1.0)
        diaries = [in_weeks(patient(rng, YEAR, effect=each)[0]) for each in effects]
        clinic = _clinic(diaries)
        told += [recent(diary, clinic.size_for(diary)).flag for diary in diaries]
    worse, either = np.array(told) == "worse", np.array(told) != ""
    yield f"tripled and flagged worse: {share(worse[tripled])} of {tripled.sum()}"
    yield f"the rest, flagged either way: {share(either[~tripled])} of {(~tripled).sum()}"
    met = (worse.reshape(-1, 200)[:, :20].mean(1) >= 0.5) & (
        either.reshape(-1, 200)[:, 20:].mean(1) <= 0.03
    )
    yield f"clinics with half found and at most 3% of the rest: {met.sum()} of {count}"


def borrowing(rng, count):
    """The next four weeks from a diary's first four, alone and with a clinic of 200 others."""
    clinic, errors = _clinic([in_weeks(patient(rng, YEAR)[0]) for _ in range(200)]), []
    for _ in range(count):
        days, _ = patient(rng, 56, gaps=False)
        diary, came = in_weeks(days[:28]), days[28:].sum()
        alone = compared(diary)
        for comparison in (alone, alone.within(clinic, 0)):
            mean, *ends = comparison.ensemble(None, 0).outlook(diary).total.values()
            loss = np.maximum(LEVELS * (came - ends), (LEVELS - 1) * (came - ends)).mean()
            errors.append((abs(mean - came), loss, (mean - came) ** 2, ends[0] <= came <= ends[-1]))
    alone, within = np.array(errors[::2]), np.array(errors[1::2])
    for at, name in enumerate(("absolute error of the mean", "quantile loss", "squared error")):
        gain = (alone[:, at] - within[:, at]) / alone[:, at].mean()
        yield f"{name}: {gain.mean():.1%} less, ± {100 * gain.std() / np.sqrt(count):.1f}"
    yield f"the range held: {share(within[:, 3])}; alone {share(alone[:, 3])}"


STUDIES = {
    found_cycles: 800,
    spells_claimed: 120,
    weeks_ahead: 120,
    days_ahead: 16,
    staying_free: 3000,
    flags: 20,
    borrowing: 400,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="of the numbers of diaries")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="*", default=[each.__name__ for each in STUDIES])
    options = parser.parse_args()
    for number, (study, count) in enumerate(STUDIES.items()):
        if study.__name__ in options.only:
            rng, started = np.random.default_rng([13, options.seed, number]), time.process_time()
            with workers(1, None):
                print(study.__name__, *study(rng, max(round(options.scale * count), 2)), sep="\n  ")
            print(f"  {time.process_time() - started:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    main()
