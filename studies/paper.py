"""The seizure paper's comparison of states and drift, and the workflow on public count series.

The paper's diaries are not public. The three cases are simulated to resemble them.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

import sojourn as sj
from sojourn.analysis.convergence.converge import sample_until_converged
from sojourn.inference.sample.plan import Sampling
from tests.oracles import ORACLES

COUNTS = Path(__file__).parents[2] / "shared" / "data" / "counts"
CASES = ("case1", "case2", "case3")
DRIFTS = (None, "quadratic", "ar1", "car")
SERIES = {
    **{ORACLES / case: {} for case in CASES},
    **{COUNTS / name: {} for name in ("seizures_daily_204", "earthquakes", "fetal_lamb")},
    COUNTS / "seizures_ivig_140": {"exposure": "hours"},
    COUNTS / "ms_lesions": {},
    COUNTS / "epil_thall_vail": {},
}
CHANGES = {"seizures_ivig_140": 28}


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def rounded(values):
    return ", ".join(f"{value:.3g}" for value in values)


def compare(draws):
    row(
        "Case",
        "States",
        "Drift",
        "Rates",
        "Drift's share",
        "Log score",
        "Failed checks",
        "Converged",
    )
    for case, states, drift in product(CASES, (1, 2, 3), DRIFTS):
        diary = sj.read_diary(ORACLES / f"{case}.csv")
        model = sj.HMM(states, sj.Poisson(drift=drift))
        plan = Sampling(draws=draws, thin=5)
        fit = sj.Fit(sample_until_converged(model.bind(diary), diary, plan, tries=2), diary)
        share = f"{fit.drift().share:.2f}" if drift else ""
        score = f"{sj.backtest(model, diary)['log_score'].sum():.1f}"
        rates, failed = rounded(fit.estimate.point["rate"]), fit.check()["fails"].sum()
        row(case[-1], states, drift or "none", rates, share, score, failed, fit.converged)


def assess_each():
    row("Series", "Headline", "Rates", "Next", "Gain", "Agree", "Converged", "Change", "Cautions")
    for path, options in SERIES.items():
        name, cohort = path.name, sj.read_diary(path.with_suffix(".csv"), **options)
        for patient in range(cohort.patients):
            found = sj.assess(cohort.take(patient), change=CHANGES.get(name)).findings
            gain = found.record.scores["gain_over_negative_binomial"] if found.record else np.nan
            row(
                f"{name} {cohort.ids[patient]}" if cohort.patients > 1 else name,
                found.headline.name,
                rounded(found.spells["rate"]),
                "{mean:.1f} ({q05:.0f} to {q95:.0f})".format(**found.outlook.forecast.iloc[0]),
                f"{gain:.2f}",
                found.agree,
                found.converged,
                "".join(
                    f"{c.verdict}, {rounded([c.rate_ratio, *c.interval])}" for c in found.changes
                ),
                " ".join(found.cautions),
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1000, help="draws that a chain keeps")
    parser.add_argument("--only", choices=["comparison", "workflow"])
    options = parser.parse_args()
    if options.only != "workflow":
        compare(options.replicates)
    if options.only != "comparison":
        assess_each()


if __name__ == "__main__":
    main()
