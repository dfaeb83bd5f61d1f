"""The default forecast on simulated diaries: fitted to 52 weeks, then carried through 26 more."""

import argparse

import numpy as np
import pandas as pd

from sojourn.analysis.prediction.backtest import record
from sojourn.inference.integrate.particles import update
from sojourn.parallel import workers
from sojourn.workflows.diary.candidates import candidates
from sojourn.workflows.diary.comparison import MARGIN, Comparison
from studies.diaries import PAST, in_weeks, lifelike, share, simulate, weekly

POPULATIONS = {
    "Two states": lambda rng: weekly(simulate(rng)),
    "No states": lambda rng: weekly(simulate(rng, states=False)),
    "Realistic": lambda rng: in_weeks(lifelike(rng, fewest=0)),
}


def one_diary(diary, seed):
    """The forecasting half of `assess`, without the fits that only its report needs."""
    past = diary.head(PAST)
    comparison = Comparison.of(past, candidates(past), seed)
    table = record(diary, [[comparison.ensemble(None, seed).one_step(diary)]], seed)
    score, states = table["log_score"].mean(), comparison.fewest_states(())
    constant = update(comparison.estimates[0], diary, PAST, seed).log_score.sum() / len(table)
    return {
        "PIT within 0.05 to 0.95": table["pit"].between(0.05, 0.95).mean(),
        "gain over Poisson average": score - table["poisson_score"].mean(),
        "gain over negative binomial average": score - table["negative_binomial_score"].mean(),
        "gain over constant negative binomial": score - constant,
        "states claimed": states > 1,
        "drift claimed": comparison.drift_gain(states, ()) > MARGIN,
    }


def measure(population, seeds):
    rows = [one_diary(population(np.random.default_rng([20, seed])), seed) for seed in seeds]
    return pd.DataFrame(rows).apply(
        lambda each: share(each) if each.dtype == bool else f"{each.mean():.3f} ± {each.sem():.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.replicates)
    with workers(1):
        for name, population in POPULATIONS.items():
            print(name, measure(population, seeds).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
