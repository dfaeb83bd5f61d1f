"""Whether a diary's answers move smoothly with its counts, and stay put between seeds."""

import argparse

import numpy as np

from sojourn.parallel import workers
from sojourn.workflows.diary.candidates import candidates
from sojourn.workflows.diary.comparison import BORDERLINE, MARGIN, Comparison
from studies.diaries import in_weeks, lifelike, share, simulate, weekly

# A seizure is old if it is at least a quarter of a year back.
RECENT_WEEKS = 13


def year_or_more(seed):
    """One to two years of weeks, at 0.2 to 12 seizures a month. Half stop after a year."""
    rng = np.random.default_rng([30, seed])
    weeks, monthly = rng.integers(52, 105), np.exp(rng.uniform(np.log(0.2), np.log(12)))
    days = lifelike(
        rng, weeks=weeks, fewest=0, monthly=monthly, gaps=False, step=rng.choice([0, 1])
    )
    return in_weeks(days).values[:, 0], rng


def outlook(counts):
    diary = weekly(counts)
    return Comparison.of(diary, candidates(diary), 0).ensemble(None, 0).outlook(diary)


def moved_by_one_seizure(seed):
    """How far one more old seizure moves the chance of a free week or of a free month."""
    counts, rng = year_or_more(seed)
    more = counts + (np.arange(len(counts)) == rng.integers(len(counts) - RECENT_WEEKS))
    first, second = (outlook(each).seizure_free["probability"][[0, 3]] for each in (counts, more))
    return float(abs(first - second).max())


def run_against_zeros(seed):
    """The month's forecast if the diary ends in a run of seizures, and if it ends in zeros."""
    counts, rng = year_or_more(seed)
    run = 1 + rng.poisson(counts.mean(), rng.integers(2, 7))
    return [outlook(np.append(counts, end)).total["mean"] for end in (run, 0 * run)]


def gains_by_seed(seed):
    diary = weekly(simulate(np.random.default_rng([31, seed]), weeks=52))
    return [Comparison.of(diary, candidates(diary), own).gains(())[1] for own in range(3)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100)
    seeds = range(parser.parse_args().replicates)
    with workers(1):
        moved = [moved_by_one_seizure(seed) for seed in seeds]
        print(f"One old seizure: median {np.median(moved):.3f}, most {max(moved):.3f}", flush=True)
        run, zeros = np.transpose([run_against_zeros(seed) for seed in seeds])
        print(f"Run against zeros: lower in {(run < zeros).sum()}, least {min(run / zeros):.2f}")
        gains = np.array([gains_by_seed(seed) for seed in seeds])
    claimed, denied = gains > MARGIN, gains <= MARGIN - BORDERLINE
    print(f"Monte Carlo sd of the log Bayes factor: {gains.var(axis=1, ddof=1).mean() ** 0.5:.2f}")
    print("Claimed and denied:", share(claimed.any(axis=1) & denied.any(axis=1)))
    print("Borderline from some seeds only:", share(np.ptp(1 * (claimed | denied), axis=1)))


if __name__ == "__main__":
    main()
