"""False verdicts, coverage and power of the change test, on simulated weekly diaries."""

import argparse
import time
from functools import partial

import numpy as np

import sojourn as sj
from studies.diaries import PAST, WEEKS, in_weeks, lifelike, share, simulate, weekly


def spells(rng, **options):
    return weekly(simulate(rng, **options)), options.get("step", 1.0)


def realistic(rng, **options):
    return in_weeks(lifelike(rng, **options)), options.get("step", 1.0)


def rarer_and_shorter(rng):
    """Bad spells start a third as often and end twice as fast. The rates within spells stay."""
    level, size = rng.lognormal(np.log(3), 0.7), rng.uniform(4, 30)
    rates, before = level * rng.uniform(2, 5) ** np.array([-0.5, 0.5]), rng.uniform(0.08, 0.25, 2)
    after, path = before * [1 / 3, 2], [int(rng.random() < before[0] / before.sum())]
    for week in range(1, WEEKS):
        path.append(path[-1] ^ (rng.random() < (before if week < PAST else after)[path[-1]]))
    first, second = (rates @ leaving[::-1] / leaving.sum() for leaving in (before, after))
    return weekly(rng.negative_binomial(size, size / (size + rates[path]))), second / first


def after_a_bad_month(rng, population, weeks):
    """A year that ends with its first month among the worst tenth, then `weeks` with no change."""
    while True:
        diary, _ = population(rng, weeks=3 * PAST)
        counts = diary.values[:, 0]
        for end in range(PAST, len(counts) - weeks):
            months = np.convolve(np.nan_to_num(counts[end - PAST : end]), np.ones(4), "valid")
            rows = slice(end - PAST, end + weeks)
            if months[-1] > np.quantile(months[:-1], 0.9):
                return weekly(counts[rows], exposure=diary.exposure[rows]), 1.0


SCENARIOS = {
    "No change: spells": spells,
    "No change: realistic": realistic,
    **{
        f"Bad month, then {weeks} weeks: {population.__name__}": partial(
            after_a_bad_month, population=population, weeks=weeks
        )
        for population, weeks in [(spells, 4), (spells, 26), (realistic, 26)]
    },
    "Threefold drift in three years: spells": partial(spells, fold=3),
    "Threefold drift in a year: spells": partial(spells, fold=27),
    "Threefold drift in a year: no states": partial(spells, fold=27, states=False),
    "Spells become rarer and shorter": rarer_and_shorter,
    "Halved: spells": partial(spells, step=0.5),
    "Halved: realistic": partial(realistic, step=0.5),
    **{
        f"Halved: realistic, {monthly} a month": partial(
            realistic, step=0.5, monthly=monthly, fewest=0
        )
        for monthly in (1, 4, 16)
    },
}


def measure(number, name, replicates):
    seconds, verdicts, covered = 0.0, [], []
    for seed in range(replicates):
        diary, truth = SCENARIOS[name](np.random.default_rng([number, seed]))
        started = time.process_time()
        found = sj.change(diary, at=PAST + 1, seed=seed, jobs=1)
        seconds += time.process_time() - started
        verdicts.append(found.verdict)
        covered.append(found.lower < truth < found.upper)
    verdicts = np.array(verdicts)
    shares = map(share, (verdicts != "unclear", verdicts == "fewer", covered))
    return [*shares, f"{seconds / replicates:.3f}"]


def settled_in_time(replicates):
    """Of halvings that are unclear after 13 weeks and said to need more, those then found."""
    found = []
    for seed in range(replicates):
        diary = weekly(simulate(np.random.default_rng([99, seed]), step=0.5, weeks=2 * PAST))
        test = partial(sj.change, at=PAST + 1, seed=seed, jobs=1)
        early = test(diary.head(PAST + 13))
        if early.verdict == "unclear" and early.detectable == early.rate_ratio < 1:
            found.append(test(diary.head(PAST + 13 + early.more_periods)).verdict == "fewer")
    return f"{share(found)} of {len(found)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the scenarios whose names hold this text")
    options = parser.parse_args()
    sj.change(weekly(simulate(np.random.default_rng(0))), at=PAST + 1)  # compile
    print('Scenario | Any verdict | "Fewer" | Interval holds the truth | CPU seconds a test')
    for number, name in enumerate(SCENARIOS):
        if options.only in name:
            print(name, *measure(number, name, options.replicates), sep=" | ", flush=True)
    if options.only in "Found when forecast":
        print("Found when forecast:", settled_in_time(min(options.replicates, 400)))


if __name__ == "__main__":
    main()
