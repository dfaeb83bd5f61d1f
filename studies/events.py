"""Risks beside a landmark Cox model, their calibration, and the bias from drop-out.

python -m studies.events real SHARED | calibration | dropout
"""

import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import sojourn as sj
from sojourn.analysis.prediction.risk_record import track_record
from sojourn.analysis.prediction.risk_scores import Outcome
from sojourn.data.follow_up import before_events
from studies import event_cohorts

SPLITS = 10


def real_cohorts(shared):
    folder = Path(shared) / "data/cohorts"
    pbc = pd.read_csv(folder / "pbcseq.csv")
    pbc = pbc.assign(
        year=pbc["day"] / 365.25, what=pbc["status"].map({1: "transplant", 2: "death"})
    )
    events = {"event": "what", "event_time": "until"}
    pbc["until"], outcomes = pbc["futime"] / 365.25, ["bili", "albumin", "protime"]
    yield "pbcseq", sj.read(pbc, id="id", time="year", outcomes=outcomes, **events), (1, 3)
    paquid = pd.read_csv(folder / "paquid.csv")
    first = paquid.groupby("ID")["age"].transform("min")
    paquid = paquid.assign(year=paquid["age"] - first, until=paquid["agedem"] - first)
    paquid["what"], outcomes = paquid["dem"].map({1: "dementia"}), ["MMSE", "IST", "BVRT"]
    yield "paquid", sj.read(paquid, id="ID", time="year", outcomes=outcomes, **events), (3, 7)


def real(shared):
    """The default model's structure is chosen once, and its parameters in each fold."""
    for name, data, landmarks in real_cohorts(shared):
        estimate = sj.study(data=data).fit.estimate.with_hazards
        scores = pd.concat(
            track_record(estimate, before_events(data), 5, landmarks, seed).scores
            for seed in range(SPLITS)
        )
        print(name, estimate.title, scores.groupby(["event", "at"]).mean().round(3), sep="\n")


def read(visits, events):
    return sj.read(visits, id="id", time="year", outcomes="score", events=events)


MODELS = {
    "staged": sj.HMM(3, sj.Gaussian(), sj.ContinuousTime()),
    "smooth": sj.HMM(1, sj.Course(), sj.ContinuousTime()),
}


def calibration(repeats=8):
    """Fit to 500 patients, and give 2,000 others their three-year risk at year 2."""
    for truth, fitted in (("staged", "staged"), ("smooth", "smooth"), ("staged", "smooth")):
        simulate, rows = getattr(event_cohorts, truth), []
        for seed in range(repeats):
            fit = MODELS[fitted].fit(read(*simulate(500, seed)), starts=1, intervals="none")
            visits, events = simulate(2000, 100 + seed)
            risks = fit.risk(read(visits, events), within=3, at=2).query("event == 'left'")
            rows.append(risks.merge(events.rename(columns={"event": "what"})))
        rows = pd.concat(rows)
        cause = rows["what"].map({"left": 0, "other": 1}).fillna(-1).to_numpy(int)
        rows["came"] = Outcome.of(rows["time"].to_numpy() - 2, cause, 3).cause == 0
        fifths = rows.groupby(pd.qcut(rows["probability"], 5, labels=False))
        print(f"{truth} cohorts, {fitted} model")
        print(fifths[["probability", "came"]].mean().T.round(3))


def stays(fit):
    return fit.durations().iloc[:, 1].to_numpy()


def rise(fit):
    """Of the mean score over eight years, in 20,000 simulated patients."""
    rows = pd.DataFrame({"id": np.arange(40_000) // 2, "year": np.arange(40_000) % 2 * 8})
    like = sj.read(rows.assign(score=1.0), id="id", time="year", step=1)
    values = fit.simulate(like=like).values[like.observed, 0]
    return np.array([values[1::2].mean() - values[::2].mean()])


def dropout(repeats=10):
    chain = replace(MODELS["staged"], transitions=sj.ContinuousTime(allowed="1-2,2-1,2-3,3-2"))
    cases = {
        "stays": (chain, stays, event_cohorts.STAYS, event_cohorts.staged, {"gap": 1.0}, 6000),
        "rise": (MODELS["smooth"], rise, 8.0, event_cohorts.smooth, {"selection": 3}, 1000),
    }
    for name, (model, measure, truth, simulate, options, patients) in cases.items():
        found = []
        for seed in range(repeats):
            data = read(*simulate(patients, seed, **options))
            both = (replace(model, hazards=hazards) for hazards in (False, True))
            found.append([measure(x.fit(data, starts=1, tol=1e-7, intervals="none")) for x in both])
        bias, error = np.mean(found, axis=0) - truth, np.std(found, axis=0) / (repeats - 1) ** 0.5
        print(name, "true", truth)
        for label, *figures in zip(("ignored", "modelled"), bias, error, strict=True):
            print(f"  bias if {label}: {figures[0].round(3)} +- {figures[1].round(3)}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sj.FitWarning)
    {"real": real, "calibration": calibration, "dropout": dropout}[sys.argv[1]](*sys.argv[2:])
