"""False verdicts and power of the drugs' comparison, on simulated diaries with three types."""

import argparse
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sojourn.analysis.clinic.drugs import drug_effects
from sojourn.data.diary.medication import doses
from studies.diaries import PAST, WEEKS, in_weeks, lifelike, share, simulate, weekly

TYPES = ("Focal aware", "Focal impaired awareness", "Tonic-clonic")


def with_types(diary, rng, convulsive=1.0):
    """The counts dealt out to three types, and a drug from week 53, at half dose for four weeks.

    On it, tonic-clonic seizures are `convulsive` times as frequent as they would have been.
    """
    shares, week = rng.dirichlet([3, 5, 1.5]), np.arange(len(diary))
    counts = rng.multinomial(np.nan_to_num(diary.values[:, 0]).astype(int), shares).astype(float)
    counts[PAST:, 2] += rng.poisson((convulsive - 1) * shares[2] * counts[PAST:].sum(axis=1))
    counts[~diary.observed] = np.nan
    return replace(
        diary,
        values=counts.sum(axis=1, keepdims=True),
        types=pd.DataFrame(counts, columns=TYPES),
        covariates=pd.DataFrame({"dose": 50.0 * (week >= PAST) + 50.0 * (week >= PAST + 4)}),
    )


def realistic(rng, convulsive=1.0, **options):
    return with_types(in_weeks(lifelike(rng, **options)), rng, convulsive)


def spells(rng, **options):
    return with_types(weekly(simulate(rng, **options)), rng)


def after_a_bad_month(rng):
    """The drug is started after the first month that is among the worst tenth of its year."""
    while True:
        days = lifelike(rng, weeks=3 * PAST)
        counts = np.nan_to_num(in_weeks(days).values[:, 0])
        for end in range(PAST, len(counts) - (WEEKS - PAST)):
            months = np.convolve(counts[end - PAST : end], np.ones(4), "valid")
            if months[-1] > np.quantile(months[:-1], 0.9):
                return with_types(in_weeks(days[7 * (end - PAST) :][: 7 * WEEKS]), rng)


SCENARIOS = {
    "Idle": (realistic, 1.0, 1),
    "Idle, started after a bad month": (after_a_bad_month, 1.0, 1),
    "Idle: spells": (spells, 1.0, 0.2),
    "Halves every type": (partial(realistic, step=0.5), 0.5, 0.1),
    "Tonic-clonic seizures rise fourfold": (partial(realistic, convulsive=4), np.nan, 0.1),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the scenarios whose names hold this text")
    options = parser.parse_args()
    print("Scenario | Diaries | Any type | Total | Tonic-clonic | Total's interval holds | CPU s")
    for number, (name, (make, truth, part)) in enumerate(SCENARIOS.items()):
        if options.only not in name:
            continue
        started, rows = time.process_time(), []
        for seed in range(count := round(part * options.replicates)):
            diary = make(np.random.default_rng([13, options.seed, number, seed]))
            table = drug_effects(diary, doses(diary, None), seed).table.set_index("type")
            told, (lower, upper) = (
                table["verdict"] != "unclear",
                table.loc["all", ["lower", "upper"]],
            )
            rows.append((told.any(), told["all"], told.get(TYPES[2], False), lower < truth < upper))
        seconds = f"{(time.process_time() - started) / count:.2f}"
        print(name, count, *map(share, np.transpose(rows)), seconds, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
