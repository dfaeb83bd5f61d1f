"""The default cohort model: its forecasts, its claims of stages, and its dose effects.

python -m studies.course forecasts SHARED   the cohorts, rows and folds of SHARED/next_visit.py
python -m studies.course cohort FILE...     any table with `id`, `time` and outcomes
python -m studies.course stages COUNT       so many simulated cohorts of each kind
python -m studies.course dose COUNT         so many cohorts whose doses follow the last score
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import sojourn as sj
from sojourn.analysis.states.decode import state_probabilities
from sojourn.inference.fit import fit
from sojourn.inference.optimise.search import Search
from sojourn.workflows.cohort.associations import associations
from sojourn.workflows.course.choice import best_start, choose
from sojourn.workflows.course.stages import structure
from tests import courses


def held_out(table, outcomes):
    """Each half's forecasts by the default study of the other half."""
    parts = []
    for fold in (0, 1):
        train, test = (
            sj.read(rows, id="id", time="time", outcomes=outcomes)
            for rows in (table[table.fold != fold], table[table.fold == fold])
        )
        began, study = time.process_time(), sj.study(data=train, jobs=1)
        found, seconds = study.findings.structure, time.process_time() - began
        print(
            f"  {study.fit.estimate.model.states} states, {found and found.reason}, {seconds:.0f} s"
        )
        parts.append(sj.backtest(study.fit, test, refit=False, horizons=(1, 2), jobs=1))
    return pd.concat(parts, ignore_index=True)


def tell(rows):
    """Scores as shares of the mixed model's, by outcome."""
    rows = rows.assign(
        held=rows.observed.between(rows.q05, rows.q95),
        error=(rows.observed - rows.q50).abs(),
        mean_error=(rows.observed - rows["mean"]).abs(),
        mixed_error=(rows.observed - rows.mixed_mean).abs(),
    )
    first = rows[rows.horizon == 1]
    last = first[first.time == first.groupby(["id", "outcome"]).time.transform("max")]
    one, two, final = (
        each.groupby("outcome", sort=False).mean(numeric_only=True)
        for each in (first, rows[rows.horizon == 2], last)
    )
    table = pd.DataFrame(
        {
            "crps": one.crps,
            "next": one.crps / one.mixed_crps,
            "of_better": one.crps / np.minimum(one.mixed_crps, one.last_crps),
            "held": one.held,
            "two_ahead": two.crps / two.mixed_crps,
            "last_visit": final.crps / final.mixed_crps,
            "last_median": final.error / final.mixed_error,
            "last_mean": final.mean_error / final.mixed_error,
        }
    )
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3).to_string(), flush=True)


def forecasts(shared):
    sys.path.insert(0, shared)
    import next_visit

    for name, outcomes in next_visit.OUTCOMES.items():
        print(name)
        rows, theirs = held_out(next_visit.visits(name), outcomes), next_visit.baselines(name)
        # The next visit is scored against the fixed baselines, and only later ones against ours.
        first = rows[rows.horizon == 1].drop(columns=["mixed_crps", "last_crps"]).merge(theirs)
        assert len(first) == len(theirs)
        first["mixed_mean"] = first.observed - first.mixed_error
        tell(pd.concat([first, rows[rows.horizon == 2]], ignore_index=True))
    print("pbcseq with raw bilirubin, and with its log")
    table = next_visit.visits("pbcseq").assign(bili=lambda rows: np.exp(rows.logbili))
    raw, logged = (held_out(table, [x, "albumin", "logprotime"]) for x in ("bili", "logbili"))
    for name, rows, scale in (("bili", raw, np.asarray), ("logbili", logged, np.exp)):
        rows = rows[(rows.outcome == name) & (rows.horizon == 1)]
        misses = scale(rows[["observed"]].to_numpy()) - scale(
            rows[["q05", "q50", "q95"]].to_numpy()
        )
        loss = (misses * (np.array([0.05, 0.5, 0.95]) - (misses < 0))).mean()
        score = (rows.log_score + (np.log(rows.observed) if name == "bili" else 0)).mean()
        print(f"{name}: quantile loss {loss:.4f}, log score {score:.4f}")


def cohort(*files):
    for file in files:
        print(Path(file).stem)
        table = pd.read_csv(file)
        outcomes = list(table.columns.drop(["id", "time"]))
        shuffled = np.random.default_rng(0).permutation(table.id.unique())
        tell(held_out(table.assign(fold=table.id.isin(shuffled[1::2]).astype(int)), outcomes))


def chosen(data, **terms):
    """The default's choice and fit, without the plain rivals and the rest of the report."""
    choice = choose(sj.HMM(1, sj.Course(**terms)), [], data, range(1, 9), 0)
    search = Search(start=best_start(choice, data), tol=1e-7)
    return choice, fit(choice.chosen.description.bind(data), data, search, intervals="information")


def stages(count):
    for seed in range(100, 100 + int(count)):
        for kind in courses.SMOOTH + courses.STAGED * (seed % 4 == 0):
            data = sj.read(courses.cohort(kind, seed, patients=100), id="id", time="time")
            print(kind, seed, structure(*chosen(data), False, 0).reason, sep=",", flush=True)


def dose(count):
    for seed in range(int(count)):
        data = sj.read(courses.dosed(seed, 100), id="id", time="time", outcomes=["score"])
        estimate = chosen(data, by_state="dose")[1]
        row = associations(estimate, data, state_probabilities(estimate, data), {}).iloc[0]
        print(*(row[x] / row.per for x in ("estimate", "lower", "upper")), sep=",", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]](*sys.argv[2:])
