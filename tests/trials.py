"""Simulated trials, none of them drawn from a model of ours."""

import numpy as np
import pandas as pd


def diaries(seed, patients=40, ratios=(1, 0.7), weeks=12, entry=0, dropout=0.0):
    """Eight weeks of baseline, then `weeks` in arms whose rates are multiplied by `ratios`."""
    rng, names = np.random.default_rng(seed), ["placebo", "drug", "high"][: len(ratios)]
    screened = 20 * patients * len(ratios)
    phases = rng.lognormal(0, 0.2, (screened, 2)).repeat([8, weeks], axis=1)
    rate = rng.lognormal(0, 1, (screened, 1)) * phases * rng.gamma(3, 1 / 3, phases.shape)
    before = rng.poisson(rate[:, :8])
    chosen = np.flatnonzero(before.sum(axis=1) >= entry)[: patients * len(ratios)]
    arm = np.arange(len(chosen)) % len(ratios)
    after = rng.poisson(rate[chosen, 8:] * np.take(ratios, arm)[:, None])
    counts = np.hstack([before[chosen], after]).astype(float)
    last = np.where(rng.random(len(arm)) < dropout, rng.integers(8, 8 + weeks, len(arm)), 8 + weeks)
    counts[np.arange(8 + weeks) >= last[:, None]] = np.nan
    return long_form(counts, np.take(names, arm), np.arange(1, 9 + weeks), "week", "seizures")


def spells(seed, ratios=(1, 1, 1), patients=60):
    """Twenty weeks of quiet and bad spells, with levels that are not log-normal.

    From week 9 the drug multiplies the odds that a bad spell begins, that it ends, and the rates.
    """
    rng, treated = np.random.default_rng(seed), np.arange(2 * patients) % 2 == 1
    level, bad, counts = rng.gamma(3, 0.7, len(treated)), rng.random(len(treated)) < 1 / 3, []
    for week in range(1, 21):
        begins, ends, rate = np.where(treated & (week >= 9), np.c_[list(ratios)], 1)
        odds = np.where(bad, ends / 3, begins / 7)
        bad = bad ^ (rng.random(len(bad)) < odds / (1 + odds))
        counts.append(rng.poisson(level * rate * 5.0**bad * rng.gamma(10, 0.1, len(bad))))
    arms = np.where(treated, "drug", "placebo")
    return long_form(np.transpose(counts), arms, np.arange(1, 21), "week", "seizures")


def visits(seed, kind="smooth", patients=75, shift=0.0, pace=1.0, dropout=0.0, second=None):
    """A `score` at months 0 to 18, which the drug lowers by `shift`, on a clock at `pace`.

    A "building" shift grows with the time on the drug. `second` adds months 21 and 24, after a
    "washout" or a "delayed_start". Those with high scores are likelier to leave.
    """
    rng, size = np.random.default_rng(seed), 2 * patients
    months, treated = np.arange(0, 25 if second else 19, 3), np.arange(size)[:, None] % 2 == 1
    late = np.maximum(months - 18, 0)
    exposed = np.where(treated, months - late * (second == "washout"), 0)
    on = treated & (months > 0)
    if second:
        exposed = exposed + ~treated * late * (second == "delayed_start")
        on = np.where(late > 0, second == "delayed_start", on)
    clock = (months - (1 - pace) * exposed) / 12
    if kind == "staged":
        lasts = rng.gamma(1.5, 1, (size, 3)) * (np.arange(3) >= rng.choice(2, (size, 1)))
        severity = 6.0 * (clock[..., None] >= lasts.cumsum(axis=1)[:, None]).sum(axis=2)
    else:
        own = clock ** (1.5 if kind == "curved" else 1)
        severity = rng.normal(0, 4, (size, 1)) + rng.normal(5, 2.5, (size, 1)) * own
    relief = shift * on * (np.minimum(exposed / 18, 1) if kind == "building" else 1)
    score = 25 + severity - relief + rng.normal(0, 2, (size, 1)) + rng.normal(0, 2, clock.shape)
    leaves = rng.random(score.shape) < dropout / 6 * 2 * (score > np.median(score, axis=0))
    score[:, 1:][leaves.cumsum(axis=1)[:, :-1] > 0] = np.nan
    return long_form(score, np.where(treated[:, 0], "drug", "placebo"), months, "month", "score")


def long_form(values, arms, times, time, outcome):
    """(patients, times) values as a table, without the rows that are missing."""
    keys = {"id": np.repeat(range(len(values)), len(times)), time: np.tile(times, len(values))}
    frame = pd.DataFrame(keys | {"arm": arms.repeat(len(times)), outcome: values.ravel()})
    return frame.dropna(ignore_index=True)
