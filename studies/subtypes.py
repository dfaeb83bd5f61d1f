"""Are subtypes found where there are two, and only there?

python -m studies.subtypes COUNT [NAME...] so many cohorts of these scenarios, or of all
python -m studies.subtypes real SHARED     pbcseq, from the folder of real data

Cohorts come from a chain of stages, and from smooth sigmoid courses that have no stages at all.
The simple method is k-means on each patient's mean scores, with the silhouette's choice.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2
from scipy.special import expit

import sojourn as sj

PATIENTS, VISITS, NOISE = 200, 8, 0.12
# One order of the stages has three states, and two orders have four.
STATES = (3, 4, 5)
# The simulator, the share who are cognition first, and the sds of log pace and level.
SCENARIOS = {
    "stages, two orders": ("stages", 0.4, 0.0, 0.0),
    "smooth, two orders": ("smooth", 0.4, 0.3, 0.0),
    "smooth, two orders, levels differ": ("smooth", 0.4, 0.3, 0.15),
    "stages, one order": ("stages", 0.0, 0.0, 0.0),
    "stages, one order, paces differ": ("stages", 0.0, 0.7, 0.0),
    "stages, one order, levels differ": ("stages", 0.0, 0.3, 0.15),
    "smooth, one order, paces differ": ("smooth", 0.0, 0.7, 0.0),
    "smooth, one order, levels differ": ("smooth", 0.0, 0.3, 0.15),
    "smooth, one order, wide levels": ("smooth", 0.0, 0.3, 0.3),
    "smooth, one order, wide levels ignored": ("smooth", 0.0, 0.3, 0.3),
}


def cohort(seed, kind, second, pace_sd, level_sd, patients=PATIENTS):
    """Two scores that each go from 0 to 1, one before the other, at about yearly visits.

    Also each patient's `subtype`, and whether it has `parted`: whether the true scores were half
    their range apart at some visit.
    """
    rng = np.random.default_rng(seed)
    subtype = rng.random(patients) < second
    # Irregular, but with few lengths of gap, since each costs a matrix exponential.
    times = np.cumsum(rng.choice([94, 127, 165], (patients, VISITS)) / 128, axis=1)
    age = (times * np.exp(pace_sd * rng.standard_normal((patients, 1))))[..., None]
    if kind == "stages":
        onsets = np.cumsum(rng.exponential(4, (patients, 1, 2)), axis=2)
        scores = 1.0 * (age > onsets)
    else:
        scores = expit((age - rng.uniform(0, 8, (patients, 1, 1)) - [0, 4]) / 0.8)
    seen = np.arange(VISITS) < rng.integers(3, VISITS + 1, (patients, 1))
    parted = ((scores[..., 0] - scores[..., 1] > 0.5) & seen).any(axis=1)
    scores = np.where(subtype[:, None, None], scores[..., ::-1], scores)
    scores = scores + level_sd * rng.standard_normal((patients, 1, 2))
    scores += NOISE * rng.standard_normal(scores.shape)
    columns = {"id": np.nonzero(seen)[0], "years": times[seen]}
    frame = pd.DataFrame(columns | {"motor": scores[seen, 0], "cognition": scores[seen, 1]})
    return frame, subtype, parted


def agreement(labels, truth):
    """The share assigned rightly, when each true subtype is matched with one label of its own."""
    table = pd.crosstab(labels, truth).reindex(columns=[False, True], fill_value=0).to_numpy()
    pairs = table[:, :1] + table[:, 1] * (1 - np.eye(len(table)))
    return max(pairs.max(), table.max()) / len(truth)


def clustered(frame, seed):
    """Two clusters of the patients' means, and whether their silhouette passes the usual 0.5."""
    means = frame.groupby("id")[["motor", "cognition"]].mean().to_numpy()
    labels = kmeans2(means, 2, minit="++", seed=seed)[1]
    distance = np.linalg.norm(means[:, None] - means, axis=2)
    same = labels[:, None] == labels
    own = (distance * same).sum(axis=1) / np.maximum(same.sum(axis=1) - 1, 1)
    other = (distance * ~same).sum(axis=1) / (~same).sum(axis=1)
    return labels, np.mean((other - own) / np.maximum(own, other)) > 0.5


def chosen(frame, levels):
    """The fit that `select` chooses. Few folds and starts keep a cohort to a few seconds."""
    data = sj.read(frame, id="id", time="years")
    scores = sj.Gaussian(personal="1" if levels else None)
    model, quick = sj.HMM(4, scores, sj.ContinuousTime()), {"starts": 2, "jobs": 1}
    best = sj.select(model, data, STATES, subtypes=range(1, 4), folds=3, **quick).attrs
    model = sj.HMM(best["states"], scores, sj.ContinuousTime(subtypes=best["subtypes"]))
    return model.fit(data, tol=1e-5, intervals="none", **quick)


def trial(seed, name):
    scenario = SCENARIOS[name]
    frame, subtype, parted = cohort(seed, *scenario)
    levels = scenario[3] > 0 and not name.endswith("ignored")
    fit, (labels, split) = chosen(frame, levels), clustered(frame, seed)
    table = fit.subtypes()
    count = fit.paths()["subtype"].nunique()
    row = {"states": fit.estimate.model.states, "one": count == 1, "two": count == 2}
    row["k-means one"] = not split
    if scenario[1]:
        row["parted"] = parted.mean()
        row["right"] = agreement(table["subtype"][parted], subtype[parted])
        sure = table["probability"] >= 0.9
        row["sure"] = sure.mean()
        row["sure, right"] = agreement(table["subtype"][sure], subtype[sure])
        row["k-means right"] = agreement(labels[parted], subtype[parted])
    print(name, seed, {key: round(float(x), 3) for key, x in row.items()}, file=sys.stderr)
    return row


def real(shared):
    frame = pd.read_csv(Path(shared, "data", "cohorts", "pbcseq.csv"))
    outcomes = ["bili", "albumin", "protime", "platelet"]
    frame = frame.assign(**np.log(frame[outcomes]))
    data = sj.read(frame, id="id", time="day", outcomes=outcomes, step="year", collisions="last")
    for personal in (None, "1"):
        model = sj.HMM(4, sj.Gaussian(personal=personal), sj.ContinuousTime())
        table = sj.select(model, data, [4], subtypes=range(1, 4), folds=3, starts=2, jobs=1)
        print(f"personal={personal}", table.round(3).to_string(), sep="\n", flush=True)


def main(count, *names):
    for name in names or SCENARIOS:
        began = time.process_time()
        rows = pd.DataFrame([trial(seed, name) for seed in range(int(count))])
        print(f"{name}: {count} cohorts, {time.process_time() - began:.0f} s")
        print(rows.astype(float).agg(["mean", "min"]).round(3).to_string(), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sj.FitWarning)
    real(sys.argv[2]) if sys.argv[1] == "real" else main(*sys.argv[1:])
