"""The default forecast on simulated diaries: fitted to 52 weeks, then carried through 26 more."""

import argparse

import numpy as np
import pandas as pd

from sojourn.analysis.checks.wild import without_wild
from sojourn.analysis.prediction.backtest import record
from sojourn.analysis.prediction.particles import follow
from sojourn.parallel import workers
from sojourn.workflows.diary.candidates import SIMPLEST, candidates
from sojourn.workflows.diary.cautions import support
from sojourn.workflows.diary.comparison import compare
from sojourn.workflows.diary.ensemble import Ensemble
from studies.diaries import PAST, share, simulate, weekly


def one_diary(counts, seed):
    """The forecasting half of `assess`, without the fits that only its report needs."""
    diary = weekly(counts)
    past, _ = without_wild(diary.head(PAST))
    constant = ensemble = Ensemble.of(past, {SIMPLEST: 0.0}, seed)
    states, drift = 1, False
    if support(past) == "enough":
        comparison = compare(past, candidates(None), seed)
        ensemble = Ensemble.after(comparison, past, None, seed)
        states, _, drift = comparison.best(comparison.fewest_states())
    table = record(diary, [[ensemble.one_step(diary)]], seed)
    score = table["log_score"].mean()
    return {
        "PIT within 0.05 to 0.95": table["pit"].between(0.05, 0.95).mean(),
        "PIT above 0.95": (table["pit"] > 0.95).mean(),
        "gain over Poisson average": score - table["poisson_score"].mean(),
        "gain over negative binomial average": score - table["negative_binomial_score"].mean(),
        "gain over constant negative binomial": score
        - follow(constant.estimates[0], diary, PAST, seed).log_score.mean(),
        "states claimed": states > 1,
        "drift claimed": drift,
    }


def measure(replicates, first, **population):
    rows = [
        one_diary(simulate(np.random.default_rng([20, seed]), **population), seed)
        for seed in range(first, first + replicates)
    ]
    return pd.DataFrame(rows).apply(
        lambda each: share(each) if each.dtype == bool else f"{each.mean():.3f} ± {each.sem():.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    with workers(1):
        for name, states in (("Two states", True), ("No states", False)):
            figures = measure(options.replicates, options.first_seed, states=states)
            print(name, figures.to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
