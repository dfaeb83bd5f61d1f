"""Writes the specimens that the current format lacks: `python -m tests.storage.specimens`.

Each is a model fitted to simulated data, beside a few rows and the answers it gave for them.
"""

import json
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import sojourn as sj
from sojourn.storage.checksum import FORMAT_VERSION
from tests.catalogue import CASES, simulated

FOLDER = Path(__file__).parent


def answers(fit, rows, options):
    data = sj.read(pd.DataFrame(rows), **options)
    return {
        "summary": fit.summary().select_dtypes(float).to_numpy().tolist(),
        "score": fit.score(data).tolist(),
    }


def fits():
    """Each specimen's name and fit, and a table with the options that read it."""
    for name, case in CASES.items():
        frame = simulated(name, 40, 8)
        fit = case.model.fit(case.read(frame), start=case.given, max_iter=5, bootstrap=0)
        step = None if case.continuous else 1
        options = {"id": "id", "time": "time", "outcomes": case.outcomes, "step": step}
        yield name, fit, frame.query("id <= 3"), options

    frame = simulated("gaussian", 40, 8).assign(
        arm=lambda rows: np.where(rows["id"] % 2, "drug", "placebo"), age=lambda rows: rows["id"]
    )
    options = {"id": "id", "time": "time", "outcomes": ["y1", "y2"], "step": 1}
    terms = sj.Gaussian(
        shared="cr(x, df=3) + bs(w, df=4) + arm + cycle(time, 4)", personal="1", personal_mean="age"
    )
    fit = sj.HMM(2, terms).fit(sj.read(frame, **options), starts=1, bootstrap=10)
    yield "formulas", fit, frame.query("id <= 3"), options

    frame = frame.assign(age=frame["age"] + frame["time"], y2=np.exp(frame["y2"] / 3))
    aging = sj.HMM(2, sj.Gaussian(), sj.Markov(by="age + arm"))
    yield "aging", aging.fit(sj.read(frame, **options), starts=1), frame.query("id <= 3"), options
    fit = sj.HMM(2, sj.Course()).fit(sj.read(frame, **options), starts=1, max_iter=20)
    yield "course", fit, frame.query("id <= 3"), options

    ended = frame.assign(status=frame["id"] % 3, until=2 + frame["id"] % 9)
    options |= {"event": "status", "event_time": "until"}
    joint = sj.HMM(1, sj.Course(), hazards=sj.Hazards(by="age + arm"))
    yield "events", joint.fit(sj.read(ended, **options)), ended.query("id <= 3"), options
    ended = ended.query("time <= until")
    fit = sj.HMM(2, sj.Gaussian()).fit(sj.read(ended, **options), starts=1)
    yield "final events", fit, ended.query("id <= 3"), options

    watched = sj.HMM(2, sj.Observed(labels=["well", "ill"]), sj.ContinuousTime(exact=True))
    rows = watched.given(intensity=[[-0.2, 0.2], [0.4, -0.4]]).simulate(40, 4).to_frame()
    options = {"id": "patient", "time": "time", "outcomes": ["observed"]}
    fit = watched.fit(sj.read(rows, **options), intervals="none")
    yield "exact moves", fit, rows.query("patient <= 3").astype({"observed": str}), options

    frame = sj.example_diary().set_axis(["date", "y"], axis=1).astype({"date": str}).head(20)
    frame["x"] = frame.index % 2
    options = {"time": "date", "outcomes": ["y"]}
    emissions = {
        "gamma prior": sj.Poisson(prior=sj.GammaRates()),
        "quadratic drift": sj.Poisson(drift="quadratic"),
        "cauchy prior": sj.Poisson(shared="x", effect_sd={"x": sj.Cauchy(0.5)}),
        "random drift": sj.NegativeBinomial(drift="ar1"),
    }
    for name, emission in emissions.items():
        fit = sj.HMM(2, emission).sample(sj.read(frame, **options), chains=2, draws=20, thin=5)
        yield name, fit, frame, options

    other = sj.HMM(1, sj.Poisson()).fit(sj.read(frame, **options)).estimate
    weighed = replace(fit.estimate, ensemble=((0.25, other),), facts={"weight": 0.75})
    yield "ensemble", sj.Fit(weighed), frame, options


def main():
    warnings.simplefilter("ignore", sj.FitWarning)
    folder = FOLDER / f"format_{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, fit, frame, options in fits():
        path, rows = folder / name.replace(" ", "_"), frame.to_dict("list")
        if path.with_suffix(".nc").exists():  # a released specimen is never written again
            continue
        fit.save(path.with_suffix(".nc"))
        record = {"rows": rows, "options": options} | answers(fit, rows, options)
        path.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main()
