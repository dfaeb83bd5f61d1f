"""One-state mixed models with their standard errors, timed beside R's lme4 on one core.

Needs Rscript with lme4. Both sides maximise the likelihood, with their default settings otherwise,
and neither is timed on reading files, starting or compiling. For counts lme4 takes Laplace's
approximation, and Sojourn the integral itself.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import sojourn as sj
from benchmarks.timing import SHARED, least_seconds, show

FAMILIES = {"gaussian": sj.Gaussian, "poisson": sj.Poisson}


def simulated(family, patients, slopes, seed):
    """Three to twelve visits each, in two arms."""
    rng = np.random.default_rng(seed)
    visits = rng.integers(3, 13, patients)
    patient = np.arange(patients).repeat(visits)
    visit = np.concatenate([np.arange(count) for count in visits])
    years, arm = visit / 4, patient % 2
    level, slope = rng.normal(0, [0.7, 0.2 * slopes], (patients, 2))[patient].T
    mean = 1 + level + (0.1 + slope) * years - 0.3 * arm
    y = rng.poisson(np.exp(mean)) if family == "poisson" else rng.normal(mean, 0.5)
    return pd.DataFrame({"id": patient, "visit": visit, "years": years, "arm": arm, "y": y})


def cases(seed):
    """Each table by name, with its family and whether patients have slopes of their own."""
    liver = pd.read_csv(SHARED / "data/cohorts/pbcseq.csv")
    liver = liver.assign(y=np.log(liver.bili), years=liver.day / 365.25, arm=liver.trt)
    fits = pd.read_csv(SHARED / "data/counts/epil_thall_vail.csv")
    fits = fits.assign(id=fits.subject, years=fits.period / 26, arm=(fits.trt != "placebo") * 1)
    for name, table, family in (("pbcseq", liver, "gaussian"), ("epil", fits, "poisson")):
        table = table.assign(visit=table.groupby("id").cumcount())
        for slopes in (False, True)[: 1 + (family == "gaussian")]:
            yield name, table[["id", "visit", "years", "arm", "y"]], family, slopes
    for family in FAMILIES:
        for patients, slopes in ((200, False), (200, True), (2000, False), (2000, True)):
            yield f"{patients} patients", simulated(family, patients, slopes, seed), family, slopes


def ours(table, family, slopes):
    """The fit, as a function of no arguments."""
    data = sj.read(table, id="id", time="visit", outcomes=["y"])
    emission = FAMILIES[family](shared="years + arm", personal="1 + years" if slopes else "1")
    return partial(sj.HMM(1, emission).fit, data, priors=False, intervals="information", jobs=1)


def theirs(table, family, slopes, repeats):
    """lme4's seconds, log-likelihood, and the arm's effect with its standard error."""
    formula = "y ~ years + arm + " + ("(1 + years || id)" if slopes else "(1 | id)")
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "rows.csv"), index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), path, formula, family, str(repeats)]
        return map(
            float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options, rows = parser.parse_args(), []
    for name, table, family, slopes in cases(options.seed):
        run = ours(table, family, slopes)
        seconds, fit = least_seconds(run, options.repeats), run()
        peer, log_likelihood, effect, error = theirs(table, family, slopes, options.repeats)
        draws = fit.estimate.sets()[0]["shared"][..., -1]
        rows.append(
            {"data": name, "family": family, "slopes": slopes}
            | {"log L less lme4's": fit.log_likelihood - log_likelihood}
            | {"effect": fit.estimate.point["shared"].flat[-1], "lme4's": effect}
            | {"error": draws.std(), "lme4's error": error}
            | {"CPU s": seconds, "lme4's s": peer, "times faster": peer / seconds}
        )
    show(rows)


if __name__ == "__main__":
    main()
